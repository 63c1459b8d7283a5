"""What a TIFF file says besides its pixels."""

import json
from dataclasses import dataclass, replace
from typing import Any

from tifffile import COMPRESSION, PHOTOMETRIC, RESUNIT, TIFF

from fastlr.io.formats.ome import OmeImage
from fastlr.io.orientation import valid_orientation
from fastlr.io.picture import Picture, Step, Tags, steps

ORIENTATION, XMP, EXIF, GPS, ICC, GDAL_NODATA = 274, 700, 34665, 34853, 34675, 42113
CAMERA_TAGS = (271, 272, 306, 315, 33432)  # make, model, date, artist, copyright

# The writer sets these itself, or they describe pixels that have changed.
_REWRITTEN = {254, 255, 270, 280, 281, 282, 283, 288, 289, 296, 297, 305, 320, 340, 341, 347, ICC}
_REWRITTEN |= {EXIF, GPS, *range(512, 533), *TIFF.TAG_FILTERED}  # 512 to 532 are JPEG's
# These hold file offsets or a copy of the pixels: STK, LSM, FluoView, SIS and Photoshop's layers.
_UNMOVABLE = {33628, 33629, 33630, 33631, 34412, 34361, 34362, 33560, 33471, 37724}
_DESCRIPTION, _FIRST_PRIVATE = 270, 32768
_LONG_TYPES, _IFD_TYPES = (4, 16), (13, 18)
_IMAGEJ_UNITS = {"um": "µm", "micron": "µm", "microns": "µm", "\\u00B5m": "µm", "sec": "s"}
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
    ome: OmeImage | None = None
    mask: Any = None  # the page that hides some pixels
    was_inverted: bool = False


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
    text = page.tags.valueof(GDAL_NODATA) if page.photometric != PHOTOMETRIC.PALETTE else None
    return float(text.replace(",", ".")) if text else None


def names_axes(page: Any) -> bool:
    """Whether tifffile was told what the axes are."""
    return "axes" in _shaped_metadata(page)


def with_details(picture: Picture, file: Any, series: Any, number: int, mask: Any) -> Picture:
    """`number` counts the images that have planes in this file. `mask` is a page, or None."""
    first = file.pages.first
    page = series.keyframe if series.keyframe.parent is file else first
    ome = OmeImage(file.ome_metadata, file.filename, number) if series.kind == "ome" else None
    spacing, names = (
        ome.calibration(picture.axes) if ome else _calibration(picture.axes, file, page)
    )
    picture = replace(picture, tags=replace(picture.tags, spacing=spacing, channel_names=names))
    is_lossless = page.compression in [COMPRESSION[name] for name in _LOSSLESS]
    others = [tag for tag in page.tags if tag.code not in _REWRITTEN]
    copied = [tag for tag in others if not _is_pointer(tag)]
    options = {
        "compression": page.compression if is_lossless else "zlib",
        "predictor": is_lossless and page.predictor > 1,
        "software": page.software.encode() or False,
        "extratags": [(*tag.astuple()[:4], tag.code != ORIENTATION) for tag in copied],
        **_description(picture, series),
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
        ome,
        mask,
        was_inverted=page.photometric == PHOTOMETRIC.MINISWHITE
        and "PhotometricInterpretation" in page.tags
        and picture.colour == "grey"
        and page.bitspersample == 8 * picture.dtype.itemsize,
    )
    portable = {ORIENTATION, XMP, GDAL_NODATA, *(CAMERA_TAGS if picture.tags.exif else ())}
    own_notes = set(_shaped_metadata(page)) - {
        "shape",
        "axes",
        "truncated",
        *portable_notes(picture.tags),
    }
    native = {
        "the ImageJ metadata": series.kind == "imagej",
        "the OME metadata": ome,
        "the description": series.kind != "imagej" and (options.get("description") or own_notes),
        "the colour table": "colormap" in options,
        "the mask of missing pixels": mask is not None,
    } | {f"its {tag.name} tag": tag.code not in portable for tag in copied}
    unkept = {
        "EXIF": file.is_bigtiff and (EXIF in page.tags or GPS in page.tags),
        "OME metadata that describes other files": file.is_ome and not ome,
        "the tags of its later pages": _has_tags_for_each_page(series),
    } | {f"its {tag.name} tag": _is_pointer(tag) for tag in others}
    return replace(
        picture,
        details=details,
        native=tuple(name for name, is_there in native.items() if is_there),
        unkept=tuple(name for name, is_there in unkept.items() if is_there),
    )


def portable_notes(tags: Tags) -> dict[str, Any]:
    """What plain TIFF has no tag for, as entries of tifffile's description."""
    notes = {"axis_spacing": dict(tags.spacing), "channel_names": tags.channel_names}
    return {key: value for key, value in notes.items() if value}


def _calibration(axes: str, file: Any, page: Any) -> tuple[dict[str, Step], tuple[str, ...]]:
    """The spacing and the channels' names, as given by LSM, ImageJ or `portable_notes`."""
    if file.is_lsm:
        info = file.lsm_metadata
        found = {axis: (1e6 * info[f"VoxelSize{axis}"], "µm") for axis in "XYZ"}
        names = (info.get("ChannelColors") or {}).get("ColorNames", ())
        return steps(axes, found | {"T": (info.get("TimeIntervall"), "s")}), tuple(names)
    if file.is_imagej:
        info, found = file.imagej_metadata, {}
        if (unit := info.get("unit", "pixel")) not in ("pixel", "pixels"):
            sizes = [*(1 / count if count else 0 for count in page.resolution), info.get("spacing")]
            units = unit, info.get("yunit", unit), info.get("zunit", unit)
            found = {
                a: (s, _IMAGEJ_UNITS.get(u, u)) for a, s, u in zip("XYZ", sizes, units, strict=True)
            }
        unit = info.get("tunit", "s")
        return steps(
            axes, found | {"T": (info.get("finterval"), _IMAGEJ_UNITS.get(unit, unit))}
        ), ()
    notes = _shaped_metadata(page)
    try:
        return steps(axes, notes.get("axis_spacing", {})), tuple(notes.get("channel_names", ()))
    except (TypeError, ValueError, AttributeError):  # someone else's entries of the same names
        return {}, ()


def _shaped_metadata(page: Any) -> dict[str, Any]:
    text = page.shaped_description or ""
    return dict(json.loads(text)) if text.startswith("{") else {}


def _is_pointer(tag: Any) -> bool:
    """Whether it may be an offset into the old file, as a private tag of one long integer may."""
    is_long = tag.code >= _FIRST_PRIVATE and tag.dtype in _LONG_TYPES and tag.count == 1
    return is_long or tag.code in _UNMOVABLE or tag.dtype in _IFD_TYPES


def _has_tags_for_each_page(series: Any) -> bool:
    """Whether the second page says anything that the first does not, such as its time."""
    second = series[1] if len(series) > 1 and not series.is_truncated else None
    if second is None or second.parent is not series.parent or getattr(second, "is_virtual", False):
        return False
    first, skipped = series.keyframe.tags, _REWRITTEN - {_DESCRIPTION}
    return any(
        tag.code not in first or tag.astuple()[3] != first[tag.code].astuple()[3]
        for tag in second.aspage().tags
        if tag.code not in skipped and not str(tag.value).startswith(('{"shape":', "ImageJ="))
    )


def _resolution(page: Any) -> tuple[Any, Any]:
    """The stored fractions, which floats would round."""
    x = page.tags.valueof("XResolution")
    return x, page.tags.valueof("YResolution", x)


def _description(picture: Picture, series: Any) -> dict[str, Any]:
    if series.kind == "ome":
        return {"metadata": None}
    page = series.keyframe
    texts = [tag.astuple()[3] for tag in page.tags.getall("ImageDescription", [])]
    texts = [text.rstrip(b"\0") for text in texts]
    if series.kind == "imagej" and not picture.from_palette:
        return {"description": page.imagej_description.encode(), "metadata": None}
    layouts = (b'{"shape":', b"shape=", b"ImageJ=")
    text = next((t for t in texts if not t.startswith(layouts) and not t.endswith(b"OME>")), None)
    stored = {k: v for k, v in _shaped_metadata(page).items() if k not in ("shape", "truncated")}
    metadata = portable_notes(picture.tags) | stored
    is_labelled = series.kind != "shaped" and picture.axes.strip("QYXS")
    if is_labelled or len(metadata.get("axes", picture.axes)) != len(picture.axes):
        metadata["axes"] = picture.axes
    is_bare = picture.frame_count == 1 and series.kind != "shaped" and not metadata
    return {"description": text, "metadata": None if is_bare else metadata}
