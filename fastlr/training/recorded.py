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
from fastlr.training.examples import target_of
from fastlr.training.mosaic import CROP, Mosaic
from fastlr.transforms.pyramid import halved

_INSTRUMENTS: dict[Callable[[Random, int], shots.Shot], float] = {
    shots.photographed: 32, shots.counted: 30, shots.dim: 18, shots.starry: 12, shots.resampled: 5,
    shots.reconstructed: 4, shots.speckled: 2, shots.noiseless: 5,
}  # fmt: skip
_CELLS = {1: 80, 2: 20}  # the scales that are trained on
# Least squares would give up a faint spot's flux for a quieter sky. Its height is in sigmas.
_ON_SPOTS, _SPOT_HEIGHT = 8.0, 0.35
_LEAST_ERROR = (
    0.08  # of the noise's variance: smooth subjects come out far cleaner than photographs
)


class Recording(NamedTuple):
    scene: Scene
    group: ChannelGroup
    clean: Floats  # (channel, row, column)
    emphasis: Floats  # (row, column): how much each pixel's error counts


def recording(rng: Random, side: int) -> Recording:
    """A shot in which the estimator finds noise, rightly or not."""
    while True:
        instrument = pick(rng, _INSTRUMENTS)
        shot = instrument(rng, side)
        noise = estimate_noise(shot.noisy, channel_axis=0, impulses=False)
        window = Window.whole(Layers(shot.noisy))
        prepared = next(prepare(window.block(window.plan.whole), noise, ALGORITHM))
        if prepared.scene.sigma == 1:
            emphasis = np.ones((side, side), np.float32)
            if instrument is shots.starry:
                emphasis += _ON_SPOTS * (shot.clean[0] - np.median(shot.clean) > _SPOT_HEIGHT)
            return Recording(
                prepared.scene, prepared.group, target_of(prepared, shot.clean), emphasis
            )


def recorded_mosaic(rng: Random) -> Mosaic:
    cell = pick(rng, _CELLS)
    scene, group, clean, emphasis = recording(rng, 2 * CROP * cell)
    if scene.missing is not None:  # what is missing there is a fill value, which stays
        scene = replace(scene, planes=np.where(scene.missing, clean, scene.planes), missing=None)
    finer = None
    if cell > 1:
        finer = at_scale(scene, group, 1)[0].traits
        scene, clean = replace(scene, planes=halved(scene.planes)), halved(clean)
        emphasis = halved(emphasis)
    scene, unit = at_scale(scene, group, cell, finer)
    return Mosaic(scene, clean / unit, _LEAST_ERROR, emphasis)
