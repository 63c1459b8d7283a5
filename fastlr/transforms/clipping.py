"""Noise that is cut off at black or white shifts the mean, which is moved back here."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlr.noise.model import ChannelNoise
from fastlr.transforms.neighbourhoods import Floats


def unclipped(
    restored: Floats, noise: ChannelNoise, unit: float, variance: Floats | None = None
) -> Floats:
    """Undo the shift of the mean that clipping causes, up to the clip level.

    `variance` is that of the noise at each pixel, if it depends on the signal.
    """
    result = restored
    for end, inward in ((noise.floor, 1), (noise.ceiling, -1)):
        if end and end[1]:
            level = (end[0] - noise.centre) / unit
            sigma = inward * (end[1] / unit if variance is None else np.sqrt(variance))
            distance = np.clip((restored - level) / sigma, 0, 8)
            shift = np.exp(distance * -2.32)  # within 0.003 of the exact inverse
            result = np.subtract(result, np.minimum(shift, distance) * sigma, dtype=np.float32)
    return result


def clipped_mean(clean: Floats, noise: ChannelNoise, unit: float, variance: NDArray[Any]) -> Floats:
    """The mean of `clean` plus Gaussian noise of this `variance`, once that is clipped."""
    from scipy.special import ndtr  # slow to import

    for end, inward in ((noise.floor, 1), (noise.ceiling, -1)):
        if end and end[1]:
            sigma = inward * np.sqrt(variance)
            distance = (clean - (end[0] - noise.centre) / unit) / sigma
            density = np.exp(-np.square(distance) / 2) / np.sqrt(2 * np.pi)
            clean = (clean + sigma * (density - distance * ndtr(-distance))).astype(np.float32)
    return clean
