"""Moving patches between an image and a group: gathering, and overlap-add aggregation.

A group is a matrix with a row for each pixel of a patch and a column (a vector lane) for each
patch. It has `group_shape`: spare rows and columns hold finite values that mean nothing.
"""

from fastlr.kernels.simd.jit import worker
from fastlr.kernels.simd.vector import Floats, Integers, at, load8, round_up, store, transpose_block
from fastlr.kernels.simd.views import flat


def group_shape(patch: int, count: int) -> tuple[int, int]:
    return round_up(patch * patch + -patch % 8, 4), round_up(count)


@worker
def gather(plane: Floats, corners: Integers, patch: int, starts: Integers, group: Floats) -> None:
    """Copy the patches at `corners` into `group`. `plane` has 8 spare columns."""
    pitch, lanes = plane.shape[1], group.shape[1]
    for i in range(lanes):
        starts[i] = at(corners, (0, i)) * pitch + at(corners, (1, i))
    source, target = flat(plane), flat(group)
    for lane in range(0, lanes, 8):
        for i in range(patch):
            for j in range(0, patch, 8):  # pixels past the patch's edge are overwritten in turn
                start = (i * patch + j) * lanes + lane
                transpose_block(source, starts, lane, i * pitch + j, target, start, lanes)


@worker
def scatter(
    group: Floats, corners: Integers, count: int, weights: Floats, window: Floats,
    starts: Integers, patches: Floats, total: Floats,
) -> None:  # fmt: skip
    """Add the first `count` patches of `group` to `total`, each times its weight and the window.

    `window` has its rows padded with zeros to a multiple of 8. `patches` is scratch, with that
    shape for each lane.
    """
    patch, span = window.shape
    lanes = group.shape[1]
    for i in range(8):
        starts[i] = i * lanes
    source, target = flat(group), flat(patches)
    for lane in range(0, count, 8):
        for i in range(patch):
            for j in range(0, patch, 8):
                shift, start = (i * patch + j) * lanes + lane, (lane * patch + i) * span + j
                transpose_block(source, starts, 0, shift, target, start, patch * span)
    for j in range(0, patch, 8):
        for lane in range(count):
            top, left, weight = (
                at(corners, (0, lane)),
                at(corners, (1, lane)) + j,
                at(weights, lane),
            )
            for i in range(patch):
                share = load8(window, (i, j)) * weight * load8(patches, (lane, i, j))
                store(total, (top + i, left), load8(total, (top + i, left)) + share)


@worker
def scatter_weights(
    corners: Integers, count: int, weights: Floats, window: Floats, total: Floats
) -> None:
    """Add what `scatter` would for patches of ones: the divisor of the weighted average."""
    for j in range(0, window.shape[0], 8):
        for lane in range(count):
            top, left, weight = (
                at(corners, (0, lane)),
                at(corners, (1, lane)) + j,
                at(weights, lane),
            )
            for i in range(window.shape[0]):
                share = load8(window, (i, j)) * weight
                store(total, (top + i, left), load8(total, (top + i, left)) + share)
