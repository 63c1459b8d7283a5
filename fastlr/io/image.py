"""The public face of `fastlr.io`."""

import contextlib
import os
import threading
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from fastlr.common.errors import ParameterError, ParameterTypeError, warn
from fastlr.io.atomic import staged
from fastlr.io.axes import check_axes, with_axes, with_channels
from fastlr.io.conversion import fitted, retyped
from fastlr.io.guard import Guard
from fastlr.io.opening import open_picture
from fastlr.io.picture import (
    MOST_VALUES_IN_MEMORY,
    Array,
    Index,
    Picture,
    Step,
    Tags,
    check_memory,
    gather,
    unlabelled_axes,
)
from fastlr.io.writing import write_picture

_TAGS = {tag.name: tag.default for tag in fields(Tags) if tag.name != "spacing"}


class _Source:
    """An open picture. It is closed when nothing refers to it any more."""

    def __init__(self, opening: contextlib.AbstractContextManager[Picture]) -> None:
        stack = contextlib.ExitStack()
        self.picture, self.lock = stack.enter_context(opening), threading.Lock()
        self.close = weakref.finalize(self, stack.close)

    def check_open(self) -> None:
        if not self.close.alive:
            raise ValueError("the image's file has been closed")

    def read(self, index: Index) -> Array:
        self.check_open()
        with self.lock:
            return self.picture.read(index)


class LazyPixels:
    """A stack that is read where it is indexed, by integers and slices, or by `numpy.asarray`."""

    def __init__(self, source: _Source) -> None:
        self._source, self.shape, self.dtype = source, source.picture.shape, source.picture.dtype
        self.ndim, self.size = len(self.shape), int(np.prod(self.shape))

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"LazyPixels(shape={self.shape}, dtype={self.dtype})"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[...], dtype)

    def __getitem__(self, key: Any) -> Array:
        key = key if isinstance(key, tuple) else (key,)
        if not all(part is ... or isinstance(part, slice | int | np.integer) for part in key):
            raise IndexError("lazy pixels take integers and slices: use numpy.asarray first")
        shape = np.broadcast_to(0, self.shape)[key].shape  # NumPy checks the key
        check_memory(shape)
        if 0 in shape:
            return np.empty(shape, self.dtype)
        gap = key.index(...) if ... in key else len(key)
        before, after = key[:gap], key[gap + 1 :]
        key = (*before, *[slice(None)] * (self.ndim - len(before) - len(after)), *after)
        outer = self._source.picture.outer_shape
        places = [np.atleast_1d(np.arange(n)[part]) for n, part in zip(outer, key, strict=False)]
        counts = tuple(map(len, places))
        indices = (
            tuple(int(p[i]) for p, i in zip(places, at, strict=True)) for at in np.ndindex(counts)
        )
        slabs = (self._source.read(index)[(*key[len(outer) :], ...)] for index in indices)
        return gather((slab.copy() for slab in slabs), counts).reshape(shape)


@dataclass(frozen=True, eq=False)
class Image:
    """An image or a stack, with what its file says about it.

    Use ``dataclasses.replace(image, pixels=...)`` to write other pixels with the same metadata.

    Attributes
    ----------
    pixels : array_like
        In the file's physical units. A stack is lazy: index it, or pass it to `numpy.asarray`.
        Where the file marks pixels as missing, it is a masked array or holds NaN.
    axes : str
        A letter for each axis: Y and X for a frame, S for colours, C for separate channels, Z for
        depth, T for time and Q for an axis without a name.
    spacing : dict
        A `Step` for each axis whose spacing the file gives.
    metadata : dict
        What can move between formats, where the file has it: ``icc``, ``exif``, ``xmp``, ``dpi``,
        ``comment``, ``orientation`` and ``channel_names``. The rest stays with the open file, and
        is written again if the format is the same.
    """

    pixels: Any
    axes: str
    spacing: Mapping[str, Step] = field(default_factory=dict)
    metadata: Mapping[str, Any] = field(default_factory=dict)
    _source: _Source | None = field(default=None, repr=False)

    def close(self) -> None:
        """Close the file now, and not only when the last image that was made from it is gone."""
        if self._source:
            self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def read(path: str | os.PathLike[str], *, select: str | None = None) -> Image:
    """Open an image file of any format that the command reads, or a folder of slices as a stack.

    Parameters
    ----------
    path : path-like
    select : str, optional
        The variable, extension, dataset or series to read, where there are several. Without it,
        the error lists them.
    """
    source = _Source(
        open_picture(Path(path), None if select is None else str(select), as_stored=True)
    )
    picture, lazy = source.picture, LazyPixels(source)
    # `numpy.asarray` would drop the mask of a lazy stack, and turn missing pixels into values.
    is_masked = picture.nodata is not None and lazy.size <= MOST_VALUES_IN_MEMORY
    pixels = lazy[...] if is_masked or not picture.outer_shape else lazy
    tags = {name: getattr(picture.tags, name) for name in _TAGS}
    metadata = {name: value for name, value in tags.items() if value != _TAGS[name]}
    return Image(pixels, picture.axes, dict(picture.tags.spacing), metadata, source)


def write(path: str | os.PathLike[str], picture: Any, *, overwrite: bool = False) -> None:
    """Write an image, completely or not at all, in the format that the suffix of `path` gives.

    A warning names any metadata that the format cannot hold.

    Parameters
    ----------
    path : path-like
    picture : Image or array_like
        The last two axes of an array are the frame.
    overwrite : bool
        Replace an existing file. The one that `picture` was read from is never replaced.
    """
    path, described = Path(path), _described(picture)
    Guard(described.files).claim(path)
    result = fitted(described, path)
    with staged([path], overwrite) as [draft]:
        write_picture(draft, result, result.slabs())
    for note in result.notes:
        warn(note)


def _described(image: Any) -> Picture:
    if not isinstance(image, Image):
        return with_channels(_described(Image(image, unlabelled_axes(np.ndim(image)))), None)
    pixels = image.pixels if hasattr(image.pixels, "dtype") else np.asarray(image.pixels)
    shape, dtype = tuple(pixels.shape), np.dtype(pixels.dtype).newbyteorder("=")
    if dtype.kind not in "biuf" or 0 in shape:
        raise ParameterTypeError.about("picture", f"must hold real numbers, got {shape} {dtype}")
    check_axes(image.axes, shape)
    if unknown := [*set(image.metadata) - set(_TAGS), *set(image.spacing) - set(image.axes)]:
        raise ParameterError.about("picture", f"has unknown metadata or spacing: {unknown}")
    spacing = {axis: Step(*step) for axis, step in image.spacing.items()}
    tags = Tags(spacing=spacing, **image.metadata)

    def read_slab(index: Index) -> Array:
        return np.asanyarray(pixels[index or ...]).astype(dtype, copy=False)

    picture = _like(image._source, shape, dtype, image.axes, tags)
    if picture.nodata is None and np.ma.is_masked(pixels) and picture.details is None:
        picture = replace(picture, nodata=_unused_value(pixels))
    picture = replace(picture, read=read_slab)
    if picture.peak is not None and any(slab.max() > picture.peak for slab in picture.slabs()):
        return replace(picture, peak=None)
    return picture


def _like(
    source: _Source | None, shape: tuple[int, ...], dtype: np.dtype[Any], axes: str, tags: Tags
) -> Picture:
    """A description of the pixels that keeps as much of their source as is still true."""
    channels = shape[axes.index("S")] if "S" in axes else 1
    plain = Picture(shape, dtype, axes, np.empty, "rgb" if channels == 3 else "grey", tags=tags)
    if source is None:
        return plain
    old = source.picture
    if old.details is not None or old.develop:
        source.check_open()
    picture = old if dtype == old.dtype else retyped(old, dtype.name)
    if shape == old.shape:
        picture = with_axes(picture, axes)
        if tags in (picture.tags, old.tags):
            return picture
    if channels != old.length("S"):
        return replace(
            plain, nodata=picture.nodata, files=old.files, native=old.native, unkept=old.unkept
        )
    return replace(picture, shape=shape, axes=axes, tags=tags, details=None, develop=None)


def _unused_value(pixels: Any) -> float:
    """A mark for the masked pixels of an array that brings none."""
    if pixels.dtype.kind == "f":
        return np.nan
    limits = np.iinfo(pixels.dtype)
    for value in (limits.min, limits.max) if limits.min else (limits.max, 0):
        if not (pixels == value).any():
            return value
    raise ParameterError.about("picture", "has no spare value for its masked pixels: pass floats")
