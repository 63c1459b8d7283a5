"""Keeping a loop from growing patterns.

The method may strengthen faint, regular detail a little. Once, that is harmless, but a deblurring
loop feeds it back, and stripes grow at the frequencies that the measurements do not hold. So the
estimate's finest detail may nowhere exceed the input's, less some of the noise that was stated.
"""

from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from fastlr.noise.model import NoiseModel

_FINE, _REGION = 1.0, 3.0  # Gaussian widths in pixels: of what is not detail, and of local means
_IN_DETAIL = 1 - 1 / np.pi + 1 / (4 * np.pi)  # the share of white noise that is finest detail
# Real noise always has this share of its mean energy. In deblurring loops on scikit-image's
# pictures, 0.2 leaves broad stripes on `page`, and 0.5 removes all of them but costs 0.2 dB.
_SURE_SHARE = 0.35


def restrained(
    estimate: NDArray[np.float64], image: NDArray[Any], noise: NoiseModel
) -> NDArray[np.float64]:
    """Both arrays are (row, column, channel)."""
    floor = 0.0 if noise.is_correlated else _SURE_SHARE * _IN_DETAIL
    for c, channel in enumerate(noise.channels):
        if not channel.sigma:
            continue
        given, kept = (_detail(x[..., c], channel.centre, channel.sigma) for x in (image, estimate))
        given_energy, shared, energy = (
            scipy.ndimage.gaussian_filter(a * b, _REGION)
            for a, b in ((given, given), (given, kept), (kept, kept))
        )
        allowed = np.minimum(shared, np.sqrt(np.maximum(given_energy - floor, 0) * energy))
        gain = np.divide(allowed, energy, out=np.ones_like(energy), where=energy > 0).clip(0, 1)
        estimate[..., c] -= channel.sigma * (1 - gain) * kept
    return estimate


def _detail(plane: NDArray[Any], centre: float, sigma: float) -> NDArray[np.float64]:
    values = np.nan_to_num(np.subtract(plane, centre, dtype=float) / sigma, posinf=0, neginf=0)
    return values - scipy.ndimage.gaussian_filter(values, _FINE)
