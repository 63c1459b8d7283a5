"""Reshaping contiguous arrays inside workers, where NumPy's own `reshape` would cost a call."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _view(context: Any, builder: Any, signature: Any, array: Any, shape: list[Any] | None) -> Any:
    old = context.make_array(signature.args[0])(context, builder, array)
    new = context.make_array(signature.return_type)(context, builder)
    shape = shape or [old.nitems]
    strides = [ir.IntType(64)(signature.args[0].dtype.bitwidth // 8)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    context.populate_array(
        new, data=old.data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
    )
    if context.enable_boundscheck:
        with builder.if_then(builder.icmp_unsigned(">", new.nitems, old.nitems), likely=False):
            context.call_conv.return_user_exc(builder, IndexError, ("out of bounds",))
    return new._getvalue()


@intrinsic
def flat(typing_context: Any, array: Any) -> Any:
    """A 1-D view of a contiguous array, at no cost."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _view(context, builder, signature, values[0], None)

    if array.layout == "C":
        return array.copy(ndim=1)(array), generate


@intrinsic
def shaped(typing_context: Any, array: Any, shape: Any) -> Any:
    """A contiguous array in a new shape. A constant shape turns indices into fixed offsets."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _view(
            context, builder, signature, values[0], cgutils.unpack_tuple(builder, values[1])
        )

    if array.layout == "C":
        return array.copy(ndim=len(shape))(array, types.UniTuple(types.int64, len(shape))), generate
