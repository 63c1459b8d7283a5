"""Giving back the light that denoising takes from stars and from regional means."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from fastlr.kernels.filters.scans import mark_summits
from fastlr.transforms.neighbourhoods import (
    Floats,
    Mask,
    by_pixel,
    quantile,
    regional_mean,
    regional_sums,
)
from fastlr.transforms.pyramid import blurred

_CELL = 12  # side of the cells whose means are restored, five by five at a time
_NO_WEIGHT = 1e-3
_TENT = (19 / 9) ** 2  # the sum of a region's squared weights over that of its weights
_BY_CHANCE = 2.5  # standard errors, at which half of a frame's own loss is believed
_TENT_TOP = 9  # the weight of a region's middle
_FLASH_CELLS, _FLASH_ROUNDS = (3, 2), 3  # a round gives back about half of what is left
_FLASH = 4.0  # from so many standard errors on, a growing share is believed
_MEDIAN_SQUARE = 0.455  # of unit noise
_REACH = 4  # of a source's window
_DISTANCE = np.hypot(*np.mgrid[-_REACH : _REACH + 1, -_REACH : _REACH + 1])
_APERTURE, _SKY = _DISTANCE < 3.3, _DISTANCE > 3.9
_NEAR_ZERO = 0.3  # sigmas: a sign that is this soft is steadier, and keeps 97% of the shift
_LEAST_HEIGHT = np.float32(1.5)  # in units of the noise


def with_source_flux(
    restored: Floats, pixels: Floats, missing: Mask | None, stable: Floats
) -> Floats:
    """Scale each point source on a quiet sky in `restored` to the flux that it has in `pixels`.

    `stable` is `restored` in units of the local noise. Sources may be bright or dark.
    """
    if min(restored.shape) <= 2 * _REACH:
        return restored
    summits, pitch = np.zeros(stable.size, np.int8), stable.shape[1]
    mark_summits(stable.ravel(), pitch, _REACH, _LEAST_HEIGHT, summits)
    places = np.flatnonzero(summits != 0)
    rows, columns = np.divmod(places - _REACH * (pitch + 1), pitch)
    is_inside = (rows >= 0) & (columns < pitch - 2 * _REACH)
    rows, columns = rows[is_inside], columns[is_inside]  # of each window's corner
    signs = summits[places[is_inside], None]

    def windows(plane: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(sliding_window_view(plane, _DISTANCE.shape)[rows, columns])

    ring = np.sort(signs * windows(stable)[:, _SKY])
    height = signs[:, 0] * stable[rows + _REACH, columns + _REACH] - ring[:, ring.shape[1] // 2]
    is_alone = ring[:, -3] - ring[:, 2] < np.minimum(0.3 * height, 1 + 0.1 * height)
    rows, columns, signs = rows[is_alone], columns[is_alone], signs[is_alone]
    if not len(rows):
        return restored

    source = windows(restored)
    residual = (windows(pixels) - source) * (1 if missing is None else ~windows(missing))
    profile = source[:, _APERTURE] - np.median(source[:, _SKY], axis=1)[:, None]
    profile = np.maximum(signs * profile, 0)
    gain = (signs * residual[:, _APERTURE]).sum(axis=1) / (profile.sum(axis=1) + 1e-6)
    down, across = np.nonzero(_APERTURE)
    restored = restored.copy()
    restored[rows[:, None] + down, columns[:, None] + across] += (
        signs * profile * gain.clip(-0.5, 2)[:, None]
    )
    return restored


def lost_means(
    restored: Floats, pixels: Floats, missing: Mask | None, weight: NDArray[Any] | None = None
) -> Floats:
    """What regional means lack, shared out evenly or in proportion to `weight`."""
    total, count = losses(restored, pixels, missing, weight)
    return shared_out(total / np.maximum(count, _NO_WEIGHT), restored.shape, weight)


def losses(
    restored: Floats,
    pixels: Floats,
    missing: Mask | None,
    weight: NDArray[Any] | None,
    cell: int = _CELL,
) -> Floats:
    """For each cell, the light that its region lacks and the weight that it has."""
    lost, counted = pixels - restored, 1.0 if weight is None else weight
    if missing is not None:
        lost, counted = lost * ~missing, counted * ~missing
    return regional_sums(lost, counted, cell)


def shared_out(shares: Floats, shape: tuple[int, ...], weight: NDArray[Any] | None) -> Floats:
    plane = by_pixel(shares, _CELL, shape)
    return plane if weight is None else np.multiply(plane, weight, dtype=np.float32)


def pooled_shares(frames: Floats) -> Floats:
    """What to share out in joined frames, from their `losses` with the variance as the weight.

    One frame's loss in a region is mostly its noise, which would come back as flicker. So it gets
    the loss of all frames there, its own over the whole plane, and whatever chance cannot explain.
    """
    total, count = frames[:, 0], np.maximum(frames[:, 1], _NO_WEIGHT)
    usual = total.sum(axis=0) / count.sum(axis=0)
    own = total / count - usual
    surprise = np.square(np.square(own, dtype=float) * count / (_TENT * _BY_CHANCE**2))
    doubted = own / (1 + surprise)
    overall = (doubted * count).sum(axis=(1, 2)) / count.sum(axis=(1, 2))
    return np.asarray(usual + own - doubted + overall[:, None, None], np.float32)


def with_flashes(
    restored: Floats, pixels: Floats, missing: Mask | None, variance: Floats, photon: float
) -> Floats:
    """Give a frame back the light that it lacks, in any small area, beyond all chance.

    In a dim series such a flash is lower than a photon in each pixel, and the method misses it.
    """
    observed = variance if missing is None else variance * ~missing
    for cell in _FLASH_CELLS:
        lost, area = losses(restored, pixels, missing, None, cell)
        expected = _TENT * regional_sums(observed, 0.0, cell)[0]
        surprise = np.square(lost, dtype=float) / (
            expected + (_TENT_TOP * photon) ** 2 + _NO_WEIGHT
        )
        surprise /= max(quantile(surprise.ravel()) / _MEDIAN_SQUARE, 1)  # if the noise is wide
        belief = np.clip(surprise / _FLASH**2 - 1, 0, 1) / np.maximum(area, _NO_WEIGHT)
        for _ in range(_FLASH_ROUNDS if belief.any() else 0):
            shares = np.asarray(belief * lost, np.float32)
            restored = restored + blurred(by_pixel(shares, cell, restored.shape))
            lost = losses(restored, pixels, missing, None, cell)[0]
    return restored


def lost_medians(restored: Floats, pixels: Floats, missing: Mask | None, sigmas: Floats) -> Floats:
    """The shift, in proportion to `sigmas`, that leaves half of a region's pixels on each side."""
    signs = ((pixels - restored) / (_NEAR_ZERO * sigmas)).clip(-1, 1)
    observed = 1.0 if missing is None else ~missing
    balance = regional_mean(np.asarray(signs * observed, np.float32), observed, _CELL)
    return np.multiply(balance, sigmas * (np.pi / 2) ** 0.5, dtype=np.float32)  # Newton's step
