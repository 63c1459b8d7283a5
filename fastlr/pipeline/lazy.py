"""The executor for dask arrays: a lazy noise model, then tasks of whole regions on one thread.

No task returns a named tuple: dask's cache, which napari turns on, cannot give one back.
"""

import bisect
import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.overlap import overlap
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from numpy.typing import NDArray

from fastlr.methods.scene import Run
from fastlr.noise.hints import Hints
from fastlr.noise.model import NoiseModel
from fastlr.pipeline.joining import Bursts, Comparison, Joint, boxes_to_compare, compare
from fastlr.pipeline.memory import Work, fill
from fastlr.pipeline.plan import Box, Cuts, Plan, array_index
from fastlr.pipeline.resolve import Shared, shared_noise, with_own_frames
from fastlr.pipeline.sampler import Piece, boxes_to_sample, piece_of
from fastlr.pipeline.window import Block, Layers, Window

Edges = list[list[int]]  # of the chunks, along each of a plan's axes
Request = tuple[int, int, Box]  # a frame's place among the lists, the boxes in its list, and one


def filled(
    layers: Layers, hints: Hints, joint: Joint, margin: int, work: Work, dtype: np.dtype[Any]
) -> Any:
    """A lazy array of what `work` makes of lazy `layers`, in their chunks.

    The joint axis is found only when it is computed. So there are tasks for each axis that it may
    be, and those for the others do nothing.
    """
    plan = Plan.of(layers.values.shape, margin)
    models, comparison = _models(layers, plan, hints, joint)
    results = {}
    for axis in joint.axes if joint.axes and joint.is_chosen else (None, *joint.axes):
        plan = Plan.of(layers.values.shape, margin, axis)
        chunked, edges = _in_whole_regions(layers, plan)
        chunks = chunked.values.chunks
        results[axis] = da.map_blocks(
            _fill_chunk,
            *layers.each(partial(_with_halos, plan=plan, edges=edges, chunks=chunks)),
            _by_chunk(models, plan, edges, comparison),
            comparison,
            # So that a trained model travels once, not with each task.
            dask.delayed((axis, plan, edges, work, dtype), traverse=False),
            chunks=chunks,
            meta=np.empty((0,) * len(chunks), dtype),
        ).rechunk(layers.values.chunks)
    first, *others = results.values()
    if not others:
        return first
    return da.map_blocks(partial(_chosen, list(results)), comparison, first, *others, meta=first)


def _with_halos(layer: Any, plan: Plan, edges: Edges, chunks: tuple[tuple[int, ...], ...]) -> Any:
    """A layer in `chunks` with their halos, which read no more frames than they hold."""
    sizes, depth = list(chunks), {}
    for axis, (cuts, own) in enumerate(zip(plan.cuts, edges, strict=True)):
        if not cuts.halo or len(own) == 2:
            continue
        if axis < len(plan.frame_shape):
            spans = [
                np.arange(max(start - cuts.halo, 0), min(stop + cuts.halo, cuts.length))
                for start, stop in itertools.pairwise(own)
            ]
            layer, sizes[axis] = da.take(layer, np.concatenate(spans), axis), tuple(map(len, spans))
        else:
            depth[axis + 1] = cuts.halo
    return overlap(layer.rechunk(tuple(sizes)), depth, "none")


def _chosen(axes: list[int | None], comparison: Comparison, *results: NDArray[Any]) -> NDArray[Any]:
    return results[axes.index(comparison.axis)]


def _in_whole_regions(layers: Layers, plan: Plan) -> tuple[Layers, Edges]:
    *frames, _, rows, columns = layers.values.chunks
    edges = list(map(_snapped, (*frames, rows, columns), plan.cuts))
    *frames, rows, columns = (tuple(np.diff(each).tolist()) for each in edges)
    chunks = (*frames, (plan.channels,), rows, columns)
    return layers.each(lambda layer: layer.rechunk(chunks)), edges


def _snapped(sizes: tuple[int, ...], cuts: Cuts) -> list[int]:
    """The edges of the user's chunks, each moved to the nearest edge of a region."""
    ends = itertools.accumulate(sizes, initial=0)
    return sorted({cuts.edge(round(end * cuts.parts / cuts.length)) for end in ends})


def _fill_chunk(
    values: NDArray[Any], bad: Any, sigmas: Any, models: NDArray[np.object_],
    comparison: Comparison, job: tuple[int | None, Plan, Edges, Work, np.dtype[Any]],
    block_id: tuple[int, ...] = (),
) -> NDArray[Any]:  # fmt: skip
    axis, plan, edges, work, dtype = job
    numbers = *block_id[:-3], *block_id[-2:]
    box = tuple(slice(*each[n : n + 2]) for each, n in zip(edges, numbers, strict=True))
    origin = tuple(max(p.start - cuts.halo, 0) for p, cuts in zip(box, plan.cuts, strict=True))
    *frames, height, width = (part.stop - part.start for part in box)
    shape = *frames, plan.channels, height, width
    if axis != comparison.axis:
        return np.broadcast_to(np.zeros((), dtype), shape)
    result = np.empty(shape, dtype)
    fill(result, box, Window(Layers(values, bad, sigmas), plan, origin), models.item(), work, Run())
    return result


def _models(layers: Layers, plan: Plan, hints: Hints, joint: Joint) -> tuple[Any, Any]:
    """A lazy array of noise models, and the lazy `Comparison` of neighbouring frames.

    The array has the axes of frames, and the model in each of its chunks reads only those frames.
    """
    original, (layers, edges) = layers, _in_whole_regions(layers, plan)
    name = "noise-" + dask.base.tokenize(*layers, hints, joint)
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
        graph[name, *chunk] = partial(_own, hints), shared, own
    inputs = [layer for layer in layers if layer is not None]
    whole = HighLevelGraph.from_collections(name, graph, inputs)
    bursts = {
        axis: [[_lazy_block(original, plan, box) for box in burst] for burst in own]
        for axis, own in boxes_to_compare(plan, joint).items()
    }
    compared = dask.delayed(partial(_compared, hints, joint, plan.frame_shape), pure=True)
    comparison = compared(bursts, Delayed(shared, whole, layer=name))
    return da.Array(whole, name, layers.values.chunks[:-3], dtype=object), comparison


def _by_chunk(models: Any, plan: Plan, edges: Edges, comparison: Delayed) -> Any:
    """A lazy array with one model for each chunk of frames with its halo."""
    name = "joined-" + dask.base.tokenize(models, plan, edges)
    reached = []
    for cuts, own, sizes in zip(plan.cuts, edges, models.chunks, strict=False):
        ends = list(itertools.accumulate(sizes))[:-1]
        firsts = (bisect.bisect(ends, start - cuts.halo) for start in own[:-1])
        stops = (bisect.bisect_left(ends, stop + cuts.halo) + 1 for stop in own[1:])
        reached.append(list(map(range, firsts, stops)))
    grid, graph = [len(each) for each in reached], {}
    for chunk in np.ndindex(*grid):
        sources = itertools.product(*(each[n] for each, n in zip(reached, chunk, strict=True)))
        keys = [(models.name, *source) for source in sources]
        graph[name, *chunk, 0, 0, 0] = partial(_joined, len(grid) + 3), comparison.key, keys
    whole = HighLevelGraph.from_collections(name, graph, [models, comparison])
    return da.Array(whole, name, [(1,) * count for count in (*grid, 1, 1, 1)], dtype=object)


def _lazy_block(layers: Layers, plan: Plan, box: Box) -> Delayed:
    index, origin = array_index(box, [0] * len(box)), tuple(part.start for part in box)
    parts = layers.each(lambda layer: layer[index].rechunk(-1).to_delayed(False).item())
    return dask.delayed(partial(_block, plan, origin, box), pure=True)(*parts)


def _block(plan: Plan, origin: tuple[int, ...], box: Box, *layers: Any) -> Block:
    return Window(Layers(*layers), plan, origin).block(box).copied()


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


def _compared(
    hints: Hints, joint: Joint, frame_shape: tuple[int, ...], bursts: Bursts, shared: Shared
) -> Comparison:
    return compare(bursts, frame_shape, shared.model, hints, joint)


def _own(hints: Hints, shared: Shared, chunks: Sequence[list[tuple[int, Piece]]]) -> NoiseModel:
    return with_own_frames(shared, _in_lists(chunks), hints, Run())


def _joined(
    dimensions: int, comparison: Comparison, models: Sequence[NoiseModel]
) -> NDArray[np.object_]:
    frames = dict(itertools.chain(*(model.frames for model in models)))
    model = comparison.corrected(replace(models[0], frames=tuple(frames.items())))
    return np.full((1,) * dimensions, model, object)
