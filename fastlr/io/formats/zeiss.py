"""Zeiss's CZI, through czifile. Each scene is an image, whose tiles are put together."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import czifile
import numpy as np

from fastlr.io.picture import Array, Index, Picture, Tags, choose_image, steps

_LETTERS = {"T": "T", "Z": "Z", "C": "C", "H": "P", "R": "A"}  # phases and angles, as OME has them


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    with czifile.CziFile(str(path)) as file:
        names, scenes = file.axes, defaultdict(list)
        for tile in file.filtered_subblock_directory:
            if not tile.pyramid_type:
                scenes[str(tile.start[names.index("S")]) if "S" in names else "0"].append(tile)
        tiles = scenes[choose_image(sorted(scenes, key=int), select)]
        starts = np.array([tile.start for tile in tiles])
        corner = starts.min(axis=0)
        extent = (starts + [tile.shape for tile in tiles]).max(axis=0) - corner
        outer = [a for a, name in enumerate(names) if name not in "YX0" and extent[a] > 1]
        inner = [names.index(name) for name in "YX0" if name != "0" or extent[-1] > 1]
        axes = "".join(_LETTERS.get(names[a], "Q") for a in outer) + "YXS"[: len(inner)]
        shape = tuple(int(extent[a]) for a in outer + inner)
        planes = defaultdict(list)
        for tile, start in zip(tiles, starts - corner, strict=True):
            for within in np.ndindex(*(tile.shape[a] for a in outer)):
                planes[tuple(start[outer] + within)].append((tile, within, start[inner]))

        def read_slab(index: Index) -> Array:
            if index not in planes:
                raise ValueError(f"its plane at {axes[: len(index)]} = {index} is missing")
            slab = np.ma.masked_array(np.zeros(shape[len(outer) :], file.dtype), True)
            for tile, within, start in planes[index]:
                values = np.moveaxis(tile.data_segment().data(), outer + inner, range(len(axes)))
                values = values.reshape(values.shape[: len(axes)])[within]
                slab[tuple(map(slice, start, start + values.shape))] = values
            return slab if slab.mask.any() else slab.data  # masked where no tile lies

        yield Picture(
            shape,
            file.dtype,
            axes,
            read_slab,
            colour="rgb" if "S" in axes else "grey",
            alpha=(3,) if extent[-1] == 4 else (),
            tags=_tags(ElementTree.fromstring(file.metadata() or "<none/>"), axes),
            unkept=("Zeiss's acquisition settings", *["the other scenes"] * (len(scenes) > 1)),
        )


def _tags(root: Any, axes: str) -> Tags:
    distances = root.iterfind("Metadata/Scaling/Items/Distance")
    found: dict[str, Any] = {
        d.get("Id"): (1e6 * float(d.findtext("Value") or 0), "µm") for d in distances
    }
    dimensions = "Metadata/Information/Image/Dimensions"
    found["T"] = root.findtext(f"{dimensions}/T/Positions/Interval/Increment") or None, "s"
    names = tuple(c.get("Name", "") for c in root.iterfind(f"{dimensions}/Channels/Channel"))
    return Tags(spacing=steps(axes, found), channel_names=names if any(names) else ())
