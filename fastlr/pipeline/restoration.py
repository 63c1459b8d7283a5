"""Denoising one block: prepare its scenes, let a method restore them, and finish its planes."""

import itertools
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
from fastlr.pipeline.events import restore_heights
from fastlr.pipeline.joining import LEAST_SHARED, MOST_SHARED
from fastlr.pipeline.mosaic import restore_mosaic
from fastlr.pipeline.patterns import Patterns
from fastlr.pipeline.plane import Plane
from fastlr.pipeline.runs import Frames, by_content, by_noise, mark_spots, originals, split_of
from fastlr.pipeline.scales import restore_in_scales
from fastlr.pipeline.stillness import Restore, restore_with_means
from fastlr.pipeline.window import Block
from fastlr.transforms.flux import pooled_shares
from fastlr.transforms.neighbourhoods import Floats, Mask

_FULL_SCALES = (1.0, 255.0, 4095.0, 65535.0)
_MANY_OUTLIERS = 1e-3  # share of the pixels, from which some touch and are missed
_WEAKEST, _STRONGEST = 1e-3, 100.0  # strengths; a weaker one removes nothing
_PAIRS = 8  # of frames, in which a run's shared noise is measured


class Prepared(NamedTuple):
    """Channels of a block that are denoised together."""

    scene: Scene
    group: ChannelGroup
    planes: dict[tuple[int, int], Plane]  # by frame and channel in the block, in the scene's order
    shared: float = 0.0  # the share of the noise's variance that neighbouring frames have in common


@dataclass(frozen=True)
class Treatment:
    """All that a user chose about the result. Calling it restores a block."""

    method: Method
    dtype: np.dtype[Any]
    strength: float = 1.0
    grain: float = 0.0
    impulses: bool | None = None  # as in `Hints`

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
        firsts = originals(block)
        scenes = prepare(block, noise, self.method.algorithm, run.threads, self.impulses)
        for prepared in scenes:
            planes = prepared.planes
            part = run.part(len(planes) / (len(set(firsts)) * result.shape[1]))
            restored = self._restore_prepared(prepared, part)
            shares = _pooled_shares(list(planes.values()), restored, run.threads)
            each = zip(planes.values(), itertools.chain(*restored), shares, strict=True)
            arguments = ((*own, float(self.grain), result.dtype) for own in each)
            finished = in_order(Plane.finished, arguments, min(run.threads, len(planes)))
            for place, values in zip(planes, finished, strict=True):
                result[place] = values
        return _with_repeats(result, firsts)

    def _restore_prepared(self, prepared: Prepared, run: Run) -> Floats:
        def restore(scene: Scene, group: ChannelGroup, part: Run) -> Floats:
            return self._restore_frames(prepared._replace(scene=scene, group=group), part)

        noise = next(iter(prepared.planes.values())).stabiliser.noise
        if len(prepared.group.channels) > 1 or not noise.is_mosaic:
            return self._restore_frames(prepared, run)
        return restore_mosaic(
            prepared.scene, restore, self.method.algorithm.expects_plain_noise, run
        )

    def _restore_frames(self, prepared: Prepared, run: Run) -> Floats:
        """Remove the frames' own noise across them, and then from each what they have in common."""
        scene, group, planes, shared = prepared
        first_frame = itertools.islice(itertools.cycle(planes.values()), scene.planes.shape[1])
        noises = [plane.counting_noise for plane in first_frame]  # a mosaic's colours have one
        patterns, restore = Patterns.of(scene), self._restorer(group)
        if shared < LEAST_SHARED:
            white = min(patterns.white, 2 * LEAST_SHARED)
            joined = restore_with_means(scene, restore, noises, white, run)
        else:
            own, common = self._restorer(group, 1 - shared), self._restorer(group, shared)
            joined = restore_with_means(scene, own, noises, 0.0, run.part(0.5))
            frames = (replace(scene, planes=frame[None], missing=None) for frame in joined)
            joined = np.concatenate([common(each, run.part(0.5 / len(joined))) for each in frames])
        restore_heights(joined, scene)
        return patterns.removed(joined, scene, restore, run.part(0))

    def _restorer(self, group: ChannelGroup, share: float = 1.0) -> Restore:
        """Removes that share of the noise's variance."""
        weaker = replace(self, strength=self.strength * share**0.5)
        return lambda scene, run: weaker._restore(scene, group, run)

    def _restore(self, scene: Scene, group: ChannelGroup, run: Run) -> Floats:
        if self.strength < _WEAKEST:
            return self.method.restore(replace(scene, sigma=0.0), run)
        if self.strength != 1:
            strength = np.float32(self.strength)
            sigma_255 = min(scene.sigma_255 * float(strength), 255.0)
            louder = replace(scene, planes=scene.planes / strength, sigma_255=sigma_255)
            return replace(self, strength=1)._restore(louder, group, run) * strength
        if self.method.algorithm.expects_plain_noise:
            return self.method.restore(scene, run)
        return restore_in_scales(scene, group, self.method, run)


def prepare(
    block: Block, noise: NoiseModel, algorithm: Algorithm, threads: int = 1,
    impulses: bool | None = None,
) -> Iterator[Prepared]:  # fmt: skip
    """The scenes that `algorithm` gets of a block. A repeated frame is in none."""
    dtype = block.layers.values.dtype
    for frames, group in _runs(block, noise, algorithm.expects_plain_noise, threads, impulses):
        shared = _shared_noise(frames, group)
        for run in [frames] if shared <= MOST_SHARED else ({n: frames[n]} for n in frames):
            planes = list(itertools.chain(*run.values()))
            missing = _stacked([plane.missing for plane in planes], len(run))
            noises = [plane.stabiliser.noise for plane in planes[: len(group.channels)]]
            scene = Scene(
                _stacked([plane.pixels for plane in planes], len(run)),
                missing if missing.any() else None,
                planes[0].stabiliser.sigma,
                float(np.mean([_sigma_255(each, dtype) for each in noises])),
                np.array(group.mixing, np.float32) if len(group.channels) > 1 else None,
                is_counted=any(each.gain for each in noises),
                has_outliers=any(each.outlier_density > _MANY_OUTLIERS for each in noises),
            )
            places = dict(zip(itertools.product(run, group.channels), planes, strict=True))
            yield Prepared(scene, group, places, shared if len(run) > 1 else 0.0)


def block_impulses(block: Block, noise: NoiseModel, run: Run, impulses: bool | None = None) -> Mask:
    """The pixels that a `Treatment` takes for impulses."""
    found = np.empty(block.layers.values.shape, bool)
    for frames, group in _runs(block, noise, False, run.threads, impulses):
        for frame, planes in frames.items():
            found[frame, list(group.channels)] = [plane.impulses for plane in planes]
    return _with_repeats(found, originals(block))


def _runs(
    block: Block, noise: NoiseModel, is_plain: bool, threads: int, impulses: bool | None
) -> Iterator[tuple[Frames, ChannelGroup]]:
    """The planes of a block, by the frames and channels that belong together."""
    for models in by_noise(block, noise):
        usual = next(iter(models.values()))
        alone = [ChannelGroup((c,)) for c in range(len(usual.channels))]
        for group in alone if is_plain else usual.groups:
            places = list(itertools.product(models, group.channels))
            arguments = ((block, (f, c), models[f].channels[c], is_plain) for f, c in places)
            planes = in_order(Plane, arguments, min(threads, len(places)))
            frames = {frame: [next(planes) for _ in group.channels] for frame in models}
            mark_spots(frames, impulses)
            yield from ((run, group) for run in by_content(frames, group))


def _shared_noise(frames: Frames, group: ChannelGroup) -> float:
    pairs = list(itertools.pairwise(frames.values()))
    chosen = pairs[:: -(-len(pairs) // _PAIRS) or 1]
    split = split_of(chosen, group)
    return split.shared if split else 0.0


def _pooled_shares(planes: list[Plane], restored: Floats, threads: int) -> list[Floats | None]:
    """For each plane of joined frames, its share of the light that they lost."""
    shares: list[Floats | None] = [None] * len(planes)
    frames, channels = restored.shape[:2]
    for c in range(channels):
        if frames > 1 and planes[c].stabiliser.has_losses:
            found = in_order(
                Plane.losses, zip(planes[c::channels], restored[:, c], strict=True), threads
            )
            shares[c::channels] = pooled_shares(np.stack(list(found)))
    return shares


def _with_repeats(frames: NDArray[Any], firsts: list[int]) -> NDArray[Any]:
    for frame, first in enumerate(firsts):
        if first != frame:
            frames[frame] = frames[first]
    return frames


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
