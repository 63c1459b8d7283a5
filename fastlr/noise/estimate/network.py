"""The small perceptrons that `python -m fastlr.training` fits to the simulator."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastlr.common.arrays import product
from fastlr.transforms.neighbourhoods import Floats

FOLDER = Path(__file__).parents[2] / "models"


class Network(NamedTuple):
    """Layers with a rectifier between them. Features are held to the range that was simulated."""

    limits: Floats  # (2, features)
    layers: tuple[Floats, ...]  # each (inputs + 1, outputs): the last row is the bias

    def __call__(self, features: Floats) -> Floats:
        values = np.clip(features, *self.limits)
        for number, layer in enumerate(self.layers):
            values = product(np.maximum(values, 0) if number else values, layer[:-1]) + layer[-1]
        return values

    def save(self, path: Path) -> None:
        np.savez_compressed(path, self.limits, *self.layers)


@functools.cache
def network(name: str) -> Network:
    with np.load(FOLDER / f"noise-{name}.npz") as stored:
        limits, *layers = (stored[key].astype(np.float32) for key in stored.files)
    return Network(limits, tuple(layers))
