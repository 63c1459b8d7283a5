"""Slabs of a Zarr or HDF5 array, with each chunk decoded or encoded once in a pass.

Slabs that share chunks form a band. It waits in memory or, if it is large, in a temporary file.
"""

import itertools
import math
import os
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from fastlr.io.picture import Array, Index, remember_last

_BAND_BYTES = 1 << 27


def slab_reader(array: Any, chunks: Sequence[int] | None, outer: int) -> Callable[[Index], Array]:
    axis = _band_axis(array.shape, chunks, outer)
    if chunks is None or axis is None:
        return lambda index: np.asarray(array[index or ...])

    @remember_last
    def band_at(corner: Index) -> _Band:
        band = _Band(array, chunks, corner)
        for here, there in band.pieces():
            band.values()[here] = array[there]
        return band

    def read(index: Index) -> Array:
        within = index[axis] % chunks[axis]
        band = band_at((*index[:axis], index[axis] - within))
        return np.array(band.values()[(within, *index[axis + 1 :])])

    return read


def write_slabs(
    array: Any, chunks: Sequence[int] | None, outer: int, slabs: Iterator[Array]
) -> None:
    axis = _band_axis(array.shape, chunks, outer)
    if chunks is None or axis is None:
        for index, slab in zip(np.ndindex(array.shape[:outer]), slabs, strict=True):
            array[index or ...] = np.asarray(slab)
        return
    starts = range(0, array.shape[axis], chunks[axis])
    for corner in itertools.product(*map(range, array.shape[:axis]), starts):
        band = _Band(array, chunks, corner)
        for index in np.ndindex(band.shape[: outer - axis]):
            band.values()[index] = np.asarray(next(slabs))
        for here, there in band.pieces():
            array[there] = np.asarray(band.values()[here])


def _band_axis(shape: Sequence[int], chunks: Sequence[int] | None, outer: int) -> int | None:
    """The first axis along which slabs share a chunk."""
    return next((a for a in range(outer) if chunks and min(chunks[a], shape[a]) > 1), None)


class _Band:
    """Room for the part of `array` from `corner`: one chunk deep, and whole along later axes."""

    def __init__(self, array: Any, chunks: Sequence[int], corner: Index) -> None:
        axis = len(corner) - 1
        depth = min(chunks[axis], array.shape[axis] - corner[-1])
        self.shape = (depth, *array.shape[axis + 1 :])
        self._corner, self._chunks, self._dtype = corner, chunks[axis + 1 :], np.dtype(array.dtype)
        size = math.prod(self.shape) * self._dtype.itemsize
        self._memory = np.empty(self.shape, self._dtype) if size <= _BAND_BYTES else None
        if self._memory is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            if hasattr(os, "posix_fallocate"):  # a full disk is then an error, and not a crash
                os.posix_fallocate(self._file.fileno(), 0, size)

    def values(self) -> Array:
        if self._memory is not None:
            return self._memory
        return np.memmap(self._file, self._dtype, "r+", shape=self.shape)  # new, so not resident

    def pieces(self) -> Iterator[tuple[tuple[Any, ...], tuple[Any, ...]]]:
        """Whole chunks that fit in memory together, as indices here and in the array."""
        depth, *lengths = self.shape
        sides = list(map(min, self._chunks, lengths))
        for axis in reversed(range(len(sides))):
            room = _BAND_BYTES // (depth * math.prod(sides) * self._dtype.itemsize)
            sides[axis] = min(sides[axis] * max(room, 1), lengths[axis])
        *fixed, first = self._corner
        for starts in itertools.product(*map(range, itertools.repeat(0), lengths, sides)):
            box = [slice(start, start + side) for start, side in zip(starts, sides, strict=True)]
            yield (slice(None), *box), (*fixed, slice(first, first + depth), *box)
