"""Which channels show the same scene, and the components that decorrelate them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastlr.noise.estimate.sample import Tiles
from fastlr.noise.model import ChannelGroup
from fastlr.transforms.neighbourhoods import Floats, quantile
from fastlr.transforms.pyramid import pair_sums

COLOURS = 3
_PALETTE = 256  # colours
_RELATED = 0.55  # correlation of detail: midway between photographs (0.9) and stains (up to 0.2)
_SHARED_GRAIN = 0.4  # correlation at the finest scale, which independent detectors never have
_FAINTEST_DETAIL = 0.04  # of a channel's variance: two standard errors in a sample of this size
_ALTERNATION = 0.3  # bilinear interpolation gives 1, and chance 0.03 in a tile
_MOST_GRAIN = 4  # two sigmas of a mixed difference of unit noise: edges count for no more
_COARSE = 4  # pixels along the side of a cell that outgrows a camera's grain
_LOOKS, _REPEATS = 8, 4  # pixels that are read for each colour, and the fewest that share one
_SMALLEST_SIDE = 8
_CELL_NOISE = 8.0  # the variance of unit white noise in a difference of two sums of four pixels


def related_channels(pixels: Floats) -> list[tuple[int, ...]]:
    """Group a sample (channel, tile, row, column) that is in units of the noise and filled in."""
    count = len(pixels)
    if min(pixels.shape[-2:]) < _SMALLEST_SIDE:
        return [(channel,) for channel in range(count)]
    linked = _detail_correlation(pixels) > _RELATED
    if count == COLOURS and min(pixels.shape[-2:]) >= _COARSE * _SMALLEST_SIDE:
        # Strong, correlated noise hides fine detail. All colours of a photograph share the rest.
        linked |= (
            _detail_correlation(pair_sums(pair_sums(pixels / np.float32(_COARSE)))).min() > _RELATED
        )
        linked |= _is_interpolated(pixels)
    # Demosaicing also ties channels together, down to the grain of their noise.
    grain = _covariance(np.diff(np.diff(pixels, axis=-1), axis=-2).clip(-_MOST_GRAIN, _MOST_GRAIN))
    linked |= grain > _SHARED_GRAIN * np.sqrt(np.outer(grain.diagonal(), grain.diagonal()))
    linked |= np.eye(count, dtype=bool)
    for _ in range(count.bit_length()):
        linked = linked @ linked
    return sorted({tuple(np.flatnonzero(row).tolist()) for row in linked})


def _is_interpolated(pixels: Floats) -> bool:
    """Whether red is smoother in every other column, and blue in the rest.

    A mosaic that is interpolated colour by colour leaves that, and no shared grain.
    """
    bends = np.abs(np.diff(pixels[::2], 2))
    even, odd = (bends[..., start::2].mean(axis=(-2, -1)) for start in (0, 1))
    red, blue = (even - odd) / (even + odd + 1e-9)
    return quantile(red * blue) < -(_ALTERNATION**2)


def principal_components(channels: tuple[int, ...], pixels: Floats) -> ChannelGroup:
    """The group of related `channels`, from their own `pixels`, laid out as above."""
    if len(channels) == 1:
        return ChannelGroup(channels)
    rows = np.linalg.eigh(_detail_covariance(pixels))[1].T[::-1]
    rows *= np.sign(rows[np.arange(len(rows)), np.abs(rows).argmax(axis=1)])[:, None]
    return ChannelGroup(channels, tuple(map(tuple, rows.tolist())))


def _detail_correlation(pixels: Floats) -> NDArray[np.float64]:
    """Its size, without the noise."""
    covariance = _detail_covariance(pixels)
    variances = covariance.diagonal()
    signal = np.maximum(variances - _CELL_NOISE, _FAINTEST_DETAIL * variances) + 1e-12
    return np.asarray(np.abs(covariance) / np.sqrt(np.outer(signal, signal)))


def _detail_covariance(pixels: Floats) -> NDArray[np.float64]:
    """The covariance of differences between nearby 2×2 cells."""
    cells = pair_sums(pixels)
    differences = cells[..., 2:, :] - cells[..., :-2, :], cells[..., 2:] - cells[..., :-2]
    return (_covariance(differences[0]) + _covariance(differences[1])) / 2


def _covariance(planes: Floats) -> NDArray[np.float64]:
    values = planes.reshape(len(planes), -1).astype(np.float64)
    return np.asarray(np.einsum("in,jn->ij", values, values) / values.shape[1])


def has_palette(channels: Sequence[Tiles]) -> bool:
    """Whether a picture that is not grey has no more colours than a GIF or an indexed PNG."""
    if len(channels) != COLOURS:
        return False
    step = max(channels[0].values.size // (_LOOKS * _PALETTE), 1)
    colours = np.stack([values.ravel()[::step] for values, _ in channels], axis=1)
    is_grey = np.all(colours == colours[:, :1])
    return not is_grey and len(set(map(tuple, colours.tolist()))) <= min(
        _PALETTE, len(colours) / _REPEATS
    )
