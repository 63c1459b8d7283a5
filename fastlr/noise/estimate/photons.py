"""Whole photon counts, whose noise is known exactly, however sparse or even they are."""

from dataclasses import replace

import numpy as np

from fastlr.noise.estimate.sample import Tiles
from fastlr.noise.model import ChannelNoise
from fastlr.transforms.neighbourhoods import (
    Doubles,
    box_sum,
    framed,
    quantile,
)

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
_LEAST_UNLIT = 0.02  # of the pixels, as at four photons a pixel
_DIMMEST, _SINGLE = 0.03, 1.5  # up to that factor above this quantile, a lit pixel has one photon
_TOLD_APART, _NEARLY_WHOLE, _MOSTLY = 2.5, 0.25, 0.8  # so few photons are this near, so often


def as_photon_counts(noise: ChannelNoise, tiles: Tiles) -> ChannelNoise | None:
    """`noise` with Poisson's law, if the tiles are counts up from their least value or down."""
    known = tiles.values[~tiles.void]
    if not (0 < noise.step < np.inf and known.size):
        return None
    for zero, sign in ((float(known.min()), 1), (float(known.max()), -1)):
        with np.errstate(all="ignore"):
            light = np.where(tiles.void, np.nan, (tiles.values.astype(float) - zero) * sign)
            for photon in (noise.step, _uneven_photon(light[~tiles.void], noise.step)):
                if not photon or (noise.centre - zero) * sign / photon > _FEW:
                    continue
                counts = light / photon if photon == noise.step else np.rint(light / photon)
                if _obey_poisson(counts):
                    mean = float(counts[counts <= 2 * _FEW].mean())
                    return with_poisson(noise, zero, sign * photon, mean)
    return None


def _uneven_photon(light: Doubles, step: float) -> float | None:
    """The usual value of one, if counts were multiplied by a flat field. Zeros stay exact."""
    lit = light[light > 0]
    if not _FEWEST_PAIRS < len(lit) < (1 - _LEAST_UNLIT) * len(light):
        return None
    photon = quantile(lit[lit < _SINGLE * quantile(lit, _DIMMEST)])
    counts = lit[lit < _TOLD_APART * photon] / photon
    is_whole = np.mean(np.abs(counts - np.rint(counts).clip(1)) < _NEARLY_WHOLE) > _MOSTLY
    return photon if is_whole and photon > 2 * step else None


def with_poisson(
    noise: ChannelNoise, zero: float, photon: float, mean: float, read: float = 0.0
) -> ChannelNoise:
    """`mean` and `read` are in photons."""

    def sigma_at(photons: float) -> float:
        return float((photons + read**2) ** 0.5 * abs(photon))

    ends = sorted((zero + photons * photon, sigma_at(photons)) for photons in (0, _FEW))
    reach = (mean + _RAREST * (1 + mean**0.5)) * abs(photon)
    impulses = (pair for pair in noise.impulse_values if mean > _DIM or abs(pair[0] - zero) > reach)
    return replace(
        noise, sigma=sigma_at(mean), curve=tuple(ends), gain=photon, floor=None,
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
