"""Block search: the patches with the least sum of squared differences (SSD) to a reference."""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from fastlr.kernels.simd.jit import inline, worker
from fastlr.kernels.simd.vector import (
    LANES,
    Floats,
    Integers,
    Vector,
    aligned,
    at,
    broadcast,
    count_true,
    lane_max,
    lane_min,
    lane_numbers,
    load,
    mask_bits,
    maximum,
    minimum,
    round_up,
    store,
    tag_lanes,
    where,
)

_FAR = 1e38  # the distance of lanes outside the window
_NEAR = 1e-30  # added to distances, so that keys are never subnormal
_STEP = 4 * LANES  # keys are scanned four vectors at a time


class Search(NamedTuple):
    """What to look for, in an image of `height` by `width` pixels."""

    patch: int  # side of a patch
    group_size: int  # in patches, the reference included
    window_rows: int  # candidate positions; at a border the window slides into the image
    window_columns: int
    height: int
    width: int


def plan_search(patch: int, count: int, window: tuple[int, int], shape: tuple[int, ...]) -> Search:
    """Fit a search to an image's (height, width)."""
    height, width = shape
    rows, columns = min(window[0], height - patch + 1), min(window[1], width - patch + 1)
    if min(rows, columns) < 1 or rows * columns < count:
        raise ValueError(
            f"a {window[0]}×{window[1]} search in a {height}×{width} image holds fewer than "
            f"{count} patches of {patch}×{patch}: use smaller patches or groups, or a wider search"
        )
    return Search(patch, count, rows, columns, height, width)


def key_scratch(search: Search, threads: int) -> Floats:
    """The `keys` of `find_group`, for each thread."""
    size = round_up(search.window_rows, 4) * round_up(search.window_columns)
    return aligned(threads, 3, size + _STEP, zeroed=False)


@inline
def window_start(reference: int, window: int, size: int, patch: int) -> int:
    return max(min(reference - window // 2, size - patch + 1 - window), 0)


@worker
def find_group(
    guide: Floats, search: Search, row: int, column: int, keys: Floats, corners: Integers
) -> None:
    """Write the top-left corners of the best matches to `corners`, shape (2, count or more).

    The reference comes first and also fills the spare places; the rest are in raster order.
    `guide` has 16 spare columns.
    """
    top = window_start(row, search.window_rows, search.height, search.patch)
    left = window_start(column, search.window_columns, search.width, search.patch)
    pitch = (search.window_columns + LANES - 1) // LANES * LANES
    size = (search.window_rows + 3) // 4 * 4 * pitch
    index_bits = LANES - 1
    while index_bits < size - 1:
        index_bits = 2 * index_bits + 1
    _measure(guide, search, row, column, top, left, pitch, index_bits, keys[0])
    keys[0, (row - top) * pitch + column - left] = _FAR

    for i in range(corners.shape[1]):
        corners[0, i], corners[1, i] = row, column
    if search.group_size > 1:
        _select(keys[0], size, search.group_size - 1, keys[1], keys[2])
    for i in range(1, search.group_size):
        index = np.uint32(np.float32(at(keys, (2, i - 1))).view(np.int32) & index_bits)
        down = index // np.uint32(pitch)
        corners[0, i], corners[1, i] = top + down, left + np.int64(index) - down * pitch


@inline
def _measure(
    guide: Floats, search: Search, row: int, column: int, top: int, left: int,
    pitch: int, index_bits: int, keys: Floats,
) -> None:  # fmt: skip
    """One key per candidate: its SSD with its index in the low bits, so that no two are equal."""
    last = search.window_rows - 1
    for across in range(0, pitch, LANES):
        inside = lane_numbers(broadcast(0)) < search.window_columns - across
        for down in range(0, search.window_rows, 4):
            y0, y1 = top + down, top + min(down + 1, last)
            y2, y3 = top + min(down + 2, last), top + min(down + 3, last)
            sum0 = sum1 = sum2 = sum3 = broadcast(_NEAR)
            for i in range(search.patch):
                for j in range(search.patch):
                    pixel, x = at(guide, (row + i, column + j)), left + across + j
                    sum0 += _square(pixel - load(guide, (y0 + i, x)))
                    sum1 += _square(pixel - load(guide, (y1 + i, x)))
                    sum2 += _square(pixel - load(guide, (y2 + i, x)))
                    sum3 += _square(pixel - load(guide, (y3 + i, x)))
            index = down * pitch + across
            _store_keys(keys, index, index_bits, sum0, inside, True)
            _store_keys(keys, index + pitch, index_bits, sum1, inside, down + 1 <= last)
            _store_keys(keys, index + 2 * pitch, index_bits, sum2, inside, down + 2 <= last)
            _store_keys(keys, index + 3 * pitch, index_bits, sum3, inside, down + 3 <= last)


@inline
def _square(vector: Vector) -> Vector:
    return vector * vector


@inline
def _store_keys(
    keys: Floats, index: int, index_bits: int, distance: Vector, inside: Any, row_exists: bool
) -> None:
    # The cap also turns NaN into a distance, so that selection always ends.
    tagged = tag_lanes(minimum(distance, _FAR / 4), index, index_bits)
    store(keys, index, where(inside, tagged, _FAR) if row_exists else broadcast(_FAR))


@inline
def _select(keys: Floats, size: int, count: int, spare: Floats, chosen: Floats) -> None:
    """Copy the `count` least keys to `chosen`, without sorting."""
    # The count-th least of some bins' minima bounds the answer closely, and is quick to find.
    bins = min((3 * count + _STEP - 1) // _STEP * _STEP, size)
    for start in range(0, bins, LANES):
        least = load(keys, start)
        for i in range(start + bins, size, bins):
            least = minimum(least, load(keys, i))
        store(spare, start, least)
    survivors = _copy_up_to(keys, size, _bound(spare, bins, count, count // 8), spare)
    for i in range(0, _STEP, LANES):
        store(spare, survivors + i, broadcast(_FAR))
    _copy_up_to(spare, survivors, _bound(spare, survivors, count, 0), chosen)


@worker
def _bound(keys: Floats, size: int, count: int, slack: int) -> np.float32:
    """A value with `count` to ``count + slack`` keys at or below it, by bisection on the bits."""
    least, greatest = broadcast(_FAR), broadcast(0)
    for i in range(0, size, LANES):
        key = load(keys, i)
        least, greatest = minimum(least, key), maximum(greatest, where(key < _FAR, key, 0))
    low = np.int64(np.float32(lane_min(least)).view(np.int32))
    high = np.int64(np.float32(lane_max(greatest)).view(np.int32))
    while low <= high:
        middle = (low + high) >> 1
        bound, below = np.int32(middle).view(np.float32), 0
        for i in range(0, size, 2 * LANES):
            below += count_true(load(keys, i) <= bound) + count_true(load(keys, i + LANES) <= bound)
        if count <= below <= count + slack:
            return bound
        low, high = (middle + 1, high) if below < count else (low, middle - 1)
    return np.float32(_FAR / 2)  # fewer than `count` bins hold a candidate


@worker
def _copy_up_to(keys: Floats, size: int, bound: np.float32, out: Floats) -> int:
    copied = 0
    for start in range(0, size, _STEP):
        bits = 0
        for i in range(0, _STEP, LANES):
            bits |= mask_bits(load(keys, start + i) <= bound) << i
        while bits:
            out[np.uint64(copied)] = at(keys, start + trailing_zeros(bits))
            copied += 1
            bits &= bits - 1
    return copied
