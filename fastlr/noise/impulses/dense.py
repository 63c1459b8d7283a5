"""Impulses of any value that are so many that they touch. Values are in units of the noise."""

import numpy as np

from fastlr.noise.impulses.outliers import (
    CENTRE,
    FLANK,
    MARGIN_TO_STARS,
    NEAREST,
    NEARLY,
    OUTER,
    PAIRS,
    RING,
    SIGNIFICANT,
    Peaks,
    batches,
    cross_mean,
    rough,
)
from fastlr.transforms.neighbourhoods import Floats, Mask, box_sum, framed, median_of_nine

_ROUNDS = 4  # each reaches three pixels further
_FIRST_GUESS = 3.0  # off the median: noise gives that in one pixel of 370
_LIKELIHOOD = 0.2  # of any one error against a good pixel's likeliest, if outliers span 12 sigma
_DENSEST = 0.6  # beyond, no neighbourhood has enough good pixels to tell by
_DEGREES = 7  # of Student's t, which the errors of good pixels follow: its power is then 4
_LEAST_SPREAD = 1.15  # the error that noise alone gives against four neighbours is √1.25
_LEAST_WEIGHT = 0.02  # of a certain outlier, so that no sum of weights is 0
_RAREST = 1e4  # its fourth power still fits a float32
_OWN_WEIGHT = 8.999  # the centre of the tent, short of a rounding error

_SEED = 2.5  # the roughness of the sharpest star at a height of 5, the faintest that a method keeps
_LIT = 1.5  # on four sides at once, noise exceeds it in one pixel of 50,000
_OUTER_RANK = 10  # of 16: the ground, even if a third of the ring is dark outliers
_UNDERSHOOT = 0.5  # of a source's height: the darkest that its flank may be on an edge


def dense_outliers(pixels: Floats, missing: Mask, density: float, wings: float) -> Mask:
    """Weigh each pixel's chance of being an outlier, given neighbours cleaned by their chances."""
    exempt = missing | _sources(pixels, rough(pixels, _SEED) & ~missing, wings)
    error = pixels - median_of_nine(framed(pixels, 1, "reflect"))
    chance = ((np.abs(error) > _FIRST_GUESS) & ~exempt).astype(np.float32)
    odds = np.float32(_LIKELIHOOD * density / (1 - min(density, _DENSEST))) * ~exempt
    for _ in range(_ROUNDS):
        error = pixels - cross_mean(framed(pixels - chance * error, 1, "reflect"))
        weight = 1 + _LEAST_WEIGHT - chance
        spread = np.maximum(_around(weight * np.abs(error)) / _around(weight), _LEAST_SPREAD)
        rarity = np.minimum(1 + np.square(error / spread) / _DEGREES, _RAREST)
        ratio = odds * spread * np.square(np.square(rarity))
        chance = ratio / (1 + ratio)
    return chance > 0.5


def _around(values: Floats) -> Floats:
    """Sums over a 5×5 tent without its centre."""
    return box_sum(box_sum(framed(values, 2))) - _OWN_WEIGHT * values


def _sources(pixels: Floats, seeds: Mask, wings: float) -> Mask:
    """Stars and straight lines through `seeds`, with their flanks."""
    found = np.zeros(pixels.shape, bool)
    for batch in batches(seeds):
        places, windows, *_ = Peaks.at(pixels, batch)
        height = windows[:, CENTRE]
        line = windows[:, np.concatenate([PAIRS, 2 * PAIRS - CENTRE]).ravel()].T
        least = line.reshape(4, 4, -1).min(axis=0).max(axis=0)
        is_line = least > np.maximum(NEARLY * height, SIGNIFICANT)
        base = np.sort(windows[:, OUTER])[:, _OUTER_RANK]
        lowest = windows[:, NEAREST].min(axis=1)
        is_star = lowest - base > np.maximum(MARGIN_TO_STARS * wings * (height - base), _LIT)
        kept = (is_line | is_star) & (height > SIGNIFICANT)
        near, own = windows[kept], height[kept, None]
        flanks = (RING <= 1) & (near < FLANK * own) & (near > -_UNDERSHOOT * own - SIGNIFICANT)
        found.ravel()[places[kept][flanks]] = True
    return found
