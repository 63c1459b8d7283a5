"""What a method declares about itself, and running it on a scene of any shape."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlr.common.errors import ParameterError
from fastlr.methods.finisher.model import shipped_finisher
from fastlr.methods.scene import Run, Scene

_SMALLEST_SIDE = 32


def always(config: Any) -> bool:
    return True


def never(config: Any) -> bool:
    return False


@dataclass(frozen=True)
class Algorithm:
    """What a method can do. Each method's module has one, named ``ALGORITHM``.

    Attributes
    ----------
    restore
        Takes a scene, the preset, the config and a run, and returns planes of the scene's shape.
    config_class
        The class of its parameters.
    margin
        The context, in pixels, that a region of a larger image needs.
    joins_channels
        Whether it takes related channels together. Otherwise its scenes have one channel.
    joins_frames
        Tells from a config whether it takes neighbouring frames together. Otherwise its scenes
        have one frame.
    expects_plain_noise
        Whether it is an algorithm as printed, for white noise of one level. It then gets no
        transform, no finisher, no coarser scale and no correction of its result.
    finisher
        The name of its finisher, if not that of the preset.
    """

    restore: Callable[[Scene, str, Any, Run], NDArray[np.float32]]
    config_class: type
    margin: int
    joins_channels: bool = False
    joins_frames: Callable[[Any], bool] = never
    expects_plain_noise: bool = False
    finisher: str | None = None


@dataclass(frozen=True)
class Method:
    """An algorithm with its parameters."""

    algorithm: Algorithm
    preset: str
    config: Any

    def checked_joint_axis(self, joint_axis: int | str | None) -> int | str | None:
        """A user's `joint_axis`, of which "auto" is None if the method takes single frames."""
        if self.algorithm.joins_frames(self.config):
            return joint_axis
        if joint_axis is None or (isinstance(joint_axis, str) and joint_axis == "auto"):
            return None
        raise ParameterError(
            "{joint_axis} needs a method that joins frames. The published forms treat each frame "
            "alone, and so does a model that was not trained on stacks"
        )

    def restore(self, scene: Scene, run: Run) -> NDArray[np.float32]:
        """Return new planes without noise and with the missing pixels filled in."""
        places = self._places(scene)
        if len(places) == 1:
            return self._restore_part(scene, run)
        result, share = np.empty_like(scene.planes), run.part(1 / len(places))
        for place in places:
            result[place] = self._restore_part(_part(scene, place), share)
        return result

    def finished(self, scene: Scene, run: Run) -> NDArray[np.float32]:
        """`restore`, then the finisher, which gains nothing where frames were joined."""
        estimate = self.restore(scene, run)
        if len(estimate) > 1:
            return estimate
        finisher = shipped_finisher(self.algorithm.finisher or self.preset)
        return finisher.finish(scene, estimate, run.threads)

    def _places(self, scene: Scene) -> list[tuple[slice, slice]]:
        """The frames and channels of each part of a scene that the algorithm takes at once."""
        frames, channels = ([slice(i, i + 1) for i in range(n)] for n in scene.planes.shape[:2])
        if self.algorithm.joins_channels and scene.mixing is not None:
            channels = [slice(None)]
        if self.algorithm.joins_frames(self.config):
            frames = [slice(None)]
        return list(itertools.product(frames, channels))

    def _restore_part(self, scene: Scene, run: Run) -> NDArray[np.float32]:
        height, width = scene.planes.shape[2:]
        planes = self.algorithm.restore(_enlarged(scene), self.preset, self.config, run)
        return planes[..., :height, :width]


def _part(scene: Scene, place: tuple[slice, slice]) -> Scene:
    missing = None if scene.missing is None else scene.missing[place]
    part = replace(scene, planes=scene.planes[place], missing=missing)
    if part.planes.shape[1] == scene.planes.shape[1]:
        return part
    correlation = scene.correlation if scene.mixing is None else None
    return replace(
        part,
        mixing=None,
        traits=None,
        correlation=None if correlation is None else correlation[place[1]],
    )


def _enlarged(scene: Scene) -> Scene:
    """Extend a tiny scene with missing pixels until it holds enough patches."""
    lacking = [max(_SMALLEST_SIDE - side, 0) for side in scene.planes.shape[2:]]
    if not any(lacking):
        return scene
    padding = [(0, count) for count in (0, 0, *lacking)]
    missing = np.zeros(scene.planes.shape, bool) if scene.missing is None else scene.missing
    return replace(
        scene,
        planes=np.pad(scene.planes, padding, "symmetric"),
        missing=np.pad(missing, padding, constant_values=True),
    )
