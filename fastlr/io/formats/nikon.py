"""Nikon's ND2, through nd2."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nd2
import numpy as np

from fastlr.io.picture import Array, Index, Picture, Tags, remember_last, steps

_LETTERS = {"P": "R", "U": "Q"}  # stage positions are OME's tiles


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    with path.open("rb") as handle, nd2.ND2File(handle) as file:
        sizes = dict(file.sizes)
        axes = "".join(_LETTERS.get(name, name) for name in sizes)
        loops = [length for name, length in sizes.items() if name not in "CYXS"]

        @remember_last
        def channels(place: Index) -> Array:
            number = int(np.ravel_multi_index(place, loops)) if loops else 0
            return np.array(file.read_frame(number)).reshape(file.shape[len(loops) :])

        def read_slab(index: Index) -> Array:
            return channels(index[: len(loops)])[index[len(loops) :]]

        yield Picture(
            file.shape,
            file.dtype,
            axes,
            # Nikon stores colours as blue, green, red.
            (lambda index: read_slab(index)[..., ::-1]) if "S" in axes else read_slab,
            colour="rgb" if "S" in axes else "grey",
            tags=_tags(file, axes),
            unkept=("Nikon's acquisition settings",),
        )


def _tags(file: Any, axes: str) -> Tags:
    channels = file.metadata.channels or []
    calibrated = channels[0].volume.axesCalibrated if channels else [False] * 3
    sizes = zip("XYZ", file.voxel_size(), calibrated, strict=True)
    found = {axis: (size, "µm") for axis, size, is_calibrated in sizes if is_calibrated}
    for loop in file.experiment:
        if loop.type == "TimeLoop":
            found["T"] = loop.parameters.periodMs, "ms"
    names = tuple(channel.channel.name for channel in channels)
    return Tags(spacing=steps(axes, found), channel_names=names)
