"""Calling the library on MATLAB's arrays, whose first two axes are the image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import fastlr
from fastlr.matlab.values import padded


def as_stack(image: NDArray[Any], channel_axis: int | None = None) -> NDArray[Any]:
    """A view with the axes (any frame axes, channel, row, column)."""
    if channel_axis is None:
        return np.moveaxis(image, (0, 1), (-2, -1))[..., None, :, :]
    return np.moveaxis(padded(image, channel_axis + 1), (channel_axis, 0, 1), (-3, -2, -1))


def from_stack(
    stack: NDArray[Any], shape: tuple[int, ...], channel_axis: int | None = None
) -> NDArray[Any]:
    """The inverse of `as_stack`, for an image of `shape`."""
    axis = -1 if channel_axis is None else channel_axis
    return np.moveaxis(stack, (-3, -2, -1), (axis, 0, 1)).reshape(shape)


def denoise_planes(image: NDArray[Any], sigma: float, **options: Any) -> NDArray[Any]:
    """`fastlr.denoise` on each plane, as a grey image."""
    stack = fastlr.denoise(as_stack(image), sigma, channel_axis=-3, joint_axis=None, **options)
    return from_stack(stack, image.shape)
