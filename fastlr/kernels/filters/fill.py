"""A smooth first guess for missing pixels, for holes of any size."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlr.kernels.simd.jit import inline, worker
from fastlr.kernels.simd.parallel import Parallel, band_count, band_rows
from fastlr.kernels.simd.vector import Floats, at

_NEIGHBOUR = np.float32(0.3)  # weight of the next pixel; a diagonal one has its square
_COARSE = np.float32(0.02)  # weight of the guess from half the resolution
_HALF, _QUARTER = np.float32(0.5), np.float32(0.25)


def fill_holes(planes: Floats, missing: NDArray[np.bool_], threads: int = 1) -> Floats:
    """Replace the `missing` pixels of (planes, height, width) by means of observed neighbours."""
    weights = np.logical_not(missing, order="C").astype(np.float32)
    totals = np.multiply(planes, weights, order="C")
    return np.stack([_means(*pair, threads, True) for pair in zip(totals, weights, strict=True)])


def _means(total: Floats, weight: Floats, threads: int, keeps_observed: bool) -> Floats:
    """Weighted 3×3 means, which lean on a coarser grid where few pixels are observed."""
    height, width = total.shape
    if height == width == 1:
        return np.divide(total, np.maximum(weight, _COARSE), dtype=np.float32)
    coarse = _means(_halved(total), _halved(weight), threads, False)
    result, scratch = np.empty_like(total), np.empty((threads, 3, width + 2), np.float32)
    job = total, weight, coarse, keeps_observed, scratch, result
    _blend(band_count(height), job, threads)
    return result


def _halved(plane: Floats) -> Floats:
    """Sums of 2×2 pixels."""
    rows = plane[::2].copy()
    rows[: len(plane) // 2] += plane[1::2]
    sums = rows[:, ::2].copy()
    sums[:, : plane.shape[1] // 2] += rows[:, 1::2]
    return sums


@Parallel
@worker
def _blend(band: int, thread: int, job: Any) -> None:
    total, weight, coarse, keeps_observed, scratch, result = job
    height, width = total.shape
    totals, weights, guesses = scratch[thread, 0], scratch[thread, 1], scratch[thread, 2]
    first, stop = band_rows(band, height)
    for y in range(first, stop):
        above, below = max(y - 1, 0), min(y + 1, height - 1)
        _blur_down(total, above, y, below, _NEIGHBOUR, totals)
        _blur_down(weight, above, y, below, _NEIGHBOUR, weights)
        _blur_down(coarse, above // 2, y // 2, below // 2, _HALF, guesses)
        for x in range(width + 1, 0, -1):  # each value becomes two
            guesses[np.uint64(x)] = at(guesses, (min(x, width) + 1) // 2)
        for x in range(width):
            guess = _blur_across(guesses, x, _HALF) * _QUARTER
            mean = _blur_across(totals, x, _NEIGHBOUR) + _COARSE * guess
            mean /= _blur_across(weights, x, _NEIGHBOUR) + _COARSE
            is_kept = keeps_observed & (at(weight, (y, x)) > 0)
            result[y, x] = at(total, (y, x)) if is_kept else mean


@worker
def _blur_down(
    plane: Floats, above: int, y: int, below: int, side: np.float32, out: Floats
) -> None:
    """Filter row `y` with (side, 1, side), and repeat both of its ends."""
    width = plane.shape[1]
    for x in range(width):
        out[x + 1] = at(plane, (y, x)) + side * (at(plane, (above, x)) + at(plane, (below, x)))
    out[0], out[width + 1] = out[1], out[width]


@inline
def _blur_across(row: Floats, x: int, side: np.float32) -> np.float32:
    return at(row, x + 1) + side * (at(row, x) + at(row, x + 2))
