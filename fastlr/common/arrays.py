"""Checking users' arrays, and viewing them as frames of channels."""

import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fastlr.common.errors import ParameterError, ParameterTypeError

_NARROWEST_STACK = 16  # a shorter last axis is more likely to hold channels than columns

_UNTHREADED = 1 << 17  # multiplications: half of what OpenBLAS gives to one thread


def real_array(values: ArrayLike, name: str = "image") -> NDArray[Any]:
    """`values` as an array of integers or floats, without a copy."""
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise TypeError(f"{name} is complex: pass its real and imaginary parts or its magnitude")
    if array.dtype.kind == "b":
        raise TypeError(f"{name} is boolean: pass {name}.astype(float) if it really is a picture")
    if array.dtype.kind not in "iuf":
        raise TypeError(
            f"{name} must be an array of integers or floats, "
            f"got {type(values).__name__} with dtype {array.dtype}"
        )
    return array


def check_axes(shape: tuple[int, ...], channel_axis: int | None) -> None:
    """Refuse a shape that is not frames of images."""
    if channel_axis is None:
        if len(shape) < 2:
            raise ValueError(f"image must have at least 2 dimensions, got shape {shape}")
        if len(shape) > 2 and shape[-1] < _NARROWEST_STACK:
            raise ParameterError(
                "the last axis of shape {shape} looks like channels: pass {channel_axis:-1}. For "
                "frames that narrow, add a channel axis: image[..., None] with {channel_axis:-1}",
                shape=shape,
            )
    elif isinstance(channel_axis, bool) or not isinstance(channel_axis, int | np.integer):
        raise ParameterTypeError.about(
            "channel_axis", f"must be an integer or None, got {channel_axis!r}"
        )
    elif len(shape) < 3:
        raise ParameterError(
            "an image of shape {shape} has no channels: leave {channel_axis} out", shape=shape
        )
    elif not -len(shape) <= channel_axis < len(shape):
        raise ParameterError(
            "{channel_axis:{axis}} is not an axis of shape {shape}", axis=channel_axis, shape=shape
        )
    if 0 in shape:
        raise ValueError(f"image is empty, with shape {shape}: the minimum size is 1×1")


def as_frames(array: NDArray[Any], channel_axis: int | None) -> NDArray[Any]:
    """A view with the axes (any frame axes, channel, row, column)."""
    check_axes(array.shape, channel_axis)
    return array[..., None, :, :] if channel_axis is None else np.moveaxis(array, channel_axis, -3)


def is_masked(image: ArrayLike) -> bool:
    return "numpy.ma" in sys.modules and isinstance(image, np.ma.MaskedArray)  # slow to import


def result_dtype(image_dtype: np.dtype[Any], dtype: DTypeLike | None) -> np.dtype[Any]:
    """Check a user's `dtype`; None means the image's."""
    result = image_dtype if dtype is None else np.dtype(dtype)
    if result.kind not in "iuf":
        raise ParameterTypeError.about("dtype", f"must be an integer or float type, got {result}")
    return result


def full_scale(image: NDArray[Any], data_range: float | None) -> tuple[float, float]:
    """Black and white: from `data_range`, else an integer type's limits, else 0 and 1."""
    if data_range is not None:
        if not 0 < data_range < np.inf:
            raise ParameterError.about(
                "data_range", f"must be a positive number, got {data_range!r}"
            )
        return 0.0, float(data_range)
    if image.dtype.kind in "iu" and image.dtype.itemsize <= 2:
        limits = np.iinfo(image.dtype)
        return float(limits.min), float(limits.max)
    if image.dtype.kind == "f" and not (np.any(image < 0) or np.any(image > 1)):
        return 0.0, 1.0
    raise ParameterError(
        "this {kind} image is not on 0..1: pass {data_range}, the value of white (say 255)",
        kind=image.dtype,
    )


def saturated(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Convert to `dtype`: the nearest value that it can hold. The result may be `values`."""
    if dtype.kind == "f":
        if dtype.itemsize > values.dtype.itemsize:
            return values.astype(dtype)
        largest = np.finfo(dtype).max
        if not (values.min(initial=0) >= -largest and values.max(initial=0) <= largest):
            values = np.clip(values, -largest, largest)
        return values.astype(dtype, copy=False)
    limits = np.iinfo(dtype)
    if dtype.itemsize > 2:
        values = values.astype(np.float64, copy=False)
    highest = limits.max if dtype.itemsize < 8 else np.nextafter(float(limits.max), 0)
    return np.rint(np.clip(values, limits.min, highest)).astype(dtype)


def product(rows: NDArray[Any], matrix: NDArray[Any]) -> NDArray[Any]:
    """``rows @ matrix``, in pieces too small to wake BLAS's threads.

    Those spin for a tenth of a second afterwards, on the cores that the kernels need.
    """
    flat, batch = rows.reshape(-1, len(matrix)), max(_UNTHREADED // matrix.size, 2)
    whole = len(flat) // batch * batch
    result = np.empty((len(flat), matrix.shape[1]), np.result_type(rows, matrix))
    pieces = result[:whole].reshape(-1, batch, matrix.shape[1])
    np.matmul(flat[:whole].reshape(-1, batch, len(matrix)), matrix, out=pieces)
    if len(flat) - whole > 1:
        np.matmul(flat[whole:], matrix, out=result[whole:])
    else:  # one row goes to a routine that takes threads far sooner
        np.einsum("ij,jk->ik", flat[whole:], matrix, out=result[whole:])
    return result.reshape(*rows.shape[:-1], matrix.shape[1])


def mixed(mixing: NDArray[np.float32] | None, planes: NDArray[np.float32]) -> NDArray[np.float32]:
    """Components from channels, which lie along the first axis. The transpose goes back."""
    if mixing is None or (mixing.size == 1 and mixing[0, 0] == 1):
        return planes
    return np.einsum("ij,j...->i...", mixing, planes)
