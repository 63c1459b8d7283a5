"""Row-mean thresholding: which entries of a group are reliable (LRMC-BiGAMP, eq. 11-12)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlr.kernels.simd.jit import worker
from fastlr.kernels.simd.parallel import Parallel, thread_count
from fastlr.kernels.simd.vector import (
    LANES,
    Floats,
    aligned,
    broadcast,
    lane_numbers,
    lane_sum,
    load,
    round_up,
    store,
    where,
)

_TASK_ROWS = 256
_ROUNDING = np.float32(1 + 1e-5)  # entries that lie exactly on the threshold are kept


@worker
def mark_reliable(group: Floats, rows: int, count: int, reliable: Floats) -> None:
    """Write 1 where an entry is within its row's mean absolute deviation of the row's mean, else 0.

    Looks at ``group[:rows, :count]`` and writes whole vectors of those rows, 0 past `count`.
    """
    lanes = lane_numbers(broadcast(0))
    for row in range(rows):
        origin = group[row, 0]  # makes the mean of equal entries exact
        total = spread = broadcast(0)
        for j in range(0, count, LANES):
            total += where(lanes < count - j, load(group, (row, j)) - origin, 0)
        mean = lane_sum(total) / np.float32(count)
        for j in range(0, count, LANES):
            spread += where(lanes < count - j, abs(load(group, (row, j)) - origin - mean), 0)
        threshold = lane_sum(spread) / np.float32(count) * _ROUNDING  # eq. 12
        for j in range(0, count, LANES):
            close = abs(load(group, (row, j)) - origin - mean) <= threshold  # eq. 11
            store(reliable, (row, j), where(close & (lanes < count - j), 1, 0))


def reliable_entries(groups: ArrayLike, *, workers: int | None = None) -> NDArray[np.bool_]:
    """Find the entries that lie within their row's mean absolute deviation of the row's mean.

    Parameters
    ----------
    groups : array_like, shape (..., pixels, patches)
        Matrices with one patch in each column, compared as float32.
    workers : int, optional
        Threads to use; by default, all.

    Returns
    -------
    ndarray of bool
        Same shape, True on the entries to keep.
    """
    groups = np.asarray(groups)
    if groups.ndim < 2 or not groups.size:
        raise ValueError(f"groups must have shape (..., pixels, patches), got {groups.shape}")
    count = groups.shape[-1]
    rows = aligned(groups.size // count, round_up(count))
    np.copyto(rows[:, :count], groups.reshape(-1, count))
    if not np.isfinite(rows).all():
        raise ValueError("groups must be finite and within the range of float32")
    reliable = aligned(*rows.shape)
    _mark_rows(-(-len(rows) // _TASK_ROWS), (rows, count, reliable), thread_count(workers))
    return (reliable[:, :count] > 0).reshape(groups.shape)


@Parallel
@worker
def _mark_rows(task: int, thread: int, job: Any) -> None:
    rows, count, reliable = job
    start = task * _TASK_ROWS
    mark_reliable(rows[start:], min(_TASK_ROWS, len(rows) - start), count, reliable[start:])
