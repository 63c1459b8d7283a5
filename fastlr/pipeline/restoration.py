"""Denoising one block: prepare its scenes, let a method restore them, and finish its planes."""

import itertools
import math
import numbers
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlr.common.errors import ParameterError
from fastlr.common.threads import in_order
from fastlr.methods.method import Algorithm, Method
from fastlr.methods.scene import Run, Scene
from fastlr.noise.model import ChannelGroup, ChannelNoise, NoiseModel
from fastlr.pipeline.plane import Plane
from fastlr.pipeline.scales import restore_in_scales
from fastlr.pipeline.window import Block
from fastlr.transforms.neighbourhoods import Floats, Mask

_FULL_SCALES = (1.0, 255.0, 4095.0, 65535.0)
_WEAKEST, _STRONGEST = 1e-3, 100.0  # strengths; a weaker one removes nothing


class Prepared(NamedTuple):
    """Channels of a block that are denoised together."""

    scene: Scene
    group: ChannelGroup
    planes: dict[tuple[int, int], Plane]  # by frame and channel in the block, in the scene's order


@dataclass(frozen=True)
class Treatment:
    """All that a user chose about the result. Calling it restores a block."""

    method: Method
    dtype: np.dtype[Any]
    strength: float = 1.0
    grain: float = 0.0

    def __post_init__(self) -> None:
        for name, most in (("strength", _STRONGEST), ("grain", 1)):
            value = getattr(self, name)
            if isinstance(value, bool) or not (
                isinstance(value, numbers.Real) and 0 <= float(value) <= most
            ):
                raise ParameterError.about(
                    name, f"must be a number from 0 to {most:g}, got {value!r}"
                )

    def __call__(self, block: Block, noise: NoiseModel, run: Run) -> NDArray[Any]:
        result = np.empty(block.layers.values.shape, self.dtype.newbyteorder("="))
        for scene, group, planes in prepare(block, noise, self.method.algorithm, run.threads):
            part = run.part(len(planes) / math.prod(result.shape[:2]))
            restored = self._restore(scene, group, next(iter(planes.values())), part)
            arguments = (
                (plane, own, float(self.grain), result.dtype)
                for plane, own in zip(planes.values(), itertools.chain(*restored), strict=True)
            )
            finished = in_order(Plane.finished, arguments, min(run.threads, len(planes)))
            for place, values in zip(planes, finished, strict=True):
                result[place] = values
        return result

    def _restore(self, scene: Scene, group: ChannelGroup, first: Plane, run: Run) -> Floats:
        if self.strength < _WEAKEST:
            return self.method.restore(replace(scene, sigma=0.0), run)
        if self.strength != 1:
            strength = np.float32(self.strength)
            sigma_255 = min(scene.sigma_255 * float(strength), 255.0)
            louder = replace(scene, planes=scene.planes / strength, sigma_255=sigma_255)
            return replace(self, strength=1)._restore(louder, group, first, run) * strength
        if self.method.algorithm.expects_plain_noise:
            return self.method.restore(scene, run)
        return restore_in_scales(scene, group, first.stabiliser.noise, self.method, run)


def prepare(
    block: Block, noise: NoiseModel, algorithm: Algorithm, threads: int = 1
) -> Iterator[Prepared]:
    """The scenes that `algorithm` gets of a block."""
    noise, is_plain = noise.of_frame(block.frames[0]), algorithm.expects_plain_noise
    groups = [ChannelGroup((c,)) for c in range(len(noise.channels))] if is_plain else noise.groups
    for group in groups:
        places = list(itertools.product(range(len(block.frames)), group.channels))
        arguments = ((block, place, noise.channels[place[1]], is_plain) for place in places)
        planes = list(in_order(Plane, arguments, min(threads, len(places))))
        missing = _stacked([plane.missing for plane in planes], len(block.frames))
        dtype = block.layers.values.dtype
        scene = Scene(
            _stacked([plane.pixels for plane in planes], len(block.frames)),
            missing if missing.any() else None,
            planes[0].stabiliser.sigma,
            float(np.mean([_sigma_255(noise.channels[c], dtype) for c in group.channels])),
            np.array(group.mixing, np.float32) if len(group.channels) > 1 else None,
        )
        yield Prepared(scene, group, dict(zip(places, planes, strict=True)))


def block_impulses(block: Block, noise: NoiseModel, run: Run) -> Mask:
    """The pixels that a `Treatment` takes for impulses."""
    found = np.empty(block.layers.values.shape, bool)
    for frame, channel in np.ndindex(found.shape[:2]):
        own = noise.of_frame(block.frames[frame]).channels[channel]
        found[frame, channel] = Plane(block, (frame, channel), own).impulses
    return found


def _stacked(planes: list[NDArray[Any]], frames: int) -> NDArray[Any]:
    stack = planes[0] if len(planes) == 1 else np.stack(planes)
    return stack.reshape(frames, -1, *stack.shape[-2:])


def _sigma_255(noise: ChannelNoise, dtype: np.dtype[Any]) -> float:
    """The noise on 0..255, taking the picture for one on a usual scale if it fills most of one."""
    if dtype.itemsize == 1:
        return min(noise.sigma, 255.0)
    span = max(noise.span - 4 * noise.sigma, noise.span / 2)
    usual = (scale for scale in _FULL_SCALES if 0.25 * scale < span < 1.3 * scale)
    return min(255 * (noise.sigma / (next(usual, span / 0.85) or 1.0)), 255.0)
