"""NumPy's .npy."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fastlr.io.picture import Array, Index, Picture, unlabelled_axes


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    def read_slab(index: Index) -> Array:
        # A new map for each slab, so that what was read does not stay resident.
        return np.array(np.lib.format.open_memmap(path, "r")[index])

    array = np.lib.format.open_memmap(path, "r")
    yield Picture(array.shape, array.dtype, unlabelled_axes(array.ndim), read_slab)


def write(path: Path, picture: Picture, slabs: Iterator[Array]) -> None:
    header = {"descr": picture.dtype.str, "fortran_order": False, "shape": picture.shape}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for slab in slabs:
            file.write(np.ascontiguousarray(slab).data)
