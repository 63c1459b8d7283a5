"""Opening a file, or a folder of slices, of any format."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from fastlr.io.axes import with_axes, with_channels
from fastlr.io.formats.registry import DICOM, FORMATS, Format, format_of, is_folder, is_image
from fastlr.io.picture import (
    MOST_FRAMES,
    Array,
    Index,
    Picture,
    UnsuitableFile,
    check_memory,
    describe_shape,
)
from fastlr.io.slices import Slices, numbered_slices, stacked


@contextlib.contextmanager
def open_picture(
    path: Path,
    select: str | None = None,
    channel_axis: int | None = None,
    axes: str | None = None,
    *,
    as_stored: bool = False,
) -> Iterator[Picture]:
    """Open an image, going by its content rather than its name.

    `as_stored` also admits what could not be denoised: bilevel pixels, and axes that are unclear.
    """
    with (_open_folder if is_folder(path) else _open_file)(path, select) as picture:
        if picture.dtype.kind == "b" and not as_stored:
            raise ValueError("it is a bilevel (1-bit) image, which has no grey levels to denoise")
        if axes is not None:
            picture = with_axes(picture, axes)
        if channel_axis is not None or (axes is None and not as_stored):
            picture = with_channels(picture, channel_axis)
        check_memory(picture.shape[len(picture.outer_shape) :])
        if math.prod(picture.outer_shape) > MOST_FRAMES:
            shape = describe_shape(picture.shape)
            raise ValueError(
                f"it claims a shape of {shape}, and the limit is {MOST_FRAMES:,} frames"
            )
        yield picture


def is_dicom_series(folder: Path) -> bool:
    """Whether the DICOM files in a folder are the slices of one DICOM volume."""
    try:
        paths = _dicom_among(_images_in(folder))
        return len(paths) > 1 and bool(_dicom_slices(paths, None))
    except (ValueError, OSError):
        return False


@contextlib.contextmanager
def _open_file(path: Path, select: str | None) -> Iterator[Picture]:
    format = format_of(path)
    if format is None:
        raise ValueError(f"it is none of {', '.join(f.name for f in FORMATS)}")
    with contextlib.ExitStack() as stack:
        with format.installed(), _reading(format):
            picture: Picture = stack.enter_context(format.code.read(path, select))

        def read(index: Index) -> Array:
            with _reading(format):
                slab = picture.read(index)
                if slab.shape != picture.shape[len(index) :]:
                    raise ValueError("its pixels do not have the size that its header gives")
            return slab.astype(slab.dtype.newbyteorder("="), copy=False)

        if picture.dtype.kind not in "biuf":
            raise ValueError(f"its values are {picture.dtype}; only integers and floats are images")
        if len(picture.shape) < 2 or 0 in picture.shape:
            raise ValueError(f"an array of shape {picture.shape} is not an image")
        dtype, files = picture.dtype.newbyteorder("="), (path, *picture.files)
        yield replace(picture, format=format.name, dtype=dtype, read=read, files=files)


def _open_folder(folder: Path, select: str | None) -> contextlib.AbstractContextManager[Picture]:
    paths = _images_in(folder)
    if not paths:
        raise ValueError("it is a folder without images")
    if not (dicom := _dicom_among(paths)):
        return stacked(numbered_slices(paths, select), _open_file)
    slices = _dicom_slices(dicom, select)
    if len(dicom) < len(paths):
        note = f"{len(paths) - len(dicom)} image(s) that are not DICOM are not in the stack"
        slices = replace(slices, notes=(*slices.notes, note))
    return stacked(slices, _open_file)


def _images_in(folder: Path) -> list[Path]:
    return [p for p in sorted(folder.iterdir()) if not p.name.startswith(".") and is_image(p)]


def _dicom_among(paths: list[Path]) -> list[Path]:
    return [path for path in paths if format_of(path) is DICOM]


def _dicom_slices(paths: list[Path], select: str | None) -> Slices:
    with DICOM.installed(), _reading(DICOM):
        from fastlr.io.formats.dicom_series import sorted_series

        return sorted_series(paths, select)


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
