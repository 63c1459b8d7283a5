"""Eigenvalues and eigenvectors of 16 symmetric matrices at once, one in each vector lane.

Householder reflections make a matrix tridiagonal, and QL sweeps make that diagonal. Both are
recorded and replayed backwards on just the eigenvectors that are wanted.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlr.kernels.linalg.lanes import (
    check_matrices,
    from_lanes,
    short_calls,
    to_lanes,
    unit_sized,
)
from fastlr.kernels.simd.jit import inline, worker
from fastlr.kernels.simd.parallel import Parallel, thread_count
from fastlr.kernels.simd.vector import (
    LANES,
    Floats,
    Integers,
    Vector,
    aligned,
    broadcast,
    count_true,
    load,
    maximum,
    sqrt,
    store,
    where,
)

EPSILON = float(np.finfo(np.float32).eps)
_TINY = 1e-15  # stands in for zero beside entries of size 1; its square is not subnormal


class EigenScratch(NamedTuple):
    """For matrices of side n. From `eigen_scratch`, each has a leading axis for the thread."""

    diagonal: Floats  # (n, 16)
    beside: Floats  # (n, 16): entry i joins rows i and i + 1
    work: Floats  # (n, 16)
    rotations: Floats  # (sweeps, n, 2, 16): cosines and sines
    tops: Integers  # (sweeps,): the row at which each sweep ended


def eigen_scratch(threads: int, side: int) -> EigenScratch:
    sweeps = 4 * side + 16  # an eigenvalue takes fewer than 2 on average
    return EigenScratch(
        aligned(threads, side, LANES),
        aligned(threads, side, LANES),
        aligned(threads, side, LANES),
        aligned(threads, sweeps, side, 2, LANES, zeroed=False),
        np.zeros((threads, sweeps), np.int64),
    )


@worker
def leading_eigenpairs(
    matrix: Floats, floor: Vector, values: Floats, vectors: Floats,
    scratch: EigenScratch, thread: int,
) -> int:  # fmt: skip
    """Write the greatest eigenvalues in falling order, and their eigenvectors as rows.

    Returns how many: enough to hold those at or above `floor` in every lane. Reads the lower
    triangle of `matrix`, and overwrites it.
    """
    diagonal, beside, work = scratch.diagonal[thread], scratch.beside[thread], scratch.work[thread]
    rotations, tops = scratch.rotations[thread], scratch.tops[thread]
    scale = _normalise(matrix)
    _tridiagonalise(matrix, diagonal, beside, work)
    sweeps = _diagonalise(diagonal, beside, rotations, tops)
    count = _pick_leading(diagonal, scale, floor, work, values, vectors)
    _undo_rotations(rotations, tops, sweeps, vectors, count)
    _undo_reflections(matrix, vectors, count)
    return count


@inline
def _normalise(matrix: Floats) -> Vector:
    """Divide by the largest entry, and return it."""
    scale = broadcast(_TINY**2)
    for i in range(len(matrix)):
        largest = broadcast(0)
        for j in range(i + 1):
            largest = maximum(largest, abs(load(matrix, (i, j, 0))))
        scale = maximum(scale, largest)
    factor = 1 / scale
    for i in range(len(matrix)):
        for j in range(i + 1):
            store(matrix, (i, j, 0), load(matrix, (i, j, 0)) * factor)
    return scale


@worker
def _tridiagonalise(matrix: Floats, diagonal: Floats, beside: Floats, work: Floats) -> None:
    """From the last row up, clear a row with the reflection I − uuᵀ, and store u in its place."""
    for row in range(len(matrix) - 1, 0, -1):
        store(diagonal, (row, 0), load(matrix, (row, row, 0)))
        u = matrix[row]
        square, last = _dot(u, u, row), load(u, (row - 1, 0))
        norm = where(last < 0, -sqrt(square), sqrt(square))
        store(beside, (row - 1, 0), -norm)
        store(u, (row - 1, 0), last + norm)
        factor = where(square > _TINY**2, 1 / sqrt(square + last * norm), 0)
        for j in range(row):
            store(u, (j, 0), load(u, (j, 0)) * factor)

        for i in range(row):  # w = Au
            u_i, total = load(u, (i, 0)), broadcast(0)
            for j in range(i):
                entry = load(matrix, (i, j, 0))
                total += entry * load(u, (j, 0))
                store(work, (j, 0), load(work, (j, 0)) + entry * u_i)
            store(work, (i, 0), total + load(matrix, (i, i, 0)) * u_i)
        along = _dot(u, work, row) * 0.5
        for i in range(row):  # w −= u · uᵀw / 2
            store(work, (i, 0), load(work, (i, 0)) - along * load(u, (i, 0)))
        for i in range(row):  # A −= uwᵀ + wuᵀ
            u_i, w_i = load(u, (i, 0)), load(work, (i, 0))
            for j in range(i + 1):
                entry = load(matrix, (i, j, 0)) - u_i * load(work, (j, 0))
                store(matrix, (i, j, 0), entry - w_i * load(u, (j, 0)))
    store(diagonal, (0, 0), load(matrix, (0, 0, 0)))


@worker
def _diagonalise(diagonal: Floats, beside: Floats, rotations: Floats, tops: Integers) -> int:
    """Run QL sweeps until no lane has entries beside its diagonal; return how many.

    The shift is subtracted explicitly, so a sweep passes through a lane's finished blocks and
    each lane can work on an eigenvalue of its own.
    """
    last = len(diagonal) - 1
    for sweep in range(len(tops)):
        top, shift = _next_shift(diagonal, beside, tops[sweep - 1] if sweep else 0)
        if top == last:
            return sweep
        tops[sweep] = top
        cosine, sine, pivot = broadcast(1), broadcast(0), load(diagonal, (last, 0)) - shift
        for i in range(last - 1, top - 1, -1):
            d, e = load(diagonal, (i, 0)) - shift, load(beside, (i, 0))
            pivot = where(abs(pivot) < _TINY, _TINY, pivot)
            turned_e, turned_pivot = cosine * e, cosine * pivot
            radius = sqrt(pivot * pivot + e * e)
            store(beside, (i + 1, 0), sine * radius)
            inverse = 1 / radius
            cosine, sine = pivot * inverse, e * inverse
            pivot = (pivot * d - e * turned_e) * inverse
            store(
                diagonal, (i + 1, 0), turned_pivot + sine * (cosine * turned_e + sine * d) + shift
            )
            store(rotations, (sweep, i, 0, 0), cosine)
            store(rotations, (sweep, i, 1, 0), sine)
        store(beside, (top, 0), sine * pivot)
        store(diagonal, (top, 0), cosine * pivot + shift)
    return len(tops)


@inline
def _next_shift(diagonal: Floats, beside: Floats, finished: int) -> tuple[int, Vector]:
    """The first row that some lane has left to do, and Wilkinson's shift for each lane's first."""
    top = len(diagonal) - 1
    upper = lower = between = broadcast(0)
    for i in range(top - 1, finished - 1, -1):
        d, below, e = load(diagonal, (i, 0)), load(diagonal, (i + 1, 0)), load(beside, (i, 0))
        matters = abs(e) > (abs(d) + abs(below) + 0.5) * EPSILON
        store(beside, (i, 0), where(matters, e, 0))
        upper, lower = where(matters, d, upper), where(matters, below, lower)
        between = where(matters, e, between)
        if count_true(matters):
            top = i
    half_gap, square = (lower - upper) * 0.5, between * between
    root = sqrt(half_gap * half_gap + square + _TINY**2)
    return top, upper - square / (half_gap + where(half_gap < 0, -root, root))


@worker
def _pick_leading(
    diagonal: Floats, scale: Vector, floor: Vector, places: Floats, values: Floats, vectors: Floats
) -> int:
    """Sort the diagonal into `values` down to `floor`; each vector marks where its value was."""
    side = len(diagonal)
    for i in range(side):
        value, place = load(diagonal, (i, 0)), broadcast(0)
        for j in range(i):
            place += where(load(diagonal, (j, 0)) >= value, 1, 0)
        for j in range(i + 1, side):
            place += where(load(diagonal, (j, 0)) > value, 1, 0)
        store(places, (i, 0), place)
    for k in range(side):
        value = broadcast(0)
        for i in range(side):
            is_kth = load(places, (i, 0)) == k
            value = where(is_kth, load(diagonal, (i, 0)), value)
            store(vectors, (k, i, 0), where(is_kth, 1, _TINY))  # zeros would decay to subnormals
        store(values, (k, 0), value * scale)
        if not count_true(value * scale >= floor):
            return k
    return side


@worker
def _undo_rotations(
    rotations: Floats, tops: Integers, sweeps: int, vectors: Floats, count: int
) -> None:
    """Takes two vectors at a time, as does `_undo_reflections`, to hide each step's latency."""
    last = len(vectors) - 1
    for sweep in range(sweeps - 1, -1, -1):
        top = tops[sweep]
        for k in range(0, count, 2):
            a, b = vectors[k], vectors[min(k + 1, count - 1)]
            a_i, b_i = load(a, (top, 0)), load(b, (top, 0))
            for i in range(top, last):
                cosine, sine = load(rotations, (sweep, i, 0, 0)), load(rotations, (sweep, i, 1, 0))
                a_next, b_next = load(a, (i + 1, 0)), load(b, (i + 1, 0))
                store(a, (i, 0), cosine * a_i + sine * a_next)
                store(b, (i, 0), cosine * b_i + sine * b_next)
                a_i, b_i = cosine * a_next - sine * a_i, cosine * b_next - sine * b_i
            store(a, (last, 0), a_i)
            store(b, (last, 0), b_i)


@worker
def _undo_reflections(reflections: Floats, vectors: Floats, count: int) -> None:
    for k in range(0, count, 2):
        a, b = vectors[k], vectors[min(k + 1, count - 1)]
        for row in range(1, len(reflections)):
            u = reflections[row]
            along_a = along_b = broadcast(0)
            for i in range(row):
                along_a += load(u, (i, 0)) * load(a, (i, 0))
                along_b += load(u, (i, 0)) * load(b, (i, 0))
            for i in range(row):
                u_i, a_i, b_i = load(u, (i, 0)), load(a, (i, 0)), load(b, (i, 0))
                store(a, (i, 0), a_i - along_a * u_i)
                store(b, (i, 0), b_i - along_b * u_i)


@inline
def _dot(a: Floats, b: Floats, length: int) -> Vector:
    total = broadcast(0)
    for i in range(length):
        total += load(a, (i, 0)) * load(b, (i, 0))
    return total


def symmetric_eigen(
    matrices: ArrayLike, *, workers: int | None = None
) -> tuple[NDArray[np.floating], Floats]:
    """Diagonalise many small symmetric matrices, in single precision.

    Parameters
    ----------
    matrices : array_like, shape (..., n, n)
        With n up to 256. Only the lower triangles are used.
    workers : int, optional
        Threads to use; by default, all.

    Returns
    -------
    values : ndarray, shape (..., n)
        Eigenvalues, the greatest first, each right to about 1e-5 of the largest in size.
    vectors : ndarray, shape (..., n, n)
        Orthonormal eigenvectors: ``vectors[..., :, i]`` belongs to ``values[..., i]``.
    """
    matrices, threads = check_matrices(matrices), thread_count(workers)
    side = matrices.shape[-1]
    if matrices.shape[-2] != side:
        raise ValueError(f"matrices must be square, got shape {matrices.shape}")
    stack, scales = unit_sized(np.tril(matrices))
    batches = to_lanes(stack)
    values, vectors = aligned(len(batches), side, LANES), aligned(*batches.shape)
    scratch = eigen_scratch(threads, side)
    for part in short_calls(batches, threads):
        job = batches[part], values[part], vectors[part], scratch
        _solve_batch(len(batches[part]), job, threads)
    return (
        (from_lanes(values, len(stack)) * scales[:, 0]).reshape(matrices.shape[:-1]),
        from_lanes(vectors, len(stack)).reshape(matrices.shape).swapaxes(-1, -2),
    )


@Parallel
@worker
def _solve_batch(task: int, thread: int, job: Any) -> None:
    matrices, values, vectors, scratch = job
    everything = broadcast(-np.inf)
    leading_eigenpairs(matrices[task], everything, values[task], vectors[task], scratch, thread)
