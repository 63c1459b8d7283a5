"""Writing TIFF, page by page."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from fastlr.io.checked_file import checked_file
from fastlr.io.formats.ome import OmeImage
from fastlr.io.formats.registry import is_ome_tiff
from fastlr.io.formats.tiff_metadata import (
    CAMERA_TAGS,
    EXIF,
    GDAL_NODATA,
    GPS,
    ORIENTATION,
    XMP,
    Details,
    portable_notes,
)
from fastlr.io.orientation import load_exif
from fastlr.io.picture import Array, Picture, Tags

_LARGEST_CLASSIC = 2**32 - 2**26
_DIRECTORY_SIZE = 256  # bytes for each page, at most
_PHOTOMETRIC = {"grey": "minisblack", "negative": "miniswhite", "rgb": "rgb", "cmyk": "separated"}
_INTEROPERABILITY = 40965
_MASK = 4  # a subfile type


def write(path: Path, picture: Picture, slabs: Iterator[Array]) -> None:
    details = picture.details or _details_from_tags(picture)
    if "S" in details.axes and "S" not in picture.axes:  # the user says that they are no colours
        details = replace(details, axes=picture.axes, kind="shaped", ome=None)
        details = replace(
            details, options=details.options | {"metadata": details.options["metadata"] or {}}
        )
    page_shape = _page_shape(picture, details.axes)
    if is_ome_tiff(path) and not details.ome:
        options = details.options | {"metadata": None}
        details = replace(details, options=options, ome=OmeImage.describing(picture, page_shape))
    page_count = math.prod(picture.shape) // math.prod(page_shape)
    options = _page_options(picture, details, page_count)
    size = math.prod(picture.shape) * picture.dtype.itemsize + page_count * _DIRECTORY_SIZE
    size *= 1 if options.get("compression", 1) == 1 else 2  # LZW can enlarge noise
    # ImageJ cannot read BigTIFF: past 4 GB it expects one directory, then all the pixels.
    is_long_imagej = details.kind == "imagej" and size > _LARGEST_CLASSIC
    bigtiff = (details.bigtiff or size > _LARGEST_CLASSIC) and not is_long_imagej
    if is_long_imagej:
        options |= {"shape": (page_count, *page_shape), "truncate": True}
        options |= {"description": None, "compression": None, "predictor": None}
        # The real description replaces this one in place: the end of the file is out of reach.
        options["metadata"] = {"room": "x" * len(details.options["description"])}
    directories = {} if bigtiff or is_long_imagej else _exif_directories(picture.tags)
    # By name, as tifffile drops these codes; 8 stands in for the offset.
    options["extratags"] += [(tifffile.TIFF.TAGS[code], "I", 1, 8, True) for code in directories]
    stored = (_stored(slab, picture, details) for slab in slabs)
    layout = {"bigtiff": bigtiff, "byteorder": details.byteorder, "imagej": is_long_imagej}
    with checked_file(path) as file, tifffile.TiffWriter(file, ome=False, **layout) as writer:
        writer.write((page for slab in stored for page in slab.reshape(-1, *page_shape)), **options)
        if details.mask is not None:
            tile = details.mask.tile
            mask_options = {"subfiletype": _MASK, "photometric": "mask", "metadata": None}
            writer.write(details.mask.asarray() != 0, tile=tile, compression="zlib", **mask_options)
    if is_long_imagej:
        tifffile.tiffcomment(path, details.options["description"])
    if directories:
        _append_directories(path, directories)


def _page_options(picture: Picture, details: Details, page_count: int) -> dict[str, Any]:
    options = details.options | _sample_options(picture, details.axes)
    options |= {
        "shape": picture.shape,
        "dtype": picture.dtype.newbyteorder(details.byteorder),
        "iccprofile": picture.tags.icc,
        "extratags": list(options["extratags"]),
    }
    if details.was_inverted and not picture.retyped:
        options["photometric"] = "miniswhite"
    if picture.dtype.itemsize == 8 and picture.dtype.kind != "f":
        options["predictor"] = False
    colormap = options.pop("colormap", None)
    if (
        colormap is not None
        and picture.dtype.kind == "u"
        and colormap.shape[1] == 256**picture.dtype.itemsize
    ):
        options |= {"photometric": "palette", "colormap": colormap}
    elif colormap is not None:
        options["extratags"].append(("ColorMap", "H", colormap.size, colormap.ravel(), True))
    if details.ome:
        options["description"] = details.ome.for_single_file(page_count, picture.dtype)
    return options


def _stored(slab: Array, picture: Picture, details: Details) -> Array:
    if details.was_inverted and not picture.retyped:
        slab = np.invert(slab)
    return np.asarray(slab, picture.dtype.newbyteorder(details.byteorder))


def _page_shape(picture: Picture, axes: str) -> tuple[int, ...]:
    """As tifffile cuts an array into pages: it passes over last axes of length 1."""
    if _has_samples(axes):
        return picture.shape[-3:]
    shape = picture.shape
    while len(shape) > 2 and shape[-1] == 1 and axes[len(shape) - 1] != "X":
        shape = shape[:-1]
    return shape[-2:]


def _has_samples(axes: str) -> bool:
    return "S" in (axes[-1], axes[-3:-2])


def _sample_options(picture: Picture, axes: str) -> dict[str, Any]:
    """How the channels are stored. `axes` are the file's, whatever the user said."""
    if not _has_samples(axes) or picture.length("S") == 1:
        return {"photometric": _PHOTOMETRIC[picture.colour]}
    channels = picture.length("S")
    is_taken_for_rgb = picture.details is None and (picture.colour, channels) == ("grey", 3)
    colour = "rgb" if is_taken_for_rgb else picture.colour
    alpha = "assocalpha" if picture.premultiplied else "unassalpha"
    extras = range({"rgb": 3, "cmyk": 4}.get(colour, 1), channels)
    return {
        "photometric": _PHOTOMETRIC[colour],
        "planarconfig": "contig" if axes[-1] == "S" else "separate",
        "extrasamples": [alpha if i in picture.alpha else "unspecified" for i in extras] or None,
    }


def _details_from_tags(picture: Picture) -> Details:
    tags = picture.tags
    extratags: list[tuple[Any, ...]] = []
    if tags.orientation != 1:
        extratags.append((ORIENTATION, "H", 1, tags.orientation, False))
    if picture.nodata is not None:
        extratags.append((GDAL_NODATA, "s", 0, repr(picture.nodata), True))
    if tags.xmp:
        extratags.append((XMP, "B", len(tags.xmp), tags.xmp, True))
    if tags.exif:
        texts = {code: load_exif(tags.exif).get(code) for code in CAMERA_TAGS}
        extratags += [(c, "s", 0, t.encode(), True) for c, t in texts.items() if isinstance(t, str)]
    options: dict[str, Any] = {
        "extratags": extratags,
        "software": "fastlr",
        # The prefix keeps a comment from being taken for a description of the layout.
        "description": tags.comment
        and f"From {picture.format or 'the source'}:\n{tags.comment}".encode(),
        "metadata": {"axes": picture.axes, **portable_notes(tags)},
    }
    if tags.dpi:
        options |= {"resolution": tags.dpi, "resolutionunit": "inch"}
    return Details(picture.axes, "<", False, options, "shaped")


def _exif_directories(tags: Tags) -> dict[int, dict[int, Any]]:
    if not tags.exif:
        return {}
    exif = load_exif(tags.exif)
    return {code: exif.get_ifd(code) for code in (EXIF, GPS) if exif.get_ifd(code)}


def _append_directories(path: Path, directories: dict[int, dict[int, Any]]) -> None:
    """Add the EXIF and GPS directories, which tifffile cannot write, and point their tags there."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    with path.open("r+b") as file:
        with tifffile.TiffFile(path) as tiff:
            places = {code: tiff.pages.first.tags[code].offset + 8 for code in directories}
        prefix = file.read(2)
        for code, entries in directories.items():
            directory = ImageFileDirectory_v2(prefix=prefix, group=code)
            directory.update({k: v for k, v in entries.items() if k != _INTEROPERABILITY})
            file.write(b"\0" * (file.seek(0, 2) % 2))
            offset = file.tell()
            file.write(directory.tobytes(offset))
            file.seek(places[code])
            file.write(offset.to_bytes(4, "little" if prefix == b"II" else "big"))
