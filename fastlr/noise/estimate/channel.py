"""A first look at one channel: its exact values, its impulses and roughly its noise."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastlr.noise.estimate.bins import Bins, by_level
from fastlr.noise.estimate.clipping import with_clipping, within_pile
from fastlr.noise.estimate.fills import fill_values
from fastlr.noise.estimate.histogram import survey
from fastlr.noise.estimate.levels import fit_laws
from fastlr.noise.estimate.measurement import with_law
from fastlr.noise.estimate.observation import ABOVE_ROUNDING, Observation
from fastlr.noise.estimate.outliers import ordinary_range, with_outliers, without_inflation
from fastlr.noise.estimate.patches import HOLE_EXPONENT
from fastlr.noise.estimate.patterns import falls_inside_areas, is_painted
from fastlr.noise.estimate.photons import as_photon_counts
from fastlr.noise.estimate.pulses import as_noisy_pulses, as_pulses
from fastlr.noise.estimate.sample import Tiles
from fastlr.noise.impulses.salt import find_salt
from fastlr.noise.model import ChannelNoise
from fastlr.transforms.neighbourhoods import Mask, scaled

_MEDIAN_BEND = 1.652  # the median size of a second difference of unit Gaussian noise
_FEWEST_BENDS = 8  # their median is then known to 40%
_ROUNDS = 4  # of refining the noise and its impulses in turn
_SETTLED = 1.05  # a level or a density that grows by less in a round has settled
_HARMLESS_DENSITY = 2e-4  # so few outliers never reach the flattest patches


class Finding(NamedTuple):
    """A channel's noise, and its patches if its level is still to be measured in them."""

    noise: ChannelNoise
    glimpse: Tiles
    seen: Observation | None = None
    bins: Bins | None = None
    is_measured: bool = False  # from the pixels' scatter, rather than given or counted


def examine(
    glimpse: Tiles, sample: Tiles, sigma: float | None, impulses: bool | None, has_palette: bool
) -> Finding:
    """A small `glimpse` shows the exact values, and the larger `sample` the rest."""
    fills = fill_values(glimpse, sample)
    if sigma is not None:
        return _with_sigma(glimpse, fills, sigma, impulses)
    glimpse, sample = glimpse.without(fills), sample.without(fills)
    surveyed = survey(*glimpse, impulses)
    if not surveyed.span:
        glimpse, surveyed = sample, survey(*sample, impulses)
    surveyed = replace(surveyed, fill_values=fills)
    if not surveyed.span:
        return Finding(surveyed, glimpse)
    has_labels = is_painted(glimpse, (*surveyed.exact_values, surveyed.centre))
    if has_labels and not impulses:  # a value that parts the labels is no pepper
        stray = (pair for pair in surveyed.impulse_values if falls_inside_areas(glimpse, *pair))
        surveyed = replace(surveyed, impulse_values=tuple(stray))
    salt = find_salt(*sample, _first_level(surveyed, glimpse))
    finding = _roughly(surveyed, glimpse, sample, sample.void | salt)
    # Less noise leaves constant areas, above all after JPEG.
    if has_labels and finding.noise.sigma > ABOVE_ROUNDING * surveyed.step:
        return Finding(surveyed.without_noise(), glimpse)
    if impulses is False:
        return finding

    # Outliers inflate the noise level that they are judged by, so the two are refined in turn.
    # A palette makes neighbours agree more closely than their noise would.
    noise = finding.noise if has_palette else without_inflation(finding.noise, glimpse)
    is_measured = noise is finding.noise
    for _ in range(_ROUNDS):
        known = noise.outlier_density
        noise, outliers = with_outliers(noise, sample, salt, impulses)
        if is_measured and noise.outlier_density < _SETTLED * known + _HARMLESS_DENSITY:
            break
        finding = _roughly(surveyed, glimpse, sample, sample.void | salt | outliers)
        noise, is_measured = finding.noise.with_impulses_of(noise), True
    return finding._replace(noise=finding.noise.with_impulses_of(noise))


def _with_sigma(
    glimpse: Tiles, fills: tuple[float, ...], sigma: float, impulses: bool | None
) -> Finding:
    """The rest of the model. A value that the picture or that noise could have is ordinary."""
    low, high = ordinary_range(glimpse.without(fills), sigma)
    fills = tuple(value for value in fills if not low <= value <= high)
    glimpse = glimpse.without(fills)
    noise = replace(survey(*glimpse, impulses), sigma=sigma, fill_values=fills)
    noise = replace(noise, ordinary=None if impulses else (low, high))
    if impulses is not False:
        clipped = with_clipping(noise, glimpse)
        found, _ = with_outliers(clipped, glimpse, find_salt(*glimpse, clipped), impulses)
        noise = noise.with_impulses_of(found)
    return Finding(noise, glimpse)


def _roughly(surveyed: ChannelNoise, glimpse: Tiles, sample: Tiles, missing: Mask) -> Finding:
    """The noise at the highest frequencies, as if it were white."""
    counted = as_photon_counts(surveyed, glimpse) or as_pulses(surveyed, glimpse)
    if counted := counted or as_noisy_pulses(surveyed, glimpse, sample):
        return Finding(counted, glimpse)
    if seen := Observation.of(surveyed, sample, missing):
        bins = by_level(seen)
        [law] = fit_laws([seen], [bins])
        noise = with_law(seen, law, (1 - seen.holes) ** -HOLE_EXPONENT)
        return Finding(within_pile(noise, glimpse), glimpse, seen, bins, True)
    noise = replace(surveyed, sigma=_from_bends(surveyed, sample, missing))
    return Finding(noise, glimpse, is_measured=True)


def _from_bends(noise: ChannelNoise, sample: Tiles, missing: Mask) -> float:
    """From second differences along the longer side, for images that have no usable patches."""
    pixels = np.where(missing, np.nan, scaled(sample.values, noise.centre, noise.span))
    bends = np.abs(np.diff(pixels, 2, axis=-1 if pixels.shape[-1] >= pixels.shape[-2] else -2))
    bends = bends[np.isfinite(bends)]
    return (
        float(np.median(bends)) / _MEDIAN_BEND * noise.span if len(bends) >= _FEWEST_BENDS else 0.0
    )


def _first_level(surveyed: ChannelNoise, glimpse: Tiles) -> ChannelNoise:
    """Where salt or pepper lies on a clip level, the noise tells how much of it is clipping."""
    noise = surveyed
    for _ in range(_ROUNDS):
        ends = (end[0] for end in (noise.floor, noise.ceiling) if end)
        if dict(noise.impulse_values).keys().isdisjoint(ends):
            break
        before, missing = noise.sigma, glimpse.void | find_salt(*glimpse, noise)
        # One level for all: with its clipped pixels taken for pepper, a shadow seems quiet.
        sigma = _roughly(surveyed, glimpse, glimpse, missing).noise.sigma
        noise = with_clipping(replace(surveyed, sigma=sigma), glimpse)
        if noise.sigma < _SETTLED * before:
            break
    return noise
