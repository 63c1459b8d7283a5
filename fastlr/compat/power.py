"""Fitting a noise model's spectrum, a sum of Gaussian parts, to a power spectrum.

The method sees a spectrum only through the variances of a patch's cosine coefficients, at full and
at lower resolutions. So those are what is fitted, by least squares on their relative errors.
"""

import functools
import itertools

import numpy as np
from numpy.typing import NDArray

from fastlr.common.errors import ParameterError
from fastlr.kernels.linalg.cosine import cosine_matrix
from fastlr.noise.model import Spectrum
from fastlr.noise.spectrum import LAGS, falloff

Doubles = NDArray[np.float64]

_SIDE = int(LAGS[-1]) + 1
_CELLS = {1: 1.0, 2: 0.3, 4: 0.1}  # the side of a binned pixel, and the weight of its errors
_LENGTHS = 0.0, 0.5, 0.7, 1.0, 1.3, 1.7, 2.2, 2.8, 4.0, 8.0, 16.0, 1000.0  # the last is a stripe
_FAINT = 0.02  # of the variance: errors in a weaker coefficient count as if it were this strong
_RIDGE = 1e-6  # keeps parts that cancel each other below about 1e5 times the noise's variance
_WORST = 0.1  # root mean square of the relative errors: 5% in sigma, which the method forgives


def fitted_spectrum(power: Doubles) -> Spectrum:
    """`power` is laid out as by `fft2`, and its mean is the noise's variance."""
    designs, targets = [], []
    for cell, weight in _CELLS.items():
        down, across = (_responses(length, cell) for length in power.shape)
        wanted = (down @ power @ across.T).ravel() / power.size
        scale = weight / (wanted + _FAINT * power.mean() / cell**2)
        designs.append(np.kron(_variances(cell), _variances(cell)) * scale[:, None])
        targets.append(wanted * scale)
    count = len(_LENGTHS) ** 2
    design = np.vstack([*designs, _RIDGE * np.eye(count)])
    parts = np.linalg.lstsq(design, np.concatenate([*targets, np.zeros(count)]))[0]
    error = float(np.sqrt(np.mean((designs[0] @ parts - targets[0]) ** 2)))
    if error > _WORST:
        raise ParameterError.about(
            "sigma_psd", f"has peaks too narrow for fastlr, whose nearest fit is {error:.0%} off"
        )
    lengths = itertools.product(_LENGTHS, repeat=2)
    return tuple((v, y, x) for v, (y, x) in zip(parts.tolist(), lengths, strict=True))


def _responses(length: int, cell: int) -> Doubles:
    """(coefficient, frequency): the power that each cosine of binned pixels lets through."""
    cosines = cosine_matrix(_SIDE).repeat(cell, axis=1) / cell
    waves = np.exp(2j * np.pi * np.outer(np.arange(_SIDE * cell), np.fft.fftfreq(length)))
    return np.abs(cosines @ waves) ** 2


@functools.cache
def _variances(cell: int) -> Doubles:
    """(coefficient, length): the variances that a part of each length gives, along one axis."""
    cosines, lags = cosine_matrix(_SIDE), np.subtract.outer(range(_SIDE), range(_SIDE)) - LAGS[0]
    covariances = np.array([falloff(length, cell)[lags] for length in _LENGTHS])
    return np.einsum("ki,nij,kj->kn", cosines, covariances, cosines)
