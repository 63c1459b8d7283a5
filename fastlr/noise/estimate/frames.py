"""Telling, at little cost, which frames of a stack have other noise than most.

A false alarm costs only time: the frame is then estimated as it would be on its own.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlr.noise.estimate.patches import FLAT_SHARE
from fastlr.noise.estimate.sample import Sample
from fastlr.noise.model import NoiseModel
from fastlr.transforms.neighbourhoods import Doubles, quantile
from fastlr.transforms.stabiliser import Stabiliser

_PIXELS, _TILE_SIDE = 40_000, 40  # of a frame, for each channel
_CELL = 4  # pixels in a difference
_RUN = 16  # neighbouring differences whose mean size is a local level
_RUN_ERROR = 0.26  # of the log of their lower quartile, times the root of their number, for noise
_HARMLESS = 0.05  # in the log of a level: costs under 0.05 dB
_DENSE_IMPULSES = 0.3  # the same: impulses that raise it further no longer stand out as spikes
_STANDARD_ERRORS = 4.0  # a false alarm in about 16,000 frames
_SPIKE = 8.0  # times the level: six standard deviations, which Gaussian noise never reaches
_UNEVEN_RATE = 2.0  # edges and highlights come and go, so counts may differ by this factor


class Signature(NamedTuple):
    """What a frame's noise looks like, with a row for each channel."""

    level: Doubles  # the log of its size, in units of the model's noise; NaN for a blank channel
    rates: Doubles  # the shares of the pixels that are spikes, the least value and the greatest
    pixels: Doubles  # that were counted

    @classmethod
    def of(cls, sample: Sample, noise: NoiseModel) -> "Signature":
        sample = sample.thinned(_PIXELS, _TILE_SIDE)
        rows = [
            _measured(values, void, Stabiliser(channel))
            for (values, void), channel in zip(sample.channels(), noise.channels, strict=True)
        ]
        table = np.array(rows)
        return cls(table[:, :1], table[:, 1:-1], table[:, -1:])

    def differs_from(self, usual: "Signature", is_level_known: bool) -> bool:
        has_data = np.isfinite(self.level)
        error = _STANDARD_ERRORS * _RUN_ERROR * np.sqrt(_CELL * _RUN / np.maximum(self.pixels, 1))
        tolerance = _DENSE_IMPULSES if is_level_known else _HARMLESS
        is_alike = np.abs(self.level - usual.level) <= tolerance + error
        fewer, more = np.sort([self.rates, usual.rates], axis=0) * self.pixels
        is_alike = is_alike & (
            np.sqrt(more) <= np.sqrt(_UNEVEN_RATE * fewer) + _STANDARD_ERRORS / 2
        )
        return bool(np.any(has_data & ~(is_alike & np.isfinite(usual.level))))


def most_usual(signatures: Sequence[Signature]) -> Signature:
    """The median of each figure, which is always that of one of the frames."""
    fields = (np.sort(field, axis=0) for field in zip(*signatures, strict=True))
    level, rates, pixels = fields
    with_data = np.maximum(np.isfinite(level).sum(axis=0, keepdims=True) - 1, 0)
    middle = (len(signatures) - 1) // 2
    return Signature(np.take_along_axis(level, with_data // 2, 0)[0], rates[middle], pixels[middle])


def _measured(
    values: NDArray[np.generic], void: NDArray[np.bool_], stabiliser: Stabiliser
) -> list[float]:
    pixels = stabiliser.forward(values)
    pixels[void] = np.nan
    height, width = (side // 2 * 2 for side in pixels.shape[1:])
    down = pixels[:, :height:2, :width] - pixels[:, 1:height:2, :width]
    sizes = np.abs(down[..., ::2] - down[..., 1::2]).ravel()  # edges along the axes leave none
    sizes = sizes[sizes == sizes]
    runs = sizes[: len(sizes) // _RUN * _RUN].reshape(-1, _RUN).mean(axis=1)
    runs = runs[runs > 0]
    if not len(runs):
        return [np.nan, 0, 0, 0, 0]
    level, known = quantile(runs, FLAT_SHARE), values[~void]
    counts = [sizes > _SPIKE * level, known == known.min(), known == known.max()]
    return [np.log(level), *(np.count_nonzero(c) / len(known) for c in counts), len(known)]
