"""Refining the shipped stages for stacks on a user's own series."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlr.api.denoising import denoise
from fastlr.api.inputs import checked_inputs
from fastlr.api.joint_axis import JointAxis, checked_joint
from fastlr.common.arrays import as_frames
from fastlr.methods.osc.model import OscModel, shipped_stack_stages
from fastlr.methods.osc.staged import ALGORITHM
from fastlr.methods.scene import Run
from fastlr.noise.model import NoiseModel
from fastlr.pipeline.resolve import resolve
from fastlr.pipeline.restoration import prepare
from fastlr.pipeline.scales import at_scale
from fastlr.pipeline.window import Layers, Window
from fastlr.training.descent import descend
from fastlr.training.stack_corpus import SIDE, Clip, random_stack_holes

_FEWEST_FRAMES, _MOST_FRAMES = 4, 12  # of a clip; the deepest patches have four
_RATE = 0.001


class Series(NamedTuple):
    """Frames of (channels, height, width) that are denoised together, in the user's units."""

    noisy: NDArray[Any]
    clean: NDArray[Any]
    noise: NoiseModel

    def rows(self, part: slice) -> "Series":
        return Series(self.noisy[:, :, part], self.clean[:, :, part], self.noise)


def series_in(
    noisy: NDArray[Any], clean: NDArray[Any], sigma: Any, channel_axis: int | None,
    joint_axis: JointAxis,
) -> list[Series]:  # fmt: skip
    """The series along the axis that `denoise` would join, if any."""
    layers, hints = checked_inputs(noisy, sigma, "auto", None, channel_axis, lazily=False)
    window, joint = Window.whole(layers), checked_joint(noisy, joint_axis, channel_axis)
    noise, comparison = resolve(window.plan, window.block, hints, joint, Run())
    if comparison.axis is None:
        return []
    noise = replace(noise, frames=(), frame_shape=())
    y, x = (
        np.moveaxis(as_frames(each, channel_axis), comparison.axis, -4) for each in (noisy, clean)
    )
    return [Series(y[index], x[index], noise) for index in np.ndindex(y.shape[:-4])]


def with_stack_stages(
    model: OscModel, parts: Sequence[tuple[Series, Series]], fresh_noise: bool, steps: int,
    rng: np.random.Generator, run: Run,
) -> OscModel:  # fmt: skip
    """`model` with refined stages for stacks, or with the shipped ones if they do better.

    `parts` holds, for each series, what is trained on and what is held out.
    """
    shipped = replace(model, stack_stages=shipped_stack_stages(model.preset))
    examples = [example for trained, _ in parts for example in _examples(trained)]
    if not examples:
        run.advance(1)
        return shipped
    start = OscModel(shipped.stack_stages, model.preset)
    fitted = descend(start, _clips(examples, fresh_noise, rng), steps, _RATE, run)

    def error(candidate: OscModel) -> float:
        apply = partial(denoise, config=candidate.config, channel_axis=1, joint_axis=0, dtype=float)
        results = ((apply(y, noise, workers=run.threads), x) for _, (y, x, noise) in parts)
        return sum(np.log(np.mean(np.square(result - x)) + 1e-300) for result, x in results)

    return min(shipped, replace(model, stack_stages=fitted.stages), key=error)


def _examples(series: Series) -> Iterator[Clip]:
    """Whole scenes, as the stages will get them."""
    window = Window.whole(Layers(series.noisy), joint_axis=0)
    clean = window._replace(layers=Layers(series.clean))
    for region in window.plan.regions(window.plan.whole):
        box = tuple(span.own for span in region)
        values = clean.block(box).layers.values
        for scene, group, planes, *_ in prepare(window.block(box), series.noise, ALGORITHM):
            frames, _, *sides = shape = scene.planes.shape
            if scene.sigma and frames >= _FEWEST_FRAMES and min(sides) >= SIDE:
                target = np.reshape([p.alike(values[place]) for place, p in planes.items()], shape)
                # The model cannot, and should not, learn an offset between the two.
                observed = True if scene.missing is None else ~scene.missing
                offset = np.mean(scene.planes - target, (0, 2, 3), keepdims=True, where=observed)
                scene, unit = at_scale(scene, group, 1)
                yield Clip(scene, (target + offset) / unit)


def _clips(examples: Sequence[Clip], fresh_noise: bool, rng: np.random.Generator) -> Iterator[Clip]:
    sizes = np.array([example.clean.size for example in examples])
    while True:
        example = examples[rng.choice(len(examples), p=sizes / sizes.sum())]
        scene, shape = example.scene, example.clean.shape
        lengths = min(shape[0], _MOST_FRAMES), shape[1], SIDE, SIDE
        starts = rng.integers(np.subtract(shape, lengths) + 1)
        box = tuple(map(slice, starts, starts + lengths))
        clean = example.clean[box]
        if fresh_noise:
            noisy = clean + rng.standard_normal(clean.shape, np.float32)
            missing = random_stack_holes(clean.shape, rng)
        else:
            noisy = np.ascontiguousarray(scene.planes[box])
            missing = None if scene.missing is None else scene.missing[box]
        yield Clip(replace(scene, planes=noisy, missing=missing), clean)
