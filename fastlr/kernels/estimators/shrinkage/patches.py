"""The engine's gathering, learned shrinkage and aggregation, each on its own.

Groups are arrays of shape (groups, count, patch, patch), and their corners are as
`match_patches` returns them.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from fastlr.kernels.engine.aggregation import group_shape, padded_window, scatter, scatter_weights
from fastlr.kernels.engine.grouping import Grouping
from fastlr.kernels.engine.walk import Batch, blank
from fastlr.kernels.estimators.shrinkage.forward import prepare, shape_of, shrink_groups
from fastlr.kernels.estimators.shrinkage.layout import weights_shape
from fastlr.kernels.linalg.cosine import SIZES
from fastlr.kernels.simd.jit import worker
from fastlr.kernels.simd.parallel import Parallel, thread_count
from fastlr.kernels.simd.vector import LANES, Floats, aligned, round_up

_BAND_ROWS = 32
_LARGEST_PATCH = 16


def gather_patches(image: ArrayLike, corners: ArrayLike, patch: int) -> NDArray[Any]:
    """The patches of a 2-D `image` at `corners`, shape (groups, 2, count)."""
    image = np.asarray(image)
    rows, columns = _checked_corners(corners, image.shape, patch)
    return sliding_window_view(image, (patch, patch))[rows, columns]


def shrink_patches(
    estimate: ArrayLike, residual: ArrayLike, weights: ArrayLike, *, workers: int | None = None
) -> tuple[Floats, Floats]:
    """Apply one stage of learned low-rank shrinkage to groups of patches.

    Parameters
    ----------
    estimate, residual : array_like, shape (groups, 16 or 32, patch, patch)
        Patches of the estimate so far and of the noisy image minus it, in units of the noise.
    weights : array_like
        A stage's weights for a grey image: ``model.stages[i].weights[0]``.
    workers : int, optional
        Threads to use; by default, all.

    Returns
    -------
    patches : ndarray, shaped like `estimate`
        The improved estimate.
    confidence : ndarray, shape (groups, count)
        Each patch's weight in `aggregate_patches`.
    """
    estimate, residual = _checked_groups(estimate), _checked_groups(residual)
    groups, count, patch, _ = estimate.shape
    if residual.shape != estimate.shape or count not in (16, 32) or patch not in SIZES:
        raise ValueError(
            "estimate and residual must both hold groups of 16 or 32 patches of side 4 to 8, "
            f"got shapes {estimate.shape} and {residual.shape}"
        )
    if np.shape(weights) != weights_shape(patch):
        raise ValueError(f"weights must have shape {weights_shape(patch)}, got {np.shape(weights)}")
    threads, shape = thread_count(workers), shape_of(Grouping(patch, count, 1, (1, 1)), 2)
    weights = np.array(weights, np.float32, order="C")[None]
    state = prepare(shape, weights, np.ones((1, patch * patch)), aligned(1, 0, LANES), 0, threads)
    inputs = np.stack([_in_lanes(estimate), _in_lanes(residual)], axis=1)
    changes, confidence = np.zeros_like(inputs[:, :1], order="C"), aligned(groups, count)
    _shrink(groups, (inputs, changes, confidence, np.zeros((1, 3, 1), np.int64), state), threads)
    return estimate + changes[:, 0, : patch * patch].swapaxes(1, 2).reshape(
        estimate.shape
    ), confidence


@Parallel
@worker
def _shrink(group: int, thread: int, job: Any) -> None:
    inputs, changes, confidence, corners, state = job
    batch = Batch(inputs[group:], changes[group:], confidence[group:], corners, 1, 0, thread)
    shrink_groups(batch, state)


def aggregate_patches(
    patches: ArrayLike,
    corners: ArrayLike,
    shape: tuple[int, int],
    *,
    weights: ArrayLike = 1,
    window: ArrayLike = 1,
    workers: int | None = None,
) -> Floats:
    """Put patches back by overlap-add: each pixel is the weighted mean of those that cover it.

    Parameters
    ----------
    patches : array_like, shape (groups, count, patch, patch)
    corners : array_like of int, shape (groups, 2, count)
    shape : (int, int)
        Of the image.
    weights : array_like, shape (groups, count), optional
    window : array_like, shape (patch, patch), optional
        The weight of each patch, and of each pixel within a patch.
    workers : int, optional
        Threads to use; by default, all. The result does not depend on it.

    Returns
    -------
    ndarray of float32
        NaN where no patch lies.
    """
    patches, threads = _checked_groups(patches), thread_count(workers)
    patch = patches.shape[2]
    rows, columns = _checked_corners(corners, shape, patch)
    if rows.shape != patches.shape[:2]:
        raise ValueError(f"corners {np.shape(corners)} do not match patches {patches.shape}")
    window = padded_window(window, patch)
    weights = np.broadcast_to(np.asarray(weights, np.float32), rows.shape)

    # Regroup by band of rows, filling up with copies of no weight. Bands two apart never overlap.
    bands = rows.ravel() // _BAND_ROWS
    sizes = np.bincount(bands, minlength=1).tolist()
    members = np.split(np.argsort(bands, kind="stable"), np.cumsum(sizes)[:-1])
    order = np.concatenate([np.resize(band, round_up(len(band))) for band in members])
    is_own = np.concatenate([np.arange(round_up(size)) < size for size in sizes])
    order, is_own = order.reshape(-1, LANES), is_own.reshape(-1, LANES)
    totals = blank(2, *shape)
    job = (
        _in_lanes(patches.reshape(-1, patch, patch)[order]),
        np.stack([rows.ravel()[order], columns.ravel()[order], 0 * order], axis=1),
        weights.ravel()[order] * is_own,
        np.cumsum([0, *(round_up(size) // LANES for size in sizes)]),
        window,
        np.zeros((threads, LANES), np.int64),
        aligned(threads, LANES, *window.shape),
        totals[:, None],
    )
    for parity in (0, 1):
        _aggregate((len(sizes) + 1 - parity) // 2, (parity, *job), threads)
    total, divisor = totals[:, :, : shape[1]]
    return np.divide(total, divisor, out=np.full(shape, np.nan, np.float32), where=divisor != 0)


@Parallel
@worker
def _aggregate(task: int, thread: int, job: Any) -> None:
    parity, groups, corners, weights, firsts, window, starts, spare, totals = job
    band, count = 2 * task + parity, groups.shape[2]
    for g in range(firsts[band], firsts[band + 1]):
        scatter(
            groups[g],
            corners[g],
            count,
            weights[g],
            window,
            starts[thread],
            spare[thread],
            totals[0],
        )
        scatter_weights(corners[g], count, weights[g], window, totals[1])


def _in_lanes(patches: Floats) -> Floats:
    """Groups in the engine's layout: a row for each pixel, and a lane for each patch."""
    groups, count, patch, _ = patches.shape
    result = aligned(groups, *group_shape(patch, count))
    result[:, : patch * patch] = patches.reshape(groups, count, patch * patch).swapaxes(1, 2)
    return result


def _checked_groups(patches: ArrayLike) -> Floats:
    array = np.asarray(patches, np.float32)
    if array.ndim != 4 or not 1 <= array.shape[2] == array.shape[3] <= _LARGEST_PATCH:
        raise ValueError(
            f"patches must have shape (groups, count, patch, patch) with patch at most "
            f"{_LARGEST_PATCH}, got {array.shape}"
        )
    if not np.isfinite(array).all():
        raise ValueError("patches must be finite")
    return array


def _checked_corners(corners: ArrayLike, shape: tuple[int, ...], patch: int) -> NDArray[np.int64]:
    """Rows and columns, each of shape (groups, count)."""
    array = np.asarray(corners)
    if len(shape) != 2 or array.ndim != 3 or array.shape[1] != 2 or array.dtype.kind not in "iu":
        raise ValueError(
            "the image must be 2-D and corners integers of shape (groups, 2, count), "
            f"got {shape} and {array.dtype} {array.shape}"
        )
    if np.any(array < 0) or np.any(array > np.array(shape)[:, None] - patch):
        raise ValueError(f"corners must keep each {patch}×{patch} patch inside the image {shape}")
    return array.astype(np.int64).swapaxes(0, 1)
