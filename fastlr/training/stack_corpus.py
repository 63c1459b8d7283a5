"""The training stream of the shipped models for stacks: one generated clip at a time."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from fastlr.kernels.linalg.cosine import cosine_matrix
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.frames import in_one_plane
from fastlr.methods.scene import Scene
from fastlr.simulation.pictures import training_pictures
from fastlr.training import clips
from fastlr.training.crops import correlated

SIDE = 48  # of a clip
_FRAMES = 4, 8, 10, 12, 12, 14, 16, 18
_KINDS = {"footage": 0.56, "volume": 0.23, "specimen": 0.21}
_COLOUR_EVERY = 10  # steps
# How often a picture is drawn, if not once: the varied, sharp ones most.
_SHARES = {"astronaut": 4, "camera": 4, "coffee": 3, "chelsea": 2, "rocket": 2, "coins": 2}
_SMOOTH = "retina", "cell", "clock"  # left out: the specimens stand in for them
_EVENT_WEIGHT = 4.0  # of the error on and around an event, which has few pixels but is measured
_SEAM = 2  # pixels at a clip's edge that do not count
_LEAST_ERROR = 0.04  # keeps easy clips from outweighing the rest; the noise has variance 1


@dataclass(frozen=True)
class Clip:
    """A noisy stack with its clean one, in units of the noise. It is trained on like a `Mosaic`."""

    scene: Scene
    clean: Floats
    weights: Floats | float = 1.0  # of each pixel's error

    def loss_gradient(self, estimate: Floats) -> Floats:
        """Of the squared error, divided by its own size as PSNR would have it."""
        inner = [np.pad(np.ones(n - 2 * _SEAM, np.float32), _SEAM) for n in self.clean.shape[2:]]
        weights = in_one_plane(np.broadcast_to(self.weights * np.outer(*inner), self.clean.shape))
        error = estimate - in_one_plane(self.clean)
        weighted = weights * error
        return weighted / np.float32((np.mean(weighted * error) + _LEAST_ERROR) * error[0].size)


class StackCorpus:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._pictures: dict[int, list[Floats]] = {1: [], 3: []}
        for name, picture in training_pictures().items():
            for scale in () if name in _SMOOTH else (1, 0.85, 0.65, 0.45):
                image = Image.fromarray(picture)
                scale *= min(512 / min(image.size), 1)
                size = round(scale * image.width), round(scale * image.height)
                view = np.atleast_3d(np.asarray(image.resize(size, Image.Resampling.LANCZOS)))
                planes = [ndimage.spline_filter(p, output="f4") for p in view.transpose(2, 0, 1)]
                for each in {1: np.mean(planes, 0, keepdims=True), len(planes): planes}.values():
                    self._pictures[len(each)] += [np.array(each)] * _SHARES.get(name, 1)

    def clips(self) -> Iterator[Clip]:
        """An endless stream."""
        for step in itertools.count(1):
            yield self._clip(1 if step % _COLOUR_EVERY else 3)

    def _clip(self, channels: int) -> Clip:
        rng = self._rng
        shape = int(rng.choice(_FRAMES[: 4 if channels > 1 else None])), SIDE, SIDE
        kind = rng.choice(list(_KINDS), p=list(_KINDS.values()))
        missing = random_stack_holes((shape[0], channels, SIDE, SIDE), rng)
        low, high = [(1, 8), (8, 50), (50, 120)][rng.choice(3, p=[0.1, 0.82, 0.08])]
        if kind == "specimen":
            clean = clips.specimen(rng, shape, channels)
        elif kind == "volume":
            clean = clips.volume(rng, shape, channels) / clips.log_uniform(rng, low, high)
        else:
            clean = clips.footage(rng, self._pictures[channels], shape)
            clean = clean[:, rng.permutation(channels)] / clips.log_uniform(rng, low, high)
        weights: Floats | float = 1.0
        if rng.random() < (0.75 if kind == "specimen" else 0.08):
            events = clips.spots(rng, shape, int(rng.integers(1, 12)))
            clean = clean + events * rng.uniform(0.5, 1, (channels, 1, 1)).astype(np.float32)
            near = ndimage.maximum_filter1d(np.minimum(events, 1), 3, axis=0)
            weights = 1 + (_EVENT_WEIGHT - 1) * near
        clean = clean - clean.mean()
        noise, correlation = _noise(clean.shape, rng)
        mixing = cosine_matrix(3).astype(np.float32) if channels > 1 else None
        scene = Scene(np.ascontiguousarray(clean + noise), missing, mixing=mixing)
        return Clip(replace(scene, correlation=correlation), clean, weights)


def random_stack_holes(
    shape: tuple[int, ...], rng: np.random.Generator
) -> NDArray[np.bool_] | None:
    """None for most clips; impulses, dead pixels, or blots and lost frames for the rest."""
    kind, missing = rng.random(), np.zeros(shape, bool)
    if kind < 0.1:
        missing |= rng.random(shape, np.float32) < rng.triangular(0, 0.1, 0.8)
    elif kind < 0.12:
        missing |= rng.random(shape[2:]) < clips.log_uniform(rng, 0.003, 0.2)
    elif kind < 0.18:
        for _ in range(rng.integers(1, 12)):
            top, left = (rng.integers(side) for side in shape[2:])
            height, width = rng.geometric(0.15, 2)
            frames = rng.integers(shape[0]) if rng.random() < 0.85 else slice(None)
            missing[frames, :, top : top + height, left : left + width] = True
        missing[rng.integers(shape[0])] |= rng.random() < 0.15
    return missing if missing.any() else None


def _noise(shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Floats, Floats | None]:
    """Noise, and the autocovariance that it is believed to have."""
    noise, correlation = rng.standard_normal(shape, np.float32), None
    if rng.random() < 0.1:
        noise, correlation = correlated(noise, rng)
    if rng.random() < 0.05:  # a fixed pattern too weak to be noticed
        noise += rng.uniform(0.1, 0.25) * rng.standard_normal(shape[1:], np.float32)
    if rng.random() < 0.3:  # a misjudged level
        noise *= np.float32(1 + rng.choice([-1, 1]) * rng.uniform(0.04, 0.15))
    return noise, correlation
