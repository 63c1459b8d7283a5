"""Keeping the flux of faint spots, which least squares would give up for a quieter sky.

The mean error of like spots is counted again. That asks for no bias, where a larger weight on
their pixels would draw a halo around them.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from fastlr.kernels.simd.vector import Floats

Apertures = NDArray[np.uint8]  # 0, or the number of a set of pixels whose mean error counts

_WEIGHT = 12.0
_WIDEST = 25  # pixels; what is wider is sky
_FOOT = 0.1  # of a spot, in sigmas
_CORE = np.exp(-2)  # of its height: two standard deviations
_RINGS = 1, 3  # pixels around that
_CLASSES = 5.5, 9.0, 16.0  # of the signal-to-noise ratio; fainter spots cannot be found


def apertures_of(clean: Floats) -> Apertures:
    """The cores of each class of spots in a plane with noise of 1, and the rings around them."""
    spots = clean - ndimage.grey_opening(clean, _WIDEST)
    labels, count = ndimage.label(spots > _FOOT)
    ratios = np.sqrt(np.bincount(labels.ravel(), spots.ravel() ** 2))
    heights = ndimage.maximum(spots, labels, np.arange(count + 1))
    cores = np.digitize(ratios, _CLASSES)[labels] * (labels > 0) * (spots > _CORE * heights[labels])
    result = cores
    for number, reach in enumerate(_RINGS, 1):
        ring = ndimage.maximum_filter(cores, 2 * reach + 1)
        result = np.where((result == 0) & (ring > 0), ring + number * len(_CLASSES), result)
    return np.asarray(result, np.uint8)


def with_shared_error(error: Floats, apertures: Apertures | None) -> Floats:
    """Half the loss's derivative, for an error of one plane."""
    if apertures is None:
        return error
    numbers = apertures.ravel()
    means = np.bincount(numbers, error.ravel()) / np.maximum(np.bincount(numbers), 1)
    means[0] = 0
    return error + np.float32(_WEIGHT) * means.astype(np.float32)[apertures]
