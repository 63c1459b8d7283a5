"""Measures of how near an image is to a reference."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlr.common.arrays import as_frames, full_scale, real_array

_WINDOW_SIGMA = 1.5
_WINDOW_RADIUS = 5
_CHUNK = 1 << 18


def psnr(reference: ArrayLike, image: ArrayLike, *, data_range: float | None = None) -> float:
    """Peak signal-to-noise ratio in dB; infinite for equal images.

    Parameters
    ----------
    reference, image : array_like
        The clean image and the one to judge, in the same shape and units.
    data_range : float, optional
        The value of white. Needed unless `reference` has 8- or 16-bit integers or floats on 0..1.
    """
    reference, image, peak = _pair(reference, image, data_range)
    flags: Any = ["buffered", "external_loop"]
    pairs = np.nditer(
        [reference, image], flags, op_dtypes=[float] * 2, casting="same_kind", buffersize=_CHUNK
    )
    error = sum(float(np.square((a - b) / peak).sum()) for a, b in pairs) / image.size
    return -10 * math.log10(error) if error else math.inf


def ssim(
    reference: ArrayLike,
    image: ArrayLike,
    *,
    data_range: float | None = None,
    channel_axis: int | None = None,
) -> float:
    """Mean structural similarity (Wang et al., 2004), over all frames and channels.

    The window is an 11×11 Gaussian of standard deviation 1.5, and stays inside the image.

    Parameters
    ----------
    reference, image : array_like
        The clean image and the one to judge, in the same shape and units.
    data_range : float, optional
        As for `psnr`.
    channel_axis : int, optional
        The axis of colours or channels.
    """
    reference, image, peak = _pair(reference, image, data_range)
    reference, image = as_frames(reference, channel_axis), as_frames(image, channel_axis)
    if min(image.shape[-2:]) <= 2 * _WINDOW_RADIUS:
        raise ValueError(f"ssim needs at least 11×11 pixels, got {image.shape[-2:]}")
    inner = (slice(_WINDOW_RADIUS, -_WINDOW_RADIUS),) * 2
    planes = np.ndindex(image.shape[:-2])
    return float(np.mean([ssim_map(reference[i], image[i], peak)[inner].mean() for i in planes]))


def ssim_map(
    reference: NDArray[Any], image: NDArray[Any], peak: float, sigma: float = _WINDOW_SIGMA
) -> NDArray[np.float64]:
    """Structural similarity at each element, filtered along every axis with the edges repeated."""
    mean_x, mean_y, variance_x, variance_y, covariance = local_moments(reference, image, sigma)
    c1, c2 = (0.01 * peak) ** 2, (0.03 * peak) ** 2
    luminance = (2 * mean_x * mean_y + c1) / (mean_x**2 + mean_y**2 + c1)
    return luminance * (2 * covariance + c2) / (variance_x + variance_y + c2)


def local_moments(x: NDArray[Any], y: NDArray[Any], sigma: float) -> list[NDArray[np.float64]]:
    """Both means, both variances and the covariance, under a Gaussian window."""
    from scipy.ndimage import gaussian_filter  # slow to import

    x, y = x.astype(np.float64), y.astype(np.float64)
    mean_x, mean_y, xx, yy, xy = (
        gaussian_filter(values, sigma, mode="nearest", radius=math.ceil(3 * sigma))
        for values in (x, y, x * x, y * y, x * y)
    )
    return [mean_x, mean_y, xx - mean_x**2, yy - mean_y**2, xy - mean_x * mean_y]


def _pair(
    reference: ArrayLike, image: ArrayLike, data_range: float | None
) -> tuple[NDArray[Any], NDArray[Any], float]:
    reference, image = real_array(reference, "reference"), real_array(image)
    if reference.shape != image.shape or not image.size:
        raise ValueError(
            f"the images must have one shape and not be empty, got {reference.shape}, {image.shape}"
        )
    if not (np.isfinite(reference).all() and np.isfinite(image).all()):
        raise ValueError("the images hold NaN or infinity: compare their finite parts")
    black, white = full_scale(reference, data_range)
    return reference, image, white - black
