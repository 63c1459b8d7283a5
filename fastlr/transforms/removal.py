"""Limits on what is removed, for pictures of a kind that the methods were not trained on."""

import numpy as np

from fastlr.transforms.neighbourhoods import Floats, Mask
from fastlr.transforms.pyramid import binned, blurred, local_energy, local_mean

_CELL = 8  # pixels: about as many as a local energy has
_STRONG = 5.0  # times `most`: detail of this energy is surely the subject's


def within_noise(restored: Floats, noisy: Floats, missing: Mask | None, most: float) -> Floats:
    """Where the local energy of what was removed exceeds `most`, give back the excess."""
    removed = _removed(restored, noisy, missing)
    excess = local_energy(removed) / np.float32(most)
    return restored + removed * (1 - 1 / np.maximum(excess, 1))


def with_contrast(restored: Floats, noisy: Floats, missing: Mask | None, most: float) -> Floats:
    """Where the local energy of what was removed exceeds `most`, give back the subject's part.

    The methods can take a share of a regular pattern's contrast, however high that is.
    """
    removed = _removed(restored, noisy, missing)
    if binned(np.square(removed), _CELL).max() < most:
        return restored
    detail = restored - blurred(blurred(restored))
    energy = local_energy(detail) + np.float32(_STRONG * most)
    doubt = (4 * (local_energy(removed) / np.float32(most) - 1)).clip(0, 1)
    doubt *= 1 - np.float32(_STRONG * most) / energy
    given_back = restored + local_mean(removed * detail) / energy * detail
    return restored + doubt * (within_noise(given_back, noisy, missing, most) - restored)


def _removed(restored: Floats, noisy: Floats, missing: Mask | None) -> Floats:
    return noisy - restored if missing is None else (noisy - restored) * ~missing
