"""Cutting crops from pictures, and spoiling them."""

import numpy as np
from numpy.typing import NDArray

from fastlr.kernels.simd.vector import Floats
from fastlr.training.mosaic import CROP, Crop


def random_crop(shape: tuple[int, ...], rng: np.random.Generator) -> tuple[slice, ...]:
    """The index of a square from anywhere in (planes, height, width)."""
    starts = (rng.integers(side - CROP + 1) for side in shape[1:])
    return slice(None), *(slice(start, start + CROP) for start in starts)


def reoriented(crop: Floats, rng: np.random.Generator) -> Floats:
    return np.rot90(crop[:, ::-1] if rng.random() < 0.5 else crop, int(rng.integers(4)), (1, 2))


def random_holes(shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.bool_]:
    """None for most crops; impulses of any density up to 85%, or lines and blocks, for the rest."""
    missing = np.zeros(shape, bool)
    kind = rng.random()
    if kind < 0.34:
        missing = rng.random(shape, np.float32) < rng.triangular(-0.15, 0.3, 0.9)
    elif kind < 0.38:
        for _ in range(rng.integers(1, 8)):
            top, left = rng.integers(CROP, size=2)
            height, width = rng.permutation([rng.geometric(0.25), int(rng.integers(2, 40))])
            missing[:, top : top + height, left : left + width] = True
    return missing


def add_unit_noise(clean: Floats, missing: NDArray[np.bool_], rng: np.random.Generator) -> Crop:
    clean = clean - clean.mean()
    return Crop(clean + rng.standard_normal(clean.shape, np.float32), clean, missing)
