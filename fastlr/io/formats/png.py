"""PNG. Pixels go through libpng, as Pillow would cut 48-bit colour to 24; chunks are copied."""

import contextlib
import io
import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import PngImagePlugin

from fastlr.io.orientation import orientation_in
from fastlr.io.picture import Array, Picture, Tags, UnsuitableFile, single_image

Chunk = tuple[bytes, bytes]

_SIGNATURE_END, _HEADER_END = 8, 33
_CHUNK_FRAME = 12  # its length, kind and checksum
_PALETTE = 3
_CHANNELS = {0: 1, 2: 3, _PALETTE: 3, 4: 2, 6: 4}
# Not marked safe to copy, yet still true of the denoised pixels.
_STILL_TRUE = (b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP", b"mDCV", b"pCAL", b"sCAL")
_XMP = b"XML:com.adobe.xmp\0"
_INCHES_PER_METRE = 1 / 0.0254
_LARGEST_TAG = 1 << 26
_COMPRESSION = 3  # a few percent larger than level 6, in a third of the time


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    data = path.read_bytes()
    if not imagecodecs.png_check(data):
        raise ValueError("it does not start as a PNG file does")
    chunks = list(_chunks(data))
    kinds = {kind for kind, _ in chunks}
    if b"acTL" in kinds:
        raise UnsuitableFile("it is animated; save its frames as a TIFF stack")
    width, height, bits, colour_type = struct.unpack_from(">IIBB", chunks[0][1])
    channels = _CHANNELS[colour_type] + (b"tRNS" in kinds and colour_type <= _PALETTE)
    palette = np.frombuffer(dict(chunks).get(b"PLTE", b""), np.uint8).reshape(-1, 3)
    is_grey = colour_type == _PALETTE and b"iCCP" not in kinds and not np.ptp(palette, axis=1).any()
    channels -= 2 * is_grey
    shape = (height, width, channels) if channels > 1 else (height, width)
    dtype = (
        np.uint16
        if bits == 16
        else bool
        if (bits, colour_type, channels) == (1, 0, 1)
        else np.uint8
    )

    def decode() -> Array:
        pixels = imagecodecs.png_decode(data).astype(dtype, copy=False)
        return np.asarray(pixels[..., 2:].reshape(shape) if is_grey else pixels)

    metadata = [chunk for chunk in chunks if chunk[0][:1].islower() and chunk[0] != b"tRNS"]
    kept = [chunk for chunk in metadata if chunk[0][3:].islower() or chunk[0] in _STILL_TRUE]
    yield replace(
        single_image(shape, dtype, decode),
        tags=_tags(kept),
        details=kept,
        native=_named(chunk for chunk in kept if not _is_portable(*chunk)),
        unkept=_named(chunk for chunk in metadata if chunk not in kept),
    )


def write(path: Path, picture: Picture, slabs: Iterator[Array]) -> None:
    shape = picture.length("Y"), picture.length("X"), picture.length("S")
    pixels = np.ascontiguousarray(next(slabs)).reshape(shape)
    data = memoryview(imagecodecs.png_encode(pixels, level=_COMPRESSION))
    with path.open("wb") as file:
        file.write(data[:_HEADER_END])
        for kind, body in picture.details or _tag_chunks(picture.tags):
            PngImagePlugin.putchunk(file, kind, body)
        file.write(data[_HEADER_END:])


def _chunks(data: bytes) -> Iterator[Chunk]:
    """Every chunk but the pixels'. A wrong checksum is an error."""
    file, kind = io.BytesIO(data), b""
    file.seek(_SIGNATURE_END)
    stream = PngImagePlugin.ChunkStream(file)
    while kind != b"IEND":
        if file.tell() + _CHUNK_FRAME > len(data):
            raise ValueError("the file is cut short")
        kind, _, length = stream.read()
        body = file.read(length)
        stream.crc(kind, body)
        if kind != b"IDAT":
            yield kind, body


def _is_portable(kind: bytes, body: bytes) -> bool:
    """Whether `_tags` takes it."""
    is_resolution = kind == b"pHYs" and body[8:] == b"\1"
    return (
        is_resolution or kind in (b"iCCP", b"eXIf") or (kind == b"iTXt" and body.startswith(_XMP))
    )


def _named(chunks: Iterable[Chunk]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(f"its {kind.decode()} chunk" for kind, _ in chunks))


def _tags(chunks: list[Chunk]) -> Tags:
    tags = Tags()
    for kind, body in chunks:
        if kind == b"iCCP":
            tags = replace(tags, icc=_inflate(body.partition(b"\0")[2][1:]))
        elif kind == b"eXIf":
            exif = body.removeprefix(b"Exif\0\0")
            tags = replace(tags, exif=exif, orientation=orientation_in(exif))
        elif kind == b"iTXt" and body.startswith(_XMP):
            text = body[len(_XMP) + 2 :].split(b"\0", 2)[2]
            tags = replace(tags, xmp=_inflate(text) if body[len(_XMP)] else text)
        elif kind == b"pHYs" and body[8:] == b"\1":
            x, y = struct.unpack_from(">II", body)
            tags = replace(tags, dpi=(x / _INCHES_PER_METRE, y / _INCHES_PER_METRE))
    return tags


def _inflate(data: bytes) -> bytes:
    return zlib.decompressobj().decompress(data, _LARGEST_TAG)


def _tag_chunks(tags: Tags) -> Iterator[Chunk]:
    if tags.icc:
        yield b"iCCP", b"ICC profile\0\0" + zlib.compress(tags.icc)
    if tags.exif:
        yield b"eXIf", tags.exif
    if tags.xmp:
        yield b"iTXt", _XMP + b"\0\0\0\0" + tags.xmp
    if tags.comment:
        yield b"iTXt", b"Comment\0\0\0\0\0" + tags.comment.replace("\0", "").encode()
    if tags.dpi:
        yield b"pHYs", struct.pack(">IIB", *(round(d * _INCHES_PER_METRE) for d in tags.dpi), 1)
