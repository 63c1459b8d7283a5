"""A before-and-after picture, with a zoomed crop of each."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from fastlr.io.picture import Array

_PANEL = 512
_CROP = 128
_GAP = 8
_CAPTION = 24
_FRAME_COLOUR = (255, 200, 0)


def write_preview(
    path: Path,
    before: Array,
    after: Array,
    colour: str = "grey",
    captions: tuple[str, str] = ("Before", "After"),
) -> None:
    """Draw two frames of shape (rows, columns, channels) with the same contrast."""
    rows, columns = after.shape[:2]
    step = -(-max(rows, columns) // _PANEL)  # skipping pixels, unlike averaging, keeps the noise
    levels = _display_range(before.dtype, after[::step, ::step], colour)
    side = min(_CROP, rows, columns)
    overview = _shown(after[::step, ::step], levels, colour)
    top, left = (
        int(np.clip(step * centre - side // 2, 0, length - side))
        for centre, length in zip(_busiest(overview, side // step), (rows, columns), strict=True)
    )
    scale = _PANEL / max(rows, columns)
    size = max(round(columns * scale), 1), max(round(rows * scale), 1)
    sheet = Image.new("RGB", (2 * _PANEL + _GAP, _CAPTION + size[1] + _GAP + _PANEL), "white")
    draw = ImageDraw.Draw(sheet)
    for x, frame, caption in zip((0, _PANEL + _GAP), (before, after), captions, strict=True):
        whole = _shown(frame[::step, ::step], levels, colour).resize(size, Image.Resampling.NEAREST)
        box = [scale * edge for edge in (left, top, left + side, top + side)]
        ImageDraw.Draw(whole).rectangle(box, outline=_FRAME_COLOUR)
        crop = _shown(frame[top : top + side, left : left + side], levels, colour)
        sheet.paste(whole, (x + (_PANEL - size[0]) // 2, _CAPTION))
        sheet.paste(
            crop.resize((_PANEL, _PANEL), Image.Resampling.NEAREST), (x, sheet.height - _PANEL)
        )
        draw.text((x + 4, 3), caption, "black", font_size=16)
    sheet.save(path, compress_level=3)


def _display_range(dtype: np.dtype, frame: Array, colour: str) -> tuple[float, float]:
    if dtype == np.uint8 and colour in ("rgb", "cmyk"):
        return 0, 255
    values = np.ma.masked_invalid(frame).compressed()
    low, high = np.percentile(values, [0.2, 99.8]) if values.size else (0, 1)
    return (low, high) if high > low else (low - 1, low + 1)


def _shown(frame: Array, levels: tuple[float, float], colour: str) -> Image.Image:
    low, high = levels[::-1] if colour == "negative" else levels
    scaled = np.nan_to_num((np.asarray(frame, float) - low) / (high - low)).clip(0, 1)
    mode = "CMYK" if colour == "cmyk" else "RGB" if frame.shape[2] >= 3 else "L"
    pixels = np.rint(255 * scaled[..., : len(mode)]).astype(np.uint8)
    return Image.frombytes(mode, frame.shape[1::-1], pixels.tobytes()).convert("RGB")


def _busiest(overview: Image.Image, side: int) -> tuple[int, int]:
    """The centre of the square of `side` pixels with the most detail."""
    grey = np.asarray(overview.convert("L"), float)
    detail = sum(np.abs(grey - np.roll(grey, 1, axis)) for axis in (0, 1)) ** 0.5
    side = max(side // 2, 1)
    cells = np.asarray(Image.fromarray(np.float32(detail)).reduce(side))
    row, column = np.unravel_index(cells.argmax(), cells.shape)
    return int(row) * side + side // 2, int(column) * side + side // 2
