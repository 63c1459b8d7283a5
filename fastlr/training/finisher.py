"""Training a finisher on what a method makes of simulated pictures."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastlr.common.arrays import mixed
from fastlr.kernels.network.resampling import INPUTS
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.finisher.evidence import CONDITIONS, EXPERTS, Context, View, evidence
from fastlr.methods.finisher.network import Layer, Network
from fastlr.methods.method import Method
from fastlr.methods.scene import Run
from fastlr.training.apertures import Apertures, with_shared_error
from fastlr.training.descent import Adam
from fastlr.training.mosaic import Mosaic
from fastlr.training.network_gradient import RecordedPass

BATCH = 4  # exercises in a step
_POOL = 4000  # of exercises, from which they are drawn
_MOST_CUT = 24  # pixels that one may lose along each side, which shifts it on the grids
_WARM_UP = 100  # steps
_MOMENTUM = 0.94
_LARGEST_NORM = 1.3  # of an output's weights: with more, features grow from layer to layer
_ADJUSTMENT_RATE = 0.3  # relative to that of the weights
_LARGEST_ERROR = 6.0  # in sigmas; the loss is linear beyond it


class Exercise(NamedTuple):
    view: View
    context: Context
    wanted: Floats  # the correction that would give the clean picture
    weights: Floats  # of each pixel's squared error
    apertures: Apertures | None = None


def untrained_network(levels: Sequence[tuple[int, int, int]], rng: np.random.Generator) -> Network:
    """`levels` are each grid's channels, and its layers on the way down and up."""
    widths = [INPUTS, *(width for width, _, _ in levels)]
    shapes = []
    for level, (width, down, _) in enumerate(levels):
        shapes += [(width, INPUTS + bool(level) * widths[level])] + [(width, width)] * (down - 1)
    for level, (width, _, up) in list(enumerate(levels))[::-1]:
        shapes += [(width, width)] * (up - 1) + [(widths[level], width)]
    layers = []
    for outputs, inputs in shapes:
        weights = rng.normal(0, (1.5 / 9 / inputs) ** 0.5, (2, outputs, inputs, 3, 3))
        adjustments = np.zeros((EXPERTS, 2, outputs, CONDITIONS), np.float32)
        layers.append(Layer(np.array([weights] * EXPERTS, np.float32), adjustments))
    layers[-1].weights[:] = 0
    return Network(tuple((down, up) for _, down, up in levels), tuple(layers))


def exercises(mosaic: Mosaic, method: Method, threads: int) -> list[Exercise]:
    """One for each component."""
    scene = mosaic.scene
    estimate = method.restore(scene, Run(threads))
    wanted = mixed(scene.mixing, mosaic.clean - estimate[0]).astype(np.float32)
    weights = mosaic.error_weights(estimate[0]).astype(np.float32)
    return [
        Exercise(*told, own, weights, mosaic.apertures)
        for told, own in zip(evidence(scene, estimate), wanted, strict=True)
    ]


class Pool:
    """Recent exercises, which are drawn at random and in new orientations."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self.added = rng, 0
        self._exercises: list[Exercise] = []

    def add(self, fresh: Iterable[Exercise]) -> None:
        for exercise in fresh:
            if len(self._exercises) == _POOL:
                del self._exercises[self._rng.integers(_POOL // 2)]
            self._exercises.append(exercise)
            self.added += 1

    def batch(self) -> list[Exercise]:
        numbers = self._rng.integers(len(self._exercises), size=BATCH)
        return [_reoriented(self._exercises[number], self._rng) for number in numbers]


def _reoriented(exercise: Exercise, rng: np.random.Generator) -> Exercise:
    cuts = rng.integers(_MOST_CUT // 2, size=(2, 2))
    box = tuple(slice(first, -last or None) for first, last in cuts)
    down, across, is_transposed = rng.choice([-1, 1], 3)

    def turned(plane: Any) -> Any:
        if plane is None:
            return None
        plane = plane[box][::down, ::across]
        return plane.T if is_transposed > 0 else plane

    view, context, *planes = exercise
    context = context.transposed() if is_transposed > 0 else context
    return Exercise(View._make(map(turned, view)), context, *map(turned, planes))


class Trainer:
    """Improves a network in place. Each step on a layer's weights is made orthogonal, which is
    several times quicker here than Adam's (Muon; Jordan et al., 2024).
    """

    def __init__(self, network: Network, steps: int, rate: float) -> None:
        self.network, self.steps, self._rate, self.done = network, steps, rate, 0
        self._means = [np.zeros_like(layer.weights) for layer in network.layers]
        self._adams = [Adam(layer.adjustments.shape) for layer in network.layers]
        self._usual_norms = np.zeros(EXPERTS)

    def step(self, batch: Iterable[Exercise], threads: int) -> None:
        found, shares = [], []
        for view, context, wanted, weights, apertures in batch:
            recorded = RecordedPass(self.network, context, threads)
            error = (recorded.correction(view) - wanted).clip(-_LARGEST_ERROR, _LARGEST_ERROR)
            found.append(recorded.gradient(weights * with_shared_error(error, apertures)))
            shares.append(context.experts * self._kept(found[-1], context))
        rate = self._rate * min((self.done + 1) / _WARM_UP, 1 - self.done / self.steps)
        states = self.network.layers, self._means, self._adams, zip(*found, strict=True)
        for (values, adjustments), mean, adam, parts in zip(*states, strict=True):
            d_values, d_adjustments = (
                np.tensordot(np.transpose(shares), each, 1) for each in zip(*parts, strict=True)
            )
            mean += (1 - _MOMENTUM) * (d_values - mean)
            values -= rate * _orthogonal(_MOMENTUM * mean + (1 - _MOMENTUM) * d_values)
            norms = np.sqrt(np.einsum("epoiyx,epoiyx->epo", values, values))
            values *= (_LARGEST_NORM / np.maximum(norms, _LARGEST_NORM))[..., None, None, None]
            adjustments -= rate * _ADJUSTMENT_RATE * adam.direction(d_adjustments)
        self.done += 1

    def _kept(self, gradient: list[Layer], context: Context) -> float:
        """A factor that evens out the experts, and limits what one odd picture can undo."""
        norm = (
            sum(float(np.vdot(layer.weights, layer.weights)) for layer in gradient) ** 0.5 + 1e-12
        )
        expert = context.experts.argmax()
        usual = float(self._usual_norms[expert]) or norm
        kept = min(norm, 3 * usual)
        self._usual_norms[expert] = 0.98 * usual + 0.02 * kept
        return kept / norm / usual


def _orthogonal(steps: Floats) -> Floats:
    """Each (output, rest) matrix with singular values near 1, by Newton and Schulz's iteration."""
    matrices = steps.reshape(*steps.shape[:3], -1)
    matrices = matrices / (np.linalg.norm(matrices, axis=(2, 3), keepdims=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.swapaxes(2, 3)
        matrices = 3.4445 * matrices + (2.0315 * gram @ gram - 4.775 * gram) @ matrices
    return matrices.reshape(steps.shape)
