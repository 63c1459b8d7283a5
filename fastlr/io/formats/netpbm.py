"""PGM and PPM.

Parsed here, because the libraries misread some without a word. Pillow rescales values and cuts
16-bit colour to 8. netpbmfile shifts the pixels after a header with Windows line ends, skips
values that it cannot parse, and cuts comments to one line.
"""

import contextlib
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from fastlr.io.picture import Array, Picture, Tags, single_image

_NUMBER = rb"(?:\s|#[^\r\n]*+)++(\d++)"
_HEADER = re.compile(rb"P([2356])" + _NUMBER * 3 + rb"\s")


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    data = path.read_bytes()
    header = _HEADER.match(data)
    if not header or not 0 < int(header[4]) < 65536:
        raise ValueError("its header is not that of a PGM or PPM file")
    kind, width, height, peak = map(int, header.groups())
    shape = (height, width, 3) if kind in (3, 6) else (height, width)
    dtype = np.dtype(">u2" if peak > 255 else "u1")
    body = memoryview(data)[header.end() :]
    # After a carriage return, a line feed is part of the header only if the pixels can spare it.
    if header[0].endswith(b"\r") and body[:1] == b"\n":
        has_spare = len(body) > math.prod(shape) * dtype.itemsize
        body = body[1:] if has_spare and not re.search(rb"\r[^\n]", header[0]) else body

    def decode() -> Array:
        size = math.prod(shape)
        if kind in (2, 3):
            values = np.array(re.sub(rb"#[^\r\n]*", b"", body).split(), np.uint32)
        else:
            values = np.frombuffer(body, dtype, len(body) // dtype.itemsize)
            if not bytes(body[size * dtype.itemsize :]).strip():
                values = values[:size]
        if values.size != size:
            raise ValueError(f"it holds {values.size:,} values where its header says {size:,}")
        if values.max() > peak:
            raise ValueError(f"it holds values above {peak}, the maximum that its header gives")
        return values.astype(dtype, copy=False).reshape(shape)

    comment = b"\n".join(re.findall(rb"# ?([^\r\n]*)", header[0])).decode(errors="replace")
    yield replace(
        single_image(shape, dtype, decode),
        peak=None if peak == np.iinfo(dtype).max else peak,
        tags=Tags(comment=comment or None),
    )


def write(path: Path, picture: Picture, slabs: Iterator[Array]) -> None:
    peak = picture.peak or np.iinfo(picture.dtype).max
    lines = [
        "P6" if picture.length("S") == 3 else "P5",
        *(f"# {line}" for line in (picture.tags.comment or "").splitlines()),
        f"{picture.length('X')} {picture.length('Y')}\n{peak}\n",
    ]
    with path.open("wb") as file:
        file.write("\n".join(lines).encode())
        file.write(next(slabs).astype(">u2" if peak > 255 else "u1").tobytes())
