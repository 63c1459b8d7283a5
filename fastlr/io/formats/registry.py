"""The formats, and opening and writing a file of any of them."""

import contextlib
import importlib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fastlr.io.picture import (
    MOST_FRAMES,
    Array,
    Index,
    Picture,
    UnsuitableFile,
    check_memory,
    describe_shape,
    unlabelled_axes,
)


@dataclass(frozen=True)
class Format:
    """A file format, and what it can hold.

    Its module has a context manager ``read(path, select)`` and ``write(path, picture, slabs)``.
    """

    name: str
    module: str
    suffixes: tuple[str, ...]
    signature: bytes
    extra: str = ""  # the optional dependency that it needs
    dtypes: str = ""  # empty: any
    colours: str = ""  # what a format of one frame holds; empty: any array
    tags: str = ""


_ALL_TAGS = "icc exif xmp dpi comment"
_BYTES, _WORDS = "uint8", "uint8 uint16"
_NUMBERS = "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64"

PNG = Format("PNG", "png", (".png",), rb"\x89PNG", "", _WORDS, "grey rgb alpha", _ALL_TAGS)
JPEG = Format(
    "JPEG", "pillow", (".jpg", ".jpeg"), rb"\xff\xd8", "", _BYTES, "grey rgb cmyk", _ALL_TAGS
)
BMP = Format("BMP", "pillow", (".bmp",), rb"BM....\0\0", "", _BYTES, "grey rgb", "dpi")
NETPBM = Format(
    "PGM/PPM", "netpbm", (".pnm", ".pgm", ".ppm"), rb"P[2356]\s", "", _WORDS, "grey rgb", "comment"
)
TIFF = Format(
    "TIFF", "tiff", (".tif", ".tiff", ".btf", ".tf8"), rb"II[*+]\0|MM\0[*+]", tags=_ALL_TAGS
)
FITS = Format(
    "FITS",
    "fits",
    (".fits", ".fit", ".fts", ".fits.gz", ".fits.fz"),
    rb"SIMPLE  =",
    "fits",
    _NUMBERS,
)
DICOM = Format("DICOM", "dicom", (".dcm", ".dicom", ".ima"), rb".{128}DICM", "dicom")
NPY = Format("NumPy", "npy", (".npy",), rb"\x93NUMPY")
MAT = Format("MAT", "mat", (".mat",), rb"MATLAB \d", "mat", _NUMBERS)
ZARR = Format("Zarr", "zarr_store", (".zarr",), rb"(?!)", "zarr")

# DICOM is first because its preamble may be a TIFF header.
FORMATS = (DICOM, PNG, JPEG, BMP, NETPBM, TIFF, FITS, NPY, MAT, ZARR)
WRITABLE = ", ".join(format.suffixes[0] for format in FORMATS if format is not DICOM)
_BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}
_SHORTEST_ROW = 16  # in an unlabelled stack, a shorter last axis may be channels


def split_name(path: Path) -> tuple[str, str]:
    """A file's name as stem and image suffix, such as ".ome.tif"; the suffix may be empty."""
    known = "|".join(map(re.escape, _BY_SUFFIX))
    match = re.search(rf"(?<=.)(\.ome)?({known})$", path.name, re.IGNORECASE)
    return (path.name[: match.start()], match[0]) if match else (path.name, "")


def format_named(path: Path) -> Format | None:
    return _BY_SUFFIX.get(split_name(path)[1].lower().removeprefix(".ome"))


def format_of_content(path: Path) -> Format | None:
    if path.is_dir():
        markers = ("zarr.json", ".zarray", ".zgroup")
        return ZARR if any((path / marker).is_file() for marker in markers) else None
    with path.open("rb") as file:
        start = file.read(132)
    return next((f for f in FORMATS if re.match(f.signature, start, re.DOTALL)), None)


def format_to_write(path: Path) -> Format:
    format = format_named(path)
    if format is None or format is DICOM:
        raise ValueError(f"cannot write {path.name}: end its name with {WRITABLE}")
    return format


@contextlib.contextmanager
def open_picture(
    path: Path, select: str | None = None, channel_axis: int | None = None, *, is_mask: bool = False
) -> Iterator[Picture]:
    """Open an image file, going by its content rather than its name."""
    format = format_of_content(path) or format_named(path)
    if format is None:
        raise ValueError(f"it is none of {', '.join(f.name for f in FORMATS)}")
    with contextlib.ExitStack() as stack:
        with _needing(format), _reading(format):
            picture: Picture = stack.enter_context(_module(format).read(path, select))

        def read(index: Index) -> Array:
            with _reading(format):
                slab = picture.read(index)
                if slab.shape != picture.shape[len(index) :]:
                    raise ValueError("its pixels do not have the size that its header gives")
            return slab.astype(slab.dtype.newbyteorder("="), copy=False)

        _check_pixels(picture, is_mask)
        dtype = picture.dtype.newbyteorder("=")
        opened = _with_channels(
            replace(picture, format=format.name, dtype=dtype, read=read), channel_axis
        )
        _check_size(opened)
        yield opened


def write_picture(path: Path, picture: Picture, slabs: Iterator[Array]) -> None:
    """Write `slabs` with the layout and metadata of `picture`, which must fit the format."""
    format = format_to_write(path)
    if picture.format != format.name:
        picture = replace(picture, details=None)
    with _needing(format):
        _module(format).write(path, picture, slabs)


def _module(format: Format) -> Any:
    return importlib.import_module(f"fastlr.io.formats.{format.module}")


@contextlib.contextmanager
def _needing(format: Format) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if not format.extra:
            raise
        raise ValueError(
            f'{format.name} files need {error.name}: pip install "fastlr-denoise[{format.extra}]"'
        ) from error


@contextlib.contextmanager
def _reading(format: Format) -> Iterator[None]:
    """Name the format in whatever a decoder raises."""
    try:
        yield
    except (UnsuitableFile, ModuleNotFoundError, MemoryError):
        raise
    except Exception as error:
        reason = str(error) or type(error).__name__
        raise ValueError(f"cannot be read as {format.name}: {reason}") from error


def _check_pixels(picture: Picture, is_mask: bool) -> None:
    if picture.dtype.kind == "b" and not is_mask:
        raise ValueError("it is a bilevel (1-bit) image, which has no grey levels to denoise")
    if picture.dtype.kind not in "biuf":
        raise ValueError(f"its values are {picture.dtype}; only integers and floats are images")
    if len(picture.shape) < 2 or 0 in picture.shape:
        raise ValueError(f"an array of shape {picture.shape} is not an image")


def _check_size(picture: Picture) -> None:
    check_memory(picture.shape[len(picture.outer_shape) :])
    if math.prod(picture.outer_shape) > MOST_FRAMES:
        shape = describe_shape(picture.shape)
        raise ValueError(f"it claims a shape of {shape}, and the limit is {MOST_FRAMES:,} frames")


def _with_channels(picture: Picture, channel_axis: int | None) -> Picture:
    shape, axes = picture.shape, picture.axes
    is_unlabelled = len(shape) > 2 and axes == unlabelled_axes(len(shape))
    if channel_axis is None:
        if is_unlabelled and shape[-1] < _SHORTEST_ROW:
            raise ValueError(
                f"the last axis of its shape, {describe_shape(shape)}, may be channels: "
                "pass --channel-axis -1 if so"
            )
        return picture
    if len(shape) > 2 and -len(shape) <= channel_axis < len(shape):
        axis = channel_axis % len(shape)
        if is_unlabelled:
            rest = unlabelled_axes(len(shape) - 1)
            return picture.relabelled(rest[:axis] + "S" + rest[axis:])
        if axes[axis] == "S":
            return picture
        if axes[axis] not in "YX" and "S" not in axes:
            return picture.relabelled(axes[:axis] + "S" + axes[axis + 1 :])
    raise ValueError(
        f"--channel-axis {channel_axis} does not fit its shape, {describe_shape(shape)} ({axes})"
    )
