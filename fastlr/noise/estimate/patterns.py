"""Regularities in a channel's exact values, which tell what made them."""

from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlr.noise.estimate.sample import Tiles
from fastlr.transforms.neighbourhoods import (
    Floats,
    Mask,
    among,
    box_sum,
    equal_to,
    framed,
    quantile,
)

_FEWEST = 50  # pixels or pairs: a share of them is then known to about a fifth
# The mean of |a - b| / (a + b) for two pulses of a photomultiplier is 0.17 or more. On a picture,
# that needs noise of nearly a third of the signal.
_PULSE_SCATTER = 0.17
_GAP, _EMPTY = 0.25, 0.55  # the lowest part of the pulses' mean, and how empty it must be
_NEIGHBOURS = 8
_MOST_UNLIT = 0.95  # keeps the normal distribution's quantile finite
_LEAST_SCATTERED = 0.1  # share of the other pixels that touch the pile
_PAINTED = 0.15  # share of constant 3×3 squares; noise of three steps leaves 1e-8
_REPEATED = 3 / 4  # of neighbours; a picture that is enlarged three times repeats 2/3
_LEAST_INSIDE = 1 / 3  # of a density: eight expected impulses are fewer once in 70 times


def is_unlit(distance: Floats, is_pile: Mask, void: Mask, step: float) -> bool:
    """Whether a pile at an end of the range is the pixels that no photon reached.

    Other pixels, at `distance` from it, then hold a few counts, or pulses that vary widely and
    leave a gap above the pile. Clipped noise leaves no gap, and pepper has steady neighbours.
    """
    lit = ~is_pile & ~void
    near = box_sum(framed(is_pile.view(np.uint8), 1))
    beside = lit & (near > 0)
    if np.count_nonzero(beside) < max(_FEWEST, _LEAST_SCATTERED * np.count_nonzero(lit)):
        return False
    pairs = beside[..., 2:] & beside[..., :-2]
    a, b = distance[..., 2:][pairs], distance[..., :-2][pairs]
    if len(a) < _FEWEST or np.mean(np.abs(a - b) / (a + b + 1e-30)) < _PULSE_SCATTER:
        return False
    # In solid shapes, such as letters, a pixel beside the pile has no more of it on its far side.
    is_between = beside[..., 1:-1] & is_pile[..., 2:] & is_pile[..., :-2]
    unlit = float(near[beside].mean()) / _NEIGHBOURS
    by_chance = (unlit - 1 / _NEIGHBOURS) ** 2 * np.count_nonzero(beside)
    if np.count_nonzero(is_between) < _EMPTY * by_chance:
        return False
    darkest = beside & (near >= np.median(near[beside]))  # where pulses come one at a time
    heights, normal = distance[darkest], NormalDist()
    cut = normal.inv_cdf(min(float(near[darkest].mean()) / _NEIGHBOURS, _MOST_UNLIT))
    mean = normal.pdf(cut) / (1 - normal.cdf(cut)) - cut  # of clipped noise, in its sigma
    expected = (normal.cdf(cut + _GAP * mean) - normal.cdf(cut)) / (1 - normal.cdf(cut))
    lowest = _GAP * float(heights.mean())
    return lowest > step and bool(np.mean(heights < lowest + step / 2) < _EMPTY * expected)


def is_painted(tiles: Tiles, exact_values: tuple[float, ...]) -> bool:
    """Whether many areas are exactly constant, at many levels, as in a map of labels."""
    values, void = tiles
    if min(values.shape[1:]) < 3:
        return False
    pairs = ~void[..., 1:] & ~void[..., :-1]
    is_equal = pairs & (values[..., 1:] == values[..., :-1])
    if not is_equal.any():
        return False
    centres = values[:, 1:-1, 1:-1]
    judged = ~void[:, 1:-1, 1:-1] & ~among(centres, exact_values)
    is_constant = judged & (centres == values[:, :-2, 1:-1]) & _in_constant_ring(values)
    if np.count_nonzero(is_constant) > _PAINTED * max(int(np.count_nonzero(judged)), _FEWEST):
        return True
    # Labels too small for that, or too few, are still repeated wherever no line parts them.
    pairs &= ~equal_to(values[..., 1:], float(values.min(where=~void, initial=values.max())))
    if np.count_nonzero(is_equal & pairs) < _REPEATED * np.count_nonzero(pairs) / 2:
        return False
    _, labels, counts = np.unique(values[..., :-1][pairs], return_inverse=True, return_counts=True)
    shares = np.bincount(labels, is_equal[pairs]) / counts
    return len(shares) > 2 and quantile(shares) > _REPEATED


def falls_inside_areas(tiles: Tiles, value: float, density: float) -> bool:
    """Whether a value of a painted picture lies in its areas, as impulses do, or only between."""
    is_inside = _in_constant_ring(tiles.values) & ~equal_to(tiles.values[:, :-2, 1:-1], value)
    is_inside &= ~tiles.void[:, 1:-1, 1:-1]
    hits = np.count_nonzero(is_inside & equal_to(tiles.values[:, 1:-1, 1:-1], value))
    return bool(hits > _LEAST_INSIDE * density * np.count_nonzero(is_inside))


def _in_constant_ring(values: NDArray[Any]) -> Mask:
    """Whether a pixel's eight neighbours are equal. The result lacks a border of one."""
    height, width = (side - 2 for side in values.shape[1:])
    first, *others = (
        values[:, y : y + height, x : x + width] for y, x in np.ndindex(3, 3) if (y, x) != (1, 1)
    )
    return np.asarray(np.logical_and.reduce([other == first for other in others]))
