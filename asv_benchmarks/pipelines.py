"""Whole calls of the public functions: time, peak memory, error and thread scaling."""

import timeit
from typing import Any

import numpy as np

import fastlr

from .inputs import SIGMA, clean, noisy

CHOICES = (
    *(
        f"{method} {preset}"
        for method in ("osc", "bigamp")
        for preset in ("fast", "balanced", "best", "paper")
    ),
    *(f"{method} paper" for method in ("wnnm", "nnm", "admm", "mc-bigamp")),
)


class Methods:
    params, param_names = CHOICES, ("choice",)

    def setup(self, choice: str) -> None:
        self.options: dict[str, Any] = dict(zip(("method", "preset"), choice.split(), strict=True))
        self.noisy = noisy(128, 0.1)
        fastlr.denoise(self.noisy[:32, :32], SIGMA, **self.options)

    def time_denoise(self, choice: str) -> None:
        fastlr.denoise(self.noisy, SIGMA, **self.options)

    def track_error(self, choice: str) -> float:
        """Root mean square, in grey levels."""
        result = fastlr.denoise(self.noisy, SIGMA, **self.options)
        return float(np.sqrt(np.mean((result - clean(128)) ** 2)))


class Default:
    def setup(self) -> None:
        self.grey, self.mixed = noisy(512), noisy(512, 0.3)
        self.colour = np.stack([self.grey, self.grey[::-1], self.grey.T], axis=-1)
        self.stack = self.grey.reshape(8, 64, 8, 64).swapaxes(1, 2)
        fastlr.denoise(self.mixed[:64, :64])

    def time_grey(self) -> None:
        fastlr.denoise(self.grey, SIGMA)

    def time_blind_with_impulses(self) -> None:
        fastlr.denoise(self.mixed)

    def time_colour(self) -> None:
        fastlr.denoise(self.colour, SIGMA, channel_axis=-1)

    def time_stack_of_small_frames(self) -> None:
        fastlr.denoise(self.stack, SIGMA, joint_axis=None)

    def time_estimate_noise(self) -> None:
        fastlr.estimate_noise(self.mixed)

    def track_time_share_with_all_threads(self) -> float:
        """Of the time with one thread: ideally one over the number of cores."""
        every, one = (
            min(
                timeit.repeat(
                    lambda n=n: fastlr.denoise(self.grey, SIGMA, workers=n), number=1, repeat=3
                )
            )
            for n in (None, 1)
        )
        return every / one


class Stacks:
    params, param_names = ("fast", "balanced", "best"), ("preset",)

    def setup(self, preset: str) -> None:
        self.clean = np.stack([clean(192)[t:, 2 * t :][:128, :128] for t in range(16)])
        self.noisy = fastlr.add_noise(self.clean, SIGMA, rng=0, data_range=255)
        self.still = fastlr.add_noise(self.clean[[0] * 64, :64, :64], SIGMA, rng=0, data_range=255)
        fastlr.denoise(self.noisy[:4, :48, :48], preset=preset)

    def time_moving(self, preset: str) -> None:
        fastlr.denoise(self.noisy, SIGMA, preset=preset)

    def time_long_and_still_blind(self, preset: str) -> None:
        fastlr.denoise(self.still, preset=preset)

    def peakmem_moving(self, preset: str) -> None:
        fastlr.denoise(self.noisy, SIGMA, preset=preset)

    def track_error(self, preset: str) -> float:
        """Root mean square, in grey levels."""
        result = fastlr.denoise(self.noisy, SIGMA, preset=preset)
        return float(np.sqrt(np.mean((result - self.clean) ** 2)))


class Memory:
    params, param_names = (512, 2048), ("side",)

    def setup(self, side: int) -> None:
        self.noisy = noisy(side)

    def peakmem_denoise(self, side: int) -> None:
        fastlr.denoise(self.noisy, SIGMA)
