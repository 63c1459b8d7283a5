"""The iteration of WNNM and NNM (Gu et al., 2014): shrink, feed back some of what went, repeat."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fastlr.kernels.engine.grouping import Grouping
from fastlr.kernels.estimators.curves import Curve
from fastlr.kernels.estimators.singular import shrink_groups
from fastlr.kernels.filters.fill import fill_holes
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.bigamp.front_end import patch_and_count
from fastlr.methods.limits import check_fields
from fastlr.methods.scene import Run, Scene

MARGIN = 64
_COUNT_DROP = 10
_ITERATIONS_AND_NOISE_FACTOR = {6: (8, 0.54), 7: (12, 0.56), 8: (14, 0.58), 9: (14, 0.58)}


@dataclass(frozen=True)
class Regularisation:
    """The base of `WnnmConfig` and `NnmConfig`. None means the authors' value for the noise level.

    Attributes
    ----------
    patch : int, optional
        Side of a patch (``patsize`` in the authors' code).
    count : int, optional
        Patches in a group (``patnum``). It drops by 10 before each matching, the first included,
        but not below 10.
    stride : int, optional
        Step between reference patches (``step``), at most `patch`; by default ``patch // 2 - 1``.
    search_radius : int
        How far from a reference its matches may lie (``SearchWin``).
    iterations : int, optional
        Passes over the image (``Iter``).
    match_every : int
        Iterations that share one matching (``Innerloop``).
    feedback : float
        Share of the removed noise that is put back before each iteration (``delta``).
    noise_factor : float, optional
        Scales the estimate of the noise that remains after an iteration (``lamada``).
    """

    patch: int | None = None
    count: int | None = None
    stride: int | None = None
    search_radius: int = 30
    iterations: int | None = None
    match_every: int = 2
    feedback: float = 0.1
    noise_factor: float | None = None

    def __post_init__(self) -> None:
        check_fields(self, search_radius=(1, 64), match_every=(1, 1000), feedback=(0.0, 1.0))
        check_fields(self, optional=True, patch=(1, 16), count=(1, 256), iterations=(1, 1000))
        check_fields(self, optional=True, stride=(1, self.patch or 16), noise_factor=(0.0, 10.0))

    def for_noise(self, sigma_255: float) -> Self:
        """This config with no None left, for a noise level on 0..255."""
        patch, count = patch_and_count(sigma_255)
        iterations, noise_factor = _ITERATIONS_AND_NOISE_FACTOR[patch]
        patch = self.patch or patch
        return replace(
            self,
            patch=patch,
            count=self.count or count,
            stride=min(self.stride or max(patch // 2 - 1, 1), patch),
            iterations=self.iterations or iterations,
            noise_factor=noise_factor if self.noise_factor is None else self.noise_factor,
        )


def iterate(
    scene: Scene, config: Regularisation, curve: Callable[[int], Curve], run: Run
) -> Floats:
    """Restore a grey scene, with ``curve(patches in a group)``."""
    config = config.for_noise(scene.sigma_255)
    assert config.patch and config.count and config.stride and config.iterations
    window = (2 * config.search_radius + 1,) * 2
    noisy, observed = start(scene, run)
    estimate, count = noisy, config.count
    for iteration in range(config.iterations):
        estimate = feed_back(estimate, noisy, observed, config.feedback)
        if iteration % config.match_every == 0:
            guide, count = estimate, max(count - _COUNT_DROP, min(count, _COUNT_DROP))
        noise: Floats | float = scene.sigma
        if iteration:
            removed = _patch_sums(observed * (noisy - estimate) ** 2, config.patch)
            removed /= np.maximum(_patch_sums(observed, config.patch), 1)
            noise = np.float32(config.noise_factor) * np.sqrt(np.abs(scene.sigma**2 - removed))
        estimate = shrink_groups(
            estimate, guide, noise, Grouping(config.patch, count, config.stride, window),
            curve(count), centred=True,
            threads=run.threads, advance=run.part(1 / config.iterations).advance,
        )  # fmt: skip
    return estimate[None, None]


def start(scene: Scene, run: Run) -> tuple[Floats, Floats]:
    """A grey scene's image with its holes filled, and 1 where it was observed, else 0."""
    if scene.missing is None:
        return scene.planes[0, 0], np.ones_like(scene.planes[0, 0])
    filled = fill_holes(scene.planes[0], scene.missing[0], run.threads)
    return filled[0], (~scene.missing[0, 0]).astype(np.float32)


def feed_back(estimate: Floats, noisy: Floats, observed: Floats, share: float) -> Floats:
    """Put back a share of what was removed from the observed pixels."""
    return estimate + np.float32(share) * observed * (noisy - estimate)


def _patch_sums(values: Floats, patch: int) -> Floats:
    """The sum over the patch at each top-left corner."""
    for _ in range(2):
        total = values[patch - 1 :].copy(order="K")
        for i in range(patch - 1):
            total += values[i : i + len(total)]
        values = total.T
    return values
