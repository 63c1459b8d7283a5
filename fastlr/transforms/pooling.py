"""Means of stabilised planes, in units of their own noise, and back.

A few photons cannot be stabilised: their noise stays under 1, and some of what they tell is lost.
Many can, so they are pooled as they were counted, and stabilised anew.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fastlr.noise.model import ChannelNoise
from fastlr.transforms.neighbourhoods import Floats
from fastlr.transforms.stabiliser import Stabiliser

EVEN_NOISE = ChannelNoise(1.0)


class Pooling:
    """For (frame, channel, row, column), stabilised for each channel's noise.

    `variance` is the share of the noise's variance that a mean keeps.

    Attributes
    ----------
    noises
        What the means are stabilised for.
    """

    def __init__(self, noises: Sequence[ChannelNoise], variance: float) -> None:
        self._unit = np.float32(variance**0.5)
        # Without a span, no noise is too faint for it.
        self.noises = [replace(noise.scaled(variance**0.5), span=0.0) for noise in noises]
        self._stabilisers = [
            (Stabiliser(single), Stabiliser(pooled))
            for single, pooled in zip(noises, self.noises, strict=True)
        ]

    def forward(self, planes: Floats, average: Callable[[Floats], Floats]) -> Floats:
        means = [
            pooled.stable(average(single.linear(own)) / self._unit)
            for own, (single, pooled) in zip(planes.swapaxes(0, 1), self._stabilisers, strict=True)
        ]
        return np.stack(means, axis=1)

    def inverse(self, means: Floats) -> Floats:
        """Restored `means`, as a method would restore single planes."""
        planes = [
            single.mean_of(pooled.level_of(own) * self._unit)
            for own, (single, pooled) in zip(means.swapaxes(0, 1), self._stabilisers, strict=True)
        ]
        return np.stack(planes, axis=1)
