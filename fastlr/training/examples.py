"""A user's pictures as the methods will see them: through the same noise model as in `denoise`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlr.kernels.simd.vector import Floats
from fastlr.methods.method import Method
from fastlr.methods.scene import Scene
from fastlr.noise.model import NoiseModel
from fastlr.pipeline.restoration import prepare
from fastlr.pipeline.window import Layers, Window
from fastlr.training.crops import add_unit_noise, random_crop, random_holes, reoriented
from fastlr.training.mosaic import CROP, CROPS, Crop, Mosaic


class Pair(NamedTuple):
    """Frames of (channels, height, width), in the user's units."""

    noisy: NDArray[Any]
    clean: NDArray[Any]
    noise: NoiseModel

    def rows(self, part: slice) -> "Pair":
        return Pair(self.noisy[:, part], self.clean[:, part], self.noise)


class Example(NamedTuple):
    scene: Scene
    clean: Floats


def examples_of(pair: Pair, method: Method) -> Iterator[Example]:
    window = Window.whole(Layers(pair.noisy))
    for region in window.plan.regions(window.plan.whole):
        box = tuple(span.own for span in region)
        clean = pair.clean[:, box[0], box[1]]
        for scene, _, planes, *_ in prepare(window.block(box), pair.noise, method.algorithm):
            if scene.sigma and min(scene.planes.shape[2:]) >= CROP:
                target = np.stack([plane.alike(clean[c]) for (_, c), plane in planes.items()])
                # The model cannot, and should not, learn an offset between the two.
                observed = True if scene.missing is None else ~scene.missing[0]
                offset = np.mean(scene.planes[0] - target, (1, 2), keepdims=True, where=observed)
                yield Example(scene, target + offset)


def mosaics_of(
    examples: Sequence[Example], fresh_noise: bool, rng: np.random.Generator
) -> Iterator[Mosaic]:
    """An endless stream, with each example's own noise, or with new noise and holes each time."""
    sizes = np.array([example.clean.size for example in examples])
    while True:
        scene, clean = examples[rng.choice(len(examples), p=sizes / sizes.sum())]
        crops = []
        for _ in range(CROPS):
            box = random_crop(clean.shape, rng)
            if fresh_noise:
                target = reoriented(clean[box], rng)
                crops.append(add_unit_noise(target, random_holes(target.shape, rng), rng))
            else:
                missing = np.broadcast_to(
                    False if scene.missing is None else scene.missing[0], clean.shape
                )
                crops.append(Crop(scene.planes[0][box], clean[box], missing[box]))
        mosaic = Mosaic.of(crops, scene.mixing)
        yield replace(mosaic, scene=replace(mosaic.scene, correlation=scene.correlation))
