"""Values as they cross to and from MATLAB.

A large array has a file of its own: its raw bytes, behind the header of an uncompressed MAT file.
MATLAB and Octave move that faster than `fread` and `fwrite` do, and here SciPy's copies are spared.
"""

import struct
import uuid
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlr.io.formats.mat import CLASSES

# From MathWorks' "MAT-File Format": the numbers of each type as data, and as an array's class.
_CODES = {
    "int8": (1, 8), "uint8": (2, 9), "int16": (3, 10), "uint16": (4, 11), "int32": (5, 12),
    "uint32": (6, 13), "float32": (7, 7), "float64": (9, 6), "int64": (12, 14), "uint64": (13, 15),
}  # fmt: skip
_STORED = {data: name for name, (data, _) in _CODES.items()}
_MATRIX = 14
_FILE_HEADER = b"MATLAB 5.0 MAT-file".ljust(124) + struct.pack("=2H", 0x100, 0x4D49)
_LARGEST = 2**31 - 4096  # bytes
_FEWEST = 1024  # values, as in packed.m
_STRIP, _BAND = 256, 32  # the columns and rows that are transposed at a time, within the cache


def unpacked(value: NDArray[Any], folder: Path) -> Any:
    """Undo packed.m. Cells become lists, and structs become dicts."""
    names = value.dtype.names
    if names == ("fastlr_text",):
        return value.item()[0].tobytes().decode(errors="surrogateescape")
    if names == ("fastlr_file", "class"):
        file, kind = (text.item() for text in value.item())
        array = _read(folder / file)
        (folder / file).unlink()
        return array.astype(CLASSES[kind], copy=False)  # whole doubles may be stored as integers
    if names and value.size == 1:
        return {n: unpacked(item, folder) for n, item in zip(names, value.item(), strict=True)}
    if value.dtype != object:
        return value
    return [unpacked(item, folder) for item in value.ravel("F") if item is not None]


def packed(value: Any, folder: Path) -> Any:
    """What unpacked.m reads. Python's numbers become doubles, and None becomes ``[]``."""
    if isinstance(value, dict):
        return {name: packed(item, folder) for name, item in value.items()}
    if isinstance(value, int | tuple) and not isinstance(value, bool):
        return np.array(value, np.float64)
    if isinstance(value, np.ndarray) and value.size >= _FEWEST and value.dtype.name in _CODES:
        if value.nbytes > _LARGEST:
            raise ValueError("the result is over 2 GB: pass fewer frames at a time")
        name = f"{uuid.uuid4().hex}.array"
        _write(folder / name, np.atleast_2d(value))
        return {"fastlr_file": name}
    return np.empty((0, 0)) if value is None else value


def _read(path: Path) -> NDArray[Any]:
    with open(path, "rb") as file:

        def element() -> NDArray[Any]:
            code, size = struct.unpack("=2I", file.read(8))
            kind = np.dtype(_STORED[code])
            values = np.fromfile(file, kind, size // kind.itemsize)
            if values.nbytes != size:
                raise OSError(f"cannot write all of {path}: is its disk full?")
            file.read(-size % 8)
            return values

        file.seek(len(_FILE_HEADER) + 8)
        _flags, shape, _name, values = (element() for _ in range(4))
    return values.reshape(shape, order="F")


def _write(path: Path, array: NDArray[Any]) -> None:
    def element(kind: str, values: Any) -> bytes:
        data = np.array(values, kind).tobytes()
        return struct.pack("=2I", _CODES[kind][0], len(data)) + data + bytes(-len(data) % 8)

    (data_code, class_code), padding = _CODES[array.dtype.name], bytes(-array.nbytes % 8)
    header = element("uint32", [class_code, 0]) + element("int32", array.shape)
    header += element("int8", list(b"array")) + struct.pack("=2I", data_code, array.nbytes)
    size = len(header) + array.nbytes + len(padding)
    with open(path, "wb") as file:
        file.write(_FILE_HEADER + struct.pack("=2I", _MATRIX, size) + header)
        for index in np.ndindex(array.T.shape[:-2]):
            columns = array.T[index]
            for first in range(0, len(columns), _STRIP):
                file.write(_contiguous(columns[first : first + _STRIP]).data)
        file.write(padding)


def _contiguous(columns: NDArray[Any]) -> NDArray[Any]:
    if columns.flags.c_contiguous:
        return columns
    result = np.empty(columns.shape, columns.dtype)
    for first in range(0, columns.shape[1], _BAND):
        result[:, first : first + _BAND] = columns[:, first : first + _BAND]
    return result
