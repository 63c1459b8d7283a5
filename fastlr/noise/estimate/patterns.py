"""Regularities in a channel's exact values, which tell what made them."""

from statistics import NormalDist

import numpy as np

from fastlr.noise.estimate.sample import Tiles
from fastlr.transforms.neighbourhoods import Floats, Mask, among, box_sum, framed, quantile

_FEWEST = 50  # pixels or pairs: a share of them is then known to about a fifth
# The mean of |a - b| / (a + b) for two pulses of a photomultiplier is 0.17 or more. On a picture,
# that needs noise of nearly a third of the signal.
_PULSE_SCATTER = 0.17
_GAP, _EMPTY = 0.25, 0.55  # the lowest part of the pulses' mean, and how empty it must be
_LEAST_SCATTERED = 0.1  # share of the other pixels that touch the pile
_PAINTED = 0.15  # share of constant 3×3 squares; noise of three steps leaves 1e-8
_LINE_STEP = 3  # odd, so that both kinds of a mosaic's lines are read
_MOSAIC = 0.6  # noise and pictures differ more at two pixels than at one, never this much less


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
    unlit = float(near[beside].mean()) / 8
    if np.count_nonzero(is_between) < _EMPTY * (unlit - 1 / 8) ** 2 * np.count_nonzero(beside):
        return False
    darkest = beside & (near >= np.median(near[beside]))  # where pulses come one at a time
    heights, normal = distance[darkest], NormalDist()
    cut = normal.inv_cdf(min(float(near[darkest].mean()) / 8, 0.95))
    mean = normal.pdf(cut) / (1 - normal.cdf(cut)) - cut  # of clipped noise, in its sigma
    expected = (normal.cdf(cut + _GAP * mean) - normal.cdf(cut)) / (1 - normal.cdf(cut))
    lowest = _GAP * float(heights.mean())
    return lowest > step and bool(np.mean(heights < lowest + step / 2) < _EMPTY * expected)


def is_painted(tiles: Tiles, exact_values: tuple[float, ...]) -> bool:
    """Whether many areas are exactly constant, at many levels, as in a map of labels."""
    values, void = tiles
    if min(values.shape[1:]) < 3:
        return False
    centres = values[:, 1:-1, 1:-1]
    judged = ~void[:, 1:-1, 1:-1] & ~among(centres, exact_values)
    is_constant = judged.copy()
    for row, column in np.ndindex(3, 3):
        is_constant &= (
            values[:, row:, column:][:, : centres.shape[1], : centres.shape[2]] == centres
        )
    return bool(
        np.count_nonzero(is_constant) > _PAINTED * max(int(np.count_nonzero(judged)), _FEWEST)
    )


def is_mosaic(tiles: Tiles) -> bool:
    """Whether alternate pixels are of different kinds, as under a camera's colour filters."""
    if min(tiles.values.shape[1:]) < 4:
        return False
    with np.errstate(all="ignore"):
        for axis in (1, 2):
            values, void = (layer.swapaxes(1, axis)[:, ::_LINE_STEP] for layer in tiles)
            along = np.where(void, np.nan, values.astype(float))
            sizes = [np.abs(along[..., lag:] - along[..., :-lag]) for lag in (1, 2)]
            near, far = (size[np.isfinite(size)] for size in sizes)
            if min(len(near), len(far)) > _FEWEST and quantile(far) < _MOSAIC * quantile(near):
                return True
    return False
