"""A camera's 2×2 colour mosaic in one plane.

It is a grey picture at full resolution, plus colour that alternates from pixel to pixel
(Alleysson, Süsstrunk and Hérault, 2005). All functions work on the last two axes, whichever colour
the first pixel has.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlr.transforms.neighbourhoods import Floats

# Colour is taken to be smooth over this binomial filter, of sigma 1.6 pixels. Half or twice that
# width changes the result on simulated exposures by about 0.1 dB.
_SMOOTH = np.array([math.comb(10, k) for k in range(11)]) / 2**10
_ALTERNATING = -_SMOOTH * (-1) ** np.arange(11)


def planes_of(mosaic: NDArray[Any]) -> NDArray[Any]:
    """The four interleaved planes, along a new axis before the rows. Odd sides are mirrored."""
    even = np.pad(
        mosaic, [(0, 0)] * (mosaic.ndim - 2) + [(0, n % 2) for n in mosaic.shape[-2:]], "reflect"
    )
    return np.stack([even[..., y::2, x::2] for y, x in np.ndindex(2, 2)], axis=-3)


def interleaved(planes: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """The mosaic of this `shape` that `planes_of` took apart."""
    mosaic = np.empty(shape, planes.dtype)
    for number, (y, x) in enumerate(np.ndindex(2, 2)):
        part = mosaic[..., y::2, x::2]
        part[...] = planes[..., number, : part.shape[-2], : part.shape[-1]]
    return mosaic


def colour_pattern(mosaic: Floats) -> Floats:
    """The part that alternates. Without it, a mosaic is a grey picture."""
    from scipy.ndimage import correlate1d  # slow to import

    def filtered(plane: Floats, weights: NDArray[np.float64], axis: int) -> Floats:
        return np.asarray(correlate1d(plane, weights, axis, mode="mirror"))

    smooth, alternating = (filtered(mosaic, weights, -1) for weights in (_SMOOTH, _ALTERNATING))
    red_less_blue = filtered(smooth, _ALTERNATING, -2) + filtered(alternating, _SMOOTH, -2)
    # The two greens are alike, so on their squares this is the grey picture's detail.
    is_odd = np.not_equal.outer(*(np.arange(side) % 2 for side in mosaic.shape[-2:]))
    odd, even = (
        np.square(red_less_blue).sum((-2, -1), where=squares, keepdims=True)
        for squares in (is_odd, ~is_odd)
    )
    return filtered(alternating, _ALTERNATING, -2) + red_less_blue * (is_odd == (odd > even))
