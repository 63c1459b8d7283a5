"""Nuclear norm minimisation: WNNM's iteration with one threshold for all singular values."""

import math
from dataclasses import dataclass

from fastlr.kernels.estimators.curves import soft_curve
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.baselines import regularisation
from fastlr.methods.limits import check_fields
from fastlr.methods.method import Algorithm
from fastlr.methods.scene import Run, Scene


@dataclass(frozen=True)
class NnmConfig(regularisation.Regularisation):
    """Parameters of ``method="nnm"``: those of `Regularisation`, and this.

    Attributes
    ----------
    weight : float
        The threshold is ``weight * sqrt(patches in the group) * sigma``.
    """

    weight: float = 0.4

    def __post_init__(self) -> None:
        super().__post_init__()
        check_fields(self, weight=(0.0, 1000.0))


def restore(scene: Scene, preset: str, config: NnmConfig, run: Run) -> Floats:
    return regularisation.iterate(
        scene, config, lambda count: soft_curve(config.weight * math.sqrt(count)), run
    )


ALGORITHM = Algorithm(restore, NnmConfig, margin=regularisation.MARGIN, expects_plain_noise=True)
