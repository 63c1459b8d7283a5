"""MRC maps and stacks, with mrcfile's headers."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mrcfile
import numpy as np
from mrcfile import utils
from mrcfile.mrcinterpreter import MrcInterpreter

from fastlr.io.access import slabs_at, unzipped
from fastlr.io.picture import Array, Picture, Tags, steps

# IMOD's stamp and flags lie at byte 152. Its bytes are unsigned unless the first flag is set.
_IMOD_OFFSET, _IMOD_STAMP = 152, 1146047817


@dataclass(frozen=True)
class _Details:
    header: Any
    extended: bytes


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    with unzipped(path) as file:
        # Permissive, because microscopes' programs often leave the map ID or machine stamp out.
        header = MrcInterpreter(file, permissive=True, header_only=True).header
        file.seek(header.nbytes)
        extended = file.read(max(int(header.nsymbt), 0))
        shape, dtype = tuple(map(int, utils.data_shape_from_header(header))), _stored_type(header)
        is_images = header.ispg == mrcfile.constants.IMAGE_STACK_SPACEGROUP
        axes = ("QYX" if is_images else "QZYX")[-len(shape) :]
        yield Picture(
            shape,
            dtype,
            axes,
            slabs_at(file, header.nbytes + len(extended), shape, dtype, axes),
            tags=Tags(spacing=steps(axes, _voxel_size(header))),
            details=_Details(header, extended),
            native=("the rest of the MRC header",),
        )


def write(path: Path, picture: Picture, slabs: Iterator[Array]) -> None:
    """Slab by slab: mrcfile needs the whole array, or a map, on which a full disk is a crash."""
    details = picture.details or _Details(_header_for(picture, path), b"")
    header = details.header.copy()
    if picture.retyped:
        header.mode = utils.mode_from_dtype(picture.dtype)
    dtype, moments, extremes = _stored_type(header), np.zeros(3), [math.inf, -math.inf]
    with path.open("wb") as file:
        file.write(header.tobytes() + details.extended)
        for slab in slabs:
            values = np.ascontiguousarray(slab, dtype)
            file.write(values.data)
            finite = values[np.isfinite(values)].astype(np.float64)
            moments += finite.size, finite.sum(), np.square(finite).sum()
            extremes = [finite.min(initial=extremes[0]), finite.max(initial=extremes[1])]
        if moments[0]:
            _, mean, power = moments / moments[0]
            header.dmin, header.dmax = extremes
            header.dmean, header.rms = mean, math.sqrt(max(power - mean**2, 0))
        file.seek(0)
        file.write(header.tobytes())


def _stored_type(header: Any) -> np.dtype[Any]:
    stamp, flags = np.frombuffer(header.tobytes(), header.mode.dtype, 2, _IMOD_OFFSET)
    if header.mode == 0 and stamp == _IMOD_STAMP and not flags & 1:
        return np.dtype(np.uint8)
    return np.dtype(utils.data_dtype_from_header(header))


def _voxel_size(header: Any) -> dict[str, tuple[float, str]]:
    """Along columns, rows and sections, each of which may follow any of the cell's edges."""
    counts = header.mx, header.my, header.mz
    sizes = [
        length / int(n) if n else 0 for length, n in zip(header.cella.item(), counts, strict=True)
    ]
    edges = [int(edge) for edge in (header.mapc, header.mapr, header.maps)]
    edges = edges if sorted(edges) == [1, 2, 3] else [1, 2, 3]
    return {axis: (sizes[edge - 1], "Å") for axis, edge in zip("XYZ", edges, strict=True)}


def _header_for(picture: Picture, path: Path) -> Any:
    with mrcfile.new(path, np.zeros((1, 1, 1), picture.dtype)) as sample:
        header = sample.header.copy()
    *frames, header.ny, header.nx = picture.shape
    header.mx, header.my, header.nz = header.nx, header.ny, math.prod(frames)
    is_volume = len(frames) > 1 or "Z" in picture.axes
    header.mz = frames[-1] if is_volume else 1
    header.ispg = 401 if len(frames) > 1 else int(is_volume)  # volumes, a volume, or images
    spacing = picture.tags.spacing
    sizes = [(axis in spacing and spacing[axis].to("Å")) or 0 for axis in "XYZ"]
    header.cella = tuple(np.multiply(sizes, [header.mx, header.my, header.mz]))
    return header
