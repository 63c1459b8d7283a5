"""Noise that is wider than a patch, or lies on a smooth signal, goes at lower resolutions."""

from dataclasses import replace

import numpy as np

from fastlr.methods.method import Method
from fastlr.methods.scene import Run, Scene
from fastlr.noise.model import ChannelGroup, ChannelNoise
from fastlr.noise.spectrum import autocovariance
from fastlr.transforms.neighbourhoods import Floats, framed, regional_mean

_COARSE_SHARE = 0.7  # how far the low frequencies move to the coarser result
# Uneven noise exceeds what flat areas show: the white noise added, and the same at coarser scales.
_EXTRA_WHITE, _EXTRA_COARSE = 1.5, 1.0
_MIMICRY, _HARMLESS = 4.0, 0.3  # fitted to synthetic noise of known spectrum
_LEFTOVER = 0.01  # the variance of the finest noise that a method lets through


def restore_in_scales(
    scene: Scene, group: ChannelGroup, noise: ChannelNoise, method: Method, run: Run
) -> Floats:
    """Restore `scene` at the scales that pay: photon counters also tend to oversample."""
    widest = max((max(lengths) for parts in group.spectra for _, *lengths in parts), default=0)
    halvings = 2 if widest > 2 else int(widest > 0 or noise.gain > 0)
    if not (halvings or group.spectra):
        return method.restore(scene, run)
    return _restored(scene, group, method, run, halvings)


def _restored(
    scene: Scene, group: ChannelGroup, method: Method, run: Run, halvings: int, cell: int = 1
) -> Floats:
    """Restore `scene`, in which a pixel is the mean of `cell`×`cell` of the image's."""
    unit, correlation = 1 / cell, None
    if group.spectra:
        correlation = np.array([autocovariance(parts, cell) for parts in group.spectra], "f4")
        centre = len(correlation[0]) // 2
        if cell == 1:
            correlation[:, centre, centre] *= 1 + _EXTRA_WHITE * group.unevenness
        else:
            correlation *= 1 + _EXTRA_COARSE * group.unevenness
        correlation *= _mimicry(correlation)
        unit = max(float(correlation[0, centre, centre]), 0.01) ** 0.5
        correlation /= unit**2
    own_share = 0.75 if halvings else 1.0
    rescaled = replace(scene, planes=scene.planes / unit, correlation=correlation)
    fine = method.restore(rescaled, run.part(own_share)) * unit
    if not halvings:
        return fine

    filled = scene.planes if scene.missing is None else np.where(scene.missing, fine, scene.planes)
    smaller = replace(scene, planes=_halved(filled), missing=None)
    coarse = _restored(smaller, group, method, run.part(0.25), halvings - 1, 2 * cell)
    change = (coarse - _halved(fine)) * np.float32(_COARSE_SHARE)
    doubled = _blurred(change.repeat(2, -2).repeat(2, -1))
    fine += doubled[..., : fine.shape[-2], : fine.shape[-1]]
    return _without_leftovers(fine) if cell == 1 else fine


def _mimicry(correlation: Floats) -> Floats:
    """Overlapping patches share correlated noise, so it passes for signal unless overstated."""
    centre = len(correlation[0]) // 2
    shared = (correlation[:, centre, centre + 1] + correlation[:, centre + 1, centre]) / 2
    shared /= correlation[:, centre, centre] + 1e-20
    return (1 + _MIMICRY * np.maximum(shared - _HARMLESS, 0) ** 2)[:, None, None]


def _without_leftovers(planes: Floats) -> Floats:
    """Drop the finest detail where it is so faint that it can only be noise that got through."""
    detail = planes - _blurred(planes)
    detail -= _blurred(detail)
    for plane in detail.reshape(-1, *detail.shape[-2:]):
        plane /= 1 + np.square(regional_mean(np.square(plane), 1.0, 6) / _LEFTOVER)
    return planes - detail


def _halved(planes: Floats) -> Floats:
    height, width = planes.shape[-2:]
    if height % 2 or width % 2:
        planes = np.pad(planes, [(0, 0), (0, 0), (0, height % 2), (0, width % 2)], "edge")
    rows = planes[..., ::2, :] + planes[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]) * np.float32(1 / 4)


def _blurred(planes: Floats) -> Floats:
    """Filter both axes with (1, 2, 1) / 4."""
    planes = framed(planes, 1, "edge")
    for _ in range(2):
        planes = planes[..., 1:, :] + planes[..., :-1, :]
        planes = planes[..., 1:] + planes[..., :-1]
    return planes * np.float32(1 / 16)
