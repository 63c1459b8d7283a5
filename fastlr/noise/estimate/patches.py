"""The 8×8 cosine transforms of a sample, in which noise is measured, at several scales."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlr.common.arrays import product
from fastlr.kernels.linalg.cosine import cosine_matrix
from fastlr.transforms.neighbourhoods import Floats, Mask, box_sum, interpolated
from fastlr.transforms.pyramid import pair_sums

SIDE = 8
COSINES = cosine_matrix(SIDE)
HOLE_EXPONENT = 1.22  # white noise's energy in an interpolated patch goes with its observed share
FLAT_SHARE = 0.25  # of the patches, by their lowest frequencies, that count as flat
# In white Gaussian noise of 64×64 pixels, the flat patches' three upper bands lie within this log
# ratio, and their spikiness below this value, 99 times in 100.
FLAT_WITHIN, GAUSSIAN_SPIKINESS = 0.4, 1.15
CELLS = 1, 2, 4  # the side of the pixels that are binned, at each scale

_DOWN, _ACROSS = np.divmod(np.arange(SIDE * SIDE), SIDE)
_RADIUS = np.hypot(_DOWN, _ACROSS)
# Four rings of frequencies from the lowest, then those that are mostly down and mostly across.
LOW, MIDDLE, HIGH, TOP, DOWN, ACROSS = range(6)
_MEMBERS = np.array(
    [
        *(
            (low < _RADIUS) & (high >= _RADIUS)
            for low, high in ((0, 2.1), (2.1, 4.1), (4.1, 6.5), (6.5, 11))
        ),
        *((one > 2 * other) & (_RADIUS > 3) for one, other in ((_DOWN, _ACROSS), (_ACROSS, _DOWN))),
    ]
)
BANDS = np.ascontiguousarray((_MEMBERS / _MEMBERS.sum(axis=1, keepdims=True)).T, np.float32)

_TRANSFORM = np.kron(COSINES, COSINES).T.astype(np.float32, order="C")
_STRIDES = 11, 9, 7, 5, 3  # odd, so that patches fall anywhere on the grids of mosaics and JPEG
_WANTED = {1: 2000, 2: 900, 4: 400}  # patches at each scale; they overlap if the sample is small


@dataclass(frozen=True)
class Patches:
    """Patches of one channel at one scale. Each array has the leading axes (tile, row, column).

    Binned pixels are scaled so that white noise has the same variance at every scale.
    """

    coefficients: Floats  # the last axis is the frequency
    level: Floats  # the mean of the pixels
    tiles: Floats  # that they were cut from
    cell: int
    stride: int  # in binned pixels

    @property
    def gap(self) -> int:
        """Steps to the nearest patch that shares little with one."""
        return max(round(SIDE / self.stride), 1)

    @property
    def independence(self) -> float:
        """What a patch counts for, since neighbours overlap."""
        return min(self.stride / SIDE, 1) ** 2

    @classmethod
    def of(cls, tiles: Floats, cell: int = 1) -> "Patches":
        """Transform tiles whose pixels are `cell` wide."""
        stride = next((s for s in _STRIDES if tiles.size >= _WANTED[cell] * s * s), 2)
        windows = _windows(tiles, stride)
        coefficients = product(windows, _TRANSFORM)
        return cls(coefficients, coefficients[..., 0] / (SIDE * cell), tiles, cell, stride)

    @functools.cached_property
    def spikiness(self) -> Floats:
        """The log kurtosis of each patch's finest detail: about 1 for noise, more for points."""
        detail = np.zeros_like(self.tiles)
        down = self.tiles[:, 1:] - self.tiles[:, :-1]
        np.subtract(down[..., 1:], down[..., :-1], out=detail[:, 1:, 1:])
        squares = _windows(np.square(detail, out=detail), self.stride)
        total = np.einsum("...i->...", squares)[..., None] + np.float32(1e-30)
        shares = np.divide(squares, total, out=squares)
        return np.log(np.maximum(SIDE * SIDE * np.einsum("...i,...i->...", shares, shares), 1))

    def shares(self, mask: Mask) -> Floats:
        """The share of each patch that a `mask` of the sample's own pixels covers."""
        if not mask.any():
            return np.zeros(self.level.shape, np.float32)
        cells = mask[:, self.cell // 2 :: self.cell, self.cell // 2 :: self.cell]
        windows = _windows(cells, self.stride)[:, : self.level.shape[1], : self.level.shape[2]]
        words = np.ascontiguousarray(windows).view(np.uint64)
        return np.bitwise_count(words) @ np.full(SIDE, 1 / SIDE**2, np.float32)

    def centres(self, places: NDArray[np.intp]) -> tuple[Floats, Floats]:
        """Each patch's row and column in its frame, from the `places` of a sample's tiles."""
        rows, columns = (
            (start[:, None] + self.cell * (self.stride * np.arange(count) + SIDE / 2)).astype("f4")
            for start, count in zip(places.T[1:], self.level.shape[1:], strict=True)
        )
        return rows[:, :, None], columns[:, None, :]


def pyramid(pixels: Floats, missing: Mask) -> list[Patches]:
    """The patches at each scale at which a tile still holds one."""
    tiles, scales = interpolated(pixels, missing), []
    for cell in CELLS:
        if min(tiles.shape[1:]) < SIDE:
            break
        scales.append(Patches.of(tiles, cell))
        tiles = pair_sums(tiles) * np.float32(0.5)
    return scales


def band_energies(coefficients: Floats) -> Floats:
    """The mean square in each band, along the last axis."""
    return _by_band(np.square(coefficients))


def evenness(coefficients: Floats, energies: Floats) -> Floats:
    """For each band: 2/π for Gaussian noise, and less for lines and edges, which are sparse."""
    return np.asarray(np.square(_by_band(np.abs(coefficients))) / energies, np.float32)


def around(values: Floats, gap: int) -> Floats:
    """The mean over a patch and the eight that lie `gap` steps away, as far as there are any."""
    rows, columns = values.shape[1:]
    both = np.zeros((2, len(values), rows + 2 * gap, columns + 2 * gap), np.float32)
    both[0, :, gap:-gap, gap:-gap], both[1, :, gap:-gap, gap:-gap] = values, 1
    total, count = box_sum(both, gap)
    return total / count


def _by_band(values: Floats) -> Floats:
    return product(values, BANDS)


def _windows(tiles: NDArray[Any], stride: int) -> NDArray[Any]:
    """A copy of each patch's pixels. Its rows are moved whole, which is three times sooner."""
    tiles = np.ascontiguousarray(tiles)
    (between, down, across), sides = tiles.strides, tiles.shape[1:]
    shape = len(tiles), *((side - SIDE) // stride + 1 for side in sides), SIDE
    steps = between, stride * down, stride * across, down
    rows = np.ndarray(shape, f"V{SIDE * tiles.itemsize}", tiles, strides=steps)
    return rows.copy().view(tiles.dtype)
