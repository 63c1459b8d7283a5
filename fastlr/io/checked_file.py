"""A file for libraries that write arrays, on which a full disk is always an error."""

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
