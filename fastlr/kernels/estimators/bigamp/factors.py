"""The memory of a BiGAMP problem Y ≈ AᵀX, and its start values.

Both factors have a row for each component, so A is the transpose of the paper's.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlr.kernels.linalg.matrix import ROW_BLOCK
from fastlr.kernels.simd.jit import inline, worker
from fastlr.kernels.simd.vector import (
    LANES,
    Floats,
    aligned,
    at,
    broadcast,
    lane_sum,
    load,
    round_up,
    store,
)

# A pass reads one slot and writes the next. The third keeps the last accepted state.
SLOTS = 3
Y, OBSERVED, U, S = range(4)  # planes of `Problem.entries`; S is followed by its other slots
MEAN, DAMPED, CORRELATION = 0, SLOTS, 2 * SLOTS  # planes of `Factor.values`
VARIANCE, PRIOR, POWER, DAMPED_POWER = 0, SLOTS, SLOTS + 1, SLOTS + 2  # rows of `Factor.moments`

CONTROL = np.dtype(
    [
        *((name, np.int64) for name in ("rows", "columns", "rank")),  # M, L, N
        *((name, np.int64) for name in ("min_passes", "max_passes", "passes")),
        *((name, np.int64) for name in ("accepted", "current", "next")),  # slots
        *(
            (name, np.float64)
            for name in ("step", "last_step", "first_step", "min_step", "max_step")
        ),  # β
        *((name, np.float64) for name in ("epsilon", "tolerance")),  # of the stopping rules
        *((name, np.float64) for name in ("observed", "energy", "misfit")),  # |Ω|, ‖Y‖², ‖U‖²
        *((name, np.float64) for name in ("noise", "cost", "older_cost")),  # vw, J
        *((name, np.float64, SLOTS) for name in ("vz", "vp", "vs")),
        *((name, np.bool_) for name in ("pooled", "certain", "warm", "converged", "noise_settled")),
    ],
    align=True,
)


class Factor(NamedTuple):
    values: Floats  # (planes, components, entries)
    moments: NDArray[np.float64]  # (rows, components)


class Problem(NamedTuple):
    """Spare rows and columns hold zeros. `allocate` adds a leading axis, which `pick` removes."""

    entries: Floats  # (planes, rows, columns)
    a: Factor
    x: Factor
    shares: Floats  # (blocks of rows, components, columns): each block's part of ĀS
    sums: NDArray[np.float64]  # (blocks, 2): each block's part of ‖U‖² and ‖ΔU‖²
    control: Any  # its first element is the record of CONTROL; the other keeps threads apart


class Scratch(NamedTuple):  # for a block of rows, each with a leading axis for the thread
    product: Floats
    transposed: Floats
    correlation: Floats
    row_starts: NDArray[np.int64]


class Schedule(NamedTuple):
    """How a run is damped, and when it ends."""

    max_passes: int = 1500
    min_passes: int = 0
    epsilon: float = 0.0  # R17: the least ‖ΔU‖²/‖U‖²
    tolerance: float = 0.0  # the least ‖ΔU‖/‖Y‖
    first_step: float = 0.5  # β
    min_step: float = 0.05
    max_step: float = 0.5
    pooled: bool = False  # the paper's scalar variances, in place of one for each component
    certain: bool = False  # keep the variances negligible, which makes it least squares

    def apply(self, problem: Problem) -> None:
        for name, value in self._asdict().items():
            problem.control[name] = value


def allocate(
    shape: tuple[int, int], max_rank: int, block: int, problems: int, threads: int
) -> tuple[Problem, Scratch]:
    """Room for `problems` matrices, which `threads` threads sweep `block` rows at a time."""
    rows, columns = shape
    block, rank = round_up(block), round_up(max_rank, ROW_BLOCK)
    height, width = round_up(rows, block), round_up(columns)
    if width % 256 == 0:  # such rows would compete for a few cache sets
        width += LANES
    a, x = (
        Factor(
            aligned(problems, CORRELATION + 1, rank, size), _apart(problems, DAMPED_POWER + 1, rank)
        )
        for size in (height, width)
    )
    control = np.zeros((problems, 2), CONTROL)
    control["rows"], control["columns"] = shape
    problem = Problem(
        aligned(problems, S + SLOTS, height, width),
        a,
        x,
        aligned(problems, height // block, rank, width),
        _apart(problems, height // block, 2),
        control,
    )
    return problem, Scratch(
        aligned(threads, block, width),
        aligned(threads, width, block),
        aligned(threads, rank, block),
        np.arange(block) * width,
    )


def _apart(problems: int, rows: int, columns: int) -> NDArray[np.float64]:
    """Zeros with spare columns, so that two threads do not write to one cache line."""
    return np.zeros((problems, rows, columns + 8))


@inline
def pick(problems: Problem, i: int) -> Problem:
    entries, a, x, shares, sums, control = problems
    return Problem(
        entries[i],
        Factor(a.values[i], a.moments[i]),
        Factor(x.values[i], x.moments[i]),
        shares[i],
        sums[i],
        control[i],
    )


@inline
def dot(left: Floats, right: Floats) -> np.float32:
    total = broadcast(0)
    for j in range(0, len(left), LANES):
        total += load(left, j) * load(right, j)
    return lane_sum(total)


@inline
def scale(values: Floats, factor: float, out: Floats) -> None:
    for j in range(0, len(out), LANES):
        store(out, j, load(values, j) * factor)


@worker
def add_component(problem: Problem, iterations: int, least_energy: float, masked: bool) -> float:
    """Move the strongest component of the plane U to the factors; return its energy, or 0 if weak.

    It is found by power iteration from the next free row of A, which the caller fills.
    `masked` says that U is zero off Ω, rather than filled in.
    """
    c, residual, observed = problem.control[0], problem.entries[U], problem.entries[OBSERVED]
    n, width = c.rank, residual.shape[1]
    a, x = problem.a.values[MEAN + c.current, n], problem.x.values[MEAN + c.current, n]
    _combine_rows(residual, a, c.rows, x)
    energy = dot(x, x)
    for _ in range(iterations):
        if not energy > 1e-30:
            return 0.0
        scale(x, 1 / np.sqrt(energy), x)
        for i in range(c.rows):
            a[i] = dot(residual[i], x)
        scale(a, 1 / np.sqrt(dot(a, a)), a)
        _combine_rows(residual, a, c.rows, x)
        energy = dot(x, x)
    if not energy > least_energy:
        return 0.0
    if masked:  # scale the component to fit Ω best
        seen = broadcast(0)
        for i in range(c.rows):
            for j in range(0, width, LANES):
                entry = at(a, i) * load(x, j)
                seen += load(observed, (i, j)) * entry * entry
        scale(x, energy / lane_sum(seen), x)
    for i in range(c.rows):
        for j in range(0, width, LANES):
            part = load(x, j) * load(observed, (i, j)) if masked else load(x, j)
            store(residual, (i, j), load(residual, (i, j)) - at(a, i) * part)
    scale(a, np.sqrt(c.rows), a)
    scale(x, 1 / np.sqrt(c.rows), x)
    admit(problem)
    return float(energy)


@worker
def admit(problem: Problem) -> None:
    """Raise the rank by one: give the factors' next rows a prior and variances that suit them."""
    c, a, x = problem.control[0], problem.a.moments, problem.x.moments
    n, row = c.rank, problem.x.values[MEAN + c.current, c.rank]
    prior = dot(row, row) / c.columns + 1e-30
    evidence = c.observed * prior / c.noise
    a[PRIOR, n], x[PRIOR, n] = 1, prior
    a[VARIANCE + c.current, n] = 1 / (1 + evidence / c.rows)
    x[VARIANCE + c.current, n] = prior / (1 + evidence / c.columns)
    c.rank, c.warm = c.rank + 1, False


@worker
def _combine_rows(matrix: Floats, weights: Floats, rows: int, out: Floats) -> None:
    for j in range(0, len(out), LANES):
        sum0 = sum1 = sum2 = sum3 = broadcast(0)
        for i in range(0, rows, 4):
            sum0 += at(weights, i) * load(matrix, (i, j))
            sum1 += at(weights, i + 1) * load(matrix, (i + 1, j))
            sum2 += at(weights, i + 2) * load(matrix, (i + 2, j))
            sum3 += at(weights, i + 3) * load(matrix, (i + 3, j))
        store(out, j, (sum0 + sum1) + (sum2 + sum3))
