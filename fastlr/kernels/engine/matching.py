"""Block search: the patches with the least sum of squared differences (SSD) to a reference."""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from fastlr.kernels.engine.grouping import Grouping
from fastlr.kernels.simd.jit import inline, worker
from fastlr.kernels.simd.vector import (
    HAS_WIDE_REGISTERS,
    LANES,
    Floats,
    Integers,
    Vector,
    aligned,
    at,
    broadcast,
    broadcast_rows,
    count_true,
    lane_max,
    lane_min,
    lane_numbers,
    load,
    mask_bits,
    maximum,
    minimum,
    pushed,
    store,
    tag_lanes,
    where,
)

_FAR = 1e38  # the distance of lanes outside the window
_NEAR = 1e-30  # added to distances, so that keys are never subnormal
_STEP = 4 * LANES  # keys are scanned four vectors at a time
_BLOCK_ROWS = 8  # candidates are measured in blocks; each other frame that is searched has one
_BLOCK = _BLOCK_ROWS * LANES
_ROWS = (0,) * (8 if HAS_WIDE_REGISTERS else 4)  # an entry for each row that is measured at once
_TRACKING_RANGE = 40, 64  # rows and columns of positions within which motion is followed

Corner = tuple[int, int, int]  # row, column, frame


class Search(NamedTuple):
    """What to look for, in `frames` of `height` by `width` pixels that lie one below the other."""

    patch: int  # side of a patch
    depth: int  # its frames
    group_size: int  # in patches, the reference included
    window_rows: int  # candidate positions; at a border the window slides into the image
    window_columns: int
    range_rows: int  # the window that holds the candidates of all frames
    range_columns: int
    frames: int
    height: int
    width: int
    offsets: Integers  # as in `Across`
    discount: float


def plan_search(grouping: Grouping, frames: int, height: int, width: int) -> Search:
    """Fit a search to an image or stack."""
    patch, count, window, across = grouping.patch, grouping.count, grouping.search, grouping.across
    positions = height - patch + 1, width - patch + 1
    rows, columns = map(min, window, positions)
    if min(rows, columns) < 1 or rows * columns < count or frames < across.depth:
        raise ValueError(
            f"a {window[0]}×{window[1]} search in a {height}×{width} image holds fewer than "
            f"{count} patches of {patch}×{patch}: use smaller patches or groups, or a wider search"
        )
    offsets = np.array([n for n in across.offsets if n <= frames - across.depth], np.int64)
    widest = map(max, window, _TRACKING_RANGE) if len(offsets) else window
    sizes = patch, across.depth, count, rows, columns, *map(min, widest, positions)
    integers = map(int, (*sizes, frames, height, width))
    return Search._make([*integers, offsets, float(across.discount)])


def search_scratch(search: Search, threads: int) -> tuple[Floats, Integers]:
    """The `keys` and `blocks` of `find_group`, for each thread."""
    count = -(-search.window_rows // _BLOCK_ROWS) * -(-search.window_columns // LANES)
    count += 2 * len(search.offsets)
    keys = aligned(threads, 3, count * _BLOCK + _STEP, zeroed=False)
    return keys, np.zeros((threads, count + LANES, 3), np.int64)


@inline
def window_start(reference: int, window: int, size: int, patch: int) -> int:
    return max(min(reference - window // 2, size - patch + 1 - window), 0)


@worker
def find_group(
    guide: Floats, search: Search, row: int, column: int, frame: int,
    keys: Floats, blocks: Integers, corners: Integers,
) -> None:  # fmt: skip
    """Write the row, column and frame of the best matches to `corners`, shape (3, count or more).

    The reference comes first and also fills the spare places. `guide` has 16 spare columns.
    """
    index_bits = _BLOCK - 1
    while index_bits < keys.shape[1] - _STEP - 1:
        index_bits = 2 * index_bits + 1
    reference = row, column, frame
    top = window_start(row, search.window_rows, search.height, search.patch)
    left = window_start(column, search.window_columns, search.width, search.patch)
    count: Any = np.int64(0)  # a literal 0 would compile `_measure` twice
    for y in range(top, top + search.window_rows, _BLOCK_ROWS):
        for x in range(left, left + search.window_columns, LANES):
            ends = top + search.window_rows, left + search.window_columns
            _measure(guide, search, reference, (y, x, frame), ends, count, index_bits, keys, blocks)
            count += 1

    top = window_start(row, search.range_rows, search.height, search.patch)
    left = window_start(column, search.range_columns, search.width, search.patch)
    ends = top + search.range_rows, left + search.range_columns
    for sign in range(-1, 2, 2):
        y, x = row, column
        for i in range(len(search.offsets)):
            other = frame + sign * at(search.offsets, i)
            if other < 0 or other > search.frames - search.depth:
                break
            y = max(min(y - _BLOCK_ROWS // 2, ends[0] - _BLOCK_ROWS), top)
            x = max(min(x - LANES // 2, ends[1] - LANES), left)
            best = _measure(
                guide, search, reference, (y, x, other), ends, count, index_bits, keys, blocks
            )
            y, x, count = y + best % _BLOCK // LANES, x + best % LANES, count + 1

    for i in range(corners.shape[1]):
        corners[0, i], corners[1, i], corners[2, i] = reference
    if search.group_size > 1:
        _select(keys[0], count * _BLOCK, search.group_size - 1, keys[1], keys[2])
    for i in range(1, search.group_size):
        index = np.float32(at(keys, (2, i - 1))).view(np.int32) & index_bits
        corners[0, i] = at(blocks, (index // _BLOCK, 0)) + index % _BLOCK // LANES
        corners[1, i] = at(blocks, (index // _BLOCK, 1)) + index % LANES
        corners[2, i] = at(blocks, (index // _BLOCK, 2))


@worker
def _measure(
    guide: Floats, search: Search, reference: Corner, first: Corner, ends: tuple[int, int],
    block: int, index_bits: int, keys: Floats, blocks: Integers,
) -> int:  # fmt: skip
    """Write the keys of the block of candidates from `first` on, and return the bits of the least.

    A key is an SSD with the candidate's index in the low bits, so that no two are equal.
    """
    (row, column, frame), (top, left, other) = reference, first
    blocks[block, 0], blocks[block, 1], blocks[block, 2] = first
    for down in range(0, _BLOCK_ROWS, len(_ROWS)):
        sums = broadcast_rows(_NEAR, _ROWS)
        for layer in range(search.depth):
            own, y = (frame + layer) * search.height + row, (other + layer) * search.height + top
            sums = _add_distances(sums, guide, search.patch, (own, column), (y + down, left))
        store(keys, (0, block * _BLOCK + down * LANES), sums)

    least, lanes = broadcast(_FAR), lane_numbers(broadcast(0))
    for down in range(_BLOCK_ROWS):
        index = block * _BLOCK + down * LANES
        is_own = lanes == (column - left if top + down == row else -1)
        # The cap also turns NaN into a distance, so that selection always ends.
        key = minimum(load(keys, (0, index)), _FAR / 4)
        key = tag_lanes(where(is_own, key * (1 - search.discount), key), index, index_bits)
        key = where(lanes < (ends[1] - left if top + down < ends[0] else 0), key, _FAR)
        key = where(is_own, _FAR, key) if other == frame else key
        store(keys, (0, index), key)
        least = minimum(least, key)
    return np.float32(lane_min(least)).view(np.int32)  # type: ignore[return-value]


@inline
def _add_by_queue(
    sums: Vector, guide: Floats, patch: int, own: tuple[int, int], first: tuple[int, int]
) -> Vector:
    """Load each line once, for all rows of candidates. That takes 17 wide registers."""
    lines, (top, left), last = sums, first, len(guide) - 1
    for j in range(patch):
        for i in range(len(_ROWS) - 1):
            lines = pushed(lines, load(guide, (min(top + i, last), left + j)))
        for i in range(patch):
            lines = pushed(lines, load(guide, (min(top + i + len(_ROWS) - 1, last), left + j)))
            sums += _square(lines - at(guide, (own[0] + i, own[1] + j)))
    return sums


@inline
def _add_by_loading(
    sums: Vector, guide: Floats, patch: int, own: tuple[int, int], first: tuple[int, int]
) -> Vector:
    """Four rows of candidates, with a sum each: one long vector would not stay in registers."""
    (top, left), last = first, len(guide) - 1
    sum0 = sum1 = sum2 = sum3 = broadcast(0)
    for i in range(patch):
        y0, y1 = min(top + i, last), min(top + i + 1, last)
        y2, y3 = min(top + i + 2, last), min(top + i + 3, last)
        for j in range(patch):
            pixel, x = at(guide, (own[0] + i, own[1] + j)), left + j
            sum0 += _square(pixel - load(guide, (y0, x)))
            sum1 += _square(pixel - load(guide, (y1, x)))
            sum2 += _square(pixel - load(guide, (y2, x)))
            sum3 += _square(pixel - load(guide, (y3, x)))
    return sums + pushed(pushed(pushed(pushed(sums, sum0), sum1), sum2), sum3)


@inline
def _square(vector: Vector) -> Vector:
    return vector * vector


# Adds the squared differences between one frame of a patch and of some rows of candidates.
_add_distances = _add_by_queue if HAS_WIDE_REGISTERS else _add_by_loading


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
