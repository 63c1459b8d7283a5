"""Mapping a channel to units in which its noise is 1 at every level, and back without bias."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlr.noise.model import ChannelNoise
from fastlr.transforms.broken_line import BrokenLine
from fastlr.transforms.clipping import clipped_mean, unclipped
from fastlr.transforms.flux import (
    losses,
    lost_means,
    lost_medians,
    shared_out,
    with_flashes,
    with_source_flux,
)
from fastlr.transforms.neighbourhoods import LARGEST, Floats, Mask, scaled, working_dtype

_KNOTS = 96  # of the table between the curve's ends
_BEYOND = np.geomspace(0.1, 4 * LARGEST, 140)  # and past them, in their distance


class Stabiliser:
    """The transform for one channel; ``is_plain`` leaves it at centring and scaling."""

    def __init__(self, noise: ChannelNoise, is_plain: bool = False) -> None:
        self.noise, self.is_plain = noise, is_plain
        self.is_curved = bool(noise.curve) and not is_plain
        is_clean = noise.sigma <= noise.span * 2 / LARGEST
        self.unit = (noise.span / 255 if is_clean else noise.sigma) or 1.0
        self.sigma = noise.sigma / self.unit
        if self.is_curved:
            self._tabulate()

    def forward(self, values: NDArray[Any]) -> Floats:
        return self.stable(scaled(values, self.noise.centre, self.unit))

    def stable(self, pixels: Floats) -> Floats:
        """`forward` for pixels that are centred and scaled already."""
        if not self.is_curved:
            return pixels
        stable = self._to_stable(pixels)
        return stable.clip(-LARGEST, LARGEST, out=stable)

    def linear(self, stable: Floats) -> Floats:
        """The inverse of `stable`, for noisy pixels."""
        return self._from_stable(stable) if self.is_curved else stable

    def mean_of(self, levels: Floats) -> Floats:
        """The mean of `stable` under the noise."""
        return self._to_expected(levels) if self.is_curved else levels

    def level_of(self, means: Floats) -> Floats:
        """The inverse of `mean_of`."""
        return self._from_expected(means) if self.is_curved else means

    def expected(self, values: NDArray[Any]) -> Floats:
        """The mean of `forward` under the noise, for clean `values`: what `inverse` undoes."""
        pixels = scaled(values, self.noise.centre, self.unit)
        if self.is_plain:
            return pixels
        if not self.noise.is_developed:
            pixels = clipped_mean(pixels, self.noise, self.unit, self.variance(pixels) + 1e-3)
        return self.mean_of(pixels)

    def inverse(
        self,
        restored: Floats,
        pixels: Floats,
        values: NDArray[Any],
        missing: Mask | None,
        shares: Floats | None = None,
    ) -> NDArray[Any]:
        """The image's levels for what a method `restored` from ``pixels = forward(values)``.

        Joined frames have `shares` of the light that was lost, which come from their `losses`.
        """
        if not self.is_plain and self.sigma == 1:
            restored, pixels = self._unbiased(restored, pixels, values, missing, shares)
        # Adding the change to the input keeps the digits that float32 cannot hold.
        dtype = working_dtype(values.dtype, self.unit)
        with np.errstate(over="ignore", invalid="ignore"):
            result = np.multiply(restored - pixels, self.unit, dtype=dtype)
            result += values
            if missing is not None:
                filled = np.multiply(restored, self.unit, dtype=dtype) + self.noise.centre
                result = np.where(missing, filled, result)
        return result

    def _unbiased(
        self,
        restored: Floats,
        pixels: Floats,
        values: NDArray[Any],
        missing: Mask | None,
        shares: Floats | None,
    ) -> tuple[Floats, Floats]:
        """`restored` and `pixels` on a linear scale, with the light that the method lost."""
        noise = self.noise
        if noise.is_developed:
            if self.is_curved:
                pixels = scaled(values, noise.centre, self.unit)
                restored = self._from_expected(restored)
            sigmas = np.sqrt(self.variance(restored) + 1e-3, dtype=np.float32)
            return restored + lost_medians(restored, pixels, missing, sigmas), pixels
        is_skewed = noise.curve or noise.floor or noise.ceiling or noise.sigma < 3 * noise.step
        if is_skewed and shares is None:
            restored = restored + lost_means(restored, pixels, missing)
        if not self.is_curved:
            restored = with_source_flux(restored, pixels, missing, restored)
            return unclipped(restored, noise, self.unit), pixels
        linear, pixels, variance = self._on_linear_scale(
            restored, values, missing, shares is not None
        )
        if shares is None:
            linear += lost_means(linear, pixels, missing, variance)
        else:
            linear += shared_out(shares, linear.shape, variance)
        return unclipped(linear, noise, self.unit, variance), pixels

    @property
    def has_losses(self) -> bool:
        return self.is_curved and self.sigma == 1 and not self.noise.is_developed

    def losses(self, restored: Floats, values: NDArray[Any], missing: Mask | None) -> Floats:
        """The light that each region lacks, if the stabiliser `has_losses`."""
        linear, pixels, variance = self._on_linear_scale(restored, values, missing, True)
        return losses(linear, pixels, missing, variance)

    def _on_linear_scale(
        self, restored: Floats, values: NDArray[Any], missing: Mask | None, is_joined: bool
    ) -> tuple[Floats, Floats, Floats]:
        """`restored`, the `values`, and their variance."""
        pixels = scaled(values, self.noise.centre, self.unit)
        linear = with_source_flux(self._from_expected(restored), pixels, missing, restored)
        variance = self.variance(linear).astype(np.float32, copy=False) + np.float32(1e-3)
        if is_joined:
            linear = with_flashes(linear, pixels, missing, variance, self.noise.gain / self.unit)
        return linear, pixels, variance

    def variance(self, levels: NDArray[Any]) -> NDArray[Any]:
        """The noise's variance at centred and scaled `levels`, in the same units."""
        if not self.noise.curve:
            return np.full(np.shape(levels), self.sigma**2)
        knots, sigmas = np.transpose(self.noise.curve)
        knots, variances = (knots - self.noise.centre) / self.unit, (sigmas / self.unit) ** 2
        if self.noise.gain:
            dark, slope = int(variances.argmin()), self.noise.gain / self.unit
            return np.maximum((levels - float(knots[dark])) * slope, 0) + float(variances[dark])
        return np.asarray(np.interp(levels, knots, variances))

    def _tabulate(self) -> None:
        """Anscombe's transform for any variance curve, and the mean that it gives each level."""
        # The table starts at the quieter end of the curve, so the values' sign does not matter.
        ends = sorted((self.noise.curve[0], self.noise.curve[-1]), key=lambda knot: knot[1])
        first, last = ((level - self.noise.centre) / self.unit for level, _ in ends)
        width = math.copysign(max(abs(last - first), 1.0), last - first)
        inside = np.linspace(0, 1, _KNOTS) ** 2
        levels = first + width * np.concatenate([-_BEYOND[::7][::-1], inside, 1 + _BEYOND])
        middles = (levels[1:] + levels[:-1]) / 2
        slope = np.maximum(np.diff(self.variance(levels)) / np.abs(np.diff(levels)), 0)
        is_before = (middles - first) * width < 0
        slope[is_before] = slope[~is_before][0]
        steps = np.diff(levels) / np.sqrt(self.variance(middles) + 3 / 8 * slope**2 + 1e-8)
        stable, skew = np.concatenate([[0], np.cumsum(steps)]), np.append(slope, slope[-1])
        if width < 0:
            levels, stable, skew = levels[::-1], stable[::-1], -skew[::-1]
        stable -= np.interp(0, levels, stable)

        # Two values with the mean, variance and skew of the noise stand in for all of it.
        gap = np.sqrt(skew**2 + 4 * self.variance(levels)) + 1e-12
        below, above = (np.interp(levels + (skew + g) / 2, levels, stable) for g in (-gap, gap))
        expected = below + (above - below) * (gap - skew) / (2 * gap)
        expected = np.maximum.accumulate(expected)
        usual = np.searchsorted(levels, np.sort([first - width / 2, first + 2 * width]))
        self._to_stable, self._from_stable, self._to_expected, self._from_expected = (
            BrokenLine(knots, heights, tuple(knots[usual]))
            for knots, heights in (
                (levels, stable),
                (stable, levels),
                (levels, expected),
                (expected, levels),
            )
        )
