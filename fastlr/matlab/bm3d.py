"""fastlr's method with the arguments and units of the legacy `BM3D` and `CBM3D`."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import fastlr
from fastlr.matlab.values import flag, number, picture, plain, results

_LARGEST_ON_UNIT_SCALE = 10  # the legacy functions take any brighter picture to be on 0..255


def fastlr_bm3d(
    y: Any = None, z: Any = None, sigma: Any = 25, profile: Any = "np", print_to_screen: Any = 1,
    *, nargout: int = 1,
) -> Any:  # fmt: skip
    """Not BM3D: fastlr's method, called as ``[PSNR, y_est] = BM3D(y, z, sigma, ...)`` is.

    Parameters
    ----------
    y : array_like
        The clean image, or 1. Without one, the PSNR is 0 and nothing is printed.
    z : array_like, shape (rows, columns)
        The noisy image. Either image is divided by 255 if it has a value above 10.
    sigma : float
        The noise's standard deviation, always on 0..255.
    profile : {"np", "lc", "high", "vn", "vn_old"}
        "lc" runs the preset "fast", "high" runs "best", and the others "balanced".
    print_to_screen : bool
    nargout : {1, 2}
        2 also returns the estimate, which is always on 0..1.
    """
    noisy = _noisy(z)
    if noisy.ndim != 2:
        raise ValueError(f"z must be grey, got size {noisy.shape}: CBM3D takes colour")
    return _scored(fastlr.compat.bm3d, y, noisy, sigma, profile, print_to_screen, nargout)


def fastlr_cbm3d(
    yRGB: Any = None, zRGB: Any = None, sigma: Any = None, profile: Any = "np",
    print_to_screen: Any = 1, colorspace: Any = "opp", *, nargout: int = 1,
) -> Any:  # fmt: skip
    """Not CBM3D: `fastlr_bm3d` for rows × columns × 3. `colorspace` is "opp" or "yCbCr"."""
    denoise = partial(fastlr.compat.bm3d_rgb, colorspace=plain(colorspace))
    return _scored(denoise, yRGB, _noisy(zRGB), sigma, profile, print_to_screen, nargout)


def _noisy(z: Any) -> NDArray[np.float64]:
    if z is None or np.size(z) <= 3:
        raise TypeError(
            "z, the second argument, must be the noisy image: these are the legacy arguments, "
            "(1, z, sigma). In place of the newer (z, sigma), call fastlr_denoise(z, sigma)"
        )
    return _on_unit_scale(z, "z")


def _on_unit_scale(image: Any, name: str) -> NDArray[np.float64]:
    values = picture(image, name, may_be_logical=True).astype(np.float64, copy=False)
    return values / 255 if np.any(values > _LARGEST_ON_UNIT_SCALE) else values


def _scored(
    denoise: Callable[..., NDArray[np.float64]], y: Any, noisy: NDArray[np.float64], sigma: Any,
    profile: Any, print_to_screen: Any, nargout: int,
) -> Any:  # fmt: skip
    level, is_printed = number(sigma, "sigma"), flag(print_to_screen, "print_to_screen")
    clean = _on_unit_scale(y, "y") if np.size(y) > 1 else None
    if clean is not None and clean.shape != noisy.shape:
        raise ValueError(f"y must be 1, or have the size of z, {noisy.shape}; got {clean.shape}")
    start = time.perf_counter()
    estimate = denoise(noisy, level / 255, plain(profile))
    if clean is None:
        return results(nargout, 0.0, estimate)
    seconds, psnr = time.perf_counter() - start, fastlr.psnr(clean, estimate, data_range=1)
    if is_printed:
        print(f"fastlr (not BM3D), sigma {level:g}: PSNR {psnr:.2f} dB in {seconds:.2f} s")
    return results(nargout, psnr, estimate)
