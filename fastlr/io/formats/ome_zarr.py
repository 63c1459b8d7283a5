"""The pyramids of OME-Zarr: what their attributes say, and how a coarser level is made."""

import itertools
import math
import posixpath
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlr.common.arrays import saturated
from fastlr.io.picture import Array, Index, Tags, steps

_TYPES = {"channel": "c", "time": "t"}
_UNITS = {
    "angstrom": "Å", "nanometer": "nm", "micrometer": "µm", "millimeter": "mm", "centimeter": "cm",
    "meter": "m", "microsecond": "µs", "millisecond": "ms", "second": "s", "minute": "min",
    "hour": "h",
}  # fmt: skip


@dataclass(frozen=True)
class Pyramid:
    """One entry of a group's "multiscales"."""

    group: str
    entry: Mapping[str, Any]
    display: Mapping[str, Any]  # the group's "omero"

    @property
    def levels(self) -> list[str]:
        return [posixpath.join(self.group, level["path"]) for level in self.entry["datasets"]]

    def axis_names(self, dimensions: int) -> list[str]:
        axes = self.entry.get("axes", "tczyx"[-dimensions:])
        return [a if isinstance(a, str) else _TYPES.get(a.get("type"), a["name"]) for a in axes]

    def tags(self, axes: str) -> Tags:
        owners = self.entry["datasets"][0], self.entry
        moves = (move for owner in owners for move in owner.get("coordinateTransformations", []))
        scales = [move["scale"] for move in moves if len(move.get("scale", ())) == len(axes)]
        units = [
            a.get("unit", "") if isinstance(a, dict) else "" for a in self.entry.get("axes", [])
        ]
        found = {
            letter: (math.prod(sizes), _UNITS.get(unit, unit))
            for letter, unit, *sizes in zip(axes, units, *scales, strict=False)
            if letter in "XYZT" and sizes and (unit or math.prod(sizes) != 1)
        }
        names = tuple(str(channel.get("label", "")) for channel in self.display.get("channels", []))
        return Tags(spacing=steps(axes, found), channel_names=names if any(names) else ())


def pyramids(members: Mapping[str, Any]) -> dict[str, Pyramid]:
    """Those of the images among a store's members, by the path of their finest level."""
    found = []
    for name, member in members.items():
        attributes = member.attrs.get("ome", member.attrs)
        if "labels" not in name.split("/"):
            display = attributes.get("omero", {})
            found += [Pyramid(name, entry, display) for entry in attributes.get("multiscales", [])]
    return {pyramid.levels[0]: pyramid for pyramid in found}


def reduced(
    read: Callable[[Index], Array], finer: Any, shape: tuple[int, ...], outer: int
) -> Iterator[Array]:
    """The slabs of a level of this `shape`, as the means over blocks of the `finer` level."""
    edges = [_edges(old, new) for old, new in zip(finer.shape, shape, strict=True)]
    for index in np.ndindex(shape[:outer]):
        spans = [range(*own[i : i + 2]) for own, i in zip(edges, index, strict=False)]
        total: Any = sum(read(place).astype(np.float64) for place in itertools.product(*spans))
        total /= math.prod(map(len, spans))
        for axis, own in enumerate(edges[outer:]):
            lines = np.moveaxis(total, axis, -1)[..., : own[-1]]
            total = np.moveaxis(np.add.reduceat(lines, own[:-1], -1) / np.diff(own), -1, axis)
        yield saturated(total, finer.dtype)


def _edges(old: int, new: int) -> Array:
    """The bounds of the blocks: of a whole factor if one fits, with the last cut or dropped."""
    if new > old:
        raise ValueError("the levels of its pyramid do not get smaller")
    factors = (
        f for f in (round(old / new), old // new, -(-old // new)) if new in (old // f, -(-old // f))
    )
    factor = next(factors, None)
    counts = np.arange(new + 1)
    return np.minimum(counts * factor, old) if factor else counts * old // new
