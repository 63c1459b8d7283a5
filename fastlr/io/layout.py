"""Seeing the slabs of any picture as channels of frames."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastlr.io.picture import Array, Index, Picture, gather

_RANK = {"C": 0, "Y": 2, "X": 3, "S": 4}  # the axes of frames have rank 1


def channels_at(picture: Picture, index: Index) -> Sequence[int]:
    """The positions along C that the slab at `index` holds."""
    axis = picture.axes.find("C")
    return [index[axis]] if 0 <= axis < len(index) else range(picture.length("C"))


def parts(picture: Picture, slab: Array) -> Array:
    """A slab with the axes (C, any frames, Y, X, S), without alpha. C and S may have length 1."""
    return _arranged(picture, slab)[..., _colours(picture)]


def map_parts(
    picture: Picture, index: Index, slab: Array, function: Callable[[Array, int], Array]
) -> Array:
    """A slab with each of its `parts` replaced by ``function(part, channel)``, and its alpha."""
    results = map(function, parts(picture, slab), channels_at(picture, index))
    result = gather(results, (len(channels_at(picture, index)),))
    if picture.alpha:
        colours, result = result, _arranged(picture, slab).astype(result.dtype)
        result[..., _colours(picture)] = colours
    order = _order(picture)
    result = result.reshape([slab.shape[axis] for axis in order]).transpose(np.argsort(order))
    return _within_limits(picture, slab, result)


def all_frames(picture: Picture) -> Array:
    """The whole picture with the axes (frame, Y, X, S), without alpha."""
    axes = picture.axes
    order = sorted(range(len(axes)), key=lambda axis: "YXS".find(axes[axis]))
    frames = picture.block().transpose(order)
    shape = (-1, picture.length("Y"), picture.length("X"), picture.length("S"))
    return frames.reshape(shape)[..., _colours(picture)]


def keeping_missing(part: Array, result: Array, filled: Array | None = None) -> Array:
    """Put back the values that the file marks as missing, except at the `filled` pixels."""
    missing = missing_in(part)
    if missing is None:
        return result
    kept = missing if filled is None else missing & ~filled[..., None]
    np.copyto(result, np.asarray(part), "unsafe", where=kept)
    return np.ma.masked_array(result, kept)


def missing_in(values: Array) -> Any:
    """The mask of a masked array, or None. Avoids loading `numpy.ma` for plain arrays."""
    return np.ma.getmaskarray(values) if hasattr(values, "mask") and values.mask.any() else None


def _within_limits(picture: Picture, slab: Array, result: Array) -> Array:
    """Keep integers under the file's white level, and premultiplied colour under its alpha."""
    if result.dtype.kind == "f":
        return result
    if picture.peak is not None:
        result = np.minimum(result, picture.peak)
    if picture.premultiplied:
        alpha = slab.take(picture.alpha[:1], picture.sample_axis)
        result = np.minimum(result, np.maximum(alpha, slab))
    return result


def _colours(picture: Picture) -> slice | list[int]:
    if not picture.alpha:
        return slice(None)
    return [channel for channel in range(picture.length("S")) if channel not in picture.alpha]


def _arranged(picture: Picture, slab: Array) -> Array:
    inner = picture.axes[-slab.ndim :]
    view = slab.transpose(_order(picture))
    view = view if "C" in inner else view[None]
    return view if "S" in inner else view[..., None]


def _order(picture: Picture) -> list[int]:
    inner = picture.axes[len(picture.outer_shape) :]
    return sorted(range(len(inner)), key=lambda axis: _RANK.get(inner[axis], 1))
