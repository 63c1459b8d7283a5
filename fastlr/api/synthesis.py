"""Adding noise, for experiments."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlr.common.arrays import full_scale, real_array, saturated
from fastlr.common.errors import ParameterError


def add_noise(
    image: ArrayLike,
    sigma: float,
    impulse_density: float = 0,
    *,
    rng: int | np.random.Generator | None = None,
    data_range: float | None = None,
) -> NDArray[Any]:
    """Add white Gaussian noise, then salt and pepper.

    Parameters
    ----------
    image : array_like
        Of any shape. The result has its dtype: integers are saturated and rounded, floats are not.
    sigma : float
        Standard deviation, in the image's units.
    impulse_density : float
        The share of the values, from 0 to 1, that turn black or white, half each.
    rng : int or numpy.random.Generator, optional
        The seed or source of the noise.
    data_range : float, optional
        The value of white. Impulses need it unless the image has 8- or 16-bit integers or floats
        on 0..1.
    """
    image = real_array(image)
    if not 0 <= sigma < math.inf:
        raise ParameterError.about("sigma", f"must be a finite number, 0 or more, got {sigma!r}")
    if not 0 <= impulse_density <= 1:
        raise ParameterError.about(
            "impulse_density", f"must be from 0 to 1, got {impulse_density!r}"
        )
    generator = np.random.default_rng(rng)
    noisy = image + sigma * generator.standard_normal(image.shape)
    if impulse_density:
        noisy = salt_and_pepper(noisy, impulse_density, *full_scale(image, data_range), generator)
    return np.where(np.isfinite(image), saturated(noisy, image.dtype), image)


def salt_and_pepper(
    values: NDArray[Any], density: float, black: float, white: float, generator: np.random.Generator
) -> NDArray[Any]:
    """A copy of `values` in which each turns `black` or `white` with probability `density`."""
    draw = generator.random(values.shape)
    return np.where(draw < density / 2, black, np.where(draw >= 1 - density / 2, white, values))
