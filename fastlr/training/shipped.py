"""Training the shipped models from nothing."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from fastlr.kernels.estimators.shrinkage.layout import CURVES
from fastlr.methods.choice import choose
from fastlr.methods.osc.model import OscConfig, OscModel, OscStage
from fastlr.methods.scene import Run
from fastlr.methods.traits import TRAITS
from fastlr.training.corpus import Corpus
from fastlr.training.descent import descend
from fastlr.training.estimator import fit_estimator
from fastlr.training.paper import train_shipped_paper
from fastlr.training.recipes import STEPS, packed, untrained_model
from fastlr.training.scales import fit_scales
from fastlr.training.shipped_finishers import train_shipped_finisher
from fastlr.training.shipped_stacks import train_shipped_stacks

_RATE = 0.015
_HALVED_SHARE = 0.2  # of the simulated shots, which stand for the coarser scales


def train_shipped(preset: str, steps: int, run: Run, checkpoint: Path | None = None) -> OscModel:
    """Fit a preset to the bundled and generated pictures."""
    start = OscModel(tuple(map(_adjustable, untrained_model(preset).stages)), preset)
    sparse = start
    if preset == "best":  # what a sparse grid teaches holds on the dense one, and costs far less
        sparse = replace(start, stages=tuple(OscConfig(start, stride=8).stages(preset)))
    mosaics = Corpus(np.random.default_rng(0)).mosaics(_HALVED_SHARE)
    fitted = descend(sparse, mosaics, steps, _RATE, run, checkpoint)
    stages = zip(start.stages, fitted.stages, strict=True)
    return OscModel(tuple(replace(packed(b), grouping=a.grouping) for a, b in stages), preset)


def _adjustable(stage: OscStage) -> OscStage:
    shape = 2, TRAITS, CURVES, stage.weights.shape[2]
    return replace(stage, adjustments=np.zeros(shape, np.float32))


def retrain(name: str, folder: Path, effort: float, threads: int) -> str:
    """Write one model to `folder`, and say how long that took."""
    start, run, path = time.perf_counter(), Run(threads), folder / f"{name}.npz"
    if name == "noise":
        fit_estimator(folder, effort)
    elif name == "scales":
        fit_scales(path, choose(), run, effort)
    elif name.endswith("-finisher"):
        train_shipped_finisher(name.removesuffix("-finisher"), path, effort, run)
    elif name == "paper":
        train_shipped_paper(run).save(path)
    elif name.endswith("-stacks"):
        train_shipped_stacks(name.removesuffix("-stacks"), path, effort, run)
    else:
        steps = max(round(STEPS[name] * effort), 1)
        train_shipped(name, steps, run, path.with_suffix(".progress")).save(path)
    return f"{name}: {time.perf_counter() - start:.0f} s"
