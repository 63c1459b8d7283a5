"""A limit on what is removed, for pictures of a kind that the methods were not trained on."""

import numpy as np

from fastlr.transforms.neighbourhoods import Floats, Mask
from fastlr.transforms.pyramid import local_energy


def within_noise(restored: Floats, noisy: Floats, missing: Mask | None, most: float) -> Floats:
    """Where the local energy of what was removed exceeds `most`, give back the excess."""
    removed = noisy - restored if missing is None else (noisy - restored) * ~missing
    excess = local_energy(removed) / np.float32(most)
    return restored + removed * (1 - 1 / np.maximum(excess, 1))
