"""The part of an input that is in memory, and the blocks that are cut from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlr.pipeline.plan import Box, Plan, array_index


class Layers(NamedTuple):
    """An image, and what the user knows of each pixel, as arrays of one shape."""

    values: Any
    bad: Any = None  # True where a pixel is to be filled in
    sigmas: Any = None  # the noise's standard deviation

    def each(self, function: Callable[[Any], Any]) -> "Layers":
        return Layers(*(layer if layer is None else function(layer) for layer in self))


@dataclass(frozen=True)
class Block:
    """A region's pixels, with the axes (frame, channel, row, column), and where they lie."""

    layers: Layers
    frames: tuple[int, ...]  # each frame's number, counted through all axes of frames
    corner: tuple[int, int]  # the row and column of its first pixel
    frame_size: tuple[int, int]

    def copied(self) -> "Block":
        """The block without a hold on the larger array that it was cut from."""
        return replace(self, layers=self.layers.each(np.array))


class Window(NamedTuple):
    """Layers with the axes (any axes of frames, channel, row, column)."""

    layers: Layers
    plan: Plan  # of the whole input
    origin: tuple[int, ...]  # where its first value lies, along the plan's axes

    @classmethod
    def whole(cls, layers: Layers, margin: int = 0, joint_axis: int | None = None) -> "Window":
        plan = Plan.of(layers.values.shape, margin, joint_axis)
        return cls(layers, plan, (0,) * len(plan.cuts))

    @classmethod
    def joined(cls, windows: Sequence["Window"], axis: int) -> "Window":
        """One window from several that follow each other along an axis of frames."""
        first = windows[0]
        if len(windows) == 1:
            return first
        layers = []
        for parts in zip(*(window.layers for window in windows), strict=True):
            blank = np.zeros(first.layers.values.shape, bool)  # for a slab with no bad pixel
            whole = [blank if part is None else part for part in parts]
            layers.append(None if all(p is None for p in parts) else np.concatenate(whole, axis))
        return first._replace(layers=Layers(*layers))

    @property
    def box(self) -> Box:
        """The part of the input that it holds."""
        *frames, _, height, width = self.layers.values.shape
        ends = zip(self.origin, (*frames, height, width), strict=True)
        return tuple(slice(start, start + length) for start, length in ends)

    def block(self, box: Box) -> Block:
        index, (*frames, rows, columns) = array_index(box, self.origin), box
        numbers = [0]
        for part, length in zip(frames, self.plan.frame_shape, strict=True):
            numbers = [n * length + i for n in numbers for i in range(part.start, part.stop)]

        def cut(layer: NDArray[Any]) -> NDArray[Any]:
            part = layer[index]
            return part.reshape(len(numbers), *part.shape[-3:])

        height, width = (cuts.length for cuts in self.plan.cuts[-2:])
        corner = rows.start, columns.start
        return Block(self.layers.each(cut), tuple(numbers), corner, (height, width))


def native(values: NDArray[Any]) -> NDArray[Any]:
    """Contiguous, and in this processor's byte order."""
    return np.ascontiguousarray(values, values.dtype.newbyteorder("="))
