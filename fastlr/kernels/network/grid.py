"""How the network's features lie in memory.

Features have the shape (2, channels, `Grid.size`). The first half is even: it stays the same when
the picture is negated. The second half is odd, and changes sign. Each channel is one flat plane
with zeros around it, so that a pixel's neighbours are at fixed offsets.
"""

import functools
from typing import NamedTuple

import numpy as np

from fastlr.kernels.simd.vector import LANES, Floats, aligned, round_up

EVEN, ODD = range(2)
STEP = 2 * LANES  # the most pixels that a kernel takes at once


class Grid(NamedTuple):
    height: int
    width: int
    pitch: int  # rows are parted by a zero
    start: int  # of the first row
    stop: int  # a whole number of steps later
    size: int

    @classmethod
    def of(cls, height: int, width: int) -> "Grid":
        start = round_up(width + 2 + STEP)
        stop = start + round_up(height * (width + 1), STEP)
        # An odd number of cache lines spreads the channels.
        return cls(height, width, width + 1, start, stop, (stop + start) | LANES)

    def halved(self) -> "Grid":
        return Grid.of(self.height // 2, self.width // 2)

    def features(self, channels: int) -> Floats:
        """Features that are zero before the start and after the last row, and otherwise unset."""
        result = aligned(2, channels, self.size, zeroed=False)
        result[..., : self.start] = result[..., self.start + self.height * self.pitch :] = 0
        return result

    def pixels(self, planes: Floats) -> Floats:
        """A view of flat planes as rows and columns."""
        rows = planes[..., self.start : self.start + self.height * self.pitch]
        return rows.reshape(*planes.shape[:-1], self.height, self.pitch)[..., :-1]


@functools.lru_cache(16)
def inside(grid: Grid) -> Floats:
    """A plane of ones."""
    plane = np.zeros(grid.size, np.float32)
    grid.pixels(plane)[:] = 1
    return plane
