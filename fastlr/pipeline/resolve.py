"""From what the user knows and a sample of the input to the one noise model that is applied."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastlr.common.threads import in_order
from fastlr.methods.scene import Run
from fastlr.noise.estimate.estimation import estimate
from fastlr.noise.estimate.frames import Signature, most_usual
from fastlr.noise.estimate.sample import Sample
from fastlr.noise.estimate.units import check_levels, check_model
from fastlr.noise.hints import Hints
from fastlr.noise.model import NoiseModel
from fastlr.pipeline.joining import Comparison, Joint, boxes_to_compare, compare
from fastlr.pipeline.plan import Box, Plan
from fastlr.pipeline.sampler import Piece, boxes_to_sample, merged, piece_of
from fastlr.pipeline.window import Block


@dataclass(frozen=True)
class Shared:
    """The noise of most frames, and how to know a frame that has it. None asks for no check."""

    model: NoiseModel
    usual: Signature | None


class Resolved(NamedTuple):
    noise: NoiseModel
    comparison: Comparison  # of neighbouring frames


def resolve(
    plan: Plan, fetch: Callable[[Box], Block], hints: Hints, joint: Joint, run: Run
) -> Resolved:
    """The model for an input whose blocks can be fetched now. Only this thread calls `fetch`."""
    survey = Survey(plan, fetch, hints, joint)
    return Resolved(survey.noise(np.ndindex(plan.frame_shape), run), survey.comparison)


class Survey:
    """What a sample of an input shows. Single frames are read only when they are asked for."""

    def __init__(
        self, plan: Plan, fetch: Callable[[Box], Block], hints: Hints, joint: Joint
    ) -> None:
        self.plan, self.fetch, self._hints = plan, fetch, hints
        self._shared = shared_noise(self._pieces(None), hints, plan.frame_shape)
        bursts = {
            axis: [[fetch(box).copied() for box in burst] for burst in own]
            for axis, own in boxes_to_compare(plan, joint).items()
        }
        self.comparison = compare(bursts, plan.frame_shape, self._shared.model, hints, joint)

    def noise(self, frames: Iterable[tuple[int, ...]], run: Run) -> NoiseModel:
        """The shared model, with a model of its own for each of `frames` that it does not fit."""
        noise = with_own_frames(self._shared, map(self._pieces, frames), self._hints, run)
        return self.comparison.corrected(noise)

    def _pieces(self, frame: tuple[int, ...] | None) -> list[Piece]:
        boxes = boxes_to_sample(self.plan, frame)
        return [piece_of(self.fetch(box), len(boxes)) for box in boxes]


def shared_noise(pieces: Sequence[Piece], hints: Hints, frame_shape: tuple[int, ...]) -> Shared:
    """Estimate the noise in the pieces of a whole input, without the frames that stand out."""
    sample = merged(pieces)
    if hints.model:
        check_model(hints.model, sample)
        return Shared(hints.model.for_stack(frame_shape), None)
    model = estimate(sample, hints)
    if _is_level_known(sample, hints):
        check_levels(model, sample)
    if math.prod(frame_shape) == 1:
        return Shared(model, None)

    by_frame: dict[int, list[Piece]] = {}
    for piece in pieces:
        by_frame.setdefault(piece.place[0], []).append(piece)
    frames = list(by_frame.values())
    signatures = [Signature.of(merged(frame), model) for frame in frames]
    usual, is_known = most_usual(signatures), _is_level_known(sample, hints)
    alike = [
        f
        for f, own in zip(frames, signatures, strict=True)
        if not own.differs_from(usual, is_known)
    ]
    if 0 < len(alike) < len(frames):
        model = estimate(merged([piece for frame in alike for piece in frame]), hints)
        usual = most_usual([Signature.of(merged(frame), model) for frame in alike])
    return Shared(replace(model, frame_shape=frame_shape), usual)


def with_own_frames(
    shared: Shared, frames: Iterable[Sequence[Piece]], hints: Hints, run: Run
) -> NoiseModel:
    """The shared model, with a model of its own for each of these frames that it does not fit."""
    model, usual = shared.model, shared.usual
    if usual is None:
        return model

    def check(pieces: Sequence[Piece]) -> tuple[int, NoiseModel] | None:
        sample = merged(pieces)
        if not Signature.of(sample, model).differs_from(usual, _is_level_known(sample, hints)):
            return None
        return pieces[0].place[0], estimate(sample, hints)

    own = filter(None, in_order(check, zip(frames), run.threads))
    return replace(model, frames=tuple(own))


def _is_level_known(sample: Sample, hints: Hints) -> bool:
    return hints.levels is not None or sample.sigmas is not None
