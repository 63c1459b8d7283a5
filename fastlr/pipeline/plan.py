"""Cutting an image or stack into regions, each with a halo of the pixels around it.

The cuts depend on the shape alone, so every executor gives the same result.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

_REGION_VALUES = 1_100_000  # so that eight fit in memory at once
_SHORTEST_SIDE = 384  # six of the widest halos, however many channels there are
_JOINT_VALUES = 6_400_000  # in a region of many frames, of which one is in memory at a time
_FRAMES = 24, 64  # the most in such a region, if they are large and if they are small
_FRAME_HALO, _JOINT_MARGIN = 4, 32


class Span(NamedTuple):
    """A region along one axis."""

    own: slice
    with_halo: slice

    @property
    def inner(self) -> slice:
        """Its own part of what is read with the halo."""
        first = self.with_halo.start
        return slice(self.own.start - first, self.own.stop - first)


Region = tuple[Span, ...]  # along each axis of frames, then the rows and the columns
Box = tuple[slice, ...]  # along the same axes


class Cuts(NamedTuple):
    """An axis in `parts` equal parts."""

    length: int
    parts: int
    halo: int = 0

    def edge(self, number: int) -> int:
        return self.length * number // self.parts

    def span(self, number: int) -> Span:
        start, stop = self.edge(number), self.edge(number + 1)
        return Span(
            slice(start, stop), slice(max(start - self.halo, 0), min(stop + self.halo, self.length))
        )

    def within(self, part: slice) -> range:
        """The numbers of the spans that start in `part`."""
        return range(*(-(-end * self.parts // self.length) for end in (part.start, part.stop)))


@dataclass(frozen=True)
class Plan:
    """The regions of an array with the axes (any axes of frames, channel, row, column)."""

    cuts: tuple[Cuts, ...]  # for every axis but the channels'
    channels: int

    @classmethod
    def of(cls, shape: Sequence[int], margin: int = 0, joint_axis: int | None = None) -> "Plan":
        """Regions with a halo of `margin` pixels: of one frame, or of many along `joint_axis`."""
        *leading, channels, height, width = shape
        frames = [Cuts(length, length) for length in leading]
        if joint_axis is None:
            area = max(_REGION_VALUES // channels, _SHORTEST_SIDE**2)
        else:
            length, margin = leading[joint_axis], min(margin, _JOINT_MARGIN)
            most = min(max(_JOINT_VALUES // (channels * height * width), _FRAMES[0]), _FRAMES[1])
            frames[joint_axis] = Cuts(length, -(-length // most), _FRAME_HALO)
            area = max(_JOINT_VALUES // (channels * min(length, most)), (_SHORTEST_SIDE // 2) ** 2)
        sides = (
            Cuts(length, -(-length // max(math.isqrt(area), area // other)), margin)
            for length, other in ((height, width), (width, height))
        )
        return cls((*frames, *sides), channels)

    @property
    def frame_shape(self) -> tuple[int, ...]:
        """The lengths of the axes that count frames."""
        return tuple(cuts.length for cuts in self.cuts[:-2])

    @property
    def whole(self) -> Box:
        return tuple(slice(0, cuts.length) for cuts in self.cuts)

    @property
    def region_values(self) -> int:
        return self.channels * math.prod(cuts.length // cuts.parts for cuts in self.cuts)

    def count(self, box: Box) -> int:
        return math.prod(map(len, self._numbers(box)))

    def regions(self, box: Box) -> Iterator[Region]:
        """Those that start in `box`, in C order."""
        return map(self.region, itertools.product(*self._numbers(box)))

    def region(self, numbers: Sequence[int]) -> Region:
        return tuple(cuts.span(n) for cuts, n in zip(self.cuts, numbers, strict=True))

    def _numbers(self, box: Box) -> list[range]:
        return [cuts.within(part) for cuts, part in zip(self.cuts, box, strict=True)]


def array_index(box: Box, origin: Sequence[int]) -> tuple[slice, ...]:
    """The index of `box`, with all channels, in an array whose first value lies at `origin`."""
    *frames, rows, columns = (
        slice(part.start - start, part.stop - start)
        for part, start in zip(box, origin, strict=True)
    )
    return *frames, slice(None), rows, columns
