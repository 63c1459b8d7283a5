"""What a channel's exact values tell: its range, its step, piles, clipping, salt and pepper."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlr.noise.estimate.patterns import is_unlit
from fastlr.noise.model import ChannelNoise
from fastlr.transforms.neighbourhoods import Floats, Mask, among, box_sum, equal_to, framed, scaled

_TOWERING = 50  # times the values next to it: no comb of a stretched histogram is so steep
_MOST_PILES = 8
_ONE_SIDED = 4  # times any other pile: salt and pepper are nearly equal
_LEAST_ALONE = 1 / 3  # of the density: edges and chance never lower it so far
_NEARBY = 9  # pixels along the side of the square around a suspect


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
        is_suspect[[0, -1]] |= (counts[[0, -1]] >= 4) | (impulses is True)
        is_suspect &= ~is_ordinary
        ends = np.flatnonzero(is_suspect)[[0, -1]] if is_suspect.any() else piles
        good = ~void & ~among(tiles, values[ends].tolist())
        is_drawing = len(values) <= 4 and values[:3].tolist() != [0, 1, 2]  # not a few photons
        reach = 0.0 if is_drawing else 1.5 * (noise.step / noise.span)
        for index in {*ends, *piles[:2]}:
            value = float(values[index])
            distance, is_value = np.abs(scaled(tiles, value, noise.span)), equal_to(tiles, value)
            beside = counts[index - 1 : index + 2 : 2] if 0 < index < len(values) - 1 else counts
            # Noise piles up only at the ends of its range, so it is no rival explanation here.
            rivals = None if counts[index] > _TOWERING * beside.max() else reach
            densities[index] = _impulse_density(distance, is_value, good, void, rivals, impulses)

    is_genuine = np.ones(len(values), bool)
    if densities.any():
        by_chance = densities * counts.sum()
        is_genuine = counts > 1.05 * by_chance + 4 * np.sqrt(by_chance)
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
    low, centre, high = values[np.searchsorted(total, total[-1] * np.array([0.001, 0.5, 0.999]))]
    span = _length(low, high) or _length(values[0], values[-1])
    return replace(noise, centre=float(centre), span=span)


def _length(low: float, high: float) -> float:
    return min(float(high) - float(low), float(np.finfo(float).max))


def _is_pile(counts: NDArray[np.int64]) -> Mask:
    """Values that are far more common than the next ones. An end of the range has less to beat."""
    padded = np.concatenate([[0], counts, [0]])
    expected = np.maximum(padded[:-2], padded[2:]).astype(np.float32)
    expected[1:-1] *= 2.5
    return (counts > expected + 3 * np.sqrt(expected + 1)) | (len(counts) <= 4)


def _step(values: NDArray[np.float64]) -> float:
    """The usual distance between neighbouring values."""
    skip = max(len(values) // 2000, 1)
    gaps = np.diff(values[::skip] / 4) / skip  # a quarter cannot overflow
    return _length(0, 4 * float(np.partition(gaps, len(gaps) // 4)[len(gaps) // 4]))


def _impulse_density(
    distance: Floats,
    is_value: Mask,
    good: Mask,
    void: Mask,
    reach: float | None,
    impulses: bool | None,
) -> float:
    """How often a value turns up where its neighbours are farthest from it; 0 if that is natural.

    There, noise that reaches the value also leaves a tail of values on the way to it, and shapes
    that are drawn in it come in runs.
    """
    good = good & ~is_value
    count, total, same = (
        box_sum(framed(values, 1)) - values
        for values in (good.view(np.uint8), distance * good, is_value.view(np.uint8))
    )
    context = total / np.maximum(count, 1)
    judged = (count > 0) & ~void
    if not judged.any():
        return 0.0
    ranked = context[judged][::5]
    far = judged & (
        context >= 0.999 * np.partition(ranked, 2 * len(ranked) // 3)[2 * len(ranked) // 3]
    )
    # Counting only beside few of its own kind leaves out shapes, and does not bias the rest.
    few = int(8 * np.count_nonzero(far & is_value) / np.count_nonzero(far))
    far &= same <= few
    # Punctuation stands beside letters of its own ink, so it is no evidence either.
    by_chance = _NEARBY**2 * np.count_nonzero(far & is_value) / (np.count_nonzero(far) or 1)
    nearby = box_sum(box_sum(framed(is_value.view(np.uint8), 4)), 3) - is_value
    far &= nearby <= by_chance + 3 * by_chance**0.5 + 1
    hits, size = int(np.count_nonzero(far & is_value)), int(np.count_nonzero(far)) or 1
    is_on_the_way = False if reach is None else distance < np.maximum(context / 3, reach)
    tail = np.count_nonzero(far & good & is_on_the_way)
    is_impulse = hits > tail if impulses is True else hits > 2 * tail + 2 * tail**0.5 + 3
    if not is_impulse or hits > (0.95 if impulses is True else 0.6) * size:
        return 0.0
    density = hits / size
    # An impulse needs no other beside it. The background between small objects does.
    is_apart = judged & (same == 0)
    expected = density * np.count_nonzero(is_apart)
    if np.count_nonzero(is_apart & is_value) + 3 * expected**0.5 < _LEAST_ALONE * expected:
        return 0.0
    overall = np.count_nonzero(is_value) / np.count_nonzero(~void)
    return float(overall if overall < density + 3 * (density / size) ** 0.5 else density)
