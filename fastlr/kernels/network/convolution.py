"""One layer: a 3×3 convolution of the even features and one of the odd, and a rectifier."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import alloca_once_value, for_range
from numba.extending import intrinsic

from fastlr.kernels.network.grid import EVEN, ODD, Grid, inside
from fastlr.kernels.simd.jit import FASTMATH, worker
from fastlr.kernels.simd.parallel import Parallel
from fastlr.kernels.simd.vector import (
    HAS_WIDE_REGISTERS,
    LANES,
    Floats,
    at,
    emit_broadcast,
    emit_load,
    emit_store,
    load,
    maximum,
    store,
)

LEAK = 0.125  # of what is below zero; with none, whole layers fall silent in training
_NO_BIASES = np.zeros(0, np.float32)
# The outputs and pixels whose sums fill the registers, and the lanes of a register.
_BLOCK, _WIDTH, _LANES = (8, 32, 16) if HAS_WIDE_REGISTERS else (4, 24, 8)
_RUN = 192  # pixels in a task


def convolve(
    features: Floats, grid: Grid, weights: Floats, biases: Floats | None, threads: int = 1
) -> Floats:
    """`weights` are (2, outputs, inputs, 3, 3), with a multiple of 8 outputs.

    With `biases`, which are added to the even outputs, each even e and odd o are rectified
    together: e + o and e - o shrink where they are negative. Without, the layer is linear.
    """
    outputs = weights.shape[1]
    blocks = weights.reshape(2, -1, _BLOCK, *weights.shape[2:]).transpose(0, 1, 4, 3, 5, 2)
    blocks = np.ascontiguousarray(blocks).reshape(*blocks.shape[:4], -1)
    result = grid.features(outputs)
    job = features, grid, inside(grid), blocks, _NO_BIASES if biases is None else biases, result
    _convolve(-(-(grid.stop - grid.start) // _RUN), job, threads)
    return result


@Parallel
@worker
def _convolve(task: int, thread: int, job: Any) -> None:
    features, grid, mask, blocks, biases, result = job
    start = grid.start + task * _RUN
    stop = min(start + _RUN, grid.stop)
    for parity in range(2):
        for x in range(start, stop, _WIDTH):
            for block in range(blocks.shape[1]):
                out = result[parity, block * _BLOCK :]
                _sum_block(features[parity], x, grid.pitch, blocks[parity, block], mask, out)
    for channel in range(len(biases)):
        for x in range(start, stop, LANES):
            even = load(result, (EVEN, channel, x)) + at(biases, channel) * load(mask, x)
            odd = load(result, (ODD, channel, x))
            plus, minus = even + odd, even - odd
            plus, minus = maximum(plus, LEAK * plus), maximum(minus, LEAK * minus)
            store(result, (EVEN, channel, x), (plus + minus) * 0.5)
            store(result, (ODD, channel, x), (plus - minus) * 0.5)


@intrinsic
def _sum_block(
    typing_context: Any, planes: Any, x: Any, pitch: Any, weights: Any, mask: Any, out: Any
) -> Any:
    """`_BLOCK` outputs for the `_WIDTH` pixels from `x` on, unrolled over a row of taps."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source, _, _, factors, is_inside, target = zip(signature.args, values, strict=True)
        x, pitch, number = values[1], values[2], values[1].type
        zeros, shifts = ir.VectorType(ir.FloatType(), _LANES)(None), range(0, _WIDTH, _LANES)
        sums = [[alloca_once_value(builder, zeros) for _ in shifts] for _ in range(_BLOCK)]
        shape = context.make_array(planes)(context, builder, values[0]).shape
        with (
            for_range(builder, number(3)) as row,
            for_range(builder, builder.extract_value(shape, 0)) as channel,
        ):
            centre = builder.add(x, builder.mul(builder.sub(row.index, number(1)), pitch))
            for tap in range(3):
                places = ([channel.index, builder.add(centre, number(j + tap - 1))] for j in shifts)
                lines = [emit_load(context, builder, *source, place, _LANES) for place in places]
                for i, totals in enumerate(sums):
                    index = [row.index, channel.index, number(tap * _BLOCK + i)]
                    factor = emit_broadcast(context, builder, *factors, index, _LANES)
                    for line, total in zip(lines, totals, strict=True):
                        term = builder.fmul(factor, line, flags=FASTMATH)
                        builder.store(
                            builder.fadd(builder.load(total), term, flags=FASTMATH), total
                        )
        for i, totals in enumerate(sums):
            for j, total in zip(shifts, totals, strict=True):
                place = builder.add(x, number(j))
                kept = emit_load(context, builder, *is_inside, [place], _LANES)
                value = builder.fmul(builder.load(total), kept)
                emit_store(context, builder, *target, [number(i), place], value)

    return types.none(planes, types.int64, types.int64, weights, mask, out), generate
