"""Keeping slabs until their turn comes: in memory, or in a temporary file if they are many."""

import pickle
import tempfile
from typing import Any, Self

from fastlr.io.picture import Index


class Shelf:
    """Values by their index. The file has no name, and goes when the shelf is closed."""

    def __init__(self, on_disk: bool) -> None:
        self._file = tempfile.TemporaryFile() if on_disk else None  # noqa: SIM115
        self._entries: dict[Index, Any] = {}  # values, or where in the file they start

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._entries.clear()
        if self._file:
            self._file.close()

    def __contains__(self, index: Index) -> bool:
        return index in self._entries

    def __setitem__(self, index: Index, value: Any) -> None:
        self._entries[index] = self._file.seek(0, 2) if self._file else value
        if self._file:
            pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)

    def __getitem__(self, index: Index) -> Any:
        if not self._file:
            return self._entries[index]
        self._file.seek(self._entries[index])
        return pickle.load(self._file)
