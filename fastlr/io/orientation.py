"""The EXIF orientation: which way up the stored pixels are shown."""

import contextlib
import re
import struct
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from fastlr.io.picture import Array, Index, Picture, Tags

_ORIENTATION = 274


def load_exif(data: bytes) -> Any:
    """Pillow's view of EXIF. Like viewers, it takes what it can from a damaged block."""
    from PIL import Image

    exif = Image.Exif()
    with contextlib.suppress(SyntaxError, ValueError, struct.error), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exif.load(data)
    return exif


def orientation_in(exif: bytes) -> int:
    return valid_orientation(load_exif(exif).get(_ORIENTATION)) if exif else 1


def valid_orientation(value: object) -> int:
    return int(value) if isinstance(value, int) and 1 <= value <= 8 else 1


def upright(picture: Picture) -> Picture:
    """Turn the pixels as a viewer would, and drop the orientation from the metadata."""
    tags = picture.tags
    if tags.orientation == 1:
        return picture
    swaps = tags.orientation >= 5
    tags = replace(
        without_orientation(tags), dpi=tags.dpi[::-1] if tags.dpi and swaps else tags.dpi
    )
    outer = len(picture.outer_shape)
    y, x = picture.axes.index("Y"), picture.axes.index("X")
    flipped = {1: (), 2: (x,), 3: (y, x), 0: (y,)}[picture.tags.orientation % 4]
    shape = list(picture.shape)
    if swaps:
        shape[y], shape[x] = shape[x], shape[y]

    def read(index: Index) -> Array:
        slab = picture.read(index)
        slab = slab.swapaxes(y - outer, x - outer) if swaps else slab
        return np.flip(slab, tuple(axis - outer for axis in flipped))

    return replace(picture, shape=tuple(shape), read=read, tags=tags)


def without_orientation(tags: Tags) -> Tags:
    """The tags of pixels that have been turned upright."""
    return replace(
        tags,
        exif=tags.exif and _reset_exif(tags.exif),
        xmp=tags.xmp and re.sub(rb"(tiff:Orientation(?:=.|>))\d", rb"\g<1>1", tags.xmp),
        orientation=1,
    )


def _reset_exif(exif: bytes) -> bytes:
    """Edited in place, because maker notes hold offsets that encoding it again would break."""
    order, entries = _first_directory(exif)
    edited = bytearray(exif)
    if _ORIENTATION in entries:
        struct.pack_into(f"{order}H", edited, entries[_ORIENTATION], 1)
        link = max(entries.values()) + 4  # to the thumbnail, which would now lie on its side
        edited[link : link + 4] = bytes(4)
    return bytes(edited)


def _first_directory(exif: bytes) -> tuple[str, dict[int, int]]:
    """The byte order, and where each tag's value is, which Pillow does not tell."""
    order = "<" if exif.startswith(b"II") else ">"
    try:
        [start] = struct.unpack_from(f"{order}I", exif, 4)
        [count] = struct.unpack_from(f"{order}H", exif, start)
        places = range(start + 2, start + 2 + 12 * count, 12)
        return order, {struct.unpack_from(f"{order}H10x", exif, at)[0]: at + 8 for at in places}
    except struct.error:
        return order, {}
