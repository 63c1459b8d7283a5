"""Cutting crops from pictures, and spoiling them."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, signal

from fastlr.kernels.simd.vector import Floats
from fastlr.noise.spectrum import LAGS
from fastlr.simulation.chance import blurred, log_uniform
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


def correlated(noise: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """White noise of (frame, channel, row, column) under a filter, and its autocovariance."""
    point = np.pad(np.ones((1, 1), np.float32), len(LAGS) // 2)
    kernel = blurred(point, tuple(log_uniform(rng, 0.35, 2) * rng.uniform(0.3, 1, 2) ** 0.5))
    if rng.random() < 0.3:  # streaks, in any direction
        places = np.add.outer(LAGS, 1j * LAGS) * np.exp(1j * np.pi * rng.integers(8) / 8)
        along, across = places.real / log_uniform(rng, 1, 5), places.imag / rng.uniform(0.25, 0.7)
        kernel = np.exp(-(along**2 + across**2) / 2, dtype=np.float32)
    elif rng.random() < 0.25:  # sharpened, or reconstructed from projections
        kernel -= np.float32(rng.uniform(0.4, 0.95)) * blurred(kernel, rng.uniform(0.8, 2))
    kernel = kernel / np.linalg.norm(kernel) + rng.uniform(0, 1.2) ** 3 * point
    kernel /= np.linalg.norm(kernel)
    correlation = np.array([signal.correlate2d(kernel, kernel, "same")] * noise.shape[1], "f4")
    correlation = (correlation + correlation[:, ::-1]) / 2  # a noise model knows no diagonals
    return ndimage.convolve(noise, kernel[None, None], mode="wrap"), correlation
