"""Keeping results off the inputs."""

import os
from collections.abc import Iterable
from pathlib import Path

from fastlr.common.errors import ParameterError


class Guard:
    """Refuses any output that would replace an input, or another output of the same run."""

    def __init__(self, inputs: Iterable[Path]) -> None:
        self._inputs: set[object] = set()
        self._holding_inputs: set[object] = set()
        self._claimed: set[str] = set()
        self.protect(inputs)

    def protect(self, inputs: Iterable[Path]) -> None:
        existing = [path.resolve() for path in inputs if os.path.exists(path)]
        self._inputs |= {_identity(path) for path in existing}
        folders = {folder for path in existing for folder in path.parents}
        self._holding_inputs |= {_identity(folder) for folder in folders}

    def claim(self, path: Path) -> Path:
        real = path.resolve()  # also through folders that do not exist yet
        places = {_identity(place) for place in [real, *real.parents] if place.exists()}
        if places & self._inputs or (real.exists() and _identity(real) in self._holding_inputs):
            raise ParameterError(
                "{path} would replace an input, which is never done: write somewhere else",
                path=path,
            )
        if name_key(path) in self._claimed:
            raise ParameterError(
                "{path} is already the result of another input: write somewhere else", path=path
            )
        self._claimed.add(name_key(path))
        return path


def name_key(path: Path) -> str:
    """Names that differ only in case are one file on macOS and Windows."""
    return os.path.abspath(path).casefold()


def _identity(real: Path) -> object:
    status = real.stat()
    # Some network and cloud drives give every file the inode 0.
    return (status.st_dev, status.st_ino) if status.st_ino else name_key(real)
