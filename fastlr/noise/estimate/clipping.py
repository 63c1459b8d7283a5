"""Noise that is cut off at black or white."""

from dataclasses import replace

import numpy as np

from fastlr.noise.estimate.patches import RADIUS, Patches, band_mean
from fastlr.noise.estimate.sample import Tiles
from fastlr.noise.model import ChannelNoise
from fastlr.transforms.neighbourhoods import box_sum, equal_to, framed, scaled


def with_clipping(noise: ChannelNoise, sample: Tiles) -> ChannelNoise:
    """Keep the piles at the ends of the range that noise made, with the noise found there."""

    def clipped(end: tuple[float, float] | None) -> tuple[float, float] | None:
        if not end:
            return None
        sigma = noise.sigma_at(end[0])
        if sigma <= 1.5 * noise.step:
            return None
        exact = equal_to(sample.values, end[0])
        beside = box_sum(framed(exact, 1)) & ~exact & ~sample.void
        distances = np.sort(np.abs(scaled(sample.values, end[0], sigma)[beside]))
        distances = distances[: np.searchsorted(distances, 3)]
        if len(distances) < max(8, 0.01 * np.count_nonzero(beside)):
            return None
        # A `sigma` that overstates the noise must not darken the shadows.
        spread = float(distances[9 * len(distances) // 10] - distances[len(distances) // 2])
        return end[0], sigma * (1 if spread > 0.6 else spread / 1.15)

    return replace(noise, floor=clipped(noise.floor), ceiling=clipped(noise.ceiling))


def counts_photons(noise: ChannelNoise, patches: Patches) -> bool:
    """Whether the darker patches vary as whole photons would, which reach zero unclipped."""
    if not noise.floor:
        return False
    heights = patches.level[patches.usable] - (noise.floor[0] - noise.centre) / noise.span
    dark, step = heights <= np.median(heights), noise.step / noise.span
    variance = band_mean(np.square(patches.coefficients[patches.usable][dark]), RADIUS > 5).mean()
    return bool(variance / 1.4 < heights[dark].mean() * step < 6 * step * step)
