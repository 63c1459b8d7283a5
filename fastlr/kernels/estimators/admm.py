"""Completing patch groups by nuclear norm minimisation, with ADMM.

With Y a group less its rows' means and Ω its reliable entries, minimise
μ‖X‖∗ + ½‖Ω ∘ (Z − Y)‖² subject to X = Z. U is the scaled multiplier and ρ the penalty.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastlr.kernels.engine.grouping import Grouping
from fastlr.kernels.engine.walk import Batch, Walk, average, padded
from fastlr.kernels.estimators.curves import Curve, soft_curve
from fastlr.kernels.estimators.singular import (
    ShrinkScratch,
    group_microseconds,
    shrink,
    shrink_scratch,
)
from fastlr.kernels.estimators.threshold import mark_reliable
from fastlr.kernels.linalg.lanes import add_to_row, deinterleave, interleave, lane_matrices
from fastlr.kernels.simd.jit import worker
from fastlr.kernels.simd.vector import (
    LANES,
    Floats,
    Integers,
    Vector,
    aligned,
    broadcast,
    load,
    maximum,
    sqrt,
    store,
)


class _State(NamedTuple):
    patches: int
    iterations: int
    penalty: np.float32
    curve: Curve
    y: Floats  # this and the rest have a leading axis for the thread
    reliable: Floats
    x: Floats
    u: Floats
    means: Floats
    starts: Integers
    scratch: ShrinkScratch


def complete_groups(
    image: Floats,
    grouping: Grouping,
    weight: float,
    penalty: float,
    iterations: int,
    threads: int = 1,
    advance: Callable[[float], None] | None = None,
) -> Floats:
    """Group a 2-D image's patches, complete each from its reliable entries, and average them.

    μ is `weight` times the expected spectral norm of the reliable entries, were they noise.
    """
    pixels, count, width = grouping.patch**2, grouping.count, image.shape[1]
    y, reliable, x, u = (lane_matrices(threads, pixels, count) for _ in range(4))
    state = _State(
        int(count), int(iterations), np.float32(penalty), soft_curve(weight / penalty),
        y, reliable, x, u, aligned(threads, pixels, LANES),
        np.zeros((threads, LANES), np.int64), shrink_scratch(threads, pixels, count),
    )  # fmt: skip
    planes = padded(image[None])
    totals = _complete_batch(
        planes, planes[0], width, grouping, state, batch=LANES,
        microseconds=group_microseconds(grouping, iterations), threads=threads, advance=advance,
    )  # fmt: skip
    return average(totals, width)[0]


@Walk
@worker
def _complete_batch(batch: Batch, state: Any) -> None:
    thread, count = batch.thread, state.patches
    y, reliable, x, u = state.y[thread], state.reliable[thread], state.x[thread], state.u[thread]
    means, starts = state.means[thread], state.starts[thread]
    for b in range(batch.size):
        mark_reliable(batch.groups[b, 0], len(y), count, batch.results[b, 0])
    interleave(batch.results, batch.size, count, starts, reliable)
    interleave(batch.groups, batch.size, count, starts, y)
    noise_norm = _centre(y, reliable, count, means)

    for i in range(len(y)):  # Z = Ω ∘ Y and U = 0
        for j in range(count):
            store(x, (i, j, 0), load(y, (i, j, 0)))
            store(u, (i, j, 0), broadcast(0))
    for iteration in range(state.iterations):
        if iteration:
            _update(y, reliable, count, state.penalty, x, u)
        shrink(x, count, state.curve, noise_norm, state.scratch, thread)  # X = SVT(Z − U, μ/ρ)

    for i in range(len(y)):
        add_to_row(x, i, count, load(means, (i, 0)))
    deinterleave(x, count, starts, batch.results)


@worker
def _centre(y: Floats, reliable: Floats, count: int, means: Floats) -> Vector:
    """Subtract each row's reliable mean and zero the rest; return (√rows + √columns) · RMS."""
    power = broadcast(0)
    for i in range(len(y)):
        total = kept = broadcast(0)
        for j in range(count):
            total += load(reliable, (i, j, 0)) * load(y, (i, j, 0))
            kept += load(reliable, (i, j, 0))
        mean = total / maximum(kept, 1)
        store(means, (i, 0), mean)
        for j in range(count):
            entry = load(reliable, (i, j, 0)) * (load(y, (i, j, 0)) - mean)
            store(y, (i, j, 0), entry)
            power += entry * entry
    return sqrt(power / len(y)) + sqrt(power / count)


@worker
def _update(
    y: Floats, reliable: Floats, count: int, penalty: np.float32, x: Floats, u: Floats
) -> None:
    """The steps for Z and U; `x` becomes Z − U."""
    pull = 1 / (broadcast(penalty) + 1)
    for i in range(len(y)):
        for j in range(count):
            index = i, j, 0
            total = load(x, index) + load(u, index)
            z = total + load(reliable, index) * pull * (load(y, index) - total)
            store(u, index, total - z)
            store(x, index, z - (total - z))
