"""Telling whether two frames show the same things, from their coarse detail."""

import itertools
from typing import NamedTuple

import numpy as np
import scipy

from fastlr.noise.model import ChannelGroup
from fastlr.noise.spectrum import LAGS, autocovariance
from fastlr.transforms.neighbourhoods import Floats, Mask

_CELL = 4  # side of the squares of pixels that are averaged, which quarters white noise
_FEWEST_CELLS = 8  # along a side; smaller frames get smaller squares
_BACKGROUND = 7  # side, in cells, of what counts as shading, which any two pictures may share
_MOTION = 2  # cells by which content may move; the search follows 8 pixels a frame
_CLEAR = 3.0  # content has this times the noise's energy: were it shared, 2/3 would correlate
_EMPTY = 1.25  # times the noise's energy: 12% in its level, which is within its error
_FEWEST_CLEAR = 25  # cells
_CUT = 0.3  # unrelated pictures correlate by 0.1 to 0.2 at their best shift


class Outline(NamedTuple):
    """A frame's coarse detail, evened out so that one strong edge does not decide."""

    detail: Floats
    clear: Floats  # from 0 to 1: how far it stands out from the noise
    is_empty: bool  # whether most of the frame shows nothing but noise

    @classmethod
    def of(cls, planes: Floats, missing: Mask | None, group: ChannelGroup) -> "Outline":
        """`planes` are a frame's related channels, in units of their noise."""
        cell = min(max(min(planes.shape[1:]) // _FEWEST_CELLS, 1), _CELL)
        lead = np.array(group.mixing[0], np.float32)
        plane = planes[0] if len(planes) == 1 else np.einsum("c,cyx->yx", lead, planes)
        if missing is None:
            sums = _cell_sums(plane, cell)
            counts = np.full_like(sums, cell**2)
        else:
            observed = ~missing.any(axis=0)
            sums, counts = (_cell_sums(x, cell) for x in (plane * observed, observed.astype("f4")))
        background = _smoothed(sums) / np.maximum(_smoothed(counts), 1e-3)
        detail = (sums - background * counts) / (cell * np.sqrt(np.maximum(counts, 1)))
        noise = 1 / cell**2
        if group.spectra:
            noise = max(noise, autocovariance(group.spectra[0], cell)[-LAGS[0], -LAGS[0]])
        ratio = np.maximum(_smoothed(detail * detail), 0) / np.float32(_CLEAR * noise)
        detail /= np.sqrt(ratio + 1)
        is_empty = np.quantile(ratio, 0.4) * _CLEAR < _EMPTY
        return cls(detail, np.clip(ratio - 1, 0, 1), bool(is_empty))

    @property
    def is_clear(self) -> bool:
        return bool(np.count_nonzero(self.clear) >= _FEWEST_CLEAR)

    def likeness(self, other: "Outline", motion: int = _MOTION) -> float:
        """The correlation where either is clear, at the best shift."""
        weight = np.maximum(self.clear, other.clear)
        return _correlation(weight * self.detail, weight * other.detail, motion)

    def faint_likeness(self, other: "Outline") -> tuple[float, float]:
        """The correlation of all detail in place, and its standard error for frames of noise."""
        return _correlation(self.detail, other.detail, 0), self.detail.size**-0.5

    def differs_from(self, other: "Outline") -> bool:
        """Whether both clearly show something, and not the same."""
        are_clear = self.is_clear and other.is_clear
        return are_clear and self.likeness(other, 0) < _CUT and self.likeness(other) < _CUT


def _correlation(first: Floats, second: Floats, motion: int) -> float:
    """The highest, over shifts of up to `motion` cells."""
    (height, width), padded = first.shape, np.pad(second, motion)
    products = (
        _dot(first, padded[y : y + height, x : x + width])
        for y, x in itertools.product(range(2 * motion + 1), repeat=2)
    )
    return float(max(products) / (_dot(first, first) * _dot(second, second) + 1e-12) ** 0.5)


def _cell_sums(plane: Floats, cell: int) -> Floats:
    height, width = (side // cell * cell for side in plane.shape)
    rows = plane[:height, :width].reshape(-1, cell, width).sum(axis=1)
    return np.asarray(sum(rows[:, i::cell] for i in range(cell)))


def _smoothed(cells: Floats) -> Floats:
    return np.asarray(scipy.ndimage.uniform_filter(cells.astype(float), _BACKGROUND), np.float32)


def _dot(a: Floats, b: Floats) -> float:
    return float(np.einsum("yx,yx->", a, b))
