"""OSC as published (Deng et al., 2017, Algorithm 2): a polynomial for each singular value."""

import numpy as np

from fastlr.kernels.engine.grouping import Grouping
from fastlr.kernels.estimators.curves import Curve
from fastlr.kernels.estimators.singular import shrink_groups
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.baselines.regularisation import feed_back, start
from fastlr.methods.method import Algorithm
from fastlr.methods.osc_paper_model import OscPaperConfig, shipped_model
from fastlr.methods.scene import Run, Scene


def restore(scene: Scene, preset: str, config: OscPaperConfig, run: Run) -> Floats:
    model = config.model or shipped_model()
    level, curves = model.nearest(scene.sigma_255)
    noisy, observed = start(scene, run)
    grey = np.float32(mid_grey(level) * scene.sigma)
    estimate = noisy = noisy + grey
    for curve in curves:
        image = feed_back(estimate, noisy, observed, config.feedback)
        estimate = one_pass(
            image, scene.sigma, config.grouping(model.patch), curve, run.part(1 / len(curves))
        )
    return estimate[None, None] - grey


def mid_grey(level: float) -> float:
    """What makes a centred image with unit noise positive again, as the paper's groups are."""
    return 128 / max(level, 5)


def one_pass(image: Floats, sigma: float, grouping: Grouping, curve: Curve, run: Run) -> Floats:
    return shrink_groups(
        image,
        image,
        sigma,
        grouping,
        curve,
        centred=False,
        threads=run.threads,
        advance=run.advance,
    )


ALGORITHM = Algorithm(restore, OscPaperConfig, margin=40, expects_plain_noise=True)
