"""The engine's block search on its own."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastlr.kernels.engine.matching import find_group, key_scratch, plan_search
from fastlr.kernels.engine.walk import Grouping, padded
from fastlr.kernels.simd.jit import worker
from fastlr.kernels.simd.parallel import Parallel, thread_count
from fastlr.kernels.simd.vector import Integers

_CALL_GROUPS = 512  # for each thread; Python looks for Ctrl-C between calls


def match_patches(image: ArrayLike, grouping: Grouping, *, workers: int | None = None) -> Integers:
    """Find the patches with the least sum of squared differences to each reference patch.

    Parameters
    ----------
    image : array_like, shape (height, width)
        Compared as float32.
    grouping : Grouping
        The sizes of patches and groups, the grid of references and the search window.
    workers : int, optional
        Threads to use; by default, all.

    Returns
    -------
    ndarray of int64, shape (references, 2, count)
        Rows and columns of the patches' top-left corners. References are in raster order. In a
        group the reference comes first, then its matches in raster order.
    """
    image, threads = np.asarray(image), thread_count(workers)
    if image.ndim != 2 or image.dtype.kind not in "iuf" or not np.isfinite(image).all():
        raise ValueError(f"image must be 2-D, real and finite, got {image.dtype} {image.shape}")
    search = plan_search(grouping.patch, grouping.count, grouping.search, image.shape)
    rows, columns = (grouping.references(image.shape[axis], axis) for axis in (0, 1))
    corners = np.empty((len(rows) * len(columns), 2, grouping.count), np.int64)
    corners[:, 0, 0], corners[:, 1, 0] = rows.repeat(len(columns)), np.tile(columns, len(rows))
    guide, keys = padded(image[None])[0], key_scratch(search, threads)
    for first in range(0, len(corners), threads * _CALL_GROUPS):
        part = corners[first : first + threads * _CALL_GROUPS]
        _match(len(part), (guide, search, keys, part), threads)
    return corners


@Parallel
@worker
def _match(task: int, thread: int, job: Any) -> None:
    guide, search, keys, corners = job
    group = corners[task]
    find_group(guide, search, group[0, 0], group[1, 0], keys[thread], group)
