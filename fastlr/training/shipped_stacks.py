"""Training the shipped stages for stacks from nothing."""

from pathlib import Path

import numpy as np

from fastlr.kernels.engine.grouping import Across
from fastlr.methods.osc.model import OscModel
from fastlr.methods.scene import Run
from fastlr.training.descent import descend
from fastlr.training.recipes import Recipe, packed, untrained_model
from fastlr.training.stack_corpus import StackCorpus

_NEAR, _FAR = (1, 2, 3, 4), (1, 2, 3, 4, 6, 8)  # frames that are searched, before and after
_DISCOUNT, _WINDOW = 0.2, (16, 16)
_RATE = 0.008


def _recipe(patch: int, depth: int, count: int, offsets: tuple[int, ...]) -> Recipe:
    """Large groups treat only the first component, which keeps colour at twice the time of grey."""
    across = Across(depth, depth, 0, offsets, _DISCOUNT)
    return Recipe(patch, count, patch, _WINDOW, count == 16, across)


# "best" is "balanced" on a denser grid; see `shipped_stack_stages`.
STACK_RECIPES = {
    "fast": (_recipe(8, 2, 16, _NEAR), _recipe(6, 3, 16, _NEAR)),
    "balanced": (
        _recipe(8, 2, 16, _NEAR),
        _recipe(8, 1, 32, _FAR),
        _recipe(6, 4, 16, _FAR),
        _recipe(8, 2, 32, _FAR),
        _recipe(4, 4, 16, _NEAR),
        _recipe(7, 1, 16, _FAR),
        _recipe(5, 3, 16, _FAR),
        _recipe(6, 2, 16, _FAR),
    ),
}
STACK_STEPS = {"fast": 4000, "balanced": 8000}


def train_shipped_stacks(preset: str, path: Path, effort: float, run: Run) -> None:
    """Fit a preset's stages to generated clips, and write them to `path`."""
    start, steps = untrained_model(preset, STACK_RECIPES[preset]), STACK_STEPS[preset] * effort
    clips, checkpoint = StackCorpus(np.random.default_rng(0)).clips(), path.with_suffix(".progress")
    fitted = descend(start, clips, max(round(steps), 1), _RATE, run, checkpoint)
    OscModel(tuple(map(packed, fitted.stages)), preset).save(path)
