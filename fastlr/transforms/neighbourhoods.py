"""Small neighbourhood filters over the last two axes of an array."""

import functools
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastlr.kernels.simd.vector import round_up

Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]


LARGEST = 1e6  # that a method takes, in units of the noise


def scaled(values: NDArray[Any], centre: float, unit: float) -> Floats:
    """``(values - centre) / unit``, within ±`LARGEST`, and 0 in place of NaN."""
    result = np.empty(values.shape, working_dtype(np.dtype(np.float32), unit))
    with np.errstate(all="ignore"):
        np.subtract(values, centre, out=result, dtype=working_dtype(values.dtype, unit))
        result /= unit
        result = result.astype(np.float32, copy=False)
    if not (result.min() >= -LARGEST and result.max() <= LARGEST):
        result = np.nan_to_num(result.clip(-LARGEST, LARGEST))
    return result


def working_dtype(dtype: np.dtype[Any], unit: float) -> np.dtype[Any]:
    """The narrowest float that holds values of `dtype` and their noise."""
    return np.result_type(dtype, np.float32 if 1e-20 < unit < 1e20 else np.float64)


def among(values: NDArray[Any], chosen: Iterable[float]) -> Mask:
    """Like `np.isin`, and quicker for a few values."""
    result = np.zeros(values.shape, bool)
    for value in chosen:
        result |= equal_to(values, value)
    return result


def equal_to(values: NDArray[Any], value: float) -> Mask:
    """``values == value``, without converting integers to floats."""
    with np.errstate(over="ignore"):
        is_small_integer = values.dtype.kind in "iu" and value % 1 == 0 and abs(value) < 2**53
        return np.asarray(values == (int(value) if is_small_integer else value))


def quantile(values: NDArray[Any], share: float = 0.5) -> float:
    """The value at that share of the sorted `values`: no mean of two, and several times sooner."""
    rank = min(int(share * len(values)), len(values) - 1)
    return float(np.partition(values, rank)[rank])


def is_blank(plane: NDArray[Any]) -> bool:
    """Whether all pixels are equal. The middle row nearly always tells."""
    return all((part == plane[0, 0]).all() for part in (plane[len(plane) // 2], plane))


def windows_at(shape: tuple[int, ...], places: NDArray[np.intp], reach: int) -> NDArray[np.intp]:
    """The flat indices of squares around flat `places`, mirrored at the borders."""
    height, width = shape[-2:]
    rows, columns = np.divmod(places % (height * width), width)
    down, across = (
        _mirrored(at[:, None] + np.arange(-reach, reach + 1), side - 1)
        for at, side in ((rows, height), (columns, width))
    )
    starts = (places - rows * width - columns)[:, None] + down * width
    return np.asarray(starts[:, :, None] + across[:, None, :])


def _mirrored(places: NDArray[np.intp], last: int) -> NDArray[np.intp]:
    return np.asarray(last - np.abs(places % max(2 * last, 1) - last))


def threshold_pattern(shape: tuple[int, ...], origin: tuple[int, int]) -> Floats:
    """Fixed numbers in 0..1 by position, evenly spread in every small area (the R2 sequence)."""
    rows, columns = (
        ((start + np.arange(length)) * slope % 1).astype(np.float32)
        for start, length, slope in zip(origin, shape[-2:], (0.569840291, 0.754877666), strict=True)
    )
    pattern = rows[:, None] + columns
    pattern -= pattern >= 1
    return pattern


def framed(values: NDArray[Any], width: int, mode: Any = "constant") -> NDArray[Any]:
    """`values` with a border, of zeros unless `mode` says otherwise."""
    if mode != "constant":
        return np.pad(values, [(0, 0)] * (values.ndim - 2) + [(width, width)] * 2, mode)
    result = np.zeros(
        (*values.shape[:-2], *(n + 2 * width for n in values.shape[-2:])), values.dtype
    )
    result[..., width:-width, width:-width] = values
    return result


def box_sum(values: NDArray[Any], step: int = 1) -> NDArray[Any]:
    """Sums over 3×3 elements that are `step` apart. The result lacks a border of `step`."""
    rows = values[..., : -2 * step, :] + values[..., step:-step, :]
    rows += values[..., 2 * step :, :]
    total = rows[..., : -2 * step] + rows[..., step:-step]
    total += rows[..., 2 * step :]
    return total


def square_sum(mask: Mask, side: int, mode: Any = "constant") -> NDArray[np.uint8]:
    """How many pixels of `mask` lie in the square around each, whose `side` is odd and under 16."""
    counts, (height, width) = framed(mask.view(np.uint8), side // 2, mode), mask.shape[-2:]
    rows = functools.reduce(np.add, (counts[..., i : i + height, :] for i in range(side)))
    return np.asarray(functools.reduce(np.add, (rows[..., j : j + width] for j in range(side))))


def regional_mean(values: Floats, weight: NDArray[Any] | float, cell: int) -> Floats:
    """The sum of a plane's `values` over that of `weight`, in a tent five `cell`s wide."""
    total, count = regional_sums(values, weight, cell)
    return by_pixel(total / np.maximum(count, 1e-3), cell, values.shape)


def regional_sums(values: Floats, weight: NDArray[Any] | float, cell: int) -> Floats:
    """Both sums of `regional_mean`, for each cell."""
    height, width = values.shape
    sums = np.zeros((2, round_up(height, cell), round_up(width, cell)), np.float32)
    sums[0, :height, :width], sums[1, :height, :width] = values, weight
    sums = sums.reshape(2, -1, cell, sums.shape[2]).sum(axis=2)
    return box_sum(box_sum(framed(sums.reshape(2, sums.shape[1], -1, cell).sum(axis=3), 2)))


def by_pixel(cells: Floats, cell: int, shape: tuple[int, ...]) -> Floats:
    """A plane of this `shape`, with each cell's value in all its pixels."""
    return cells.repeat(cell, 1)[:, : shape[1]].repeat(cell, 0)[: shape[0]]


def median_of_nine(values: Floats) -> Floats:
    """Medians over 3×3 pixels. The result lacks a border of one."""

    def ordered(a: Floats, b: Floats, c: Floats) -> tuple[Floats, Floats, Floats]:
        low, high = np.minimum(a, b), np.maximum(a, b)
        return np.minimum(low, c), np.maximum(low, np.minimum(high, c)), np.maximum(high, c)

    columns = ordered(values[..., :-2, :], values[..., 1:-1, :], values[..., 2:, :])
    lows, middles, highs = (ordered(c[..., :-2], c[..., 1:-1], c[..., 2:]) for c in columns)
    return ordered(lows[2], middles[1], highs[0])[1]


def neighbourhood_mean(values: Floats, good: Mask) -> tuple[Floats, NDArray[np.uint8]]:
    """The mean of the `good` values in a 5×5 tent, and their weight, which is at most 81."""
    weight = box_sum(box_sum(framed(good.view(np.uint8), 2)))
    return box_sum(box_sum(framed(values * good, 2))) / np.maximum(weight, 1), weight


def interpolated(values: Floats, missing: Mask) -> Floats:
    """`values` with the mean of their observed neighbours in place of the `missing` ones."""
    if not missing.any():
        return values
    for _ in range(2):
        mean, weight = neighbourhood_mean(values, ~missing)
        values = values * ~missing + mean * missing
        missing = weight == 0
        if not missing.any():
            break
    return values
