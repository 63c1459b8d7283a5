"""Which patches form the groups of a stage: their size, their grid and where they are sought."""

from dataclasses import dataclass

import numpy as np

from fastlr.common.errors import ParameterError
from fastlr.kernels.simd.vector import Integers

Limit = tuple[str, object, int, int]  # a name, its value, and the least and the most allowed


def _check(limits: list[Limit]) -> None:
    for name, value, least, most in limits:
        if not isinstance(value, int | np.integer) or not least <= value <= most:
            raise ParameterError.about(
                name, f"must be an integer from {least} to {most}, got {value!r}"
            )


def _grid(last: int, stride: int, shift: int) -> Integers:
    inner = range(shift % stride or stride, last, stride)
    return np.array([0, *inner, last][: len(inner) + 1 + (last > 0)], np.int64)


@dataclass(frozen=True)
class Across:
    """How patches and their search extend across the frames of a stack.

    Attributes
    ----------
    depth : int
        Frames in a patch.
    stride, shift : int
        Step between reference patches, at most `depth`, and the offset of their grid.
    offsets : tuple of int
        The frames that are searched before and after the reference's, nearest first. Each search
        is centred on the best match of the one before, and so follows motion.
    discount : float
        The share of its distance that is forgiven a patch at the reference's own place. Without
        it, noise picks the matches where nothing moves.
    """

    depth: int = 1
    stride: int = 1
    shift: int = 0
    offsets: tuple[int, ...] = (1, 2, 3, 4)
    discount: float = 0.0

    def __post_init__(self) -> None:
        _check([
            ("depth", self.depth, 1, 8),
            ("stride", self.stride, 1, self.depth),
            ("shift", self.shift, 0, 16),
            *(("offsets", offset, 1, 64) for offset in self.offsets),
        ])  # fmt: skip
        if list(self.offsets) != sorted(set(self.offsets)) or not 0 <= self.discount < 1:
            raise ValueError(f"offsets must rise, and discount be from 0 to under 1; got {self}")

    def references(self, frames: int) -> Integers:
        """The first frames of the reference patches."""
        return _grid(frames - self.depth, self.stride, self.shift)


ONE_FRAME = Across(offsets=())


@dataclass(frozen=True)
class Grouping:
    """Which patches form the groups of one stage.

    Attributes
    ----------
    patch : int
        Side of a patch, in pixels.
    count : int
        Patches in a group.
    stride : int
        Step between reference patches, at most `patch`. The borders are always covered.
    search : (int, int)
        Rows and columns of candidate positions. Columns are searched 16 at a time.
    shift : (int, int)
        Offset of the grid of references.
    across : Across
        For stacks. By default a group lies in one frame.
    """

    patch: int
    count: int
    stride: int
    search: tuple[int, int]
    shift: tuple[int, int] = (0, 0)
    across: Across = ONE_FRAME

    def __post_init__(self) -> None:
        _check([
            ("patch", self.patch, 1, 16),
            ("count", self.count, 1, 256),
            ("stride", self.stride, 1, self.patch),
            *(("search", side, 1, 129) for side in self.search),
            *(("shift", offset, 0, 16) for offset in self.shift),
        ])  # fmt: skip

    @property
    def size(self) -> int:
        """The pixels in a patch."""
        return int(self.across.depth * self.patch**2)

    def references(self, size: int, axis: int) -> Integers:
        """Positions of the reference patches along an axis of `size` pixels."""
        return _grid(size - self.patch, self.stride, self.shift[axis])
