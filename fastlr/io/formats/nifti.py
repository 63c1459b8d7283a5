"""NIfTI-1 and -2, with nibabel's headers. The axes are NIfTI's in reverse, as on disk."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from fastlr.io.access import slabs_at, unzipped
from fastlr.io.picture import Array, Picture, Tags, steps
from fastlr.io.scaling import Scaling

_AXES = "XYZTCQQ"  # the fifth holds the components of a vector
_UNITS = {"meter": "m", "mm": "mm", "micron": "µm", "sec": "s", "msec": "ms", "usec": "µs"}
_LONGEST_NIFTI1_AXIS = 32767


@dataclass(frozen=True)
class _Details:
    header: Any
    scaling: Scaling


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    with unzipped(path) as file:
        is_second = file.read(8)[4:] == b"n+2\0"
        file.seek(0)
        header: Any = (nibabel.Nifti2Header if is_second else nibabel.Nifti1Header).from_fileobj(
            file
        )
        shape, stored = tuple(map(int, header.get_data_shape()[::-1])), header.get_data_dtype()
        if len(shape) < 2 or stored.kind not in "iuf":
            raise ValueError(f"it holds {header.get_value_label('datatype')} of shape {shape}")
        axes = _AXES[: len(shape)][::-1]
        slope, intercept = header.get_slope_inter()
        scaling = Scaling(stored.newbyteorder("="), slope or 1, intercept or 0)
        offset = max(header.get_data_offset(), header.single_vox_offset)
        read_stored = slabs_at(file, offset, shape, stored, axes)
        space, time = (_UNITS.get(unit, "") for unit in header.get_xyzt_units())
        zooms = zip("XYZT", header.get_zooms(), strict=False)
        spacing = {axis: (size, time if axis == "T" else space) for axis, size in zooms}
        yield Picture(
            shape,
            scaling.physical,
            axes,
            lambda index: scaling.decode(read_stored(index)),
            tags=Tags(spacing=steps(axes, spacing)),
            details=_Details(header, scaling),
            native=("the affine and the rest of the NIfTI header",),
        )


def write(path: Path, picture: Picture, slabs: Iterator[Array]) -> None:
    """Slab by slab: `nibabel.save` needs the whole array, and would choose a new scaling."""
    header = picture.details.header.copy() if picture.details else _header_for(picture)
    if picture.details and not picture.retyped:
        slabs = map(picture.details.scaling.encode, slabs)
    else:
        header.set_data_dtype(picture.dtype)
        header.set_slope_inter(1, 0)
    header.set_data_offset(header.single_vox_offset + header.extensions.get_sizeondisk())
    with path.open("wb") as file:
        header.write_to(file)
        file.seek(header.get_data_offset())
        for slab in slabs:
            file.write(np.ascontiguousarray(slab, header.get_data_dtype()).data)


def _header_for(picture: Picture) -> Any:
    """With the spacing, and no orientation: a wrong one would swap left and right unnoticed."""
    is_long = max(picture.shape) > _LONGEST_NIFTI1_AXIS
    header: Any = nibabel.Nifti2Header() if is_long else nibabel.Nifti1Header()
    dimensions = list(zip(picture.axes, picture.shape, strict=True))[::-1]
    if picture.axes[-3:-2] == "T":
        dimensions.insert(2, ("Z", 1))
    header.set_data_shape([length for _, length in dimensions])
    spacing = picture.tags.spacing
    sizes = {axis: step.to("s" if axis == "T" else "mm") for axis, step in spacing.items()}
    zooms = {axis: sizes[axis] or step.size for axis, step in spacing.items()}
    header.set_zooms([zooms.get(axis, 1.0) for axis, _ in dimensions])
    header.set_xyzt_units("mm" if sizes.get("X") else None, "sec" if sizes.get("T") else None)
    return header
