"""The executor for files: a picture goes through slab by slab, with a model for each of its C."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastlr.common.threads import in_order, tasks_at_once
from fastlr.io.layout import channels_at, keeping_missing, map_parts, missing_in, parts
from fastlr.io.picture import Array, Index, Picture, remember_last
from fastlr.methods.scene import Run
from fastlr.noise.hints import Hints
from fastlr.noise.impulses.search import MARGIN
from fastlr.noise.model import NoiseModel
from fastlr.pipeline.joining import Joint, best_axis
from fastlr.pipeline.memory import Work, fill
from fastlr.pipeline.plan import Box, Plan
from fastlr.pipeline.resolve import resolve
from fastlr.pipeline.restoration import Treatment, block_impulses
from fastlr.pipeline.shelf import Shelf
from fastlr.pipeline.window import Block, Layers, Window

Results = dict[int, Array]  # of a slab by its positions along C, each as (any frames, Y, X, S)

_MOST_BYTES_WAITING = 256 << 20  # of slabs that are not being worked on; more wait on disk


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

    @property
    def frame_axes(self) -> list[int]:
        """The picture's axes that count frames, which are the first of a plan's."""
        return [axis for axis, name in enumerate(self.picture.axes) if name not in "CYXS"]

    def resolve(self, hints: Sequence[Hints], joint: Joint, run: Run) -> "Findings":
        """`hints` has an entry for each position along C."""
        picture, plan = self.picture, self._plan(0)
        read = remember_last(self._slabs)

        def fetch(channel: int, box: Box) -> Block:
            starts = iter(part.start for part in box)
            outer = picture.axes[: len(picture.outer_shape)]
            index = tuple(channel if axis == "C" else next(starts) for axis in outer)
            return self._window(index, read(index), channel, plan).block(box)

        is_raw = bool(picture.develop) and picture.axes == "YX"
        found = [
            resolve(plan, partial(fetch, channel), replace(own, is_raw=is_raw), joint, run)
            for channel, own in enumerate(hints)
        ]
        axis = best_axis([each.comparison for each in found])
        return Findings([each.noise for each in found], axis)

    def denoised(self, found: "Findings", treatment: Treatment, run: Run) -> Iterator[Array]:
        """The slabs without their noise."""

        def finished(index: Index, slab: Array, results: Results) -> Array:
            def part(values: Array, channel: int) -> Array:
                return keeping_missing(values, results[channel].reshape(values.shape), self.bad)

            return map_parts(self.picture, index, slab, part)

        plan = self._plan(treatment.method.algorithm.margin, found.axis)
        return self._through(_Job(plan, found, treatment, treatment.dtype, finished), run)

    def impulse_masks(self, found: "Findings", impulses: bool | None) -> Iterator[Array]:
        """The slabs as 255 where `denoised` replaces an impulse, and 0 elsewhere."""
        picture = replace(self.picture, peak=None, premultiplied=False)

        def finished(index: Index, slab: Array, results: Results) -> Array:
            masks = map_parts(picture, index, slab, lambda x, c: results[c].reshape(x.shape) * 255)
            if picture.alpha:
                np.moveaxis(masks, picture.sample_axis, 0)[list(picture.alpha)] = 0
            return masks

        work = partial(block_impulses, impulses=impulses)
        job = _Job(self._plan(MARGIN, found.axis), found, work, np.uint8, finished)
        return self._through(job, Run())

    def _through(self, job: "_Job", run: Run) -> Iterator[Array]:
        """The finished slabs, in the file's order."""
        outer, axis = self.picture.outer_shape, job.found.axis
        count, size = math.prod(outer), math.prod(self.picture.shape[len(outer) :])
        share = run.part(1 / (count * len(channels_at(self.picture, outer))))
        if axis is not None and self.frame_axes[axis] < len(outer):
            return self._through_spans(job, axis, share)
        at_once = tasks_at_once(count, size, run.threads)
        share = replace(share, threads=run.threads // at_once)
        tasks = ((job, {index: self._slabs(index)}, [index], share) for index in np.ndindex(outer))
        return itertools.chain.from_iterable(in_order(self._treated, tasks, at_once))

    def _through_spans(self, job: "_Job", axis: int, run: Run) -> Iterator[Array]:
        """Go along the joint axis a span at a time. Each slab is read once, in the file's order."""
        picture, cuts, position = self.picture, job.plan.cuts[axis], self.frame_axes[axis]
        outer = picture.outer_shape
        inner = list(np.ndindex(outer[position + 1 :]))
        longest = min(cuts.length // cuts.parts + 2 * cuts.halo, cuts.length)
        size = longest * math.prod(picture.shape[position + 1 :]) * picture.dtype.itemsize
        on_disk = len(inner) > 1 and size > _MOST_BYTES_WAITING

        def indices(before: Index, frames: slice, afters: list[Index]) -> list[Index]:
            return [(*before, n, *i) for n in range(frames.start, frames.stop) for i in afters]

        with contextlib.ExitStack() as open_shelves:
            read = Shelf(False)
            for before, number in itertools.product(
                np.ndindex(outer[:position]), range(cuts.parts)
            ):
                span, last = cuts.span(number), read
                with open_shelves.pop_all():
                    read = open_shelves.enter_context(Shelf(on_disk))
                    for index in indices(before, span.with_halo, inner):
                        read[index] = last[index] if index in last else self._slabs(index)
                with Shelf(on_disk) as done:
                    for after in inner:
                        own = indices(before, span.own, [after])
                        slabs = {i: read[i] for i in indices(before, span.with_halo, [after])}
                        for i, slab in zip(own, self._treated(job, slabs, own, run), strict=True):
                            done[i] = slab
                        del slabs
                    yield from (done[index] for index in indices(before, span.own, inner))

    def _treated(
        self, job: "_Job", slabs: dict[Index, Layers], own: list[Index], run: Run
    ) -> list[Array]:
        """The finished slabs at `own`, which lie among `slabs` along the joint axis."""
        axis, results = job.found.axis or 0, [Results() for _ in own]
        for channel in channels_at(self.picture, own[0]):
            windows = {i: self._window(i, slab, channel, job.plan) for i, slab in slabs.items()}
            first, last = (windows[index].box for index in (own[0], own[-1]))
            box = tuple(slice(a.start, b.stop) for a, b in zip(first, last, strict=True))
            result = np.empty([*(p.stop - p.start for p in box), self.channels], job.dtype)
            window, noise = Window.joined(list(windows.values()), axis), job.found.noise[channel]
            fill(np.moveaxis(result, -1, -3), box, window, noise, job.work, run.part(len(own)))
            for each, part in zip(results, np.split(result, len(own), axis), strict=True):
                each[channel] = part
        return [job.finish(i, slabs[i].values, each) for i, each in zip(own, results, strict=True)]

    def _plan(self, margin: int, joint_axis: int | None = None) -> Plan:
        picture = self.picture
        frames = (picture.shape[axis] for axis in self.frame_axes)
        shape = *frames, self.channels, picture.length("Y"), picture.length("X")
        return Plan.of(shape, margin, joint_axis)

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


class Findings(NamedTuple):
    noise: list[NoiseModel]  # of each position along C
    axis: int | None  # that is joined, counted among the axes of frames


class _Job(NamedTuple):
    plan: Plan
    found: Findings
    work: Work
    dtype: Any
    finish: Callable[[Index, Array, Results], Array]  # takes the index and values of a slab too
