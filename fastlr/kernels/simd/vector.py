"""A float32 vector type for workers. LLVM splits it to fit the processor's registers.

Vectors have the operators ``+ - * /``, comparisons (which give masks), ``& | ~`` on masks and
``abs``. A number beside a vector is broadcast. Indices are never negative, and are checked
when Numba's bounds checks are on.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model
from numpy.typing import NDArray

from fastlr.kernels.simd.jit import FASTMATH

LANES = 16
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# Kernels size their blocks to the registers.
HAS_WIDE_REGISTERS = "+avx512f" in _FEATURES
Floats: TypeAlias = NDArray[np.float32]
Integers: TypeAlias = NDArray[np.int64]
Vector: TypeAlias = Any

_FLOAT, _INT32, _INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)


def round_up(size: int, multiple: int = LANES) -> int:
    return -(-size // multiple) * multiple


def aligned(*shape: int, zeroed: bool = True) -> Floats:
    """Allocate a float32 array that starts on a cache line."""
    size = 1
    for length in shape:
        size *= length
    memory = (np.zeros if zeroed else np.empty)(size + LANES, np.float32)
    start = -memory.__array_interface__["data"][0] // 4 % LANES
    return memory[start : start + size].reshape(shape)


class _VectorType(types.Type):
    def __init__(self, lanes: int, is_mask: bool = False) -> None:
        self.lanes, self.is_mask = lanes, is_mask
        self.llvm = ir.VectorType(ir.IntType(1) if is_mask else _FLOAT, lanes)
        super().__init__(name=f"{'mask' if is_mask else 'float32'}x{lanes}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, vector.llvm)


def _shuffle(builder: Any, first: Any, second: Any, order: Any) -> Any:
    order = list(map(int, order))
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(order))(order))


def _repeat(builder: Any, scalar: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, lanes)(None), scalar, _INT32(0))
    return _shuffle(builder, single, single, [0] * lanes)


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, lanes: int) -> Any:
    if isinstance(kind, _VectorType):
        return value
    return _repeat(builder, context.cast(builder, value, kind, types.float32), lanes)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any, lanes: int) -> Any:
    """Address of `lanes` neighbours along the last axis."""
    view = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        last = [*index[:-1], builder.add(index[-1], _INT64(lanes - 1))]
        for ends in (index, last):
            for position, size in zip(ends, cgutils.unpack_tuple(builder, view.shape), strict=True):
                with builder.if_then(builder.icmp_unsigned(">=", position, size), likely=False):
                    context.call_conv.return_user_exc(builder, IndexError, ("out of bounds",))
    return cgutils.get_item_pointer(context, builder, kind, view, index)


def emit_load(context: Any, builder: Any, kind: Any, array: Any, index: Any, lanes: int) -> Any:
    pointer = _pointer(context, builder, kind, array, index, lanes)
    return builder.load(builder.bitcast(pointer, _VectorType(lanes).llvm.as_pointer()), align=4)


def emit_store(context: Any, builder: Any, kind: Any, array: Any, index: Any, value: Any) -> None:
    pointer = _pointer(context, builder, kind, array, index, value.type.count)
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=4)


def _index_type(array: Any) -> Any:
    return types.int64 if array.ndim == 1 else types.UniTuple(types.int64, array.ndim)


def _unpack(builder: Any, array: Any, index: Any) -> Any:
    return [index] if array.ndim == 1 else cgutils.unpack_tuple(builder, index)


def _holds_vectors(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


def _loader(lanes: int) -> Any:
    @intrinsic
    def load(typing_context: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            position = _unpack(builder, array, values[1])
            return emit_load(context, builder, array, values[0], position, lanes)

        if _holds_vectors(array):
            return _VectorType(lanes)(array, _index_type(array)), generate

    return load


load = _loader(LANES)  # load(array, index): the 16 values from array[index] on
load8, load32 = _loader(8), _loader(32)


@intrinsic
def load_row(typing_context: Any, array: Any, row: Any, blocks: Any) -> Any:
    """The first ``16 * len(blocks)`` values of a row. A tuple's length is known when compiling."""
    lanes, rows = LANES * len(blocks), array.copy(ndim=array.ndim - 1)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        index = [*_unpack(builder, rows, values[1]), _INT64(0)]
        return emit_load(context, builder, array, values[0], index, lanes)

    if _holds_vectors(array):
        return _VectorType(lanes)(array, _index_type(rows), blocks), generate


@intrinsic
def store(typing_context: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector from array[index] on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit_store(
            context, builder, array, values[0], _unpack(builder, array, values[1]), values[2]
        )

    if _holds_vectors(array) and isinstance(vector, _VectorType):
        return types.none(array, _index_type(array), vector), generate


@intrinsic
def at(typing_context: Any, array: Any, index: Any) -> Any:
    """``array[index]`` for any dtype and layout, without the test for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _pointer(
            context, builder, array, values[0], _unpack(builder, array, values[1]), 1
        )
        return context.unpack_value(builder, array.dtype, pointer)

    return array.dtype(array, _index_type(array)), generate


@intrinsic
def broadcast(typing_context: Any, number: Any) -> Any:
    """A number in each of 16 lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_vector(context, builder, values[0], number, LANES)

    return _VectorType(LANES)(number), generate


@intrinsic
def broadcast_rows(typing_context: Any, number: Any, blocks: Any) -> Any:
    """A number in each of ``16 * len(blocks)`` lanes."""
    lanes = LANES * len(blocks)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_vector(context, builder, values[0], number, lanes)

    return _VectorType(lanes)(number, blocks), generate


@intrinsic
def pushed(typing_context: Any, queue: Any, vector: Any) -> Any:
    """`queue` without as many of its first lanes as `vector` has, and with `vector` at its end."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        repeated = _shuffle(builder, values[1], values[1], np.arange(queue.lanes) % vector.lanes)
        return _shuffle(builder, values[0], repeated, np.arange(queue.lanes) + vector.lanes)

    return queue(queue, vector), generate


@intrinsic
def zipped(typing_context: Any, first: Any, second: Any) -> Any:
    """One vector with the lanes of two in turn."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        order = np.arange(2 * first.lanes).reshape(2, -1).T.ravel()
        return _shuffle(builder, values[0], values[1], order)

    return _VectorType(2 * first.lanes)(first, second), generate


@intrinsic
def unzipped(typing_context: Any, vector: Any) -> Any:
    """The inverse of `zipped`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        halves = [
            _shuffle(builder, values[0], values[0], range(i, vector.lanes, 2)) for i in (0, 1)
        ]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(_VectorType(vector.lanes // 2), 2)(vector), generate


def emit_broadcast(
    context: Any, builder: Any, kind: Any, array: Any, index: Any, lanes: int
) -> Any:
    return _repeat(builder, builder.load(_pointer(context, builder, kind, array, index, 1)), lanes)


def _lanewise(emit: Callable[..., Any], result: Callable[[Any], Any]) -> Callable[..., Any]:
    """The body of an intrinsic that applies `emit` to operands, of which numbers are broadcast."""

    def define(*operands: Any) -> Any:
        vector = [kind for kind in operands if isinstance(kind, _VectorType)][-1]

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, operands, strict=True)
            return emit(builder, *(_as_vector(context, builder, *p, vector.lanes) for p in pairs))

        return result(vector)(*operands), generate

    return define


def _floats(vector: _VectorType) -> Any:
    return _VectorType(vector.lanes)


def _masks(vector: _VectorType) -> Any:
    return _VectorType(vector.lanes, is_mask=True)


def _unary(emit: Callable[..., Any], result: Callable[[Any], Any] = _floats) -> Any:
    return intrinsic(lambda typing_context, a: _lanewise(emit, result)(a))


def _binary(emit: Callable[..., Any], result: Callable[[Any], Any] = _floats) -> Any:
    return intrinsic(lambda typing_context, a, b: _lanewise(emit, result)(a, b))


def _llvm_function(name: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any) -> Any:
        signature = ir.FunctionType(a.type, [a.type])
        full_name = f"llvm.{name}.v{a.type.count}f32"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, signature, full_name), [a]
        )

    return emit


def _pick(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _fold(combine: Callable[..., Any]) -> Callable[..., Any]:
    """Combine lanes pairwise, in an order that is the same on every processor."""

    def emit(builder: Any, a: Any) -> Any:
        while a.type.count > 1:
            count, half = a.type.count, a.type.count // 2
            low, high = (
                _shuffle(builder, a, a, part) for part in (range(half), range(half, count))
            )
            a = combine(builder, low, high)
        return builder.extract_element(a, _INT32(0))

    return emit


def _mask_bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), _INT64)


sqrt = _unary(_llvm_function("sqrt"))
minimum = _binary(_pick("<"))  # the second operand where either is NaN
maximum = _binary(_pick(">"))
lane_sum = _unary(_fold(lambda builder, a, b: builder.fadd(a, b)), lambda _: types.float32)
lane_min = _unary(_fold(_pick("<")), lambda _: types.float32)
lane_max = _unary(_fold(_pick(">")), lambda _: types.float32)
mask_bits = _unary(_mask_bits, lambda _: types.int64)  # bit i is lane i
count_true = _unary(lambda builder, a: builder.ctpop(_mask_bits(builder, a)), lambda _: types.int64)
# The lane numbers 0, 1, 2, ... of a vector as wide as the argument.
lane_numbers = _unary(lambda builder, a: a.type([float(i) for i in range(a.type.count)]))
zeros_like = _unary(lambda builder, a: a.type(None))


@intrinsic
def lane_sums(typing_context: Any, vectors: Any) -> Any:
    """The `lane_sum` of each of 8 vectors, as one vector, in a third of the time."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def add(a: Any, b: Any, first: list[int], offset: int) -> Any:
            second = [lane + offset for lane in first]
            return builder.fadd(_shuffle(builder, a, b, first), _shuffle(builder, a, b, second))

        parts = cgutils.unpack_tuple(builder, values[0])
        while (half := parts[0].type.count // 2) >= 8:
            parts = [add(part, part, list(range(half)), half) for part in parts]
        for first, offset in (
            ([0, 8, 1, 9, 4, 12, 5, 13], 2),
            ([0, 1, 8, 9, 4, 5, 12, 13], 2),
            ([0, 1, 2, 3, 8, 9, 10, 11], 4),
        ):
            parts = [add(a, b, first, offset) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        return parts[0]

    if len(vectors) == 8:
        return _VectorType(8)(vectors), generate


@intrinsic
def where(typing_context: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    return _lanewise(ir.IRBuilder.select, _floats)(mask, if_true, if_false)


@intrinsic
def tag_lanes(typing_context: Any, vector: Any, first: Any, low_bits: Any) -> Any:
    """Replace the bits `low_bits` of each lane by `first` plus the lane's number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        integers = ir.VectorType(_INT32, vector.lanes)
        start, mask = (_repeat(builder, builder.trunc(v, _INT32), vector.lanes) for v in values[1:])
        kept = builder.and_(builder.bitcast(values[0], integers), builder.not_(mask))
        tags = builder.add(start, integers(list(range(vector.lanes))))
        return builder.bitcast(builder.or_(kept, tags), vector.llvm)

    return vector(vector, types.int64, types.int64), generate


@intrinsic
def transpose_block(
    typing_context: Any, source: Any, starts: Any, first: Any, shift: Any,
    target: Any, start: Any, step: Any,
) -> Any:  # fmt: skip
    """Transpose 8×8 values between flat arrays.

    ``target[start + j * step + i] = source[starts[first + i] + shift + j]``
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def row_start(i: int) -> Any:
            index = [builder.add(values[2], _INT64(i))]
            pointer = _pointer(context, builder, starts, values[1], index, 1)
            return builder.add(builder.load(pointer), values[3])

        def quad(position: Any, column: int) -> Any:
            index = [builder.add(position, _INT64(column))]
            return emit_load(context, builder, source, values[0], index, 4)

        rows, columns = [row_start(i) for i in range(8)], []
        for column in (0, 4):  # rows i and i + 4 share a vector, so no shuffle crosses its halves
            a, b, c, d = (
                _shuffle(builder, quad(rows[i], column), quad(rows[i + 4], column), range(8))
                for i in range(4)
            )
            for zipped in ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]):
                ab, cd = _shuffle(builder, a, b, zipped), _shuffle(builder, c, d, zipped)
                columns.append(_shuffle(builder, ab, cd, [0, 1, 8, 9, 4, 5, 12, 13]))
                columns.append(_shuffle(builder, ab, cd, [2, 3, 10, 11, 6, 7, 14, 15]))
        for j, vector in enumerate(columns):
            index = [builder.add(values[5], builder.mul(values[6], _INT64(j)))]
            emit_store(context, builder, target, values[4], index, vector)

    integer = types.int64
    return types.none(source, starts, integer, integer, target, integer, integer), generate


def _define_operator(
    symbol: Any, emit: Callable[..., Any], result: Callable[[Any], Any] = _floats
) -> None:
    """Teach Numba an operator directly: an `overload` would compile a function for each use."""
    define = _lanewise(emit, result)

    @infer_global(symbol)
    class Typing(AbstractTemplate):
        def generic(self, operands: Any, keywords: Any) -> Any:
            if any(isinstance(kind, _VectorType) for kind in operands):
                return define(*operands)[0]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return define(*signature.args)[1](context, builder, signature, values)

    vector, number = _VectorType, types.Number
    for operands in ((vector,), (vector, vector), (vector, number), (number, vector)):
        lower_builtin(symbol, *operands)(generate)


for _name in ("add", "sub", "mul", "truediv"):
    _instruction = getattr(ir.IRBuilder, "f" + _name.removeprefix("true"))
    for _symbol in (getattr(operator, _name), getattr(operator, "i" + _name)):
        _define_operator(_symbol, partial(_instruction, flags=FASTMATH))
for _name, _test in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define_operator(
        getattr(operator, _name),
        lambda builder, a, b, test=_test: builder.fcmp_ordered(test, a, b),
        _masks,
    )
_define_operator(operator.neg, ir.IRBuilder.fneg)
_define_operator(abs, _llvm_function("fabs"))
_define_operator(operator.and_, ir.IRBuilder.and_, _masks)
_define_operator(operator.or_, ir.IRBuilder.or_, _masks)
_define_operator(operator.invert, ir.IRBuilder.not_, _masks)
