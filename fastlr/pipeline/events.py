"""Giving back the height that shrinkage takes from small events of one frame."""

import numpy as np
import scipy

from fastlr.methods.scene import Scene
from fastlr.transforms.neighbourhoods import Floats

_FOOT = 1.0  # of an event over both neighbouring frames, in units of the noise
_SIGNIFICANT = 6.0  # standard errors of its mean height: shrinkage leaves no such noise
_AROUND, _STILL = 11, 0.3  # in a square of this side, those two frames differ by less on average
_SMALL = 16  # pixels: an event of this size is all edge, and gets half of each pixel's own loss


def restore_heights(result: Floats, scene: Scene) -> None:
    """Shift the upper half of each event in `result` to the mean that `scene` has there."""
    frames, channels = result.shape[:2]
    for frame, channel in np.ndindex(frames if frames > 2 and scene.sigma == 1 else 0, channels):
        first = min(max(frame - 1, 0), frames - 3)
        before, after = (result[f, channel] for f in range(first, first + 3) if f != frame)
        own = result[frame, channel]
        change = own - (before + after) / 2
        height = np.abs(change)
        is_raised = height > _FOOT
        if is_raised.any():
            is_raised &= scipy.ndimage.uniform_filter(np.abs(before - after), _AROUND) < _STILL
        if scene.missing is not None:
            is_raised &= ~scene.missing[frame, channel]
        if not is_raised.any():
            continue
        areas, count = scipy.ndimage.label(is_raised)
        pixels = np.nonzero(is_raised)
        labels, peaks = areas[pixels], np.zeros(count + 1, np.float32)
        np.maximum.at(peaks, labels, height[pixels])
        is_upper = height[pixels] > peaks[labels] / 2
        pixels, labels = tuple(axis[is_upper] for axis in pixels), labels[is_upper]
        lost = scene.planes[frame, channel][pixels] - own[pixels]
        sizes, light, sums = (np.bincount(labels, w)[labels] for w in (None, change[pixels], lost))
        step = (sums + _SMALL * lost) / (sizes + _SMALL)
        own[pixels] += step * (np.abs(light) > _SIGNIFICANT * np.sqrt(sizes))
