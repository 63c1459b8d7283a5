"""Files for libraries that write arrays, on which a full disk is always an error."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO


@contextlib.contextmanager
def checked_file(path: Path) -> Iterator[Any]:
    with path.open("wb") as file:
        yield _WithoutDescriptor(file)


class _WithoutDescriptor(io.BufferedIOBase):
    """Keeps libraries from `ndarray.tofile`, which ignores a failure of its last write."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.name, self.mode = file, file.name, file.mode

    def write(self, data: Any) -> int:
        return self._file.write(data)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()

    def writable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


@contextlib.contextmanager
def deferring_errors(path: Path) -> Iterator["_Deferring"]:
    """A file for HDF5, which crashes when a write fails. The error comes once it has closed."""
    path.touch()
    with _Deferring(path, "r+") as file:
        try:
            yield file
        finally:
            if file.error:
                raise file.error


class _Deferring(io.FileIO):
    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        with self._noting_errors():
            while rest:
                rest = rest[super().write(rest) :]
        return size

    def truncate(self, size: int | None = None) -> int:
        with self._noting_errors():
            super().truncate(size)
        return size or 0

    def until_error(self, items: Iterator[Any]) -> Iterator[Any]:
        for item in items:
            if self.error:
                raise self.error
            yield item

    @contextlib.contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.error = error
