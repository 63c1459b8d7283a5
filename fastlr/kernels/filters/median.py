"""The adaptive median filter (AMF): Algorithm 2 of LRMC-BiGAMP, and MATLAB's ``adpmedian``."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlr.common.errors import ParameterError
from fastlr.kernels.simd.jit import inline, worker
from fastlr.kernels.simd.parallel import Parallel
from fastlr.kernels.simd.vector import at

LARGEST_WINDOW = 255
_SPAN = 1024  # pixels of a row in one task
_CALL_READS = 200_000_000  # if every window grows to the limit; Python looks for Ctrl-C in between


def check_window(max_window: Any) -> None:
    if not isinstance(max_window, int | np.integer) or max_window not in range(
        3, LARGEST_WINDOW + 1, 2
    ):
        raise ParameterError.about(
            "max_window", f"must be an odd integer from 3 to {LARGEST_WINDOW}, got {max_window!r}"
        )


def median_filter(plane: NDArray[Any], max_window: int = 25, threads: int = 1) -> NDArray[Any]:
    """Apply the adaptive median filter to one plane; `fastlr.adaptive_median` takes any array.

    Parameters
    ----------
    plane : ndarray, shape (height, width)
        Native integers, float32 or float64, without NaN. Mirrored at the borders.
    max_window : int
        Side of the largest window, odd.
    threads : int

    Returns
    -------
    ndarray
        Same shape and dtype.
    """
    check_window(max_window)
    height, width = plane.shape
    result = np.empty((height, width), plane.dtype)
    if not result.size:
        return result
    mirrored = np.ascontiguousarray(np.pad(plane, max_window // 2, "symmetric"))
    undecided = np.empty((threads, _SPAN), np.bool_)
    windows = np.empty((threads, max_window**2 + 64), plane.dtype)
    tasks = height * -(-width // _SPAN)
    per_call = threads * max(_CALL_READS // (max_window**2 * min(width, _SPAN)), 1)
    for first in range(0, tasks, per_call):
        job = mirrored, first, undecided, windows, result
        _filter_span(min(per_call, tasks - first), job, threads)
    return result


@inline
def _ordered(a: Any, b: Any) -> tuple[Any, Any]:
    return (a if a < b else b), (b if a < b else a)


@inline
def _sorted(a: Any, b: Any, c: Any) -> tuple[Any, Any, Any]:
    a, b = _ordered(a, b)
    b, c = _ordered(b, c)
    a, b = _ordered(a, b)
    return a, b, c


@inline
def _sorted_column(image: NDArray[Any], y: int, x: int) -> tuple[Any, Any, Any]:
    return _sorted(at(image, (y - 1, x)), at(image, (y, x)), at(image, (y + 1, x)))


@Parallel
@worker
def _filter_span(task: int, thread: int, job: Any) -> None:
    image, first, flags, windows, result = job
    width = result.shape[1]
    radius = (image.shape[1] - width) // 2
    row, span = divmod(first + task, (width + _SPAN - 1) // _SPAN)
    out, undecided = result[row, span * _SPAN : (span + 1) * _SPAN], flags[thread]
    y, x = row + radius, span * _SPAN + radius
    for i in range(len(out)):  # the 3×3 window, without branches, so that it vectorises
        low0, middle0, high0 = _sorted_column(image, y, x + i - 1)
        low1, middle1, high1 = _sorted_column(image, y, x + i)
        low2, middle2, high2 = _sorted_column(image, y, x + i + 1)
        low, _, greatest_low = _sorted(low0, low1, low2)
        least_high, _, high = _sorted(high0, high1, high2)
        median = _sorted(greatest_low, _sorted(middle0, middle1, middle2)[1], least_high)[1]
        pixel = at(image, (y, x + i))
        out[i] = pixel if (low < pixel) & (pixel < high) else median
        undecided[i] = (median == low) | (median == high)
    for i in range(len(out)):
        if undecided[i]:
            out[i] = _grow(image, y, x + i, radius, windows[thread])


@worker
def _grow(image: NDArray[Any], y: int, x: int, max_radius: int, window: NDArray[Any]) -> Any:
    """Widen the window until its median is no extreme, that is, no extreme fills half of it."""
    pixel = low = high = window[0] = at(image, (y, x))
    size = lows = highs = 1
    for radius in range(1, max_radius + 1):
        ring = window[size : size + 8 * radius]
        for i in range(2 * radius):
            ring[4 * i] = at(image, (y - radius, x - radius + i))
            ring[4 * i + 1] = at(image, (y - radius + i, x + radius))
            ring[4 * i + 2] = at(image, (y + radius, x + radius - i))
            ring[4 * i + 3] = at(image, (y + radius - i, x - radius))
        size += len(ring)
        old_low, old_high = low, high
        for i in range(len(ring)):
            low, high = _ordered(ring[i], low)[0], _ordered(high, ring[i])[1]
        lows, highs = lows * (low == old_low), highs * (high == old_high)
        for i in range(len(ring)):
            lows += ring[i] == low
            highs += ring[i] == high
        if 2 * max(lows, highs) < size:
            return pixel if low < pixel < high else _median(window, size)
    return low if lows > highs else high


@worker
def _median(values: NDArray[Any], size: int) -> Any:
    """Quickselect, with no branch on single values. Overwrites `values`."""
    rank = size // 2
    while True:
        pivot = _sorted(values[0], values[size // 2], values[size - 1])[1]
        below = above = 0
        for i in range(size):
            below += values[i] < pivot
            above += values[i] > pivot
        if below <= rank < size - above:
            return pivot
        kept, go_below = 0, rank < below
        for i in range(size):
            value = values[kept] = values[i]
            kept += (value < pivot) if go_below else (value > pivot)
        rank, size = rank if go_below else rank - (size - above), kept
