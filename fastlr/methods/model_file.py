"""The file that holds a trained model: a NumPy .npz of plain arrays and one JSON header."""

import contextlib
import json
import os
import secrets
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

FORMAT = "fastlr-model"
VERSION = 2  # adds adjustments and stages for stacks, which a file may lack
SHIPPED = Path(__file__).parents[1] / "models"
_LARGEST = 64 << 20  # bytes, unpacked; the largest shipped model has about 2 MB


@dataclass(frozen=True)
class ModelFile:
    """`kind` names the form of OSC, `header` is JSON, and `arrays` hold finite numbers."""

    kind: str
    header: Mapping[str, Any]
    arrays: Mapping[str, NDArray[Any]]


class StoredModel(ABC):
    """A model that a file can hold."""

    kind: ClassVar[str]

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open a file that `save` wrote. No code in it is run."""
        with open_model(path) as contents:
            return cls.read(contents)

    @classmethod
    def read(cls, contents: ModelFile) -> Self:
        """The model in an open file, which must be of this kind."""
        if contents.kind != cls.kind:
            raise ValueError(f"it holds a model of kind {contents.kind!r}, not {cls.kind!r}")
        return cls.from_contents(contents)

    @classmethod
    @abstractmethod
    def from_contents(cls, contents: ModelFile) -> Self: ...


def write_model(path: str | os.PathLike[str], contents: ModelFile) -> None:
    """Write to exactly `path`, whole or not at all."""
    header = {"format": FORMAT, "version": VERSION, "kind": contents.kind, **contents.header}
    entries: dict[str, Any] = {"header": json.dumps(header), **contents.arrays}
    partial = Path(path).with_name(f".{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            np.savez_compressed(file, **entries)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def open_model(path: str | os.PathLike[str]) -> Iterator[ModelFile]:
    """Read a model file without running code from it.

    Whatever the caller finds wrong with the contents is reported as damage to this file.
    """
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > _LARGEST:
                    raise ValueError(f"it unpacks to over {_LARGEST >> 20} MB")
                arrays = {
                    name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
                    for name in archive.namelist()
                }
            header = json.loads(str(arrays.pop("header")))
            if header.pop("format") != FORMAT:
                raise ValueError("its header names another format")
            version = header.pop("version")
            if version <= VERSION:
                if not all(np.isfinite(array).all() for array in arrays.values()):
                    raise ValueError("it holds values that are not finite")
                yield ModelFile(header.pop("kind"), header, arrays)
                return
        except _DAMAGE as error:
            reason = f"no entry {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{path} is damaged, or is not a fastlr model: {reason}") from error
    raise ValueError(
        f"{path} has model format {version}, and this fastlr reads up to {VERSION}: upgrade fastlr"
    )


_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError),
    *(ValueError, TypeError, LookupError, AttributeError),
)
