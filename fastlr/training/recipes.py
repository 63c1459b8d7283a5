"""The stages of each preset, and the weights that training starts from."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastlr.kernels.engine.grouping import ONE_FRAME, Across, Grouping
from fastlr.kernels.estimators.shrinkage import layout
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.osc.model import OscModel, OscStage


class Recipe(NamedTuple):
    patch: int
    group_size: int
    stride: int
    search: tuple[int, int]
    all_channels: bool = True
    across: Across = ONE_FRAME


_NEAR, _WIDE, _WIDER, _WIDEST = (16, 16), (24, 32), (32, 32), (40, 48)

# Stages that treat only the first component keep colour at about twice the time of grey.
RECIPES = {
    "fast": (Recipe(8, 16, 8, _NEAR),),
    "balanced": (
        Recipe(8, 16, 8, _NEAR),
        Recipe(8, 32, 8, _WIDER, all_channels=False),
        Recipe(6, 16, 6, _WIDE),
        Recipe(7, 16, 7, _WIDE, all_channels=False),
        Recipe(6, 32, 6, _WIDE),
    ),
    "best": (
        Recipe(8, 16, 4, _WIDE),
        Recipe(8, 32, 5, _WIDEST),
        Recipe(6, 32, 4, _WIDER, all_channels=False),
        Recipe(7, 32, 5, _WIDEST, all_channels=False),
        Recipe(4, 16, 3, _WIDE),
        Recipe(8, 32, 5, _WIDEST),
        Recipe(5, 32, 4, _WIDER, all_channels=False),
        Recipe(7, 16, 4, _WIDEST),
        Recipe(6, 32, 4, _WIDEST, all_channels=False),
        Recipe(4, 16, 3, _WIDE, all_channels=False),
        Recipe(8, 32, 5, _WIDEST),
        Recipe(5, 32, 3, _WIDER),
    ),
}
STEPS = {"fast": 14_000, "balanced": 16_000, "best": 7500}

# What each level watches at first: the weights of the four moments, whose squares count.
_LEVELS = [
    (0.7, 0.1, 0.7, 0.1),  # detail
    (0.1, 0.8, 0.05, 0.8),  # the residual
    (0.25, 0.1, 0.05, 0.1),  # strong differences between the patches
    (1.5, 0.1, 1.0, 0.1),  # fine detail
    (0.05, 0.1, 0.3, 2.0),  # what the patches share
    (2.0, 0.1, 0.1, 0.1),  # faint differences between the patches
    (0.35, 0.5, 0.35, 0.5),  # the error that holes leave
]
_FINE_DETAIL = 3


def untrained_model(preset: str, recipes: Sequence[Recipe] = ()) -> OscModel:
    recipes = recipes or RECIPES[preset]
    stages = []
    for i, recipe in enumerate(recipes):
        patch, count, stride, search, all_channels, across = recipe
        shift = (2 * i + i // 2) % stride, (3 * i + i // 3) % stride
        across = replace(across, shift=i % across.stride)
        step = 1 / (len(recipes) - 1) ** 0.7 if i else None
        weights = np.stack([starting_weights(patch, step, across.depth)] * 2)
        grouping = Grouping(patch, count, stride, search, shift, across)
        stages.append(OscStage(grouping, all_channels, weights))
    return OscModel(tuple(stages), preset)


def packed(stage: OscStage) -> OscStage:
    """The stage with the precision of float16, which halves its file."""

    def rounded(values: Floats) -> Floats:
        return values.astype(np.float16).astype(np.float32)

    adjustments = None if stage.adjustments is None else rounded(stage.adjustments)
    return replace(stage, weights=rounded(stage.weights), adjustments=adjustments)


def starting_weights(patch: int, step: float | None, depth: int = 1) -> Floats:
    """Plain low-rank shrinkage and a Wiener filter in the DCT. The first stage has no `step`."""
    weights = np.zeros(layout.weights_shape(patch, depth), np.float32)
    weights[layout.CONSTANTS, [layout.LEAD_SHARE, layout.MOMENTUM]] = 0.5, 0.1 if step else 0
    size = depth * patch * patch
    curves = weights[:, :size]
    curves[layout.WINDOW] = np.tile(np.outer(*[np.kaiser(patch, 2.5)] * 2).ravel(), depth)
    curves[layout.LEAD_CONTEXT], curves[layout.DOUBT] = 0.1, 0.15 / depth**0.5

    levels = curves[layout.LEVEL_WEIGHTS : layout.WINDOW].reshape(-1, layout.MOMENTS, size)
    levels[:] = np.array(_LEVELS)[..., None]
    frequencies = np.tile(np.add.outer(*[np.arange(patch)] * 2).ravel() / patch, depth)
    levels[_FINE_DETAIL] *= frequencies**2 + 0.02

    # The pilot, linear and gated mixes of: estimate, residual, rest, and the two mean patches.
    if step is None:
        gram = 0.5, 0.0
        mixes = [(1.3, 0, -2.5, 1.3, 0), (0, 0, -1, 0, 0), (-1, 0, 1, -0.9, 0)]
    else:
        gram = 1.6, 0.3
        changes = step * np.array([(0, 0.6, -0.7, 0, 0.7), (-0.5, -0.5, 0, -0.2, -0.7)])
        mixes = [(1.8, 0.45, -0.7, 1.2, 0.1), *map(tuple, changes)]
    curves[: layout.GRAM_ESTIMATE] = np.reshape(mixes, (-1, 1))
    curves[layout.GRAM_ESTIMATE], curves[layout.GRAM_RESIDUAL] = gram
    return weights
