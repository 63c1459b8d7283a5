"""Estimating the noise of one channel from a sample of it."""

from dataclasses import replace

import numpy as np

from fastlr.noise.estimate.clipping import with_clipping
from fastlr.noise.estimate.histogram import survey
from fastlr.noise.estimate.measurement import Finding, measure
from fastlr.noise.estimate.sample import Tiles
from fastlr.noise.impulses.outliers import (
    DENSE,
    WINGS,
    find_outliers,
    is_smooth,
    widespread_density,
    wing_limit,
)
from fastlr.noise.impulses.salt import find_salt
from fastlr.noise.impulses.search import outlier_units
from fastlr.noise.model import ChannelNoise
from fastlr.transforms.neighbourhoods import Mask, among
from fastlr.transforms.stabiliser import Stabiliser


def with_sigma(sample: Tiles, sigma: float, impulses: bool | str) -> Finding:
    """The rest of the model for white noise of a known level."""
    noise = with_clipping(replace(survey(*sample, impulses), sigma=sigma), sample)
    if impulses:
        noise = _with_outliers(noise, sample, impulses)[0]
    return Finding(noise)


def blind(glimpse: Tiles, sample: Tiles, impulses: bool | str) -> Finding:
    """All of the model, from a small sample for the exact values and a larger one for the rest."""
    surveyed = survey(*glimpse, impulses)
    if not surveyed.span:
        glimpse, surveyed = sample, survey(*sample, impulses)
    if not surveyed.span:
        return Finding(surveyed)
    salt = find_salt(*sample, _first_level(surveyed, glimpse))
    finding = measure(surveyed, glimpse, sample, sample.void | salt)
    if not impulses:
        return finding

    # Outliers inflate the noise level that they are judged by, so the two are refined in turn.
    noise = _deflated(finding.noise, glimpse)
    is_settled = noise is finding.noise
    for _ in range(4):
        known = noise.outlier_density
        noise, outliers = _with_outliers(noise, sample, impulses, salt)
        if is_settled and noise.outlier_density < 1.1 * known + 2e-4:
            break
        finding = measure(surveyed, glimpse, sample, sample.void | salt | outliers)
        noise, is_settled = _outliers_of(noise, finding.noise), True
    return finding._replace(noise=_outliers_of(noise, finding.noise))


def _first_level(surveyed: ChannelNoise, glimpse: Tiles) -> ChannelNoise:
    """Where salt or pepper lies on a clip level, the noise tells how much of it is clipping."""
    noise = surveyed
    for _ in range(3):
        ends = (end[0] for end in (noise.floor, noise.ceiling) if end)
        if dict(noise.impulse_values).keys().isdisjoint(ends):
            break
        before, missing = noise.sigma, glimpse.void | find_salt(*glimpse, noise)
        noise = measure(surveyed, glimpse, glimpse, missing).noise
        if noise.sigma < 1.05 * before:
            break
    return noise


def _outliers_of(source: ChannelNoise, noise: ChannelNoise) -> ChannelNoise:
    return replace(
        noise, outlier_density=source.outlier_density, outlier_wings=source.outlier_wings
    )


def _with_outliers(
    noise: ChannelNoise, sample: Tiles, impulses: bool | str, salt: Mask | None = None
) -> tuple[ChannelNoise, Mask]:
    stabiliser = Stabiliser(noise)
    missing = sample.void | (find_salt(*sample, noise) if salt is None else salt)
    pixels = outlier_units(stabiliser.forward(sample.values), missing, stabiliser)
    # In a drawing without noise a dot is meant, and among many holes it is hard to tell.
    is_doubtful = impulses is not True and (
        stabiliser.sigma < 1 or noise.impulse_density - noise.outlier_density > 0.1
    )
    none = replace(noise, outlier_density=0.0, outlier_wings=0.0 if is_doubtful else WINGS)
    if is_smooth(pixels, missing):
        return none, np.zeros_like(missing)
    wings = WINGS if impulses is True else wing_limit(pixels, missing)
    size = int(np.count_nonzero(~sample.void)) or 1
    # A first look finds only the plainest outliers, so start from above.
    density = 1.5 * noise.outlier_density or 4 * widespread_density(pixels, missing, wings)
    for _ in range(4):
        found = find_outliers(pixels, missing, density, wings)
        expected, density = density, np.count_nonzero(found) / size
        if density < max(1.5 * expected, 5e-4) and (density < DENSE) == (expected < DENSE):
            break
    if is_doubtful and density < DENSE / 2:
        return none, np.zeros_like(missing)
    return replace(noise, outlier_density=float(density), outlier_wings=wings), found


def _deflated(noise: ChannelNoise, sample: Tiles) -> ChannelNoise:
    """A lower noise level, if at every brightness most neighbours agree better than it allows."""
    stabiliser = Stabiliser(noise)
    pixels = stabiliser.forward(sample.values)
    good = ~sample.void & ~among(sample.values, [*noise.exact_values, *dict(noise.impulse_values)])
    both = good[..., 3:] & good[..., :-3]
    differences = np.abs(pixels[..., 3:] - pixels[..., :-3])[both]
    if len(differences) < 100 or noise.sigma < 2 * noise.step:
        return noise
    ratio = float(np.partition(differences, len(differences) // 5)[len(differences) // 5]) / 0.358
    if ratio > 0.72 or (noise.gain and noise.gain > noise.sigma / 2):
        return noise
    return replace(noise, sigma=noise.sigma * ratio * 0.6, curve=(), gain=0.0)
