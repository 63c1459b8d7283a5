"""Where nothing changes for many frames, their means are denoised instead, at far less noise.

The means of a long series are a series again, so a group comes to span all of them.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import scipy

from fastlr.methods.scene import Run, Scene
from fastlr.noise.model import ChannelNoise
from fastlr.transforms.neighbourhoods import Floats, by_pixel
from fastlr.transforms.pooling import Pooling
from fastlr.transforms.pyramid import binned

Restore = Callable[[Scene, Run], Floats]  # for any scene with noise of 1

_BIN = 8  # frames in a mean
# Changes that count as motion, as variances in units of the noise: of single pixels, and of the
# means of squares of `_CELL` and of `_WIDE` cells. Fitted to generated clips.
_FINE, _BROAD, _WIDEST = 0.06, 0.06, 0.005
_CELL, _WIDE = 4, 5
_LEAST_STILL = 0.1  # share of a scene that makes the means worth their time


def restore_with_means(
    scene: Scene, restore: Restore, noises: Sequence[ChannelNoise], pattern: float, run: Run
) -> Floats:
    """`noises` are as for `Pooling`. `pattern` is the variance that is the same in all frames."""
    frames = len(scene.planes)
    if frames == 1 or scene.sigma < 1:
        return restore(scene, run)
    edges = np.linspace(0, frames, -(-frames // _BIN) + 1).round().astype(int)
    bins = list(itertools.starmap(slice, itertools.pairwise(edges)))
    share = len(bins) / frames
    result, rest = restore(scene, run.part(1 - share)), run.part(share)
    means, mixes = _means(result, bins), _interpolation(bins)
    gains = [_gain(_mixed(means, mix), plane) for mix, plane in zip(mixes, result, strict=True)]
    expected = map(_as_lit, (_mixed(means, mix) for mix in mixes), result, gains)
    stillness = _stillness(map(np.subtract, result, expected), bins)
    if stillness.mean() < _LEAST_STILL:
        rest.advance(1)
        return result

    missing, variance = scene.missing, (1 - pattern) * share + pattern
    pooling = Pooling(noises, variance)
    filled = scene.planes if missing is None else np.where(missing, result, scene.planes)
    noisy = pooling.forward(filled, lambda planes: _means(planes, bins))
    if missing is not None:
        missing = np.stack([missing[part].all(axis=0) for part in bins])
    shorter = replace(scene, planes=noisy, missing=missing if np.any(missing) else None)
    means = restore_with_means(shorter, restore, pooling.noises, pattern / variance, rest)
    means = pooling.inverse(means)
    for part, cells in zip(bins, stillness, strict=True):
        weight = _enlarged(cells, result.shape[2:])
        for frame in range(part.start, part.stop):
            step = _as_lit(_mixed(means, mixes[frame]), result[frame], gains[frame]) - result[frame]
            excess = result[frame] + step - filled[frame]
            drift = np.einsum("cyx,yx->c", excess, weight) / (weight.sum() + np.float32(1e-6))
            result[frame] += weight * (step - drift[:, None, None])  # each frame keeps its mean
    return result


def _means(planes: Floats, bins: list[slice]) -> Floats:
    return np.stack([planes[part].mean(axis=0) for part in bins])


def _interpolation(bins: list[slice]) -> list[tuple[int, float]]:
    """For each frame, a bin and how far towards the next it lies: a straight line between means."""
    centres = [(part.start + part.stop - 1) / 2 for part in bins]
    places = np.interp(np.arange(bins[-1].stop), centres, np.arange(len(bins)))
    return [(int(place), place % 1) for place in places.tolist()]


def _mixed(means: Floats, mix: tuple[int, float]) -> Floats:
    first, share = mix
    return means[first] + share * (means[first + 1] - means[first]) if share else means[first]


def _gain(mean: Floats, frame: Floats) -> Floats:
    """By how much the lamp or bleaching scales each channel of `frame`, by least squares."""
    centred = mean - mean.mean(axis=(1, 2), keepdims=True)
    product, energy = (np.einsum("cyx,cyx->c", centred, each) for each in (frame - mean, centred))
    return np.asarray(1 + product / (energy + _FINE * mean[0].size))[:, None, None]


def _as_lit(mean: Floats, frame: Floats, gain: Floats) -> Floats:
    """`mean` with the contrast and the brightness of `frame`."""
    scaled = gain * mean
    return np.asarray(scaled + (frame - scaled).mean(axis=(1, 2), keepdims=True))


def _stillness(changes: Iterable[Floats], bins: list[slice]) -> Floats:
    """From 0 to 1, for each bin and cell. An event in any of the bin's frames gives 0."""
    motion = []
    for change in changes:
        energy, shift = binned(change * change, _CELL), binned(change, _CELL)
        wide = scipy.ndimage.uniform_filter(shift, (1, _WIDE, _WIDE))
        motion.append((energy / _FINE + shift**2 / _BROAD + wide**2 / _WIDEST).mean(axis=0))
    strongest = np.stack([np.max(motion[part], axis=0) for part in bins])
    strongest = scipy.ndimage.uniform_filter(strongest, (1, 3, 3))
    return np.asarray(1 / (1 + strongest**2))


def _enlarged(cells: Floats, shape: tuple[int, ...]) -> Floats:
    pixels = by_pixel(cells, _CELL, shape)
    return np.asarray(scipy.ndimage.uniform_filter(pixels, _CELL + 1))
