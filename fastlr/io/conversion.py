"""Fitting a picture to the format that it will be written in, or refusing to."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from fastlr.common.errors import ParameterError
from fastlr.io.formats.registry import (
    BY_NAME,
    DICOM,
    FITS,
    HDF5,
    MAT,
    MRC,
    NETPBM,
    NIFTI,
    NPY,
    PNG,
    TIFF,
    ZARR,
    Format,
    format_named,
    format_to_write,
    is_ome_tiff,
    is_writable,
    split_name,
)
from fastlr.io.losses import noting_losses
from fastlr.io.orientation import upright
from fastlr.io.picture import Picture, can_hold, check_memory, describe_shape

_METRES_PER_INCH = 0.0254
_MOST_DPI = 2**32 * _METRES_PER_INCH  # PNG counts pixels per metre in 32 bits
_MOST_AXES = {NIFTI: 7, MRC: 4}
_PATIENT_NOTE = "the patient's name and all other identifying tags are carried into the result"


def lossless_suffix(path: Path, picture: Picture) -> str:
    """The suffix for the result of `path`: its own, unless that format would lose something."""
    own = BY_NAME.get(picture.format)
    if own is None:  # a folder of slices
        return ".tif"
    if own.result not in ("", ".png"):
        return own.result
    if own.result or picture.from_palette or _obstacle(picture, own):
        return ".tif" if _obstacle(picture, PNG) else ".png"
    suffix = split_name(path)[1]
    is_right = format_named(path) is own and is_writable(path) and not suffix.lower().endswith("fz")
    if is_right and is_ome_tiff(path) and not _has_ome(picture):
        return suffix[len(".ome") :]
    return suffix if is_right else own.suffix


def companion_suffix(kind: str, output: Path) -> str:
    """The suffix of a file that goes with `output`, and may hold floats or a stack."""
    if kind == "preview":
        return ".png"
    format = format_to_write(output)
    return format.suffix if format in (FITS, MAT, NPY, ZARR, HDF5) else ".tif"


def fitted(picture: Picture, path: Path) -> Picture:
    """`picture` laid out as the format of `path` needs it, with a note of what is left behind."""
    format = format_to_write(path)
    if format.name != picture.format or (is_ome_tiff(path) and not _has_ome(picture)):
        picture = replace(picture, details=None)
    if format.needs_original and picture.details is None:
        raise ValueError(
            f"cannot write {path.name}: only what was read as {format.name} is written as that"
        )
    if picture.develop:
        if format not in (TIFF, PNG) or picture.retyped:
            raise ValueError("a camera's raw file is developed to 16 bits, as a .tif or a .png")
        return noting_losses(picture, format)
    if obstacle := _obstacle(picture, format) or _netpbm_obstacle(picture, path):
        raise ValueError(f"{path.name} cannot hold {obstacle}: write a .tif instead")
    if format in (FITS, MAT):
        check_memory(picture.shape)
    picture = noting_losses(picture, format)
    if picture.details is not None:
        return picture.noting(_PATIENT_NOTE) if format is DICOM else picture
    picture = _with_portable_marks(picture, format).transposed(_axis_order(picture, format))
    return upright(picture) if format.colours else picture


def retyped(picture: Picture, dtype: str | None) -> Picture:
    """The description of a result in another dtype."""
    if dtype is None:
        return picture
    if picture.nodata is not None and not can_hold(np.dtype(dtype), picture.nodata):
        raise ParameterError.about(
            "dtype", f"{dtype} cannot hold {picture.nodata:g}, which marks missing pixels"
        )
    return replace(picture, dtype=np.dtype(dtype), peak=None, retyped=True)


def _has_ome(picture: Picture) -> bool:
    return getattr(picture.details, "kind", "") == "ome"


def _obstacle(picture: Picture, format: Format) -> str | None:
    if format.dtypes and picture.dtype.name not in format.dtypes.split():
        return f"{picture.dtype.name} values"
    if format in _MOST_AXES and picture.format != format.name:
        if picture.colour not in ("grey", "negative") or picture.alpha:
            return "colour or alpha"
        if len(picture.shape) > _MOST_AXES[format]:
            return f"{len(picture.shape)} axes"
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


def _with_portable_marks(picture: Picture, format: Format) -> Picture:
    """The pixel size as a resolution, and missing floats as NaN where they cannot be declared."""
    spacing = picture.tags.spacing
    x, y = (spacing[axis].to("m") if axis in spacing else None for axis in "XY")
    if x and y and not picture.tags.dpi and _METRES_PER_INCH / min(x, y) < _MOST_DPI:
        dpi = _METRES_PER_INCH / x, _METRES_PER_INCH / y
        picture = replace(picture, tags=replace(picture.tags, dpi=dpi))
    if picture.nodata is not None and picture.dtype.kind == "f" and format is not TIFF:
        picture = replace(picture, nodata=math.nan)
    return picture


def _axis_order(picture: Picture, format: Format) -> list[int]:
    axes = picture.axes
    frames = [position for position, name in enumerate(axes) if name not in "YXS"]
    rows_columns = [axes.index("Y"), axes.index("X")]
    samples = [axes.index("S")] if "S" in axes else []
    if format in (NPY, ZARR, HDF5) and picture.format != MAT.name:
        return list(range(len(axes)))
    if format is MAT:
        return rows_columns + samples + frames
    if format in (NIFTI, MRC):  # their third axis is depth, and their fourth time
        return samples + sorted(frames, key=lambda axis: "TZ".find(axes[axis])) + rows_columns
    if format is FITS or (format is TIFF and axes.endswith("SYX")):
        return frames + samples + rows_columns
    return frames + rows_columns + samples
