"""A limit on white noise, from the gaps in a subject that leaves no patch flat, such as print.

In a line of pixels, the even ones show where the subject is smooth, and the odd ones between them
show the noise there. White noise in the two is independent, so the choice favours no low values.
"""

import numpy as np

from fastlr.noise.estimate.sample import Tiles
from fastlr.noise.model import ChannelNoise
from fastlr.transforms.neighbourhoods import Floats, among, quantile
from fastlr.transforms.stabiliser import Stabiliser

_LINE = 7  # pixels
_CELL = 10  # each has its own gaps, so that an area without noise does not speak for the rest
_SMOOTHEST = 12  # one in so many of a cell's lines is a gap
_FEWEST = 24  # gaps: the sigma is then known to a fifth
_SHARE, _BEND = 0.7, 1.036 * 6**0.5  # so many second differences of unit noise are below this
_OVERRULED = 1.5  # times the sigma in the gaps: pure noise seldom gives more than 1.1


def within_gaps(noise: ChannelNoise, tiles: Tiles) -> ChannelNoise:
    """White `noise`, scaled down if the subject has gaps all over that are far quieter."""
    stabiliser = Stabiliser(noise)
    if stabiliser.sigma < 1:
        return noise
    exact = *noise.exact_values, *noise.fill_values, *dict(noise.impulse_values)
    is_void = tiles.void | among(tiles.values, exact)
    pixels = np.where(is_void, np.float32(np.nan), stabiliser.forward(tiles.values))
    factor = min(_in_gaps(pixels), _in_gaps(pixels.swapaxes(1, 2)))
    factor = max(factor, noise.step / noise.sigma / 2)  # fainter noise is lost in the rounding
    return noise if factor * _OVERRULED > 1 else noise.scaled(factor)


def _in_gaps(pixels: Floats) -> float:
    """The sigma in the gaps along the rows, or 1 if they are no quieter than the other lines."""
    if pixels.shape[2] < _LINE:
        return 1.0
    bends = np.abs(pixels[..., 4:] - 2 * pixels[..., 2:-2] + pixels[..., :-4])
    odd = _by_cell(bends[..., 1:-1])
    even = _by_cell(bends[..., :-2] + bends[..., 2:]) + 0 * odd
    count = even.shape[1] // _SMOOTHEST
    smoothest = np.argpartition(even, count)[:, :count]
    gaps = np.take_along_axis(odd + 0 * even, smoothest, 1)
    gaps = gaps[np.isfinite(gaps)]
    if len(gaps) < _FEWEST:
        return 1.0
    quiet, usual = quantile(gaps, _SHARE), quantile(odd[np.isfinite(even)], _SHARE)
    # Noise with long tails, as of sparse photons, has a narrow core everywhere.
    return quiet / _BEND if quiet * _OVERRULED < usual else 1.0


def _by_cell(planes: Floats) -> Floats:
    """(cell, value), without what is left over. The cells of a strip are longer."""
    count, height, width = planes.shape
    rows = min(height, max(_CELL, _CELL**2 // width))
    columns = min(width, _CELL**2 // rows)
    whole = planes[:, : height - height % rows, : width - width % columns]
    cells = whole.reshape(count, -1, rows, width // columns, columns).swapaxes(2, 3)
    return cells.reshape(-1, rows * columns)
