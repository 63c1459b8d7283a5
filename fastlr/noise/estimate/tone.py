"""Telling whether a camera's tone curve has bent the noise.

A sensor's noise has the true level as its mean. A tone curve, and clipping after it, keep the
median but not the mean: a photograph with strong noise is darker than a long exposure.
"""

from collections.abc import Sequence

import numpy as np

from fastlr.noise.estimate.colour import COLOURS
from fastlr.noise.estimate.patches import SIDE
from fastlr.noise.estimate.sample import Tiles
from fastlr.noise.model import ChannelGroup, ChannelNoise
from fastlr.transforms.neighbourhoods import among, scaled
from fastlr.transforms.stabiliser import Stabiliser

_FLAT = 1.5  # times the noise's variance, in a patch that is mostly noise
_REACH = 4.0  # sigmas, so that impulses do not decide
# Counts and speckle have a skewness of the variance's slope over sigma, and an amplifier raises it
# by half. Demosaicing and misjudged slopes are allowed for with this factor.
_MOST_OF_A_SENSOR = 2.0
_LEAST_SKEWNESS = 0.15  # the mean is then sigma / 40 off, which is the error of a regional median
_LEAST_CLIPPED = 0.01  # share of the values


def is_developed(
    group: ChannelGroup, noises: Sequence[ChannelNoise], glimpses: Sequence[Tiles]
) -> bool:
    """Whether demosaiced colours have noise of a shape that no sensor gives."""
    if len(noises) != COLOURS or not group.is_correlated:
        return False
    clipped = [
        among(values, [end[0] for end in (noise.floor, noise.ceiling) if end]).mean()
        for noise, (values, _) in zip(noises, glimpses, strict=True)
    ]
    skewness = np.mean(list(map(_unexplained_skewness, noises, glimpses)))
    return bool(np.mean(clipped) > _LEAST_CLIPPED or abs(skewness) > _LEAST_SKEWNESS)


def _unexplained_skewness(noise: ChannelNoise, glimpse: Tiles) -> float:
    def patches(tiles: np.ndarray) -> np.ndarray:
        windows = np.lib.stride_tricks.sliding_window_view(tiles, (SIDE, SIDE), (1, 2))
        return windows[:, ::SIDE, ::SIDE].reshape(-1, SIDE * SIDE)

    if min(glimpse.values.shape[1:]) < SIDE or not noise.sigma:
        return 0.0
    pixels = patches(scaled(glimpse.values, noise.centre, noise.sigma))
    pixels = pixels[~patches(glimpse.void).any(axis=1)].astype(float)
    levels, variance = pixels.mean(axis=1, keepdims=True), Stabiliser(noise, is_plain=True).variance
    sigmas = np.sqrt(variance(levels) + 1e-6)
    deviations = (pixels - levels) / sigmas
    is_flat = np.square(deviations).mean(axis=1) < _FLAT
    if not is_flat.any():
        return 0.0
    skewness = float(np.mean(deviations[is_flat].clip(-_REACH, _REACH) ** 3))
    slopes = (variance(levels + sigmas) - variance(levels - sigmas)) / (2 * sigmas)
    # Under a tone curve, read noise falls with the light. A sensor's noise never does.
    most = _MOST_OF_A_SENSOR * float(np.mean((slopes / sigmas)[is_flat]))
    return skewness - float(np.clip(skewness, 0, max(most, 0)))
