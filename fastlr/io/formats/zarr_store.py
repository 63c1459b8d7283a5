"""Zarr arrays and groups, OME-Zarr included, read and written a few frames at a time."""

import contextlib
import copy
import itertools
import math
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from fastlr.io.picture import (
    Array,
    Index,
    Picture,
    choose_image,
    gather,
    remember_last,
    unlabelled_axes,
)

_LETTERS = {"x": "X", "y": "Y", "z": "Z", "t": "T", "time": "T", "c": "C", "channel": "C", "s": "S"}
_BATCH_BYTES = 1 << 28
_CHUNK_SIDE = 2048


@dataclass(frozen=True)
class _Details:
    array: Any
    root: Any


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    root = array = zarr.open(str(path), mode="r")
    notes: tuple[str, ...] = ()
    names = None
    if isinstance(root, zarr.Group):
        members = {"": root, **dict(root.members(max_depth=None))}
        arrays = {name: a for name, a in members.items() if isinstance(a, zarr.Array)}
        finest = {
            posixpath.join(name, pyramid["datasets"][0]["path"]): pyramid
            for name, member in members.items()
            if "labels" not in name.split("/")
            for pyramid in _pyramids(dict(member.attrs))
        }
        name = choose_image(sorted(finest or (n for n, a in arrays.items() if a.ndim > 1)), select)
        array = arrays[name]
        if finest:
            axes = finest[name].get("axes", "tczyx"[-array.ndim :])
            names = [axis["name"] if isinstance(axis, dict) else axis for axis in axes]
        if len(arrays) > 1:
            notes = (f"of its {len(arrays)} arrays, only {name!r} is written",)
    names = names or getattr(array.metadata, "dimension_names", None)
    axes = _axes(names or array.attrs.get("_ARRAY_DIMENSIONS") or [], array.ndim)
    read_batch = remember_last(lambda key: array[(*key[0], slice(*key[1]))])

    def read_slab(index: Index) -> Array:
        if not index:
            return np.asarray(array[...])
        depth = _batch_depth(array, len(index))
        start = index[-1] - index[-1] % depth
        return np.array(read_batch((index[:-1], (start, start + depth)))[index[-1] - start])

    yield Picture(
        array.shape,
        array.dtype,
        axes,
        read_slab,
        details=_Details(array, root),
        native_metadata="the Zarr attributes" if root.attrs or array.attrs else "",
        notes=notes,
    )


def write(path: Path, picture: Picture, slabs: Iterator[Array]) -> None:
    array = _create_like(path, picture) if picture.details else _create(path, picture)
    outer = picture.outer_shape
    if not outer:
        array[...] = np.asarray(next(slabs))
        return
    depth = _batch_depth(array, len(outer))
    for index in np.ndindex(outer[:-1]):
        for start in range(0, outer[-1], depth):
            count = min(depth, outer[-1] - start)
            batch = gather(itertools.islice(slabs, count), (count,))
            array[(*index, slice(start, start + count))] = np.asarray(batch)


def _pyramids(attributes: dict[str, Any]) -> list[Any]:
    return list(attributes.get("ome", attributes).get("multiscales", []))


def _axes(names: list[str | None], dimensions: int) -> str:
    axes = "".join(_LETTERS.get(str(name).lower(), "Q") for name in names)
    is_sound = axes.count("Y") == axes.count("X") == 1 and axes.count("S") <= 1
    return axes if is_sound and len(axes) == dimensions else unlabelled_axes(dimensions)


def _batch_depth(array: Any, outer: int) -> int:
    """Slabs to handle at once, so that a chunk that spans several is not coded for each."""
    slab_bytes = math.prod(array.shape[outer:]) * array.dtype.itemsize
    return int(max(min((array.shards or array.chunks)[outer - 1], _BATCH_BYTES // slab_bytes), 1))


def _create(path: Path, picture: Picture) -> Any:
    outer = len(picture.outer_shape)
    chunks = (1,) * outer + tuple(min(side, _CHUNK_SIDE) for side in picture.shape[outer:])
    names = [None if letter == "Q" else letter.lower() for letter in picture.axes]
    return zarr.create_array(
        str(path), shape=picture.shape, dtype=picture.dtype, chunks=chunks, dimension_names=names
    )


def _create_like(path: Path, picture: Picture) -> Any:
    source, root = picture.details.array, picture.details.root
    version = source.metadata.zarr_format
    steps = source.path.split("/") if source is not root else []
    for parent in ("/".join(steps[:depth]) for depth in range(len(steps))):
        attributes = copy.deepcopy(dict((root[parent] if parent else root).attrs))
        for pyramid in _pyramids(attributes):
            del pyramid["datasets"][1:]
        zarr.create_group(str(path), path=parent, zarr_format=version, attributes=attributes)
    separator = getattr(source.metadata, "dimension_separator", "/")
    # Filters and compressors are not copied, because some of them are lossy.
    return zarr.create_array(
        str(path),
        name=source.path or None,
        shape=picture.shape,
        dtype=picture.dtype,
        chunks=source.chunks,
        shards=source.shards,
        fill_value=source.fill_value,
        zarr_format=version,
        attributes=dict(source.attrs),
        dimension_names=getattr(source.metadata, "dimension_names", None),
        chunk_key_encoding={"name": "v2" if version == 2 else "default", "separator": separator},
    )
