"""HEIC, through pi-heif, which only decodes and so holds no GPL code."""

import contextlib
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pi_heif
from PIL import Image

from fastlr.io.formats.pillow import tags_from
from fastlr.io.orientation import without_orientation
from fastlr.io.picture import Picture, single_image

_EXTRAS = {
    "depth_images": "the depth map",
    "aux": "auxiliary images such as the HDR gain map",
    "metadata": "private metadata",
    "nclx_profile": "the colour space (nclx)",
}


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    _check_complete(path)
    file = pi_heif.open_heif(path, convert_hdr_to_8bit=False)  # 10 and 12 bits are widened to 16
    mode, (width, height) = file.mode.partition(";")[0], file.size
    channels = Image.getmodebands(mode)
    shape = (height, width, channels)[: 3 if channels > 1 else 2]
    dtype = np.uint16 if ";" in file.mode else np.uint8
    unkept = [name for key, name in _EXTRAS.items() if file.info.get(key)]
    yield replace(
        # Rows may be padded, and the array then has more columns than the image.
        single_image(shape, dtype, lambda: np.array(file)[:, :width]),
        premultiplied=mode.endswith("a"),
        tags=without_orientation(tags_from(file.info)),  # libheif has turned the pixels
        unkept=(*unkept, *["the other images"] * (len(file) > 1)),
    )


def _check_complete(path: Path) -> None:
    """libheif leaves the tiles blank that a file lacks, so its boxes must end where it does."""
    with path.open("rb") as file:
        position, size = 0, file.seek(0, 2)
        while position + 8 <= size:
            file.seek(position)
            length, kind, long_length = struct.unpack(">I4sQ", file.read(16).ljust(16))
            position += max((long_length if length == 1 else length) or size - position, 8)
            if position > size and kind in (b"mdat", b"meta"):  # phones append other data
                raise ValueError("the file is cut short")
