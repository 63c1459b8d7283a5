"""The noise in the planes of a camera's mosaic.

Each plane is undersampled, so its texture looks like noise. But the planes show one scene, and
physics gives them one law, ``variance = gain * level + offset``. The law is fitted to the
combinations of all the planes' pixels in which the scene cancels best.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlr.noise.model import ChannelNoise, NoiseModel

_SIDE = 4  # of a patch in each plane
_MOST_PATCHES = 100_000
_LEVELS = 12  # bins of brightness
_FEWEST_IN_A_BIN = 40  # patches; with their quiet components, a variance is then known to 6%
_ROUNDS = 3


def with_sensor_noise(model: NoiseModel, planes: NDArray[Any]) -> NoiseModel:
    """`model` with the sensor's own law, for planes of (rows, columns, colours).

    Its impulses, clipping and colour components stay. So does all of it, if no law is found.
    """
    law = _law(_patches(planes)) if planes.shape[-1] > 1 else None
    if law is None:
        return model
    channels = tuple(
        _with_law(channel, plane, *law)
        for channel, plane in zip(model.channels, np.moveaxis(planes, -1, 0), strict=True)
    )
    groups = tuple(replace(group, spectra=()) for group in model.groups)
    return replace(model, channels=channels, groups=groups)


def _patches(planes: NDArray[Any]) -> NDArray[np.float64]:
    """As (patch, colour, pixel), without those that touch a plane's darkest or brightest value."""
    if min(planes.shape[:2]) < _SIDE:
        return np.empty((0, planes.shape[-1], _SIDE**2))
    step = max(math.ceil(math.sqrt(planes[..., 0].size / _MOST_PATCHES)), _SIDE // 2)
    windows = np.lib.stride_tricks.sliding_window_view(planes, (_SIDE, _SIDE), axis=(0, 1))
    patches = windows[::step, ::step].reshape(-1, planes.shape[-1], _SIDE**2).astype(np.float64)
    low, high = (extreme(planes, axis=(0, 1))[:, None] for extreme in (np.min, np.max))
    return np.asarray(patches[((patches > low) & (patches < high)).all(axis=(1, 2))])


def _law(patches: NDArray[np.float64]) -> tuple[float, float] | None:
    """The gain and the offset."""
    bins = min(_LEVELS, len(patches) // (4 * _FEWEST_IN_A_BIN))
    if bins < 3:
        return None
    ordered = patches[np.argsort(patches.mean(axis=(1, 2)))]
    levels, variances = np.transpose([_measured(part) for part in np.array_split(ordered, bins)])
    if variances.min() <= 0 or not np.ptp(levels):
        return None
    weights = 1 / variances
    for _ in range(_ROUNDS):  # texture only adds, so points above the line count for less
        gain, offset = np.polyfit(levels, variances, 1, w=weights)
        fitted = np.maximum(gain * levels + offset, variances.min() / 2)
        weights = 1 / fitted / np.maximum(variances / fitted, 1) ** 4
    return (float(gain), float(offset)) if gain > 0 else None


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
        quiet, loud = vectors[:, : size // 8], vectors[:, size // 8 :]
        texture = np.square(details[measured] @ loud).sum(axis=1)
        smooth = np.argsort(texture)[: max(len(texture) // 8, _FEWEST_IN_A_BIN)]
        shares = np.square(quiet).reshape(colours, -1).sum(axis=1) / quiet.shape[1]
        level = means[measured][smooth, :, 0].mean(axis=0) @ shares
        found.append((level, np.square(details[measured][smooth] @ quiet).mean()))
    level, variance = np.mean(found, axis=0)
    return float(level), float(variance)


def _with_law(noise: ChannelNoise, plane: NDArray[Any], gain: float, offset: float) -> ChannelNoise:
    def sigma_at(level: float) -> float:
        """At least that of half a photon, below which the line means nothing."""
        return math.sqrt(max(gain * level + offset, gain * gain / 2))

    lowest = max(float(plane.min()), gain / 2 - offset / gain)
    knots = lowest, max(float(plane.max()), lowest + gain)
    return replace(
        noise,
        sigma=sigma_at(float(plane.mean())),
        curve=tuple((level, sigma_at(level)) for level in knots),
        gain=gain,
        field=(),
        floor=noise.floor and (noise.floor[0], sigma_at(noise.floor[0])),
        ceiling=noise.ceiling and (noise.ceiling[0], sigma_at(noise.ceiling[0])),
    )
