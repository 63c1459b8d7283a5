"""Whole photon counts, whose noise is known exactly, however sparse or even they are."""

from dataclasses import replace

import numpy as np

from fastlr.noise.estimate.sample import Tiles
from fastlr.noise.model import ChannelNoise

_FEW = 32  # photons in two neighbours: up to here, a picture's own detail adds little variance
_OCTAVES = 12  # of the counts, in which the law is checked
_FEWEST_PAIRS = 100
_LEAST_SHARE = 0.25  # of the lit pairs that have few photons
_STANDARD_ERRORS = 3.0  # the dispersion of n pairs has a standard error of about sqrt(2 / n)
_DETAIL = 0.05  # the share by which a picture's detail may raise it
_WILDEST = 25.0  # five standard deviations: a pair beyond is an edge or an impulse


def as_photon_counts(noise: ChannelNoise, tiles: Tiles) -> ChannelNoise | None:
    """`noise` with Poisson's law, if the tiles are counts up from their least value or down."""
    known = tiles.values[~tiles.void]
    if not (0 < noise.step < np.inf and known.size):
        return None
    for zero, photon in ((float(known.min()), noise.step), (float(known.max()), -noise.step)):
        if (noise.centre - zero) / photon > _FEW:
            continue
        with np.errstate(all="ignore"):
            counts = np.where(tiles.void, np.nan, (tiles.values.astype(float) - zero) / photon)
        if _obey_poisson(counts):
            mean = float(counts[counts <= 2 * _FEW].mean())
            ends = sorted([(zero, 0.0), (zero + _FEW * photon, _FEW**0.5 * noise.step)])
            return replace(
                noise, sigma=mean**0.5 * noise.step, curve=tuple(ends), gain=photon, floor=None,
                ceiling=None, exact_values=(),
            )  # fmt: skip
    return None


def _obey_poisson(counts: np.ndarray) -> bool:
    """Two neighbours share their n photons by chance, so their mean square difference is n."""
    left, right = counts[..., 1:], counts[..., :-1]
    with np.errstate(all="ignore"):
        sums = left + right
        dispersions = np.square(left - right) / sums
    is_lit = (sums > 0) & (dispersions < _WILDEST)
    sums, dispersions = sums[is_lit], dispersions[is_lit]
    few = dispersions[sums <= _FEW]
    if len(few) < max(_LEAST_SHARE * len(sums), _FEWEST_PAIRS):
        return False
    if abs(few.mean() - 1) > _DETAIL + _STANDARD_ERRORS * (2 / len(few)) ** 0.5:
        return False
    # Gaussian noise can pass at one level, but does not grow with it.
    octaves = np.minimum(np.log2(np.maximum(sums, 1)), _OCTAVES).astype(np.intp)
    pairs = np.maximum(np.bincount(octaves), 1)
    shortfall = 1 - np.bincount(octaves, dispersions) / pairs
    return bool(np.all(shortfall < _DETAIL + _STANDARD_ERRORS * (2 / pairs) ** 0.5))
