"""Simulated shots as a method gets them: through the noise estimator and the transforms."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastlr.api.estimation import estimate_noise
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.osc.staged import ALGORITHM
from fastlr.methods.scene import Scene
from fastlr.noise.model import ChannelGroup
from fastlr.pipeline.restoration import prepare
from fastlr.pipeline.scales import at_scale
from fastlr.pipeline.window import Layers, Window
from fastlr.simulation import shots
from fastlr.simulation.chance import Random, pick
from fastlr.training.apertures import Apertures, apertures_of
from fastlr.training.examples import target_of
from fastlr.training.mosaic import CROP, Mosaic
from fastlr.transforms.pyramid import halved

_INSTRUMENTS: dict[Callable[[Random, int], shots.Shot], float] = {
    shots.photographed: 38, shots.counted: 30, shots.dim: 22, shots.starry: 20, shots.resampled: 5,
    shots.reconstructed: 4, shots.speckled: 2, shots.noiseless: 4, shots.raw: 6, shots.sky: 4,
    shots.textbook: 4,
}  # fmt: skip
_LEAST_ERROR = 0.03  # of the noise's variance: smooth subjects come out far cleaner than sharp ones


class Recording(NamedTuple):
    scene: Scene
    group: ChannelGroup
    clean: Floats  # (channel, row, column)
    apertures: Apertures | None


def recording(rng: Random, side: int) -> Recording:
    """A shot in which the estimator finds noise, rightly or not."""
    while True:
        instrument = pick(rng, _INSTRUMENTS)
        shot = instrument(rng, side)
        noise = estimate_noise(shot.noisy, channel_axis=0, impulses=False)
        window = Window.whole(Layers(shot.noisy))
        prepared = next(prepare(window.block(window.plan.whole), noise, ALGORITHM))
        if prepared.scene.sigma == 1:
            apertures = apertures_of(shot.clean[0]) if instrument is shots.starry else None
            clean = target_of(prepared, shot.clean)
            return Recording(prepared.scene, prepared.group, clean, apertures)


def recorded_mosaic(rng: Random, cell: int) -> Mosaic:
    """At full resolution, or with a `cell` of 2 at half."""
    scene, group, clean, apertures = recording(rng, 2 * CROP * cell)
    if scene.missing is not None:  # what is missing there is a fill value, which stays
        scene = replace(scene, planes=np.where(scene.missing, clean, scene.planes), missing=None)
    finer = None
    if cell > 1:
        finer = at_scale(scene, group, 1)[0].traits
        scene, clean = replace(scene, planes=halved(scene.planes)), halved(clean)
        apertures = None if apertures is None else apertures[::2, ::2]
    scene, unit = at_scale(scene, group, cell, finer)
    return Mosaic(scene, clean / unit, _LEAST_ERROR, apertures)
