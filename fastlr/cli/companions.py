"""The files that can accompany a result: the removed noise, the impulse mask and a preview."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fastlr.io.layout import parts
from fastlr.io.orientation import upright
from fastlr.io.picture import Array, Picture, Tags, single_image
from fastlr.io.writing import write_picture


def write_with_companions(
    path: Path,
    result: Picture,
    slabs: Iterator[Array],
    companions: dict[str, Path],
    source: Picture,
    impulse_masks: Iterator[Array],
) -> None:
    """Write the denoised `slabs` of `source`, then each companion by its kind."""
    middle = tuple(side // 2 for side in source.outer_shape)
    shown = []
    with tempfile.TemporaryFile(dir=path.parent) as spool:

        def observed() -> Iterator[Array]:
            for index, slab in zip(np.ndindex(source.outer_shape), slabs, strict=True):
                if "removed" in companions:
                    np.save(spool, np.asarray(slab))
                if "preview" in companions and index == middle:
                    shown.append(slab)
                yield slab

        write_picture(path, result, observed())
        if "removed" in companions:
            spool.seek(0)
            dtype = np.result_type(source.dtype, result.dtype, np.float32)
            removed = (_difference(slab, np.load(spool), dtype) for slab in source.slabs())
            write_picture(companions["removed"], _plain(source, dtype), removed)
    if "impulses" in companions:
        write_picture(companions["impulses"], _plain(source, np.uint8), impulse_masks)
    if "preview" in companions:
        from fastlr.io.preview import write_preview

        before, after = (_shown_frame(source, slab) for slab in (source.read(middle), *shown))
        write_preview(companions["preview"], before, after, source.colour)


def _difference(before: Array, after: Array, dtype: np.dtype[Any]) -> Array:
    with np.errstate(invalid="ignore"):  # infinity less itself
        return np.asarray(np.subtract(np.asarray(before), after, dtype=dtype))


def _plain(picture: Picture, dtype: Any) -> Picture:
    """The same layout and pixel size, for values that are not the picture's."""
    tags = Tags(
        dpi=picture.tags.dpi, orientation=picture.tags.orientation, spacing=picture.tags.spacing
    )
    colour = "rgb" if picture.colour == "rgb" else "grey"
    return Picture(picture.shape, np.dtype(dtype), picture.axes, picture.read, colour, tags=tags)


def _shown_frame(picture: Picture, slab: Array) -> Array:
    frames = parts(picture, slab)
    frame = frames[tuple(side // 2 for side in frames.shape[:-3])]
    alone = single_image(frame.shape, frame.dtype, lambda: frame)
    return upright(replace(alone, tags=picture.tags)).read(())
