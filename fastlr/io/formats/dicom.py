"""Reading DICOM, through pydicom. Nothing about the patient leaves this module."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut, apply_modality_lut, pixel_array

from fastlr.io.picture import Array, Index, Picture, Tags

_MILLIMETRES_PER_INCH = 25.4


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    dataset = pydicom.dcmread(path)
    if "Rows" not in dataset:
        raise ValueError("it holds no image")
    frames = int(dataset.get("NumberOfFrames") or 1)
    photometric = dataset.PhotometricInterpretation
    is_grey = photometric.startswith("MONOCHROME")

    def read_frame(index: Index) -> Array:
        frame = index[0] if index else 0
        stored = pixel_array(dataset, index=frame)
        if photometric == "PALETTE COLOR":
            colours = apply_color_lut(stored, dataset)[..., :3]
            return (colours >> (8 * colours.itemsize - 8)).astype(np.uint8)
        if not is_grey:
            return stored
        rescale = _group(dataset, frame, "PixelValueTransformationSequence")
        values = apply_modality_lut(stored, rescale).astype(np.float32)
        padding = dataset.get("PixelPaddingValue")
        if padding is None:
            return values
        # Files often store a signed padding value as unsigned, or the reverse.
        ends = np.array([padding, dataset.get("PixelPaddingRangeLimit", padding)]).astype(
            stored.dtype
        )
        return np.ma.masked_array(values, (stored >= ends.min()) & (stored <= ends.max()))

    colour_bits = 8 if photometric == "PALETTE COLOR" else dataset.BitsAllocated
    shape: tuple[int, ...] = (frames, dataset.Rows, dataset.Columns, 3)
    axes = slice(0 if frames > 1 else 1, 3 if is_grey else 4)
    yield Picture(
        shape[axes],
        np.dtype(np.float32 if is_grey else f"uint{colour_bits}"),
        "ZYXS"[axes],
        read_frame,
        colour="negative" if photometric == "MONOCHROME1" else "grey" if is_grey else "rgb",
        tags=Tags(dpi=_dpi(dataset)),
    )


def _group(dataset: Any, frame: int, name: str) -> Any:
    """Where a frame's attributes are: in a functional group, or else in the data set itself."""
    per_frame = dataset.get("PerFrameFunctionalGroupsSequence", [])
    groups = [*per_frame[frame : frame + 1], *dataset.get("SharedFunctionalGroupsSequence", [])]
    return next((group[name][0] for group in groups if group.get(name)), dataset)


def _dpi(dataset: Any) -> tuple[float, float] | None:
    measures = _group(dataset, 0, "PixelMeasuresSequence")
    spacing = measures.get("PixelSpacing") or dataset.get("ImagerPixelSpacing")
    if not spacing or not all(spacing):
        return None
    between_rows, between_columns = map(float, spacing)
    return _MILLIMETRES_PER_INCH / between_columns, _MILLIMETRES_PER_INCH / between_rows
