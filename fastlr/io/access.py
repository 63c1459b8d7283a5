"""Reading slab by slab, in linear time, from sources that cannot jump."""

import contextlib
import gzip
import math
import shutil
import tempfile
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fastlr.io.picture import Array, Index, outer_axes


@contextlib.contextmanager
def unzipped(path: Path) -> Iterator[BinaryIO]:
    """The file, or a temporary copy if it is gzipped: gzip starts again for each step back."""
    with path.open("rb") as file:
        if file.peek(2)[:2] != b"\x1f\x8b":
            yield file
            return
        with tempfile.TemporaryFile() as copy, gzip.open(file) as packed:
            shutil.copyfileobj(packed, copy)
            copy.seek(0)
            with open(copy.fileno(), "rb", closefd=False) as read_only:
                yield read_only


def slabs_at(
    file: BinaryIO, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any], axes: str
) -> Callable[[Index], Array]:
    """The reader of an array that lies in a file in C order. Unlike a map, it holds no memory."""
    if file.seek(0, 2) < offset + math.prod(shape) * dtype.itemsize:
        raise ValueError("the file is cut short")
    outer = outer_axes(axes)

    def read(index: Index) -> Array:
        slab = np.empty(shape[outer:], dtype)
        number = int(np.ravel_multi_index(index, shape[:outer])) if index else 0
        file.seek(offset + number * slab.nbytes)
        if file.readinto(slab.view(np.uint8)) < slab.nbytes:  # type: ignore[attr-defined]
            raise ValueError("the file is cut short")
        return slab

    return read


@contextlib.contextmanager
def in_sequence(start: Callable[[], Generator[Any, None, None]]) -> Iterator[Callable[[int], Any]]:
    """Item n of a decoder that only goes forward. Going back starts it again."""
    items, position, item = start(), -1, None

    def get(number: int) -> Any:
        nonlocal items, position, item
        if number < position:
            items.close()
            items, position = start(), -1
        while position < number:
            item = next(items, None)
            if item is None:
                raise ValueError(f"it is cut short or damaged after {position + 1} frames")
            position += 1
        return item

    try:
        yield get
    finally:
        items.close()
