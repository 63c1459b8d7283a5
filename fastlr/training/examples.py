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
from fastlr.pipeline.restoration import Prepared, prepare
from fastlr.pipeline.scales import at_scale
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
        for prepared in prepare(window.block(box), pair.noise, method.algorithm):
            scene = prepared.scene
            if scene.sigma and min(scene.planes.shape[2:]) >= CROP:
                target = target_of(prepared, clean)
                if not method.algorithm.expects_plain_noise:
                    scene, unit = at_scale(scene, prepared.group, 1)
                    target /= unit
                yield Example(scene, target)


def target_of(prepared: Prepared, clean: NDArray[Any]) -> Floats:
    """What a method should make of a one-frame scene, from its `clean` (channel, row, column)."""
    scene, planes = prepared.scene, prepared.planes
    target = np.stack([plane.alike(clean[c]) for (_, c), plane in planes.items()])
    # The model cannot, and should not, learn an offset between the two.
    observed = True if scene.missing is None else ~scene.missing[0] | scene.missing[0].all()
    return target + np.mean(scene.planes[0] - target, (1, 2), keepdims=True, where=observed)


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
        alike = replace(mosaic.scene, correlation=scene.correlation, traits=scene.traits)
        yield replace(mosaic, scene=alike)
