"""Pictures of a few counted photons a pixel, which are too sparse or even for a fitted law."""

from dataclasses import replace

import numpy as np

from fastlr.noise.estimate.sample import Tiles
from fastlr.noise.model import ChannelNoise

_FEW = 24  # photons in two neighbours


def as_few_photons(noise: ChannelNoise, sample: Tiles) -> ChannelNoise | None:
    """`noise` with Poisson's law, if the sample is whole photons that obey it."""
    photon = noise.step
    if not 0 < photon < np.inf or not 0 <= noise.centre <= _FEW / 2 * photon:
        return None
    with np.errstate(all="ignore"):
        counts = np.where(sample.void, np.nan, sample.values / photon)
        left, right = counts[..., 1:], counts[..., :-1]
        sums = left + right
    is_lit = sums > 0
    is_few = is_lit & (sums <= _FEW)
    pairs = np.count_nonzero(is_few)
    if pairs < max(0.95 * np.count_nonzero(is_lit), 100) or np.nanmin(counts) != 0:
        return None
    # Two neighbours share their n photons by chance, so their squared difference is n on average.
    dispersion = np.square(left[is_few] - right[is_few]).sum() / sums[is_few].sum()
    if abs(dispersion - 1) > 0.05 + 3 / pairs**0.5:
        return None
    mean = float(counts[counts <= _FEW].mean())
    return replace(
        noise,
        sigma=mean**0.5 * photon,
        curve=((0.0, 0.0), (_FEW * photon, _FEW**0.5 * photon)),
        gain=photon,
        floor=None,
        ceiling=None,
        exact_values=(),
    )
