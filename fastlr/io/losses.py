"""What was read and will not be written.

Readers only declare what they found, and formats what they hold, so no writer can forget a note.
"""

from fastlr.io.formats.registry import Format
from fastlr.io.picture import Picture

_TAG_NAMES = {
    "icc": "the ICC profile",
    "exif": "EXIF",
    "xmp": "XMP",
    "dpi": "the resolution",
    "comment": "the comment or header",
    "spacing": "the spacing of the pixels",
    "channel_names": "the channels' names",
}


def noting_losses(picture: Picture, format: Format) -> Picture:
    """With a note of what `format` leaves behind. `details` must be None unless it can use them."""
    lost = list(picture.unkept)
    if picture.details is None:
        held = format.holds.split()
        portable = [name for word, name in _portable(picture).items() if word not in held]
        lost = [*portable, *picture.native, *lost]
    return picture.noting(f"not carried into {format.name}: {', '.join(lost)}") if lost else picture


def _portable(picture: Picture) -> dict[str, str]:
    found = {tag: name for tag, name in _TAG_NAMES.items() if getattr(picture.tags, tag)}
    if picture.peak is not None and not picture.develop:
        found["peak"] = f"that white is {picture.peak}"
    if picture.nodata is not None and picture.dtype.kind != "f":  # floats get NaN
        found["nodata"] = f"that pixels of {picture.nodata:g} are missing"
    if picture.colour == "negative":
        found["negative"] = "the mark that low values are white"
    return found
