"""Rounding a result to integers so that regional means are kept."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlr.transforms.neighbourhoods import threshold_pattern
from fastlr.transforms.stabiliser import Stabiliser

_DITHERED_BELOW = 2.0  # counts of noise; with more, what is left of it dithers the result
_DIM = 4.0  # counts of light, of which rounding could lose an eighth


def dithered(levels: NDArray[Any], stabiliser: Stabiliser, corner: tuple[int, int]) -> NDArray[Any]:
    """Round a plane by a fixed pattern where its noise is weak, and leave the rest as it is."""
    noise, unit = stabiliser.noise, stabiliser.unit
    sigmas = [sigma for _, sigma in noise.curve] or [noise.sigma]
    if min(sigmas) >= _DITHERED_BELOW:
        return levels
    rounded = np.floor(levels)
    rounded += levels - rounded > threshold_pattern(levels.shape, corner)
    if max(sigmas) < _DITHERED_BELOW and not noise.gain:
        return rounded
    variance = stabiliser.variance((levels - noise.centre) / unit)
    dim = _DIM * abs(noise.gain) / unit / unit  # photon noise at so many counts above darkness
    return np.where(variance < max((_DITHERED_BELOW / unit) ** 2, dim), rounded, levels)
