"""The walk that every patch method shares: match, gather, estimate each group, aggregate.

Tiles are fixed by the image and summed in order, so every thread count gives the same bits.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlr.common.errors import ParameterError
from fastlr.kernels.engine.aggregation import gather, group_shape, scatter, scatter_weights
from fastlr.kernels.engine.matching import find_group, key_scratch, plan_search, window_start
from fastlr.kernels.simd.jit import bind, worker
from fastlr.kernels.simd.parallel import Parallel, band_count, band_rows
from fastlr.kernels.simd.vector import LANES, Floats, Integers, aligned, load, round_up, store
from fastlr.kernels.simd.views import flat

_TILE_PIXELS = 64  # side of a tile of reference patches
_TILE_MICROSECONDS = 20_000  # costly groups get smaller tiles, for even sharing
_CALL_MICROSECONDS = 150_000  # Python looks for Ctrl-C between calls
_CALL_BYTES = 32 << 20  # of tile sums


@dataclass(frozen=True)
class Grouping:
    """Which patches form the groups of one stage.

    Attributes
    ----------
    patch : int
        Side of a patch, in pixels.
    count : int
        Patches in a group.
    stride : int
        Step between reference patches, at most `patch`. The borders are always covered.
    search : (int, int)
        Rows and columns of candidate positions. Columns are searched 16 at a time.
    shift : (int, int)
        Offset of the grid of references.
    """

    patch: int
    count: int
    stride: int
    search: tuple[int, int]
    shift: tuple[int, int] = (0, 0)

    def __post_init__(self) -> None:
        limits = [
            ("patch", self.patch, 1, 16),
            ("count", self.count, 1, 256),
            ("stride", self.stride, 1, self.patch),
            *(("search", side, 1, 129) for side in self.search),
            *(("shift", offset, 0, 16) for offset in self.shift),
        ]
        for name, value, least, most in limits:
            if not isinstance(value, int | np.integer) or not least <= value <= most:
                raise ParameterError.about(
                    name, f"must be an integer from {least} to {most}, got {value!r}"
                )

    def references(self, size: int, axis: int) -> Integers:
        """Positions of the reference patches along an axis of `size` pixels."""
        last = size - self.patch
        inner = range(self.shift[axis] % self.stride or self.stride, last, self.stride)
        return np.array([0, *inner, last][: len(inner) + 1 + (last > 0)], np.int64)


class Batch(NamedTuple):
    """Groups on their way through an estimator; see `aggregation` for a group's layout."""

    groups: Floats  # (batch, input planes, rows, lanes); the estimator may overwrite them
    results: Floats  # (batch, output planes, rows, lanes), to be filled with finite values
    weights: Floats  # (batch, lanes): each patch's weight in the average, 1 unless changed
    corners: Integers  # (batch, 2, lanes): each patch's row and column; the reference is first
    size: int  # groups in use
    tile: int
    thread: int


class _Scratch(NamedTuple):  # each with a leading axis for the thread
    keys: Floats
    groups: Floats
    results: Floats
    weights: Floats
    corners: Integers
    starts: Integers
    patches: Floats


class _Tiles(NamedTuple):
    rows: Integers  # of the reference patches
    columns: Integers
    side: int  # references along a tile's side
    first: int  # the tile that sums[0] belongs to
    sums: Floats  # (tile, output planes + 1, rows, columns)
    origins: Integers  # (tile, 2): where in the image each of `sums` starts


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


def tile_count(grouping: Grouping, shape: tuple[int, int], microseconds: float) -> int:
    """How many values `Batch.tile` takes, for estimators that keep a sum for each tile."""
    side = _tile_side(grouping, microseconds)
    return math.prod(-(-len(grouping.references(shape[a], a)) // side) for a in (0, 1))


def _tile_side(grouping: Grouping, microseconds: float) -> int:
    affordable = int(math.sqrt(_TILE_MICROSECONDS / microseconds)) // 4 * 4
    return max(min(round_up(_TILE_PIXELS // grouping.stride, 4), affordable), 4)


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
        outputs : int
            Planes that the estimator writes.
        window : ndarray, shape (patch, patch), optional
            Weight of each pixel of a patch.
        batch : int
            Groups that the estimator takes at once.
        microseconds : float
            Rough cost of a group, which sets how finely the work is split.
        advance : callable, optional
            Told each share of the stage that is done.
        """
        height, patch = guide.shape[0], grouping.patch
        search = plan_search(patch, grouping.count, grouping.search, (height, width))
        padded_window = aligned(patch, round_up(patch, 8))
        padded_window[:, :patch] = 1 if window is None else window
        shape = group_shape(patch, grouping.count)
        scratch = _Scratch(
            key_scratch(search, threads),
            aligned(threads, batch, len(planes), *shape),
            aligned(threads, batch, outputs, *shape),
            aligned(threads, batch, shape[1]) + np.float32(1),
            np.zeros((threads, batch + 1, 2, shape[1]), np.int64),
            np.zeros((threads, shape[1] + LANES), np.int64),
            aligned(threads, shape[1], *padded_window.shape),
        )

        side = _tile_side(grouping, microseconds)
        count = tile_count(grouping, (height, width), microseconds)
        reach = (side - 1) * grouping.stride + patch
        tile_shape = (
            outputs + 1,
            reach + search.window_rows,
            round_up(reach + search.window_columns + 8),
        )
        per_call = threads * max(int(_CALL_MICROSECONDS / (microseconds * side**2)), 1)
        per_call = min(per_call, count, max(_CALL_BYTES // (4 * math.prod(tile_shape)), threads))
        tiles = _Tiles(
            grouping.references(height, 0),
            grouping.references(width, 1),
            side,
            0,
            aligned(per_call, *tile_shape, zeroed=False),
            np.zeros((per_call, 2), np.int64),
        )

        totals = blank(outputs + 1, height, width)
        for first in range(0, count, per_call):
            size = min(per_call, count - first)
            job = planes, guide, search, padded_window, tiles._replace(first=first), scratch, state
            self._walk_tiles(size, job, threads)
            _add_tiles(band_count(height), (tiles.sums, tiles.origins, size, totals), threads)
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
    tile, side = tiles.first + task, tiles.side
    down, across = divmod(tile, (len(tiles.columns) + side - 1) // side)
    rows = tiles.rows[down * side : (down + 1) * side]
    columns = tiles.columns[across * side : (across + 1) * side]
    top = window_start(rows[0], search.window_rows, search.height, search.patch)
    left = window_start(columns[0], search.window_columns, search.width, search.patch)
    tiles.origins[task, 0], tiles.origins[task, 1] = top, left
    sums = tiles.sums[task]
    _clear(flat(sums))

    groups, results, weights = (
        scratch.groups[thread],
        scratch.results[thread],
        scratch.weights[thread],
    )
    corners, starts = scratch.corners[thread], scratch.starts[thread]
    references = len(rows) * len(columns)
    for first in range(0, references, len(groups)):
        size = min(len(groups), references - first)
        for b in range(size):
            i, j = divmod(first + b, len(columns))
            find_group(guide, search, rows[i], columns[j], scratch.keys[thread], corners[b])
            for plane in range(len(planes)):
                gather(planes[plane], corners[b], search.patch, starts, groups[b, plane])
        _estimate(Batch(groups, results, weights, corners, size, tile, thread), state)
        for b in range(size):
            local = corners[b]
            for lane in range(search.group_size):
                local[0, lane] -= top
                local[1, lane] -= left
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
def _add_tiles(band: int, thread: int, job: Any) -> None:
    sums, origins, count, totals = job
    _, height, pitch = totals.shape
    first, stop = band_rows(band, height)
    for tile in range(count):
        top, left = origins[tile, 0], origins[tile, 1]
        for plane in range(len(totals)):
            for row in range(max(first, top), min(stop, top + sums.shape[2])):
                for j in range(0, min(sums.shape[3], pitch - left - LANES + 1), LANES):
                    index = plane, row, left + j
                    store(
                        totals, index, load(totals, index) + load(sums, (tile, plane, row - top, j))
                    )
