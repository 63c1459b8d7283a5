"""Least squares over all stages at once, by stochastic gradient descent (Adam)."""

import copy
import itertools
import pickle
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

import numpy as np

from fastlr.kernels.estimators.shrinkage import layout
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.osc.model import OscModel, OscStage, by_role
from fastlr.methods.scene import Run, Scene
from fastlr.methods.traits import TRAITS
from fastlr.training.gradient import Trace

_WARM_UP = 0.03  # share of the steps over which the rate rises
_LEAST_WINDOW = 0.02
_CHECKPOINT_STEPS = 250


class Lesson(Protocol):
    """What one step learns from: a `Mosaic`, or a `Clip`."""

    @property
    def scene(self) -> Scene: ...

    def loss_gradient(self, estimate: Floats) -> Floats: ...


def descend(
    model: OscModel,
    mosaics: Iterable[Lesson],
    steps: int,
    rate: float,
    run: Run,
    checkpoint: Path | None = None,
) -> OscModel:
    """Improve `model` by one step for each of `steps` mosaics, and return the new model.

    Progress is kept in the file `checkpoint`, from which the same call resumes with the same bits.
    """
    stages = copy.deepcopy(model.stages)
    optimisers, first = [[_Optimiser(stage, role) for role in range(2)] for stage in stages], 0
    purpose = [stage.grouping for stage in stages], steps, rate
    if checkpoint and checkpoint.exists():
        earlier, *state = pickle.loads(checkpoint.read_bytes())
        if earlier == purpose:
            first, stages, optimisers = state
    for step, mosaic in itertools.islice(enumerate(mosaics), first, steps):
        traits = mosaic.scene.traits
        trace = Trace(mosaic.scene, [stage.adjusted(traits) for stage in stages], run.threads)
        gradients = trace.gradient(mosaic.loss_gradient(trace.estimate))
        done = (step + 0.5) / steps
        schedule = rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        for pair, gradient in zip(optimisers, gradients, strict=True):
            for optimiser, part in zip(pair, gradient, strict=True):
                optimiser.step(part, schedule, traits)
        run.advance(1 / steps)
        if checkpoint and (step + 1) % _CHECKPOINT_STEPS == 0:
            keep_progress(checkpoint, (purpose, step + 1, stages, optimisers))
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    return OscModel(tuple(stages), model.preset)


def keep_progress(checkpoint: Path, state: object) -> None:
    """Write it whole or not at all."""
    draft = checkpoint.with_suffix(".partial")
    draft.write_bytes(pickle.dumps(state))
    draft.replace(checkpoint)


class Adam:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self._mean, self._square = np.zeros((2, *shape), np.float32)
        self._steps = 0

    def direction(self, gradient: Floats) -> Floats:
        self._steps += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.01 * (gradient * gradient - self._square)
        unbias = (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        return unbias * self._mean / (np.sqrt(self._square) + 1e-9)


class _Optimiser:
    """Steps the weights of one stage, for the lead component (role 0) or the others."""

    def __init__(self, stage: OscStage, role: int) -> None:
        self._stage, self._role = stage, role
        self._rates = _relative_rates(stage)
        self._each, self._shared = Adam(self._rates.shape), Adam((layout.WINDOW, 1))
        self._by_trait = Adam((TRAITS, layout.CURVES, self._rates.shape[1] + 1))
        self._usual_norm = 0.0

    def step(self, gradient: Floats, rate: float, traits: Floats | None) -> None:
        gradient = gradient * (self._rates > 0)
        norm = float(np.sqrt(np.sum(gradient * gradient)))
        if not 0 < norm < np.inf:  # no such channel in this mosaic
            return
        usual = self._usual_norm or norm
        kept = min(norm, 2 * usual)  # one odd crop must not undo many steps
        self._usual_norm = 0.95 * usual + 0.05 * kept
        gradient *= kept / norm

        weights = self._stage.weights[self._role]
        weights -= rate * self._rates * self._each.direction(gradient)
        # A curve also moves as a whole, which is far less noisy than one coefficient at a time.
        shared = self._shared.direction(gradient[: layout.WINDOW].sum(axis=1, keepdims=True))
        weights[: layout.WINDOW] -= rate * self._rates[: layout.WINDOW] * shared
        if self._stage.adjustments is not None and traits is not None:
            curves = gradient[: layout.CURVES]
            curves = np.column_stack([curves, curves.sum(axis=1)])
            own = by_role(traits)[self._role, :, None, None]
            direction = self._by_trait.direction(own * curves)
            rates = rate * self._rates[: layout.CURVES]
            self._stage.adjustments[self._role] -= rates * (
                direction[..., :-1] + direction[..., -1:]
            )
        window = weights[layout.WINDOW, : self._stage.grouping.size]
        np.maximum(window, _LEAST_WINDOW, out=window)


def _relative_rates(stage: OscStage) -> Floats:
    """How fast each weight moves; 0 for those that are fixed or unused."""
    rates = np.zeros_like(stage.weights[0])
    rates[:, : stage.grouping.size] = 1
    tables = rates[: layout.LEVEL_WEIGHTS].reshape(layout.CONDITIONS, layout.CURVES, -1)
    tables[1:] *= 0.5
    # With these, a strong signal could change in proportion to its strength.
    tables[:, [layout.LINEAR_MIX + layout.ESTIMATE, layout.LINEAR_MIX + layout.ESTIMATE_MEAN]] = 0
    return rates
