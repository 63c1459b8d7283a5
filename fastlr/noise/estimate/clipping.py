"""Noise that is cut off at black or white."""

from dataclasses import replace

import numpy as np

from fastlr.noise.estimate.sample import Tiles
from fastlr.noise.impulses.salt import STEPS_OF_NOISE
from fastlr.noise.model import ChannelNoise
from fastlr.transforms.neighbourhoods import box_sum, equal_to, framed, quantile, scaled, square_sum

# Of unit Gaussian noise with these shares clipped, the median distance of the rest from the level.
_SHARES, _MEDIANS = (0.25, 0.5, 0.75, 0.95), (0.99, 0.67, 0.48, 0.32)
_OVERRULED = 1.6  # times the noise beside a pile, which correlation can lower by a third
_INK = 3.5  # times that median, which one value in fifty exceeds
_MOSTLY = 0.4  # of the unclipped pixels; the rim of a burnt-out area holds far fewer
_WINDOW = 9  # pixels: the share of the pile in such a square has a standard error of 0.06
_ROUNDS = 3
_REACH = 3  # sigmas: noise that reaches a level leaves nearly all its neighbours so close
_FEWEST, _LEAST_SHARE = 8, 0.01  # of the pile's neighbours, that lie within that reach
# In sigmas, between the median and the ninth decile of those: Gaussian noise has 1.15 or so, and
# never under 0.6 whatever its mean.
_DECILE, _SPREAD, _LEAST_SPREAD = 0.9, 1.15, 0.6


def within_pile(noise: ChannelNoise, sample: Tiles) -> ChannelNoise:
    """`noise`, unless a mostly clipped ground, such as white paper, shows far less.

    Each pixel's distance from the pile is set against the share of the pile around it.
    """
    for level, _ in filter(None, (noise.floor, noise.ceiling)):
        exact = equal_to(sample.values, level) & ~sample.void
        shares = square_sum(exact, _WINDOW, "edge") / _WINDOW**2
        others = ~exact & ~sample.void
        among_it = others & (shares > _SHARES[0])
        if np.count_nonzero(among_it) > max(_MOSTLY * np.count_nonzero(others), _FEWEST):
            distances = np.abs(scaled(sample.values[among_it], level, noise.span))
            ranked = np.sort(distances / np.interp(shares[among_it], _SHARES, _MEDIANS))
            count = len(ranked)
            for _ in range(_ROUNDS):  # leave out the ink
                count = int(np.searchsorted(ranked, _INK * ranked[count // 2], "right"))
            sigma = noise.span * float(ranked[count // 2])
            if noise.sigma_at(level) > _OVERRULED * sigma:
                return replace(noise, sigma=sigma, curve=(), gain=0.0, field=())
    return noise


def with_clipping(noise: ChannelNoise, sample: Tiles) -> ChannelNoise:
    """Keep the piles at the ends of the range that noise made, with the noise found there."""

    def clipped(end: tuple[float, float] | None) -> tuple[float, float] | None:
        if not end:
            return None
        sigma = noise.sigma_at(end[0])
        if sigma <= STEPS_OF_NOISE * max(noise.step, abs(noise.gain)):
            return None
        exact = equal_to(sample.values, end[0])
        beside = box_sum(framed(exact, 1)) & ~exact & ~sample.void
        distances = np.sort(np.abs(scaled(sample.values, end[0], sigma)[beside]))
        distances = distances[: np.searchsorted(distances, _REACH)]
        if len(distances) < max(_FEWEST, _LEAST_SHARE * np.count_nonzero(beside)):
            return None
        # A `sigma` that overstates the noise must not darken the shadows.
        spread = quantile(distances, _DECILE) - quantile(distances)
        return end[0], sigma * (1 if spread > _LEAST_SPREAD else spread / _SPREAD)

    return replace(noise, floor=clipped(noise.floor), ceiling=clipped(noise.ceiling))
