"""White spots and cosmic rays of any width: what lights up one frame of a still series.

So does a real event. But that came through the optics, and has soft edges or the outline of
something that the other frames show, or else it travels from frame to frame.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from fastlr.transforms.neighbourhoods import Floats, Mask

_CORE, _RIM = 7.0, 4.0  # mean and least height over both neighbours, in units of the noise
_MOVED = 5.0  # a change that noise gives one pixel in 20,000
_MOST_MOVED = 0.005  # share of the pixels in a series that counts as still
_NEAR, _MOST_MOVED_NEAR = 33, 2.5  # the same around a spot: a square's side, and pixels in it
# The steepest step from pixel to pixel, as a share of the height. A Gaussian spot has at most 0.71
# if it is sampled as Nyquist asks (a standard deviation of 0.9), and 0.45 at 1.5.
_SHARP, _SHARP_AMONG_IMPULSES = 0.75, 0.55
_OUTLINED = 3.0  # standard errors by which the other frames must show a spot's outline
_FAINTEST_OUTLINE = 0.05  # and the share of its own edge
_FARTHEST = 48  # pixels that an object may travel in a frame
_ALIKE = 2.0  # factor within which its light stays
_MOST_RIVALS = 2  # spots like it nearby; among more, three line up by chance
_SQUARE = np.ones((3, 3), bool)


class _Spots(NamedTuple):
    """The connected areas of a frame that are far brighter than both of its neighbours."""

    pixels: tuple[NDArray[np.intp], ...]  # rows and columns
    labels: NDArray[np.intp]  # the spot that each of those belongs to
    places: NDArray[np.float64]  # (spot, 2)
    light: NDArray[np.float64]
    is_foreign: Mask  # by its looks


def passing_spots(planes: Floats, missing: Mask, has_impulses: bool) -> Mask:
    """The spots in (frames, rows, columns), in units of the noise. Takes three frames or more."""
    found, count = np.zeros(planes.shape, bool), len(planes)
    sharp, spots = _SHARP_AMONG_IMPULSES if has_impulses else _SHARP, {}
    for frame in range(count if count > 2 else 0):
        first = min(max(frame - 1, 0), count - 3)
        order = [frame, *(other for other in range(first, first + 3) if other != frame)]
        if own := _spots(planes[order], missing[order], sharp):
            spots[frame] = own
    for frame in spots:
        if frame - 1 in spots and frame + 1 in spots:
            _clear_travellers(*(spots[frame + step] for step in (-1, 0, 1)))
    for frame, own in spots.items():
        found[frame][own.pixels] = own.is_foreign[own.labels]
        if own.is_foreign.any():  # with the rim that is lost in the noise
            found[frame] = ndimage.maximum_filter(found[frame], 3)
    return found & ~missing


def _spots(planes: Floats, missing: Mask, sharp: float) -> _Spots | None:
    """The spots of the first of three frames."""
    plane, before, after = planes
    if missing[1:].any():
        before, after = np.where(missing[1], after, before), np.where(missing[2], before, after)
    height = plane - np.maximum(before, after)
    height[missing[1] & missing[2]] = 0
    if not np.any((height > _CORE) & ~missing[0]):
        return None
    lower, upper = np.minimum(before, after), np.maximum(before, after)
    # Motion parts the two darker values of three, and a white spot does not.
    moved = (np.abs(np.minimum(plane, upper) - lower) > _MOVED) & ~missing[0]
    if moved.mean() > _MOST_MOVED:
        return None
    areas, count = ndimage.label(height > _RIM, _SQUARE)
    rows, columns = pixels = np.nonzero(areas)
    labels, heights = areas[pixels] - 1, height[pixels]

    def total(values: NDArray[np.generic]) -> NDArray[np.float64]:
        return np.asarray(np.bincount(labels, values, count))  # type: ignore[arg-type]

    def greatest(values: Floats) -> Floats:
        result = np.zeros(count, np.float32)
        np.maximum.at(result, labels, values)
        return result

    steepest, (sides, edge, outline, motion) = np.zeros(count), np.zeros((4, count))
    for down, across in ((0, 1), (1, 0), (0, -1), (-1, 0)):
        beside = (rows + down).clip(0, len(plane) - 1), (columns + across).clip(0, len(plane.T) - 1)
        is_edge, step = areas[beside] == 0, heights - height[beside]
        steepest = np.maximum(steepest, greatest(step))
        sides, edge = sides + total(is_edge), edge + total(step * is_edge)
        outline += total(is_edge * sum(other[pixels] - other[beside] for other in planes[1:]) / 2)
        motion += total(is_edge * np.square(before[beside] - after[beside]) / 2)
    light = total(heights)
    is_foreign = (light > _CORE * np.bincount(labels)) & (steepest > sharp * greatest(heights) + 1)
    is_foreign &= outline < np.maximum(_OUTLINED * np.sqrt(2 * sides), _FAINTEST_OUTLINE * edge)
    is_foreign &= motion < sides + _RIM * np.sqrt(2 * sides)  # the chi-square of a still rim
    near = ndimage.uniform_filter(moved.astype(np.float32), _NEAR, mode="constant") * _NEAR**2
    is_foreign &= greatest(near[pixels]) < _MOST_MOVED_NEAR
    places = np.stack([total(axis * heights) / light for axis in pixels], axis=1)
    return _Spots(pixels, labels, places, light, is_foreign)


def _clear_travellers(before: _Spots, own: _Spots, after: _Spots) -> None:
    """Keep what shows in three frames at even steps along a line, where chance would not."""
    tree = KDTree(after.places)
    for i, near in enumerate(KDTree(before.places).query_ball_point(own.places, _FARTHEST)):
        alike = [j for j in near if 1 / _ALIKE < before.light[j] / own.light[i] < _ALIKE]
        for j in alike if len(alike) <= _MOST_RIVALS else ():
            step = own.places[i] - before.places[j]
            miss, k = tree.query(own.places[i] + step)
            lights = before.light[j], own.light[i], after.light[k]
            if miss < 1.5 + np.hypot(*step) / 4 and max(lights) < _ALIKE * min(lights):
                before.is_foreign[j] = own.is_foreign[i] = after.is_foreign[k] = False
