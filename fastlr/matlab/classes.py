"""Conversions between MATLAB's image classes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fastlr.common.arrays import full_scale

_CLASSES = "float64", "float32", "uint8", "uint16", "int16", "bool"


def im2double(image: ArrayLike) -> NDArray[np.float64]:
    """An integer image's whole range as 0..1; floats and logicals keep their values."""
    image = np.asarray(image)
    black, white = class_range(image)
    return (image.astype(np.float64) - black) / (white - black)


def im2uint8(image: ArrayLike) -> NDArray[np.uint8]:
    """An image as uint8, from 0..1 for floats and from the whole range for integers."""
    image = np.asarray(image)
    return from_unit_range(image if image.dtype.kind == "f" else im2double(image), np.uint8)


def uint8(x: ArrayLike) -> NDArray[np.uint8]:
    """MATLAB's cast: halves are rounded away from zero, values saturate, and NaN gives 0."""
    return _rounded(np.asarray(x), 255).astype(np.uint8)


def class_range(image: NDArray[Any]) -> tuple[float, float]:
    """Black and white in an image's class."""
    if image.dtype.name not in _CLASSES:
        raise TypeError(
            "an image must be double, single, uint8, uint16, int16 or logical, "
            f"got {image.dtype.name}: convert it first"
        )
    return full_scale(image, None if image.dtype.kind in "iu" else 1)


def from_unit_range(values: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """Floats, clipped to 0..1, as an image of a numeric class."""
    values = np.clip(values, 0, 1)
    if np.dtype(dtype).kind == "f":
        return values.astype(dtype)
    black, white = class_range(np.empty(0, dtype))
    return (_rounded(values * (white - black), white - black) + black).astype(dtype)


def _rounded(values: NDArray[Any], greatest: float) -> NDArray[np.float64]:
    fraction, whole = np.modf(np.nan_to_num(values.astype(np.float64)).clip(0, greatest))
    return whole + (fraction >= 0.5)
