"""Telling a camera's colour mosaic from a grey picture."""

import numpy as np

from fastlr.noise.estimate.sample import Sample
from fastlr.transforms.neighbourhoods import Doubles, quantile

_FEWEST = 50  # pairs of pixels
_LINE_STEP = 3  # odd, so that both kinds of a mosaic's lines are read
_MOSAIC = 0.6  # noise and pictures differ more at two pixels than at one, never this much less
_BY_CHANCE = 4.5  # standard errors of a majority: 1 in 150,000
_LEAST_MAJORITY = 0.15  # of a tile's cells
_CHEQUERED_SHARE = 0.1  # of the tiles: the others may be dark or clipped


def is_mosaic(sample: Sample) -> bool:
    """Whether the alternate pixels of one channel are of different kinds."""
    [(values, void)] = sample.channels()
    if min(values.shape[1:]) < 4:
        return False
    with np.errstate(all="ignore"):
        tiles = np.where(void, np.nan, values.astype(float))
        if _differs_by_turns(tiles) or _differs_by_turns(tiles.swapaxes(1, 2)):
            return True
        chequers = _alternation(np.diff(np.diff(tiles, axis=1))[:, ::2])
        columns, rows = (_alternation(np.diff(t[:, ::2], 2)) for t in (tiles, tiles.swapaxes(1, 2)))
    by_chance = _BY_CHANCE / (tiles[0].size / 4) ** 0.5
    if np.mean(np.abs(chequers) > max(_LEAST_MAJORITY, by_chance)) > _CHEQUERED_SHARE:
        return True

    # In dim light it takes all tiles together. Green makes chequers; red against blue makes
    # stripes both ways, where a sensor's readout makes them one way.
    y, x = (1 - 2 * (sample.places[:, 1:] % 2)).T
    stripes = min(abs(np.mean(y * rows)), abs(np.mean(x * columns)))
    return bool(max(abs(np.mean(y * x * chequers)), stripes) > by_chance / len(tiles) ** 0.5)


def _differs_by_turns(tiles: Doubles) -> bool:
    lines = tiles[:, ::_LINE_STEP]
    sizes = [np.abs(lines[..., lag:] - lines[..., :-lag]) for lag in (1, 2)]
    near, far = (size[np.isfinite(size)] for size in sizes)
    return min(len(near), len(far)) > _FEWEST and quantile(far) < _MOSAIC * quantile(near)


def _alternation(differences: Doubles) -> Doubles:
    """For each tile, from -1 to 1: how much more often even columns are positive than odd ones."""
    signs = np.nan_to_num(np.sign(differences))
    return np.asarray((signs[..., :-1:2] - signs[..., 1::2]).mean(axis=(1, 2)) / 2)
