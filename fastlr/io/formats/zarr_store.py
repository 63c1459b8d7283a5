"""Zarr arrays and groups, OME-Zarr included. A result is the store with one image replaced.

ngff-zarr is not used: it writes a new store from its own model, without what that model lacks.
"""

import base64
import contextlib
import os
import posixpath
import shutil
import struct
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import zarr
from zarr.storage import LocalStore  # a plain path would be taken for a URL, and cut at "#"

from fastlr.io.axes import axes_named
from fastlr.io.chunks import slab_reader, write_slabs
from fastlr.io.formats import ome_zarr
from fastlr.io.picture import Array, Picture, Tags, choose_image, outer_axes

_CHUNK_SIDE = 2048
_LOSSLESS = {"blosc", "zstd", "gzip", "zlib", "lz4", "bz2", "lzma", "crc32c"}


@dataclass(frozen=True)
class _Details:
    path: Path
    levels: Sequence[Any]  # the array, then the coarser levels of its pyramid
    left_out: Sequence[str]  # the groups of other images
    is_consolidated: bool


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    root = zarr.open(LocalStore(path, read_only=True), mode="r")
    members = {"": root}
    if isinstance(root, zarr.Group):
        with _quietly():
            members |= root.members(max_depth=None)
    arrays = {name: member for name, member in members.items() if isinstance(member, zarr.Array)}
    pyramids = ome_zarr.pyramids(members)
    images = sorted(pyramids or (name for name, array in arrays.items() if array.ndim > 1))
    name = "" if "" in arrays else choose_image(images, select)
    array, pyramid = arrays[name], pyramids.get(name)
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    axes = axes_named((pyramid and pyramid.axis_names(array.ndim)) or names or [], array.ndim)
    own = pyramid.group if pyramid else ""
    others = [p.group for p in pyramids.values() if not f"{own}/".startswith(f"{p.group}/")]
    others = [group for group in others if group]
    levels = [arrays[level] for level in pyramid.levels] if pyramid else [array]
    is_consolidated = getattr(root.metadata, "consolidated_metadata", None) is not None
    native = {
        "the Zarr attributes": any(member.attrs for member in members.values()),
        "the other arrays": len(arrays) > 1,
        "the OME metadata": (path / "OME").is_dir(),
    }
    yield Picture(
        array.shape,
        array.dtype,
        axes,
        slab_reader(array, array.chunks, outer_axes(axes)),
        tags=pyramid.tags(axes) if pyramid else Tags(),
        details=_Details(path, levels, others, is_consolidated),
        native=tuple(what for what, is_there in native.items() if is_there),
        unkept=("the store's other images",) if others else (),
    ).masking(_missing_marks(array, is_ome=bool(pyramid)))


def write(path: Path, picture: Picture, slabs: Iterator[Array]) -> None:
    store, details, outer = LocalStore(path), picture.details, len(picture.outer_shape)
    if details is None:
        array = _create(store, picture)
        write_slabs(array, array.chunks, outer, slabs)
        return
    _copy_rest(details, path)
    for number, source in enumerate(details.levels):
        if number:
            slabs = ome_zarr.reduced(
                slab_reader(array, array.chunks, outer), array, source.shape, outer
            )
        array = _create_like(store, source, picture)
        write_slabs(array, array.shards or array.chunks, outer, slabs)
    if details.is_consolidated:
        with _quietly():
            zarr.consolidate_metadata(store)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """zarr warns of every plain file in a store, and of consolidated metadata in version 3."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Object at|Consolidated metadata")
        yield


def _missing_marks(array: Any, is_ome: bool) -> list[Any]:
    """By the CF conventions, as xarray stores them."""
    fill, missing = array.attrs.get("_FillValue"), array.attrs.get("missing_value")
    if isinstance(fill, str) and array.dtype.kind == "f":
        with contextlib.suppress(ValueError, struct.error):
            [fill] = struct.unpack("<d", base64.b64decode(fill))
    if array.metadata.zarr_format == 2 and "_ARRAY_DIMENSIONS" in array.attrs and not is_ome:
        fill = array.metadata.fill_value
    return [*(missing if isinstance(missing, list) else [missing]), fill]


def _create(store: Any, picture: Picture) -> Any:
    outer = len(picture.outer_shape)
    is_declared = picture.nodata is not None and picture.dtype.kind != "f"
    return zarr.create_array(
        store,
        shape=picture.shape,
        dtype=picture.dtype,
        chunks=(1,) * outer + tuple(min(side, _CHUNK_SIDE) for side in picture.shape[outer:]),
        dimension_names=[None if letter == "Q" else letter.lower() for letter in picture.axes],
        attributes={"missing_value": picture.nodata} if is_declared else None,
    )


def _copy_rest(details: _Details, path: Path) -> None:
    """Copy all but the arrays that will be written, and the other images."""
    skipped = {*(level.path for level in details.levels), *details.left_out}

    def copy(name: str) -> None:
        source = details.path / name
        if name in skipped:
            return
        if not source.is_dir():
            shutil.copyfile(source, path / name)
            return
        (path / name).mkdir(exist_ok=True)
        for child in os.listdir(source):
            copy(posixpath.join(name, child))

    copy("")


def _create_like(store: Any, source: Any, picture: Picture) -> Any:
    version = source.metadata.zarr_format
    encoding = source.metadata if version == 2 else source.metadata.chunk_key_encoding
    separator = encoding.dimension_separator if version == 2 else encoding.separator
    # Filters are not copied, because most of them are lossy.
    is_lossless = all(_codec_name(codec) in _LOSSLESS for codec in source.compressors)
    return zarr.create_array(
        store,
        name=source.path or None,
        shape=source.shape,
        dtype=picture.dtype,
        chunks=source.chunks,
        shards=source.shards,
        compressors=source.compressors if is_lossless else "auto",
        fill_value=source.metadata.fill_value,
        zarr_format=version,
        attributes=dict(source.attrs),
        dimension_names=getattr(source.metadata, "dimension_names", None),
        chunk_key_encoding={"name": getattr(encoding, "name", "v2"), "separator": separator},
    )


def _codec_name(codec: Any) -> str:
    name = getattr(codec, "codec_id", None) or codec.to_dict()["name"]
    return str(name).removeprefix("numcodecs.")
