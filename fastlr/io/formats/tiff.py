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

from fastlr.io.formats.tiff_metadata import nodata_of, portable_tags, with_details
from fastlr.io.formats.tiff_writer import write
from fastlr.io.picture import (
    Array,
    Index,
    Picture,
    UnsuitableFile,
    check_memory,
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
_LARGEST_LUT_STEP = 65536 // 8


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    # Micro-Manager's stacks are read as the OME-TIFF that they also are, to keep that metadata.
    with tifffile.TiffFile(path, is_mmstack=False) as file:
        _check_complete(file)
        series = _chosen_series(file, select)
        page = series[0].keyframe
        picture = replace(_as_stored(series), tags=portable_tags(file, page))
        picture = _as_it_looks(_with_nodata(picture, page), page)
        picture = with_details(
            picture, file, series[0], list(_images(file).values()).index(series[0])
        )
        if series[0].is_multifile:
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


def _images(file: Any) -> dict[str, Any]:
    """The series by number, without thumbnails and those that lie wholly in other files."""
    images = [series for series in file.series if not series.keyframe.is_reduced] or file.series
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
    if _has_frames_for_colours(series[0]):
        axes = axes.replace("S", "Q")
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
        premultiplied=EXTRASAMPLE.ASSOCALPHA in page.extrasamples,
    )


def _has_frames_for_colours(series: Any) -> bool:
    """Unless told otherwise, tifffile saves four frames as planar RGBA. Real alpha is flatter."""
    page = series.keyframe
    is_planar_rgba = (page.axes, page.shape[0], page.photometric) == ("SYX", 4, PHOTOMETRIC.RGB)
    if series.kind != "shaped" or not is_planar_rgba:
        return False
    check_memory(page.shape)
    planes = _read_page(series, 0).reshape(page.shape)
    *others, last = (
        np.count_nonzero(p[:, 1:] == p[:, :-1]) + np.count_nonzero(p[1:] == p[:-1]) for p in planes
    )
    return bool(last <= max(others) + planes[0].size / 5)


def _axes(series: Any) -> str:
    axes, page = series.axes.replace("I", "Q"), series.keyframe
    if page.samplesperpixel > 1:
        if series.shape[-3:] != page.shape[-3:]:
            raise ValueError(f"its shape, {series.shape}, is at odds with its pages, {page.shape}")
        return str(axes[:-3].translate(str.maketrans("YXS", "QQQ")) + page.axes[-3:])
    is_sound = axes.count("Y") == axes.count("X") == 1 and axes.count("S") <= 1
    return str(axes) if is_sound else unlabelled_axes(len(axes))


def _colour(page: Any) -> str:
    if page.photometric == PHOTOMETRIC.CFA:
        raise UnsuitableFile("it is a raw colour mosaic; demosaic it first")
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression in _JPEG_COMPRESSIONS:
        return "rgb"
    if "PhotometricInterpretation" not in page.tags:
        return "grey"
    if page.photometric not in _COLOURS:
        name = getattr(page.photometric, "name", page.photometric)
        raise UnsuitableFile(f"its colour space, {name}, is not supported; convert it to RGB")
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
    """The values of a page. In a large ImageJ stack only the first has a directory."""
    file, keyframe = series.parent, series.keyframe
    if series.dataoffset is not None:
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
    is_plain = keyframe.compression == 1 and 0 not in page.databytecounts
    if is_plain and 8 * sum(page.databytecounts) < keyframe.size * np.min(keyframe.bitspersample):
        raise ValueError("it holds fewer pixels than its header says")
    return np.ravel(page.asarray())


def _check_within(file: Any, end: int) -> None:
    if end > file.filehandle.size:
        raise ValueError("the file is cut short")


def _with_nodata(picture: Picture, page: Any) -> Picture:
    nodata = nodata_of(page)
    if nodata is None:
        return picture
    return replace(picture, read=lambda index: np.ma.masked_equal(picture.read(index), nodata))


def _as_it_looks(picture: Picture, page: Any) -> Picture:
    """Apply a palette, widen samples of under 8 bits, and turn MinIsWhite positive."""
    stored = picture.read
    if page.photometric == PHOTOMETRIC.PALETTE and not _is_display_table(page):
        if "S" in picture.axes:
            raise ValueError("it has both a palette and extra samples; convert it to RGBA")
        colours = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        return replace(
            picture,
            shape=(*picture.shape, 3),
            dtype=colours.dtype,
            axes=picture.axes + "S",
            read=lambda index: colours[stored(index).astype(np.uint16)],
            colour="rgb",
            from_palette=True,
        )
    if picture.dtype.kind != "u" or not isinstance(page.bitspersample, int):
        return picture
    peak = 2**page.bitspersample - 1
    if picture.colour == "negative" and not picture.alpha:
        picture = replace(picture, colour="grey", read=lambda index: peak - stored(index))
    if peak < 255:
        levels, narrow = np.rint(np.linspace(0, 255, peak + 1)).astype(np.uint8), picture.read
        return replace(picture, read=lambda index: levels[narrow(index)])
    return picture if peak == np.iinfo(picture.dtype).max else replace(picture, peak=peak)


def _is_display_table(page: Any) -> bool:
    """Microscopy programs save measurements that are shown in false colour as palette images."""
    file = page.parent
    steps = np.abs(np.diff(page.colormap.astype(np.int32)))
    return bool(
        file.is_ome or ((file.is_imagej or file.is_lsm) and steps.max() <= _LARGEST_LUT_STEP)
    )
