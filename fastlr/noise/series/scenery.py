"""Which sharp spots could belong to the scene, as a lamp, a flash or a caption does.

Sharpness gives radiation away only behind optics that blur. All values are in units of the noise.
"""

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from fastlr.transforms.neighbourhoods import Floats, Mask

_WIDE = 3.5  # pixels across: specks and tracks are narrower
_GAP = 9  # pixels; the letters of a caption lie closer
_ONE_INK = 0.3  # of their height: by how much the tops of thin letters may fall short
_ACROSS, _ALONG = 6, 3  # pixels over which an edge is measured
_CLEAR = 5.0  # the height of an edge whose steepness is more than noise
_FEWEST_EDGE_PIXELS = 20
_SHARPEST = 0.9  # quantile of the edges: the others may be out of focus
_STEEP = 0.42  # an edge's steepest step over its height, under a Gaussian blur of 0.9 pixels
_STEP_NOISE = 0.7  # the standard deviation of such a step
_BRIGHTER = 0.5  # of the scene's range: how far a lamp may outshine it
_NEVER_TOO_BRIGHT = 14.0  # twice the height of the faintest white spot


def could_be_scenery(
    areas: NDArray[np.intp], tops: Floats, heights: Floats, scene: Floats, missing: Mask,
    is_displayed: bool,
) -> Mask:  # fmt: skip
    """For each of the `areas`, numbered from 1, which reach `tops` at `heights` above `scene`.

    `is_displayed` says that the values were fitted to a screen, so that any brightness is likely.
    """
    pixels = np.nonzero(areas)
    labels = areas[pixels] - 1
    is_wide = _widths(pixels, labels) > _WIDE
    if not is_wide.any() or missing.all():
        return np.zeros_like(is_wide)
    nearby, count = scipy.ndimage.label(scipy.ndimage.maximum_filter(areas > 0, _GAP))
    groups, highest = np.zeros(len(tops), np.intp), np.full(count + 1, -np.inf)
    groups[labels] = nearby[pixels]
    np.maximum.at(highest, groups, tops)
    is_letter = is_wide & (highest[groups] - tops < _ONE_INK * heights)
    is_real = np.bincount(groups, is_letter, count + 1) > 1
    if _is_sharp(scene, missing):
        darkest, brightest = scene[~missing].min(), scene[~missing].max()
        limit = brightest + max(_BRIGHTER * (brightest - darkest), _NEVER_TOO_BRIGHT)
        is_real[groups[is_wide & (is_displayed | (tops < limit))]] = True
    return np.asarray(is_real[groups])


def _widths(pixels: tuple[NDArray[np.intp], ...], labels: NDArray[np.intp]) -> NDArray[np.float64]:
    """The shorter side of the rectangle that has each area's second moments."""
    sizes = np.bincount(labels)
    y, x = (axis - (np.bincount(labels, axis) / sizes)[labels] for axis in pixels)
    yy, xx, xy = (np.bincount(labels, each) / sizes for each in (y * y, x * x, x * y))
    return np.asarray(np.sqrt(12 * ((yy + xx) / 2 - np.hypot((yy - xx) / 2, xy)) + 1))


def _is_sharp(scene: Floats, missing: Mask) -> bool:
    """Whether it has steep edges. Stars and hot pixels are no edges: they fall again at once."""
    found, known = [], np.where(missing, np.nan, scene)
    for plane in (known, known.T) if min(scene.shape) >= _ACROSS else ():
        lines = sliding_window_view(plane, _ALONG, axis=0).mean(axis=-1)
        rises = lines[:, _ACROSS - 1 :] - lines[:, : 1 - _ACROSS]
        is_edge = np.abs(rises) > _CLEAR
        steps = np.diff(sliding_window_view(lines, _ACROSS, axis=1)[is_edge])
        steps *= np.sign(rises[is_edge, None])
        middle = steps[:, _ACROSS // 2 - 1]
        shares = (middle - _STEP_NOISE) / np.abs(steps).sum(axis=1)
        found.append(shares[middle == steps.max(axis=1)])
    steepness = np.concatenate([[], *found])
    return len(steepness) >= _FEWEST_EDGE_PIXELS and bool(
        np.quantile(steepness, _SHARPEST) > _STEEP
    )
