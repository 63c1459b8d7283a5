"""Completing one matrix: rounds of BiGAMP and EM, and the rules that choose the rank."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlr.common.errors import ParameterError
from fastlr.kernels.estimators.bigamp.factors import Schedule
from fastlr.kernels.estimators.bigamp.passes import NOISE_FLOOR
from fastlr.kernels.estimators.bigamp.solver import BigampSolver, Doubles
from fastlr.methods.limits import check_fields

_ROUND_EPSILON = 1e-4  # R17's ε while the variances are still being learned
_LAST_EPSILON = 1e-8  # changes this far below the noise do not matter
_TRIAL_PASSES = 50  # of a run at a rank that may not be the last
_TRIAL_ROUNDS = 4
_BATCH_ENERGY = 0.25  # of a new component, as a share of the strongest that is added with it
_TINY = 400  # observations
_EXACT = 1e-10  # a relative misfit that leaves nothing to find
_FINEST_TOLERANCE = 3e-7  # float32 rounds by about this much


@dataclass(frozen=True)
class CompletionConfig:
    """Parameters of `fastlr.complete_matrix`, for the model Y = AX + noise.

    Attributes
    ----------
    noise_variance, x_variance : float, optional
        Of the noise, and the prior variance of X's entries; by default, learned by EM.
    a_variance : float
        The prior variance of A's entries.
    pooled : bool
        Use one variance for all the components of a factor, as the papers do. By default each
        component has its own, which converges better when their strengths differ.
    max_passes, min_passes : int
        Limits of one run, that is, between two EM updates.
    tolerance : float
        The last run ends when a pass moves the observed entries by less than this share of their
        norm, or by 1e-4 of the residual. Anything below 3e-7, float32's precision, counts as that.
    step, min_step, max_step : float
        The first value of the damping factor β, and its limits.
    adaptive : bool
        False keeps β at `step`.
    em_rounds : int
        The most EM updates at the final rank.
    rank_rule : {"grow", "contract"}
        When no rank is given: add components while the corrected Akaike criterion improves, or
        start at `max_rank` and cut at the largest gap between singular values.
    max_rank : int
        The highest rank that either rule tries.
    """

    noise_variance: float | None = None
    x_variance: float | None = None
    a_variance: float = 1.0
    pooled: bool = False
    max_passes: int = 1500
    min_passes: int = 5
    tolerance: float = 1e-6
    step: float = 0.5
    min_step: float = 0.05
    max_step: float = 0.5
    adaptive: bool = True
    em_rounds: int = 20
    rank_rule: str = "grow"
    max_rank: int = 256

    def __post_init__(self) -> None:
        variance, step = (1e-300, 1e300), (1e-6, 1.0)
        check_fields(self, optional=True, noise_variance=(0.0, 1e300), x_variance=variance)
        check_fields(
            self, a_variance=variance, max_passes=(1, 10**7), min_passes=(0, 10**7),
            tolerance=(0.0, 1.0), step=step, min_step=(0.0, 1.0), max_step=step,
            em_rounds=(0, 10_000), max_rank=(1, 10_000),
        )  # fmt: skip
        if self.adaptive and self.min_step > self.max_step:
            raise ParameterError(
                "{min_step} must not exceed {max_step}, which is {limit}", limit=self.max_step
            )
        if self.rank_rule not in ("grow", "contract"):
            raise ParameterError.about(
                "rank_rule", f"must be 'grow' or 'contract', got {self.rank_rule!r}"
            )

    def schedule(self) -> Schedule:
        least, most = (self.min_step, self.max_step) if self.adaptive else (self.step, self.step)
        return Schedule(
            self.max_passes, self.min_passes, _LAST_EPSILON, max(self.tolerance, _FINEST_TOLERANCE),
            min(max(self.step, least), most), least, most, bool(self.pooled),
        )  # fmt: skip


@dataclass(frozen=True)
class Completion:
    """What `fastlr.complete_matrix` found.

    Attributes
    ----------
    matrix : ndarray, shape (M, L)
        ``a @ x``: the missing entries filled in, and the observed ones without their noise.
    rank : int
    converged : bool
        Whether the last run met its tolerance, EM had settled, and the observed entries determine
        the rows and columns that have any.
    passes : int
        Over the matrix, in all runs.
    noise_variance : float
    a, x : ndarray, shapes (M, rank) and (rank, L)
        The posterior means of the factors.
    a_variance, x_variance : ndarray, shape (rank,)
        The posterior variance of an entry in each column of `a`, and in each row of `x`.
    """

    matrix: Doubles
    rank: int
    converged: bool
    passes: int
    noise_variance: float
    a: Doubles
    x: Doubles
    a_variance: Doubles
    x_variance: Doubles


def highest_rank(shape: tuple[int, ...], observed: int) -> int:
    """The highest rank whose N(M + L − N) degrees of freedom the observations determine, or 1."""
    both = sum(shape)
    return max(int((both - math.sqrt(both**2 - 4 * observed)) / 2), 1)


def complete(
    values: NDArray[Any],
    observed: NDArray[np.bool_],
    rank: int | None,
    config: CompletionConfig,
    rng: np.random.Generator,
    threads: int,
) -> Completion:
    """Complete a checked matrix, of which at least one entry is observed."""
    count = int(np.count_nonzero(observed))
    if config.rank_rule == "contract":  # at the highest rank itself, anything can be fitted
        count = count * 3 // 4
    limit = highest_rank(values.shape, count)
    solver = BigampSolver(values, observed, rank or min(limit, config.max_rank), rng, threads)
    if rank is not None:
        _reach_max_rank(solver, config)
    elif config.rank_rule == "grow":
        _grow(solver, config)
    else:
        _contract(solver, config)
    converged = _fit(solver, config)
    if rank is None and solver.rank > len((kept := _significant(solver))[1]):
        solver.restart(*kept, solver.noise)
        converged = _fit(solver, config)
    if solver.misfit > _EXACT and not config.noise_variance:
        for trial in _crowded_ranks(solver, rank):
            other = BigampSolver(values, observed, trial, rng, threads)
            if _fits_exactly(other, config):
                other.passes += solver.passes
                solver, converged = other, True
                break

    rank, spare = rank or solver.rank, (rank or solver.rank) - solver.rank
    a, x, va, vx = solver.factors
    a_unit = math.sqrt(config.a_variance)
    x_unit = solver.unit / a_unit
    return Completion(
        a @ (x * solver.unit), rank, converged, solver.passes,
        solver.noise * solver.unit * solver.unit,
        np.pad(a * a_unit, [(0, 0), (0, spare)]), np.pad(x * x_unit, [(0, spare), (0, 0)]),
        np.pad(va * config.a_variance, (0, spare)), np.pad(vx * (x_unit * x_unit), (0, spare)),
    )  # fmt: skip


def _fit(solver: BigampSolver, config: CompletionConfig) -> bool:
    """Quick runs until EM settles, then exact ones until it does again."""
    noise, prior = (
        None if variance is None else variance / solver.unit / solver.unit
        for variance in (config.noise_variance, config.x_variance)
    )
    solver.fix(prior=prior and prior * config.a_variance)
    exact, settled = config.schedule(), False
    for _ in range(config.em_rounds):
        was_settled = settled
        if was_settled:  # a known noise is learned until here: starting low traps the iteration
            solver.fix(noise=noise)
        converged = solver.run(exact if was_settled else exact._replace(epsilon=_ROUND_EPSILON))
        settled = solver.learn(noise is None or not was_settled, prior is None)
        if was_settled and settled:
            return converged
    solver.fix(noise=noise)
    return solver.run(exact) and (config.em_rounds == 0 or solver.misfit < _EXACT)


def _crowded_ranks(solver: BigampSolver, rank: int | None) -> list[int]:
    """The ranks in question whose unknowns are nearly as many as the observations.

    There BiGAMP's variances keep growing, and it takes even exact data for noise.
    """
    ranks = [rank] if rank else []
    if not rank and solver.count <= _TINY:
        ranks = [
            1,
            *(n for n in range(2, solver.max_rank + 1) if _freedom(solver, n) < solver.count),
        ]
    return [n for n in ranks if n * sum(solver.shape) > 0.6 * solver.count]


def _fits_exactly(solver: BigampSolver, config: CompletionConfig) -> bool:
    """Try least squares: the same iteration without noise or variances."""
    solver.grow(solver.max_rank)
    solver.restart(*solver.factors[:2], NOISE_FLOOR)
    solver.run(Schedule(config.max_passes, 0, _LAST_EPSILON, 1e-7, min_step=0.0, certain=True))
    return solver.misfit <= _EXACT


def _try(solver: BigampSolver, config: CompletionConfig) -> None:
    """A rough fit, enough to judge a rank and to show what remains."""
    schedule = config.schedule()._replace(
        max_passes=min(config.max_passes, _TRIAL_PASSES), min_passes=3,
        epsilon=_ROUND_EPSILON, pooled=False,
    )  # fmt: skip
    for _ in range(_TRIAL_ROUNDS):
        before = solver.noise
        solver.run(schedule)
        solver.learn()
        if 0.7 < solver.noise / before < 1.4 or solver.misfit < _EXACT:
            break


def _reach_max_rank(solver: BigampSolver, config: CompletionConfig) -> None:
    """Add components in batches of like strength: weak ones show once the strong are fitted."""
    while solver.grow(solver.max_rank, _BATCH_ENERGY) and solver.rank < solver.max_rank:
        _try(solver, config)


def _grow(solver: BigampSolver, config: CompletionConfig) -> None:
    """Keep the rank with the best corrected Akaike criterion, looking some way past it."""
    least, best, noise = math.inf, solver.factors[:2], solver.noise
    while solver.misfit > _EXACT and solver.rank < 1.5 * len(best[1]) + 3:
        if not solver.grow(1 + solver.rank // 4, _BATCH_ENERGY):
            break
        _try(solver, config)
        kept = _significant(solver)
        freedom = _freedom(solver, len(kept[1]))
        penalty = 2 * freedom / max(solver.count - freedom - 1, 1e-3)
        criterion = math.log(max(solver.misfit, _EXACT)) + penalty
        if criterion < least or solver.misfit <= _EXACT:
            least, best, noise = criterion, kept, solver.noise
    solver.restart(*best, noise)


def _contract(solver: BigampSolver, config: CompletionConfig) -> None:
    """Cut at the largest ratio of successive singular values, once one stands out."""
    solver.fix(noise=0.3)  # a rank that is too high diverges while the noise is taken to be low
    _reach_max_rank(solver, config)
    for _ in range(_TRIAL_ROUNDS if solver.rank > 2 else 0):
        _try(solver, config)
        a, x, strengths = _principal(solver)
        strengths = np.maximum(strengths, _weakest(solver, strengths))
        ratios = strengths[:-1] / strengths[1:]
        rank = int(ratios.argmax()) + 1
        if ratios.max() > 1.5 * np.delete(ratios, rank - 1).mean():
            solver.restart(a[:, :rank], x[:rank], solver.noise)
            return


def _freedom(solver: BigampSolver, rank: int) -> int:
    return rank * (sum(solver.shape) - rank)


def _significant(solver: BigampSolver) -> tuple[Doubles, Doubles]:
    """Orthogonal factors, without the components that fit only noise or rounding."""
    a, x, strengths = _principal(solver)
    rank = max(np.count_nonzero(strengths > _weakest(solver, strengths)), 1)
    return a[:, :rank], x[:rank]


def _weakest(solver: BigampSolver, strengths: Doubles) -> float:
    share = solver.count / math.prod(solver.shape)
    largest_of_noise = math.sqrt(solver.noise / share) * sum(map(math.sqrt, solver.shape))
    return max(largest_of_noise / 3, 1e-5 * strengths.max(initial=0))


def _principal(solver: BigampSolver) -> tuple[Doubles, Doubles, Doubles]:
    """The same product as orthogonal factors, strongest first, and its singular values."""
    a, x = solver.factors[:2]
    basis, triangle = np.linalg.qr(a)
    rotation, strengths, rows = np.linalg.svd(triangle @ x, full_matrices=False)
    length = math.sqrt(len(a))
    return basis @ rotation * length, rows * (strengths / length)[:, None], strengths
