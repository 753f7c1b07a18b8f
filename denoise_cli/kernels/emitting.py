"""What the two matrix products share in writing LLVM code."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

MATRIX = types.Array(types.float32, 2, "A")
INDEX, INT32, FLOAT = ir.IntType(64), ir.IntType(32), ir.FloatType()


def address(builder: Any, array: Any, kind: Any, *position: Any) -> Any:
    """A pointer to a value of `kind` at a position in the array's first axes."""
    byte = builder.bitcast(array.data, cgutils.voidptr_t)
    for at, stride in zip(position, cgutils.unpack_tuple(builder, array.strides), strict=False):
        byte = builder.gep(byte, [builder.mul(at, stride)])
    return builder.bitcast(byte, kind.as_pointer())


def call(builder: Any, name: str, returned: Any, *arguments: Any, flags: Sequence[str] = ()) -> Any:
    kind = ir.FunctionType(returned, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, fastmath=flags)


def shuffled(builder: Any, a: Any, b: Any, lanes: Sequence[int]) -> Any:
    """The chosen lanes of `a` followed by `b`."""
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(INT32, len(lanes)), list(lanes)))


def repeated(builder: Any, value: Any, count: int) -> Any:
    lane = builder.insert_element(ir.Constant(ir.VectorType(value.type, count), ir.Undefined), value, INT32(0))
    return shuffled(builder, lane, lane, [0] * count)


def folded(builder: Any, vectors: Sequence[Any], combine: Any) -> Any:
    """One vector with a lane for each of a power of two of vectors, in which `combine` has gathered all its lanes.

    Each vector's upper half joins its lower, again and again, and two vectors come to share one.
    """
    half = vectors[0].type.count // 2
    while half:
        pairs = list(zip(vectors[::2], vectors[1::2] or vectors, strict=True))
        lanes = [n for n in range(vectors[0].type.count * min(len(vectors), 2)) if not n & half]
        vectors = [
            combine(shuffled(builder, *pair, lanes), shuffled(builder, *pair, [n + half for n in lanes]))
            for pair in pairs
        ]
        half //= 2
    return vectors[0]
