"""The orthonormal cosine transform (DCT-II) of every patch of a group."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numba.core.cgutils import for_range_slice
from numba.extending import intrinsic
from numpy.typing import NDArray

from fastlr.kernels.simd.jit import FASTMATH, worker
from fastlr.kernels.simd.vector import HAS_WIDE_REGISTERS, Floats, emit_load, emit_store
from fastlr.kernels.simd.views import flat

SIZES = 4, 5, 6, 7, 8
_WIDTH = 16 if HAS_WIDE_REGISTERS else 8  # lanes that are transformed at once


def cosine_matrix(size: int) -> NDArray[np.float64]:
    """The orthonormal DCT-II of `size` values, a row for each frequency."""
    frequency, position = np.ogrid[:size, :size]
    matrix = np.cos(np.pi * frequency * (position + 0.5) / size)
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


@worker
def cosine_transform(source: Floats, out: Floats, patch: int, depth: int, inverse: bool) -> None:
    """Transform patches of sides up to 8: a row for each pixel, a lane for each patch."""
    values, result, step = flat(source), flat(out), out.shape[1]
    size = depth * patch * patch * step
    for axis in range(2 + (depth > 1)):  # along the rows, the columns and the frames
        length = patch if axis < 2 else depth
        _transform_axis(values, result, size, step, -length if inverse else length)
        values, step = result, step * length


@intrinsic
def _transform_axis(
    typing_context: Any, source: Any, out: Any, size: Any, step: Any, length: Any
) -> Any:
    """The 1-D transform of every line, unrolled for each length. Negative means the inverse."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source_value, out_value, total, stride, signed_length = values
        number = stride.type
        for count, sign in itertools.product(range(2, max(SIZES) + 1), (1, -1)):
            with builder.if_then(builder.icmp_signed("==", signed_length, number(sign * count))):
                offsets = [builder.mul(stride, number(i)) for i in range(count + 1)]
                with (
                    for_range_slice(builder, number(0), total, offsets.pop()) as (outer, _),
                    for_range_slice(builder, number(0), stride, number(_WIDTH)) as (inner, _),
                ):
                    places = [[builder.add(builder.add(outer, inner), i)] for i in offsets]
                    line = [
                        emit_load(context, builder, source, source_value, i, _WIDTH) for i in places
                    ]
                    transform = _forward if sign > 0 else _inverse
                    results = transform(builder, cosine_matrix(count), line)
                    for place, value in zip(places, results, strict=True):
                        emit_store(context, builder, out, out_value, place, value)

    return types.none(source, out, types.int64, types.int64, types.int64), generate


# Even frequencies are symmetric about the middle and odd ones antisymmetric, which halves the work.
# Of an even length, the even frequencies are a cosine transform again.
def _forward(builder: Any, matrix: NDArray[np.float64], line: list[Any]) -> list[Any]:
    half, result = len(line) // 2, list(line)
    pairs = list(zip(line[:half], line[::-1], strict=False))
    sums = [builder.fadd(*pair) for pair in pairs] + line[half : len(line) - half]
    differences = [builder.fsub(*pair) for pair in pairs]
    if len(line) % 2 or half == 1:
        result[::2] = _product(builder, matrix[::2], sums)
    else:
        result[::2] = _forward(builder, matrix[::2, :half], sums)
    result[1::2] = _product(builder, matrix[1::2], differences)
    return result


def _inverse(builder: Any, matrix: NDArray[np.float64], line: list[Any]) -> list[Any]:
    half, result = len(line) // 2, list(line)
    if len(line) % 2 or half == 1:
        evens = _product(builder, matrix[::2, : len(line) - half].T, line[::2])
    else:
        evens = _inverse(builder, matrix[::2, :half], line[::2])
    result[: len(evens)] = evens
    for i, odd in enumerate(_product(builder, matrix[1::2, :half].T, line[1::2])):
        result[i], result[-1 - i] = builder.fadd(evens[i], odd), builder.fsub(evens[i], odd)
    return result


def _product(builder: Any, matrix: NDArray[np.float64], vectors: Sequence[Any]) -> list[Any]:
    def term(factor: np.float64, vector: Any) -> Any:
        constant = vector.type([float(np.float32(factor.round(12)))] * _WIDTH)
        return builder.fmul(vector, constant, flags=FASTMATH)

    add = functools.partial(builder.fadd, flags=FASTMATH)
    return [functools.reduce(add, map(term, row, vectors)) for row in matrix]
