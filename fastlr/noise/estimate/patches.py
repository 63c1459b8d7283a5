"""The 8×8 cosine transforms of a sample, in which noise is measured."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from fastlr.transforms.neighbourhoods import Floats, Mask, box_sum, interpolated

SIDE = 8
COSINES = np.cos(np.pi * np.outer(np.arange(SIDE), np.arange(SIDE) + 0.5) / SIDE)
COSINES /= np.linalg.norm(COSINES, axis=1, keepdims=True)
_DOWN, _ACROSS = np.divmod(np.arange(SIDE * SIDE), SIDE)
RADIUS = np.hypot(_DOWN, _ACROSS)  # each coefficient's frequency
IS_ODD = (_DOWN + _ACROSS) % 2 == 1  # odd and even coefficients have independent noise
LOW = (RADIUS > 0) & (RADIUS < 3.7)  # where a picture's structure shows first

_TRANSFORM = np.kron(COSINES, COSINES).T.astype(np.float32, order="C")
_WANTED = 2400  # patches; they overlap where the sample is small
_HOLE_EXPONENT = 1.22  # noise energy against the observed share of an interpolated patch


@dataclass(frozen=True)
class Patches:
    """Patches of one channel. Each array has the leading axes (tile, row, column)."""

    coefficients: Floats  # the last axis is the frequency; scaled to make up for holes
    level: Floats  # mean of the pixels
    usable: Mask
    stride: int

    @property
    def gap(self) -> int:
        """Steps to the nearest patch that shares no pixel."""
        return -(-SIDE // self.stride)

    @classmethod
    def of(cls, tiles: Floats, missing: Mask, piled: Mask) -> "Patches":
        """Transform `tiles`, in which `piled` marks the over-represented values."""
        stride = next((s for s in (9, 7, 5, 3) if tiles.size >= _WANTED * s * s), 1)
        observed = 1 - shares(missing, stride)
        pixels = _windows(interpolated(tiles, missing), stride)
        coefficients = pixels @ _TRANSFORM
        level, gap = coefficients[..., 0] / SIDE, -(-SIDE // stride)

        # Borders, text and burnt-out areas are drawn in exact values, and tell nothing of noise.
        energy = np.square(coefficients)
        is_white = band_mean(energy, LOW) < 3 * band_mean(energy, RADIUS > 5)
        piled_share = shares(piled & ~missing, stride) / np.maximum(observed, 1e-3)
        drawn = (piled_share > 0.999) | ((piled_share > 1 / 3) & ~is_white)
        usable = ~drawn & (around(drawn.astype(np.float32), gap) < 0.2)
        usable &= observed > max(0.6 * observed.sum() / (np.count_nonzero(observed) or 1), 0.05)
        coefficients /= np.maximum(observed, 0.05)[..., None] ** (_HOLE_EXPONENT / 2)
        return cls(coefficients, level, usable, stride)


def band_mean(energy: Floats, band: Mask) -> Floats:
    """The mean over the frequencies in `band`."""
    return energy @ (band / band.sum()).astype(np.float32)


def around(values: Floats, gap: int) -> Floats:
    """The mean over the eight patches that lie `gap` steps away, as far as there are any."""
    rows, columns = values.shape[1:]
    both = np.zeros((2, len(values), rows + 2 * gap, columns + 2 * gap), np.float32)
    both[0, :, gap:-gap, gap:-gap], both[1, :, gap:-gap, gap:-gap] = values, 1
    total, count = box_sum(both, gap) - both[..., gap:-gap, gap:-gap]
    return total / np.maximum(count, 1)


def _windows(tiles: NDArray[Any], stride: int) -> NDArray[Any]:
    windows = sliding_window_view(tiles, (SIDE, SIDE), axis=(1, 2))[:, ::stride, ::stride]
    return windows.reshape(*windows.shape[:3], SIDE * SIDE)


def shares(mask: Mask, stride: int) -> Floats:
    """The share of each patch that `mask` covers."""
    if not mask.any():
        return np.zeros((len(mask), *((n - SIDE) // stride + 1 for n in mask.shape[1:])), "f4")
    words = np.ascontiguousarray(_windows(mask, stride)).view(np.uint64)
    return np.bitwise_count(words) @ np.full(SIDE, 1 / SIDE**2, np.float32)
