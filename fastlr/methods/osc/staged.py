"""OSC in stages: each matches patches on the estimate so far and shrinks what is noise."""

import numpy as np

from fastlr.common.arrays import mixed
from fastlr.kernels.engine.walk import blank, padded
from fastlr.kernels.estimators.shrinkage.feedback import Iterate, feed_back
from fastlr.kernels.estimators.shrinkage.forward import Shrinkage, prepare, shape_of, shrink_walk
from fastlr.kernels.estimators.shrinkage.layout import CONSTANTS, MOMENTUM, WINDOW
from fastlr.kernels.simd.vector import Floats, aligned
from fastlr.methods.frames import by_frame, first_guess, in_one_plane
from fastlr.methods.method import Algorithm
from fastlr.methods.osc.model import OscConfig, OscStage
from fastlr.methods.scene import Run, Scene
from fastlr.methods.traits import believed, coefficient_deviations

# With more, a shipped model's second stage runs twice, which gains 0.15 dB at 70%.
_MANY_HOLES = 0.4


def restore(scene: Scene, preset: str, config: OscConfig, run: Run) -> Floats:
    if scene.sigma == 0 and scene.missing is None:
        run.advance(1)
        return scene.planes.copy()
    stages = config.stages(preset, len(scene.planes))
    is_sparse = scene.missing is not None and scene.missing.mean() > _MANY_HOLES
    if is_sparse and config.model is None and len(scene.planes) == 1:
        stages = [*stages[:2], *stages[1:]]
    restoration = Restoration(scene, run.threads)
    traits = None if scene.traits is None else believed(scene.traits)
    for stage in stages:
        restoration.apply(stage.adjusted(traits), run.part(1 / len(stages)))

    estimate = by_frame(restoration.estimate(), restoration.frames)
    removed = scene.planes - estimate
    variance = 1.0 if scene.correlation is None else max(float(scene.correlation.max()), 1.0)
    limit = config.largest_change * variance**0.5
    if scene.has_outliers:  # or those that were missed would stay as specks
        limit *= 2
    np.clip(removed, -limit, limit, out=removed)
    if scene.sigma < 1:  # the stages took the noise for 1
        removed *= np.float32(scene.sigma**2)
    result = np.subtract(scene.planes, removed, out=removed)
    return result if scene.missing is None else np.where(scene.missing, estimate, result)


class Restoration:
    """A scene on its way through the stages."""

    def __init__(self, scene: Scene, threads: int = 1) -> None:
        self.frames, channels, rows, self.width = scene.planes.shape
        height = self.frames * rows
        self.correlation = scene.correlation
        self.has_residual = False
        filled = in_one_plane(first_guess(scene, threads))
        if scene.missing is None:
            observed = blank(0, height, self.width)
            self.holes = blank(1, 0, self.width)
        else:
            observed = padded(~in_one_plane(scene.missing))
            self.holes = (1 - observed.mean(axis=0)).reshape(self.frames, rows, -1)
        mixing = np.array(
            np.eye(channels) if scene.mixing is None else scene.mixing, np.float32, order="C"
        )
        noisy = padded(mixed(mixing, filled))
        planes = blank(2 * channels, height, self.width)
        planes[::2] = noisy
        self.iterate = Iterate(noisy, planes, blank(channels, height, self.width), observed, mixing)

    def apply(self, stage: OscStage, run: Run) -> Floats:
        """Run a stage, and return the sums of its walk."""
        state = self.state_for(stage, run.threads)
        channels, patch = len(state.weights), stage.grouping.patch
        planes = self.gathered(state)
        totals = shrink_walk(
            planes,
            planes[0],
            self.width,
            stage.grouping,
            state,
            frames=self.frames,
            outputs=channels,
            window=stage.weights[0, WINDOW, : state.shape.size].reshape(-1, patch, patch),
            microseconds=group_microseconds(stage, channels),
            threads=run.threads,
            advance=run.advance,
        )
        feed_back(self.iterate, totals, state.weights[:, CONSTANTS, MOMENTUM].copy(), run.threads)
        self.has_residual = True
        return totals

    def state_for(self, stage: OscStage, threads: int) -> Shrinkage:
        channels = len(self.iterate.noisy) if stage.all_channels else 1
        weights = aligned(channels, *stage.weights.shape[1:], zeroed=False)
        weights[0], weights[1:] = stage.weights
        weights[1:, WINDOW] = weights[0, WINDOW]
        shape = shape_of(stage.grouping, 2 if self.has_residual else 1)
        if self.correlation is None:
            deviations = np.ones((channels, shape.size), np.float32)
        else:
            deviations = coefficient_deviations(self.correlation[:channels], shape.patch)
            deviations = np.tile(deviations, shape.depth)
        return prepare(shape, weights, deviations, self.holes, self.width, threads)

    def gathered(self, state: Shrinkage) -> Floats:
        """The planes that a stage reads. The first needs no residual, which is still zero."""
        planes = self.iterate.planes if state.shape.signals == 2 else self.iterate.noisy
        return planes[: state.shape.signals * len(state.weights)]

    def estimate(self) -> Floats:
        """The channels as they stand, each with its frames one below the other."""
        return mixed(self.iterate.mixing.T, self.iterate.planes[::2, :, : self.width])


def group_microseconds(stage: OscStage, channels: int) -> float:
    return channels * stage.grouping.count * max(stage.grouping.size / 64, 1) / 5


ALGORITHM = Algorithm(
    restore, OscConfig, margin=40, joins_channels=True, joins_frames=OscConfig.joins_frames
)
