"""Training the shipped models from nothing."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from fastlr.methods.osc.model import OscConfig, OscModel
from fastlr.methods.scene import Run
from fastlr.training.corpus import Corpus
from fastlr.training.descent import descend
from fastlr.training.paper import train_shipped_paper
from fastlr.training.recipes import STEPS, untrained_model
from fastlr.training.shipped_stacks import train_shipped_stacks

_RATE = 0.015


def train_shipped(preset: str, steps: int, run: Run) -> OscModel:
    """Fit a preset to the bundled and generated pictures."""
    start = untrained_model(preset)
    sparse = start
    if preset == "best":  # what a sparse grid teaches holds on the dense one, and costs far less
        sparse = replace(start, stages=tuple(OscConfig(start, stride=8).stages(preset)))
    fitted = descend(sparse, Corpus(np.random.default_rng(0)).mosaics(), steps, _RATE, run)
    stages = (
        replace(stage, weights=found.weights.astype(np.float16).astype(np.float32))  # packs smaller
        for stage, found in zip(start.stages, fitted.stages, strict=True)
    )
    return OscModel(tuple(stages), preset)


def retrain(preset: str, folder: Path, effort: float, threads: int) -> str:
    """Write a preset's model to `folder`, and say how long that took."""
    start, run = time.perf_counter(), Run(threads)
    if preset == "paper":
        train_shipped_paper(run).save(folder / "paper.npz")
    elif preset.endswith("-stacks"):
        train_shipped_stacks(preset.removesuffix("-stacks"), folder / f"{preset}.npz", effort, run)
    else:
        steps = max(round(STEPS[preset] * effort), 1)
        train_shipped(preset, steps, run).save(folder / f"{preset}.npz")
    return f"{preset}: {time.perf_counter() - start:.0f} s"
