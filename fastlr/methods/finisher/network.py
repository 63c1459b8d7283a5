"""A U-shaped network: down through coarser grids and up again. See docs/osc.md."""

from typing import NamedTuple

import numpy as np

from fastlr.kernels.network.convolution import convolve
from fastlr.kernels.network.grid import EVEN, ODD, Grid
from fastlr.kernels.network.resampling import INPUTS, add_doubled, assemble, describe, halve
from fastlr.kernels.simd.vector import Floats, round_up
from fastlr.methods.finisher.evidence import Context, View

OUTPUT_UNIT = 0.1  # of the noise, so that the last layer's weights are of the others' size


class Layer(NamedTuple):
    """Trained numbers, with a leading axis for the experts."""

    weights: Floats  # (expert, parity, output, input, 3, 3)
    adjustments: Floats  # (expert, 2, output, condition): to the bias, and to the gain


class Tuned(NamedTuple):
    """A layer for one `Context`."""

    weights: Floats
    biases: Floats
    gains: Floats  # already part of `weights`


class Network(NamedTuple):
    """The layers in the order in which they run. The last one is linear."""

    depths: tuple[tuple[int, int], ...]  # for each grid, its layers on the way down and up
    layers: tuple[Layer, ...]

    def tuned(self, context: Context) -> list[Tuned]:
        result, experts = [], context.experts
        for layer in self.layers:
            biases, gains = np.einsum("e,eko->ko", experts, layer.adjustments @ context.conditions)
            weights = np.einsum("e,e...->...", experts, layer.weights)
            result.append(Tuned(weights * (1 + gains)[:, None, None, None], biases, 1 + gains))
        return result


class Pass:
    """A network, ready for one component."""

    def __init__(self, network: Network, context: Context, threads: int = 1) -> None:
        self.network, self.context, self.threads = network, context, threads
        self.layers = network.tuned(context)

    def correction(self, view: View) -> Floats:
        """What to add to the estimate."""
        depths, numbers, threads = self.network.depths, iter(range(len(self.layers))), self.threads
        planes, fine = _laid_out(view, 2 ** len(depths))
        skipped: list[tuple[Floats, Grid]] = []
        for (down, _), (lead, own) in zip(depths, self.context.sigmas.T, strict=False):
            grid = fine.halved()
            means = halve(planes, fine, grid.features(2), threads)
            features = grid.features(INPUTS + (skipped[-1][0].shape[1] if skipped else 0))
            scales = np.array([[2, 1 / lead], [0.5 / own, 1 / own]], np.float32)
            describe(planes, fine, means, scales, features, threads)
            if skipped:
                halve(*skipped[-1], features, threads)
            else:
                inputs = features
            for _ in range(down):
                features = self.layer(next(numbers), features, grid)
            skipped.append((features, grid))
            planes, fine = means, grid

        skipped.pop()
        for _, up in depths[::-1]:
            for _ in range(up):
                features = self.layer(next(numbers), features, grid)
            if skipped:
                grid = skipped[-1][1]
                features = add_doubled(*skipped.pop(), features, threads)
        height, width = view.estimate.shape
        plane = assemble(features, inputs, grid, threads)[:height, :width]
        return np.multiply(plane, OUTPUT_UNIT * self.context.sigmas[1, 0], out=plane)

    def layer(self, number: int, features: Floats, grid: Grid) -> Floats:
        weights, biases, _ = self.layers[number]
        is_last = number == len(self.layers) - 1
        return convolve(features, grid, weights, None if is_last else biases, self.threads)


def _laid_out(view: View, multiple: int) -> tuple[Floats, Grid]:
    """The planes that `describe` takes, extended with holes to a size that halves well."""
    height, width = view.estimate.shape
    grid = Grid.of(round_up(height, multiple), round_up(width, multiple))
    planes = grid.features(2)
    planes[..., grid.start + grid.width :: grid.pitch] = 0
    pixels = grid.pixels(planes)
    pixels[:, 0, height:] = pixels[:, 0, :, width:] = np.reshape([1, 0], (2, 1, 1))
    own = pixels[..., :height, :width]
    own[EVEN, 0], own[ODD, 0] = 0 if view.holes is None else view.holes, view.residual
    own[EVEN, 1], own[ODD, 1] = view.lead, view.estimate
    pixels[:, 1, :height, width:] = own[:, 1, :, -1:]
    pixels[:, 1, height:] = pixels[:, 1, height - 1 : height]
    return planes, grid
