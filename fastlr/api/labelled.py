"""xarray's DataArray: its labels are taken off for the work, and put on the result."""

import sys
from typing import Any

from fastlr.common.errors import ParameterError


def unlabelled(image: Any, sigma: Any, mask: Any, channel_axis: Any) -> tuple[Any, Any, Any, Any]:
    """The same arguments with plain or dask arrays, and with a number for a dimension's name."""
    if not _is_labelled(image):
        return image, sigma, mask, channel_axis
    sigma, mask = (_aligned(each, image) for each in (sigma, mask))
    return image.data, sigma, mask, axis_number(image, "channel_axis", channel_axis)


def axis_number(image: Any, parameter: str, axis: Any) -> Any:
    if not isinstance(axis, str):
        return axis
    if axis not in image.dims:
        raise ParameterError.about(parameter, f"must be one of {image.dims}, got {axis!r}")
    return image.get_axis_num(axis)


def relabelled(result: Any, image: Any) -> Any:
    return image.copy(data=result) if _is_labelled(image) else result


def _is_labelled(array: Any) -> bool:
    return "xarray" in sys.modules and isinstance(array, sys.modules["xarray"].DataArray)


def _aligned(array: Any, image: Any) -> Any:
    """A labelled map or mask with its dimensions in the image's order."""
    if not _is_labelled(array):
        return array
    if array.ndim < 2:
        return array.values
    lacking = [name for name in image.dims if name not in array.dims]
    return array.expand_dims(lacking).transpose(*image.dims).data
