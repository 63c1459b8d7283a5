"""LRMC-BiGAMP, tuned: the impulses are the missing entries, and several stages refine the image."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter

from fastlr.kernels.engine.grouping import ONE_FRAME, Across, Grouping
from fastlr.kernels.engine.walk import average, padded
from fastlr.kernels.estimators.bigamp.factors import Schedule
from fastlr.kernels.estimators.bigamp.groups import Pass, pass_microseconds, refine, workspace
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.frames import first_guess, in_one_plane
from fastlr.methods.limits import check_fields
from fastlr.methods.method import Algorithm, always
from fastlr.methods.scene import Run, Scene


@dataclass(frozen=True)
class BigampConfig:
    """Parameters of ``method="bigamp"``. None leaves a value to the preset.

    Attributes
    ----------
    stages : int
        How often patches are matched, completed and averaged.
    patch : int
        Side of a patch. By default it changes from stage to stage.
    count : int
        Patches in a group.
    stride : int
        Step between reference patches; a smaller patch lowers it to its own side.
    search : int
        Side of the search window, in patch positions.
    max_rank : int
        Of a group; by default, 3/4 of `count`.
    rank_threshold : float
        A group's rank counts its singular values above this multiple of the largest that pure
        noise would have.
    passes : int
        Of BiGAMP on a group in one stage.
    feedback : float
        Share of the removed noise that the second stage adds back; later ones add a little less.
    strength : float
        Scales the noise that each group assumes: above 1 smooths more.
    relaxation : float
        How far past its result a middle stage moves the estimate, as a share of the step.
    """

    stages: int | None = None
    patch: int | None = None
    count: int | None = None
    stride: int | None = None
    search: int | None = None
    max_rank: int | None = None
    rank_threshold: float = 1.1
    passes: int = 3
    feedback: float = 0.33
    strength: float = 1.0
    relaxation: float = 0.9

    def __post_init__(self) -> None:
        check_fields(
            self, optional=True, stages=(1, 50), patch=(2, 16), count=(2, 256), stride=(1, 16),
            search=(2, 129), max_rank=(1, 64),
        )  # fmt: skip
        check_fields(
            self, rank_threshold=(0.0, 100.0), passes=(1, 100),
            feedback=(0.01, 1.0), strength=(0.01, 100.0), relaxation=(0.0, 1.0),
        )  # fmt: skip


class _Preset(NamedTuple):
    stages: tuple[tuple[tuple[int, int], ...], ...]  # each averages these (patch, count) groupings
    stride: int
    search: int
    residual_gain: float


_WIDE, _NARROW = ((9, 64), (5, 32)), ((8, 64), (4, 32))
_PRESETS = {
    "fast": _Preset(tuple(((patch, 32),) for patch in (7, 6, 6)), 6, 16, 1.0),
    "balanced": _Preset(tuple(((patch, 48),) for patch in (8, 7, 6, 5, 6)), 5, 23, 0.89),
    "best": _Preset((_WIDE, _NARROW, _WIDE, _NARROW, _WIDE), 4, 23, 0.89),
}
_ACROSS = Across(offsets=(1, 2, 3, 4, 6, 8), discount=0.2)
_FEEDBACK_DECAY = 0.9
# Patches are matched on the estimate plus this share of the residual. With less, chance ripples
# in smooth areas find their like and grow.
_GUIDE_FEEDBACK = 0.17
_DETAIL_RATIO = 2.0  # a residual with more than this times the noise's energy holds detail


def restore(scene: Scene, preset: str, config: BigampConfig, run: Run) -> Floats:
    frames, noisy = len(scene.planes), in_one_plane(scene.planes)
    estimate = in_one_plane(first_guess(scene, run.threads))
    observed = np.ones_like(noisy)
    if scene.missing is not None:
        observed -= in_one_plane(scene.missing)
    elif scene.sigma == 0:
        run.advance(1)
        return scene.planes.copy()
    plan = _PRESETS[preset]
    stages = config.stages or len(plan.stages)
    for stage in range(stages):
        residual = observed * (noisy - estimate)
        planes = padded(np.concatenate([estimate, residual, observed]))
        guide = padded(estimate + _GUIDE_FEEDBACK * residual)[0]
        settings = _settings(stage, scene.sigma, plan, config)
        groupings = _groupings(stage, plan, config, _ACROSS if frames > 1 else ONE_FRAME)
        part = run.part(1 / (stages * len(groupings)))
        sides = frames, noisy.shape[2]
        result = np.mean(
            [_walk(planes, guide, *sides, g, settings, config, part) for g in groupings], 0
        )
        if 0 < stage < stages - 1:
            result += np.float32(config.relaxation) * (result - estimate)
        estimate = result
    planes = np.stack([estimate, observed * (noisy - estimate), observed])
    estimate, residual, observed = planes.reshape(3, frames, -1, noisy.shape[2])
    return _with_detail(estimate, residual, observed, scene.sigma)[:, None]


def _groupings(stage: int, plan: _Preset, config: BigampConfig, across: Across) -> list[Grouping]:
    groupings, search = [], config.search or plan.search
    for turn, (patch, count) in enumerate(plan.stages[stage % len(plan.stages)], stage):
        patch = config.patch or patch
        stride = min(config.stride or plan.stride, patch)
        shift = 2 * turn % 5, (2 * turn + turn // 2) % 5
        count, window = config.count or count, (search, search)
        groupings.append(Grouping(patch, count, stride, window, shift, across))
    return groupings


def _settings(stage: int, sigma: float, plan: _Preset, config: BigampConfig) -> Pass:
    """The factors were tuned on crops of train400 and Kodak pictures."""
    if stage == 0:
        feedback, deviations = 0.0, (0.75 * sigma, 0.0, 0.25)
    else:
        feedback = config.feedback * _FEEDBACK_DECAY ** (stage - 1)
        deviations = (0.16 * sigma, plan.residual_gain * feedback, 0.1)
    noise, residual_gain, hole_gain = (float(config.strength * d) ** 2 for d in deviations)
    return Pass(float(feedback), noise, residual_gain, hole_gain, float(config.rank_threshold), 0)


def _walk(
    planes: Floats, guide: Floats, frames: int, width: int, grouping: Grouping,
    settings: Pass, config: BigampConfig, run: Run,
) -> Floats:  # fmt: skip
    rank = int(config.max_rank or max(grouping.count * 3 // 4, 1))
    schedule = Schedule(config.passes, min_passes=2, epsilon=1e-3, min_step=0.0)
    totals = refine(
        planes, guide, width, grouping,
        (settings._replace(max_rank=rank), *workspace(grouping, rank, schedule, run.threads)),
        frames=frames, window=np.outer(*[np.kaiser(grouping.patch, 2)] * 2),
        microseconds=(config.passes + 4) * pass_microseconds(grouping, rank // 3),
        threads=run.threads, advance=run.advance,
    )  # fmt: skip
    return average(totals, width)


def _with_detail(estimate: Floats, residual: Floats, observed: Floats, sigma: float) -> Floats:
    """Give back the part of the residual that is too strong to be noise: all of it at σ = 0."""
    energy, count = (uniform_filter(plane, (1, 7, 7)) for plane in (residual**2, observed))
    noise_share = _DETAIL_RATIO * float(sigma) ** 2 * count / np.maximum(energy, 1e-20)
    restored: Floats = estimate + np.clip(1 - noise_share, 0, 1) * residual
    return restored


ALGORITHM = Algorithm(restore, BigampConfig, margin=64, joins_frames=always, finisher="bigamp")
