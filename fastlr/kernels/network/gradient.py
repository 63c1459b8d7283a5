"""Going back through a layer, for training."""

from typing import Any

import numpy as np

from fastlr.kernels.network.convolution import LEAK, convolve
from fastlr.kernels.network.grid import EVEN, ODD, Grid
from fastlr.kernels.simd.jit import inline, worker
from fastlr.kernels.simd.parallel import Parallel
from fastlr.kernels.simd.vector import (
    HAS_WIDE_REGISTERS,
    LANES,
    Floats,
    aligned,
    broadcast,
    lane_sum,
    load,
    load8,
    store,
    where,
    zeros_like,
)

_load, _WIDTH = (load, LANES) if HAS_WIDE_REGISTERS else (load8, 8)  # twelve sums fit the registers
_RUN = 1024  # pixels whose products are summed while they are in the cache


def unrectify(d_result: Floats, result: Floats, d_biases: Floats, threads: int = 1) -> Floats:
    """The derivative by a layer's sums, from that by its `result`. It also fills `d_biases`."""
    d_sums = aligned(*result.shape, zeroed=False)
    _unrectify(result.shape[1], (d_result, result, d_sums, d_biases), threads)
    return d_sums


def weight_gradient(d_sums: Floats, features: Floats, grid: Grid, threads: int = 1) -> Floats:
    result = np.zeros((2, d_sums.shape[1], features.shape[1], 3, 3), np.float32)
    _correlate(2, (d_sums, features, grid, result), threads)
    return result


def feature_gradient(d_sums: Floats, grid: Grid, weights: Floats, threads: int = 1) -> Floats:
    if not weights.size:
        return grid.features(0)
    return convolve(d_sums, grid, weights.swapaxes(1, 2)[..., ::-1, ::-1], None, threads)


@Parallel
@worker
def _unrectify(channel: int, thread: int, job: Any) -> None:
    d_result, result, d_sums, d_biases = job
    total = broadcast(0)
    for x in range(0, result.shape[2], LANES):
        even, odd = load(result, (EVEN, channel, x)), load(result, (ODD, channel, x))
        d_even, d_odd = load(d_result, (EVEN, channel, x)), load(d_result, (ODD, channel, x))
        plus = (d_even + d_odd) * where(even + odd > 0, 1, LEAK)
        minus = (d_even - d_odd) * where(even - odd > 0, 1, LEAK)
        store(d_sums, (EVEN, channel, x), (plus + minus) * 0.5)
        store(d_sums, (ODD, channel, x), (plus - minus) * 0.5)
        total += plus + minus
    d_biases[channel] = lane_sum(total) / 2


@Parallel
@worker
def _correlate(parity: int, thread: int, job: Any) -> None:
    d_sums, features, grid, result = job
    for start in range(grid.start, grid.stop, _RUN):
        run = start, min(start + _RUN, grid.stop)
        for first in range(0, d_sums.shape[1], 4):
            for channel in range(features.shape[1]):
                for row in range(3):
                    shift = (row - 1) * grid.pitch
                    out = result[parity, first:, channel, row]
                    _correlate_row(
                        d_sums[parity, first:], features[parity, channel], run, shift, out
                    )


@inline
def _correlate_row(
    d_sums: Floats, plane: Floats, run: tuple[int, int], shift: int, out: Floats
) -> None:
    """Four outputs by the three taps of a row."""
    a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = d0 = d1 = d2 = zeros_like(_load(plane, 0))
    for x in range(run[0], run[1], _WIDTH):
        left, own = _load(plane, x + shift - 1), _load(plane, x + shift)
        right = _load(plane, x + shift + 1)
        a, b = _load(d_sums, (0, x)), _load(d_sums, (1, x))
        c, d = _load(d_sums, (2, x)), _load(d_sums, (3, x))
        a0, a1, a2 = a0 + a * left, a1 + a * own, a2 + a * right
        b0, b1, b2 = b0 + b * left, b1 + b * own, b2 + b * right
        c0, c1, c2 = c0 + c * left, c1 + c * own, c2 + c * right
        d0, d1, d2 = d0 + d * left, d1 + d * own, d2 + d * right
    for i, total in enumerate((a0, a1, a2, b0, b1, b2, c0, c1, c2, d0, d1, d2)):
        out[i // 3, i % 3] += lane_sum(total)
