"""The one sampler: which regions the noise is measured in, and the tiles that are taken from them.

An executor fetches the boxes that `boxes_to_sample` names, and passes each to `piece_of`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastlr.noise.estimate.sample import Sample, cut_tiles, spread, tile_shape, tile_starts
from fastlr.pipeline.plan import Box, Plan
from fastlr.pipeline.window import Block

SAMPLE_PIXELS, _TILE_SIDE = 400_000, 80  # for each channel
_REGIONS = 32  # that are read, or more if they are too small to fill the sample
_MOST_REGIONS = 256
_PROBE_STEP = 5  # between the pixels that tell whether a tile holds data


@dataclass(frozen=True)
class Piece:
    """A region's part of the sample."""

    sample: Sample
    available: int  # the tiles with data that the region has, of which `sample` may hold fewer
    place: tuple[int, ...]  # the region's frame, row and column


def boxes_to_sample(plan: Plan, frame: tuple[int, ...] | None = None) -> list[Box]:
    """Regions from all over the input, or over the one `frame`, without their halos."""
    grid = [*(plan.frame_shape if frame is None else ()), *(cuts.parts for cuts in plan.cuts[-2:])]
    pixels = math.prod(cuts.length // cuts.parts for cuts in plan.cuts[-2:])
    wanted = min(max(_REGIONS, SAMPLE_PIXELS // pixels), _MOST_REGIONS)
    boxes = []
    for number in spread(math.prod(grid), wanted):
        *frames, down, across = (frame or ()) + tuple(map(int, np.unravel_index(number, grid)))
        rows, columns = plan.cuts[-2].span(down).own, plan.cuts[-1].span(across).own
        boxes.append((*(slice(i, i + 1) for i in frames), rows, columns))
    return boxes


def piece_of(block: Block, boxes: int) -> Piece:
    """The tiles of a block of one frame, which is one of `boxes` that are sampled."""
    layers, size = block.layers.each(lambda layer: layer.swapaxes(0, 1)), block.frame_size
    is_whole = layers.values.shape[2:] == size and math.prod(size) * boxes <= SAMPLE_PIXELS
    shape = size if is_whole else tile_shape(size, _TILE_SIDE)
    tops, lefts = map(tile_starts, layers.values.shape[2:], shape)
    down, across = np.nonzero(_holds_data(block, tops, lefts, shape))
    available = len(down)
    if not available:  # a blank image still has a value
        down = across = np.zeros(1, np.intp)
    # More than an even share, in case the other regions are blank.
    chosen = spread(len(down), SAMPLE_PIXELS // math.prod(shape) * 8 // max(boxes, 8))
    corners = np.stack([0 * chosen, tops[down[chosen]], lefts[across[chosen]]], axis=1)
    values, bad, sigmas = layers.each(lambda layer: cut_tiles(layer, corners, shape))
    void = ~np.isfinite(values) if bad is None else ~np.isfinite(values) | bad
    places = corners + np.array([block.frames[0], *block.corner])
    return Piece(
        Sample(values, void, sigmas, places, size), available, (*block.frames, *block.corner)
    )


def merged(pieces: Sequence[Piece]) -> Sample:
    """A sample in which each region counts by the data that it holds."""
    pieces = [piece for piece in pieces if piece.available] or pieces[:1]
    first = pieces[0].sample
    if len(pieces) == 1:
        return first
    ends = np.cumsum([piece.available for piece in pieces])
    chosen = spread(int(ends[-1]), SAMPLE_PIXELS // math.prod(first.values.shape[2:]))
    shares = np.diff(np.searchsorted(chosen, ends), prepend=0).tolist()
    parts = [
        piece.sample.taken(spread(len(piece.sample.places), share))
        for piece, share in zip(pieces, shares, strict=True)
        if share
    ]
    maps = [part.sigmas for part in parts if part.sigmas is not None]
    return Sample(
        np.concatenate([part.values for part in parts], axis=1),
        np.concatenate([part.void for part in parts], axis=1),
        np.concatenate(maps, axis=1) if maps else None,
        np.concatenate([part.places for part in parts]),
        first.frame_size,
    )


def _holds_data(
    block: Block, tops: NDArray[np.intp], lefts: NDArray[np.intp], shape: tuple[int, int]
) -> NDArray[np.bool_]:
    """For each tile, whether two of some pixels spread over it are known, and differ."""
    rows, columns = (
        (starts[:, None] + np.arange(0, side, min(_PROBE_STEP, -(-side // 16)))).ravel()
        for starts, side in zip((tops, lefts), shape, strict=True)
    )
    values, bad, _ = block.layers.each(lambda layer: layer[0][:, rows[:, None], columns])
    known = np.isfinite(values) if bad is None else np.isfinite(values) & ~bad
    grid = len(values), len(tops), len(rows) // len(tops), len(lefts), -1
    probes = np.where(known, values, np.nan).reshape(grid)
    least, greatest = (
        extreme.reduce(extreme.reduce(probes, axis=2), axis=3) for extreme in (np.fmin, np.fmax)
    )
    return np.asarray((least < greatest).any(axis=0))
