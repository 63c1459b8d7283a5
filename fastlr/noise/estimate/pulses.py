"""Sparse photons that an amplifier turned into pulses of any height."""

import numpy as np

from fastlr.noise.estimate.patterns import is_unlit
from fastlr.noise.estimate.photons import with_poisson
from fastlr.noise.estimate.sample import Tiles
from fastlr.noise.model import ChannelNoise
from fastlr.transforms.neighbourhoods import Floats, Mask, equal_to, quantile, scaled

_STANDARD_ERRORS = 3.0  # of a count
_FEWEST = 1000  # pixels
_ONE_SIGMA_BELOW = 0.16  # as a quantile
_PULSE = 4.0  # times the read noise, which gives that to one pixel in 30,000
_RAREST_PULSES, _ONE_SIDED = 0.003, 0.05  # of the pixels; and of those, that have the other sign
_FLAT = 1.1  # the variance of a ground that shows nothing, in that of its neighbours' differences
_PEAK = 1.5  # standard deviations, within which the mean finds a histogram's peak
_APART = 3  # pixels: stars and strokes are narrower, and cells wider
_STEPS, _KNIGHTS = ((0, 1), (1, 0), (1, 1)), ((1, _APART), (_APART, 1), (2, _APART))
_GATHERED, _TOUCHING = 1.1, 1.25  # times the pairs of even rain, and of pixels that far apart


def as_pulses(noise: ChannelNoise, tiles: Tiles) -> ChannelNoise | None:
    """`noise` with Poisson's law for a photomultiplier's pulses, if most pixels got none."""
    values, void = tiles
    distance = scaled(values, noise.centre, noise.span)
    known = distance[~void]
    if not known.size or known.min() < 0 < known.max():
        return None
    sign, distance = float(np.sign(known.sum())), np.abs(distance) * ~void
    if not is_unlit(
        distance, equal_to(values, noise.centre) & ~void, void, noise.step / noise.span
    ):
        return None
    # The variance is the gain times the mean, so a squared difference is the gain times the sum.
    a, b = distance[..., 2:, :].astype(float), distance[..., :-2, :]
    is_known = ~void[..., 2:, :] & ~void[..., :-2, :]
    gain = float(np.square(a - b).sum(where=is_known) / ((a + b).sum(where=is_known) + 1e-30))
    mean, pulse = float(np.abs(known).mean()) / gain, gain * noise.span
    return with_poisson(noise, noise.centre, sign * pulse, mean)


def as_noisy_pulses(noise: ChannelNoise, glimpse: Tiles, sample: Tiles) -> ChannelNoise | None:
    """The same above read noise, as in an EMCCD.

    Such pulses look like impulses. But the other pixels then show nothing, and the pulses' rate
    shows the picture, while each falls without regard to its neighbours.
    """
    heights = scaled(glimpse.values[~glimpse.void], noise.centre, noise.span)
    if len(heights) < _FEWEST:
        return None
    sign = 1 if heights.mean() > 0 else -1
    read = -quantile(sign * heights, _ONE_SIGMA_BELOW)
    lit, against = (np.mean(side * heights > _PULSE * read) for side in (sign, -sign))
    if read <= 0 or lit < _RAREST_PULSES or against > _ONE_SIDED * lit:
        return None
    light = np.where(sample.void, np.nan, sign * scaled(sample.values, noise.centre, noise.span))
    is_lit = light > _PULSE * read
    if not _fall_by_chance(is_lit):
        return None
    ground = np.where(is_lit, np.nan, light)
    if not np.nanvar(ground) < _FLAT * _variance_of_steps(ground):
        return None
    zero = _commonest(light[~sample.void], read)
    read = float(np.sqrt(np.mean(np.square(light[light <= zero] - zero))))
    mean, variance = np.nanmean(light) - zero, _variance_of_steps(light)
    pulse = float((variance - read**2) / mean)
    if not pulse > read:
        return None
    level, photon = noise.centre + sign * zero * noise.span, sign * pulse * noise.span
    return with_poisson(noise, level, photon, float(mean) / pulse, read / pulse)


def _variance_of_steps(planes: Floats) -> float:
    steps = np.diff(planes)
    return float(np.nansum(np.square(steps))) / 2 / max(int(np.isfinite(steps).sum()), 1)


def _commonest(values: Floats, width: float) -> float:
    centre = quantile(values)
    for _ in range(4):
        centre = float(values[np.abs(values - centre) <= _PEAK * width].mean())
    return centre


def _fall_by_chance(is_lit: Mask) -> bool:
    """Whether lit pixels gather in areas, and touch no more than that explains."""
    height, width = (side - _APART for side in is_lit.shape[1:])
    if min(height, width) < 1:
        return False
    first = is_lit[:, :height, :width]
    touching, apart = (
        np.array(
            [np.count_nonzero(first & is_lit[:, y:, x:][:, :height, :width]) for y, x in steps]
        )
        for steps in (_STEPS, _KNIGHTS)
    )
    even = len(_STEPS) * first.size * float(is_lit.mean()) ** 2
    is_gathered = apart.sum() > _GATHERED * even + _STANDARD_ERRORS * (even + 1) ** 0.5
    least = min(touching.min(), apart.mean())
    return bool(
        is_gathered and touching.max() < _TOUCHING * least + 2 * _STANDARD_ERRORS * least**0.5
    )
