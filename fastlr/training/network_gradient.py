"""The gradient of the finisher's correction by its weights."""

import numpy as np

from fastlr.kernels.network.gradient import feature_gradient, unrectify, weight_gradient
from fastlr.kernels.network.grid import EVEN, ODD, Grid
from fastlr.kernels.network.resampling import INPUTS, add_doubled, halve
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.finisher.evidence import Context
from fastlr.methods.finisher.network import OUTPUT_UNIT, Layer, Network, Pass


class RecordedPass(Pass):
    """Keeps what each layer took and gave, which lets `gradient` go back through them once."""

    def __init__(self, network: Network, context: Context, threads: int = 1) -> None:
        super().__init__(network, context, threads)
        self._records: list[tuple[Floats, Floats, Grid]] = []

    def layer(self, number: int, features: Floats, grid: Grid) -> Floats:
        result = super().layer(number, features, grid)
        self._records.append((features, result, grid))
        return result

    def gradient(self, d_correction: Floats) -> list[Layer]:
        """The loss's derivative by the blend of the experts' layers."""
        found: list[Layer] = []
        d_skipped: list[tuple[Floats, Grid]] = []
        d_features = self._d_outputs(d_correction)
        for level, (_, up) in enumerate(self.network.depths):
            if level:
                fine = d_skipped[-1][1]
                coarse = fine.halved().features(d_features.shape[1])
                d_features = 4 * halve(d_features, fine, coarse, self.threads)
            for _ in range(up):
                grid = self._records[-1][2]
                d_features = self._back(d_features, 0, found)
            d_skipped.append((d_features, grid))
        d_skipped.pop()
        for down, _ in self.network.depths[::-1]:
            for left in range(down)[::-1]:
                d_features = self._back(d_features, 0 if left else INPUTS, found)
            if d_skipped:
                d_features = add_doubled(*d_skipped.pop(), d_features / np.float32(4), self.threads)
        return found[::-1]

    def _d_outputs(self, d_correction: Floats) -> Floats:
        inputs, _, grid = self._records[0]
        plane = np.zeros((2 * grid.height, 2 * grid.width), np.float32)
        plane[: len(d_correction), : d_correction.shape[1]] = d_correction
        plane *= OUTPUT_UNIT * self.context.sigmas[1, 0]
        result = np.zeros_like(inputs)
        quarters = plane.reshape(grid.height, 2, grid.width, 2).transpose(1, 3, 0, 2)
        grid.pixels(result[ODD].reshape(2, 2, 2, -1))[:] = quarters
        np.multiply(result[ODD], inputs[ODD], out=result[EVEN])
        return result

    def _back(self, d_result: Floats, given: int, found: list[Layer]) -> Floats:
        """Go back over the latest layer, of whose inputs the first `given` need no derivative."""
        features, result, grid = self._records.pop()
        weights, _, gains = self.layers[len(self._records)]
        d_adjustments = np.zeros((2, len(gains)), np.float32)
        if found:  # the last layer has no biases and no rectifier
            d_result = unrectify(d_result, result, d_adjustments[0], self.threads)
        d_weights = weight_gradient(d_result, features, grid, self.threads)
        own = np.einsum(
            "e,e...->...", self.context.experts, self.network.layers[len(self._records)].weights
        )
        d_adjustments[1] = np.einsum("poiyx,poiyx->o", d_weights, own)
        d_weights *= gains[:, None, None, None]
        found.append(Layer(d_weights, d_adjustments[..., None] * self.context.conditions))
        return feature_gradient(d_result, grid, weights[:, :, given:], self.threads)
