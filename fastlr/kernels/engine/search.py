"""The engine's block search on its own."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastlr.kernels.engine.grouping import Grouping
from fastlr.kernels.engine.matching import find_group, plan_search, search_scratch
from fastlr.kernels.engine.walk import padded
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
    search = plan_search(grouping, 1, *image.shape)
    rows, columns = (grouping.references(image.shape[axis], axis) for axis in (0, 1))
    corners = np.zeros((len(rows) * len(columns), 3, grouping.count), np.int64)
    corners[:, 0, 0], corners[:, 1, 0] = rows.repeat(len(columns)), np.tile(columns, len(rows))
    guide, scratch = padded(image[None])[0], search_scratch(search, threads)
    for first in range(0, len(corners), threads * _CALL_GROUPS):
        part = corners[first : first + threads * _CALL_GROUPS]
        _match(len(part), (guide, search, *scratch, part), threads)
    matches = np.sort(corners[:, 0, 1:] * search.width + corners[:, 1, 1:])
    corners[:, 0, 1:], corners[:, 1, 1:] = np.divmod(matches, search.width)
    return corners[:, :2].copy()


@Parallel
@worker
def _match(task: int, thread: int, job: Any) -> None:
    guide, search, keys, blocks, corners = job
    group = corners[task]
    row, column, frame = group[0, 0], group[1, 0], group[2, 0]
    find_group(guide, search, row, column, frame, keys[thread], blocks[thread], group)
