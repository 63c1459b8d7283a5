"""Measuring the level and spectrum of a channel's noise, once its impulses are left out."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastlr.noise.estimate.clipping import counts_photons, with_clipping
from fastlr.noise.estimate.levels import Levels, fit_levels
from fastlr.noise.estimate.patches import SIDE, Patches, shares
from fastlr.noise.estimate.photons import as_few_photons
from fastlr.noise.estimate.sample import Tiles
from fastlr.noise.estimate.spectrum import FlatPatches
from fastlr.noise.model import ChannelNoise, Spectrum
from fastlr.noise.spectrum import total_variance
from fastlr.transforms.neighbourhoods import Floats, Mask, among, scaled

_WHITE: Spectrum = ((1.0, 0.0, 0.0),)
_MOST_HOLES = 0.15  # with more, filling them in hides the noise's spectrum


class Finding(NamedTuple):
    """A channel's noise, with what the other channels need to compare theirs."""

    noise: ChannelNoise
    spectrum: Spectrum = _WHITE  # of total variance 1
    patches: Patches | None = None  # centred, in units of the span


def measure(noise: ChannelNoise, glimpse: Tiles, sample: Tiles, missing: Mask) -> Finding:
    """Complete what `survey` found in `glimpse` from the patches of `sample`."""
    if counted := as_few_photons(noise, glimpse):
        return Finding(counted)
    noiseless = replace(noise, floor=None, ceiling=None)
    pixels = scaled(sample.values, noise.centre, noise.span)
    if min(pixels.shape[-2:]) < SIDE or pixels.size < 4 * SIDE * SIDE:
        return Finding(replace(noiseless, sigma=_rough_sigma(pixels, missing) * noise.span))
    patches = Patches.of(pixels, missing, among(sample.values, noise.exact_values))
    if np.count_nonzero(patches.usable) < max(patches.usable.size / 50, 4):
        return Finding(noiseless)

    if counts_photons(noise, patches):
        noise = replace(noise, floor=None)
    observed: Floats = np.maximum(1 - shares(missing, patches.stride), 0.01)
    on_floor, on_ceiling = (
        shares(among(sample.values, end[:1] if end else ()) & ~missing, patches.stride) / observed
        for end in (noise.floor, noise.ceiling)
    )
    holes = 1 - float(observed[patches.usable].mean())
    levels, is_white = fit_levels(patches, on_floor, on_ceiling, holes), holes > _MOST_HOLES
    usable = np.isfinite(levels.of_patches)
    coefficients = np.divide(patches.coefficients, np.sqrt(levels.of_patches)[..., None])
    flat = FlatPatches(coefficients, usable, patches.gap)
    # A slight excess at middle frequencies is a detector's bandwidth if the noise is clearly a
    # detector's, and otherwise more likely fine texture.
    is_detector = levels.law == "linear" and levels.variances[-1] > 4 * levels.variances[0]
    spectrum = flat.white() if is_white else flat.cautious(1.25 if is_detector else 1.7)
    factor = total_variance(spectrum)
    noise = _with_levels(noise, levels._replace(variances=levels.variances * factor), patches)
    return Finding(
        with_clipping(noise, glimpse),
        tuple((variance / factor, down, across) for variance, down, across in spectrum),
        None if is_white else replace(patches, usable=usable),
    )


def _rough_sigma(pixels: Floats, missing: Mask) -> float:
    """From second differences along the longer side, for images too small for patches."""
    axis = -1 if pixels.shape[-1] >= pixels.shape[-2] else -2
    bends = np.abs(np.diff(np.where(missing, np.nan, pixels), 2, axis=axis))
    bends = bends[np.isfinite(bends)]
    return float(np.median(bends)) / 1.652 if len(bends) >= 8 else 0.0


def _with_levels(noise: ChannelNoise, fit: Levels, patches: Patches) -> ChannelNoise:
    levels, variances, gain = fit.levels, fit.variances, 0.0
    seen = patches.level[patches.usable]
    typical = float(np.interp(seen, levels, variances).mean())
    if fit.law == "linear":
        gain = float((variances[-1] - variances[0]) / (levels[-1] - levels[0]))
        typical = max(float(variances[0] + gain * (seen.mean() - levels[0])), variances[0])
        # Values far below the darkest level are read noise, not a darker level with less of it.
        ends = np.array([max(levels[0] - 0.6 * variances[0] / gain, levels[0] - 1), levels[-1]])
        levels, variances = ends, np.maximum(variances[0] + gain * (ends - levels[0]), 0)
    knots = np.stack([levels * noise.span + noise.centre, np.sqrt(variances) * noise.span], axis=1)
    is_curved = fit.law != "constant" and typical > 1e-9
    return replace(
        noise,
        sigma=float(typical**0.5 * noise.span) if typical > 1e-12 else 0.0,
        curve=tuple(map(tuple, knots.tolist())) if is_curved else (),
        gain=gain * noise.span * is_curved,
    )
