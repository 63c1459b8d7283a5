"""White spots and cosmic rays of any width: what lights up one frame of a still series.

So does a real event. But that came through the optics, and has soft edges or the outline of
something that the other frames show, or it travels from frame to frame, or it could be scenery.
"""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from fastlr.noise.series.scenery import could_be_scenery
from fastlr.transforms.neighbourhoods import Floats, Mask

_CORE, _RIM = 7.0, 4.0  # mean and least height over both neighbours, in units of the noise
_MOVED = 5.0  # a change that noise gives one pixel in 20,000
_MOST_MOVED = 0.005  # share of the pixels in a series that counts as still
_GLIMPSE = 5  # step between the rows in which that is judged
_NEAR, _MOST_MOVED_NEAR = 33, 0.015  # the same around a spot, in a square of this side
# The steepest step from pixel to pixel, as a share of the height. A Gaussian spot stays below these
# wherever it falls, if its standard deviation is at least 0.73, 0.85 and 2.5 pixels.
SHARP, SHARP_AMONG_OUTLIERS, SHARP_IF_TOLD = 0.85, 0.75, 0.25
_STEP_NOISE = 3.0  # about two standard deviations of such a step
_STILL_GAP = 1.2  # the mean square of `_gap` for noise alone
_OUTLINED = 3.0  # standard errors by which the other frames must show a spot's outline
_FAINTEST_OUTLINE = 0.05  # and the share of its own edge
_FARTHEST = 48  # pixels that an object may travel in a frame
_ALIKE = 2.0  # factor within which its light stays
_MOST_RIVALS = 2  # spots like it nearby; among more, three line up by chance
_FEWEST_HITS = 3  # spots that cannot be scenery, and so show that radiation falls
_SQUARE = np.ones((3, 3), bool)


class _Spots(NamedTuple):
    """The connected areas of a frame that are far brighter than both of its neighbours."""

    pixels: tuple[NDArray[np.intp], ...]  # rows and columns
    labels: NDArray[np.intp]  # the spot that each of those belongs to
    places: NDArray[np.float64]  # (spot, 2)
    light: NDArray[np.float64]
    is_foreign: Mask  # by its looks
    is_scenery: Mask  # unless radiation falls
    is_new: Mask  # not among the impulses that single frames showed


class Suspicion(NamedTuple):
    """What is known of a series beforehand."""

    sharp: float  # `SHARP`, or one of the two below it
    has_radiation: bool
    is_displayed: bool  # whether its values were fitted to a screen


def passing_spots(planes: Floats, missing: Mask, known: Suspicion) -> Mask:
    """The spots in (frames, rows, columns), in units of the noise. Takes three frames or more."""
    found, count = np.zeros(planes.shape, bool), len(planes)
    spots = {}
    for frame in range(count if count > 2 else 0):
        first = min(max(frame - 1, 0), count - 3)
        order = [frame, *(other for other in range(first, first + 3) if other != frame)]
        if own := _spots(planes[order], missing[order], known):
            spots[frame] = own
    for frame in spots:
        if frame - 1 in spots and frame + 1 in spots:
            _clear_travellers(*(spots[frame + step] for step in (-1, 0, 1)))
    # Radiation leaves many specks for each wide spot.
    hits, doubtful = (
        sum(np.sum(own.is_foreign & own.is_new & (own.is_scenery == x)) for own in spots.values())
        for x in (False, True)
    )
    for frame, own in spots.items():
        if hits < max(_FEWEST_HITS, doubtful):
            own.is_foreign[own.is_scenery] = False
        found[frame][own.pixels] = own.is_foreign[own.labels]
        if own.is_foreign.any():  # with the rim that is lost in the noise
            found[frame] = scipy.ndimage.maximum_filter(found[frame], 3)
    return found & ~missing


def _spots(planes: Floats, missing: Mask, known: Suspicion) -> _Spots | None:
    """The spots of the first of three frames."""
    moved = np.mean(_gap(planes[:, ::_GLIMPSE], missing[:, ::_GLIMPSE]) > _MOVED)
    if moved > _MOST_MOVED and known.sharp > SHARP_IF_TOLD:  # if told, a still place is enough
        return None
    plane, (before, after) = planes[0], _neighbours(planes, missing)
    height = plane - np.maximum(before, after)
    height[missing[1] & missing[2]] = 0
    if not np.any((height > _CORE) & ~missing[0]):
        return None
    areas, count = scipy.ndimage.label(height > _RIM, _SQUARE)
    rows, columns = pixels = np.nonzero(areas)
    scene, gap = np.minimum(before, after), _gap(planes, missing)  # free of the others' spots
    excess = plane - scene
    labels, heights = areas[pixels] - 1, excess[pixels]

    def total(values: NDArray[np.generic]) -> NDArray[np.float64]:
        return np.asarray(np.bincount(labels, values, count))  # type: ignore[arg-type]

    def greatest(values: Floats) -> Floats:
        result = np.full(count, -np.inf, np.float32)
        np.maximum.at(result, labels, values)
        return result

    steepest, (sides, edge, outline, motion) = np.zeros(count), np.zeros((4, count))
    for down, across in ((0, 1), (1, 0), (0, -1), (-1, 0)):
        beside = (rows + down).clip(0, len(plane) - 1), (columns + across).clip(0, len(plane.T) - 1)
        is_edge, step = areas[beside] == 0, heights - excess[beside]
        steepest = np.maximum(steepest, greatest(step))
        sides, edge = sides + total(is_edge), edge + total(step * is_edge)
        outline += total(is_edge * (scene[pixels] - scene[beside]))
        motion += total(is_edge * np.square(gap[beside]))
    light = total(heights)
    is_foreign = (total(height[pixels]) > _CORE * np.bincount(labels)) & (
        steepest > known.sharp * greatest(heights) + _STEP_NOISE
    )
    is_foreign &= outline < np.maximum(_OUTLINED * np.sqrt(2 * sides), _FAINTEST_OUTLINE * edge)
    is_foreign &= motion < _STILL_GAP * (sides + _RIM * np.sqrt(2 * sides))  # as a chi-square
    if is_foreign.any():
        near = scipy.ndimage.uniform_filter(
            (gap > _MOVED).astype(np.float32), _NEAR, mode="constant"
        )
        is_foreign &= greatest(near[pixels]) < _MOST_MOVED_NEAR
    places = np.stack([total(axis * heights) / light for axis in pixels], axis=1)
    is_scenery = np.zeros(count, bool)
    if is_foreign.any() and not known.has_radiation:
        tops, unseen = greatest(plane[pixels]), missing[1] & missing[2]
        is_scenery = could_be_scenery(
            areas, tops, greatest(heights), scene, unseen, known.is_displayed
        )
    return _Spots(
        pixels, labels, places, light, is_foreign, is_scenery, total(~missing[0][pixels]) > 0
    )


def _neighbours(planes: Floats, missing: Mask) -> tuple[Floats, Floats]:
    """The last two of three frames, each standing in for the other's holes."""
    _, before, after = planes
    if not missing[1:].any():
        return before, after
    return np.where(missing[1], after, before), np.where(missing[2], before, after)


def _gap(planes: Floats, missing: Mask) -> Floats:
    """Between the two darker values of three. Motion widens it, and a white spot does not."""
    before, after = _neighbours(planes, missing)
    gap = np.minimum(planes[0], np.maximum(before, after)) - np.minimum(before, after)
    return np.abs(gap) * ~(missing[0] | missing[1] & missing[2])


def _clear_travellers(before: _Spots, own: _Spots, after: _Spots) -> None:
    """Keep what shows in three frames at even steps along a line, where chance would not."""
    tree = scipy.spatial.KDTree(after.places)
    for i, near in enumerate(
        scipy.spatial.KDTree(before.places).query_ball_point(own.places, _FARTHEST)
    ):
        alike = [j for j in near if 1 / _ALIKE < before.light[j] / own.light[i] < _ALIKE]
        for j in alike if len(alike) <= _MOST_RIVALS else ():
            step = own.places[i] - before.places[j]
            miss, k = tree.query(own.places[i] + step)
            lights = before.light[j], own.light[i], after.light[k]
            if miss < 1.5 + np.hypot(*step) / 4 and max(lights) < _ALIKE * min(lights):
                before.is_foreign[j] = own.is_foreign[i] = after.is_foreign[k] = False
