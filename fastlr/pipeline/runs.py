"""Dividing a block's frames into runs, each of which is denoised as one scene."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from fastlr.noise.model import ChannelGroup, NoiseModel
from fastlr.noise.series.content import Outline
from fastlr.noise.series.differences import Split, pair_blocks, split_noise
from fastlr.noise.series.spots import (
    SHARP,
    SHARP_AMONG_OUTLIERS,
    SHARP_IF_TOLD,
    Suspicion,
    passing_spots,
)
from fastlr.pipeline.plane import Plane
from fastlr.pipeline.window import Block
from fastlr.transforms.neighbourhoods import is_blank

Frames = dict[int, list[Plane]]  # the planes of a group's channels, by their frame in the block
Pair = tuple[list[Plane], list[Plane]]  # the same of two frames

_ALIKE = 1.25  # factor between the noise of frames that join; the weights forgive 15% either way
_OWN_FIELDS = "exact_values", "fill_values", "ordinary"


def originals(block: Block) -> list[int]:
    """For each frame, the first of the identical ones that it follows. Repeats show nothing new."""
    firsts = [0]
    for frame in range(1, len(block.frames)):
        pairs = (layer[frame - 1 : frame + 1] for layer in block.layers if layer is not None)
        is_repeat = all(
            np.array_equal(a[:, ::8], b[:, ::8], True) and np.array_equal(a, b, True)
            for a, b in pairs
        )
        firsts.append(firsts[-1] if is_repeat else frame)
    return firsts


def by_noise(block: Block, noise: NoiseModel) -> Iterator[dict[int, NoiseModel]]:
    """Runs of frames with about the same noise, and each frame's model in the units of its run."""
    run: dict[int, NoiseModel] = {}
    for frame in sorted(set(originals(block))):
        own, values = noise.of_frame(block.frames[frame]), block.layers.values[frame]
        if block.layers.bad is None and all(map(is_blank, values)):
            yield {frame: own}
        elif all(_are_alike(own, other) for other in {id(m): m for m in run.values()}.values()):
            run[frame] = own
        else:
            yield _in_one_unit(run)
            run = {frame: own}
    if run:
        yield _in_one_unit(run)


def _are_alike(first: NoiseModel, second: NoiseModel) -> bool:
    for a, b in zip(first.channels, second.channels, strict=True):
        levels = sorted(each.sigma_at((a.centre + b.centre) / 2) for each in (a, b))
        if levels[1] > _ALIKE * levels[0]:
            return False
    return True


def _in_one_unit(run: dict[int, NoiseModel]) -> dict[int, NoiseModel]:
    """The median noise for all frames, each with its own impulses."""
    ranked = sorted(run.values(), key=lambda model: math.prod(c.sigma for c in model.channels))
    usual = ranked[len(ranked) // 2]
    return {frame: own if own is usual else in_units_of(own, usual) for frame, own in run.items()}


def in_units_of(own: NoiseModel, usual: NoiseModel) -> NoiseModel:
    """The `usual` noise, with a frame's own impulses and special values."""
    channels = (
        replace(shared.with_impulses_of(channel), **{n: getattr(channel, n) for n in _OWN_FIELDS})
        for shared, channel in zip(usual.channels, own.channels, strict=True)
    )
    return NoiseModel(tuple(channels), usual.groups)


def mark_spots(frames: Frames, impulses: bool | None) -> None:
    """Add to the planes' impulses what shows in one frame only. `impulses` is as in `Hints`."""
    if impulses is False or len(frames) < 3:
        return
    for planes in zip(*frames.values(), strict=True):
        if planes[0].stabiliser.sigma < 1:
            continue
        has_outliers = any(plane.stabiliser.noise.outlier_wings for plane in planes)
        sharp = SHARP_IF_TOLD if impulses else SHARP_AMONG_OUTLIERS if has_outliers else SHARP
        has_radiation = bool(impulses) or any(p.stabiliser.noise.spot_sign > 0 for p in planes)
        known = Suspicion(sharp, has_radiation, planes[0].is_displayed)
        pixels = np.stack([plane.pixels for plane in planes])
        missing = np.stack([plane.missing for plane in planes])
        for plane, spots in zip(planes, passing_spots(pixels, missing, known), strict=True):
            if spots.any():
                plane.impulses, plane.missing = plane.impulses | spots, plane.missing | spots


def by_content(frames: Frames, group: ChannelGroup) -> Iterator[Frames]:
    """Runs of frames that end where the picture changes altogether."""
    run: Frames = {}
    last = None
    for frame, planes in frames.items():
        outline = outline_of(planes, group) if len(frames) > 1 else None
        if outline and outline.is_clear:
            if last and last.differs_from(outline):
                yield run
                run = {}
            last = outline
        run[frame] = planes
    yield run


def outline_of(planes: Sequence[Plane], group: ChannelGroup) -> Outline:
    missing = np.stack([plane.missing for plane in planes])
    pixels = np.stack([plane.pixels for plane in planes])
    return Outline.of(pixels, missing if missing.any() else None, group)


def split_of(pairs: Iterable[Pair], group: ChannelGroup) -> Split | None:
    """The noise of the strongest component, in pairs of neighbouring frames."""
    blocks, lead = [], np.array(group.mixing[0], np.float32)
    for pair in pairs:
        if pair[0][0].stabiliser.sigma < 1:
            return None
        pixels = np.array([[plane.pixels for plane in planes] for planes in pair])
        missing = np.array([[plane.missing for plane in planes] for planes in pair])
        ignored = np.asarray(missing.any(axis=1))
        blocks.append(pair_blocks(np.einsum("c,fcyx->fyx", lead, pixels), ignored))
    return split_noise(blocks, group.spectra[0] if group.spectra else ())
