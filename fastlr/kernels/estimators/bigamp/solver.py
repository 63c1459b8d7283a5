"""BiGAMP on one matrix of any size: threads share each sweep, and Python runs the loop."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlr.kernels.estimators.bigamp.factors import (
    MEAN,
    OBSERVED,
    PRIOR,
    VARIANCE,
    Problem,
    Schedule,
    U,
    Y,
    add_component,
    admit,
    allocate,
    pick,
)
from fastlr.kernels.estimators.bigamp.passes import NOISE_FLOOR, advance, begin, learn, sweep
from fastlr.kernels.simd.jit import kernel, worker
from fastlr.kernels.simd.parallel import Parallel
from fastlr.kernels.simd.vector import Floats

Doubles = NDArray[np.float64]

_BLOCK_ROWS = 64
_STRIP_ENTRIES = 1 << 16
_CALL_PRODUCTS = 2e9  # entries times rank; Python looks for Ctrl-C between calls
_POWER_ITERATIONS = 5
_FIRST_NOISE = 1 / 101  # of Y's power


class Factors(NamedTuple):
    """Posterior means ``a`` (M×N) and ``x`` (N×L), and the variance of each component's entries."""

    a: Doubles
    x: Doubles
    a_variance: Doubles
    x_variance: Doubles


class BigampSolver:
    """The state of BiGAMP for Y ≈ AX, step by step; `fastlr.complete_matrix` is built on it.

    A's entries have the prior N(0, 1). The solver starts at rank 0: `grow` it, then alternate
    `run` and `learn`. It computes in float32, on Y scaled to unit power.

    Parameters
    ----------
    values : ndarray, shape (M, L)
        Y, finite where observed.
    observed : ndarray of bool, shape (M, L)
        Ω, not empty.
    max_rank : int
        The rank to leave room for.
    rng : numpy.random.Generator
        For the start of each component.
    threads : int

    Attributes
    ----------
    unit : float
        The root mean square of Y on Ω.
    count, passes : int
        The observed entries, and the passes so far.
    """

    def __init__(
        self,
        values: NDArray[Any],
        observed: NDArray[np.bool_],
        max_rank: int,
        rng: np.random.Generator,
        threads: int = 1,
    ) -> None:
        self.shape = rows, columns = values.shape
        self.max_rank, self.passes, self._rng, self._threads = max_rank, 0, rng, threads
        block = min(rows, max(_BLOCK_ROWS, max_rank // 4))
        problems, self._scratch = allocate(self.shape, max_rank, block, 1, threads)
        self._problem: Problem = pick.py_func(problems, 0)  # type: ignore[attr-defined]
        self._control = control = self._problem.control[0]

        entries = self._problem.entries[:, :rows, :columns]
        self.count, self.unit = int(np.count_nonzero(observed)), _load(values, observed, entries)
        control["observed"] = control["energy"] = control["misfit"] = self.count
        control["noise"] = _FIRST_NOISE

    @property
    def rank(self) -> int:
        return int(self._control["rank"])

    @property
    def misfit(self) -> float:
        """The mean of (Y − AX)² on Ω after the last run, in units of `unit` squared."""
        return float(self._control["misfit"] / self._control["observed"])

    @property
    def noise(self) -> float:
        """The noise variance, in units of `unit` squared."""
        return float(self._control["noise"])

    @property
    def factors(self) -> Factors:
        """A copy of the estimate, whose product is in units of `unit`."""
        slot, both = self._control["current"], (self._problem.a, self._problem.x)
        a, x = (
            factor.values[MEAN + slot, : self.rank, :size].astype(np.float64)
            for factor, size in zip(both, self.shape, strict=True)
        )
        va, vx = (factor.moments[VARIANCE + slot, : self.rank].copy() for factor in both)
        return Factors(a.T, x, va, vx)

    def grow(self, count: int, least_share: float = 0.0) -> int:
        """Add the last run's `count` strongest residual components, and return how many it found.

        It stops at one that has less than `least_share` of the first one's energy.
        """
        control, first, least = self._control, self.rank, 0.0
        noise, control["noise"] = self.noise, max(self.misfit, NOISE_FLOOR)
        a = self._problem.a.values[MEAN + control["current"]]
        for n in range(first, min(first + count, self.max_rank)):
            a[n, : self.shape[0]] = self._rng.standard_normal(self.shape[0])
            energy = _add_component(self._problem, least)
            if not energy:
                break
            least = least or least_share * energy
        control["noise"], control["noise_settled"] = noise, False
        return self.rank - first

    def restart(self, a: Doubles, x: Doubles, noise: float) -> None:
        """Replace the estimate by the factors `a` (M×N, with entries of unit power) and `x`."""
        control = self._control
        control["rank"], control["noise"], control["noise_settled"] = 0, noise, False
        for factor, rows in ((self._problem.a, a.T), (self._problem.x, x)):
            factor.values[MEAN + control["current"], : len(x), : rows.shape[1]] = rows
        for _ in x:
            _admit(self._problem)

    def fix(self, noise: float | None = None, prior: float | None = None) -> None:
        """Set the noise variance or the prior variance of X's entries, in `unit` squared."""
        if noise is not None:
            self._control["noise"] = np.clip(noise, NOISE_FLOOR, 1e12)
        if prior is not None:
            self._problem.x.moments[PRIOR] = np.clip(prior, 1e-24, 1e12)

    def run(self, schedule: Schedule) -> bool:
        """Iterate R1-R17 from the present estimate, and say whether a stopping rule was met."""
        schedule.apply(self._problem)
        blocks = len(self._problem.sums)
        products = self._scratch.product[0].size * (self.rank + 16)
        per_call = self._threads * max(int(_CALL_PRODUCTS / products), 1)
        _begin(self._problem)
        while True:
            for first in range(0, blocks, per_call):
                job = self._problem, self._scratch, first
                _sweep(min(per_call, blocks - first), job, self._threads)
            self.passes += 1
            if not _advance(self._problem):
                return bool(self._control["converged"])

    def learn(self, noise: bool = True, prior: bool = True) -> bool:
        """Update the noise variance and X's prior by EM, and say whether they have settled."""
        return _learn(self._problem, noise, prior)


def _load(values: NDArray[Any], observed: NDArray[np.bool_], entries: Floats) -> float:
    """Fill the planes Y, OBSERVED and U a strip at a time, and return Y's root mean square on Ω."""
    step = max(_STRIP_ENTRIES // values.shape[1], 1)
    strips = [slice(top, top + step) for top in range(0, len(values), step)]

    def known(strip: slice) -> Doubles:
        return np.where(observed[strip], values[strip], 0).astype(np.float64, order="C")

    peak = max(float(abs(known(strip)).max()) for strip in strips) or 1.0
    energy = sum(np.square(known(strip) / peak).sum() for strip in strips)
    unit = peak * (math.sqrt(energy / np.count_nonzero(observed)) or 1.0)
    for strip in strips:
        entries[Y, strip] = entries[U, strip] = known(strip) / unit
        entries[OBSERVED, strip] = observed[strip]
    return unit


@kernel
def _add_component(problem: Problem, least_energy: float) -> float:
    return add_component(problem, _POWER_ITERATIONS, least_energy, True)


@kernel
def _admit(problem: Problem) -> None:
    admit(problem)


@kernel
def _begin(problem: Problem) -> None:
    begin(problem)


@Parallel
@worker
def _sweep(task: int, thread: int, job: Any) -> None:
    problem, scratch, first = job
    sweep(problem, first + task, scratch, thread)


@kernel
def _advance(problem: Problem) -> bool:
    return advance(problem)


@kernel
def _learn(problem: Problem, noise: bool, prior: bool) -> bool:
    return learn(problem, noise, prior)
