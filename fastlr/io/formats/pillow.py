"""JPEG, BMP, WebP and AVIF, through Pillow."""

import contextlib
import io
import re
import threading
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fastlr.io.formats.registry import format_of, format_to_write
from fastlr.io.orientation import orientation_in, upright
from fastlr.io.picture import Array, Picture, Tags, UnsuitableFile, single_image

_JPEG_OPTIONS = {"quality": 97, "subsampling": "4:4:4"}
# The starts of the JPEG segments that `Tags` holds, or that only say how the pixels are coded.
_CARRIED_SEGMENTS = (b"JFIF", b"Exif", b"http://ns.adobe.com/xap/", b"ICC_PROFILE", b"Adobe")
_SEGMENT_NAMES = {b"Photoshop": "IPTC", b"MPF": "its further pictures, such as an HDR gain map"}
_opening = threading.Lock()


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    with _opened(path) as image:
        if image.format != "MPO" and getattr(image, "is_animated", False):
            raise UnsuitableFile("it is animated; save its frames as a TIFF stack")
        mode = image.mode
        if mode == "P":
            mode = "RGB" if np.ptp(np.reshape(image.getpalette(), (-1, 3)), axis=1).any() else "L"
        channels = Image.getmodebands(mode)
        shape = (image.height, image.width, channels)[: 3 if channels > 1 else 2]
        dtype = bool if mode == "1" else np.uint8
        picture = single_image(shape, dtype, lambda: np.asarray(image.convert(mode)))
        if mode == "CMYK":
            picture = replace(picture, colour="cmyk", alpha=())
        if image.format == "AVIF":
            picture = _as_avif(picture, path.read_bytes())
        picture = replace(
            picture,
            from_palette=image.mode == "P",
            tags=tags_from(image.info),
            unkept=picture.unkept + _other_segments(getattr(image, "applist", [])),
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


def tags_from(info: Mapping[Any, Any]) -> Tags:
    exif = (info.get("exif") or b"").removeprefix(b"Exif\0\0")
    x, y = map(float, info.get("dpi", (0, 0)))
    return Tags(
        icc=info.get("icc_profile"),
        exif=exif or None,
        xmp=info.get("xmp"),
        dpi=(x, y) if x > 0 and y > 0 else None,
        comment=info.get("comment", b"").decode(errors="replace") or None,
        orientation=orientation_in(exif),
    )


def _opened(path: Path) -> Any:
    """Pillow's size limit, a global setting, is below today's cameras. Ours applies instead."""
    format = format_of(path)
    with _opening:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(path, formats=[format.name.upper()] if format else None)
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _other_segments(segments: list[tuple[str, bytes]]) -> tuple[str, ...]:
    names = (
        next(
            (n for start, n in _SEGMENT_NAMES.items() if body.startswith(start)),
            f"its {marker} segment",
        )
        for marker, body in segments
        if marker != "COM" and not body.startswith(_CARRIED_SEGMENTS)
    )
    return tuple(dict.fromkeys(names))


def _as_avif(picture: Picture, data: bytes) -> Picture:
    """Pillow cuts 10 and 12 bits to 8, and tells neither the depth nor the colour space."""
    if (space := re.search(rb"colrnclx\0(.)\0(.)", data, re.DOTALL)) and (
        space[1] not in b"\1\2" or space[2] not in b"\1\2\x0d"  # sRGB, or unspecified
    ):
        picture = replace(picture, unkept=("the colour space (nclx)",))
    settings = re.search(rb"av1C\x81.(.)", data, re.DOTALL)
    if not settings or not settings[1][0] & 0x40:  # high_bitdepth, then twelve_bit
        return picture
    import imagecodecs

    gain = 65535 / (4095 if settings[1][0] & 0x20 else 1023)

    def decode() -> Array:
        values = np.atleast_3d(imagecodecs.avif_decode(data))
        if values.shape[2] < picture.length("S"):  # Pillow may call a grey image RGB
            values = values[..., [0, 0, 0, -1][: picture.length("S")]]
        return np.rint(values * np.float32(gain)).astype(np.uint16).reshape(picture.shape)

    return replace(single_image(picture.shape, np.uint16, decode), unkept=picture.unkept)
