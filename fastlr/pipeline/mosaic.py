"""Restoring a colour mosaic: its colour at half resolution, then its brightness at full.

The four planes alone are undersampled, so their fine detail looks like noise and goes with it.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastlr.methods.scene import Run, Scene
from fastlr.noise.model import ChannelGroup
from fastlr.transforms.mosaic import colour_pattern, interleaved, planes_of
from fastlr.transforms.neighbourhoods import Floats
from fastlr.transforms.removal import within_noise

# The mean of a 2×2 cell, then what alternates across, down and both ways.
_COMPONENTS = np.kron([[1, 1], [1, -1]], [[1, 1], [1, -1]]) / 2
_COLOURS = ChannelGroup((0, 1, 2, 3), tuple(map(tuple, _COMPONENTS.tolist())))
_GREY = ChannelGroup((0,))
_COLOUR_WORK = 0.4
_MOST_REMOVED = 1.45  # the local energy of unit noise, three standard errors up

Restore = Callable[[Scene, ChannelGroup, Run], Floats]


def restore_mosaic(scene: Scene, restore: Restore, is_grey_only: bool, run: Run) -> Floats:
    """`scene` has one channel. `is_grey_only` is for a method that takes no more."""
    if min(scene.planes.shape[2:]) < 2:
        return restore(scene, _GREY, run)
    planes = planes_of(scene.planes[:, 0])
    missing = None if scene.missing is None else planes_of(scene.missing[:, 0])
    parts = [np.s_[:, c : c + 1] for c in range(4)] if is_grey_only else [np.s_[:]]
    group, mixing = (_GREY, None) if is_grey_only else (_COLOURS, _COMPONENTS.astype(np.float32))
    for part in parts:
        holes = None if missing is None else missing[part].copy()
        own = replace(scene, planes=planes[part].copy(), missing=holes, mixing=mixing)
        planes[part] = restore(own, group, run.part(_COLOUR_WORK / len(parts)))
    colour = colour_pattern(interleaved(planes[:, None], scene.planes.shape))
    grey = replace(scene, planes=scene.planes - colour)
    restored = restore(grey, _GREY, run.part(1 - _COLOUR_WORK)) + colour
    return within_noise(restored, scene.planes, scene.missing, _MOST_REMOVED)
