"""MATLAB's .mat: up to v7 through SciPy, v7.3 through h5py. Other variables are kept."""

import contextlib
import io
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from fastlr.io.picture import Array, Picture, UnsuitableFile, choose_image, gather, remember_last

CLASSES = {"double": "float64", "single": "float32", "logical": "bool"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_OCTAVE_TEXT = b"# Created by Octave"
_HEADER_SIZE = 128
_SUBSYSTEM_OFFSET = slice(116, 124)  # where the data of strings, tables and other objects start
_FEWEST_FRAMES = 16  # a shorter third axis holds maps or channels, each with its own noise


@dataclass(frozen=True)
class _Details:
    path: Path
    name: str
    is_hdf5: bool


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    with path.open("rb") as file:
        if file.read(len(_OCTAVE_TEXT)) == _OCTAVE_TEXT:
            raise UnsuitableFile("it is in Octave's text format: save it with -v7")
    is_hdf5 = scipy.io.matlab.matfile_version(str(path), appendmat=False)[0] == 2
    variables = _list_hdf5(path) if is_hdf5 else _list_classic(path)
    images = {
        name: (shape, np.dtype(CLASSES[kind]))
        for name, shape, kind in variables
        if kind in CLASSES and min(shape[:2]) > 1
    }
    measured = [name for name, (_, dtype) in images.items() if dtype.kind != "b"]
    name = choose_image(list(images) if select or not measured else measured, select)
    shape, dtype = images[name]

    def read_variable(index: Any) -> Array:
        values = _read_hdf5(path, name) if is_hdf5 else _read_classic(path, name)
        if values.dtype.kind not in "biuf":
            raise UnsuitableFile("{name} is complex; save its magnitude or its parts", name=name)
        return values.astype(dtype, copy=False)  # MATLAB may store whole doubles as integers

    axes = axes_of(shape)
    yield Picture(
        shape,
        dtype,
        axes,
        remember_last(read_variable),
        colour="rgb" if "S" in axes else "grey",
        details=_Details(path, name, is_hdf5),
        native=("the other variables",) if len(variables) > 1 else (),
    )


def axes_of(shape: tuple[int, ...]) -> str:
    """What the axes of a MATLAB array hold, in the letters of `Picture`."""
    third = ("S" if n == 3 else "C" if n < _FEWEST_FRAMES else "Q" for n in shape[2:3])
    return "YX" + "".join(third) + "Q" * (len(shape) - 3)


def write(path: Path, picture: Picture, slabs: Iterator[Array]) -> None:
    values = np.asarray(gather(slabs, picture.outer_shape))
    details = picture.details
    if details is None:
        path.write_bytes(_encode("I", values))
    elif details.is_hdf5:
        _replace_hdf5(path, details, values)
    else:
        _replace_classic(path, details, values)


def _list_classic(path: Path) -> list[tuple[str, tuple[int, ...], str]]:
    if scipy.io.matlab.matfile_version(str(path), appendmat=False)[0] == 0:
        return list(scipy.io.whosmat(str(path), appendmat=False))
    with path.open("rb") as file:
        variables = scipy.io.matlab.varmats_from_mat(file)
    for _, variable in variables[-1:]:
        data = variable.getvalue()
        order: Any = "little" if data[_HEADER_SIZE - 2 : _HEADER_SIZE] == b"IM" else "big"
        start = _HEADER_SIZE + 8  # after its type and length
        if len(data) < start + int.from_bytes(data[start - 4 : start], order):
            raise ValueError("the file is cut short")
    # Strings, tables and other objects have no name or shape that SciPy can list.
    return [("", (), "") if name == "None" else scipy.io.whosmat(v)[0] for name, v in variables]


def _read_classic(path: Path, name: str) -> Array:
    return np.asarray(scipy.io.loadmat(str(path), appendmat=False, variable_names=[name])[name])


def _encode(name: str, values: Array) -> bytes:
    buffer = io.BytesIO()
    scipy.io.savemat(buffer, {name: values}, do_compression=True)
    return buffer.getvalue()


def _replace_classic(path: Path, details: _Details, values: Array) -> None:
    """Copy the other variables as bytes: SciPy cannot write every class that it reads."""
    new = _encode(details.name, values)
    with details.path.open("rb") as source:
        header = bytearray(source.read(_HEADER_SIZE))
        if header[-2:] != new[_HEADER_SIZE - 2 : _HEADER_SIZE]:
            raise ValueError(
                "it is a v4 or byte-swapped MAT file: save it with -v7, or write a .tif"
            )
        variables = scipy.io.matlab.varmats_from_mat(source)
    parts = [
        (new if name == details.name else old.getvalue())[_HEADER_SIZE:] for name, old in variables
    ]
    if variables[-1][0] == "":
        offset = _HEADER_SIZE + sum(map(len, parts[:-1]))
        header[_SUBSYSTEM_OFFSET] = offset.to_bytes(8, sys.byteorder)
    with path.open("wb") as file:
        file.writelines([header, *parts])


def _list_hdf5(path: Path) -> list[tuple[str, tuple[int, ...], str]]:
    import h5py

    with h5py.File(path, "r") as file:
        return [
            (name, item.shape[::-1], np.bytes_(item.attrs.get("MATLAB_class", b"")).decode())
            if isinstance(item, h5py.Dataset) and item.ndim > 1
            else (name, (), "")
            for name, item in file.items()
        ]


def _read_hdf5(path: Path, name: str) -> Array:
    import h5py

    with h5py.File(path, "r") as file:
        return np.asarray(file[name]).T


def _replace_hdf5(path: Path, details: _Details, values: Array) -> None:
    import h5py

    shutil.copyfile(details.path, path)
    with h5py.File(path, "r+") as file:
        if file[details.name].dtype == values.dtype:
            file[details.name][...] = values.T
            return
        del file[details.name]
        kind = next(kind for kind, dtype in CLASSES.items() if dtype == values.dtype)
        file.create_dataset(details.name, data=values.T).attrs["MATLAB_class"] = np.bytes_(kind)
