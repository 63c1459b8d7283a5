"""Whole photon counts, whose noise is known exactly, however sparse or even they are."""

from dataclasses import replace

import numpy as np

from fastlr.noise.estimate.patterns import is_unlit
from fastlr.noise.estimate.sample import Tiles
from fastlr.noise.model import ChannelNoise
from fastlr.transforms.neighbourhoods import box_sum, equal_to, framed, scaled

_FEW = 32  # photons in two neighbours: up to here, a picture's own detail adds little variance
_DIM = 3.0  # photons a pixel: up to here, one pixel in twenty gets none, and that is no pepper
_RAREST = 5.0  # photons and standard deviations above so dim a mean: up to here, no salt either
_OCTAVES = 12  # of the counts, in which the law is checked
_FEWEST_PAIRS = 100  # their dispersion is then known to 14%
_LEAST_SHARE = 0.25  # of the lit pairs that have few photons
_STANDARD_ERRORS = 3.0  # the dispersion of n pairs has a standard error of about sqrt(2 / n)
_DETAIL = 0.05  # the share by which a picture's detail may raise it
_CALM = 3  # times the usual light around a pair: more lies on the flank of a spot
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
            return _with_poisson(noise, zero, photon, float(counts[counts <= 2 * _FEW].mean()))
    return None


def as_pulses(noise: ChannelNoise, tiles: Tiles) -> ChannelNoise | None:
    """The same for a photomultiplier's pulses of any height, if most pixels got none."""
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
    return _with_poisson(noise, noise.centre, sign * pulse, mean)


def _with_poisson(noise: ChannelNoise, zero: float, photon: float, mean: float) -> ChannelNoise:
    ends = sorted([(zero, 0.0), (zero + _FEW * photon, _FEW**0.5 * abs(photon))])
    reach = (mean + _RAREST * (1 + mean**0.5)) * abs(photon)
    impulses = (pair for pair in noise.impulse_values if mean > _DIM or abs(pair[0] - zero) > reach)
    return replace(
        noise, sigma=mean**0.5 * abs(photon), curve=tuple(ends), gain=photon, floor=None,
        ceiling=None, exact_values=(), impulse_values=tuple(impulses),
    )  # fmt: skip


def _obey_poisson(counts: np.ndarray) -> bool:
    """Two neighbours share their n photons by chance, so their mean square difference is n."""
    left, right = counts[..., 1:], counts[..., :-1]
    with np.errstate(all="ignore"):
        sums = left + right
        dispersions = np.square(left - right) / sums
    is_lit = (sums > 0) & (dispersions < _WILDEST)
    # On the flank of a bright spot, neighbours do not share equally.
    around = box_sum(framed(np.nan_to_num(sums, posinf=0, neginf=0), 1))[is_lit] - sums[is_lit]
    sums, dispersions = sums[is_lit], dispersions[is_lit]
    calm = _CALM * np.median(around) + _FEW / 2 if len(around) else 0
    few = dispersions[(sums <= _FEW) & (around <= calm)]
    if len(few) < max(_LEAST_SHARE * len(sums), _FEWEST_PAIRS):
        return False
    if abs(few.mean() - 1) > _DETAIL + _STANDARD_ERRORS * (2 / len(few)) ** 0.5:
        return False
    # Gaussian noise can pass at one level, but does not grow with it.
    octaves = np.minimum(np.log2(np.maximum(sums, 1)), _OCTAVES).astype(np.intp)
    pairs = np.maximum(np.bincount(octaves), 1)
    shortfall = 1 - np.bincount(octaves, dispersions) / pairs
    return bool(np.all(shortfall < _DETAIL + _STANDARD_ERRORS * (2 / pairs) ** 0.5))
