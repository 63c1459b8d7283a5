"""Putting the files of a DICOM series in order."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastlr.io.formats.dicom_dataset import frame_count, load
from fastlr.io.picture import UnsuitableFile, choose_image, steps
from fastlr.io.slices import Slices

_DECIMALS = 2  # of millimetres and of direction cosines, beyond which scanners' text differs
_UNEVEN = 0.1  # the spread of the gaps, as a share of their median, that is more than rounding


class _Slice(NamedTuple):
    depth: float  # along the normal of the frame
    number: int
    path: Path
    layout: tuple[Any, ...]
    orientation: Any


def sorted_series(paths: Sequence[Path], select: str | None) -> Slices:
    """One series by position. Slices that share positions make several volumes, in their order."""
    series, numbers = defaultdict(list), {}
    for path in paths:
        dataset = load(path)
        if "Rows" in dataset:
            series[key := str(dataset.get("SeriesInstanceUID", ""))].append(_slice(path, dataset))
            numbers[key] = str(dataset.get("SeriesNumber") or "")
        elif "SeriesInstanceUID" not in dataset or "Image" in dataset.SOPClassUID.name:
            raise ValueError(f"{path.name} is damaged, or holds no image")
    is_numbered = len(set(numbers.values()) - {""}) == len(series)
    names = {numbers[key] if is_numbered else key: key for key in series}
    slices = sorted(
        series[select if select and select in series else names[choose_image(list(names), select)]]
    )
    first = slices[0]
    for other in slices:
        is_turned = not np.allclose(other.orientation, first.orientation, atol=10**-_DECIMALS)
        if other.layout != first.layout or is_turned or other.layout[0] > 1:
            raise UnsuitableFile(
                "{a} and {b} are not parallel slices of one size: take the files one by one",
                a=first.path.name,
                b=slices[-1].path.name if other is first else other.path.name,
            )
    depths, repeats = np.unique([s.depth for s in slices], return_counts=True)
    if len(set(repeats)) > 1:
        raise UnsuitableFile(
            "its positions have unequal numbers of slices: some are missing or double"
        )
    volumes, gaps, notes = int(repeats[0]), np.diff(depths), []
    ordered = [s.path for start in range(volumes) for s in slices[start::volumes]]
    if gaps.size and np.ptp(gaps) > _UNEVEN * np.median(gaps):
        notes.append(f"its slices are unevenly spaced, by {gaps.min():g} to {gaps.max():g} mm")
    if len(paths) > len(slices):
        notes.append(f"{len(paths) - len(slices)} file(s) are not part of this series")
    lengths = {"Q": volumes, "Z": len(depths)}
    lengths = {axis: length for axis, length in lengths.items() if length > 1} or {"Z": 1}
    gap = gaps.mean() if gaps.size and np.ptp(gaps) <= _UNEVEN * np.median(gaps) else None
    spacing = steps("Z", {"Z": (gap, "mm")})
    shape = tuple(lengths.values())
    return Slices(ordered, "".join(lengths), shape, None, spacing, ordered, tuple(notes))


def _slice(path: Path, dataset: Any) -> _Slice:
    orientation = np.array(dataset.get("ImageOrientationPatient") or [1, 0, 0, 0, 1, 0], float)
    position = np.array(dataset.get("ImagePositionPatient") or [0, 0, 0], float)
    depth = round(float(position @ np.cross(orientation[:3], orientation[3:])), _DECIMALS)
    layout = frame_count(dataset), dataset.Rows, dataset.Columns
    return _Slice(depth, int(dataset.get("InstanceNumber") or 0), path, layout, orientation)
