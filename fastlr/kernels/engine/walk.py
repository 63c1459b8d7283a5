"""The walk that every patch method shares: match, gather, estimate each group, aggregate.

Tiles are fixed by the image and summed in order, so every thread count gives the same bits.
The frames of a stack lie one below the other in each plane.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlr.kernels.engine.aggregation import (
    gather,
    group_shape,
    padded_window,
    scatter,
    scatter_weights,
)
from fastlr.kernels.engine.grouping import Grouping
from fastlr.kernels.engine.matching import find_group, plan_search, search_scratch, window_start
from fastlr.kernels.simd.jit import bind, worker
from fastlr.kernels.simd.parallel import Parallel, band_count, band_rows
from fastlr.kernels.simd.vector import LANES, Floats, Integers, aligned, load, round_up, store
from fastlr.kernels.simd.views import flat

_TILE_PIXELS = 64  # side of a tile of reference patches
_TILE_FRAMES = 16
_TILE_MICROSECONDS = 20_000  # costly groups get smaller tiles, for even sharing
_CALL_MICROSECONDS = 150_000  # Python looks for Ctrl-C between calls
_CALL_BYTES = 32 << 20  # of tile sums


class Batch(NamedTuple):
    """Groups on their way through an estimator; see `aggregation` for a group's layout."""

    groups: Floats  # (batch, input planes, rows, lanes); the estimator may overwrite them
    results: Floats  # (batch, output planes, rows, lanes), to be filled with finite values
    weights: Floats  # (batch, lanes): each patch's weight in the average, 1 unless changed
    corners: Integers  # (batch, 3, lanes): the row, column and frame of each patch, reference first
    size: int  # groups in use
    tile: int
    thread: int


class _Scratch(NamedTuple):  # each with a leading axis for the thread
    keys: Floats
    blocks: Integers
    groups: Floats
    results: Floats
    weights: Floats
    corners: Integers
    starts: Integers
    patches: Floats


class _Tiles(NamedTuple):
    rows: Integers  # of the reference patches
    columns: Integers
    frames: Integers
    side: int  # references along a tile's side
    length: int  # the same along its frames
    first: int  # the tile that sums[0] belongs to
    sums: Floats  # (tile, output planes + 1, frames, rows, columns)
    origins: Integers  # (tile, 3): the row, column and frame at which each of `sums` starts


def padded(planes: NDArray[Any]) -> Floats:
    """Copy (planes, height, width) into the engine's layout, which has spare columns."""
    count, height, width = planes.shape
    result = blank(count, height, width)
    result[..., :width] = planes
    return result


def blank(count: int, height: int, width: int) -> Floats:
    """Zeros in the engine's layout."""
    pitch = round_up(width + LANES)
    return aligned(count, height, pitch | LANES)  # an odd number of cache lines spreads the rows


def tile_count(grouping: Grouping, shape: tuple[int, int, int], microseconds: float) -> int:
    """How many values `Batch.tile` takes, for estimators that keep a sum for each tile."""
    frames, *sides = shape
    side, length = _tile_sides(grouping, frames, microseconds)
    tiles = math.prod(-(-len(grouping.references(sides[a], a)) // side) for a in (0, 1))
    return tiles * -(-len(grouping.across.references(frames)) // length)


def _tile_sides(grouping: Grouping, frames: int, microseconds: float) -> tuple[int, int]:
    """The references in a tile: along its rows or columns, and along its frames."""
    references = len(grouping.across.references(frames))
    length = -(-references // max(round(frames / _TILE_FRAMES), 1))
    affordable = int(math.sqrt(_TILE_MICROSECONDS / microseconds / length)) // 4 * 4
    return max(min(round_up(_TILE_PIXELS // grouping.stride, 4), affordable), 4), length


class Walk:
    """The engine, compiled for one estimator: a `worker` called as ``estimate(batch, state)``."""

    def __init__(self, estimate: Callable[[Batch, Any], None]) -> None:
        self._walk_tiles = Parallel(worker(bind(_walk_tile, _estimate=estimate)))

    def __call__(
        self,
        planes: Floats,
        guide: Floats,
        width: int,
        grouping: Grouping,
        state: tuple[Any, ...],
        *,
        frames: int = 1,
        outputs: int = 1,
        window: NDArray[Any] | None = None,
        batch: int = 1,
        microseconds: float = 10.0,
        threads: int = 1,
        advance: Callable[[float], None] | None = None,
    ) -> Floats:
        """Run one stage, and return the weighted sums of the results followed by the weights' sum.

        Parameters
        ----------
        planes, guide : ndarray
            What is gathered, and the one plane that is searched, both from `padded`.
        width : int
            Of the image, without the spare columns.
        state : tuple
            The estimator's parameters and scratch memory.
        frames : int
            That each plane holds.
        outputs : int
            Planes that the estimator writes.
        window : ndarray, shape ([depth,] patch, patch), optional
            Weight of each pixel of a patch.
        batch : int
            Groups that the estimator takes at once.
        microseconds : float
            Rough cost of a group, which sets how finely the work is split.
        advance : callable, optional
            Told each share of the stage that is done.
        """
        height, patch, across = len(guide) // frames, grouping.patch, grouping.across
        search = plan_search(grouping, frames, height, width)
        weights = padded_window(1 if window is None else window, patch, across.depth)
        shape = group_shape(patch, grouping.count, across.depth)
        scratch = _Scratch(
            *search_scratch(search, threads),
            aligned(threads, batch, len(planes), *shape),
            aligned(threads, batch, outputs, *shape),
            aligned(threads, batch, shape[1]) + np.float32(1),
            np.zeros((threads, batch + 1, 3, shape[1]), np.int64),
            np.zeros((threads, shape[1] + LANES), np.int64),
            aligned(threads, shape[1], *weights.shape),
        )

        side, length = _tile_sides(grouping, frames, microseconds)
        count = tile_count(grouping, (frames, height, width), microseconds)
        reach = (side - 1) * grouping.stride + patch
        spanned = (length - 1) * across.stride + across.depth + 2 * max(across.offsets, default=0)
        tile_shape = (
            outputs + 1,
            min(spanned, frames),
            min(reach + search.range_rows, height),
            round_up(min(reach + search.range_columns, width) + 8),
        )
        per_call = threads * max(int(_CALL_MICROSECONDS / (microseconds * length * side**2)), 1)
        per_call = min(per_call, count, max(_CALL_BYTES // (4 * math.prod(tile_shape)), threads))
        tiles = _Tiles(
            grouping.references(height, 0),
            grouping.references(width, 1),
            across.references(frames),
            side,
            length,
            0,
            aligned(per_call, *tile_shape, zeroed=False),
            np.zeros((per_call, 3), np.int64),
        )

        totals = blank(outputs + 1, frames * height, width)
        by_frame = totals.reshape(outputs + 1, frames, height, -1)
        for first in range(0, count, per_call):
            size = min(per_call, count - first)
            job = planes, guide, search, weights, tiles._replace(first=first), scratch, state
            self._walk_tiles(size, job, threads)
            bands = frames * band_count(height)
            _add_tiles(bands, (tiles.sums, tiles.origins, size, by_frame), threads)
            if advance:
                advance(size / count)
        return totals


def average(totals: Floats, width: int) -> Floats:
    """The aggregated planes, without spare columns, from what a `Walk` returned."""
    return totals[:-1, :, :width] / totals[-1, :, :width]


def _estimate(batch: Batch, state: Any) -> None:
    raise NotImplementedError("replaced by `bind`")


def _walk_tile(task: int, thread: int, job: Any) -> None:
    planes, guide, search, window, tiles, scratch, state = job
    tile, side, length = tiles.first + task, tiles.side, tiles.length
    place, along = divmod(tile, (len(tiles.frames) + length - 1) // length)
    down, across = divmod(place, (len(tiles.columns) + side - 1) // side)
    rows = tiles.rows[down * side : (down + 1) * side]
    columns = tiles.columns[across * side : (across + 1) * side]
    frames = tiles.frames[along * length : (along + 1) * length]
    origin = tiles.origins[task]
    origin[0] = window_start(rows[0], search.range_rows, search.height, search.patch)
    origin[1] = window_start(columns[0], search.range_columns, search.width, search.patch)
    origin[2] = max(frames[0] - (search.offsets[-1] if len(search.offsets) else 0), 0)
    sums = tiles.sums[task]
    _clear(flat(sums))

    groups, results, weights = (
        scratch.groups[thread],
        scratch.results[thread],
        scratch.weights[thread],
    )
    corners, starts = scratch.corners[thread], scratch.starts[thread]
    keys, blocks = scratch.keys[thread], scratch.blocks[thread]
    references = len(rows) * len(columns) * len(frames)
    for first in range(0, references, len(groups)):
        size = min(len(groups), references - first)
        for b in range(size):
            place, k = divmod(first + b, len(frames))
            i, j = divmod(place, len(columns))
            find_group(guide, search, rows[i], columns[j], frames[k], keys, blocks, corners[b])
            for plane in range(len(planes)):
                gather(planes[plane], corners[b], search, starts, groups[b, plane])
        _estimate(Batch(groups, results, weights, corners, size, tile, thread), state)
        for b in range(size):
            local = corners[b]
            for axis in range(3):
                shift = origin[axis]
                for lane in range(search.group_size):
                    local[axis, lane] -= shift
            for plane in range(results.shape[1]):
                scatter(
                    results[b, plane], local, search.group_size, weights[b], window,
                    starts, scratch.patches[thread], sums[plane],
                )  # fmt: skip
            scatter_weights(local, search.group_size, weights[b], window, sums[-1])


@worker
def _clear(values: Floats) -> None:
    for i in range(len(values)):
        values[i] = 0


@Parallel
@worker
def _add_tiles(task: int, thread: int, job: Any) -> None:
    sums, origins, count, totals = job
    planes, frames, height, pitch = totals.shape
    band, frame = divmod(task, frames)
    first, stop = band_rows(band, height)
    for tile in range(count):
        top, left, layer = origins[tile, 0], origins[tile, 1], frame - origins[tile, 2]
        for plane in range(planes if 0 <= layer < sums.shape[2] else 0):
            for row in range(max(first, top), min(stop, top + sums.shape[3])):
                for j in range(0, min(sums.shape[4], pitch - left - LANES + 1), LANES):
                    index, share = (plane, frame, row, left + j), (tile, plane, layer, row - top, j)
                    store(totals, index, load(totals, index) + load(sums, share))
