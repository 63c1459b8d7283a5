"""From a TIFF's stored samples to the values that they stand for."""

from dataclasses import replace
from typing import Any

import numpy as np
from tifffile import PHOTOMETRIC

from fastlr.io.picture import Array, Picture

# How often a false-colour table may run between black and white: a rainbow does so 3 or 4 times
# in each primary, and the palette of a quantised photograph dozens of times.
_MOST_SWINGS = 8


def as_it_looks(picture: Picture, page: Any) -> Picture:
    """Apply a palette, widen samples of under 8 bits, and turn MinIsWhite positive."""
    stored = picture.read
    if page.photometric == PHOTOMETRIC.PALETTE and not _is_display_table(page):
        return _through_palette(picture, page.colormap)
    if picture.dtype.kind != "u" or not isinstance(page.bitspersample, int):
        return picture
    peak = 2**page.bitspersample - 1
    if picture.colour == "negative" and not picture.alpha:
        picture = replace(picture, colour="grey", read=lambda index: peak - stored(index))
    if peak < 255:
        levels, narrow = np.rint(np.linspace(0, 255, peak + 1)).astype(np.uint8), picture.read
        return replace(picture, read=lambda index: levels[narrow(index)])
    return picture if peak == np.iinfo(picture.dtype).max else replace(picture, peak=peak)


def _through_palette(picture: Picture, table: Array) -> Picture:
    if "S" in picture.axes:
        raise ValueError("it has both a palette and extra samples; convert it to RGBA")
    high, low = np.divmod(table.T, 256)
    is_narrow = picture.dtype.itemsize == 1 or not low.any() or np.array_equal(high, low)
    colours = (high if high.any() else low).astype(np.uint8) if is_narrow else table.T
    if (table == table[0]).all():
        colours, shown = colours[:, 0], picture
    else:
        shown = replace(picture, shape=(*picture.shape, 3), axes=picture.axes + "S", colour="rgb")
    return replace(
        shown,
        dtype=colours.dtype,
        read=lambda index: colours[picture.read(index).astype(np.uint16)],
        from_palette=True,
    )


def _is_display_table(page: Any) -> bool:
    """Whether the values are measurements, which the palette only shows."""
    file = page.parent
    if file.is_ome or file.is_lsm:
        return True
    if page.bitspersample < 8:
        return False
    table = page.colormap[:, 1:-1].astype(np.int64)  # the ends may mark clipping, as in HiLo
    steps = np.diff(table)
    if (table == table[0]).all() and (steps >= 0).all() and table[0, -1] > table[0, 0]:
        return True
    is_smooth = np.abs(steps).sum(axis=1).max() <= _MOST_SWINGS * table.max()
    is_padded = not table[:, len(steps[0]) // 2 :].any()  # a short palette, filled up with black
    return bool((file.is_imagej or page.bitspersample > 8) and is_smooth and not is_padded)
