"""Sixteen small matrices at once, one in each vector lane: arrays of shape (rows, columns, 16)."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlr.kernels.simd.jit import inline, worker
from fastlr.kernels.simd.vector import (
    LANES,
    Floats,
    Integers,
    Vector,
    aligned,
    broadcast,
    load,
    round_up,
    store,
    transpose_block,
)
from fastlr.kernels.simd.views import flat

LARGEST_SIDE = 256
_CALL_OPERATIONS = 1e8  # for each thread; Python looks for Ctrl-C between calls


class View(NamedTuple):
    """Entry (i, j) starts at ``values[i * down + j * across]``."""

    values: Floats
    down: int
    across: int


def lane_matrices(threads: int, rows: int, columns: int) -> Floats:
    """Scratch with room for `interleave`. An odd pitch spreads a column over the cache."""
    return aligned(threads, rows, round_up(columns, 8) + 1, LANES)


@inline
def view(matrices: Floats) -> View:
    return View(flat(matrices), matrices.shape[1] * LANES, LANES)


@inline
def transposed(matrices: View) -> View:
    return View(matrices.values, matrices.across, matrices.down)


@worker
def product(
    left: View, right: View, out: View, rows: int, inner: int, columns: int, lower: np.bool_
) -> None:
    """``out = left @ right`` in each lane; if `lower`, only up to the diagonal."""
    for i0 in range(0, rows, 2):
        i1 = min(i0 + 1, rows - 1)
        for j0 in range(0, i1 + 1 if lower else columns, 2):
            j1 = min(j0 + 1, columns - 1)
            sum00 = sum01 = sum10 = sum11 = broadcast(0)
            for k in range(inner):
                left0 = load(left.values, i0 * left.down + k * left.across)
                left1 = load(left.values, i1 * left.down + k * left.across)
                right0 = load(right.values, k * right.down + j0 * right.across)
                right1 = load(right.values, k * right.down + j1 * right.across)
                sum00 += left0 * right0
                sum01 += left0 * right1
                sum10 += left1 * right0
                sum11 += left1 * right1
            store(out.values, i0 * out.down + j0 * out.across, sum00)
            store(out.values, i0 * out.down + j1 * out.across, sum01)
            store(out.values, i1 * out.down + j0 * out.across, sum10)
            store(out.values, i1 * out.down + j1 * out.across, sum11)


@worker
def add_to_row(matrix: Floats, row: int, columns: int, value: Vector) -> None:
    for j in range(columns):
        store(matrix, (row, j, 0), load(matrix, (row, j, 0)) + value)


@worker
def interleave(groups: Floats, size: int, count: int, starts: Integers, matrices: Floats) -> None:
    """Put the first plane of each of a `Batch`'s groups in a lane; the last fills the spare lanes.

    `starts` is scratch for 16 numbers.
    """
    _, planes, rows, pitch = groups.shape
    for lane in range(LANES):
        starts[lane] = min(lane, size - 1) * planes * rows * pitch
    source, target = flat(groups), flat(matrices)
    for i in range(len(matrices)):
        for j in range(0, count, 8):
            for lane in range(0, LANES, 8):
                start = (i * matrices.shape[1] + j) * LANES + lane
                transpose_block(source, starts, lane, i * pitch + j, target, start, LANES)


@worker
def deinterleave(matrices: Floats, count: int, starts: Integers, groups: Floats) -> None:
    """The inverse of `interleave`, for 16 groups."""
    _, planes, rows, pitch = groups.shape
    for j in range(8):
        starts[j] = j * LANES
    source, target, step = flat(matrices), flat(groups), planes * rows * pitch
    for lane in range(0, LANES, 8):
        for i in range(len(matrices)):
            for j in range(0, count, 8):
                shift = (i * matrices.shape[1] + j) * LANES + lane
                transpose_block(source, starts, 0, shift, target, lane * step + i * pitch + j, step)


def check_matrices(matrices: ArrayLike) -> NDArray[Any]:
    """A user's stack of small matrices."""
    matrices = np.asarray(matrices)
    if matrices.dtype.kind not in "iuf":
        raise TypeError(f"matrices must hold real numbers, got {matrices.dtype}")
    if matrices.ndim < 2 or not matrices.size or max(matrices.shape[-2:]) > LARGEST_SIDE:
        raise ValueError(
            f"matrices must have shape (..., rows, columns) with sides from 1 to {LARGEST_SIDE}, "
            f"got {matrices.shape}"
        )
    if not np.isfinite(matrices).all():
        raise ValueError("matrices must be finite")
    return matrices


def unit_sized(matrices: NDArray[Any]) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """The matrices as (count, rows, columns) with no entry over 1, and what each was divided by."""
    stack = matrices.reshape(-1, *matrices.shape[-2:])
    stack = stack.astype(np.result_type(stack, np.float32), copy=False)
    scales = np.abs(stack).max(axis=(1, 2), keepdims=True)
    return stack / np.where(scales, scales, 1), scales


def to_lanes(matrices: NDArray[Any]) -> Floats:
    """(count, ...) as (batches, ..., 16), with zeros in the spare lanes."""
    batches = aligned(-(-len(matrices) // LANES), *matrices.shape[1:], LANES)
    for lane in range(LANES):
        part = matrices[lane::LANES]
        batches[: len(part), ..., lane] = part
    return batches


def from_lanes(batches: Floats, count: int) -> Floats:
    """The inverse of `to_lanes`."""
    return np.moveaxis(batches, -1, 1).reshape(-1, *batches.shape[1:-1])[:count]


def short_calls(batches: Floats, threads: int) -> Iterator[slice]:
    """Split batches of matrices, whose cost is cubic, among kernel calls."""
    rows, columns = batches.shape[1:3]
    step = threads * max(int(_CALL_OPERATIONS / (LANES * rows * columns * min(rows, columns))), 1)
    return (slice(first, first + step) for first in range(0, len(batches), step))
