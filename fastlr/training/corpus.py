"""The training stream of the shipped models: pictures under white noise, and simulated shots."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from PIL import Image

from fastlr.kernels.linalg.cosine import cosine_matrix
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.traits import traits_of
from fastlr.simulation.pictures import training_pictures
from fastlr.simulation.shapes import dead_leaves, star_field
from fastlr.simulation.subjects import SHARES, drawing
from fastlr.training.crops import add_unit_noise, correlated, random_crop, random_holes, reoriented
from fastlr.training.mosaic import CROP, CROPS, Crop, Mosaic
from fastlr.training.recorded import recorded_mosaic

_SHARES = SHARES | {"stars": 2, "drawings": 3}
_JPEG = "rocket", "hubble_deep_field", "retina"  # shrunk, to hide their blocks
_COLOUR_EVERY = 7  # steps
_RECORDED_SHARE = 0.45  # of the steps; the rest have Gaussian noise
_HOLED_SHARE = 0.7  # of those, in which crops may have holes
_CORRELATED_SHARE = 0.25  # of those without holes, whose noise has a known spectrum
_MISJUDGED_SHARE, _MISJUDGEMENT = 0.3, 0.18  # of them all, and by how much in the log of sigma


class Corpus:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        pictures = training_pictures()
        self._views = {
            name: _views(Image.fromarray(p), name in _JPEG) for name, p in pictures.items()
        }
        textures = [views[0].mean(axis=0) for views in self._views.values()]
        self._views["leaves"] = [dead_leaves(rng, textures) for _ in range(48)]
        self._views["drawings"] = [drawing(rng, 2 * CROP) for _ in range(48)]
        self._views["stars"] = [star_field(rng) for _ in range(8)]

    def mosaics(self, halved_share: float = 0.0) -> Iterator[Mosaic]:
        """An endless stream, with this share of the simulated shots at half their resolution."""
        rng = self._rng
        for step in itertools.count(1):
            if rng.random() < _RECORDED_SHARE:
                yield recorded_mosaic(rng, 2 if rng.random() < halved_share else 1)
                continue
            channels = 1 if step % _COLOUR_EVERY else 3
            mixing = cosine_matrix(3).astype(np.float32) if channels == 3 else None
            has_holes = rng.random() < _HOLED_SHARE
            mosaic = Mosaic.of([self._crop(channels, has_holes) for _ in range(CROPS)], mixing)
            scene, clean = mosaic.scene, mosaic.clean
            if scene.missing is None and rng.random() < _CORRELATED_SHARE:
                noise, correlation = correlated(scene.planes - clean, rng)
                scene = replace(scene, planes=clean + noise, correlation=correlation)
            factor = float(np.exp(rng.normal(0, _MISJUDGEMENT) * (rng.random() < _MISJUDGED_SHARE)))
            scene = replace(scene, planes=scene.planes * factor)
            yield Mosaic(replace(scene, traits=traits_of(scene)), clean * factor)

    def _crop(self, channels: int, has_holes: bool) -> Crop:
        rng = self._rng
        names = [name for name in _SHARES if len(self._views[name][0]) >= channels]
        shares = np.array([_SHARES[name] for name in names])
        views = self._views[rng.choice(names, p=shares / shares.sum())]
        view = views[rng.integers(len(views))]
        clean = reoriented(view[random_crop(view.shape, rng)], rng)
        if len(clean) > channels:
            clean = np.einsum("c,cyx->yx", rng.dirichlet([1, 2, 1]).astype(np.float32), clean)[None]
        elif channels > 1:
            grey = clean.mean(axis=0)
            clean = grey + rng.uniform(0.4, 1.3) * (clean[rng.permutation(3)] - grey)
        missing = random_holes(clean.shape, rng) if has_holes else np.zeros(clean.shape, bool)
        lowest = 0.25 if missing.any() else 1
        low, high = [(lowest, 8), (8, 60), (60, 110)][rng.choice(3, p=[0.13, 0.8, 0.07])]
        return add_unit_noise(clean / float(low * (high / low) ** rng.random()), missing, rng)


def _views(picture: Image.Image, is_jpeg: bool) -> list[Floats]:
    """The picture at several sizes and angles, each as (channels, height, width)."""
    views = []
    sizes_and_angles = (
        (1, 0),
        (1, 0),
        (1, 0),
        (0.8, 0),
        (0.8, 12),
        (0.65, 0),
        (0.6, 33),
        (0.5, 0),
        (0.4, 0),
    )
    for scale, angle in sizes_and_angles:
        turned = picture.rotate(angle, Image.Resampling.BICUBIC)
        inset = min(picture.size) * min(angle / 90, 0.2)
        box = inset, inset, picture.width - inset, picture.height - inset
        scale *= 0.7 if is_jpeg else 1
        size = [max(round(scale * (side - 2 * inset)), CROP) for side in picture.size]
        resized = turned.resize((size[0], size[1]), Image.Resampling.LANCZOS, box)
        view = np.atleast_3d(np.asarray(resized))
        views.append(np.ascontiguousarray(view.transpose(2, 0, 1), np.float32))
    return views
