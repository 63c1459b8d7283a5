"""Reading TIFF, with its ImageJ, OME and BigTIFF forms, page by page."""

import contextlib
import math
import struct
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from fastlr.io.axes import are_sound
from fastlr.io.formats.tiff_looks import as_it_looks
from fastlr.io.formats.tiff_metadata import names_axes, nodata_of, portable_tags, with_details
from fastlr.io.formats.tiff_writer import write
from fastlr.io.picture import (
    Array,
    Index,
    Picture,
    UnsuitableFile,
    choose_image,
    outer_axes,
    remember_last,
    unlabelled_axes,
)

__all__ = ["read", "write"]

_COLOURS = {
    PHOTOMETRIC.MINISBLACK: "grey",
    PHOTOMETRIC.MINISWHITE: "negative",
    PHOTOMETRIC.PALETTE: "grey",
    PHOTOMETRIC.RGB: "rgb",
    PHOTOMETRIC.SEPARATED: "cmyk",
}
_JPEG_COMPRESSIONS = (6, 7)  # decoded from YCbCr to RGB


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    # Micro-Manager's stacks are read as the OME-TIFF that they also are, to keep that metadata.
    with tifffile.TiffFile(path, is_mmstack=False) as file:
        _check_complete(file)
        series = _chosen_series(file, select)
        page = series[0].keyframe
        picture = replace(_as_stored(series), tags=portable_tags(file, page))
        mask = _mask_page(file, picture)
        picture = as_it_looks(_with_missing(picture, page, mask), page)
        number = list(_images(file).values()).index(series[0])
        picture = with_details(picture, file, series[0], number, mask)
        if series[0].is_multifile:
            parts = {Path(p.parent.filehandle.path) for p in series[0] if p is not None}
            picture = replace(picture, files=tuple(parts))
            picture = picture.noting("its planes lie in several files, and are written as one")
        if series[0].is_pyramidal:
            picture = picture.noting("only the full resolution of its pyramid is written")
        if len(series) == 1 and len(_images(file)) > 1:
            picture = picture.noting(f"only series {select} is written")
        yield picture


def _check_complete(file: Any) -> None:
    """tifffile reads what it can of a damaged stack, which would drop frames unnoticed."""
    if not file.pages or not file.series:
        raise ValueError("it holds no image")
    if file.is_imagej and not file.is_ome:
        pages = sum(series.size // series.keyframe.size for series in file.series)
        if pages < file.imagej_metadata.get("images", 1) // file.pages.first.samplesperpixel:
            raise ValueError("the file is cut short: it has fewer frames than its header says")
    if file.series[0].kind in ("generic", "uniform") or file.series[0].dataoffset is None:
        file.filehandle.seek(file.pages.next_page_offset)
        link = file.filehandle.read(file.tiff.offsetsize)
        if len(link) < file.tiff.offsetsize or struct.unpack(file.tiff.offsetformat, link)[0]:
            raise ValueError(f"the file is cut short or damaged after page {len(file.pages)}")
    if file.series[0].kind in ("generic", "uniform"):
        found = sum(len(level) for series in file.series for level in series.levels)
        found -= sum(
            len(series) for series in file.series if not math.prod(series.keyframe.shape or [0])
        )
        if found < len(file.pages):
            raise ValueError(
                f"{len(file.pages) - found} of its {len(file.pages)} pages are damaged"
            )


def _images(file: Any) -> dict[str, Any]:
    """The series by number, without thumbnails, masks and those wholly in other files."""
    images = [s for s in file.series if not (s.keyframe.is_reduced or s.keyframe.is_mask)]
    images = images or file.series
    if file.is_ome:
        images = [s for s in images if any(page is not None and page.parent is file for page in s)]
    return {str(number): series for number, series in enumerate(images)}


def _chosen_series(file: Any, select: str | None) -> list[Any]:
    """One series, or all of them where a program appended each frame as a series of its own."""
    images = _images(file)
    layouts = {(s.shape, s.dtype, s.keyframe.photometric) for s in images.values()}
    if len(images) == 1 or (select is None and len(layouts) == 1 and not file.is_ome):
        return list(images.values())
    return [images[choose_image(list(images), select)]]


def _as_stored(series: list[Any]) -> Picture:
    shape, axes, page = series[0].shape, _axes(series[0]), series[0].keyframe
    if len(series) > 1:
        shape, axes = (len(series), *shape), "Q" + axes
    if page.dtype is None:
        raise ValueError(f"{page.bitspersample}-bit samples of this type are not supported")
    if page.samplesperpixel > 1 and "S" not in axes:
        return Picture(shape, page.dtype, axes, _slab_reader(series, shape, axes))
    extras = dict(enumerate(page.extrasamples, page.samplesperpixel - len(page.extrasamples)))
    if page.photometric == PHOTOMETRIC.RGB and page.samplesperpixel == 4 and not extras:
        extras = {3: EXTRASAMPLE.UNASSALPHA}
    return Picture(
        shape,
        page.dtype,
        axes,
        _slab_reader(series, shape, axes),
        colour=_colour(page),
        alpha=tuple(i for i, extra in extras.items() if extra != EXTRASAMPLE.UNSPECIFIED),
        alpha_may_be_frame=page.samplesperpixel == 4
        and _may_be_frames(series[0])
        and not names_axes(page),
        premultiplied=EXTRASAMPLE.ASSOCALPHA in page.extrasamples,
    )


def _may_be_frames(series: Any) -> bool:
    """Unless told otherwise, tifffile saves a stack of three or four frames as planar colour."""
    page = series.keyframe
    return bool(
        series.kind == "shaped" and (page.axes, page.photometric) == ("SYX", PHOTOMETRIC.RGB)
    )


def _axes(series: Any) -> str:
    axes, page = str(series.axes.replace("I", "Q")), series.keyframe
    if page.samplesperpixel > 1:
        if series.shape[-3:] != page.shape[-3:]:
            raise ValueError(f"its shape, {series.shape}, is at odds with its pages, {page.shape}")
        if series.kind == "lsm" and page.axes == "SYX":  # any number of stains is called RGB
            return axes[:-3] + "CYX"
        if _may_be_frames(series) and axes[-3] not in "SQ" and are_sound(axes, len(axes)):
            return axes
        return str(axes[:-3].translate(str.maketrans("YXS", "QQQ")) + page.axes[-3:])
    return axes if are_sound(axes, len(axes)) else unlabelled_axes(len(axes))


def _colour(page: Any) -> str:
    if page.photometric == PHOTOMETRIC.CFA:
        raise UnsuitableFile("it is a raw colour mosaic; demosaic it first")
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression in _JPEG_COMPRESSIONS:
        return "rgb"
    if "PhotometricInterpretation" not in page.tags:
        return "grey"
    if page.photometric not in _COLOURS:
        name = getattr(page.photometric, "name", page.photometric)
        raise UnsuitableFile("its colour space, {name}, is not supported: use RGB", name=name)
    return _COLOURS[page.photometric]


def _slab_reader(series: list[Any], shape: tuple[int, ...], axes: str) -> Callable[[Index], Array]:
    first = series[0]
    page_size, outer = first.keyframe.size, outer_axes(axes)
    size = math.prod(shape[outer:])
    pages_each = max(first.size // max(page_size, 1), 1)
    read_page = remember_last(lambda n: _read_page(series[n // pages_each], n % pages_each))

    def read_slab(index: Index) -> Array:
        start = size * int(np.ravel_multi_index(index, shape[:outer])) if index else 0
        pages = [read_page(n) for n in range(start // page_size, -(-(start + size) // page_size))]
        values = pages[0] if len(pages) == 1 else np.concatenate(pages)
        return values[start % page_size :][:size].reshape(shape[outer:])

    return read_slab


def _read_page(series: Any, number: int) -> Array:
    """The values of a page."""
    file, keyframe = series.parent, series.keyframe
    if series.is_truncated:  # as in a large ImageJ stack: tifffile has only the first page
        start = series.dataoffset + number * keyframe.nbytes
        _check_within(file, start + keyframe.nbytes)
        file.filehandle.seek(start)
        dtype = keyframe.dtype.newbyteorder(file.byteorder)
        return np.asarray(file.filehandle.read_array(dtype, keyframe.size))
    page = series[number]
    if page is None:
        raise ValueError(f"plane {number}, which its header lists, is missing")
    _check_within(
        page.parent, max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)))
    )
    if len(page.dataoffsets) < math.prod(keyframe.chunked) and not keyframe.is_contiguous:
        raise ValueError("it holds fewer strips or tiles than its size needs")
    is_plain = keyframe.compression == 1 and 0 not in page.databytecounts
    if is_plain and 8 * sum(page.databytecounts) < keyframe.size * np.min(keyframe.bitspersample):
        raise ValueError("it holds fewer pixels than its header says")
    return np.ravel(page.asarray())


def _check_within(file: Any, end: int) -> None:
    if end > file.filehandle.size:
        raise ValueError("the file is cut short")


def _with_missing(picture: Picture, page: Any, mask: Any) -> Picture:
    """Mask what GeoTIFF marks, by a value or by a page of its own."""
    valued = picture.masking([nodata_of(page)])
    if mask is None:
        return valued
    hidden = remember_last(lambda index: ~mask.asarray().astype(bool))

    def read(index: Index) -> Array:
        slab = np.ma.masked_array(valued.read(index))
        slab.mask = slab.mask | (hidden(())[..., None] if picture.axes == "YXS" else hidden(()))
        return slab

    return replace(valued, read=read)


def _mask_page(file: Any, picture: Picture) -> Any:
    frame = picture.length("Y"), picture.length("X")
    pages = (series.keyframe for series in file.series if not picture.outer_shape)
    return next((page for page in pages if page.is_mask and page.shape == frame), None)
