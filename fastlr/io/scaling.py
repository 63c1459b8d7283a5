"""Values that are stored as scaled integers, as in FITS, NIfTI and DICOM."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlr.common.errors import warn
from fastlr.io.picture import Array, marked

_OVERSHOOT = 0.05  # of the range: what denoising may add at an edge, and is clipped in silence


@dataclass(frozen=True)
class Scaling:
    """A physical value is ``zero + scale * stored``, and a stored `blank` is missing.

    The libraries' own scaling does not lead back to the stored integers: astropy decodes 16 bits
    to float32 and wraps what it encodes out of range, and nibabel chooses a new slope.
    """

    stored: np.dtype[Any]
    scale: float = 1
    zero: float = 0
    blank: int | None = None
    bits: int | None = None  # in use, if not all

    @property
    def physical(self) -> np.dtype[Any]:
        if self._is_shifted:
            return np.dtype(f"{'u' if self.stored.kind == 'i' else 'i'}{self.stored.itemsize}")
        return self.stored if (self.scale, self.zero) == (1, 0) else np.dtype(np.float64)

    @property
    def nodata(self) -> int | None:
        """The physical value of missing pixels, unless that is NaN."""
        is_integer = self.blank is not None and self.physical.kind != "f"
        return int(self.blank or 0) + int(self.zero) if is_integer else None

    def decode(self, stored: Array) -> Array:
        values = stored = stored.astype(self.stored, copy=False)
        if self._is_shifted:
            values = _flip_top_bit(stored, self.physical)
        elif (self.scale, self.zero) != (1, 0):
            values = stored * np.float64(self.scale) + self.zero
        if self.blank is None:
            return values
        if values.dtype.kind == "f":
            return np.where(stored == self.blank, np.nan, values)
        return np.ma.masked_array(values, stored == self.blank)

    def encode(self, values: Array) -> Array:
        stored, missing = np.asarray(values), np.ma.getmaskarray(values)
        if stored.dtype.kind == "f" and self.stored.kind != "f":
            missing = missing | np.isnan(stored)
            stored = np.rint((np.nan_to_num(stored).astype(np.float64) - self.zero) / self.scale)
        elif self._is_shifted:
            stored = _flip_top_bit(stored, self.stored)
        elif (self.scale, self.zero) != (1, 0):
            stored = (stored - self.zero) / self.scale
        if self.stored.kind != "f":
            limits = np.iinfo(self.stored)
            spare = limits.bits - (self.bits or limits.bits)
            low, high = limits.min >> spare, limits.max >> spare
            margin, known = _OVERSHOOT * (high - low), stored[~missing]
            if known.size and (known.min() < low - margin or known.max() > high + margin):
                warn("values far outside the range of the file's stored integers were clipped")
            stored = stored.clip(low, high)
        stored = stored.astype(self.stored, copy=False)
        return stored if self.blank is None else marked(stored, missing, self.blank)

    @property
    def _is_shifted(self) -> bool:
        """Whether `zero` only stands for the other signedness, as in unsigned 16-bit FITS."""
        half = 2 ** (8 * self.stored.itemsize - 1)
        return self.scale == 1 and self.zero == {"i": half, "u": -half}.get(self.stored.kind)


def _flip_top_bit(values: Array, dtype: np.dtype[Any]) -> Array:
    flipped: Array = values.view(f"u{dtype.itemsize}") ^ (1 << (8 * dtype.itemsize - 1))
    return flipped.view(dtype)
