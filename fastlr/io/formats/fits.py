"""FITS, through astropy. The header and the other extensions are kept."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from fastlr.io.checked_file import checked_file
from fastlr.io.picture import (
    Array,
    Index,
    Picture,
    Tags,
    UnsuitableFile,
    choose_image,
    gather,
    marked,
    unlabelled_axes,
)

_STORED_TYPES = {8: "u1", 16: "i2", 32: "i4", 64: "i8", -32: "f4", -64: "f8"}
_MOSAICS = ("RGGB", "BGGR", "GRBG", "GBRG")


@dataclass(frozen=True)
class _Details:
    units: Any  # every header and data unit of the open file
    number: int
    scaling: "_Scaling"


@dataclass(frozen=True)
class _Scaling:
    """A physical value is ``zero + scale * stored``."""

    stored: np.dtype[Any]
    scale: float
    zero: float
    blank: int | None

    @property
    def is_shifted(self) -> bool:
        """Whether `zero` only stands for the other signedness, as in unsigned 16-bit data."""
        half = 2 ** (8 * self.stored.itemsize - 1)
        return self.scale == 1 and self.zero == {"i": half, "u": -half}.get(self.stored.kind)

    @property
    def physical(self) -> np.dtype[Any]:
        if self.is_shifted:
            return np.dtype(f"{'u' if self.stored.kind == 'i' else 'i'}{self.stored.itemsize}")
        return self.stored if (self.scale, self.zero) == (1, 0) else np.dtype(np.float64)

    def decode(self, stored: Array) -> Array:
        values = stored = stored.astype(self.stored)
        if self.is_shifted:
            values = _flip_top_bit(stored, self.physical)
        elif (self.scale, self.zero) != (1, 0):
            values = stored * np.float64(self.scale) + self.zero
        return values if self.blank is None else np.ma.masked_array(values, stored == self.blank)

    def encode(self, values: Array) -> Array:
        stored = np.asarray(values)
        if self.is_shifted:
            stored = _flip_top_bit(stored, self.stored)
        elif (self.scale, self.zero) != (1, 0):
            stored = (stored - self.zero) / self.scale
            if self.stored.kind != "f":
                limits = np.iinfo(self.stored)
                stored = np.rint(stored).clip(limits.min, limits.max)
            stored = stored.astype(self.stored)
        return (
            stored if self.blank is None else marked(stored, np.ma.getmaskarray(values), self.blank)
        )


def _flip_top_bit(values: Array, dtype: np.dtype[Any]) -> Array:
    flipped: Array = values.view(f"u{dtype.itemsize}") ^ (1 << (8 * dtype.itemsize - 1))
    return flipped.view(dtype)


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    with fits.open(path, do_not_scale_image_data=True, memmap=False) as units:
        names = [unit.name for unit in units]
        images = {
            name if name and names.count(name) == 1 else str(number): number
            for number, (name, unit) in enumerate(zip(names, units, strict=True))
            if unit.is_image and len(unit.shape) >= 2
        }
        by_number = {str(number): name for name, number in images.items()}
        number = images[
            choose_image(list(images), select and by_number.get(select, select.upper()))
        ]
        unit = units[number]
        header = unit.header
        if len(unit.shape) == 2 and str(header.get("BAYERPAT", "")).strip() in _MOSAICS:
            raise UnsuitableFile("it is a raw colour mosaic (BAYERPAT); demosaic it first")
        stored = np.dtype(_STORED_TYPES[header["BITPIX"]])
        blank = header.get("BLANK") if stored.kind != "f" else None
        if blank is not None and not np.iinfo(stored).min <= int(blank) <= np.iinfo(stored).max:
            blank = None
        scaling = _Scaling(stored, header.get("BSCALE", 1), header.get("BZERO", 0), blank)

        def read_slab(index: Index) -> Array:
            return scaling.decode(unit.section[index] if index else unit.data)

        yield Picture(
            unit.shape,
            scaling.physical,
            unlabelled_axes(len(unit.shape)),
            read_slab,
            tags=Tags(comment=header.tostring("\n", padding=False)),
            details=_Details(units, number, scaling),
            native_metadata="the other extensions" if len(units) > 1 else "",
        )


def write(path: Path, picture: Picture, slabs: Iterator[Array]) -> None:
    values = gather(slabs, picture.outer_shape)
    if picture.details is None:
        units = fits.HDUList([fits.PrimaryHDU(np.ascontiguousarray(values))])
    else:
        units = _with_values(picture, values)
    with checked_file(path) as file:
        units.writeto(file, output_verify="ignore")


def _with_values(picture: Picture, values: Array) -> Any:
    """The units of the file that was read, with its image replaced."""
    units, number, scaling = picture.details.units, picture.details.number, picture.details.scaling
    header = units[number].header
    is_scaled = not picture.retyped
    stored = scaling.encode(values) if is_scaled else np.ma.filled(values, np.nan)
    unit = (fits.ImageHDU if number else fits.PrimaryHDU)(
        np.ascontiguousarray(stored), header, do_not_scale_image_data=True
    )
    for key in ("BSCALE", "BZERO", "BLANK"):
        if not is_scaled:
            unit.header.remove(key, ignore_missing=True)
        elif key in header:
            unit.header[key] = header[key], header.comments[key]
    finite = np.ma.masked_invalid(values) if "DATAMIN" in header or "DATAMAX" in header else None
    for key, extreme in [("DATAMIN", np.ma.min), ("DATAMAX", np.ma.max)]:
        if key in header and finite is not None and finite.count():
            unit.header[key] = extreme(finite).item()
    unit.header.add_history("Processed with fastlr")
    all_units = fits.HDUList([*units[:number], unit, *units[number + 1 :]])
    if "EXTEND" in header:  # astropy drops it, and puts it back without its comment
        unit.header.set(
            "EXTEND", header["EXTEND"], header.comments["EXTEND"], after=f"NAXIS{values.ndim}"
        )
    if "CHECKSUM" in header or "DATASUM" in header:
        unit.add_checksum()
    return all_units
