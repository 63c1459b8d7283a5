"""BiGAMP for matrix completion: steps R1-R17 of LRMC-BiGAMP's Algorithm 3, corrected, and EM.

A run is `begin`, then `sweep` on every block of rows and `advance` until that says it is over.
Each component has its own variances, unless they are `pooled` into the paper's scalars.
"""

from typing import Any

import numpy as np

from fastlr.kernels.estimators.bigamp.factors import (
    CORRELATION,
    DAMPED,
    DAMPED_POWER,
    MEAN,
    OBSERVED,
    POWER,
    PRIOR,
    SLOTS,
    VARIANCE,
    Factor,
    Problem,
    S,
    Scratch,
    U,
    Y,
    dot,
    scale,
)
from fastlr.kernels.linalg.matrix import multiply
from fastlr.kernels.simd.jit import inline, worker
from fastlr.kernels.simd.vector import (
    LANES,
    Floats,
    broadcast,
    lane_numbers,
    lane_sum,
    load,
    store,
    transpose_block,
    where,
)
from fastlr.kernels.simd.views import flat

NOISE_FLOOR = 1e-13  # of the observed entries' power: what float32 can resolve
_NEGLIGIBLE = 1e-15  # entries of a dying component become 0 before they become subnormal and slow
_SETTLED = 0.05  # relative change of a variance at which EM stops


@worker
def solve(problem: Problem, scratch: Scratch, thread: int) -> None:
    """One run on one thread, for a matrix that is a single block."""
    begin(problem)
    sweep(problem, 0, scratch, thread)
    while advance(problem):
        sweep(problem, 0, scratch, thread)


@worker
def begin(problem: Problem) -> None:
    """Start a run from the current factors, and from the last run's messages if they are `warm`."""
    c = problem.control[0]
    c.passes, c.accepted, c.next = 0, c.current, (c.current + 1) % SLOTS
    c.cost = c.older_cost = np.inf
    c.step, c.converged = c.first_step, False
    if not c.warm:
        c.vz[c.current] = c.vp[c.current] = c.vs[c.current] = 0
        s = flat(problem.entries[S + c.current])
        for i in range(len(s)):
            s[i] = 0
    for factor in (problem.a, problem.x):
        _pool(factor.moments[PRIOR], c)
        _pool(factor.moments[VARIANCE + c.current], c)
        for n in range(0 if c.warm else c.rank):
            scale(factor.values[MEAN + c.current, n], 1, factor.values[DAMPED + c.current, n])
    _prepare(problem)


@worker
def sweep(problem: Problem, block: int, scratch: Scratch, thread: int) -> None:
    """The steps that visit every entry, on one block of rows."""
    c, entries, a, x = problem.control[0], problem.entries, problem.a.values, problem.x.values
    product, transposed = scratch.product[thread], scratch.transposed[thread]
    size, width = product.shape
    top = block * size
    rows = min(size, c.rows - top)
    multiply(a[MEAN + c.current, :, top:].T, x[MEAN + c.current], product, rows, c.rank)

    # R2 and R4 in one: S = β·(U + vz·S)/(vp + vw) + (1 − β)·S
    gain = np.float32(c.step / (c.vp[c.next] + c.noise))
    memory = np.float32(gain * c.vz[c.next] + 1 - c.step)
    y, observed, residual = entries[Y, top:], entries[OBSERVED, top:], entries[U, top:]
    old_s, s = entries[S + c.current, top:], entries[S + c.next, top:]
    misfit = change = broadcast(0)
    for i in range(rows):
        for j in range(0, width, LANES):
            u = load(observed, (i, j)) * (load(y, (i, j)) - load(product, (i, j)))  # R3, R16
            moved = u - load(residual, (i, j))
            misfit, change = misfit + u * u, change + moved * moved
            store(residual, (i, j), u)
            store(s, (i, j), gain * u + memory * load(old_s, (i, j)))
    problem.sums[block, 0], problem.sums[block, 1] = lane_sum(misfit), lane_sum(change)
    if c.passes == c.max_passes:
        return

    multiply(a[DAMPED + c.next, :, top:], s, problem.shares[block], c.rank, rows)  # the sum in R8
    for i in range(0, rows, 8):
        for j in range(0, c.columns, 8):
            transpose_block(flat(s), scratch.row_starts, i, j, flat(transposed), j * size + i, size)
    correlation = scratch.correlation[thread]
    multiply(x[DAMPED + c.next], transposed, correlation, c.rank, c.columns)  # the sum in R11
    for n in range(c.rank):
        for i in range(0, size, LANES):
            inside = lane_numbers(broadcast(0)) < rows - i
            store(a, (CORRELATION, n, top + i), where(inside, load(correlation, (n, i)), 0))


@worker
def advance(problem: Problem) -> bool:
    """Judge the factors that were just swept, and prepare the next sweep if there is to be one."""
    c = problem.control[0]
    c.misfit = change = 0.0
    for block in range(len(problem.sums)):
        c.misfit += problem.sums[block, 0]
        change += problem.sums[block, 1]
    if c.current != c.accepted or c.passes == 0:  # else this sweep was a second try
        cost = _cost(problem)
        is_floor = c.last_step <= c.min_step
        is_sane = c.misfit <= c.energy and cost < np.inf  # zeros would fit no better
        if c.passes > 0 and not (cost < max(c.cost, c.older_cost) or (is_floor and is_sane)):
            c.current, c.step = c.accepted, max(c.last_step / 2, 0 if is_floor else c.min_step)
            c.passes = min(c.passes + 1, c.max_passes)
            _prepare(problem)
            return True
        c.older_cost = cost if c.passes == 0 else c.cost
        c.accepted, c.cost = c.current, cost
        still = max(c.epsilon * c.misfit, c.tolerance**2 * c.energy)  # R17
        c.converged = c.passes >= max(c.min_passes, 1) and change <= still
    if c.converged or c.passes == c.max_passes:
        c.warm = c.vs[c.current] > 0
        return False

    _add_shares(problem.shares, c.rank, problem.x.values[CORRELATION])
    _update(problem.x, problem.a, c.rows, c)
    _update(problem.a, problem.x, c.columns, c)
    c.current, c.next = c.next, SLOTS - c.next - c.accepted
    c.passes, c.last_step, c.step = c.passes + 1, c.step, min(1.1 * c.step, c.max_step)
    _prepare(problem)
    return True


@worker
def learn(problem: Problem, noise: bool, prior: bool) -> bool:
    """One EM update of the noise variance and of X's prior after a run. Have they settled?"""
    c, moments, settled = problem.control[0], problem.x.moments, True
    if noise:
        estimate, vp = c.misfit / c.observed, _product_variances(problem)[1]
        if c.noise_settled:
            estimate += vp * c.noise / (vp + c.noise)
        estimate = max(estimate, NOISE_FLOOR * c.energy / c.observed)
        close = abs(estimate - c.noise) <= _SETTLED * c.noise
        settled = close and c.noise_settled
        c.noise_settled |= estimate > c.noise / 2
        c.noise = estimate
    if prior:
        before = after = 0.0
        for n in range(c.rank):
            before += moments[PRIOR, n]
            moments[PRIOR, n] = moments[POWER, n] / c.columns + moments[VARIANCE + c.current, n]
            after += moments[PRIOR, n]
        settled &= abs(after - before) <= _SETTLED * before
    return settled


@worker
def _squared_norms(components: Floats, c: Any, out: Any) -> None:
    for n in range(c.rank):
        out[n] = dot(components[n], components[n])
    _pool(out, c)


@worker
def _pool(values: Any, c: Any) -> None:
    if c.pooled:
        total = 0.0
        for n in range(c.rank):
            total += values[n]
        for n in range(c.rank):
            values[n] = total / c.rank


@inline
def _product_variances(problem: Problem) -> tuple[float, float]:
    """R1 before damping: the variance of an entry of AᵀX, without and with its last term."""
    c, a, x = problem.control[0], problem.a.moments, problem.x.moments
    by_a = by_x = by_both = 0.0
    for n in range(c.rank):
        va, vx = a[VARIANCE + c.current, n], x[VARIANCE + c.current, n]
        by_x += vx * a[POWER, n]
        by_a += va * x[POWER, n]
        by_both += va * vx
    vz = by_x / c.rows + by_a / c.columns
    return vz, vz + by_both


@worker
def _prepare(problem: Problem) -> None:
    """What a sweep needs beforehand: the damped variances and factors, in the next slot."""
    c = problem.control[0]
    old, new = c.current, c.next
    step = c.step if c.vs[old] else 1.0  # a cold start has no variances to damp towards
    for factor in (problem.a, problem.x):
        mean, before = factor.values[MEAN + old], factor.values[DAMPED + old]
        after = factor.values[DAMPED + new]
        for n in range(c.rank):
            for j in range(0, mean.shape[1], LANES):  # R7, R10
                store(after, (n, j), step * load(mean, (n, j)) + (1 - step) * load(before, (n, j)))
        _squared_norms(mean, c, factor.moments[POWER])
    vz, vp = _product_variances(problem)
    c.vz[new] = step * vz + (1 - step) * c.vz[old]  # R1
    c.vp[new] = step * vp + (1 - step) * c.vp[old]
    vs = c.observed / (c.rows * c.columns) / (c.vp[new] + c.noise)
    c.vs[new] = step * vs + (1 - step) * c.vs[old]  # R5


@worker
def _update(factor: Factor, other: Factor, other_size: int, c: Any) -> None:
    """R6, R8, R12 and R13 for X; with the roles swapped, R9, R11, R14 and R15 for A."""
    powers, vs = other.moments[DAMPED_POWER], c.vs[c.next]
    _squared_norms(other.values[DAMPED + c.next], c, powers)
    mean, damped = factor.values[MEAN + c.next], factor.values[DAMPED + c.next]
    for n in range(c.rank):
        precision = vs * powers[n]  # R6: 1/vr
        kept = max(precision - vs * other_size * other.moments[VARIANCE + c.current, n], 0)
        variance = 1 / (precision + 1 / factor.moments[PRIOR, n])  # R13
        factor.moments[VARIANCE + c.next, n] = variance * 1e-6 if c.certain else variance
        for j in range(0, mean.shape[1], LANES):
            r = kept * load(damped, (n, j)) + load(factor.values, (CORRELATION, n, j))  # R8, by vr
            estimate = variance * r  # R12
            store(mean, (n, j), where(abs(estimate) > _NEGLIGIBLE, estimate, 0))


@inline
def _add_shares(shares: Floats, rank: int, total: Floats) -> None:
    for n in range(rank):
        for j in range(0, total.shape[1], LANES):
            part = load(shares, (0, n, j))
            for block in range(1, len(shares)):
                part += load(shares, (block, n, j))
            store(total, (n, j), part)


@inline
def _cost(problem: Problem) -> float:
    """The Bethe free energy, which adaptive damping watches: fixed points are its minima."""
    c = problem.control[0]
    vz, vp = _product_variances(problem)
    cost = c.misfit / (c.noise + vp - vz) + c.observed * np.log(c.noise + vp)
    for moments, size in ((problem.a.moments, c.rows), (problem.x.moments, c.columns)):
        for n in range(c.rank):
            ratio = moments[VARIANCE + c.current, n] / moments[PRIOR, n]
            cost += size * (ratio - np.log(ratio) - 1) + moments[POWER, n] / moments[PRIOR, n]
    return float(cost / 2)
