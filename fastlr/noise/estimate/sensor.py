"""The noise in the planes of a camera's mosaic.

Each plane is undersampled, so its texture looks like noise. But the planes show one scene, and
physics gives them one law, ``variance = gain * level + offset``. The law is fitted to the
combinations of all the planes' pixels in which the scene cancels best.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from fastlr.noise.estimate.sample import Tiles
from fastlr.noise.model import ChannelNoise
from fastlr.transforms.mosaic import planes_of
from fastlr.transforms.neighbourhoods import Floats, among, scaled

_SIDE = 4  # of a patch in each plane
_MOST_PATCHES = 30_000
_LEVELS = 12  # bins of brightness
_FEWEST_IN_A_BIN = 160  # patches: each half then outnumbers the 64 pixels of one
_CHOSEN = 8  # one in so many components and patches counts: a variance is known to 11% or better
_TERMS = 3  # read noise, photon noise and texture
_DISTRUST = 4  # a bin a fifth above the law, two standard errors, counts half
_ROUNDS = 3


def with_sensor_noise(noise: ChannelNoise, tiles: Tiles, places: NDArray[np.intp]) -> ChannelNoise:
    """`noise` with the sensor's own law, if that is found in a mosaic's tiles at these `places`."""
    if tiles.void.all() or min(tiles.values.shape[1:]) <= 2 * _SIDE:
        return noise
    known = tiles.values[~tiles.void].astype(np.float64)
    values = scaled(tiles.values, noise.centre, noise.span or 1.0)
    is_cut = tiles.void | among(tiles.values, (known.min(), known.max()))
    law = _law(_patches(np.where(is_cut, np.float32(np.nan), values), places))
    if law is None:
        return noise
    gain = law[0] * noise.span
    return _with_law(noise, known, gain, law[1] * noise.span**2 - gain * noise.centre)


def _patches(values: Floats, places: NDArray[np.intp]) -> NDArray[np.float64]:
    """Those without NaN, as (patch, colour, pixel). All start on the same colour."""
    step = max(math.ceil(math.sqrt(values.size / 4 / _MOST_PATCHES)), _SIDE // 2)
    parts = []
    for tile, (_, row, column) in zip(values, places, strict=True):
        windows = sliding_window_view(tile[row % 2 :, column % 2 :], (2 * _SIDE, 2 * _SIDE))
        parts.append(planes_of(windows[:: 2 * step, :: 2 * step]).reshape(-1, 4, _SIDE**2))
    patches = np.concatenate(parts, dtype=np.float64)
    return np.asarray(patches[np.isfinite(patches).all(axis=(1, 2))])


def _law(patches: NDArray[np.float64]) -> tuple[float, float] | None:
    """The gain and the offset."""
    bins = min(_LEVELS, len(patches) // _FEWEST_IN_A_BIN)
    if bins < _TERMS:
        return None
    ordered = patches[np.argsort(patches.mean(axis=(1, 2)))]
    levels, variances = np.transpose([_measured(part) for part in np.array_split(ordered, bins)])
    if variances.min() <= 0 or not np.ptp(levels):
        return None
    # Texture is a share of the light, so its variance grows with the square, which is dropped.
    darkest = levels.min()
    levels, weights = levels - darkest, 1 / variances
    for _ in range(_ROUNDS):  # texture only adds, so points above the line count for less
        terms = np.polyfit(levels, variances, 2, w=weights)
        if terms[0] < 0 or terms[1] <= 0:
            terms = np.polyfit(levels, variances, 1, w=weights)
        fitted = np.maximum(np.polyval(terms, levels), variances.min() / 2)
        weights = 1 / fitted / np.maximum(variances / fitted, 1) ** _DISTRUST
    gain, offset = terms[-2:]
    return (float(gain), float(offset - gain * darkest)) if gain > 0 else None


def _measured(patches: NDArray[np.float64]) -> tuple[float, float]:
    """A level and the variance there, from the quietest eighth of the patches' components.

    The components come from one half of the patches and are measured in the other, and the
    smoothest patches are told by the loud components. So neither choice favours low noise.
    """
    means = patches.mean(axis=2, keepdims=True)
    details = (patches - means).reshape(len(patches), -1)
    colours, size = patches.shape[1], details.shape[1]
    halves, found = (slice(0, None, 2), slice(1, None, 2)), []
    for learnt, measured in (halves, halves[::-1]):
        # The first few are the patches' means, which are gone.
        vectors = np.linalg.eigh(details[learnt].T @ details[learnt])[1][:, colours:]
        quiet, loud = vectors[:, : size // _CHOSEN], vectors[:, size // _CHOSEN :]
        texture = np.square(details[measured] @ loud).sum(axis=1)
        smooth = np.argsort(texture)[: len(texture) // _CHOSEN]
        shares = np.square(quiet).reshape(colours, -1).sum(axis=1) / quiet.shape[1]
        level = means[measured][smooth, :, 0].mean(axis=0) @ shares
        found.append((level, np.square(details[measured][smooth] @ quiet).mean()))
    level, variance = np.mean(found, axis=0)
    return float(level), float(variance)


def _with_law(noise: ChannelNoise, known: NDArray[Any], gain: float, offset: float) -> ChannelNoise:
    def sigma_at(level: float) -> float:
        """At least that of half a photon, below which the line means nothing."""
        return math.sqrt(max(gain * level + offset, gain * gain / 2))

    lowest = max(float(known.min()), gain / 2 - offset / gain)
    knots = lowest, max(float(known.max()), lowest + gain)
    return replace(
        noise,
        sigma=sigma_at(float(known.mean())),
        curve=tuple((level, sigma_at(level)) for level in knots),
        gain=gain,
        field=(),
        floor=noise.floor and (noise.floor[0], sigma_at(noise.floor[0])),
        ceiling=noise.ceiling and (noise.ceiling[0], sigma_at(noise.ceiling[0])),
    )
