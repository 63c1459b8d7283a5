"""An open image file, whatever its format."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastlr.common.errors import ParameterError

Array = NDArray[Any]
Index = tuple[int, ...]
Read = TypeVar("Read")

MOST_VALUES_IN_MEMORY = 2_000_000_000
MOST_FRAMES = 100_000_000

_METRES = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "µm": 1e-6, "nm": 1e-9, "Å": 1e-10}
_SECONDS = {"h": 3600.0, "min": 60.0, "s": 1.0, "ms": 1e-3, "µs": 1e-6}


class UnsuitableFile(ParameterError):
    """The file is sound, but what to denoise in it is unclear or makes no sense."""


class Step(NamedTuple):
    """The distance between neighbours along an axis. The unit is empty if the file gives none."""

    size: float
    unit: str

    def to(self, unit: str) -> float | None:
        """The size in another unit, such as "µm" or "s"; None if it cannot be converted."""
        table = _METRES if unit in _METRES else _SECONDS
        return self.size * (table[self.unit] / table[unit]) if self.unit in table else None


@dataclass(frozen=True)
class Tags:
    """The metadata that can move from one format to another."""

    icc: bytes | None = None
    exif: bytes | None = None  # from its byte-order mark on
    xmp: bytes | None = None
    dpi: tuple[float, float] | None = None
    comment: str | None = None
    orientation: int = 1
    spacing: Mapping[str, Step] = field(default_factory=dict)  # by the letter of the axis
    channel_names: tuple[str, ...] = ()  # along C


@dataclass(frozen=True)
class Picture:
    """An image or a stack, whose pixels are read on demand, one slab at a time.

    A slab is one position along the axes that precede Y, X and S: usually a single frame.

    Attributes
    ----------
    axes
        A letter for each axis. Y and X span a frame, S holds channels that are denoised together,
        and C channels that each have their own noise. Others count frames; Q is unlabelled.
    read
        Returns the slab at an index: a masked array where the file marks pixels as missing.
    colour
        "grey" (any number of channels), "rgb", "cmyk", or "negative" (grey, shown inverted).
    alpha
        The positions along S that hold opacity.
    alpha_may_be_frame
        Whether the file leaves open that S is a stack of four frames.
    nodata
        The value that masked pixels have.
    peak
        The largest value allowed, where that is less than the dtype's.
    retyped
        Whether the user chose `dtype`, so that a writer must not return to the file's own.
    details
        What the writer of the same `format` needs to keep the rest of the file.
    native, unkept
        Names for what else the file holds: what `details` keeps, and what is never written.
    files
        All that it is read from.
    develop
        For a camera's mosaic: makes the picture to write, from the pixels to put in its place.
    notes
        What the user should know about the reading or conversion.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    axes: str
    read: Callable[[Index], Array]
    colour: str = "grey"
    alpha: tuple[int, ...] = ()
    premultiplied: bool = False
    from_palette: bool = False
    alpha_may_be_frame: bool = False
    nodata: float | None = None
    peak: int | None = None
    retyped: bool = False
    tags: Tags = field(default_factory=Tags)
    format: str = ""
    details: Any = None
    native: tuple[str, ...] = ()
    unkept: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    develop: "Callable[[Array], Picture] | None" = None
    notes: tuple[str, ...] = ()

    @property
    def outer_shape(self) -> tuple[int, ...]:
        """The lengths of the axes that count slabs."""
        return self.shape[: outer_axes(self.axes)]

    @property
    def frame_count(self) -> int:
        return math.prod(
            n for n, name in zip(self.shape, self.axes, strict=True) if name not in "YXS"
        )

    @property
    def sample_axis(self) -> int:
        """The position of S, counted from the end so that it also holds for a slab."""
        return self.axes.index("S") - len(self.axes)

    def length(self, axis: str) -> int:
        return self.shape[self.axes.index(axis)] if axis in self.axes else 1

    def slabs(self) -> Iterator[Array]:
        return map(self.read, np.ndindex(self.outer_shape))

    def block(self, index: Index = ()) -> Array:
        """Everything under the first few outer axes; by default, the whole picture."""
        inner = self.outer_shape[len(index) :]
        check_memory(self.shape[len(index) :])
        return gather((self.read(index + rest) for rest in np.ndindex(inner)), inner)

    def relabelled(self, axes: str) -> "Picture":
        """The same array with other names for its axes."""
        outer = len(self.outer_shape)
        if outer_axes(axes) <= outer:
            return replace(self, axes=axes, read=self.block)
        slab = remember_last(self.read)
        return replace(self, axes=axes, read=lambda index: slab(index[:outer])[index[outer:]])

    def transposed(self, order: Sequence[int]) -> "Picture":
        moved = [position for position, axis in enumerate(order) if position != axis]
        if not moved:
            return self
        shape = tuple(self.shape[axis] for axis in order)
        result = replace(self, shape=shape, axes="".join(self.axes[axis] for axis in order))
        kept = min(moved[0], len(self.outer_shape))
        inner = [axis - kept for axis in order[kept:]]
        block = remember_last(lambda index: self.block(index).transpose(inner))
        return replace(result, read=lambda index: block(index[:kept])[index[kept:]])

    def masking(self, marks: Sequence[Any]) -> "Picture":
        """With the pixels masked that have one of the file's `marks` for missing data."""
        usable = [m for m in marks if can_hold(self.dtype, m) and not math.isnan(m)]
        if not usable:
            return self
        values = np.array(usable).astype(self.dtype)

        def read(index: Index) -> Array:
            slab = self.read(index)
            return np.ma.masked_array(slab, np.isin(slab, values))

        return replace(self, read=read, nodata=values[0].item())

    def noting(self, note: str) -> "Picture":
        return replace(self, notes=(*self.notes, note))


def single_image(shape: tuple[int, ...], dtype: Any, decode: Callable[[], Array]) -> Picture:
    """A picture of one frame: grey or RGB, with alpha if its channels are even in number."""
    channels = shape[2] if len(shape) == 3 else 1
    return Picture(
        shape,
        np.dtype(dtype),
        "YXS"[: len(shape)],
        remember_last(lambda index: decode()),
        colour="rgb" if channels >= 3 else "grey",
        alpha=() if channels % 2 else (channels - 1,),
    )


def outer_axes(axes: str) -> int:
    """The number of axes that count slabs."""
    return min(axes.index(name) for name in "YXS" if name in axes)


def unlabelled_axes(dimensions: int) -> str:
    return "Q" * (dimensions - 2) + "YX"


def remember_last(read: Callable[[Any], Read]) -> Callable[[Any], Read]:
    """Cache one result, and let go of it before reading the next."""
    last: dict[Any, Read] = {}

    def cached(key: Any) -> Read:
        if key not in last:
            last.clear()
            last[key] = read(key)
        return last[key]

    return cached


def gather(slabs: Iterator[Array], outer_shape: tuple[int, ...]) -> Array:
    """Put slabs together as one array."""
    first = next(slabs)
    if math.prod(outer_shape) == 1:
        return first.reshape(outer_shape + first.shape)
    whole = np.empty((math.prod(outer_shape), *first.shape), first.dtype)
    for position, slab in enumerate(itertools.chain([first], slabs)):
        if hasattr(slab, "mask") and not hasattr(whole, "mask"):
            whole = np.ma.masked_array(whole, False)
        whole[position] = slab
    return whole.reshape(outer_shape + first.shape)


def marked(values: Array, missing: Array, blank: float) -> Array:
    """A copy in which the `missing` pixels, and no others, have the value `blank`."""
    result = np.array(values)
    if result.dtype.kind == "f":
        result[result == blank] = np.nextafter(result.dtype.type(blank), -1 if blank > 0 else 1)
    else:
        result[result == blank] = blank + (-1 if blank > 0 else 1)
    result[missing] = blank
    return result


def can_hold(dtype: np.dtype[Any], value: Any) -> bool:
    if not isinstance(value, int | float | np.integer | np.floating) or dtype.kind not in "iuf":
        return False
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return bool(np.isfinite(dtype.type(value)) == math.isfinite(value))
    return bool(np.iinfo(dtype).min <= value <= np.iinfo(dtype).max and value == int(value))


def steps(axes: str, found: Mapping[str, tuple[Any, str]]) -> dict[str, Step]:
    """The spacing of those of `axes` for which a file gives a positive size."""
    return {
        axis: Step(float(size), unit)
        for axis, (size, unit) in found.items()
        if axis in axes and size is not None and 0 < float(size) < math.inf
    }


def check_memory(shape: Sequence[int]) -> None:
    if math.prod(shape) > MOST_VALUES_IN_MEMORY:
        raise ValueError(
            f"{describe_shape(shape)} values would have to be in memory at once, and the limit is "
            f"{MOST_VALUES_IN_MEMORY:,}; if that size is real, use a dask array from Python"
        )


def describe_shape(shape: Sequence[int]) -> str:
    return "×".join(map(str, shape))


def choose_image(names: Sequence[str], select: str | None) -> str:
    """The one image of a file that may hold several."""
    if not names:
        raise UnsuitableFile("it holds no image (a numeric array of two or more dimensions)")
    if select is None and len(names) == 1:
        return names[0]
    if select is None or select not in names:
        found = "it holds several images" if select is None else f"it has no image {select!r}"
        raise UnsuitableFile(
            "{found}: pass {select} with one of {names}", found=found, names=", ".join(names)
        )
    return select
