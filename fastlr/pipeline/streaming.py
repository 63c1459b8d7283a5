"""The executor for files: a picture goes through slab by slab, with a model for each of its C."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastlr.common.threads import in_order, tasks_at_once
from fastlr.io.layout import channels_at, keeping_missing, map_parts, missing_in, parts
from fastlr.io.picture import Array, Index, Picture, remember_last
from fastlr.methods.scene import Run
from fastlr.noise.hints import Hints
from fastlr.noise.impulses.search import MARGIN
from fastlr.noise.model import NoiseModel
from fastlr.pipeline.memory import Work, fill
from fastlr.pipeline.plan import Box, Plan
from fastlr.pipeline.resolve import resolve
from fastlr.pipeline.restoration import Treatment, block_impulses
from fastlr.pipeline.window import Block, Layers, Window


@dataclass(frozen=True)
class Stream:
    """A picture, and what the user knows of its pixels.

    Attributes
    ----------
    bad
        The pixels (rows × columns) that are bad in every frame.
    sigmas
        A map of the noise: one frame of rows × columns, or a picture of the same layout.
    """

    picture: Picture
    bad: Array | None = None
    sigmas: Array | Picture | None = None

    @property
    def channels(self) -> int:
        """In each position along C."""
        return self.picture.length("S") - len(self.picture.alpha)

    def noise(self, hints: Sequence[Hints], run: Run) -> list[NoiseModel]:
        """The model of each position along C, which has its own `hints`."""
        picture, plan = self.picture, self._plan(0)
        read = remember_last(self._slabs)

        def fetch(channel: int, box: Box) -> Block:
            starts = iter(part.start for part in box)
            outer = picture.axes[: len(picture.outer_shape)]
            index = tuple(channel if axis == "C" else next(starts) for axis in outer)
            return self._window(index, read(index), channel, plan).block(box)

        return [
            resolve(plan, lambda box, c=channel: fetch(c, box), own, run)  # type: ignore[misc]
            for channel, own in enumerate(hints)
        ]

    def denoised(
        self, noise: Sequence[NoiseModel], treatment: Treatment, run: Run
    ) -> Iterator[Array]:
        """The slabs without their noise."""
        plan = self._plan(treatment.method.algorithm.margin)

        def denoise(index: Index, slabs: Layers, share: Run) -> Array:
            def part(values: Array, channel: int) -> Array:
                window = self._window(index, slabs, channel, plan)
                result = _filled(window, noise[channel], treatment, treatment.dtype, share)
                return keeping_missing(values, result.reshape(values.shape), self.bad)

            return map_parts(self.picture, index, slabs.values, part)

        outer = self.picture.outer_shape
        count, size = math.prod(outer), math.prod(self.picture.shape[len(outer) :])
        at_once = tasks_at_once(count, size, run.threads)
        share = run.part(1 / (count * len(channels_at(self.picture, outer))))
        share = replace(share, threads=run.threads // at_once)
        return in_order(denoise, ((i, self._slabs(i), share) for i in np.ndindex(outer)), at_once)

    def impulse_masks(self, noise: Sequence[NoiseModel]) -> Iterator[Array]:
        """The slabs as 255 where `denoised` replaces an impulse, and 0 elsewhere."""
        picture, plan = replace(self.picture, peak=None, premultiplied=False), self._plan(MARGIN)

        def masks(index: Index) -> Array:
            slabs = self._slabs(index)

            def part(values: Array, channel: int) -> Array:
                window = self._window(index, slabs, channel, plan)
                found = _filled(window, noise[channel], block_impulses, np.uint8, Run())
                return found.reshape(values.shape) * 255

            found = map_parts(picture, index, slabs.values, part)
            if picture.alpha:
                np.moveaxis(found, picture.sample_axis, 0)[list(picture.alpha)] = 0
            return found

        return map(masks, np.ndindex(picture.outer_shape))

    def _plan(self, margin: int) -> Plan:
        picture = self.picture
        frames = (
            n for n, axis in zip(picture.shape, picture.axes, strict=True) if axis not in "CYXS"
        )
        return Plan.of((*frames, self.channels, picture.length("Y"), picture.length("X")), margin)

    def _slabs(self, index: Index) -> Layers:
        sigmas = self.sigmas.read(index) if isinstance(self.sigmas, Picture) else None
        return Layers(self.picture.read(index), sigmas=sigmas)

    def _window(self, index: Index, slabs: Layers, channel: int, plan: Plan) -> Window:
        """The frames of one position along C in the slab at `index`."""
        picture = self.picture
        outer = [i for i, axis in zip(index, picture.axes, strict=False) if axis != "C"]
        position = channels_at(picture, index).index(channel)
        values, _, sigmas = slabs.each(
            lambda slab: np.moveaxis(parts(picture, slab)[position], -1, -3)[(None,) * len(outer)]
        )
        bad = missing_in(values)
        if self.bad is not None:
            bad = self.bad if bad is None else bad | self.bad
        layers = Layers(values, bad, self.sigmas if sigmas is None else sigmas)
        origin = (*outer, *[0] * (len(plan.cuts) - len(outer)))
        return Window(layers.each(lambda layer: np.broadcast_to(layer, values.shape)), plan, origin)


def _filled(window: Window, noise: NoiseModel, work: Work, dtype: Any, run: Run) -> Array:
    """What `work` makes of a whole window, with the axes (any frames, Y, X, S)."""
    *frames, _, height, width = shape = window.layers.values.shape
    lengths = (*frames, height, width)
    box = tuple(slice(start, start + n) for start, n in zip(window.origin, lengths, strict=True))
    result = np.empty((*lengths, shape[-3]), dtype)
    fill(np.moveaxis(result, -1, -3), box, window, noise, work, run)
    return result
