"""One channel of one frame of a block, on its way to a method and back."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlr.common.arrays import saturated
from fastlr.common.errors import ParameterError
from fastlr.noise.impulses.salt import drawn_areas
from fastlr.noise.impulses.search import impulses_in
from fastlr.noise.model import ChannelNoise
from fastlr.pipeline.window import Block, native
from fastlr.transforms.field import Evener, on_grid, smoothed_map
from fastlr.transforms.neighbourhoods import Floats, Mask, among, is_blank
from fastlr.transforms.pooling import EVEN_NOISE
from fastlr.transforms.rounding import dithered
from fastlr.transforms.stabiliser import Stabiliser


class Plane:
    """A plane in units of its noise. `is_plain` asks for centring and scaling alone.

    Attributes
    ----------
    pixels
        What the method gets.
    impulses, missing
        The impulses, and with them all other pixels that the method fills in.
    """

    def __init__(
        self, block: Block, place: tuple[int, int], noise: ChannelNoise, is_plain: bool = False
    ) -> None:
        values, bad, sigmas = block.layers.each(lambda layer: layer[place])
        self._values, self._corner = native(values), block.corner
        unknown = ~np.isfinite(self._values)
        if noise.fill_values:
            unknown |= among(self._values, noise.fill_values)
        void = unknown if bad is None else unknown | bad
        self._unchanged = unknown if bad is None else unknown & ~bad
        if is_blank(self._values):  # among exposed frames
            self._unchanged = self._unchanged | ~void

        self.stabiliser = Stabiliser(noise)
        self._stable = self.stabiliser.forward(self._values)
        deviations = _deviations(block, noise, sigmas, void, self.stabiliser.unit)
        self._evener = None if deviations is None else Evener(self._stable, void, deviations)
        self.pixels = self._evened(self._stable)
        self.impulses = impulses_in(self._values, self.pixels, void, self.stabiliser, block.corner)
        self.missing = void | self.impulses
        if noise.is_mosaic and (burnt := [v for v in noise.fill_values if v > noise.centre]):
            # Colours burn out one by one, and their level tells more than a guess at them would.
            self.missing &= ~(among(self._values, burnt) & self._unchanged)
        if sigmas is not None:
            self._unchanged = self._unchanged | ((sigmas == 0) & ~self.missing)
        if is_plain:
            self.stabiliser = Stabiliser(noise, is_plain=True)
            self._stable = self.stabiliser.forward(self._values)
            self._evener = None if sigmas is None else self._evener
            self.pixels = self._evened(self._stable)
        elif noise.exact_values:
            drawn = drawn_areas(self._values, self.impulses, noise)
            self._unchanged = self._unchanged | (drawn & ~void)

    @property
    def is_displayed(self) -> bool:
        """Whether the values are for a screen, rather than a detector's own."""
        return self._values.itemsize == 1 or self.stabiliser.noise.is_developed

    @property
    def counting_noise(self) -> ChannelNoise:
        """The noise, if it is of photons and `pixels` are merely stabilised for it."""
        noise = self.stabiliser.noise
        is_counted = noise.gain and self.stabiliser.is_curved and not noise.is_mosaic
        return noise if is_counted and not self._evener else EVEN_NOISE

    def alike(self, values: NDArray[Any]) -> Floats:
        """The mean of `pixels` over many exposures, if `values` are the clean ones."""
        return self._evened(self.stabiliser.expected(native(values)))

    def _evened(self, stable: Floats) -> Floats:
        return self._evener.forward(stable) if self._evener else stable

    def losses(self, restored: Floats) -> Floats:
        return self.stabiliser.losses(self._unevened(restored), self._values, self._holes)

    def _unevened(self, restored: Floats) -> Floats:
        return self._evener.inverse(restored) if self._evener else restored

    @property
    def _holes(self) -> Mask | None:
        return self.missing if self.missing.any() else None

    def finished(
        self, restored: Floats, shares: Floats | None, grain: float, dtype: np.dtype[Any]
    ) -> NDArray[Any]:
        """The method's result in the image's units, with `grain` of the removed noise put back."""
        values, stable = self._values, self._unevened(restored)
        levels = self.stabiliser.inverse(stable, self._stable, values, self._holes, shares)
        if grain:
            with np.errstate(all="ignore"):  # what is missing may be infinite
                levels = np.where(self.missing, levels, (1 - grain) * levels + grain * values)
        if dtype.kind != "f":
            levels = dithered(levels, self.stabiliser, self._corner)
        result = saturated(levels, dtype)
        unchanged = self._unchanged
        if values.dtype.itemsize == 8 and dtype == values.dtype != np.float64:
            unchanged = unchanged | (levels == values)  # float64 rounds the largest integers
        if unchanged.any():
            result[unchanged] = _converted(values[unchanged], dtype)
        return result


def _deviations(
    block: Block, noise: ChannelNoise, sigmas: Any, void: Mask, unit: float
) -> Floats | None:
    """The noise at each pixel in units of `unit`, if it depends on the place."""
    if sigmas is not None:
        return smoothed_map(sigmas, void, unit)
    if not noise.field:
        return None
    sides = zip(block.corner, block.layers.values.shape[2:], block.frame_size, strict=True)
    return on_grid(
        noise.field, *((start + np.arange(n) + 0.5) / whole for start, n, whole in sides)
    )


def _converted(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    if values.dtype == dtype:
        return values
    if dtype.kind != "f" and not np.isfinite(values).all():
        raise ParameterError(
            "{dtype:{kind}} cannot hold the image's NaN or infinity: pass a float type, or a "
            "{mask} of those pixels to fill them in",
            kind=dtype.name,
        )
    return np.where(np.isfinite(values), saturated(values.astype(float), dtype), values)
