"""What could be a fixed pattern: grain that stays in place, and is alike all over the frame.

A still specimen differs from that only in leaving parts of the frame quieter than others.
"""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from fastlr.transforms.neighbourhoods import Doubles, Floats

_OCTAVES = 5  # bands along each axis; the last holds all periods above about 24 pixels
_FEWEST_COEFFICIENTS = 4  # along an axis of a band
_WINDOW = 8  # side of the squares of a band's coefficients whose energy is a local level
_SHARES = np.array([0.05, 0.4])  # of the frame, from its quietest: a pattern has one level in both
_EVEN = 0.25  # a rise of the log level between those, beyond chance, that rules a pattern out
_QUANTILE_ERROR = 1.5  # of such a level, in standard errors of the mean
_BLANK = 0.2  # of the usual noise: an area with less is drawn, saturated or missing
_DOUBT = 2.0  # standard errors
_SURE = 0.15  # the relative error within which some band must be seen to be even
_TINY = 1e-9
_SCATTER = 1.5  # times its level: about the most that a pattern's local energy reaches
_STRIPED = 2.0  # stripes are what a row's or column's mean has beyond this times the next band


class _Band(NamedTuple):
    """A range of cosine frequencies with soft ends. The squares of all windows add up to 1."""

    span: tuple[slice, slice]
    window: Floats
    unit: float  # the window's root mean square
    independence: float  # the independent values that each coefficient is worth

    def of(self, spectra: Floats) -> Floats:
        """The band as a smaller picture, in which white noise keeps its variance."""
        part = spectra[..., *self.span] * (self.window / self.unit)
        return np.asarray(scipy.fft.idctn(part, axes=(-2, -1), norm="ortho"))

    def spectrum(self, picture: Floats) -> Floats:
        """What such a picture adds to `span` of the whole spectrum."""
        return np.asarray(scipy.fft.dctn(picture, norm="ortho") * (self.window * self.unit))


class Pattern(NamedTuple):
    """That of one plane, in units of a frame's noise."""

    levels: Doubles  # (band down, band across), from the finest: the variance, were all bands alike

    @classmethod
    def between(cls, early: Floats, late: Floats, frames: int) -> "Pattern | None":
        """What the means of the two halves of so many frames show, if anything."""
        planes = np.stack([early + late, early - late]) / 2
        spectra = scipy.fft.dctn(planes, axes=(1, 2), norm="ortho")
        rows = [[_measured(band, spectra, frames) for band in row] for row in _bands(early.shape)]
        usual, least, errors, means = np.moveaxis(np.array(rows), -1, 0) + _TINY
        levels = np.zeros(usual.shape)
        levels[:-1, :-1] = _grain(*(each[:-1, :-1] for each in (usual, least, errors, means)))
        for own, *figures in (
            (levels, usual, errors, means),
            (levels.T, usual.T, errors.T, means.T),
        ):
            own[-1, :-1] = own[-2, :-1] + _stripes(*(each[-2:, :-1] for each in figures))
        return cls(levels) if levels.any() else None

    def within(self, plane: Floats) -> Floats:
        """Its likely part of a plane that is free of other noise."""
        spectrum = scipy.fft.dctn(plane, norm="ortho")
        result, bands = np.zeros_like(spectrum), _bands(plane.shape)
        for down, across in np.argwhere(self.levels):
            band, most = bands[down][across], _SCATTER * float(self.levels[down, across])
            own = band.of(spectrum)
            result[band.span] += band.spectrum(own * most / np.maximum(_local_energy(own), most))
        return np.asarray(scipy.fft.idctn(result, norm="ortho"))


def _grain(usual: Doubles, least: Doubles, errors: Doubles, means: Doubles) -> Doubles:
    """The bands that may be even, provided that one of them is seen to be, or all together."""
    rise, doubt = np.log(usual / least), errors / usual
    is_seen = doubt < 1 / _DOUBT
    weights = is_seen / doubt**2 + _TINY
    joint_doubt = weights.sum() ** -0.5
    joint_rise = np.average(np.log(means / least), weights=weights)
    is_all_even = joint_doubt < _SURE and joint_rise < _EVEN / 2 + joint_doubt
    if not (is_all_even or np.any((doubt < _SURE) & (rise < _EVEN + doubt))):
        return np.zeros_like(usual)
    levels = usual * np.clip(1 - (rise - _DOUBT * doubt) / _EVEN, 0, 1)
    levels = np.where(is_seen, np.maximum(levels, 2 * least - usual), 0)  # it may fall as far again
    # Where a specimen hides it, it is as strong as at finer frequencies, if there is room.
    finer = np.maximum.accumulate(np.maximum.accumulate(levels, axis=0), axis=1)
    return np.asarray(np.maximum(levels, np.minimum(finer, least)))


def _stripes(usual: Doubles, errors: Doubles, means: Doubles) -> Doubles:
    """What the means of lines, in the second row, have beyond the bands beside them."""
    excess = np.maximum(usual[1] - _STRIPED * means[0], 0)
    return np.asarray(excess * np.any(excess > _DOUBT * errors[1]))


def _measured(band: _Band, spectra: Floats, frames: int) -> tuple[float, float, float, float]:
    """The still energy: its usual and its least level, their standard error, and its mean."""
    total, change = _local_energy(band.of(spectra))
    is_exposed = change > _BLANK * min(1 / frames, change.mean())
    if not is_exposed.any():
        return 0.0, 0.0, 1.0, 0.0
    shape = math.prod(_window(total.shape)) * band.independence / 2
    expected = scipy.special.gammaincinv(shape, _SHARES) / shape  # of Gaussian noise
    total, change = total[is_exposed], change[is_exposed]
    ranks = (_SHARES * len(total)).astype(int)
    (quiet, level), (_, noise) = (np.partition(e, ranks)[ranks] / expected for e in (total, change))
    error = _QUANTILE_ERROR * (2 / (len(total) * band.independence)) ** 0.5
    usual, least, mean = np.maximum([level - noise, quiet - noise, np.mean(total - change)], 0)
    return usual, least, error * np.hypot(level, noise), mean


def _local_energy(pictures: Floats) -> Floats:
    window = _window(pictures.shape[-2:])
    return np.asarray(scipy.ndimage.uniform_filter(np.square(pictures), window, axes=(-2, -1)))


def _window(shape: tuple[int, ...]) -> list[int]:
    """A square, or as many coefficients in a narrow band."""
    return [min(side, _WINDOW**2 // min(*shape, _WINDOW)) for side in shape]


@functools.lru_cache(maxsize=4)
def _bands(shape: tuple[int, ...]) -> list[list[_Band]]:
    def band(span: tuple[slice, slice], window: Floats) -> _Band:
        energy = float(np.mean(window**2))
        return _Band(span, window, energy**0.5, energy**2 / float(np.mean(window**4)))

    return [
        [band((rows, columns), np.outer(down, across)) for columns, across in _octaves(shape[1])]
        for rows, down in _octaves(shape[0])
    ]


def _octaves(length: int) -> Iterator[tuple[slice, Floats]]:
    """The bands along an axis of two pixels or more, and then its mean."""
    last = int(np.clip(np.log2(1.5 * length / _FEWEST_COEFFICIENTS), 0, _OCTAVES - 1))
    octave = np.log2(2 / 3 * length / np.arange(1, length, dtype=np.float32)).clip(0, last)
    for number in range(last + 1):
        inside = np.flatnonzero(np.abs(octave - number) < 1)
        yield slice(inside[0] + 1, inside[-1] + 2), np.cos(np.pi / 2 * (octave[inside] - number))
    yield slice(0, 1), np.ones(1, np.float32)
