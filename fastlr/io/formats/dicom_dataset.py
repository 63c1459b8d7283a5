"""What a DICOM data set says about its pixels."""

from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import uid

from fastlr.io.picture import Array

_SYNTAXES = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


def load(path: Path, pixels: bool = False) -> Any:
    """Also reads the bare data sets of old scanners, which have no preamble."""
    dataset: Any = pydicom.dcmread(path, stop_before_pixels=not pixels, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = _SYNTAXES[dataset.original_encoding]
    return dataset


def frame_count(dataset: Any) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def group(dataset: Any, frame: int, name: str) -> Any:
    """Where a frame's attributes are: in a functional group, or else in the data set itself."""
    per_frame = dataset.get("PerFrameFunctionalGroupsSequence", [])
    groups = [*per_frame[frame : frame + 1], *dataset.get("SharedFunctionalGroupsSequence", [])]
    return next((each[name][0] for each in groups if each.get(name)), dataset)


def rescaling(dataset: Any, frame: int) -> tuple[float, float]:
    """The slope and intercept that lead from a frame's stored values to physical ones."""
    own = group(dataset, frame, "PixelValueTransformationSequence")
    slope = dataset.get("DoseGridScaling") or own.get("RescaleSlope") or 1
    return float(slope), float(own.get("RescaleIntercept") or 0)


def stored_type(dataset: Any) -> np.dtype[Any]:
    return np.dtype(f"<{'ui'[dataset.PixelRepresentation]}{dataset.BitsAllocated // 8}")


def padding_of(dataset: Any) -> Array | None:
    """The two ends of the range of stored values that mean "outside the image"."""
    padding = dataset.get("PixelPaddingValue")
    if padding is None:
        return None
    # Files often store a signed padding value as unsigned, or the reverse.
    ends = np.array([padding, dataset.get("PixelPaddingRangeLimit", padding)])
    return ends.astype(stored_type(dataset))
