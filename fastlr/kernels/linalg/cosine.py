"""The orthonormal 2-D cosine transform (DCT-II) of every patch of a group."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from fastlr.kernels.simd.jit import FASTMATH, worker
from fastlr.kernels.simd.vector import Floats, emit_load, emit_store
from fastlr.kernels.simd.views import flat

SIZES = 4, 5, 6, 7, 8


def cosine_matrix(size: int) -> NDArray[np.float64]:
    """The orthonormal DCT-II of `size` values, a row for each frequency."""
    frequency, position = np.ogrid[:size, :size]
    matrix = np.cos(np.pi * frequency * (position + 0.5) / size)
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


@worker
def cosine_transform(source: Floats, out: Floats, patch: int, inverse: bool) -> None:
    """Transform patches of a side in `SIZES`: a row for each pixel, a lane for each patch."""
    lanes, values, result = out.shape[1], flat(source), flat(out)
    for between, step in ((patch * lanes, lanes), (lanes, patch * lanes)):  # rows, then columns
        for line in range(patch):
            for start in range(line * between, line * between + lanes, 8):
                _transform_line(values, result, start, step, -patch if inverse else patch)
        values = result


@intrinsic
def _transform_line(
    typing_context: Any, source: Any, out: Any, start: Any, step: Any, size: Any
) -> Any:
    """The 1-D transform of 8 lanes, unrolled for each size. A negative size means the inverse."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source_value, out_value, first, stride, signed_size = values
        for length in SIZES:
            for sign, transform in ((1, _forward), (-1, _inverse)):
                chosen = builder.icmp_signed("==", signed_size, first.type(sign * length))
                with builder.if_then(chosen):
                    places = [
                        [builder.add(first, builder.mul(stride, first.type(i)))]
                        for i in range(length)
                    ]
                    line = [emit_load(context, builder, source, source_value, i, 8) for i in places]
                    for place, value in zip(places, transform(builder, line), strict=True):
                        emit_store(context, builder, out, out_value, place, value)

    return types.none(source, out, types.int64, types.int64, types.int64), generate


# Even frequencies are symmetric about the middle and odd ones antisymmetric, which halves the work.
def _forward(builder: Any, line: list[Any]) -> list[Any]:
    half = len(line) // 2
    pairs = list(zip(line[:half], line[::-1], strict=False))
    sums = [builder.fadd(*pair) for pair in pairs] + line[half : len(line) - half]
    differences = [builder.fsub(*pair) for pair in pairs]
    rows = enumerate(cosine_matrix(len(line)))
    return [_combine(builder, row, differences if k % 2 else sums) for k, row in rows]


def _inverse(builder: Any, line: list[Any]) -> list[Any]:
    matrix, result = cosine_matrix(len(line)), list(line)
    for i in range((len(line) + 1) // 2):
        even, odd = (_combine(builder, matrix[k::2, i], line[k::2]) for k in (0, 1))
        result[i], result[-1 - i] = builder.fadd(even, odd), builder.fsub(even, odd)
    return result


def _combine(builder: Any, factors: NDArray[np.float64], vectors: Sequence[Any]) -> Any:
    terms = [
        builder.fmul(vector, vector.type([float(np.float32(factor.round(12)))] * 8), flags=FASTMATH)
        for factor, vector in zip(factors, vectors, strict=False)
    ]
    return functools.reduce(functools.partial(builder.fadd, flags=FASTMATH), terms)
