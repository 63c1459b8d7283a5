"""Impulses of any value: pixels that stand out more sharply than optics allow.

All values here are in units of the noise. The sharpest star that must stay is a Gaussian two
pixels wide at half height: its nearest neighbours have 1/2 of its height, and the diagonal 1/4.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlr.kernels.filters.scans import mark_rough
from fastlr.transforms.neighbourhoods import (
    Floats,
    Mask,
    box_sum,
    framed,
    interpolated,
    quantile,
    windows_at,
)

WINGS = 0.2  # above the diagonal neighbours, that star's have 1/3 of its height
DENSE = 0.01  # from this density on, outliers touch each other by chance
SIGNIFICANT = 2.0  # noise exceeds it in one pixel of 44

# The more outliers there are, the less evidence each one needs. By the logarithm of their density:
# a least height that noise reaches in a fiftieth as many pixels or fewer, and the allowance for
# noise in the wings, of up to one standard error.
_DECADES = -5.0, -4.0, -3.0, -2.0
_THRESHOLDS = 6.5, 5.5, 4.5, 3.7
_DOUBTS = 0.7, 0.5, 0.1, -0.2
_WIDESPREAD = 1e-3  # the density that a first look expects
_CELL, _PARTS = 8, 8  # its outliers count once in a cell of this side, and in most parts
_MEAN_OF_FOUR = 0.5  # the noise in it, by which a height and a roughness may differ
_AT_BORDER = 1.2  # a difference of two pixels has about so much more noise than a roughness

_ROWS, _COLUMNS = np.divmod(np.arange(25), 5) - np.array(2)  # of a pixel's 5×5 window
RING = np.maximum(abs(_ROWS), abs(_COLUMNS))
CENTRE, _CORNERS, _INNER, OUTER = 12, [6, 8, 16, 18], RING == 1, RING == 2
PAIRS = np.array([[11, 7, 6, 8], [13, 17, 18, 16]])  # across, down and both diagonals
NEAREST = PAIRS[:, :2].ravel()
_TOUCHES = np.maximum(*(abs(a[_INNER, None] - a[OUTER]) for a in (_ROWS, _COLUMNS))) == 1
_QUARTILES = 1.3  # between the 7th and the 19th of 25 values of unit Gaussian noise
_MOST_PIXELS = 3  # of one outlier: four can be a star between pixels
NEARLY = 0.4  # of a spike's height: a stroke of the same ink has half
_FAR_TALLER = 4.0  # than a dot: no letter is, even with smoothed edges
FLANK = 1.5  # times a pixel: so tall a neighbour is judged first
_ROUGH = 3.5  # three standard deviations of the roughness of noise
_CROWD_REACH, _CROWD = 5, 5  # more such pixels within reach than a star or a few outliers make
_BATCH = 1 << 13

# For telling sharp stars by their wings. On a peak of _TALL, those have a standard error of 0.1.
_TALL, _TALL_ROUGHNESS = 7.0, 5.0
_FAINT_WINGS, _CLEAR_WINGS, _USUAL_WINGS = 0.02, 0.04, 0.06  # stars 0.85 to 1 pixel wide have these
_FEWEST_STARS, _RAREST_STARS = 4, 1 / 60  # chance seldom puts SIGNIFICANT noise all round a peak
_SHARPEST_STARS = 0.15  # share of them: those that lie on a pixel's centre
MARGIN_TO_STARS = 0.6  # as `WINGS` is to 1/3


class Peaks(NamedTuple):
    """Pixels that differ from their surroundings. Pits are turned upside down."""

    places: NDArray[np.intp]  # (peak, 25): the flat index of each pixel of its window
    windows: Floats  # their values, above the median of the middle nine
    height: Floats  # above the diagonal neighbours
    wings: Floats  # the same for the nearest neighbours, along the axis where they are lower
    spread: Floats  # the standard deviation of the surroundings, at least the noise's

    @classmethod
    def at(cls, pixels: Floats, seeds: NDArray[np.intp]) -> "Peaks":
        places = windows_at(pixels.shape, seeds, 2).reshape(len(seeds), -1)
        windows = pixels.take(places)
        ranked = np.sort(windows)
        spread = np.maximum((ranked[:, 18] - ranked[:, 6]) / _QUARTILES, 1)
        windows -= np.sort(windows[:, RING <= 1])[:, 4, None]
        windows *= np.sign(windows[:, CENTRE, None])
        a, b, c, d = windows[:, _CORNERS].T
        base = (
            np.maximum(np.minimum(a, b), np.minimum(c, d))
            + np.minimum(np.maximum(a, b), np.maximum(c, d))
        ) / 2
        across, down = (windows[:, one] + windows[:, other] for one, other in PAIRS.T[:2])
        wings = np.minimum(across, down) / 2 - base
        return cls(places, windows, windows[:, CENTRE] - base, wings, spread)

    def are_sharp(self, threshold: float, wings: float, doubt: float) -> Mask:
        height = np.minimum(self.height, self.windows[:, CENTRE])
        return (height > threshold * self.spread) & (self.wings + doubt < wings * self.height)

    def are_isolated(self) -> Mask:
        """Whether a peak is one of very few pixels, and so no part of a line, edge or star."""
        high = self.windows > NEARLY * self.windows[:, CENTRE, None]
        inner = high[:, _INNER]
        goes_on = ((inner @ _TOUCHES) & high[:, OUTER]).any(axis=1)
        is_flank = self.windows[:, NEAREST].max(axis=1) > FLANK * self.windows[:, CENTRE]
        return (inner.sum(axis=1) < _MOST_PIXELS) & ~goes_on & ~is_flank


def sparse_outliers(pixels: Floats, missing: Mask, density: float, wings: float) -> Mask:
    """The spikes that stand alone. The `missing` ones of `pixels` are filled in."""
    found = spikes(pixels, missing, density, wings)
    if found.any():
        found[found] = ~are_crowded(pixels, found)
    if found.any():  # a tall one hides a lower one beside it
        is_apart = box_sum(framed(found, 1)) == found
        found |= spikes(_filled(pixels, found), missing | is_apart, density, wings)
    return found


def _filled(pixels: Floats, holes: Mask) -> Floats:
    """As `interpolated`, for so few `holes` that only their windows are worth a look."""
    seeds, filled = np.flatnonzero(holes), pixels.copy()
    places = windows_at(pixels.shape, seeds, 2)
    filled.ravel()[seeds] = interpolated(pixels.take(places), holes.take(places))[:, 2, 2]
    return filled


def spikes(pixels: Floats, missing: Mask, density: float, wings: float) -> Mask:
    """Up to three pixels that stand out from their surroundings, and have no wings."""
    threshold, doubt = _limits(density)
    found = np.zeros(pixels.shape, bool)
    for seeds in batches(rough(pixels, threshold - _MEAN_OF_FOUR) & ~missing):
        peaks = Peaks.at(pixels, seeds)
        found.ravel()[seeds] = peaks.are_sharp(threshold, wings, doubt) & peaks.are_isolated()
    return found


def _limits(density: float) -> list[float]:
    decade = np.log10(density + 1e-9)
    return [float(np.interp(decade, _DECADES, row)) for row in (_THRESHOLDS, _DOUBTS)]


def roughness(pixels: Floats) -> Floats:
    """How far each pixel lies above the mean of the nearest four."""
    return pixels - cross_mean(framed(pixels, 1, "reflect"))


def cross_mean(values: Floats) -> Floats:
    """Means of the nearest four pixels. The result lacks a border of one."""
    mean = values[..., :-2, 1:-1] + values[..., 2:, 1:-1]
    mean += values[..., 1:-1, :-2]
    mean += values[..., 1:-1, 2:]
    mean *= 0.25
    return mean


def widespread_density(pixels: Floats, missing: Mask, wings: float) -> float:
    """A first density of outliers. Those in only a part of the picture are likely its detail."""
    found = spikes(pixels, missing, _WIDESPREAD, wings)
    if not found.any():
        return 0.0
    for axis in (-1, -2):
        found = np.logical_or.reduceat(found, np.arange(0, found.shape[axis], _CELL), axis)
    parts = np.array_split(found.ravel(), _PARTS)
    return float(np.median([part.mean() for part in parts if part.size])) / _CELL**2


def wing_limit(pixels: Floats, missing: Mask) -> float:
    """`WINGS`, or less where the image's own point sources are sharper than two pixels."""
    for seeds in batches(rough(pixels, _TALL_ROUGHNESS) & ~missing)[:1]:
        peaks = Peaks.at(pixels, seeds)
        tall = peaks.windows[:, CENTRE] >= peaks.windows.max(axis=1)
        tall &= peaks.height > _TALL * peaks.spread
        shares = (peaks.wings / np.maximum(peaks.height, 1))[tall]
        if len(shares) < _FEWEST_STARS:
            break
        windows = peaks.windows[tall]
        lowest = windows[:, NEAREST].min(axis=1) - np.median(windows[:, OUTER], axis=1)
        # Either most peaks have wings, or some have them clearly and on all four sides.
        is_round = (shares > _CLEAR_WINGS) & (lowest > SIGNIFICANT)
        if len(shares) > _FEWEST_STARS and np.median(shares) > _USUAL_WINGS:
            is_round = shares > _FAINT_WINGS
        if np.count_nonzero(is_round) >= max(_FEWEST_STARS, _RAREST_STARS * len(shares)):
            return min(WINGS, MARGIN_TO_STARS * quantile(shares[is_round], _SHARPEST_STARS))
    return WINGS


def rough(pixels: Floats, threshold: float) -> Mask:
    """Pixels that are `threshold` off the mean of their nearest neighbours."""
    found = np.zeros(pixels.shape, bool)
    if min(pixels.shape[-2:]) < 3:
        return found
    mark_rough(pixels.ravel(), pixels.shape[-1], np.float32(threshold), found.ravel())
    for marks, plane in ((found, pixels), (found.swapaxes(-1, -2), pixels.swapaxes(-1, -2))):
        for edge, inside in ((0, 1), (-1, -2)):
            step = np.abs(plane[..., edge] - plane[..., inside])
            marks[..., edge] = step > _AT_BORDER * threshold
    return found


def batches(seeds: Mask) -> list[NDArray[np.intp]]:
    """The flat indices of `seeds`, in parts whose windows take little memory."""
    places = np.flatnonzero(seeds)
    return [places[start : start + _BATCH] for start in range(0, len(places), _BATCH)]


def are_crowded(pixels: Floats, found: Mask) -> Mask:
    """Whether the picture is nearly as sharp close to each `found` pixel, as it is in text."""
    answers = [np.zeros(0, bool)]
    for seeds in batches(found):
        places = windows_at(pixels.shape, seeds, _CROWD_REACH + 1)
        around = pixels.take(places)
        windows = around[:, 1:-1, 1:-1] - cross_mean(around)
        windows *= np.sign(windows[:, _CROWD_REACH, _CROWD_REACH, None, None])
        own = windows[:, _CROWD_REACH, _CROWD_REACH, None, None]
        is_alike = (windows > np.maximum(NEARLY * own, _ROUGH)) & (windows < _FAR_TALLER * own)
        answers.append(np.count_nonzero(is_alike, axis=(1, 2)) > _CROWD)
    return np.concatenate(answers)


def is_smooth(pixels: Floats, missing: Mask) -> bool:
    """Whether no pixel stands out enough to be worth a closer look."""
    return not (rough(pixels, _THRESHOLDS[1]) & ~missing).any()
