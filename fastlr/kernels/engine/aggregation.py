"""Moving patches between an image and a group: gathering, and overlap-add aggregation.

A group is a matrix with a row for each pixel of a patch and a column (a vector lane) for each
patch. It has `group_shape`: spare rows and columns hold finite values that mean nothing.
"""

from numpy.typing import ArrayLike

from fastlr.kernels.engine.matching import Search
from fastlr.kernels.simd.jit import inline, worker
from fastlr.kernels.simd.vector import (
    Floats,
    Integers,
    aligned,
    at,
    load8,
    round_up,
    store,
    transpose_block,
)
from fastlr.kernels.simd.views import flat


def group_shape(patch: int, count: int, depth: int = 1) -> tuple[int, int]:
    return round_up(depth * patch * patch + -patch % 8, 4), round_up(count)


def padded_window(window: ArrayLike, patch: int, depth: int = 1) -> Floats:
    """The weight of each pixel of a patch, with the rows padded with zeros to a multiple of 8."""
    result = aligned(depth, patch, round_up(patch, 8))
    result[..., :patch] = window
    return result


@worker
def gather(
    plane: Floats, corners: Integers, search: Search, starts: Integers, group: Floats
) -> None:
    """Copy the patches at `corners` into `group`. `plane` has 8 spare columns."""
    pitch, lanes, patch = plane.shape[1], group.shape[1], search.patch
    for i in range(lanes):
        row = at(corners, (2, i)) * search.height + at(corners, (0, i))
        starts[i] = row * pitch + at(corners, (1, i))
    source, target = flat(plane), flat(group)
    for lane in range(0, lanes, 8):
        for layer in range(search.depth):
            for i in range(patch):
                shift, line = (layer * search.height + i) * pitch, layer * patch + i
                for j in range(0, patch, 8):  # pixels past the patch's edge are overwritten in turn
                    start = (line * patch + j) * lanes + lane
                    transpose_block(source, starts, lane, shift + j, target, start, lanes)


@worker
def scatter(
    group: Floats, corners: Integers, count: int, weights: Floats, window: Floats,
    starts: Integers, patches: Floats, total: Floats,
) -> None:  # fmt: skip
    """Add the first `count` patches of `group` to `total`, each times its weight and the window.

    `total` is (frames, rows, columns). `patches` is scratch, with the window's shape for each lane.
    """
    depth, patch, span = window.shape
    lanes, lines = group.shape[1], depth * patch
    for i in range(8):
        starts[i] = i * lanes
    source, target = flat(group), flat(patches)
    for lane in range(0, count, 8):
        for i in range(lines):
            for j in range(0, patch, 8):
                shift, start = (i * patch + j) * lanes + lane, (lane * lines + i) * span + j
                transpose_block(source, starts, 0, shift, target, start, lines * span)
    shares, sums, pitch = flat(window), flat(total), total.shape[2]
    for j in range(0, patch, 8):
        for layer in range(depth):
            for lane in range(count):
                place, weight = _place(corners, lane, layer, total) + j, at(weights, lane)
                first = layer * patch * span + j
                for i in range(first, first + patch * span, span):
                    share = load8(shares, i) * weight * load8(target, lane * lines * span + i)
                    store(sums, place, load8(sums, place) + share)
                    place += pitch


@worker
def scatter_weights(
    corners: Integers, count: int, weights: Floats, window: Floats, total: Floats
) -> None:
    """Add what `scatter` would for patches of ones: the divisor of the weighted average."""
    depth, patch, span = window.shape
    shares, sums, pitch = flat(window), flat(total), total.shape[2]
    for j in range(0, patch, 8):
        for layer in range(depth):
            for lane in range(count):
                place, weight = _place(corners, lane, layer, total) + j, at(weights, lane)
                first = layer * patch * span + j
                for i in range(first, first + patch * span, span):
                    store(sums, place, load8(sums, place) + load8(shares, i) * weight)
                    place += pitch


@inline
def _place(corners: Integers, lane: int, layer: int, planes: Floats) -> int:
    """Where one layer of a patch starts in the flattened `planes`."""
    row = (at(corners, (2, lane)) + layer) * planes.shape[1] + at(corners, (0, lane))
    return row * planes.shape[2] + at(corners, (1, lane))  # type: ignore[no-any-return]
