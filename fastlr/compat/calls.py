"""`bm3d` and `bm3d_rgb`: checking that package's arguments, and turning them into fastlr's."""

import enum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlr.api.denoising import denoise
from fastlr.common.arrays import real_array
from fastlr.common.errors import ParameterError
from fastlr.compat.noise import stated_noise
from fastlr.compat.restraint import restrained

# The profiles for strong and for coloured noise need no settings of their own here.
_PRESETS = dict.fromkeys(["np", "vn", "vn_old", "deb"], "balanced") | {"lc": "fast", "high": "best"}
_COLOUR_SPACES = {
    "opp": ((1, 1, 1), (1, 0, -1), (1, -2, 1)),
    "ycbcr": ((0.299, 0.587, 0.114), (-0.299, -0.587, 0.886), (0.701, -0.587, -0.114)),  # BT.601
}


class BM3DStages(enum.Enum):
    """Values of `stage_arg`. fastlr can honour only `ALL_STAGES`."""

    HARD_THRESHOLDING = 1
    WIENER_FILTERING = 2
    ALL_STAGES = 3


class BM3DProfile:
    """For scripts that import it. fastlr has none of its settings, and refuses it as a profile."""


def bm3d(
    z: ArrayLike,
    sigma_psd: ArrayLike,
    profile: str = "np",
    stage_arg: Any = BM3DStages.ALL_STAGES,
    blockmatches: Any = (False, False),
) -> NDArray[np.float64]:
    """Not BM3D: fastlr's method, called as ``bm3d.bm3d`` is.

    Parameters
    ----------
    z : array_like, shape (M, N) or (M, N, C)
        In any units. Its noise is taken to be additive and Gaussian, and no more is estimated.
    sigma_psd : float, sequence of float or array_like
        The noise's standard deviation in the units of `z`, or one for each channel. An array of
        shape (M, N) or (M, N, C) is its power spectrum, laid out as `numpy.fft.fft2` does, in
        which white noise is ``sigma**2 * M * N`` everywhere.
    profile : {"np", "vn", "vn_old", "deb", "lc", "high"}
        The last two run the presets "fast" and "best", and the others "balanced".
    stage_arg, blockmatches
        Anything but the default is an error, since fastlr has other stages and keeps no matches.

    Returns
    -------
    ndarray of float64
        With the shape and units of `z`, and not clipped. M×N×1 gives M×N, as in that package.

    Examples
    --------
    >>> noisy = np.random.default_rng(0).normal(0.5, 0.1, (64, 64))
    >>> bool(bm3d(noisy, 0.1).std() < 0.02)
    True
    """
    if getattr(stage_arg, "name", None) != "ALL_STAGES":
        raise ParameterError.about(
            "stage_arg", "must be ALL_STAGES: fastlr has no hard thresholding, and takes no pilot"
        )
    if not isinstance(blockmatches, tuple | list) or any(
        np.ndim(each) or each for each in blockmatches
    ):
        raise ParameterError.about(
            "blockmatches", "must be (False, False): fastlr neither returns nor reuses matches"
        )
    image = real_array(z, "z")
    if image.ndim not in (2, 3) or not image.size:
        raise ParameterError.about("z", f"must be M×N or M×N×C, got shape {image.shape}")
    result = _denoised(np.atleast_3d(image), sigma_psd, profile, None)
    return result[..., 0] if result.shape[2] == 1 else result


def bm3d_rgb(
    z: ArrayLike, sigma_psd: ArrayLike, profile: str = "np", colorspace: str = "opp"
) -> NDArray[np.float64]:
    """Not BM3D: fastlr's method, called as ``bm3d.bm3d_rgb`` is.

    Parameters
    ----------
    z : array_like, shape (M, N, 3)
    sigma_psd, profile
        As for `bm3d`. The noise of the three channels is independent.
    colorspace : {"opp", "YCbCr"}
        The components that are denoised, which are made orthogonal.
    """
    image = real_array(z, "z")
    if image.shape[2:] != (3,) or not image.size:
        raise ParameterError.about("z", f"must be M×N×3, got shape {image.shape}")
    if not isinstance(colorspace, str) or colorspace.lower() not in _COLOUR_SPACES:
        raise ParameterError.about("colorspace", f"must be 'opp' or 'YCbCr', got {colorspace!r}")
    return _denoised(image, sigma_psd, profile, np.array(_COLOUR_SPACES[colorspace.lower()]))


def _denoised(
    image: NDArray[Any], sigma_psd: ArrayLike, profile: str, colours: NDArray[Any] | None
) -> NDArray[np.float64]:
    if not isinstance(profile, str) or profile not in _PRESETS:
        given = repr(profile) if isinstance(profile, str) else f"a {type(profile).__name__}"
        raise ParameterError.about(
            "profile",
            f"must be one of {', '.join(map(repr, _PRESETS))}, got {given}: "
            "fastlr has none of BM3D's own steps and settings",
        )
    noise, preset = stated_noise(image, sigma_psd, colours), _PRESETS[profile]
    estimate = denoise(image, noise, preset=preset, impulses=False, channel_axis=-1, dtype=float)
    return restrained(estimate, image, noise)
