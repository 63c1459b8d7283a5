"""Filling in the missing entries of a low-rank matrix."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastlr.common.arrays import real_array
from fastlr.common.errors import ParameterError, warn
from fastlr.kernels.simd.parallel import thread_count
from fastlr.methods.bigamp.completion import Completion, CompletionConfig, highest_rank
from fastlr.methods.bigamp.uneven import complete_uneven

_MOST_ENTRIES = 100_000_000


def complete_matrix(
    values: ArrayLike,
    observed: ArrayLike | None = None,
    *,
    rank: int | None = None,
    rng: Any = None,
    workers: int | None = None,
    config: CompletionConfig | None = None,
) -> Completion:
    """Estimate a low-rank matrix from some of its entries, which may be noisy, by BiGAMP.

    Parameters
    ----------
    values : array_like, shape (M, L)
        Dense, with up to 100 million entries. NaN, infinite and masked entries are missing.
    observed : array_like of bool, shape (M, L), optional
        False on further missing entries, whose values are then ignored.
    rank : int, optional
        By default it is learned.
    rng : int or numpy.random.Generator, optional
        For the start values. A seed makes the result repeatable.
    workers : int, optional
        Threads to use; by default, all. The result does not depend on it.
    config : CompletionConfig, optional
        Known variances, damping, stopping and the rule for the rank.

    Returns
    -------
    Completion
        With ``.matrix``, ``.rank``, ``.converged``, the noise variance and the factors.
        A row or column without an observed entry comes back as zeros.

    Warns
    -----
    UserWarning
        If the observed entries do not determine the result, with the reason.

    Notes
    -----
    The solver computes in float32, so errors end at about 1e-7 of the entries' size. A pass costs
    3·M·L·rank multiplications however few entries are observed.

    Examples
    --------
    >>> table = np.outer([1.0, 2, 3, 4], [1, 2, 3, 4, 5])
    >>> table[3, 4] = np.nan
    >>> round(float(complete_matrix(table, rank=1, rng=0).matrix[3, 4]), 2)
    20.0
    """
    array, threads = real_array(values, "values"), thread_count(workers)
    if array.ndim != 2:
        raise ValueError(f"values must be a matrix, got shape {array.shape}")
    if array.size > _MOST_ENTRIES:
        raise ValueError(f"values has {array.size:,} entries; the limit is {_MOST_ENTRIES:,}")
    if config is None:
        config = CompletionConfig()
    elif not isinstance(config, CompletionConfig):
        raise TypeError(f"config must be a fastlr.CompletionConfig, got {type(config).__name__}")

    known = np.isfinite(array) & ~np.ma.getmask(values)
    if observed is not None:
        flags = np.asarray(observed)
        if flags.shape != array.shape:
            raise ValueError(f"observed must have the shape {array.shape}, got {flags.shape}")
        if flags.dtype != bool and not np.isin(flags, (0, 1)).all():
            raise ValueError(
                "observed must be True or 1 on known entries, and False or 0 elsewhere"
            )
        known &= flags.astype(bool)
    count = int(np.count_nonzero(known))
    if not count:
        raise ValueError("no entry of values is observed")

    limit = highest_rank(array.shape, count)
    is_integer = isinstance(rank, numbers.Integral) and not isinstance(rank, bool)
    if rank is not None and not (is_integer and 1 <= rank <= limit):
        raise ParameterError.about(
            "rank",
            f"must be None or an integer from 1 to {limit}, the most that {count} observed "
            f"entries of a {array.shape[0]}×{array.shape[1]} matrix determine; got {rank!r}",
        )
    rank, rng = rank and int(rank), np.random.default_rng(rng)
    found, doubts = complete_uneven(array, known, rank, config, rng, threads)
    if doubts:
        warn(f"the observed entries do not determine the matrix: {'; '.join(doubts)}")
    return found
