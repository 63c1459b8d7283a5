"""Completing patch groups by BiGAMP: the estimators of the tuned presets and of the paper."""

from typing import Any, NamedTuple

import numpy as np

from fastlr.kernels.engine.grouping import Grouping
from fastlr.kernels.engine.walk import Batch, Walk
from fastlr.kernels.estimators.bigamp.factors import (
    MEAN,
    OBSERVED,
    Problem,
    Schedule,
    Scratch,
    U,
    Y,
    add_component,
    allocate,
    pick,
)
from fastlr.kernels.estimators.bigamp.passes import learn, solve
from fastlr.kernels.estimators.threshold import mark_reliable
from fastlr.kernels.linalg.matrix import multiply
from fastlr.kernels.simd.jit import inline, worker
from fastlr.kernels.simd.vector import (
    LANES,
    Floats,
    Vector,
    broadcast,
    lane_max,
    lane_numbers,
    lane_sum,
    load,
    maximum,
    minimum,
    store,
    where,
)

_POWER_ITERATIONS = 2
_GUESS_WEIGHT = 0.02  # of a filled-in pixel in a row's mean; an observed one has 1


class Pass(NamedTuple):
    """Parameters of `refine`. A group's noise variance is the sum of three terms."""

    feedback: float  # share of the residual that is added back to the estimate
    noise: float  # the fixed term
    residual_gain: float  # times the residual's mean square
    hole_gain: float  # times the group's variance and its share of missing entries
    rank_threshold: float  # the weakest singular value, relative to the strongest of pure noise
    max_rank: int


class PaperPass(NamedTuple):
    """Parameters of `complete_as_published`."""

    noise: float  # the variance that ranks are chosen by, and that EM starts from
    rank_threshold: float
    max_rank: int
    em_rounds: int


def workspace(
    grouping: Grouping, max_rank: int, schedule: Schedule, threads: int
) -> tuple[Problem, Scratch]:
    """A problem and scratch memory for each thread."""
    rows = grouping.patch**2
    problems, scratch = allocate((rows, grouping.count), max_rank, rows, threads, threads)
    schedule.apply(problems)
    return problems, scratch


def pass_microseconds(grouping: Grouping, rank: int) -> float:
    """Rough time of one BiGAMP pass over a group."""
    return 0.3 + grouping.patch**2 * max(grouping.count, LANES) * (rank + 6) / 15_000


@Walk
@worker
def refine(batch: Batch, state: Any) -> None:
    """Gathers an estimate, its residual (0 where missing) and the mask of observed pixels."""
    settings, problems, scratch = state
    problem = pick(problems, batch.thread)
    c, entries, group = problem.control[0], problem.entries, batch.groups[0]
    estimate, residual, mask, means = group[0], group[1], group[2], batch.results[0, 0]
    observed = residual_energy = energy = largest = broadcast(0)
    for i in range(c.rows):
        total = weights = broadcast(0)
        for j in range(0, c.columns, LANES):
            seen, r = _inside(load(mask, (i, j)), j, c), _inside(load(residual, (i, j)), j, c)
            y = load(estimate, (i, j)) + settings.feedback * r
            weight = _inside(maximum(seen, _GUESS_WEIGHT), j, c)
            total, weights = total + weight * y, weights + weight
            observed, residual_energy = observed + seen, residual_energy + r * r
            store(entries, (OBSERVED, i, j), seen)
            store(entries, (Y, i, j), y)
        mean = means[i, 0] = lane_sum(total) / lane_sum(weights)
        for j in range(0, c.columns, LANES):
            y = _inside(load(entries, (Y, i, j)) - mean, j, c)
            energy, largest = energy + y * y, maximum(largest, abs(y))
            store(entries, (Y, i, j), y)
            store(entries, (U, i, j), y)

    size, c.observed = c.rows * c.columns, lane_sum(observed)
    c.energy, variance = lane_sum(energy), lane_sum(energy) / size
    c.noise = (
        settings.noise
        + settings.residual_gain * lane_sum(residual_energy) / max(c.observed, 1)
        + settings.hole_gain * variance * (1 - c.observed / size)
    )
    _choose_start(problem, settings.rank_threshold, settings.max_rank)
    if c.rank and c.observed:
        solve(problem, scratch, batch.thread)
    _write_result(problem, scratch.product[batch.thread], 2 * lane_max(largest), means)


@Walk
@worker
def complete_as_published(batch: Batch, state: Any) -> None:
    """Steps 2 and 3 of Algorithm 1. Gathers the median-filtered image."""
    settings, problems, scratch = state
    problem = pick(problems, batch.thread)
    c, entries, group = problem.control[0], problem.entries, batch.groups[0, 0]
    mark_reliable(group, c.rows, c.columns, entries[OBSERVED])
    observed = energy = largest = broadcast(0)
    for i in range(c.rows):
        batch.results[0, 0, i, 0] = 0
        for j in range(0, c.columns, LANES):
            y, seen = _inside(load(group, (i, j)), j, c), load(entries, (OBSERVED, i, j))
            observed, energy = observed + seen, energy + seen * y * y
            largest = maximum(largest, abs(y))
            store(entries, (Y, i, j), y)
            store(entries, (U, i, j), y)

    c.observed, c.energy = lane_sum(observed), lane_sum(energy)
    c.noise, c.noise_settled = settings.noise, False
    _choose_start(problem, settings.rank_threshold, settings.max_rank)
    if c.rank and c.energy:
        solve(problem, scratch, batch.thread)
        for _ in range(settings.em_rounds):
            if learn(problem, True, True):
                break
            solve(problem, scratch, batch.thread)
    _write_result(problem, scratch.product[batch.thread], lane_max(largest), batch.results[0, 0])


@inline
def _inside(vector: Vector, first_column: int, c: Any) -> Vector:
    return where(lane_numbers(vector) < c.columns - first_column, vector, 0)


@worker
def _choose_start(problem: Problem, threshold: float, max_rank: int) -> None:
    """Start from the components of the filled-in group (in U) that stand out from its noise."""
    c, residual = problem.control[0], problem.entries[U]
    c.rank, c.noise = 0, max(c.noise, 1e-10 * c.energy / (c.rows * c.columns), 1e-12)
    least_energy = c.noise * (threshold * (np.sqrt(c.rows) + np.sqrt(c.columns))) ** 2
    while c.rank < max_rank:
        column, most = 0, np.float32(-1)  # power iteration starts from the strongest column
        for j in range(0, c.columns, LANES):
            energies = broadcast(0)
            for i in range(c.rows):
                energies += load(residual, (i, j)) * load(residual, (i, j))
            if lane_max(energies) > most:
                most = lane_max(energies)
                column = j + int(lane_max(where(energies == most, lane_numbers(energies), 0)))
        for i in range(c.rows):
            problem.a.values[MEAN + c.current, c.rank, i] = residual[i, column] / np.sqrt(most)
        if not add_component(problem, _POWER_ITERATIONS, least_energy, False):
            break


@worker
def _write_result(problem: Problem, product: Floats, limit: np.float32, result: Floats) -> None:
    """Add AᵀX, held within ±`limit`, to the row means in the first column of `result`."""
    c = problem.control[0]
    a, x = problem.a.values[MEAN + c.current], problem.x.values[MEAN + c.current]
    multiply(a[:, 0:].T, x, product, c.rows, c.rank)
    for i in range(c.rows):
        mean = result[i, 0]
        for j in range(0, c.columns, LANES):
            store(result, (i, j), mean + minimum(maximum(load(product, (i, j)), -limit), limit))
