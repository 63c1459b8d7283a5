"""Shrinking the singular values of patch groups: the estimator of WNNM, NNM and OSC as published.

With A a group or its transpose, whichever has fewer rows, AAᵀ = UΛUᵀ gives the components
UᵀA, whose lengths are the singular values. The estimate is U · gains · UᵀA.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlr.kernels.engine.grouping import Grouping
from fastlr.kernels.engine.walk import Batch, Walk, average, padded
from fastlr.kernels.estimators.curves import Curve, gain
from fastlr.kernels.linalg.eigen import EPSILON, EigenScratch, eigen_scratch, leading_eigenpairs
from fastlr.kernels.linalg.lanes import (
    add_to_row,
    check_matrices,
    deinterleave,
    from_lanes,
    interleave,
    lane_matrices,
    product,
    short_calls,
    to_lanes,
    transposed,
    unit_sized,
    view,
)
from fastlr.kernels.simd.jit import worker
from fastlr.kernels.simd.parallel import Parallel, thread_count
from fastlr.kernels.simd.vector import (
    LANES,
    Floats,
    Vector,
    aligned,
    broadcast,
    load,
    maximum,
    minimum,
    sqrt,
    store,
)

_LEAST_NOISE = 1e-10  # keeps the squares of singular values, in units of the noise, finite
_GREATEST = 1e15


class ShrinkScratch(NamedTuple):
    """From `shrink_scratch`, each with a leading axis for the thread."""

    gram: Floats
    values: Floats
    vectors: Floats
    components: Floats
    eigen: EigenScratch


def shrink_scratch(threads: int, rows: int, columns: int) -> ShrinkScratch:
    short, long = sorted((rows, columns))
    return ShrinkScratch(
        lane_matrices(threads, short, short),
        aligned(threads, short, LANES),
        lane_matrices(threads, short, short),
        lane_matrices(threads, short, long),
        eigen_scratch(threads, short),
    )


def group_microseconds(grouping: Grouping, shrinkages: int = 1) -> float:
    """Rough cost of finding a group and shrinking it so many times."""
    pixels, count = grouping.patch**2, grouping.count
    search = 5e-5 * pixels * grouping.search[0] * grouping.search[1]
    return search + shrinkages * (1 + 2e-4 * pixels * count * min(pixels, count))


@worker
def shrink(
    matrix: Floats, columns: int, curve: Curve, noise: Vector, scratch: ShrinkScratch, thread: int
) -> None:
    """Shrink the singular values of ``matrix[:, :columns]`` in place, in each lane."""
    gram, vectors = scratch.gram[thread], scratch.vectors[thread]
    components = scratch.components[thread]
    short, long = min(len(matrix), columns), max(len(matrix), columns)
    wide = view(matrix) if len(matrix) == short else transposed(view(matrix))
    product(wide, transposed(wide), view(gram), short, long, short, np.bool_(True))

    # Squaring blurs the values far below the greatest. Those in doubt are measured again below.
    trace = broadcast(0)
    for i in range(short):
        trace += load(gram, (i, i, 0))
    noise = maximum(noise, _LEAST_NOISE)
    floor = minimum(noise * curve.floor, _GREATEST)
    floor = floor * floor - trace * (short * EPSILON)
    rank = leading_eigenpairs(gram, floor, scratch.values[thread], vectors, scratch.eigen, thread)

    product(view(vectors), wide, view(components), rank, short, long, np.bool_(False))
    for i in range(rank):
        square = broadcast(0)
        for j in range(long):
            square += load(components, (i, j, 0)) * load(components, (i, j, 0))
        factor = gain(curve, i, minimum(sqrt(square) / noise, _GREATEST))
        for j in range(short):
            store(vectors, (i, j, 0), load(vectors, (i, j, 0)) * factor)
    product(transposed(view(vectors)), view(components), wide, short, rank, long, np.bool_(False))


def shrink_groups(
    image: Floats,
    guide: Floats,
    noise: Floats | float,
    grouping: Grouping,
    curve: Curve,
    *,
    centred: bool,
    threads: int = 1,
    advance: Callable[[float], None] | None = None,
) -> Floats:
    """One pass over a 2-D image: group by `guide`, shrink each group, and average the overlaps.

    `noise` is a number, or one for each position of a reference patch. If `centred`, a group's
    mean patch is set aside while it is shrunk.
    """
    pixels, count, width = grouping.patch**2, grouping.count, image.shape[1]
    _check_curve(curve, pixels, count)
    state = _Groups(
        curve,
        np.ascontiguousarray(noise if np.ndim(noise) else np.full(image.shape, noise), np.float32),
        int(count),
        centred,
        lane_matrices(threads, pixels, count),
        aligned(threads, pixels + 1, LANES),
        np.zeros((threads, LANES), np.int64),
        shrink_scratch(threads, pixels, count),
    )
    totals = _shrink_batch(
        padded(image[None]), padded(guide[None])[0], width, grouping, state, batch=LANES,
        microseconds=group_microseconds(grouping), threads=threads, advance=advance,
    )  # fmt: skip
    return average(totals, width)[0]


class _Groups(NamedTuple):
    curve: Curve
    noise: Floats
    patches: int
    centred: bool
    matrices: Floats  # this and the rest have a leading axis for the thread
    means: Floats  # the last row holds the noise
    starts: NDArray[np.int64]
    scratch: ShrinkScratch


@Walk
@worker
def _shrink_batch(batch: Batch, state: Any) -> None:
    thread, count = batch.thread, state.patches
    matrix, means = state.matrices[thread], state.means[thread]
    pixels = len(matrix)
    interleave(batch.groups, batch.size, count, state.starts[thread], matrix)
    for lane in range(LANES):
        corners = batch.corners[min(lane, batch.size - 1)]
        means[pixels, lane] = state.noise[corners[0, 0], corners[1, 0]]

    for i in range(pixels if state.centred else 0):
        total = broadcast(0)
        for j in range(count):
            total += load(matrix, (i, j, 0))
        store(means, (i, 0), total / count)
        add_to_row(matrix, i, count, -total / count)
    shrink(matrix, count, state.curve, load(means, (pixels, 0)), state.scratch, thread)
    for i in range(pixels if state.centred else 0):
        add_to_row(matrix, i, count, load(means, (i, 0)))
    deinterleave(matrix, count, state.starts[thread], batch.results)


def shrink_singular_values(
    matrices: ArrayLike, curve: Curve, sigma: float = 1.0, *, workers: int | None = None
) -> NDArray[np.floating]:
    """Replace each singular value s of many small matrices by ``sigma * curve(s / sigma)``.

    Works in single precision, so singular values under about 1e-3 of a matrix's greatest are
    not told apart.

    Parameters
    ----------
    matrices : array_like, shape (..., rows, columns)
        With sides up to 256.
    curve : Curve
        From `soft_curve`, `weighted_curve` or `polynomial_curve`.
    sigma : float
        Standard deviation of the noise, in the units of `matrices`.
    workers : int, optional
        Threads to use; by default, all.

    Returns
    -------
    ndarray
        The shrunk matrices, in the same shape.
    """
    matrices, threads = check_matrices(matrices), thread_count(workers)
    _check_curve(curve, *matrices.shape[-2:])
    if not 0 <= sigma < np.inf:
        raise ValueError(f"sigma must be finite and not negative, got {sigma!r}")
    stack, scales = unit_sized(matrices)
    noise = sigma / np.maximum(scales[:, 0, 0], sigma / _GREATEST or 1, dtype=np.float64)
    batches, noise = to_lanes(stack), to_lanes(noise)
    scratch = shrink_scratch(threads, *stack.shape[1:])
    for part in short_calls(batches, threads):
        _shrink_matrices(len(noise[part]), (batches[part], noise[part], curve, scratch), threads)
    return (from_lanes(batches, len(stack)) * scales).reshape(matrices.shape)


@Parallel
@worker
def _shrink_matrices(task: int, thread: int, job: Any) -> None:
    batches, noise, curve, scratch = job
    shrink(batches[task], batches.shape[2], curve, load(noise, (task, 0)), scratch, thread)


def _check_curve(curve: Curve, rows: int, columns: int) -> None:
    if not isinstance(curve, Curve):
        raise TypeError(
            f"curve must come from soft_curve, weighted_curve or polynomial_curve, got {curve!r}"
        )
    if len(curve.coefficients) not in (0, min(rows, columns)):
        raise ValueError(
            f"a {rows}×{columns} matrix needs {min(rows, columns)} polynomials, "
            f"and the curve has {len(curve.coefficients)}"
        )
