"""One channel of a sample as patches, and which of them can tell of its noise."""

import functools
from dataclasses import dataclass

import numpy as np

from fastlr.noise.estimate.patches import (
    HIGH,
    LOW,
    MIDDLE,
    SIDE,
    TOP,
    Patches,
    around,
    band_energies,
    evenness,
    pyramid,
)
from fastlr.noise.estimate.sample import Tiles
from fastlr.noise.model import ChannelNoise
from fastlr.transforms.neighbourhoods import Floats, Mask, among, box_sum, equal_to, scaled

FEWEST_PATCHES = 4  # their upper bands then give a variance to 11%
SPIKINESS = 5  # its column in the table of patches
_FINEST = 1e-6  # of the range: what float32 and the cosine transform leave of a flat area
FINEST_STEP = 0.05  # of a step between values: less is a patch that rounding made flat
ABOVE_ROUNDING = 3  # steps between values: a clean photograph's grain has a smaller sigma
_WHOLLY = 0.999  # a share of 1, but for rounding
_DRAWN_SHARE = 1 / 3  # of a patch, in values that are drawn without noise
_SOLID_SHARE = 0.05  # of a pile, in 3×3 squares: noise gives that where 69% of it is clipped
_WHITE_SLOPE = 3.0  # low over high frequencies: white noise exceeds it in under 2% of its patches
_LEAST_OBSERVED = 0.6  # of the usual share: a patch with fewer pixels lies at the edge of a hole


@dataclass(frozen=True)
class Observation:
    """Patches at each scale, centred and in units of the channel's span.

    Attributes
    ----------
    noise
        What is known before the level is: range, step, exact values and impulses.
    usable
        For each scale, the patches that are neither holes nor drawn.
    energies
        Of the finest patches, by band.
    holes
        The share of their pixels that was filled in.
    """

    noise: ChannelNoise
    tiles: Tiles
    missing: Mask
    scales: list[Patches]
    usable: list[Mask]
    energies: Floats
    holes: float

    @classmethod
    def of(cls, noise: ChannelNoise, tiles: Tiles, missing: Mask) -> "Observation | None":
        """None if there are too few patches to measure."""
        if min(tiles.values.shape[1:]) < SIDE or tiles.values.size < FEWEST_PATCHES * SIDE * SIDE:
            return None
        scales = pyramid(scaled(tiles.values, noise.centre, noise.span), missing)
        finest, piled = scales[0], among(tiles.values, _drawn_values(noise, tiles)) & ~missing
        energies = band_energies(finest.coefficients) + least_energy(noise)
        observed = [1 - patches.shares(missing) for patches in scales]
        usual = observed[0].sum() / (np.count_nonzero(observed[0]) or 1)
        usable = [share > _LEAST_OBSERVED * usual for share in observed]

        # Borders, text and burnt-out areas are drawn in exact values. So is clipped noise, but
        # that is white.
        in_piles = [
            p.shares(piled) / np.maximum(o, 1e-3) for p, o in zip(scales, observed, strict=True)
        ]
        is_white = energies[..., LOW] + energies[..., MIDDLE] < _WHITE_SLOPE * (
            energies[..., HIGH] + energies[..., TOP]
        )
        is_drawn = (in_piles[0] > _WHOLLY) | ((in_piles[0] > _DRAWN_SHARE) & ~is_white)
        if is_drawn.any():
            usable[0] &= ~is_drawn & (
                around(is_drawn.astype(np.float32), finest.gap) < _DRAWN_SHARE
            )
        if np.count_nonzero(usable[0]) < FEWEST_PATCHES:
            return None
        most = _DRAWN_SHARE + float(in_piles[0][usable[0]].mean())
        usable[1:] = [u & (share < most) for u, share in zip(usable[1:], in_piles[1:], strict=True)]
        holes = 1 - float(observed[0][usable[0]].mean())
        return cls(noise, tiles, missing, scales, usable, energies, holes)

    @functools.cached_property
    def table(self) -> Floats:
        """For each of the finest patches, the log energy in four bands, evenness, spikiness."""
        even = evenness(self.scales[0].coefficients, self.energies)[..., HIGH : TOP + 1]
        others = np.stack([even[..., 0] + even[..., 1], self.scales[0].spikiness], axis=-1)
        return np.concatenate([np.log(self.energies[..., : TOP + 1]), others], axis=-1)

    @functools.cached_property
    def clipped_shares(self) -> Floats:
        """Of each of the finest patches, at the floor and at the ceiling."""
        ends = (end[:1] if end else () for end in (self.noise.floor, self.noise.ceiling))
        masks = (among(self.tiles.values, end) & ~self.missing for end in ends)
        shares = np.stack([self.scales[0].shares(mask) for mask in masks], axis=-1)
        return shares / np.float32(1 - self.holes)


def _drawn_values(noise: ChannelNoise, tiles: Tiles) -> list[float]:
    """The exact values, but for a clip level that only noise reaches: that has few solid areas."""
    drawn = list(noise.exact_values)
    for level, _ in filter(None, (noise.floor, noise.ceiling)):
        pile = equal_to(tiles.values, level)
        solid = np.count_nonzero(box_sum(pile.view(np.uint8)) == 9)
        if level in drawn and solid < _SOLID_SHARE * np.count_nonzero(pile):
            drawn.remove(level)
    return drawn


def least_energy(noise: ChannelNoise) -> float:
    """What is added to energies, in units of the span, before their logarithm is taken."""
    return _FINEST**2 + (FINEST_STEP * min(noise.step / noise.span, 1)) ** 2
