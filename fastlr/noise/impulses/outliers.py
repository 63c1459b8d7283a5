"""Impulses of any value: pixels that stand out more sharply than optics allow.

All values here are in units of the noise.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from fastlr.kernels.filters.scans import mark_rough
from fastlr.transforms.neighbourhoods import (
    Floats,
    Mask,
    box_sum,
    framed,
    interpolated,
    median_of_nine,
)

WINGS = 0.2  # a star two pixels wide has 0.33 or more
DENSE = 0.01  # from this density on, outliers touch each other by chance
_WIDESPREAD = 1e-3
_OUTLIER_LIKELIHOOD = 0.2  # of any one error, against the likeliest error of a good pixel

# The more outliers there are, the less evidence each one needs: by the logarithm of their density,
# the least height and the allowance for noise in the wings.
_DECADES = -5.0, -4.0, -3.0, -2.0
_THRESHOLDS = 6.5, 5.5, 4.5, 3.7
_DOUBTS = 0.7, 0.5, 0.1, -0.2

_ROWS, _COLUMNS = np.divmod(np.arange(25), 5) - np.array(2)  # of a pixel's 5×5 window
_RING = np.maximum(abs(_ROWS), abs(_COLUMNS))
_CENTRE, _CORNERS, _INNER, _OUTER = 12, [6, 8, 16, 18], _RING == 1, _RING == 2
_PAIRS = np.array([[11, 7, 6, 8], [13, 17, 18, 16]])  # across, down and both diagonals
_NEAREST = _PAIRS[:, :2].ravel()
_TOUCHES = np.maximum(*(abs(a[_INNER, None] - a[_OUTER]) for a in (_ROWS, _COLUMNS))) == 1
_NEARLY = 0.4  # of a spike's height: a stroke of the same ink has half
_FAR_TALLER = 4.0  # than a dot: no letter is, even with smoothed edges
_FLANK = 1.5  # times a pixel: so tall a neighbour is judged first
_ROUGH = 3.5  # three standard deviations of the roughness of noise
_CROWD_REACH, _CROWD = 5, 5  # more such pixels within reach than a star or a few outliers make
_BATCH = 1 << 15


class _Peaks(NamedTuple):
    """Pixels that differ from their surroundings. Pits are turned upside down."""

    windows: Floats  # (peak, 25), above the median of the window
    height: Floats  # above the diagonal neighbours
    wings: Floats  # the same for the nearest neighbours, along the axis where they are lower
    spread: Floats  # the standard deviation of the surroundings, at least the noise's


def find_outliers(pixels: Floats, missing: Mask, density: float, wings: float) -> Mask:
    """Find outliers among `pixels`, whose `missing` ones are filled in, expecting `density`."""
    if density >= DENSE:
        sources = _sources(_mirrored(pixels), _rough(pixels, 2.5) & ~missing, wings)
        return _dense(pixels, missing | sources, density)
    found = spikes(pixels, missing, density, wings)
    found[found] = ~are_crowded(pixels, found)
    if found.any():  # a tall one hides a lower one beside it
        is_apart = box_sum(framed(found, 1)) == found
        found |= spikes(interpolated(pixels, found), missing | is_apart, density, wings)
    return found


def spikes(pixels: Floats, missing: Mask, density: float, wings: float) -> Mask:
    """Up to three pixels that stand out from their surroundings, and have no wings."""
    threshold, doubt = (
        float(np.interp(np.log10(density + 1e-9), _DECADES, row)) for row in (_THRESHOLDS, _DOUBTS)
    )
    seeds = _rough(pixels, threshold - 0.5) & ~missing
    if not seeds.any():
        return seeds
    around = _mirrored(pixels)
    found = np.zeros(around.shape, bool)
    for places in _batches(seeds):
        peaks = _peaks(around, places)
        found.ravel()[places] = _is_sharp(peaks, threshold, wings, doubt) & _is_isolated(peaks)
    return found[..., 2:-2, 2:-2]


def roughness(pixels: Floats) -> Floats:
    """How far each pixel lies above the mean of the nearest four."""
    return pixels - _cross_mean(_mirrored(pixels))


def widespread_density(pixels: Floats, missing: Mask, wings: float) -> float:
    """A first density of outliers. Those in only a part of the picture are likely its detail."""
    found = spikes(pixels, missing, _WIDESPREAD, wings)
    if not found.any():
        return 0.0
    for axis in (-1, -2):
        found = np.logical_or.reduceat(found, np.arange(0, found.shape[axis], 8), axis)
    parts = np.array_split(found.ravel(), 8)
    return float(np.median([part.mean() for part in parts if part.size])) / 64


def _dense(pixels: Floats, exempt: Mask, density: float) -> Mask:
    """Weigh each pixel's chance of being an outlier, given neighbours cleaned by their chances."""
    error = pixels - median_of_nine(framed(pixels, 1, "reflect"))
    chance = ((np.abs(error) > 3) & ~exempt).astype(np.float32)
    odds = np.float32(_OUTLIER_LIKELIHOOD * density / (1 - min(density, 0.6))) * ~exempt
    for _ in range(4):
        cleaned = _mirrored(pixels - chance * error)
        error = pixels - _cross_mean(cleaned)
        weight = 1.02 - chance
        spread = _around(weight * np.abs(error)) / _around(weight)
        spread = np.maximum(spread, 1.15)
        # Errors of good pixels follow Student's t with 7 degrees of freedom.
        rarity = np.minimum(1 + np.square(error / spread) / 7, 1e4)
        ratio = odds * spread * np.square(np.square(rarity))
        chance = ratio / (1 + ratio)
    return chance > 0.5


def _around(values: Floats) -> Floats:
    """Sums over a 5×5 tent without its centre."""
    return box_sum(box_sum(framed(values, 2))) - 8.999 * values


def _sources(around: Floats, seeds: Mask, wings: float) -> Mask:
    """Stars and straight lines through `seeds`, with their flanks."""
    found = np.zeros(around.shape, bool)
    for places in _batches(seeds):
        windows = _peaks(around, places).windows
        height = windows[:, _CENTRE]
        line = windows[:, np.concatenate([_PAIRS, 2 * _PAIRS - _CENTRE]).ravel()].T
        is_line = line.reshape(4, 4, -1).min(axis=0).max(axis=0) > np.maximum(0.4 * height, 2)
        base = np.sort(windows[:, _OUTER])[:, 10]
        lowest = windows[:, _NEAREST].min(axis=1)
        is_star = lowest - base > np.maximum(0.6 * wings * (height - base), 1.5)
        kept = (is_line | is_star) & (height > 2)
        near = windows[kept]
        flanks = (
            (_RING <= 1)
            & (near < 1.5 * height[kept, None])
            & (near > -0.5 * height[kept, None] - 2)
        )
        found.ravel()[(places[kept, None] + _offsets(around))[flanks]] = True
    return found[..., 2:-2, 2:-2]


def wing_limit(pixels: Floats, missing: Mask) -> float:
    """`WINGS`, or less where the image's own point sources are sharper than two pixels."""
    for places in _batches(_rough(pixels, 5) & ~missing)[:1]:
        peaks = _peaks(_mirrored(pixels), places)
        tall = peaks.windows[:, _CENTRE] >= peaks.windows.max(axis=1)
        tall &= peaks.height > 7 * peaks.spread
        shares = (peaks.wings / np.maximum(peaks.height, 1))[tall]
        windows = peaks.windows[tall]
        lowest = windows[:, _NEAREST].min(axis=1) - np.median(windows[:, _OUTER], axis=1)
        # Either most peaks have wings, or some have them clearly and on all four sides.
        is_round = (shares > 0.04) & (lowest > 2)
        if len(shares) >= 5 and np.median(shares) > 0.06:
            is_round = shares > 0.02
        if np.count_nonzero(is_round) >= max(4, len(shares) / 60):
            return min(WINGS, 0.6 * float(np.quantile(shares[is_round], 0.15)))
    return WINGS


def _mirrored(pixels: Floats) -> Floats:
    return framed(pixels, 2, "reflect")


def _rough(pixels: Floats, threshold: float) -> Mask:
    """Pixels that are `threshold` off the mean of their nearest neighbours."""
    rough = np.zeros(pixels.shape, bool)
    if min(pixels.shape[-2:]) < 3:
        return rough
    mark_rough(pixels.ravel(), pixels.shape[-1], np.float32(threshold), rough.ravel())
    for marks, plane in ((rough, pixels), (rough.swapaxes(-1, -2), pixels.swapaxes(-1, -2))):
        marks[..., [0, -1]] = np.abs(plane[..., [0, -1]] - plane[..., [1, -2]]) > 1.2 * threshold
    return rough


def _cross_mean(around: Floats) -> Floats:
    mean = around[..., 1:-3, 2:-2] + around[..., 3:-1, 2:-2]
    mean += around[..., 2:-2, 1:-3]
    mean += around[..., 2:-2, 3:-1]
    mean *= 0.25
    return mean


def _batches(seeds: Mask) -> list[NDArray[np.intp]]:
    places = np.flatnonzero(framed(seeds, 2))
    return [places[start : start + _BATCH] for start in range(0, len(places), _BATCH)]


def _offsets(around: Floats) -> NDArray[np.intp]:
    return np.asarray(_ROWS * around.shape[-1] + _COLUMNS)


def _peaks(around: Floats, places: NDArray[np.intp]) -> _Peaks:
    windows = around.ravel()[places[:, None] + _offsets(around)]
    ranked = np.sort(windows)
    spread = np.maximum((ranked[:, 18] - ranked[:, 6]) / 1.3, 1)
    median = np.sort(windows[:, _RING <= 1])[:, 4]
    windows -= median[:, None]
    windows *= np.sign(windows[:, _CENTRE, None])
    a, b, c, d = windows[:, _CORNERS].T
    base = (
        np.maximum(np.minimum(a, b), np.minimum(c, d))
        + np.minimum(np.maximum(a, b), np.maximum(c, d))
    ) / 2
    across, down = (windows[:, one] + windows[:, other] for one, other in _PAIRS.T[:2])
    return _Peaks(windows, windows[:, _CENTRE] - base, np.minimum(across, down) / 2 - base, spread)


def _is_sharp(peaks: _Peaks, threshold: float, wings: float, doubt: float) -> Mask:
    height = np.minimum(peaks.height, peaks.windows[:, _CENTRE])
    return (height > threshold * peaks.spread) & (peaks.wings + doubt < wings * peaks.height)


def _is_isolated(peaks: _Peaks) -> Mask:
    """Whether a peak is one of at most three pixels, and so no part of a line, edge or star."""
    high = peaks.windows > 0.4 * peaks.windows[:, _CENTRE, None]
    inner = high[:, _INNER]
    goes_on = ((inner @ _TOUCHES) & high[:, _OUTER]).any(axis=1)
    is_flank = peaks.windows[:, _NEAREST].max(axis=1) > _FLANK * peaks.windows[:, _CENTRE]
    return (inner.sum(axis=1) <= 2) & ~goes_on & ~is_flank


def are_crowded(pixels: Floats, found: Mask) -> Mask:
    """Whether the picture is nearly as sharp close to each `found` pixel, as it is in text."""
    if not found.any():
        return found[found]
    heights, side = framed(roughness(pixels), _CROWD_REACH), 2 * _CROWD_REACH + 1
    windows = sliding_window_view(heights, (side, side), axis=(-2, -1))[found]
    windows = windows * np.sign(windows[:, _CROWD_REACH, _CROWD_REACH, None, None])
    own = windows[:, _CROWD_REACH, _CROWD_REACH, None, None]
    is_alike = (windows > np.maximum(_NEARLY * own, _ROUGH)) & (windows < _FAR_TALLER * own)
    return np.asarray(np.count_nonzero(is_alike, axis=(1, 2)) > _CROWD)


def is_smooth(pixels: Floats, missing: Mask) -> bool:
    """Whether no pixel stands out enough to be worth a closer look."""
    return not (_rough(pixels, _THRESHOLDS[1]) & ~missing).any()
