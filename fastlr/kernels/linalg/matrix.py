"""Products and inverses of the small matrices of one patch group."""

import numpy as np

from fastlr.kernels.simd.jit import inline, worker
from fastlr.kernels.simd.vector import (
    LANES,
    Floats,
    at,
    broadcast,
    lane_numbers,
    load,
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
    for column in range(0, out.shape[1], LANES):
        for row in range(0, rows, ROW_BLOCK):
            sum0 = sum1 = sum2 = sum3 = broadcast(0)
            if add:
                sum0, sum1 = load(out, (row, column)), load(out, (row + 1, column))
                sum2, sum3 = load(out, (row + 2, column)), load(out, (row + 3, column))
            for i in range(inner):
                factor = load(right, (i, column))
                sum0 += at(left, (row, i)) * factor
                sum1 += at(left, (row + 1, i)) * factor
                sum2 += at(left, (row + 2, i)) * factor
                sum3 += at(left, (row + 3, i)) * factor
            store(out, (row, column), sum0)
            store(out, (row + 1, column), sum1)
            store(out, (row + 2, column), sum2)
            store(out, (row + 3, column), sum3)


@worker
def invert(matrix: Floats, blocks: tuple[int, ...]) -> None:
    """Invert a positive definite matrix of side ``16 * len(blocks)`` in place (Gauss-Jordan)."""
    size = LANES * len(blocks)
    for pivot in range(size):
        row = load_row(matrix, pivot, blocks)
        is_pivot = lane_numbers(row) == pivot
        row = where(is_pivot, 1, row) * (np.float32(1) / at(matrix, (pivot, pivot)))
        others = where(is_pivot, 0, 1)
        for i in range(size):
            store(
                matrix, (i, 0), load_row(matrix, i, blocks) * others - at(matrix, (i, pivot)) * row
            )
        store(matrix, (pivot, 0), row)
