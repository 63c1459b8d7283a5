"""Which axis of frames is denoised together, and what its differences say of the noise.

An executor fetches the boxes that `boxes_to_compare` names, and passes them to `compare`.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastlr.noise.estimate.sample import spread, tile_starts
from fastlr.noise.hints import Hints
from fastlr.noise.model import ChannelGroup, ChannelNoise, NoiseModel
from fastlr.noise.series.differences import Split
from fastlr.pipeline.plan import Box, Plan
from fastlr.pipeline.plane import Plane
from fastlr.pipeline.runs import Pair, in_units_of, mark_spots, outline_of, split_of
from fastlr.pipeline.window import Block

Bursts = Mapping[int, Sequence[Sequence[Block]]]  # of neighbouring frames, for each axis

_SIDE = 256  # of the part of a frame that is compared
_BURST = 3  # neighbouring frames that are read; two cannot tell whose a white spot is
_BURSTS = 3, 8  # the fewest and the most, unless their frames are small
_FEWEST_PIXELS = 40_000  # in one frame of all bursts
_READ_SHARE = 1 / 16  # of the input, between those limits
_MOST_GROUPS = 3  # of channels that are compared
_LEAST_PAIRS = 0.25  # share of the pairs that must show the same
_LEAST_LIKENESS = 0.55  # a correlation; below it, slices of generated volumes lose by joining
_EMPTY_LIKENESS = 1e-3  # so that any axis with content is preferred
_SIGNIFICANT = 6.0  # standard errors, for content that is too faint to see in one frame
_USEFUL_FRAMES = 8  # others, beyond which a longer axis gains little
# Shares of the noise's variance that frames have in common. Less does no harm and is hard to
# measure, and with more the frames are as good as repeats.
LEAST_SHARED, MOST_SHARED = 0.06, 0.6
_LEAST_VARIANCE = 0.01  # of the estimate, however still the frames are
_WHITE = 1.2  # the most by which white noise's coarse frequencies seem to exceed its fine ones
_MISLED = 0.5  # with less of it left, estimates from single frames are mostly of their texture
_HARMLESS = 0.04  # in a variance: 2% in a level costs under 0.01 dB


class Joint(NamedTuple):
    """The axes of frames that may be joined."""

    axes: tuple[int, ...] = ()
    is_chosen: bool = False  # by the user, so that the one axis is taken whatever it holds

    @classmethod
    def of(cls, frame_shape: Sequence[int], axis: int | str | None) -> "Joint":
        """`axis` counts the axes of frames, or is "auto" or None."""
        axes = (a for a, length in enumerate(frame_shape) if length > 1 and axis in (a, "auto"))
        return cls(tuple(axes), axis != "auto")


@dataclass(frozen=True)
class Comparison:
    """What neighbouring frames showed."""

    merits: dict[int, float]  # of each axis that is worth joining
    # Where differences are surer than the estimate: the factor for its level, and whether the noise
    # is white and even.
    corrections: dict[ChannelGroup, tuple[float, bool]]

    @property
    def axis(self) -> int | None:
        return best_axis([self])

    def corrected(self, noise: NoiseModel) -> NoiseModel:
        for group, (factor, is_white) in self.corrections.items():
            noise = _scaled(_with_white(noise, group) if is_white else noise, group, factor)
            if factor**2 < _MISLED:
                frames = ((number, _no_louder(own, noise, group)) for number, own in noise.frames)
                noise = replace(noise, frames=tuple(frames))
        return noise


def _scaled(noise: NoiseModel, group: ChannelGroup, factor: float) -> NoiseModel:
    def scaled(own: ChannelNoise) -> ChannelNoise:
        floor, ceiling = (end and (end[0], factor * end[1]) for end in (own.floor, own.ceiling))
        return replace(
            own, sigma=factor * own.sigma, gain=factor**2 * own.gain, floor=floor, ceiling=ceiling,
            curve=tuple((level, factor * sigma) for level, sigma in own.curve),
            outlier_height=own.outlier_height / factor,
        )  # fmt: skip

    channels = (scaled(own) if c in group.channels else own for c, own in enumerate(noise.channels))
    return replace(noise, channels=tuple(channels))


def _no_louder(own: NoiseModel, usual: NoiseModel, group: ChannelGroup) -> NoiseModel:
    """A frame's model, or the usual noise if that frame's estimate took in more texture."""
    is_louder = any(own.channels[c].sigma > usual.channels[c].sigma for c in group.channels)
    return in_units_of(own, usual) if is_louder else own


def _with_white(noise: NoiseModel, group: ChannelGroup) -> NoiseModel:
    """The model with white noise of one level in each of a group's channels."""
    channels = list(noise.channels)
    for c in group.channels:
        channels[c] = replace(channels[c], curve=(), gain=0.0, field=())
    groups = (replace(each, spectra=()) if each == group else each for each in noise.groups)
    return replace(noise, channels=tuple(channels), groups=tuple(groups))


def best_axis(comparisons: Sequence[Comparison]) -> int | None:
    """The axis for several channels of one input. Of equals, the last is nearest in a file."""
    ranked = ((merit, axis) for each in comparisons for axis, merit in each.merits.items())
    return max(ranked, default=(0, None))[1]


def boxes_to_compare(plan: Plan, joint: Joint) -> dict[int, list[list[Box]]]:
    """For each axis, the same part of a few neighbouring frames, from all over the input."""
    *frames, height, width = lengths = [cuts.length for cuts in plan.cuts]
    sides = [min(_SIDE, length) for length in (height, width)]
    tops, lefts = map(tile_starts, (height, width), sides)
    affordable = min(int(_READ_SHARE * math.prod(lengths) / math.prod(sides) / _BURST), _BURSTS[1])
    wanted = max(affordable, _BURSTS[0], min(_FEWEST_PIXELS // math.prod(sides), 4 * _BURSTS[1]))
    found: dict[int, list[list[Box]]] = {axis: [] for axis in joint.axes}
    for axis, bursts in found.items():
        length = min(_BURST, frames[axis])
        grid = [n - (length - 1) * (a == axis) for a, n in enumerate(frames)]
        grid += [len(tops), len(lefts)]
        for number in spread(math.prod(grid), wanted):
            *first, down, across = map(int, np.unravel_index(number, grid))
            starts = zip((tops[down], lefts[across]), sides, strict=True)
            area = [slice(int(start), int(start + side)) for start, side in starts]
            places = ([i + k * (a == axis) for a, i in enumerate(first)] for k in range(length))
            bursts.append([(*(slice(i, i + 1) for i in place), *area) for place in places])
    return found


def compare(
    bursts: Bursts, frame_shape: Sequence[int], noise: NoiseModel, hints: Hints, joint: Joint
) -> Comparison:
    """`noise` is that of most frames."""
    is_blind = not (hints.model or hints.levels) and all(
        block.layers.sigmas is None for each in bursts.values() for block, *_ in each
    )
    evidence = _evidence(bursts, noise, hints, len(noise.groups) if is_blind else _MOST_GROUPS)
    result = Comparison({}, {})
    for number, group in enumerate(noise.groups if is_blind else ()):
        splits = {axis: each[number].split for axis, each in evidence.items()}
        found = (
            _white_variance(splits[axis], bursts[axis], noise, group, hints) for axis in splits
        )
        white = min(found, default=1)
        variance = white if white < 1 else min(map(_most_variance, splits.values()), default=1)
        if variance < 1:
            result.corrections[group] = max(variance, _LEAST_VARIANCE) ** 0.5, white < 1
    if result.corrections:  # so that a stored model gives the same axis
        evidence = _evidence(bursts, result.corrected(noise), hints, _MOST_GROUPS)
    for axis, groups in evidence.items():
        likeness = max(each.likeness for each in groups[:_MOST_GROUPS])
        if likeness or joint.is_chosen:
            # Frames help each other as far as their fine detail differs by noise alone.
            change = min(
                (each.split.most for each in groups[:_MOST_GROUPS] if each.split), default=1
            )
            others = min(frame_shape[axis] - 1, _USEFUL_FRAMES)
            result.merits[axis] = likeness**2 * others / max(change, 1)
    return result


class _Evidence(NamedTuple):
    likeness: float  # the mean correlation of the frames' content, or 0 if joining would not pay
    split: Split | None


def _evidence(
    bursts: Bursts, noise: NoiseModel, hints: Hints, groups: int
) -> dict[int, list[_Evidence]]:
    return {
        axis: [
            _examined(_pairs(own, noise, group, hints), group) for group in noise.groups[:groups]
        ]
        for axis, own in bursts.items()
    }


def _pairs(
    bursts: Sequence[Sequence[Block]], noise: NoiseModel, group: ChannelGroup, hints: Hints
) -> Iterator[Pair]:
    """Neighbouring frames that are not blank, with their impulses marked."""
    for blocks in bursts:
        planes = ([Plane(x, (0, c), noise.channels[c]) for c in group.channels] for x in blocks)
        frames = dict(enumerate(each for each in planes if np.ptp(each[0].pixels)))
        mark_spots(frames, hints.impulses)
        yield from itertools.pairwise(frames.values())


def _examined(pairs: Iterable[Pair], group: ChannelGroup) -> _Evidence:
    alike, faint, measured, unlike, empty = [], [], [], 0, 0
    for pair in pairs:
        first, second = (outline_of(planes, group) for planes in pair)
        empty += first.is_empty and second.is_empty
        if first.differs_from(second):
            unlike += 1
            continue
        measured.append(pair)
        if first.is_clear and second.is_clear:
            alike.append(first.likeness(second))
        else:
            faint.append(first.faint_likeness(second))
    split = split_of(measured, group)
    has_still_texture = split and split.common - split.pattern > _SIGNIFICANT * split.error
    if alike and not has_still_texture and np.quantile(alike, 1 - _LEAST_PAIRS) < _LEAST_LIKENESS:
        alike = []
    if sum(likeness / error for likeness, error in faint) > _SIGNIFICANT * len(faint) ** 0.5:
        alike += [likeness for likeness, _ in faint]
    if not alike and empty == len(measured) + unlike:  # dark frames and flat fields are alike too
        alike = [_EMPTY_LIKENESS] * empty
    if len(alike) < _LEAST_PAIRS * (len(alike) + unlike) or (split and split.shared > MOST_SHARED):
        alike = []
    return _Evidence(sum(alike) / max(len(alike) + unlike, 1), split)


def _white_variance(
    split: Split | None, bursts: Sequence[Sequence[Block]], noise: NoiseModel, group: ChannelGroup,
    hints: Hints,
) -> float:  # fmt: skip
    """The share of the estimated variance that is left without the texture that it took in.

    Differences are surer only if they are white and of one level. Otherwise this is 1.
    """
    channels = [noise.channels[c] for c in group.channels]
    if (
        not split
        or split.has_repeats
        or any(c.floor or c.ceiling or c.sigma < c.step for c in channels)
    ):
        return 1.0
    if group.spectra or any(c.curve or c.field for c in channels):
        # Texture can pass for any of these. Then a still series differs alike everywhere.
        has_texture = split.pattern < LEAST_SHARED and split.common > _SIGNIFICANT * split.error
        if not has_texture or len(channels) > 1:
            return 1.0
        plain, white = _with_white(noise, group), replace(group, spectra=())
        split = split_of(_pairs(bursts, plain, white, hints), white)
        if not split or split.coarse > _WHITE * split.own:
            return 1.0
    # Motion adds most to coarse frequencies. Without it, the noise itself is uneven.
    own = split.coarse if _WHITE * split.own < split.coarse < split.most else split.own
    if own + split.pattern > 1 - _HARMLESS - 3 * split.error:
        return 1.0
    return own + split.pattern * (split.pattern > LEAST_SHARED)


def _most_variance(split: Split | None) -> float:
    """A bound on that share for noise of any kind, if it is far below 1. Otherwise 1."""
    if not split or split.common < split.most:  # no texture misled it: photons may just be few
        return 1.0
    most = split.most + split.pattern
    return most if most + 3 * split.error < _MISLED else 1.0
