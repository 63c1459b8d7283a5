"""The covariance that a noise model's spectrum stands for."""

import numpy as np
from numpy.typing import NDArray

from fastlr.noise.model import Spectrum

Doubles = NDArray[np.float64]

LAGS = np.arange(-7, 8)  # that a patch of eight pixels spans


def total_variance(spectrum: Spectrum) -> float:
    return sum(variance for variance, _, _ in spectrum)


def autocovariance(spectrum: Spectrum, cell: int = 1) -> Doubles:
    """The covariance of the means of two squares of side `cell`, -7 to 7 squares apart."""
    parts = [
        v * np.outer(falloff(down, cell), falloff(across, cell)) for v, down, across in spectrum
    ]
    return np.asarray(np.sum(parts, axis=0))


def falloff(length: float, cell: int = 1) -> Doubles:
    lags = cell * LAGS[:, None] + np.subtract.outer(np.arange(cell), np.arange(cell)).ravel()
    return np.asarray(np.exp(-np.minimum((lags / max(length, 1e-3)) ** 2 / 2, 50)).mean(axis=1))
