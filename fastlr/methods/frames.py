"""A scene's frames as the engine takes them, and a first guess for their missing pixels."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from fastlr.kernels.filters.fill import fill_holes
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.scene import Scene

_WIDE_HOLE = 5  # pixels; narrower ones are filled as well from their own frame
_FARTHEST = 4  # frames from which a hole is filled


def in_one_plane(planes: NDArray[Any]) -> NDArray[Any]:
    """(frames, channels, rows, columns) as (channels, frames * rows, columns)."""
    return planes.swapaxes(0, 1).reshape(planes.shape[1], -1, planes.shape[3])


def by_frame(planes: NDArray[Any], frames: int) -> NDArray[Any]:
    """The inverse of `in_one_plane`."""
    return planes.reshape(len(planes), frames, -1, planes.shape[2]).swapaxes(0, 1)


def first_guess(scene: Scene, threads: int) -> Floats:
    """The planes with narrow holes filled from their own frame, and wide ones from the nearest."""
    planes, missing = scene.planes, scene.missing
    if missing is None:
        return planes
    if len(planes) == 1:
        return fill_holes(planes[0], missing[0], threads)[None]
    filled, wide = planes.copy(), np.zeros_like(missing)
    for frame in np.flatnonzero(missing.any(axis=(1, 2, 3))):
        filled[frame] = fill_holes(planes[frame], missing[frame], threads)
        if np.count_nonzero(missing[frame]) >= _WIDE_HOLE**2:
            wide[frame] = scipy.ndimage.grey_opening(missing[frame], (1, _WIDE_HOLE, _WIDE_HOLE))
    for frame in np.flatnonzero(wide.any(axis=(1, 2, 3))):
        total, count = np.zeros((2, *planes.shape[1:]), np.float32)
        for others in (range(frame - 1, -1, -1), range(frame + 1, len(planes))):
            wanted = np.ones(total.shape, bool)
            for other in others[:_FARTHEST]:
                taken = wanted & ~wide[other]
                total, count, wanted = total + taken * filled[other], count + taken, wanted & ~taken
                if not (wanted & wide[frame]).any():
                    break
        guess = total / np.maximum(count, 1)
        # What differs from those frames around a hole goes on smoothly inside it.
        guess += fill_holes(planes[frame] - guess, missing[frame] | (count == 0), threads)
        np.copyto(filled[frame], guess, where=wide[frame] & (count > 0))
    return filled
