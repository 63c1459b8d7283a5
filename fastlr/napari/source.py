"""The plugin's work on a layer's pixels. It runs in the background, and knows nothing of Qt."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from fastlr.api.denoising import denoise
from fastlr.api.inputs import checked_inputs
from fastlr.api.joint_axis import JointAxis, checked_joint
from fastlr.api.labelled import unlabelled
from fastlr.kernels.simd.parallel import thread_count
from fastlr.methods.choice import choose
from fastlr.methods.scene import Run
from fastlr.noise.model import NoiseModel
from fastlr.pipeline.plan import Box
from fastlr.pipeline.resolve import Survey
from fastlr.pipeline.restoration import Treatment
from fastlr.pipeline.window import Window

Advance = Callable[[float], None]

# The values, counting channels and neighbouring frames, that two cores denoise in under a second.
PREVIEW_VALUES = {"balanced": 700_000, "fast": 2_000_000, "best": 200_000}
_MARGIN, _NEIGHBOURS = 16, 2  # pixels and frames on each side of a preview


class Settings(NamedTuple):
    preset: str
    strength: float
    grain: float
    joint_axis: JointAxis


class Finding(NamedTuple):
    noise: NoiseModel
    joint_axis: int | None


class Source:
    """One resolution of a layer, with the axes (any axes of frames, row, column[, RGB or RGBA])."""

    def __init__(self, data: Any, is_rgb: bool) -> None:
        data = unlabelled(data, None, None, None)[0]
        self._is_lazy = not isinstance(data, np.ndarray)
        self._pixels = da.asarray(data) if self._is_lazy else data
        self._colours = self._pixels[..., :3] if is_rgb else self._pixels
        self._channel_axis = -1 if is_rgb else None
        self._surveys: dict[JointAxis, Survey] = {}

    def finding(self, joint_axis: JointAxis) -> Finding:
        """The noise of most frames."""
        survey = self._survey(joint_axis)
        return Finding(survey.noise((), Run()), survey.comparison.axis)

    def preview(
        self, visible: Box, settings: Settings, advance: Advance
    ) -> tuple[NDArray[Any], Box, Finding]:
        """The middle of `visible`, a box of one frame, denoised, and the box that this fills."""
        survey, run = self._survey(settings.joint_axis), Run(thread_count(None), advance)
        axis, plan = survey.comparison.axis, survey.plan
        depth = 1 if axis is None else 1 + 2 * _NEIGHBOURS
        box = _middle(visible, PREVIEW_VALUES[settings.preset] // (depth * plan.channels))
        halos = [_NEIGHBOURS * (a == axis) for a in range(len(box) - 2)] + [_MARGIN] * 2
        read = tuple(
            slice(max(part.start - halo, 0), min(part.stop + halo, cuts.length))
            for part, halo, cuts in zip(box, halos, plan.cuts, strict=True)
        )
        block, frame = survey.fetch(read), tuple(part.start for part in box[:-2])
        starts = [part.start - outer.start for part, outer in zip(box, read, strict=True)]
        place, top, left = sum(starts[:-2]), *starts[-2:]
        noise = survey.noise([frame], run).of_frame(block.frames[place])
        treatment = Treatment(
            choose(preset=settings.preset), self._pixels.dtype, settings.strength, settings.grain
        )
        height, width = (part.stop - part.start for part in box[-2:])
        planes = treatment(block, noise, run)[place, :, top : top + height, left : left + width]
        result = np.moveaxis(planes, 0, -1) if self._channel_axis else planes[0]
        result = self._with_alpha(result[(None,) * len(frame)], box)
        return np.asarray(result), box, Finding(noise, axis)

    def denoised(self, settings: Settings, advance: Advance) -> Any:
        """All of it, lazily if it is lazy."""
        options: dict[str, Any] = {"channel_axis": self._channel_axis, "progress": advance}
        return self._with_alpha(denoise(self._colours, **settings._asdict(), **options), ())

    def removed(self, denoised: Any) -> Any:
        kept = denoised[..., :3] if self._channel_axis else denoised
        return np.subtract(self._colours, kept, dtype=np.result_type(kept.dtype, np.float32))

    def _with_alpha(self, colours: Any, box: Box) -> Any:
        if self._pixels.shape == self._colours.shape:
            return colours
        return np.concatenate([colours, self._pixels[(*box, ..., slice(3, None))]], -1)

    def _survey(self, joint_axis: JointAxis) -> Survey:
        if joint_axis not in self._surveys:
            image, axis = self._colours, self._channel_axis
            layers, hints = checked_inputs(image, None, "auto", None, axis, self._is_lazy)
            window, joint = Window.whole(layers), checked_joint(image, joint_axis, axis)
            self._surveys[joint_axis] = Survey(
                window.plan, lambda box: window.block(box).copied(), hints, joint
            )
        return self._surveys[joint_axis]


def _middle(box: Box, most_pixels: int) -> Box:
    sides = [part.stop - part.start for part in box[-2:]]
    longest = max(math.isqrt(most_pixels), most_pixels // min(sides))
    cuts = [max(side - longest, 0) for side in sides]
    parts = (
        slice(part.start + cut // 2, part.stop - (cut - cut // 2))
        for part, cut in zip(box[-2:], cuts, strict=True)
    )
    return *box[:-2], *parts
