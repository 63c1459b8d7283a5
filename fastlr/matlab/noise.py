"""MATLAB's ``imnoise``."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlr.api.synthesis import add_noise
from fastlr.common.arrays import real_array
from fastlr.matlab.classes import class_range, from_unit_range, im2double
from fastlr.matlab.values import number, plain

_DEFAULTS = {"gaussian": (0, 0.01), "salt & pepper": (0.05,), "speckle": (0.05,), "poisson": ()}
_PHOTONS_AT_WHITE = {"float64": 1e12, "float32": 1e6}  # integers count photons as they are


def imnoise(
    image: ArrayLike,
    kind: str = "gaussian",
    *parameters: float,
    rng: int | np.random.Generator | None = None,
) -> NDArray[Any]:
    """Add noise on the scale 0..1, then clip to it. The class is kept.

    Parameters
    ----------
    image : array_like
    kind, *parameters
        ``"gaussian", mean=0, variance=0.01``; ``"salt & pepper", density=0.05``;
        ``"speckle", variance=0.05``; or ``"poisson"``. A variance is on 0..1 for every class: pass
        ``(sigma / 255) ** 2``.
    rng : int or numpy.random.Generator, optional
        The seed or source of the noise.
    """
    image, kind, rng = real_array(image), str(plain(kind)).lower(), np.random.default_rng(rng)
    if kind not in _DEFAULTS:
        raise ValueError(f"{kind!r} noise is not supported; pass one of {', '.join(_DEFAULTS)}")
    if len(parameters) > len(_DEFAULTS[kind]):
        raise TypeError(f"{kind!r} noise takes at most {len(_DEFAULTS[kind])} parameters")
    parameters += _DEFAULTS[kind][len(parameters) :]
    values = im2double(image).clip(0, 1)
    if kind == "gaussian":
        mean, variance = number(parameters[0], "mean", -np.inf), number(parameters[1], "variance")
        values = add_noise(values + mean, variance**0.5, rng=rng)
    elif kind == "salt & pepper":
        values = add_noise(values, 0, number(parameters[0], "density", 0, 1), rng=rng)
    elif kind == "speckle":
        reach = (3 * number(parameters[0], "variance")) ** 0.5
        values *= 1 + rng.uniform(-reach, reach, values.shape)
    else:
        photons = _PHOTONS_AT_WHITE.get(image.dtype.name, np.ptp(class_range(image)))
        values = rng.poisson(values * photons) / photons
    return from_unit_range(values, image.dtype)
