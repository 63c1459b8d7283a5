"""Fitting a picture to the format that it will be written in, or refusing to."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fastlr.io.formats.registry import (
    DICOM,
    FITS,
    FORMATS,
    JPEG,
    MAT,
    NETPBM,
    NPY,
    PNG,
    TIFF,
    ZARR,
    Format,
    format_named,
    format_to_write,
    split_name,
)
from fastlr.io.orientation import upright
from fastlr.io.picture import Picture, check_memory, describe_shape

_TAG_NAMES = {
    "icc": "the ICC profile",
    "exif": "EXIF",
    "xmp": "XMP",
    "dpi": "the resolution",
    "comment": "the comment or header",
}


def lossless_suffix(path: Path, picture: Picture) -> str:
    """The suffix for the result of `path`: its own, unless that format would lose something."""
    own = next(format for format in FORMATS if format.name == picture.format)
    if own is DICOM:
        return ".tif"
    if own is JPEG or picture.from_palette or _obstacle(picture, own):
        return ".tif" if _obstacle(picture, PNG) else ".png"
    suffix = split_name(path)[1]
    is_right = format_named(path) is own and not suffix.lower().endswith(".fz")
    return suffix if is_right else own.suffixes[0]


def companion_suffix(kind: str, output: Path) -> str:
    """The suffix of a file that goes with `output`, and may hold floats or a stack."""
    if kind == "preview":
        return ".png"
    format = format_to_write(output)
    return format.suffixes[0] if format in (FITS, MAT, NPY, ZARR) else ".tif"


def fitted(picture: Picture, path: Path) -> Picture:
    """`picture` laid out as the format of `path` needs it, with a note of what is left behind."""
    format = format_to_write(path)
    obstacle = _obstacle(picture, format) or _netpbm_obstacle(picture, path)
    if obstacle:
        raise ValueError(f"{path.name} cannot hold {obstacle}: write a .tif instead")
    if format in (FITS, MAT):
        check_memory(picture.shape)
    if format.name != picture.format:
        picture = _noting_losses(picture, format)
    if split_name(path)[1].lower().startswith(".ome.tif") and "OME" not in picture.native_metadata:
        picture = picture.noting(f"{path.name} is a plain TIFF, as the input has no OME metadata")
    picture = picture.transposed(_axis_order(picture, format))
    if format.colours and format.name != picture.format:
        picture = upright(picture)
    return picture


def _obstacle(picture: Picture, format: Format) -> str | None:
    if format.dtypes and picture.dtype.name not in format.dtypes.split():
        return f"{picture.dtype.name} values"
    if not format.colours:
        return None
    colours = format.colours.split()
    channels = picture.length("S") - len(picture.alpha)
    if picture.frame_count > 1:
        return f"a stack of shape {describe_shape(picture.shape)}"
    if picture.colour not in colours:
        return f"a {picture.colour.replace('cmyk', 'CMYK')} image"
    if picture.premultiplied:
        return "premultiplied alpha"
    if picture.alpha and ("alpha" not in colours or picture.alpha != (channels,)):
        return "its alpha channel"
    if channels not in {"grey": (1, 3), "rgb": (3,), "cmyk": (4,)}[picture.colour]:
        return f"{channels} channels"
    return None


def _netpbm_obstacle(picture: Picture, path: Path) -> str | None:
    is_grey_only = format_named(path) is NETPBM and path.suffix.lower() == ".pgm"
    return "colour" if is_grey_only and picture.length("S") > 1 else None


def _axis_order(picture: Picture, format: Format) -> list[int]:
    axes = picture.axes
    frames = [position for position, name in enumerate(axes) if name not in "YXS"]
    rows_columns = [axes.index("Y"), axes.index("X")]
    samples = [axes.index("S")] if "S" in axes else []
    is_native = format.name == picture.format
    if (format in (NPY, ZARR) and picture.format != MAT.name) or is_native:
        return list(range(len(axes)))
    if format is MAT:
        return rows_columns + samples + frames
    if format is FITS or (format is TIFF and axes.endswith("SYX")):
        return frames + samples + rows_columns
    return frames + rows_columns + samples


def _noting_losses(picture: Picture, format: Format) -> Picture:
    kept = format.tags.split()
    lost = [
        name for tag, name in _TAG_NAMES.items() if getattr(picture.tags, tag) and tag not in kept
    ]
    if picture.native_metadata:
        lost.append(picture.native_metadata)
    if picture.colour == "negative" and format is not TIFF:
        lost.append("the mark that low values are white")
    return picture.noting(f"not carried into {format.name}: {', '.join(lost)}") if lost else picture


def retyped(picture: Picture, dtype: str | None) -> Picture:
    """The description of a result in another dtype."""
    if dtype is None:
        return picture
    return replace(picture, dtype=np.dtype(dtype), peak=None, retyped=True)
