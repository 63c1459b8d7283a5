"""The random numbers and fields that subjects and instruments are made of."""

import math
from collections.abc import Mapping
from typing import TypeVar

import numpy as np
from scipy import fft, ndimage

from fastlr.kernels.simd.vector import Floats

Choice = TypeVar("Choice")
Random = np.random.Generator


def log_uniform(rng: Random, low: float, high: float) -> float:
    return low * math.exp(rng.random() * math.log(high / low))


def pick(rng: Random, shares: Mapping[Choice, float]) -> Choice:
    weights = np.array(list(shares.values()), float)
    return list(shares)[rng.choice(len(weights), p=weights / weights.sum())]


def normal(rng: Random, shape: tuple[int, ...]) -> Floats:
    return rng.standard_normal(shape, np.float32)


def blurred(planes: Floats, width: float | tuple[float, float]) -> Floats:
    """A Gaussian blur over the last two axes."""
    return np.asarray(ndimage.gaussian_filter(planes, width, truncate=3.5, axes=(-2, -1)))


def frequencies(side: int, angle: float = 0, stretch: float = 1) -> Floats:
    """The size, in cycles a pixel, of each frequency of `rfft2`, stretched along one direction."""
    down, across = fft.fftfreq(side)[:, None], fft.rfftfreq(side)
    cos, sin = math.cos(angle), math.sin(angle)
    along, normal_to = cos * across + sin * down, cos * down - sin * across
    return np.hypot(stretch * along, normal_to).astype(np.float32)


def filtered_noise(rng: Random, response: Floats) -> Floats:
    """A square of Gaussian noise of variance 1, whose spectrum has this amplitude."""
    side = len(response)
    field = fft.irfft2(fft.rfft2(normal(rng, (side, side))) * response, (side, side))
    return np.asarray((field - field.mean()) / (field.std() + 1e-12))


def smooth_field(rng: Random, side: int, width: float) -> Floats:
    """White noise under a Gaussian blur of `width` pixels, with variance 1."""
    width = min(width, side / 4)
    return filtered_noise(rng, np.exp(-2 * (np.pi * width * frequencies(side)) ** 2))


def cored(planes: Floats, width: float, limit: float, share: float = 1) -> Floats:
    """Take `share` of the detail finer than `width` away wherever its variance is below `limit`."""
    detail = planes - blurred(planes, width)
    energy = ndimage.uniform_filter(detail * detail, 3, axes=(-2, -1))
    return np.asarray(planes - detail * np.float32(share * limit) / (limit + energy + 1e-12))
