"""A bounded sample of an image or stack, which remembers where it came from."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlr.transforms.mosaic import planes_of
from fastlr.transforms.neighbourhoods import Mask, among

_GOLDEN = (math.sqrt(5) - 1) / 2


class Tiles(NamedTuple):
    """One channel's tiles, as (tile, row, column), and where they are NaN or masked."""

    values: NDArray[Any]
    void: Mask

    def without(self, values: tuple[float, ...]) -> "Tiles":
        return Tiles(self.values, self.void | among(self.values, values)) if values else self


@dataclass(frozen=True)
class Sample:
    """Tiles of one size.

    Attributes
    ----------
    values, void : ndarray, shape (channel, tile, row, column)
        The pixels, and where they are NaN or masked.
    sigmas : ndarray of that shape, or None
        The user's map of the noise.
    places : ndarray, shape (tile, 3)
        The frame's number, and the row and column of each tile's first pixel.
    frame_size : (int, int)
    """

    values: NDArray[Any]
    void: Mask
    sigmas: NDArray[Any] | None
    places: NDArray[np.intp]
    frame_size: tuple[int, int]

    def channels(self) -> list[Tiles]:
        return [Tiles(*pair) for pair in zip(self.values, self.void, strict=True)]

    def taken(self, tiles: NDArray[Any]) -> "Sample":
        sigmas = None if self.sigmas is None else self.sigmas[:, tiles]
        values, void = self.values[:, tiles], self.void[:, tiles]
        return replace(self, values=values, void=void, sigmas=sigmas, places=self.places[tiles])

    def by_parity(self) -> "Sample":
        """The four interleaved planes of each tile, as tiles of a frame of half the size."""

        def split(layer: NDArray[Any]) -> NDArray[Any]:
            planes = planes_of(layer)
            return planes.reshape(len(layer), -1, *planes.shape[-2:])

        sigmas = None if self.sigmas is None else split(self.sigmas)
        size = -(-self.frame_size[0] // 2), -(-self.frame_size[1] // 2)
        places = np.repeat(self.places // np.array([1, 2, 2], np.intp), 4, axis=0)
        return Sample(split(self.values), split(self.void), sigmas, places, size)

    def thinned(self, pixels: int, side: int) -> "Sample":
        """About `pixels` pixels a channel, in tiles of about `side`, from all over the sample."""
        count, height, width = self.values.shape[1:]
        if count * height * width <= pixels:
            return self
        shape = tile_shape((height, width), side)
        tops, lefts = map(tile_starts, (height, width), shape)
        grid = count, len(tops), len(lefts)
        chosen = spread(math.prod(grid), pixels // math.prod(shape))
        tile, down, across = np.unravel_index(chosen, grid)
        corners = np.stack([tile, tops[down], lefts[across]], axis=1)
        sigmas = None if self.sigmas is None else cut_tiles(self.sigmas, corners, shape)
        values, void = (cut_tiles(layer, corners, shape) for layer in (self.values, self.void))
        return Sample(
            values, void, sigmas, self.places[tile] + corners * [0, 1, 1], self.frame_size
        )


def spread(count: int, wanted: int) -> NDArray[np.intp]:
    """One of each of `wanted` runs of `count` numbers, never in step with a period."""
    wanted = min(max(wanted, 1), count)
    bounds = np.array([count * run // wanted for run in range(wanted + 1)])
    return bounds[:-1] + (np.arange(wanted) * _GOLDEN % 1 * np.diff(bounds)).astype(np.intp)


def tile_shape(size: tuple[int, int], side: int) -> tuple[int, int]:
    """Squares of `side`, or all of an area that holds few of them."""
    return size if math.prod(size) <= 4 * side * side else (min(side, size[0]), min(side, size[1]))


def tile_starts(length: int, side: int) -> NDArray[np.intp]:
    """Tiles that cover an axis, and overlap as little as they can."""
    count = -(-length // side)
    return np.arange(count) * (length - side) // max(count - 1, 1)


def cut_tiles(
    planes: NDArray[Any], corners: NDArray[np.intp], shape: tuple[int, int]
) -> NDArray[Any]:
    """From (channel, plane, row, column), the tiles at each (plane, row, column) of `corners`."""
    tiles = np.empty((len(planes), len(corners), *shape), planes.dtype.newbyteorder("="))
    for tile, (plane, top, left) in enumerate(corners.tolist()):
        tiles[:, tile] = planes[:, plane, top : top + shape[0], left : left + shape[1]]
    return tiles
