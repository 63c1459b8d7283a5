"""Leica's LIF, through liffile."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import liffile
import numpy as np

from fastlr.io.picture import Array, Index, Picture, Tags, choose_image, steps

# Emission wavelengths and the tiles of a mosaic, as OME has them.
_LETTERS = {"T": "T", "Z": "Z", "C": "C", "A": "A", "λ": "E", "M": "R"}


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    with liffile.LifFile(path) as file:
        found = [image for image in file.images if not image.is_flim and image.ndim > 1]
        counts = Counter(image.path for image in found)
        images = {
            i.path if counts[i.path] == 1 else f"{i.path} #{n}": i for n, i in enumerate(found)
        }
        image: Any = images[choose_image(list(images), select)]
        inner = image.frames.frame_dims
        outer = [name for name in image.dims if name not in inner]
        # The frame is what was scanned, even if that is an XZ section or a line over time.
        letters = [*(_LETTERS.get(name, "Q") for name in outer), *"YXS"[: len(inner)]]
        axes, coordinates = "".join(letters), image.coords

        def read_slab(index: Index) -> Array:
            return np.asarray(image.frame(**dict(zip(outer, index, strict=True))))

        spacing = {}
        for letter, name in zip(letters, (*outer, *inner), strict=True):
            if name in "XYZT" and len(places := coordinates.get(name, ())) > 1:
                size = abs(places[-1] - places[0]) / (len(places) - 1)
                spacing[letter] = (size, "s") if name == "T" else (1e6 * size, "µm")
        channels = image.xml_element.findall("Data/Image/ImageDescription/Channels/*")
        names = tuple(channel.get("LUTName", "") for channel in channels if "C" in axes)
        yield Picture(
            tuple(image.sizes[name] for name in (*outer, *inner)),
            image.dtype,
            axes,
            read_slab,
            colour="rgb" if "S" in axes else "grey",
            tags=Tags(spacing=steps(axes, spacing), channel_names=names if any(names) else ()),
            unkept=("Leica's acquisition settings", *["the other images"] * (len(images) > 1)),
        )
