"""HDF5 and NeXus, through h5py. A result is the same file with one dataset replaced."""

import contextlib
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from fastlr.io.axes import axes_named
from fastlr.io.checked_file import deferring_errors
from fastlr.io.chunks import slab_reader, write_slabs
from fastlr.io.picture import Array, Picture, UnsuitableFile, choose_image, outer_axes

_INTERLACES = {"INTERLACE_PIXEL": "YXS", "INTERLACE_PLANE": "SYX"}  # of HDF5's image specification


@dataclass(frozen=True)
class _Details:
    path: Path
    name: str
    dataset: Any


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    with h5py.File(path, "r") as file:
        links = _links(file)
        name = _chosen_dataset(file, links, select)
        dataset = file[name]
        axes = (
            _INTERLACES.get(_text(dataset.attrs.get("INTERLACE_MODE")))
            if dataset.ndim == 3
            else None
        )
        colour = "rgb" if axes else "grey"
        axes = axes or axes_named(_axis_names(dataset), dataset.ndim)
        linked = {link.filename for link in links.values() if isinstance(link, h5py.ExternalLink)}
        picture = Picture(
            dataset.shape,
            dataset.dtype,
            axes,
            slab_reader(dataset, dataset.chunks, outer_axes(axes)),
            colour=colour,
            details=_Details(path, name, dataset),
            native=("the file's attributes and other datasets",)
            if len(links) > 1 or dataset.attrs or file.attrs
            else (),
            files=(*_sources(dataset), *(path.parent / other for other in linked)),
        )
        if linked:
            picture = picture.noting("it links to other files, which are not copied")
        marks = [np.ravel(dataset.attrs.get(key, [])) for key in ("_FillValue", "missing_value")]
        yield picture.masking([mark for some in marks for mark in some])


def write(path: Path, picture: Picture, slabs: Iterator[Array]) -> None:
    details = picture.details
    if details:
        shutil.copyfile(details.path, path)
    with deferring_errors(path) as handle, h5py.File(handle, "r+" if details else "w") as file:
        dataset = _writable(file, details, picture.dtype) if details else _create(file, picture)
        write_slabs(dataset, dataset.chunks, len(picture.outer_shape), handle.until_error(slabs))


def _links(file: Any) -> dict[str, Any]:
    links: dict[str, Any] = {}
    file.visititems_links(links.__setitem__)
    return links


def _chosen_dataset(file: Any, links: dict[str, Any], select: str | None) -> str:
    """The one that is named, or the only one, or the only one that NeXus calls a signal."""
    if select and _is_image(file.get(select)):
        return select.strip("/")
    images: dict[Any, str] = {}  # one name for each, however many links lead to it
    signals: dict[Any, str] = {}
    for name in links:
        if _is_image(item := file.get(name)):
            images.setdefault(item, name)
            group, _, own = f"/{name}".rpartition("/")
            is_named = _text(file[group or "/"].attrs.get("signal")) == own
            if is_named or _text(item.attrs.get("signal")) == "1":
                signals.setdefault(item, name)
    is_settled = select is None and len(signals) == 1
    return choose_image(list((signals if is_settled else images).values()), select)


def _is_image(item: Any) -> bool:
    is_numeric = isinstance(item, h5py.Dataset) and item.dtype.kind in "biuf"
    return is_numeric and sum(side > 1 for side in item.shape or ()) >= 2


def _text(value: Any) -> str:
    """An attribute, however it was stored; the items of a list are joined by colons."""
    items = [] if value is None else np.ravel(value).tolist()
    return ":".join(i.decode(errors="replace") if isinstance(i, bytes) else str(i) for i in items)


def _axis_names(dataset: Any) -> list[str]:
    """From HDF5's labels, netCDF's scales, or the "axes" of NeXus and Data Exchange."""
    names = [d.label or (d[0].name.rpartition("/")[2] if len(d) else "") for d in dataset.dims]
    listed = _text(dataset.attrs.get("axes")) or _text(dataset.parent.attrs.get("axes"))
    return names if any(names) else re.split(r"\s*[:,]\s*", listed)


def _sources(dataset: Any) -> list[Path]:
    """The files that hold the values. HDF5 would read a missing one as the fill value."""
    home = Path(dataset.file.filename)
    virtual = (
        [source.file_name for source in dataset.virtual_sources()] if dataset.is_virtual else []
    )
    paths = [home, *(Path(name) for name, _, _ in dataset.external or [])]
    for name in sorted(set(virtual) - {"."}):
        places = [home.parent / name, home.parent / Path(name).name, Path(name)]
        paths += [place for place in places if place.exists()]
        if "%b" not in name and not any(place.exists() for place in places):
            raise ValueError(f"{name}, which holds some of its values, is missing")
    return paths


def _create(file: Any, picture: Picture) -> Any:
    dataset = file.create_dataset("data", picture.shape, picture.dtype)
    for dimension, letter in zip(dataset.dims, picture.axes, strict=True):
        dimension.label = "" if letter == "Q" else letter.lower()
    if picture.nodata is not None:
        dataset.attrs["missing_value"] = picture.dtype.type(picture.nodata)
    return dataset


def _writable(file: Any, details: _Details, dtype: np.dtype[Any]) -> Any:
    """The dataset in the copy; a new one if writing to that would change some other file."""
    source, original = details.dataset, details.dataset.file
    is_linked = not Path(original.filename).samefile(details.path)
    is_elsewhere = is_linked or source.is_virtual or source.external
    if not is_elsewhere and source.dtype.newbyteorder("=") == dtype:
        return file[details.name]
    with h5py.File(details.path, "r") as old:
        links = _links(old)
        names = [
            n
            for n, link in links.items()
            if not isinstance(link, h5py.SoftLink) and old.get(n) == source
        ]
    if not names:
        raise UnsuitableFile(
            "its group lies in {other}: denoise that file", other=original.filename
        )
    for name in names:
        del file[name]
    packing = "gzip" if source.compression else None
    dataset = file.create_dataset(
        names[0], source.shape, dtype, chunks=source.chunks, compression=packing
    )
    for key in set(source.attrs) - {"DIMENSION_LIST"}:
        dataset.attrs.create(key, source.attrs[key], dtype=source.attrs.get_id(key).dtype)
    for new, old_dimension in zip(dataset.dims, () if is_linked else source.dims, strict=False):
        for scale in old_dimension.values():
            new.attach_scale(file[scale.name])
    for name in names[1:]:
        file[name] = dataset
    return dataset
