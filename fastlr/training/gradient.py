"""The squared error of all stages together, and its gradient by every weight."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastlr.common.arrays import mixed
from fastlr.kernels.engine.walk import blank, padded, tile_count
from fastlr.kernels.estimators.shrinkage.forward import Shrinkage
from fastlr.kernels.estimators.shrinkage.gradient import prepare_gradient, reverse_walk
from fastlr.kernels.estimators.shrinkage.layout import CONSTANTS, MOMENTUM
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.osc.model import OscStage
from fastlr.methods.osc.staged import Restoration, group_microseconds
from fastlr.methods.scene import Run, Scene


class _Record(NamedTuple):
    stage: OscStage
    state: Shrinkage
    planes: Floats  # before the stage
    steps: Floats
    totals: Floats


class Trace:
    """A scene denoised with a record of each stage, which lets `gradient` go back through them."""

    def __init__(self, scene: Scene, stages: Sequence[OscStage], threads: int) -> None:
        self._restoration = restoration = Restoration(scene)
        self._threads = threads
        self._records = []
        for stage in stages:
            state = restoration.state_for(stage, threads)
            before = restoration.gathered(state).copy(), restoration.iterate.steps.copy()
            self._records.append(
                _Record(stage, state, *before, restoration.apply(stage, Run(threads)))
            )
        self.estimate = restoration.estimate()

    def gradient(self, d_estimate: Floats) -> list[Floats]:
        """The loss's derivative by each stage's weights, from that by `estimate`."""
        iterate = self._restoration.iterate
        d_planes = mixed(iterate.mixing, padded(d_estimate))
        d_steps = np.zeros_like(d_planes)
        return [self._reverse(record, d_planes, d_steps) for record in self._records[::-1]][::-1]

    def _reverse(self, record: _Record, d_estimate: Floats, d_steps: Floats) -> Floats:
        """Take `d_estimate` and `d_steps` back over one stage, in place."""
        stage, state, planes, steps, totals = record
        channels, height, width = len(state.weights), totals.shape[1], state.width
        d_step = d_steps[:channels] + d_estimate[:channels]
        d_steps[:channels] = d_step * state.weights[:, CONSTANTS, MOMENTUM, None, None]

        inputs = blank(len(planes) + channels + 1, height, width)
        inputs[: len(planes)] = planes
        sums, divisor = totals[:-1, :, :width], totals[-1, :, :width]
        d_sums = np.divide(d_step[..., :width], divisor, out=inputs[len(planes) : -1, :, :width])
        inputs[-1, :, :width] = -d_sums[0] * sums[0] / divisor

        microseconds = 30 * group_microseconds(stage, channels)  # small tiles, for small mosaics
        frames = self._restoration.frames
        microseconds /= frames  # the tiles of a stack overlap too much to be small
        tiles = tile_count(stage.grouping, (frames, height // frames, width), microseconds)
        gradient = prepare_gradient(state, tiles)
        d_inputs = reverse_walk(
            inputs, inputs[0], width, stage.grouping, gradient, frames=frames,
            outputs=len(planes), microseconds=microseconds, threads=self._threads,
        )  # fmt: skip
        if state.shape.signals == 2:  # the first stage's input is given
            d_estimate[:channels] += d_inputs[:-1:2]
            d_estimate -= self._through_residual(d_inputs[1::2])

        d_weights = gradient.d_weights.sum(axis=0)
        d_weights[:, CONSTANTS, MOMENTUM] = np.einsum("cyx,cyx->c", d_step, steps[:channels])
        return np.stack([d_weights[0], d_weights[1:].sum(axis=0)])

    def _through_residual(self, d_residual: Floats) -> Floats:
        iterate = self._restoration.iterate
        by_channel = mixed(iterate.mixing[: len(d_residual)].T, d_residual)
        if len(iterate.observed):
            by_channel = by_channel * iterate.observed
        return mixed(iterate.mixing, by_channel)
