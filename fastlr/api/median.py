"""The adaptive median filter, for any array."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlr.common.arrays import as_frames, real_array
from fastlr.kernels.filters.median import check_window, median_filter
from fastlr.kernels.simd.parallel import thread_count


def adaptive_median(
    image: ArrayLike,
    max_window: int = 25,
    *,
    channel_axis: int | None = None,
    workers: int | None = None,
) -> NDArray[Any]:
    """Remove salt-and-pepper noise with the adaptive median filter.

    Each pixel's window grows from 3×3 until its median lies strictly between its extremes. The
    pixel stays if it does too, and takes the median otherwise. If no window qualifies, it takes
    the median of the largest. The result equals that of MATLAB's ``adpmedian``.

    The filter also changes good pixels that are local extremes, and leaves Gaussian noise in:
    `denoise` gives a better picture.

    Parameters
    ----------
    image : array_like, shape (..., height, width)
        Of any real dtype; leading axes are frames. Borders are mirrored. NaN stays where it is,
        and counts as the nearest number in other pixels' windows.
    max_window : int
        Side of the largest window: odd, from 3 to 255.
    channel_axis : int, optional
        The axis of the colour channels, each of which is filtered alone.
    workers : int, optional
        Threads to use; by default, all.

    Returns
    -------
    ndarray
        A new array of the same shape and dtype.

    Examples
    --------
    >>> image = np.arange(1, 10).reshape(3, 3)
    >>> image[1, 1] = 255
    >>> int(adaptive_median(image)[1, 1])
    6
    """
    image, threads = np.asarray(image), thread_count(workers)
    if image.dtype != bool:
        real_array(image)
    planes = as_frames(image, channel_axis)
    check_window(max_window)
    if image.ndim == 2:  # saves a copy, which takes as long as the filter
        return _filter_plane(image, max_window, threads).astype(image.dtype, copy=False)
    result = np.empty(image.shape, image.dtype)
    filtered = as_frames(result, channel_axis)
    for index in np.ndindex(planes.shape[:-2]):
        filtered[index] = _filter_plane(planes[index], max_window, threads)
    return result


def _filter_plane(plane: NDArray[Any], max_window: int, threads: int) -> NDArray[Any]:
    if plane.dtype.kind == "f" and (holes := np.isnan(plane)).any():
        from scipy.ndimage import distance_transform_edt  # slow to import

        if holes.all():
            return plane.copy()
        nearest = distance_transform_edt(holes, return_distances=False, return_indices=True)
        return np.where(holes, plane, _filter_plane(plane[tuple(nearest)], max_window, threads))
    if plane.dtype.char in "?eg":  # Numba lacks these types, but only the order matters
        levels, ranks = np.unique(plane, return_inverse=True)
        filtered: NDArray[Any] = levels[median_filter(ranks, max_window, threads)]
        return filtered
    native = plane.astype(plane.dtype.newbyteorder("="), copy=False)
    return median_filter(native, max_window, threads)
