"""LRMC-BiGAMP as published (Si, Sun and Cheng, 2021): Algorithm 1, with its misprints corrected."""

from dataclasses import dataclass

from fastlr.kernels.engine.walk import average, padded
from fastlr.kernels.estimators.bigamp.factors import Schedule
from fastlr.kernels.estimators.bigamp.groups import (
    PaperPass,
    complete_as_published,
    pass_microseconds,
    workspace,
)
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.bigamp.front_end import FrontEnd, prefilter
from fastlr.methods.limits import check_fields
from fastlr.methods.method import Algorithm
from fastlr.methods.scene import Run, Scene

_LEAST_STEP = 0.05
_GROUP_MICROSECONDS = 40_000  # a kernel call takes at least 16 groups


@dataclass(frozen=True)
class BigampPaperConfig(FrontEnd):
    """Parameters of ``method="bigamp", preset="paper"``: those of `FrontEnd`, and these.

    Attributes
    ----------
    max_passes : int
        Tmax, the limit of one run of Algorithm 3.
    damping : float
        β: the first and the largest damping factor. It adapts, since a fixed 0.8 diverges.
    epsilon : float
        ε of the stopping rule R17.
    em_rounds : int
        The most EM updates, each of which is followed by another run.
    max_rank : int
        Of a group.
    rank_threshold : float
        A group's rank counts its singular values above this multiple of the largest that pure
        noise would have. 0 gives every group `max_rank`.
    """

    max_passes: int = 200
    damping: float = 0.8
    epsilon: float = 1e-4
    em_rounds: int = 20
    max_rank: int = 4
    rank_threshold: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_fields(
            self, max_passes=(1, 10_000), damping=(0.001, 1.0), epsilon=(0.0, 1.0),
            em_rounds=(0, 100), max_rank=(1, 64), rank_threshold=(0.0, 100.0),
        )  # fmt: skip
        if self.microseconds(float("inf")) > _GROUP_MICROSECONDS:
            raise ValueError(
                "runs this long could not be interrupted: use an epsilon of 1e-6 or more, or lower "
                "max_passes, max_rank, patch or count"
            )

    def microseconds(self, sigma_255: float) -> float:
        """Rough time of a group. R17 ends most runs within 20 passes, unless ε is tiny."""
        passes = self.max_passes if self.epsilon < 1e-6 else min(self.max_passes, 20)
        runs = 1 + min(self.em_rounds, 5)
        return runs * passes * pass_microseconds(self.grouping(sigma_255), self.max_rank)


def restore(scene: Scene, preset: str, config: BigampPaperConfig, run: Run) -> Floats:
    grouping, width = config.grouping(scene.sigma_255), scene.planes.shape[-1]
    filtered = padded(prefilter(scene, config.max_window, run.threads))
    step = float(config.damping)
    schedule = Schedule(
        config.max_passes, 2, config.epsilon, 1e-6, step, min(_LEAST_STEP, step), step, pooled=True
    )
    settings = PaperPass(
        float(scene.sigma) ** 2, float(config.rank_threshold), int(config.max_rank),
        int(config.em_rounds),
    )  # fmt: skip
    totals = complete_as_published(
        filtered, filtered[0], width, grouping,
        (settings, *workspace(grouping, config.max_rank, schedule, run.threads)),
        microseconds=config.microseconds(scene.sigma_255), threads=run.threads, advance=run.advance,
    )  # fmt: skip
    return average(totals, width)[None]


ALGORITHM = Algorithm(restore, BigampPaperConfig, margin=48, expects_plain_noise=True)
