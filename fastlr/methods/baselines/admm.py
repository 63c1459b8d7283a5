"""LRMC-ADMM: the pipeline of LRMC-BiGAMP, with each group completed by ADMM instead."""

from dataclasses import dataclass

import numpy as np

from fastlr.kernels.estimators.admm import complete_groups
from fastlr.kernels.estimators.singular import group_microseconds
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.bigamp.front_end import FrontEnd, prefilter
from fastlr.methods.limits import check_fields
from fastlr.methods.method import Algorithm
from fastlr.methods.scene import Run, Scene

_GROUP_MICROSECONDS = 40_000  # a kernel call takes at least 16 groups


@dataclass(frozen=True)
class AdmmConfig(FrontEnd):
    """Parameters of ``method="admm"``: those of `FrontEnd`, and these.

    Attributes
    ----------
    weight : float
        Of the nuclear norm. At 1, a group of pure noise just vanishes.
    penalty : float
        ADMM's ρ, which sets how fast the iteration converges but not where.
    iterations : int
        For each group.
    """

    weight: float = 0.25
    penalty: float = 0.25
    iterations: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_fields(self, weight=(0.0, 100.0), penalty=(0.001, 1000.0), iterations=(1, 200))
        if group_microseconds(self.grouping(np.inf), self.iterations) > _GROUP_MICROSECONDS:
            raise ValueError(
                f"{self.iterations} iterations on groups this large could not be interrupted: "
                "use fewer, or a smaller patch or count"
            )


def restore(scene: Scene, preset: str, config: AdmmConfig, run: Run) -> Floats:
    image = prefilter(scene, config.max_window, run.threads)[0]
    return complete_groups(
        image, config.grouping(scene.sigma_255), config.weight, config.penalty, config.iterations,
        run.threads, run.advance,
    )[None, None]  # fmt: skip


ALGORITHM = Algorithm(restore, AdmmConfig, margin=48, expects_plain_noise=True)
