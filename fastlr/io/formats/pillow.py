"""JPEG and BMP, through Pillow."""

import contextlib
import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import BmpImagePlugin, Image, JpegImagePlugin

from fastlr.io.formats.registry import BMP, format_named, format_of_content, format_to_write
from fastlr.io.orientation import orientation_in, upright
from fastlr.io.picture import Array, Picture, Tags, single_image

_JPEG_OPTIONS = {"quality": 97, "subsampling": "4:4:4"}


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    # Not `Image.open`, whose size limit, a global setting, is below today's cameras.
    is_bmp = (format_of_content(path) or format_named(path)) is BMP
    with (BmpImagePlugin.BmpImageFile if is_bmp else JpegImagePlugin.JpegImageFile)(path) as image:
        mode = "RGB" if image.mode == "P" else image.mode
        channels = Image.getmodebands(mode)
        shape = (image.height, image.width, channels)[: 3 if channels > 1 else 2]
        dtype = bool if mode == "1" else np.uint8
        picture = single_image(shape, dtype, lambda: np.asarray(image.convert(mode)))
        if mode == "CMYK":
            picture = replace(picture, colour="cmyk", alpha=())
        picture = replace(
            picture,
            from_palette=image.mode == "P",
            tags=_tags(image.info),
            native_metadata="IPTC" if "photoshop" in image.info else "",
        )
        yield upright(picture)  # the result is usually a PNG, whose orientation many viewers ignore


def write(path: Path, picture: Picture, slabs: Iterator[Array]) -> None:
    mode = {1: "L", 3: "RGB", 4: "CMYK"}[picture.length("S")]
    image = Image.frombytes(mode, (picture.length("X"), picture.length("Y")), next(slabs).tobytes())
    tags = picture.tags
    options: dict[str, Any] = {
        "icc_profile": tags.icc,
        "exif": tags.exif and b"Exif\0\0" + tags.exif,
        "xmp": tags.xmp,
        "dpi": tags.dpi,
        "comment": tags.comment,
    }
    options = {name: value for name, value in options.items() if value} | _JPEG_OPTIONS
    encoded = io.BytesIO()  # writing to a file itself, Pillow overlooks a short last write
    image.save(encoded, format_to_write(path).name, **options)
    path.write_bytes(encoded.getvalue())


def _tags(info: dict[Any, Any]) -> Tags:
    exif = info.get("exif", b"").removeprefix(b"Exif\0\0")
    x, y = map(float, info.get("dpi", (0, 0)))
    return Tags(
        icc=info.get("icc_profile"),
        exif=exif or None,
        xmp=info.get("xmp"),
        dpi=(x, y) if x > 0 and y > 0 else None,
        comment=info.get("comment", b"").decode(errors="replace") or None,
        orientation=orientation_in(exif),
    )
