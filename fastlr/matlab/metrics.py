"""MATLAB's ``psnr`` and ``ssim``, and WNNM's ``csnr``."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlr.api import metrics
from fastlr.common.arrays import real_array
from fastlr.matlab.classes import class_range
from fastlr.matlab.values import integer, naming, number, options, picture, plain, results

_SSIM_OPTIONS = "DynamicRange", "Radius", "Exponents", "RegularizationConstants"


def csnr(A: ArrayLike, B: ArrayLike, row: int, col: int) -> float:
    """PSNR in dB with a peak of 255, without `row` rows and `col` columns at each border."""
    A, B = _same_size(picture(A, "A"), picture(B, "B"))
    height, width = A.shape[:2]
    row, col = integer(row, "row", 0, (height - 1) // 2), integer(col, "col", 0, (width - 1) // 2)
    inner = np.s_[row : height - row, col : width - col]
    return metrics.psnr(A[inner], B[inner], data_range=255)


def psnr(A: ArrayLike, ref: ArrayLike, peakval: float | None = None, *, nargout: int = 1) -> Any:
    """Peak signal-to-noise ratio in dB.

    Parameters
    ----------
    A, ref : array_like
        Of one size and class.
    peakval : float, optional
        By default the range of the class, which is 1 for floats.
    nargout : {1, 2}
        2 also returns the plain signal-to-noise ratio.
    """
    A, ref = _same_class(A, ref)
    peak = np.ptp(class_range(ref)) if plain(peakval) is None else number(peakval, "peakval")
    with naming({"peakval": "data_range"}):
        ratio = metrics.psnr(ref, A, data_range=peak)
    if nargout == 1:
        return ratio
    return results(nargout, ratio, ratio - metrics.psnr(ref, 0 * ref, data_range=peak))


def ssim(A: ArrayLike, ref: ArrayLike, *pairs: Any, nargout: int = 1, **keywords: Any) -> Any:
    """Structural similarity: the mean of the uncropped map. A 3-D array is filtered as a volume.

    Parameters
    ----------
    A, ref : array_like
        Of one size and class.
    *pairs, **keywords
        ``DynamicRange`` (that of the class, 1 for floats), ``Radius`` (1.5), ``Exponents``
        (three ones) and ``RegularizationConstants`` (three, from the range).
    nargout : {1, 2}
        2 also returns the map.
    """
    A, ref = _same_class(A, ref)
    given = options(pairs, keywords, _SSIM_OPTIONS)
    peak = number(given.get("DynamicRange") or np.ptp(class_range(ref)), "DynamicRange")
    radius = number(given.get("Radius", 1.5), "Radius", 0.01, 1000)
    if ref.dtype.name == "int16":  # MATLAB moves it to start at 0
        A, ref = A + 32768.0, ref + 32768.0
    if "Exponents" in given or "RegularizationConstants" in given:
        usual = np.square([0.01 * peak, 0.03 * peak, 0.03 * peak]) / [1, 1, 2]
        constants = _triple(given.get("RegularizationConstants", usual), "RegularizationConstants")
        exponents = _triple(given.get("Exponents", (1, 1, 1)), "Exponents")
        similarity = _weighted_ssim_map(ref, A, radius, constants, exponents)
    else:
        similarity = _ssim_map(ref, A, peak, radius)
    return results(nargout, float(similarity.mean()), similarity)


def _ssim_map(
    reference: NDArray[Any], image: NDArray[Any], peak: float, sigma: float
) -> NDArray[np.float64]:
    """Structural similarity at each element, filtered along every axis with the edges repeated.

    scikit-image mirrors the edges and cuts its window elsewhere, so its map is not MATLAB's.
    """
    mean_x, mean_y, variance_x, variance_y, covariance = _local_moments(reference, image, sigma)
    c1, c2 = (0.01 * peak) ** 2, (0.03 * peak) ** 2
    luminance = (2 * mean_x * mean_y + c1) / (mean_x**2 + mean_y**2 + c1)
    return luminance * (2 * covariance + c2) / (variance_x + variance_y + c2)


def _local_moments(x: NDArray[Any], y: NDArray[Any], sigma: float) -> list[NDArray[np.float64]]:
    """Both means, both variances and the covariance, under a Gaussian window."""
    from scipy.ndimage import gaussian_filter  # slow to import

    x, y = x.astype(np.float64), y.astype(np.float64)
    mean_x, mean_y, xx, yy, xy = (
        gaussian_filter(values, sigma, mode="nearest", radius=math.ceil(3 * sigma))
        for values in (x, y, x * x, y * y, x * y)
    )
    return [mean_x, mean_y, xx - mean_x**2, yy - mean_y**2, xy - mean_x * mean_y]


def _weighted_ssim_map(
    x: NDArray[Any], y: NDArray[Any], radius: float, constants: list[float], exponents: list[float]
) -> NDArray[np.float64]:
    """Luminance, contrast and structure, each to its own power (Wang et al., 2004, eq. 12)."""
    mean_x, mean_y, variance_x, variance_y, covariance = _local_moments(x, y, radius)
    spread = np.sqrt(variance_x.clip(0) * variance_y.clip(0))
    fractions = (
        (2 * mean_x * mean_y, mean_x**2 + mean_y**2),
        (2 * spread, variance_x + variance_y),
        (covariance, spread),
    )
    similarity = np.ones(x.shape)
    for (top, bottom), c, power in zip(fractions, constants, exponents, strict=True):
        term = np.divide(top + c, bottom + c, out=np.ones(x.shape), where=bottom + c != 0)
        similarity *= (term if power.is_integer() else term.clip(0)) ** power
    return similarity


def _triple(values: Any, name: str) -> list[float]:
    if np.size(values) != 3:
        raise ValueError(f"{name} must be three numbers, got {values!r}")
    return [number(value, name) for value in np.ravel(values)]


def _same_class(A: ArrayLike, ref: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    A, ref = real_array(A, "A"), real_array(ref, "ref")
    if A.dtype.name != ref.dtype.name:
        raise TypeError(
            f"A is {A.dtype.name} and ref is {ref.dtype.name}: give both one class and scale, "
            "as im2double does"
        )
    return _same_size(A, ref)


def _same_size(A: NDArray[Any], B: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    if A.shape != B.shape:
        raise ValueError(f"the images must have one size, got {A.shape} and {B.shape}")
    return A, B
