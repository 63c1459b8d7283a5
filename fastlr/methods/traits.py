"""What a whole scene is like, which no single group of patches can tell.

Learned shrinkage and the finisher adjust their weights by these traits, and they say whether
coarser scales pay. All but EXCESS are 0 for a sharp photograph with white noise.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastlr.common.arrays import mixed, product
from fastlr.kernels.linalg.cosine import cosine_matrix
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.scene import Scene

# CORRELATED: the noise's spectrum is far from flat. SOFT and BANDED: the signal ends before the
# middle or the high frequencies, as it does behind optics. EVEN: its detail is alike everywhere,
# with few edges. FAINT: it is weaker than the noise. EXCESS: the flattest patches hold more
# noise than was stated. COUNTED: it is one plane of photon counts, so likely a specimen. INHERITED:
# the strongest trait of the signal at the finer scales. All run from 0 to 1.
CORRELATED, SOFT, BANDED, EVEN, FAINT, EXCESS, COUNTED, INHERITED = range(8)
TRAITS = 8

_SIDE, _PATCHES = 8, 1000
_LEAST_VARIANCE = 0.01  # of a coefficient's noise, relative to a pixel's
_TRANSFORM = np.kron(*[cosine_matrix(_SIDE)] * 2).T.astype(np.float32, order="C")
_RING = np.searchsorted([0, 2.1, 4.1, 6.5], np.hypot(*np.divmod(np.arange(_SIDE**2), _SIDE)))
_BANDS = (_RING[:, None] == np.arange(1, 5)).astype(np.float32)
_BANDS /= _BANDS.sum(axis=0)
_FRAMES = 8  # that are looked at
_LEAST_WHOLE = 0.1  # the share of the patches that must have no hole

# Of unit white noise: the lower quartile of a patch's top band, and the spread of its lowest.
_QUARTILE, _SPREAD = 0.74, 0.06
_MOST_EXCESS = 0.6  # in the log variance: 35% in sigma
_USUAL_EXCESS = 0.25  # what the texture of a photograph adds to exactly known noise
_DOUBTED = 0.5  # the share of any further excess that is taken for texture
# A trait starts at about the tenth percentile of simulated photographs: in the signal's middle
# band over its low one, in its high band over its middle one, and in its spread.
_SOFT_BELOW, _BANDED_BELOW, _EVEN_BELOW = 0.085, 0.12, 0.15
# With so little of the stated noise in its top band, a scene is an iterate of a solver. Its missing
# detail is yet to be found, and says nothing of the subject.
_NO_NOISE = 0.15, 0.35
# With so much there, twice to four times the sigma, it is a sharp pattern such as a grid.
_NOT_NOISE = 4.0, 16.0
_SAMPLING_ERROR = 0.02  # of a band's mean energy


def coefficient_deviations(correlation: Floats, patch: int) -> Floats:
    """The standard deviation of each channel's noise in each of a patch's DCT coefficients."""
    reach = correlation.shape[1] // 2
    offsets = np.arange(patch)[:, None] - np.arange(patch)
    at_lag = offsets == np.arange(-reach, reach + 1)[:, None, None]
    overlap = np.einsum("fi,fj,lij->fl", *[cosine_matrix(patch)] * 2, at_lag)
    variance = (overlap @ correlation @ overlap.T).reshape(len(correlation), -1)
    least = _LEAST_VARIANCE * correlation[:, reach, reach, None] + 1e-8
    return np.sqrt(np.maximum(variance, least), dtype=np.float32)


def traits_of(scene: Scene, finer: Floats | None = None) -> Floats:
    """(component, trait), from a sample of the patches and the traits at the `finer` scale."""
    channels = scene.planes.shape[1]
    traits = np.zeros((channels, TRAITS), np.float32)
    traits[:, COUNTED] = scene.is_counted and scene.planes.shape[:2] == (1, 1)
    if finer is not None:
        traits[:, INHERITED] = finer[:, [SOFT, BANDED, EVEN, FAINT, INHERITED]].max(axis=1)
    variances = np.ones((channels, _SIDE**2), np.float32)
    if scene.correlation is not None:
        variances = np.square(coefficient_deviations(scene.correlation, _SIDE))
        traits[:, CORRELATED] = 1 - np.exp(np.log(variances).mean(axis=1)) / variances.mean(axis=1)
    pixels = _whole_patches(scene)
    if pixels is None:
        traits[:, EXCESS] = _USUAL_EXCESS
        return traits

    energies = product(np.square(product(pixels, _TRANSFORM)) / variances[:, None], _BANDS)
    means = energies.mean(axis=1)
    low, middle, high = np.maximum(means[:, :3] - means[:, 3:], 0).T
    spread = np.log(means[:, 0] + 1) - np.log(energies[..., 0] + 1).mean(axis=1) - _SPREAD
    quartile = np.sort(energies[..., 3])[:, energies.shape[1] // 4]
    traits[:, SOFT] = 1 - (middle + _SAMPLING_ERROR) / (low + _SAMPLING_ERROR) / _SOFT_BELOW
    traits[:, BANDED] = 1 - (high + _SAMPLING_ERROR) / (middle + _SAMPLING_ERROR) / _BANDED_BELOW
    traits[:, EVEN] = 1.5 * (1 - spread / (np.log1p(low) + _SAMPLING_ERROR) / _EVEN_BELOW)
    traits[:, FAINT] = 1 - low
    traits = traits.clip(0, 1)
    traits[:, SOFT : FAINT + 1] *= np.interp(means[:, 3:], _NOT_NOISE, (1, 0))
    if scene.correlation is None:
        traits[:, SOFT : FAINT + 1] *= np.interp(means[:, 3:], _NO_NOISE, (0, 1))
    excess = np.log(quartile / _QUARTILE + 1e-9) / _MOST_EXCESS
    traits[:, EXCESS] = excess.clip(0, 1) * (1 - traits[:, CORRELATED])
    if finer is not None:  # after binning, a smooth signal looks like more noise
        traits[:, EXCESS] = finer[:, EXCESS]
    traits[:, [EXCESS, INHERITED]] *= np.interp(quartile, _NOT_NOISE, (1, 0))[:, None]
    return traits


def believed(traits: Floats) -> Floats:
    """The traits to denoise by. White texture looks like excess noise, and is rare in training."""
    result = traits.copy()
    result[:, EXCESS] -= _DOUBTED * np.maximum(traits[:, EXCESS] - _USUAL_EXCESS, 0)
    return result


def _whole_patches(scene: Scene) -> Floats | None:
    """(component, patch, pixel), or None if too few patches are without holes."""
    frames, channels, height, width = scene.planes.shape
    if min(height, width) < _SIDE:
        return None
    every = -(-frames // _FRAMES)
    step = max(math.isqrt(-(-frames // every) * height * width // _PATCHES), 3) | 1

    def patches(planes: np.ndarray) -> np.ndarray:
        windows = sliding_window_view(planes[::every], (_SIDE, _SIDE), (2, 3))[:, :, ::step, ::step]
        return windows.swapaxes(0, 1).reshape(channels, -1, _SIDE**2)

    pixels = patches(scene.planes)
    if scene.missing is not None:
        is_whole = ~patches(scene.missing).any(axis=(0, 2))
        if is_whole.mean() < _LEAST_WHOLE:
            return None
        pixels = pixels[:, is_whole]
    return mixed(scene.mixing, pixels)
