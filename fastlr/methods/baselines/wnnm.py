"""Weighted nuclear norm minimisation (Gu, Zhang, Zuo and Feng, CVPR 2014)."""

import math
from dataclasses import dataclass
from functools import partial

from fastlr.kernels.estimators.curves import weighted_curve
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.baselines import regularisation
from fastlr.methods.limits import check_fields
from fastlr.methods.method import Algorithm
from fastlr.methods.scene import Run, Scene


@dataclass(frozen=True)
class WnnmConfig(regularisation.Regularisation):
    """Parameters of ``method="wnnm"``: those of `Regularisation`, and these.

    Attributes
    ----------
    weight : float
        Scales every singular value's threshold (``c`` in the authors' code).
    reweightings : int
        How often the thresholds are recomputed from the shrunk values (``ReWeiIter``).
    """

    weight: float = 2 * math.sqrt(2)
    reweightings: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_fields(self, weight=(0.0, 1000.0), reweightings=(1, 100))


def restore(scene: Scene, preset: str, config: WnnmConfig, run: Run) -> Floats:
    curve = partial(weighted_curve, weight=config.weight, reweightings=config.reweightings)
    return regularisation.iterate(scene, config, curve, run)


ALGORITHM = Algorithm(restore, WnnmConfig, margin=regularisation.MARGIN, expects_plain_noise=True)
