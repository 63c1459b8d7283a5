"""Each public kernel on its own."""

import numpy as np

import fastlr
from fastlr import kernels
from fastlr.methods.osc.model import shipped_model

from .inputs import SIGMA, noisy


class Patches:
    def setup(self) -> None:
        self.image, self.stage = noisy(256) / SIGMA, shipped_model("fast").stages[0]
        self.corners = kernels.match_patches(self.image, self.stage.grouping)
        self.groups = kernels.gather_patches(self.image, self.corners, self.stage.grouping.patch)
        self.matrices = self.groups.reshape(*self.groups.shape[:2], -1)
        self.grams = self.matrices @ self.matrices.swapaxes(1, 2)

    def time_match_patches(self) -> None:
        kernels.match_patches(self.image, self.stage.grouping)

    def time_shrink_patches(self) -> None:
        kernels.shrink_patches(self.groups, 0 * self.groups, self.stage.weights[0])

    def time_aggregate_patches(self) -> None:
        kernels.aggregate_patches(self.groups, self.corners, (256, 256))

    def time_reliable_entries(self) -> None:
        kernels.reliable_entries(self.matrices)

    def time_symmetric_eigen(self) -> None:
        kernels.symmetric_eigen(self.grams)

    def time_shrink_singular_values(self) -> None:
        kernels.shrink_singular_values(self.matrices, kernels.soft_curve(8))


class Median:
    def setup(self) -> None:
        self.image = noisy(512, 0.3).clip(0, 255).astype(np.uint8)

    def time_adaptive_median(self) -> None:
        fastlr.adaptive_median(self.image)


class Completion:
    def setup(self) -> None:
        rng = np.random.default_rng(0)
        self.matrix = rng.standard_normal((500, 10)) @ rng.standard_normal((10, 500))
        self.observed = rng.random(self.matrix.shape) < 0.2

    def time_given_rank(self) -> None:
        fastlr.complete_matrix(self.matrix, self.observed, rank=10, rng=0)

    def time_learned_rank(self) -> None:
        fastlr.complete_matrix(self.matrix, self.observed, rng=0)
