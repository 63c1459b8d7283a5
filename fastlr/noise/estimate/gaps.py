"""A limit on the noise, from the gaps in a subject that leaves no patch flat, such as print.

In a line of pixels, the even ones show where the subject is smooth, and the odd ones between them
show the noise there. White noise in the two is independent, so the choice favours no low values.
"""

import functools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastlr.noise.estimate.sample import Tiles
from fastlr.noise.model import ChannelNoise
from fastlr.transforms.neighbourhoods import Floats, quantile
from fastlr.transforms.stabiliser import Stabiliser

_LINE = 7  # pixels
_CELL = 10  # each has its own gaps, so that an area without noise does not speak for the rest
_SMOOTHEST = 12  # one in so many of a cell's lines is a gap
_FEWEST = 24  # gaps: the sigma is then known to a fifth
_SHARE, _BEND = 0.7, 1.036 * 6**0.5  # so many second differences of unit noise are below this
_OVERRULED = 1.5  # times the sigma in the gaps: pure noise seldom gives more than 1.1
# If the noise is correlated, the choice favours low values, by up to three times.
_SURELY_OVERRULED, _SURELY_QUIETER = 3.0, 5.0
_TAIL = 0.05  # of the lines, that are darker or brighter than the subject's two levels
_LEAST_PLATEAU = 0.04  # of the lines: in print, fewer lie wholly in the ink


def within_gaps(noise: ChannelNoise, tiles: Tiles, is_white: bool = True) -> ChannelNoise:
    """`noise`, or less and white if the subject has gaps all over that are far quieter."""
    if Stabiliser(noise).sigma < 1:
        return noise
    exact = *noise.exact_values, *noise.fill_values, *dict(noise.impulse_values)
    tiles = tiles.without(exact)
    if is_white and (less := _from_gaps(noise, noise, tiles, _OVERRULED, _OVERRULED)):
        return less
    if is_white and not noise.curve:
        return noise
    # Such a subject also passes for a spectrum, or for more noise at the levels of its edges.
    even = replace(noise, curve=(), gain=0.0, field=())
    return _from_gaps(even, noise, tiles, _SURELY_OVERRULED, _SURELY_QUIETER) or noise


def _from_gaps(
    noise: ChannelNoise, most: ChannelNoise, tiles: Tiles, overruled: float, quieter: float
) -> ChannelNoise | None:
    """If the gaps have so many times less than `noise`, and than the other lines."""
    stabiliser = Stabiliser(noise)
    pixels = np.where(tiles.void, np.float32(np.nan), stabiliser.forward(tiles.values))
    directions = (
        _Lines.of(each) for each in (pixels, pixels.swapaxes(1, 2)) if each.shape[2] >= _LINE
    )
    found = ((lines.in_gaps(quieter), lines) for lines in directions)
    factor, lines = min(found, key=lambda pair: pair[0], default=(1.0, None))
    least = noise.step / noise.sigma / 2  # fainter noise is lost in the rounding
    if lines is None or max(factor, least) * overruled > 1:
        return None
    knots = []
    for stable, own in lines.plateaus():
        level = noise.centre + stabiliser.unit * float(
            stabiliser.linear(np.array([stable], np.float32))[0]
        )
        knots.append((level, min(max(own, least) * noise.sigma_at(level), most.sigma_at(level))))
    if len(knots) < 2 or not min(sigma for _, sigma in knots):
        return noise.scaled(max(factor, least))
    sigma = math.hypot(knots[0][1], knots[1][1]) / 2**0.5
    return replace(noise, sigma=sigma, curve=tuple(knots), gain=0.0)


class _Lines(NamedTuple):
    """Lines along the rows, as (cell, line). All are NaN where a pixel is unknown."""

    roughness: Floats  # of the even pixels
    low: Floats  # the least of those
    high: Floats
    bend: Floats  # of the odd pixels

    @classmethod
    def of(cls, pixels: Floats) -> "_Lines":
        before, middle, after = pixels[..., :-4], pixels[..., 2:-2], pixels[..., 4:]
        bends = np.abs(before - 2 * middle + after)
        evens = before[..., :-2], middle[..., :-2], after[..., :-2], after[..., 2:]
        low, high = (functools.reduce(extreme, evens) for extreme in (np.minimum, np.maximum))
        roughness, bend = bends[..., :-2] + bends[..., 2:], bends[..., 1:-1]
        unknown = 0 * (roughness + bend)
        return cls(*(_by_cell(each + unknown) for each in (roughness, low, high, bend)))

    def in_gaps(self, quieter: float) -> float:
        """The sigma in the gaps, or 1 if they are not that much quieter than the other lines."""
        count = self.bend.shape[1] // _SMOOTHEST
        smoothest = np.argpartition(self.roughness, count)[:, :count]
        quiet = _sigma(np.take_along_axis(self.bend, smoothest, 1))
        # Noise with long tails, as of sparse photons, has a narrow core everywhere.
        return quiet if quiet * quieter < _sigma(self.bend) else 1.0

    def plateaus(self) -> Iterator[tuple[float, float]]:
        """The level and sigma of the dark and of the bright areas, if whole lines fit in them."""
        is_known = np.isfinite(self.bend)
        low, high, roughness, bend = (
            each[is_known] for each in (self.low, self.high, self.roughness, self.bend)
        )
        middle = (quantile(low, _TAIL) + quantile(high, 1 - _TAIL)) / 2
        for is_inside in (high < middle, low > middle):
            if np.count_nonzero(is_inside) > max(_LEAST_PLATEAU * len(bend), 2 * _FEWEST):
                is_flat = is_inside & (roughness <= quantile(roughness[is_inside]))
                yield quantile((low + high)[is_flat]) / 2, _sigma(bend[is_flat])


def _sigma(bends: Floats) -> float:
    known = bends[np.isfinite(bends)]
    return quantile(known, _SHARE) / _BEND if len(known) >= _FEWEST else math.inf


def _by_cell(planes: Floats) -> Floats:
    """(cell, value), without what is left over. The cells of a strip are longer."""
    count, height, width = planes.shape
    rows = min(height, max(_CELL, _CELL**2 // width))
    columns = min(width, _CELL**2 // rows)
    whole = planes[:, : height - height % rows, : width - width % columns]
    cells = whole.reshape(count, -1, rows, width // columns, columns).swapaxes(2, 3)
    return cells.reshape(-1, rows * columns)
