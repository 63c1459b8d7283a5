"""What a channel's exact values tell: its range, its step, piles, clipping, salt and pepper."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlr.noise.estimate.patterns import is_unlit
from fastlr.noise.estimate.salt import STANDARD_ERRORS, impulse_density
from fastlr.noise.model import ChannelNoise
from fastlr.transforms.neighbourhoods import Mask, among, equal_to, quantile, scaled

_TOWERING = 50  # times the values next to it: no comb of a stretched histogram is so steep
_MOST_PILES = 8  # each costs a pass over the image
_ONE_SIDED = 4  # times any other pile: salt and pepper are nearly equal
_FEWEST_AT_AN_END = 4  # fewer cannot pass the test for impulses
_FEW_VALUES = 4  # two bits: too few for a histogram to have a shape
_COMB = 2.5  # times its neighbours: stretching a histogram merges at most two values into one
_NEXT_VALUE = 1.5  # steps: a tail begins with the value next to a pile, whatever the rounding
_DENSITY_ERROR, _COUNT_ERRORS = 0.05, 4  # by which impulses may exceed their expected number
_RANGE = np.array([0.001, 0.5, 0.999])  # quantiles: three sigmas to either side, and the centre
_GAPS = 2000  # that are measured, at most
_SMALL_GAP = 1 / 4  # quantile: the tails of a histogram have gaps of several steps


def survey(tiles: NDArray[Any], void: Mask, impulses: bool | None) -> ChannelNoise:
    """All that needs no noise level. Any pile at an end of the range is taken for clipping."""
    values, counts = np.unique(tiles[~void].astype(np.float64), return_counts=True)
    if len(values) < 2:
        return ChannelNoise(0.0, float(values.sum()))
    is_pile = _is_pile(counts)
    noise = _with_range(ChannelNoise(0.0, step=_step(values)), values, counts)
    is_ordinary = np.zeros(len(values), bool)
    for end in (0, -1):
        rival = np.delete(counts * is_pile, end).max()
        if is_pile[end] and counts[end] > _ONE_SIDED * rival and impulses is not True:
            distance = np.abs(scaled(tiles, float(values[end]), noise.span))
            is_end = equal_to(tiles, float(values[end])) & ~void
            is_ordinary[end] = is_unlit(distance, is_end, void, noise.step / noise.span)
    is_pile &= ~is_ordinary
    piles = np.flatnonzero(is_pile)
    piles = piles[np.argsort(-counts[piles], kind="stable")][:_MOST_PILES]

    densities = np.zeros(len(values))
    if impulses is not False:
        is_suspect = is_pile.copy()
        is_suspect[[0, -1]] |= (counts[[0, -1]] >= _FEWEST_AT_AN_END) | (impulses is True)
        is_suspect &= ~is_ordinary
        ends = np.flatnonzero(is_suspect)[[0, -1]] if is_suspect.any() else piles
        good = ~void & ~among(tiles, values[ends].tolist())
        is_counted = values[:3].tolist() == [0, 1, 2]
        is_drawing = len(values) <= _FEW_VALUES and not is_counted
        reach = 0.0 if is_drawing else _NEXT_VALUE * (noise.step / noise.span)
        for index in {*ends, *piles[:2]}:
            value = float(values[index])
            distance, is_value = np.abs(scaled(tiles, value, noise.span)), equal_to(tiles, value)
            beside = counts[index - 1 : index + 2 : 2] if 0 < index < len(values) - 1 else counts
            # Noise piles up only at the ends of its range, so it is no rival explanation here.
            rivals = None if counts[index] > _TOWERING * beside.max() else reach
            densities[index] = impulse_density(distance, is_value, good, void, rivals, impulses)

    is_genuine = np.ones(len(values), bool)
    if densities.any():
        by_chance = densities * counts.sum()
        is_genuine = counts > (1 + _DENSITY_ERROR) * by_chance + _COUNT_ERRORS * np.sqrt(by_chance)
        if np.count_nonzero(is_genuine) > 1:
            noise = _with_range(noise, values[is_genuine], (counts - by_chance)[is_genuine])
    floor, ceiling = (
        (float(values[end]), 0.0) if is_pile[end] and len(values) > 2 else None for end in (0, -1)
    )
    found = np.flatnonzero(densities)
    return replace(
        noise,
        floor=floor,
        ceiling=ceiling,
        exact_values=tuple(values[piles[is_genuine[piles]]].tolist()),
        impulse_values=tuple(zip(values[found].tolist(), densities[found].tolist(), strict=True)),
    )


def _with_range(
    noise: ChannelNoise, values: NDArray[np.float64], counts: NDArray[Any]
) -> ChannelNoise:
    total = np.cumsum(counts)
    low, centre, high = values[np.searchsorted(total, total[-1] * _RANGE)]
    span = _length(low, high) or _length(values[0], values[-1])
    return replace(noise, centre=float(centre), span=span)


def _length(low: float, high: float) -> float:
    return min(float(high) - float(low), float(np.finfo(float).max))


def _is_pile(counts: NDArray[np.int64]) -> Mask:
    """Values that are far more common than the next ones. An end of the range has less to beat."""
    padded = np.concatenate([[0], counts, [0]])
    expected = np.maximum(padded[:-2], padded[2:]).astype(np.float32)
    expected[1:-1] *= _COMB
    is_pile = counts > expected + STANDARD_ERRORS * np.sqrt(expected + 1)
    return is_pile | (len(counts) <= _FEW_VALUES)


def _step(values: NDArray[np.float64]) -> float:
    """The usual distance between neighbouring values."""
    skip = max(len(values) // _GAPS, 1)
    gaps = np.diff(values[::skip] / 4) / skip  # a quarter cannot overflow
    return _length(0, 4 * quantile(gaps, _SMALL_GAP))
