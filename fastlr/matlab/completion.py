"""GAMPmatlab's matrix completion, on `fastlr.complete_matrix`."""

import time
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

import fastlr
from fastlr.common.arrays import real_array
from fastlr.matlab.gamp_options import (
    ERROR_FUNCTIONS,
    checked_em,
    checked_opt,
    config_for,
    em_settings,
)
from fastlr.matlab.values import Struct, fields, flag, integer, naming, number, results

_PROBLEM = "M", "L", "N", "rowLocations", "columnLocations"


def BiGAMPProblem() -> Struct:
    """An empty problem: size ``M``×``L``, rank ``N``, ``rowLocations`` and ``columnLocations``."""
    return Struct(dict.fromkeys(_PROBLEM))


def EMBiGAMP_MC(
    Y: Any, problem: Any, opt: Any = None, EMopt: Any = None, *, nargout: int = 1, rng: Any = 0
) -> Any:
    """Complete a low-rank matrix, and learn the variances and perhaps the rank.

    Parameters
    ----------
    Y : array_like or sparse matrix
        The whole matrix, or a vector of its observed entries.
    problem : struct
        As `BiGAMPProblem`, with locations that count from 1. An empty ``N`` is learned.
    opt, EMopt : struct, optional
        Any fields of `BiGAMPOpt`, and of GAMPmatlab's EM options.
    nargout : {1, 2, 3, 4}
        How many of ``estFin, optFin, EMoptFin, estHist`` to return. The estimate is
        ``estFin.Ahat @ estFin.xhat``. ``estHist`` describes only the last iteration.
    rng : int or numpy.random.Generator, optional
        For the start values.
    """
    problem = _checked_problem(problem)
    opt, em = checked_opt(opt), checked_em(EMopt, problem.N is not None)
    if problem.rowLocations is None and problem.columnLocations is None:
        warnings.warn("problem has no locations, so every entry counts as observed", stacklevel=2)
        everywhere = np.indices((problem.L, problem.M)).reshape(2, -1) + 1
        problem.columnLocations, problem.rowLocations = everywhere
    with naming({"noise_var": "noise_variance", "active_var": "x_variance"}, "EMopt."):
        config = config_for(opt, **em_settings(em))
    rank = None if em.learnRank else integer(problem.N, "problem.N", 1)
    estimate, history = _complete(Y, problem, rank, opt, config, rng)
    return results(nargout, estimate, opt, em, history)


def BiGAMP_Lite(
    Y: Any, nux: float, nuA: float, nuw: float, problem: Any, opt: Any = None,
    *, nargout: int = 1, rng: Any = 0,
) -> Any:  # fmt: skip
    """Complete a matrix of known rank, given the variances of X, of A and of the noise.

    The other arguments are those of `EMBiGAMP_MC`. The results are ``estFin, optFin, estHist``.
    """
    problem, opt = _checked_problem(problem), checked_opt(opt)
    variances = {"x_variance": nux, "a_variance": nuA, "noise_variance": nuw}
    names = dict(zip(("nux", "nuA", "nuw"), variances, strict=True))
    variances = {ours: number(variances[ours], theirs) for theirs, ours in names.items()}
    with naming(names):
        config = config_for(opt, pooled=True, em_rounds=0, **variances)
    estimate, history = _complete(Y, problem, integer(problem.N, "problem.N", 1), opt, config, rng)
    estimate.update(Avar=estimate.Avar.mean(), xvar=estimate.xvar.mean())
    return results(nargout, estimate, opt, history)


def _checked_problem(value: Any) -> Struct:
    problem = Struct(BiGAMPProblem() | fields(value, "problem", _PROBLEM))
    problem.update({name: integer(problem[name], f"problem.{name}", 1) for name in "ML"})
    return problem


def _complete(
    Y: Any, problem: Struct, rank: int | None, opt: Struct, config: Any, rng: Any
) -> tuple[Struct, Struct]:
    """``estFin`` and ``estHist``."""
    start, (values, observed) = time.perf_counter(), _observations(Y, problem)
    with naming({"problem.N": "rank"}):
        found = fastlr.complete_matrix(values, observed, rank=rank, rng=rng, config=config)
    dtype = np.float32 if values.dtype == np.float32 else np.float64
    estimate = Struct(
        Ahat=found.a.astype(dtype),
        xhat=found.x.astype(dtype),
        Avar=np.full(found.a.shape, found.a_variance, dtype),
        xvar=np.full(found.x.shape, found.x_variance[:, None], dtype),
        nuw=found.noise_variance,
        converged=bool(found.converged),
    )
    history = Struct(timing=np.array([time.perf_counter() - start]))
    judged = found.matrix, found.a, found.x
    for (field, name), value in zip(ERROR_FUNCTIONS.items(), judged, strict=True):
        history[field] = np.array([opt[name](value) if callable(opt[name]) else np.inf])
    if flag(opt.verbose, "opt.verbose"):
        print(f"BiGAMP: rank {found.rank}, {found.passes} passes, noise {found.noise_variance:.3g}")
    return estimate, history


def _observations(Y: Any, problem: Struct) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    shape = problem.M, problem.L
    rows, columns = (_indices(problem, *axis) for axis in zip(_PROBLEM[3:], shape, strict=True))
    if len(rows) != len(columns):
        raise ValueError("problem.rowLocations and problem.columnLocations must have one length")
    Y = real_array(Y.toarray() if hasattr(Y, "toarray") else Y, "Y")
    observed = np.zeros(shape, bool)
    observed[rows, columns] = True
    if Y.shape == shape:
        return Y, observed
    if Y.size != len(rows) or Y.squeeze().ndim > 1:
        raise ValueError(
            f"Y must be {shape[0]}×{shape[1]}, or a vector of the {len(rows)} observed entries; "
            f"got size {Y.shape}"
        )
    values = np.zeros(shape, Y.dtype)
    values[rows, columns] = Y.ravel()
    if not np.array_equal(values[rows, columns], Y.ravel(), equal_nan=True):
        raise ValueError("Y gives two values for one location: average them first")
    return values, observed


def _indices(problem: Struct, name: str, length: int) -> NDArray[np.intp]:
    places = np.ravel(problem[name], "F")
    if places.dtype.kind not in "iuf" or not np.all(
        (places >= 1) & (places <= length) & (places == np.round(places))
    ):
        raise ValueError(f"problem.{name} must hold the observed entries' indices, 1 to {length}")
    return places.astype(np.intp) - 1
