"""Fitting a small perceptron by Adam."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
import scipy

from fastlr.kernels.simd.vector import Floats
from fastlr.noise.estimate.network import Network

# The derivative of a loss by the outputs, from the outputs and the targets.
Loss = Callable[[Floats, Floats], Floats]

_BATCH, _RATE, _DECAY = 256, 3e-3, 0.15
_JITTER = 0.1  # standard deviations of noise on each feature, so that none is trusted alone
_TAIL = 1e-3  # of the examples, beyond the limits that features are held to


def fit_network(
    features: Floats, targets: Floats, widths: Sequence[int], loss: Loss, steps: int, seed: int = 0
) -> Network:
    """`widths` are those of the hidden layers, then of the outputs."""
    rng = np.random.default_rng(seed)
    limits = np.quantile(features, [_TAIL, 1 - _TAIL], axis=0).astype(np.float32)
    features = np.clip(features, *limits)
    mean, scale = features.mean(axis=0), features.std(axis=0) + np.float32(1e-3)
    features = (features - mean) / scale
    layers = [
        rng.standard_normal((inputs + 1, outputs), np.float32) * np.float32(inputs**-0.5)
        for inputs, outputs in itertools.pairwise([features.shape[1], *widths])
    ]
    moments = [np.zeros((2, *layer.shape), np.float32) for layer in layers]
    jitter = _JITTER * rng.standard_normal((16 * _BATCH, features.shape[1]), np.float32)
    for step in range(steps):
        chosen, start = rng.integers(len(features), size=_BATCH), rng.integers(15 * _BATCH)
        values = [features[chosen] + jitter[start : start + _BATCH]]
        for layer in layers:
            values.append(values[-1] @ layer[:-1] + layer[-1])
            if layer is not layers[-1]:
                np.maximum(values[-1], 0, out=values[-1])
        slope = loss(values.pop(), targets[chosen]) / _BATCH
        rate = np.float32(_RATE * min((step + 1) / 300, 1 - step / steps))
        for layer, (first, second), inputs in zip(
            layers[::-1], moments[::-1], values[::-1], strict=True
        ):
            gradient = np.vstack([inputs.T @ slope, slope.sum(axis=0)])
            if layer is not layers[0]:
                slope = (slope @ layer[:-1].T) * (inputs > 0)
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient * gradient + 1e-16 - second)
            layer -= rate * (first / np.sqrt(second) + _DECAY * layer)
    layers[0][:-1] /= scale[:, None]
    layers[0][-1] -= mean @ layers[0][:-1]
    return Network(limits, tuple(layers))


def averaged(networks: Sequence[Network]) -> Network:
    """One network that gives the mean of several, which were fitted to the same features."""
    first, *hidden, last = zip(*(network.layers for network in networks), strict=True)
    layers = [np.hstack(first)]
    for own in hidden:
        weights = scipy.linalg.block_diag(*(layer[:-1] for layer in own))
        layers.append(np.vstack([weights, np.hstack([layer[-1] for layer in own])]))
    biases = np.sum([layer[-1] for layer in last], axis=0)
    layers.append(np.vstack([*(layer[:-1] for layer in last), biases]) / len(networks))
    return Network(networks[0].limits, tuple(layers))
