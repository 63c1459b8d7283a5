"""What a TIFF file says besides its pixels."""

import json
from dataclasses import dataclass, replace
from typing import Any

from tifffile import COMPRESSION, PHOTOMETRIC, RESUNIT, TIFF

from fastlr.io.orientation import valid_orientation
from fastlr.io.picture import Picture, Tags

ORIENTATION, XMP, EXIF, GPS, ICC = 274, 700, 34665, 34853, 34675
CAMERA_TAGS = (271, 272, 306, 315, 33432)  # make, model, date, artist, copyright

# The writer sets these itself, or they describe pixels that have changed.
_REWRITTEN = {254, 255, 270, 280, 281, 282, 283, 288, 289, 296, 297, 305, 320, 340, 341, 347, ICC}
_JPEG = set(range(512, 533))
# These hold file offsets or a copy of the pixels: STK, LSM, FluoView, SIS and Photoshop's layers.
_UNMOVABLE = {33628, 33629, 33630, 33631, 34412, 34361, 34362, 33560, 33471, 37724}
_GDAL_NODATA = 42113
_IFD_TYPES = (13, 18)
_LOSSLESS = ("NONE", "LZW", "ADOBE_DEFLATE", "PACKBITS", "LZMA", "ZSTD")
_PER_INCH = {RESUNIT.INCH: 1, RESUNIT.CENTIMETER: 2.54}


@dataclass(frozen=True)
class Details:
    """What is needed to write a file like the one that was read."""

    axes: str
    byteorder: Any
    bigtiff: bool
    options: dict[str, Any]  # for `TiffWriter.write`
    kind: str  # tifffile's name for the layout, such as "imagej"
    ome_image: int  # among those that have planes in this file
    was_inverted: bool
    nodata: float | None = None


def portable_tags(file: Any, page: Any) -> Tags:
    tags = page.tags
    scale = _PER_INCH.get(page.resolutionunit) if "XResolution" in tags else None
    x, y = page.resolution
    xmp = tags.valueof(XMP)
    return Tags(
        icc=page.iccprofile,
        exif=_exif(file, page) if EXIF in tags or GPS in tags else None,
        xmp=xmp.encode() if isinstance(xmp, str) else xmp and bytes(xmp),
        dpi=(x * scale, y * scale) if scale and x > 0 and y > 0 else None,
        orientation=valid_orientation(tags.valueof(ORIENTATION)),
    )


def _exif(file: Any, page: Any) -> bytes | None:
    from PIL import Image

    if file.is_bigtiff:
        return None
    stored, exif = Image.Exif(), Image.Exif()
    with open(file.filehandle.path, "rb") as handle:
        stored.load_from_fp(handle)
        exif.update({code: stored[code] for code in (ORIENTATION, *CAMERA_TAGS) if code in stored})
        exif.update({code: stored.get_ifd(code) for code in (EXIF, GPS) if code in stored})
    return exif.tobytes().removeprefix(b"Exif\0\0")


def nodata_of(page: Any) -> float | None:
    """GeoTIFF's value for pixels without data."""
    text = page.tags.valueof(_GDAL_NODATA) if page.photometric != PHOTOMETRIC.PALETTE else None
    return float(text.replace(",", ".")) if text else None


def with_details(picture: Picture, file: Any, series: Any, number: int) -> Picture:
    first = file.pages.first
    page = series.keyframe if series.keyframe.parent is file else first
    is_lossless = page.compression in [COMPRESSION[name] for name in _LOSSLESS]
    options = {
        "compression": page.compression if is_lossless else "zlib",
        "predictor": is_lossless and page.predictor > 1,
        "software": page.software.encode() or False,
        "extratags": [
            (*tag.astuple()[:4], tag.code != ORIENTATION) for tag in page.tags if _is_copied(tag)
        ],
        **_description(picture, file, series),
    }
    if "XResolution" in page.tags and all(page.resolution):
        options |= {"resolution": _resolution(page), "resolutionunit": page.resolutionunit}
    if page.colormap is not None and not picture.from_palette:
        options["colormap"] = page.colormap
    details = Details(
        picture.axes,
        file.byteorder,
        file.is_bigtiff,
        options,
        series.kind,
        ome_image=number,
        nodata=nodata_of(page),
        was_inverted=page.photometric == PHOTOMETRIC.MINISWHITE
        and "PhotometricInterpretation" in page.tags
        and picture.colour == "grey"
        and page.bitspersample == 8 * picture.dtype.itemsize,
    )
    name = {"imagej": "the ImageJ metadata", "ome": "the OME metadata"}.get(series.kind)
    name = name or ("the description" if options.get("description") else "")
    if any(code in page.tags for code in _UNMOVABLE):
        picture = picture.noting("its maker's private metadata cannot be written again")
    if file.is_ome and series.kind != "ome":
        picture = picture.noting("its OME metadata describes other files, and is not written")
    return replace(picture, details=details, native_metadata=name)


def _is_copied(tag: Any) -> bool:
    skipped = _REWRITTEN | _JPEG | _UNMOVABLE | TIFF.TAG_FILTERED
    return tag.code not in skipped and tag.dtype not in _IFD_TYPES


def _resolution(page: Any) -> tuple[Any, Any]:
    """The stored fractions, which floats would round."""
    x = page.tags.valueof("XResolution")
    return x, page.tags.valueof("YResolution", x)


def _description(picture: Picture, file: Any, series: Any) -> dict[str, Any]:
    if series.kind == "ome":
        return {"description": file.ome_metadata, "metadata": None}
    page = series.keyframe
    texts = [tag.astuple()[3] for tag in page.tags.getall("ImageDescription", [])]
    texts = [text.rstrip(b"\0") for text in texts]
    if series.kind == "imagej" and not picture.from_palette:
        return {"description": page.imagej_description.encode(), "metadata": None}
    layouts = (b'{"shape":', b"shape=", b"ImageJ=")
    text = next((t for t in texts if not t.startswith(layouts) and not t.endswith(b"OME>")), None)
    metadata: Any = None if picture.frame_count == 1 and series.kind != "shaped" else {}
    if metadata is not None and picture.axes.strip("QYXS"):
        metadata["axes"] = picture.axes
    if series.kind == "shaped" and page.shaped_description.startswith("{"):
        stored = json.loads(page.shaped_description)
        metadata = {
            key: value for key, value in stored.items() if key not in ("shape", "truncated")
        }
        if len(metadata.get("axes", picture.axes)) != len(picture.axes):
            metadata["axes"] = picture.axes
    return {"description": text, "metadata": metadata}
