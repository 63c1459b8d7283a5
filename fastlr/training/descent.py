"""Least squares over all stages at once, by stochastic gradient descent (Adam)."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fastlr.kernels.estimators.shrinkage import layout
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.osc.model import OscModel, OscStage
from fastlr.methods.scene import Run
from fastlr.training.gradient import Trace
from fastlr.training.mosaic import Mosaic

_WARM_UP = 0.03  # share of the steps over which the rate rises
_LEAST_WINDOW = 0.02


def descend(
    model: OscModel,
    mosaics: Iterable[Mosaic],
    steps: int,
    rate: float,
    run: Run,
) -> OscModel:
    """Improve `model` by one step for each of `steps` mosaics, and return the new model."""
    stages = [replace(stage, weights=stage.weights.copy()) for stage in model.stages]
    optimisers = [[_Optimiser(stage, role) for role in range(2)] for stage in stages]
    for step, mosaic in zip(range(steps), mosaics, strict=False):
        trace = Trace(mosaic.scene, stages, run.threads)
        gradients = trace.gradient(mosaic.loss_gradient(trace.estimate))
        done = (step + 0.5) / steps
        schedule = rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        for pair, gradient in zip(optimisers, gradients, strict=True):
            for optimiser, part in zip(pair, gradient, strict=True):
                optimiser.step(part, schedule)
        run.advance(1 / steps)
    return OscModel(tuple(stages), model.preset)


class _Adam:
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
        self._weights, self._size = stage.weights[role], stage.grouping.size
        self._rates = _relative_rates(stage)
        self._each, self._shared = _Adam(self._weights.shape), _Adam((layout.WINDOW, 1))
        self._usual_norm = 0.0

    def step(self, gradient: Floats, rate: float) -> None:
        gradient = gradient * (self._rates > 0)
        norm = float(np.sqrt(np.sum(gradient * gradient)))
        if not 0 < norm < np.inf:  # no such channel in this mosaic
            return
        usual = self._usual_norm or norm
        kept = min(norm, 2 * usual)  # one odd crop must not undo many steps
        self._usual_norm = 0.95 * usual + 0.05 * kept
        gradient *= kept / norm

        weights = self._weights
        weights -= rate * self._rates * self._each.direction(gradient)
        # A curve also moves as a whole, which is far less noisy than one coefficient at a time.
        shared = self._shared.direction(gradient[: layout.WINDOW].sum(axis=1, keepdims=True))
        weights[: layout.WINDOW] -= rate * self._rates[: layout.WINDOW] * shared
        window = weights[layout.WINDOW, : self._size]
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
