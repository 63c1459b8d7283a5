"""The executor for dask arrays: a lazy noise model, then tasks of whole regions on one thread."""

import bisect
import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.overlap import overlap
from dask.highlevelgraph import HighLevelGraph
from numpy.typing import NDArray

from fastlr.methods.scene import Run
from fastlr.noise.hints import Hints
from fastlr.noise.model import NoiseModel
from fastlr.pipeline.memory import Work, fill
from fastlr.pipeline.plan import Box, Cuts, Plan
from fastlr.pipeline.resolve import Shared, shared_noise, with_own_frames
from fastlr.pipeline.sampler import Piece, boxes_to_sample, piece_of
from fastlr.pipeline.window import Layers, Window

Edges = list[list[int]]  # of the chunks, along each of a plan's axes
Request = tuple[int, int, Box]  # a frame's place among the lists, the boxes in its list, and one


def filled(layers: Layers, plan: Plan, hints: Hints, work: Work, dtype: np.dtype[Any]) -> Any:
    """A lazy array of what `work` makes of lazy `layers`, in chunks of its own choosing."""
    *frames, _, rows, columns = layers.values.chunks
    edges = list(map(_snapped, (*frames, rows, columns), plan.cuts))
    *frames, rows, columns = (tuple(np.diff(each).tolist()) for each in edges)
    chunks = (*frames, (plan.channels,), rows, columns)
    layers = layers.each(lambda layer: layer.rechunk(chunks))
    halos = [cuts.halo * (len(each) > 2) for cuts, each in zip(plan.cuts, edges, strict=True)]
    depth = dict(enumerate([*halos[:-2], 0, *halos[-2:]]))
    return da.map_blocks(
        _fill_chunk,
        *layers.each(lambda layer: overlap(layer, depth, "none")),
        _models(layers, plan, edges, hints),
        # So that a trained model travels once, not with each task.
        dask.delayed((plan, edges, work, dtype), traverse=False),
        chunks=chunks,
        meta=np.empty((0,) * len(chunks), dtype),
    )


def _snapped(sizes: tuple[int, ...], cuts: Cuts) -> list[int]:
    """The edges of the user's chunks, each moved to the nearest edge of a region."""
    ends = itertools.accumulate(sizes, initial=0)
    return sorted({cuts.edge(round(end * cuts.parts / cuts.length)) for end in ends})


def _fill_chunk(
    values: NDArray[Any], bad: Any, sigmas: Any, models: NDArray[np.object_],
    job: tuple[Plan, Edges, Work, np.dtype[Any]], block_id: tuple[int, ...] = (),
) -> NDArray[Any]:  # fmt: skip
    plan, edges, work, dtype = job
    numbers = *block_id[:-3], *block_id[-2:]
    box = tuple(slice(*each[n : n + 2]) for each, n in zip(edges, numbers, strict=True))
    origin = tuple(max(p.start - cuts.halo, 0) for p, cuts in zip(box, plan.cuts, strict=True))
    *frames, height, width = (part.stop - part.start for part in box)
    result = np.empty((*frames, plan.channels, height, width), dtype)
    fill(result, box, Window(Layers(values, bad, sigmas), plan, origin), models.item(), work, Run())
    return result


def _models(layers: Layers, plan: Plan, edges: Edges, hints: Hints) -> Any:
    """A lazy array with a noise model for each chunk of frames, which reads only those frames."""
    name = "noise-" + dask.base.tokenize(*layers, hints)
    graph: dict[Any, Any] = {}

    def pieces(label: str, lists: list[list[Box]]) -> list[Any]:
        """Add a task for each chunk that holds some of the boxes, and return their keys."""
        by_chunk: dict[tuple[int, ...], list[Request]] = {}
        for place, boxes in enumerate(lists):
            for box in boxes:
                found = (bisect.bisect(e, p.start) - 1 for e, p in zip(edges, box, strict=True))
                by_chunk.setdefault(tuple(found), []).append((place, len(boxes), box))
        for chunk, requests in by_chunk.items():
            origin = tuple(each[n] for each, n in zip(edges, chunk, strict=True))
            keys = layers.each(lambda layer, c=chunk: (layer.name, *c[:-2], 0, *c[-2:]))  # type: ignore[misc]
            graph[f"{label}-{name}", *chunk] = partial(_pieces, plan, origin, requests), *keys
        return [(f"{label}-{name}", *chunk) for chunk in by_chunk]

    shared = f"shared-{name}"
    graph[shared] = partial(_shared, hints, plan), pieces("sample", [boxes_to_sample(plan)])
    grid = [len(each) - 1 for each in edges[:-2]]
    is_checked = hints.model is None and np.prod(plan.frame_shape) > 1
    for chunk in np.ndindex(*grid):
        frames = itertools.product(
            *(range(*e[n : n + 2]) for e, n in zip(edges, chunk, strict=False))
        )
        own = pieces("frames", [boxes_to_sample(plan, f) for f in frames]) if is_checked else []
        graph[name, *chunk, 0, 0, 0] = partial(_own, hints, len(grid) + 3), shared, own
    inputs = [layer for layer in layers if layer is not None]
    chunks = [(1,) * count for count in (*grid, 1, 1, 1)]
    return da.Array(
        HighLevelGraph.from_collections(name, graph, inputs), name, chunks, dtype=object
    )


def _pieces(
    plan: Plan, origin: tuple[int, ...], requests: list[Request], *layers: Any
) -> list[tuple[int, Piece]]:
    window = Window(Layers(*layers), plan, origin)
    return [(place, piece_of(window.block(box), count)) for place, count, box in requests]


def _in_lists(chunks: Sequence[list[tuple[int, Piece]]]) -> list[list[Piece]]:
    """The pieces of each list of boxes, in the order that the sampler named them."""
    lists: dict[int, list[Piece]] = {}
    for place, piece in itertools.chain(*chunks):
        lists.setdefault(place, []).append(piece)
    return [sorted(lists[place], key=lambda piece: piece.place) for place in sorted(lists)]


def _shared(hints: Hints, plan: Plan, chunks: Sequence[list[tuple[int, Piece]]]) -> Shared:
    return shared_noise(_in_lists(chunks)[0], hints, plan.frame_shape)


def _own(
    hints: Hints, dimensions: int, shared: Shared, chunks: Sequence[list[tuple[int, Piece]]]
) -> NDArray[np.object_]:
    model: NoiseModel = with_own_frames(shared, _in_lists(chunks), hints, Run())
    return np.full((1,) * dimensions, model, object)
