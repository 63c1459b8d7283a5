"""Completing a matrix whose rows and columns are unevenly observed, or in different units."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlr.kernels.estimators.bigamp.solver import Doubles
from fastlr.methods.bigamp.completion import Completion, CompletionConfig, complete, highest_rank

Mask = NDArray[np.bool_]

# Under the Gaussian prior, a line of rank 1 exceeds this multiple of the median one in 1,000 times.
_STRONG = 5.0
_BALANCING_ROUNDS = 4
_HELD_OUT = 0.1
_CLEARLY_WORSE = 1.1  # a strong line has few held-out entries, so near ties say nothing
_EXACT = 1e-9  # a noise variance, as a share of the power, that is only rounding
# Observed entries for each degree of freedom, below which recovery fails (docs/completion.md).
_FEWEST_PER_UNKNOWN = 1.4


def complete_uneven(
    values: NDArray[Any],
    observed: Mask,
    rank: int | None,
    config: CompletionConfig,
    rng: np.random.Generator,
    threads: int,
) -> tuple[Completion, list[str]]:
    """The completion, and the reasons why the data do not determine it, if any.

    BiGAMP has one variance for all rows, and one for all columns. So it gets no empty lines, and
    very strong ones are scaled down if that predicts held-out entries better.
    """
    rows, columns = (np.asarray(observed.any(axis)) for axis in (1, 0))
    if not (rows.all() and columns.all()):
        values, observed = values[np.ix_(rows, columns)], observed[np.ix_(rows, columns)]

    def solve(known: Mask, scales: tuple[Doubles, Doubles] | None = None) -> Completion:
        most = rank and min(rank, highest_rank(known.shape, int(np.count_nonzero(known))))
        if scales is None:
            return complete(values, known, most, config, rng, threads)
        down, across = scales[0][:, None], scales[1]
        found = complete(values / down / across, known, most, config, rng, threads)
        matrix = found.matrix * down * across
        return replace(found, matrix=matrix, a=found.a * down, x=found.x * across)

    has_known_variance = config.noise_variance or config.x_variance
    scales = None if has_known_variance else _scales(values, observed)
    found = solve(observed, scales)
    if scales is not None and _unexplained(found, values, observed, scales) > _EXACT:
        held = observed & (rng.random(observed.shape) < _HELD_OUT)
        if held.any() and (rest := observed & ~held).any():
            units = np.outer(*scales)[held]
            plain, scaled = (solve(rest, s).matrix[held] - values[held] for s in (None, scales))
            # Each choice is favoured by its own units, so both units have a say.
            loss = _rms(scaled) / _rms(plain) * _rms(scaled / units) / _rms(plain / units)
            if loss > _CLEARLY_WORSE:
                found, scales = solve(observed), None

    doubts = _doubts(found, observed, _unexplained(found, values, observed, scales))
    found = replace(found, converged=found.converged and not doubts)
    if empty := _count_lines(~rows, ~columns):
        doubts.append(f"nothing is observed in {empty}, which come back as zeros")
    return _embedded(found, rows, columns, rank or found.rank), doubts


def _scales(values: NDArray[Any], observed: Mask) -> tuple[Doubles, Doubles] | None:
    """Divisors of the rows and columns that bring the very strong ones down to the median."""
    power = np.where(observed, values, 0).astype(np.float64, order="C")
    power /= max(power.max(), -power.min()) or 1.0
    power *= power
    counts = observed.sum(axis=1), observed.sum(axis=0)
    scales = [np.ones(side) for side in values.shape]
    for _ in range(_BALANCING_ROUNDS):
        for axis, lines in enumerate((power, power.T)):
            strength = np.sqrt(np.einsum("ij,j->i", lines, scales[1 - axis] ** -2) / counts[axis])
            if not strength.any():
                return None
            strength /= np.median(strength[strength > 0])
            scales[axis] = np.where(strength > _STRONG, strength, 1.0)
    return (scales[0], scales[1]) if max(map(np.max, scales)) > 1 else None


def _rms(values: NDArray[Any]) -> float:
    """Never zero, and safe from overflow."""
    peak = float(np.abs(values, dtype=np.float64).max())
    return peak * float(np.sqrt(np.mean(np.square(values / peak)))) if peak else 1e-300


def _unexplained(
    found: Completion, values: NDArray[Any], observed: Mask, scales: tuple[Doubles, Doubles] | None
) -> float:
    """The share of the observed entries' power that the fit leaves, in the solver's units."""
    known, fit = values[observed], found.matrix[observed]
    units = 1.0 if scales is None else np.outer(*scales)[observed]
    return (_rms((fit - known) / units) / _rms(known / units)) ** 2 if known.any() else 0.0


def _doubts(found: Completion, observed: Mask, unexplained: float) -> list[str]:
    if observed.all():
        return []
    doubts, rank, count = [], found.rank, int(np.count_nonzero(observed))
    if not _is_connected(observed):
        doubts.append("the observed entries form blocks that share no row or column")
    if thin := _count_lines(observed.sum(axis=1) < rank, observed.sum(axis=0) < rank):
        doubts.append(f"{thin} have fewer observed entries than the rank, {rank}")
    unknowns = rank * (sum(observed.shape) - rank)
    if unexplained > _EXACT and count < _FEWEST_PER_UNKNOWN * unknowns:
        doubts.append(f"{count} noisy entries are too few for the {unknowns} unknowns")
    elif (noise := unexplained * count / max(count - unknowns, 1)) > 1 / 2:
        doubts.append(
            f"the fit takes {min(noise, 1):.0%} of their power for noise, as it does when "
            "they are too few for the true rank"
        )
    return doubts


def _is_connected(observed: Mask) -> bool:
    """Whether observed entries link every row to the first, through shared columns."""
    rows, columns = (np.zeros(side, bool) for side in observed.shape)
    new_rows = np.arange(len(rows)) == 0
    while new_rows.any():
        rows |= new_rows
        new_columns = observed[new_rows].any(axis=0) & ~columns
        columns |= new_columns
        new_rows = observed[:, new_columns].any(axis=1) & ~rows
    return bool(rows.all())


def _count_lines(rows: Mask, columns: Mask) -> str:
    counts = {"row(s)": np.count_nonzero(rows), "column(s)": np.count_nonzero(columns)}
    return " and ".join(f"{count} {name}" for name, count in counts.items() if count)


def _embedded(found: Completion, rows: Mask, columns: Mask, rank: int) -> Completion:
    """With zeros for the empty lines, and for the components that the rest had no room for."""
    if rows.all() and columns.all() and rank == found.rank:
        return found
    a, x = np.zeros((len(rows), rank)), np.zeros((rank, len(columns)))
    a[rows, : found.rank], x[: found.rank, columns] = found.a, found.x
    va, vx = (np.pad(v, (0, rank - found.rank)) for v in (found.a_variance, found.x_variance))
    return replace(found, matrix=a @ x, rank=rank, a=a, x=x, a_variance=va, x_variance=vx)
