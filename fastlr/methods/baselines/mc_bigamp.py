"""MC-BiGAMP: the whole image as one low-rank matrix, observed where the median filter keeps it."""

from dataclasses import dataclass, field

import numpy as np

from fastlr.kernels.filters.median import check_window
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.bigamp.completion import CompletionConfig, complete, highest_rank
from fastlr.methods.bigamp.front_end import prefilter
from fastlr.methods.limits import check_fields
from fastlr.methods.method import Algorithm
from fastlr.methods.scene import Run, Scene


@dataclass(frozen=True)
class McBigampConfig:
    """Parameters of ``method="mc-bigamp"``.

    Attributes
    ----------
    max_window : int
        Side of the adaptive median's largest window.
    rank : int, optional
        At most what the observed pixels determine, and by default a third of that. EM switches
        off the components that it does not need.
    solver : CompletionConfig
        Its variances are in units of the noise's variance.
    """

    max_window: int = 25
    rank: int | None = None
    solver: CompletionConfig = field(default=CompletionConfig(max_passes=200, tolerance=1e-4))

    def __post_init__(self) -> None:
        check_window(self.max_window)
        check_fields(self, optional=True, rank=(1, 10_000))
        if not isinstance(self.solver, CompletionConfig):
            raise TypeError(f"solver must be a fastlr.CompletionConfig, got {self.solver!r}")


def restore(scene: Scene, preset: str, config: McBigampConfig, run: Run) -> Floats:
    image = prefilter(scene, config.max_window, run.threads)[0]
    observed = image == scene.planes[0, 0]
    if scene.missing is not None:
        observed &= ~scene.missing[0, 0]
    observed[~observed.any(1)] = observed[:, ~observed.any(0)] = True  # nothing else is known there
    limit = highest_rank(image.shape, int(observed.sum()))
    rank = max(
        min(config.rank, limit) if config.rank else min(limit // 3, config.solver.max_rank), 1
    )
    mean, rng = image.mean(), np.random.default_rng(0)
    matrix = complete(image - mean, observed, rank, config.solver, rng, run.threads).matrix
    run.advance(1)
    return np.clip(matrix + mean, image.min(), image.max()).astype(np.float32)[None, None]


ALGORITHM = Algorithm(restore, McBigampConfig, margin=32, expects_plain_noise=True)
