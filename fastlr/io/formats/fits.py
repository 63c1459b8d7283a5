"""FITS, through astropy. The header and the other extensions are kept."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from fastlr.io.access import unzipped
from fastlr.io.checked_file import checked_file
from fastlr.io.picture import (
    Array,
    Index,
    Picture,
    Tags,
    UnsuitableFile,
    can_hold,
    choose_image,
    gather,
    unlabelled_axes,
)
from fastlr.io.scaling import Scaling

_STORED_TYPES = {8: "u1", 16: "i2", 32: "i4", 64: "i8", -32: "f4", -64: "f8"}
_MOSAICS = ("RGGB", "BGGR", "GRBG", "GBRG")


@dataclass(frozen=True)
class _Details:
    units: Any  # every header and data unit of the open file
    number: int
    scaling: Scaling


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    options = {"do_not_scale_image_data": True, "memmap": False}
    with unzipped(path) as file, fits.open(file, **options) as units:
        number = _chosen_unit(units, select)
        unit = units[number]
        header = unit.header
        if len(unit.shape) == 2 and str(header.get("BAYERPAT", "")).strip() in _MOSAICS:
            raise UnsuitableFile("it is a raw colour mosaic (BAYERPAT); demosaic it first")
        stored = np.dtype(_STORED_TYPES[header["BITPIX"]])
        blank = header.get("BLANK")
        blank = blank if stored.kind != "f" and can_hold(stored, blank) else None
        scaling = Scaling(stored, header.get("BSCALE", 1), header.get("BZERO", 0), blank)

        def read_slab(index: Index) -> Array:
            return scaling.decode(unit.section[index] if index else unit.data)

        yield Picture(
            unit.shape,
            scaling.physical,
            unlabelled_axes(len(unit.shape)),
            read_slab,
            nodata=scaling.nodata,
            tags=Tags(comment=header.tostring("\n", padding=False)),
            details=_Details(units, number, scaling),
            native=("the other extensions",) if len(units) > 1 else (),
        )


def _chosen_unit(units: Any, select: str | None) -> int:
    """An image is known by its name, else by name and version, and always by its number."""
    names = [(unit.name, f"{unit.name},{unit.ver}", str(n)) for n, unit in enumerate(units)]
    images: dict[str, int] = {}
    aliases: dict[str, str] = {}
    for number, unit in enumerate(units):
        if unit.is_image and len(unit.shape) >= 2:
            own = names[number] if unit.name else names[number][-1:]
            unique = [name for name in own if sum(name in others for others in names) == 1]
            images[name := (unique or own[-1:])[0]] = number
            aliases |= dict.fromkeys([*unique, str(number)], name)
    wanted = select and ",".join(part.strip() for part in select.upper().strip("[]").split(","))
    return images[choose_image(list(images), wanted and aliases.get(wanted, wanted))]


def write(path: Path, picture: Picture, slabs: Iterator[Array]) -> None:
    values = gather(slabs, picture.outer_shape)
    if picture.details is None:
        unit = fits.PrimaryHDU(np.ascontiguousarray(values))
        if picture.nodata is not None and picture.dtype.kind != "f":
            unit.header["BLANK"] = int(picture.nodata) - unit.header.get("BZERO", 0)
        units = fits.HDUList([unit])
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
