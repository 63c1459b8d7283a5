"""Products and inverses of the small matrices of one patch group."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import alloca_once_value, for_range, for_range_slice
from numba.extending import intrinsic

from fastlr.kernels.simd.jit import FASTMATH, inline, worker
from fastlr.kernels.simd.vector import (
    HAS_WIDE_REGISTERS,
    LANES,
    Floats,
    at,
    emit_broadcast,
    emit_load,
    emit_store,
    lane_numbers,
    load_row,
    store,
    where,
)

ROW_BLOCK = 4


@worker
def multiply(left: Floats, right: Floats, out: Floats, rows: int, inner: int) -> None:
    """``out[:rows] = left[:rows, :inner] @ right[:inner]``; `left` may be a transposed view.

    Works in blocks: `rows` is rounded up to 4, and `out` has a multiple of 16 columns.
    """
    _multiply(left, right, out, rows, inner, False)


@worker
def multiply_add(left: Floats, right: Floats, out: Floats, rows: int, inner: int) -> None:
    """Like `multiply`, but add the product to `out`."""
    _multiply(left, right, out, rows, inner, True)


@inline
def _multiply(left: Floats, right: Floats, out: Floats, rows: int, inner: int, add: bool) -> None:
    done = 0
    if HAS_WIDE_REGISTERS:  # eight sums at once keep the processor busy
        if out.shape[1] % (2 * LANES):
            done = (rows + ROW_BLOCK - 1) // (2 * ROW_BLOCK) * (2 * ROW_BLOCK)
            _tall_blocks(left, right, out, 0, done, inner, add)
        else:
            done = rows
            _wide_blocks(left, right, out, 0, done, inner, add)
    _small_blocks(left, right, out, done, rows, inner, add)


def _block_product(height: int, lanes: int) -> Any:
    """An intrinsic for the rows from `first` to `stop` of a product, in blocks of this shape."""

    @intrinsic
    def blocks(
        typing_context: Any, left: Any, right: Any, out: Any,
        first: Any, stop: Any, inner: Any, add: Any,
    ) -> Any:  # fmt: skip
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            a, b, c = zip(signature.args[:3], values[:3], strict=True)
            start, end, count, adds = values[3:]
            number, zeros = count.type, ir.VectorType(ir.FloatType(), lanes)(None)
            columns = builder.extract_value(
                context.make_array(out)(context, builder, c[1]).shape, 1
            )
            with (
                for_range_slice(builder, number(0), columns, number(lanes)) as (column, _),
                for_range_slice(builder, start, end, number(height)) as (top, _),
            ):
                sums = [
                    (builder.add(top, number(i)), alloca_once_value(builder, zeros))
                    for i in range(height)
                ]
                with builder.if_then(adds):
                    for row, total in sums:
                        builder.store(emit_load(context, builder, *c, [row, column], lanes), total)
                with for_range(builder, count) as loop:
                    line = emit_load(context, builder, *b, [loop.index, column], lanes)
                    for row, total in sums:
                        factor = emit_broadcast(context, builder, *a, [row, loop.index], lanes)
                        term = builder.fmul(factor, line, flags=FASTMATH)
                        builder.store(
                            builder.fadd(builder.load(total), term, flags=FASTMATH), total
                        )
                for row, total in sums:
                    emit_store(context, builder, *c, [row, column], builder.load(total))

        return types.none(left, right, out, *[types.int64] * 3, types.boolean), generate

    return blocks


_small_blocks = _block_product(ROW_BLOCK, LANES)
_tall_blocks = _block_product(2 * ROW_BLOCK, LANES)
_wide_blocks = _block_product(ROW_BLOCK, 2 * LANES)


@worker
def invert(matrix: Floats, blocks: tuple[int, ...]) -> None:
    """Invert a positive definite matrix of side ``16 * len(blocks)`` in place (Gauss-Jordan)."""
    size, one = LANES * len(blocks), np.float32(1)
    for pivot in range(0, size, 2):  # two at a time, which halves the passes over the matrix
        upper, lower = load_row(matrix, pivot, blocks), load_row(matrix, pivot + 1, blocks)
        is_upper, is_lower = lane_numbers(upper) == pivot, lane_numbers(upper) == pivot + 1
        scale, below = one / at(matrix, (pivot, pivot)), at(matrix, (pivot + 1, pivot))
        beside = at(matrix, (pivot, pivot + 1)) * scale
        upper = where(is_upper, 1, upper) * scale
        lower = where(is_lower, 1, where(is_upper, 0, lower) - below * upper)
        lower *= one / (at(matrix, (pivot + 1, pivot + 1)) - below * beside)
        upper = where(is_lower, 0, upper) - beside * lower
        for i in range(size):
            row = where(is_upper | is_lower, 0, load_row(matrix, i, blocks))
            row -= at(matrix, (i, pivot)) * upper
            store(matrix, (i, 0), row - at(matrix, (i, pivot + 1)) * lower)
        store(matrix, (pivot, 0), upper)
        store(matrix, (pivot + 1, 0), lower)
