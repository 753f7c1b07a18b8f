"""Matrix products in 8-bit integers, which processors do at four times the rate of float32.

Each row of inputs and each output's weights has a scale of its own. The rounding lies about 40 dB down.
x86 multiplies unsigned bytes by signed ones, so there the inputs are raised by 128, and each sum starts low to match.

Plain AVX2 has no instruction that adds such products into 32 bits, and widening each would cost all the gain.
There they add up in 16 bits, in two halves. The rows' lengths are bounded so that, by Cauchy and Schwarz, neither
half can overflow. That costs about 5 dB.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from ..arrays import Array, aligned, zeros
from .emitting import FLOAT, INDEX, INT32, MATRIX, address, call, folded, repeated, shuffled
from .jit import ARM, ARM_DOT_PRODUCT, FEATURES, WIDE_REGISTERS, shared_code, stage
from .scalar import TINY

_X86 = "+avx2" in FEATURES
_NARROW_SUMS = _X86 and ("+avx512vnni" if WIDE_REGISTERS else "+avxvnni") not in FEATURES
_RAISED = 128 if _X86 else 0
_LONGEST_ROW = 205  # with narrow sums; it shares the rounding evenly between inputs and weights
# A tile of sums stays in registers: 27 of the 32 of AVX-512 and Arm, and 9 of the 16 of AVX2.
_LANES, _TILE_ROWS = (16, 9) if WIDE_REGISTERS else (8, 3) if _X86 else (4, 9 if ARM_DOT_PRODUCT else 3)
_VECTORS = 3
_PANEL = _VECTORS * _LANES
ROW_STEP, COLUMN_STEP = 9, 48  # a product covers whole multiples of these, on any processor
_RUN = 32  # the length of a row is a multiple of this
_ABREAST = 4  # rows that are measured together, and share their roots and divisions


class Layer(NamedTuple):
    weights: Array  # panels of outputs × fours of inputs × the panel's outputs × 4
    columns: Array  # for each output: the weight that 1 stands for, the bits that its sum starts from, and its bias


class Rows(NamedTuple):
    """The inputs of a product."""

    whole: Array
    steps: Array  # for each row, the value that 1 stands for


def layer(weights: Array, bias: Array | None = None) -> Layer:
    """From outputs × inputs. Outputs of zero are added, up to a multiple of COLUMN_STEP."""
    extra, inputs = -len(weights) % COLUMN_STEP, weights.shape[1]
    halves = np.pad(weights, ((0, extra), (0, 0))).reshape(-1, inputs // 4, 2, 2)
    steps = np.abs(halves).max(axis=(1, 2, 3)) / 127
    if _NARROW_SUMS:  # with room for the rounding, which lengthens a vector by up to half the root of its size
        slack = (inputs / 2) ** 0.5 / 2
        longest = np.sqrt(np.sum(halves**2, axis=(1, 3)).max(axis=1)) / (32767 / (_LONGEST_ROW + slack) - slack)
        steps = np.maximum(longest, np.abs(halves).sum(axis=3).max(axis=(1, 2)) / 127)  # nor may a pair saturate
    whole = np.rint(halves / (steps[:, None, None, None] + TINY)).astype(np.int32)
    starts = -_RAISED * whole.sum(axis=(1, 3))
    columns = zeros(3, len(whole))
    columns[0], columns[2, : len(weights)] = steps, 0 if bias is None else bias
    columns[1].view(np.int32)[:] = starts.astype(np.int16).view(np.int32)[:, 0] if _NARROW_SUMS else starts.sum(axis=1)
    return Layer(aligned(whole.reshape(-1, _PANEL, inputs // 4, 4).swapaxes(1, 2), np.int8), columns)


def rows(count: int, length: int) -> Rows:
    return Rows(zeros(count, length, kind=np.int8), zeros(count + ROW_STEP))


_INT16 = ir.IntType(16)
_SUMS, _FLOATS = ir.VectorType(INT32, _LANES), ir.VectorType(FLOAT, _LANES)
_BYTES, _HALVES = ir.VectorType(ir.IntType(8), 4 * _LANES), ir.VectorType(_INT16, 2 * _LANES)
_FAST = ["contract", "reassoc", "nnan", "nsz", "arcp"]


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b, flags=_FAST), a, b, flags=_FAST)


def _paired(builder: Any, vector: Any) -> Any:
    """The sums of neighbouring lanes."""
    return builder.add(*(shuffled(builder, vector, vector, range(first, vector.type.count, 2)) for first in range(2)))


def _measured(builder: Any, values: Any, rows: list[Any]) -> tuple[Any, Any]:
    """Vectors of the rows' largest squares, and of their sums of squares."""
    peaks, energies = ([cgutils.alloca_once_value(builder, _FLOATS(None)) for _ in rows] for _ in range(2))
    with cgutils.for_range_slice(builder, INDEX(0), builder.extract_value(values.shape, 1), INDEX(_LANES)) as (at, _):
        for row, peak, energy in zip(rows, peaks, energies, strict=True):
            run = builder.load(address(builder, values, _FLOATS, row, at), align=4)
            square = builder.fmul(run, run)
            builder.store(_larger(builder, builder.load(peak), square), peak)
            builder.store(builder.fadd(builder.load(energy), square), energy)
    return (
        folded(builder, [*map(builder.load, peaks)], partial(_larger, builder)),
        folded(builder, [*map(builder.load, energies)], builder.fadd),
    )


def _emit_quantise(builder: Any, values: Any, normalised: Any, whole: Any, steps: Any) -> None:
    floats, integers, small = (ir.VectorType(kind, _RUN) for kind in (FLOAT, INT32, ir.IntType(8)))
    count, length = cgutils.unpack_tuple(builder, values.shape)
    each = ir.VectorType(FLOAT, _ABREAST)

    def constant(value: float) -> Any:
        return each([value] * _ABREAST)

    def root(value: Any) -> Any:
        return call(builder, f"llvm.sqrt.v{_ABREAST}f32", each, value)

    # Two passes over the rows, so that the slow steps of some rows overlap with those of the next.
    scales = builder.alloca(FLOAT, builder.add(count, INDEX(_ABREAST)))
    per_value = repeated(builder, builder.fdiv(FLOAT(1), builder.sitofp(length, FLOAT)), _ABREAST)
    with cgutils.for_range_slice(builder, INDEX(0), count, INDEX(_ABREAST)) as (top, _):
        rows = [builder.add(top, INDEX(n)) for n in range(_ABREAST)]
        rows = [builder.select(builder.icmp_signed("<", row, count), row, top) for row in rows]
        peak, energy = _measured(builder, values, rows)
        square = _larger(builder, builder.fmul(peak, constant(1 / 127**2)), constant(float(TINY)))
        if _NARROW_SUMS:
            square = _larger(builder, square, builder.fmul(energy, constant(1 / _LONGEST_ROW**2)))
        scale = builder.fdiv(constant(1), root(square))
        builder.store(scale, builder.bitcast(builder.gep(scales, [top]), each.as_pointer()), align=4)
        mean = builder.fadd(builder.fmul(energy, per_value), constant(1e-5))
        step = root(builder.select(normalised, builder.fdiv(square, mean), square))
        builder.store(step, address(builder, steps, each, top), align=4)
    with cgutils.for_range(builder, count) as row:
        scale = repeated(builder, builder.load(builder.gep(scales, [row.index])), _RUN)
        with cgutils.for_range_slice(builder, INDEX(0), length, INDEX(_RUN)) as (at, _):
            run = builder.load(address(builder, values, floats, row.index, at), align=4)
            # Adding 1.5 · 2²³ rounds a float, and leaves the whole number in its lowest bits.
            run = builder.fmul(run, scale, flags=["contract"])
            run = builder.fadd(run, floats([1.5 * 2**23 + _RAISED] * _RUN), flags=["contract"])
            target = address(builder, whole, small, row.index, at)
            builder.store(builder.trunc(builder.bitcast(run, integers), small), target, align=1)


def _added(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    """`sums` with four products of bytes added to each lane. All three are given as vectors of 32-bit lanes."""
    if _X86 and not _NARROW_SUMS:
        return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * _LANES}", _SUMS, sums, inputs, weights)
    inputs, weights = (builder.bitcast(each, _BYTES) for each in (inputs, weights))
    if _NARROW_SUMS:
        name = "llvm.x86.avx512.pmaddubs.w.512" if WIDE_REGISTERS else "llvm.x86.avx2.pmadd.ub.sw"
        pairs = call(builder, name, _HALVES, inputs, weights)
        return builder.bitcast(builder.add(builder.bitcast(sums, _HALVES), pairs), _SUMS)
    if ARM_DOT_PRODUCT:
        return call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", _SUMS, sums, weights, inputs)
    products = builder.mul(*(builder.sext(each, ir.VectorType(_INT16, 4 * _LANES)) for each in (inputs, weights)))
    pairs = _paired(builder, products)  # no factor exceeds 127, so two products fit 16 bits
    if ARM:  # LLVM would take five instructions for this one
        return builder.add(sums, call(builder, "llvm.aarch64.neon.saddlp.v4i32.v8i16", _SUMS, pairs))
    return builder.add(sums, _paired(builder, builder.sext(pairs, ir.VectorType(INT32, 2 * _LANES))))


def _as_floats(builder: Any, sums: Any) -> Any:
    if _NARROW_SUMS:
        name = "llvm.x86.avx512.pmaddw.d.512" if WIDE_REGISTERS else "llvm.x86.avx2.pmadd.wd"
        sums = call(builder, name, _SUMS, builder.bitcast(sums, _HALVES), _HALVES([1] * 2 * _LANES))
    return builder.sitofp(sums, _FLOATS)


def _emit_product(builder: Any, whole: Any, steps: Any, weights: Any, columns: Any, start: Any, out: Any) -> None:
    def pointers(array: Any, kind: Any, *position: Any) -> list[Any]:
        first = address(builder, array, kind, *position)
        return [builder.gep(first, [INDEX(n)]) for n in range(_VECTORS)]

    def vectors(array: Any, kind: Any, *position: Any) -> list[Any]:
        return [builder.load(at, align=4) for at in pointers(array, kind, *position)]

    height, width = cgutils.unpack_tuple(builder, out.shape)
    one_start = builder.icmp_signed("==", builder.extract_value(start.shape, 0), INDEX(1))
    with (
        cgutils.for_range_slice(builder, INDEX(0), width, INDEX(_PANEL)) as (column, panel),
        cgutils.for_range_slice(builder, INDEX(0), height, INDEX(_TILE_ROWS)) as (top, _),
    ):
        tile, starts = (
            [builder.add(top, INDEX(r)) for r in range(_TILE_ROWS)],
            vectors(columns, _SUMS, INDEX(1), column),
        )
        totals = [[cgutils.alloca_once_value(builder, each) for each in starts] for _ in tile]
        with cgutils.for_range(builder, builder.extract_value(weights.shape, 1)) as four:
            given = vectors(weights, _SUMS, panel, four.index)
            for row, line in zip(tile, totals, strict=True):
                inputs = builder.load(builder.gep(address(builder, whole, INT32, row), [four.index]))
                inputs = repeated(builder, inputs, _LANES)
                for weight, total in zip(given, line, strict=True):
                    builder.store(_added(builder, builder.load(total), inputs, weight), total)
        column_steps = vectors(columns, _FLOATS, INDEX(0), column)
        for row, line in zip(tile, totals, strict=True):
            row_step = repeated(builder, builder.load(address(builder, steps, FLOAT, row)), _LANES)
            before = vectors(start, _FLOATS, builder.select(one_start, INDEX(0), row), column)
            for n, target in enumerate(pointers(out, _FLOATS, row, column)):
                found = builder.fmul(_as_floats(builder, builder.load(line[n])), column_steps[n])
                found = builder.fmul(found, row_step, flags=["contract"])
                builder.store(builder.fadd(found, before[n], flags=["contract"]), target, align=4)


_ROWS = types.Array(types.int8, 2, "C"), types.Array(types.float32, 1, "C")
_quantise = shared_code("denoise_quantise", (MATRIX, types.boolean, *_ROWS), _emit_quantise)
_product = shared_code("denoise_product", (*_ROWS, types.Array(types.int8, 4, "C"), *[MATRIX] * 3), _emit_product)


@stage
def quantise(values: Array, normalised: bool, into: Rows) -> None:
    """Store rows as the inputs of a product. If `normalised`, each stands for itself over its RMS."""
    _quantise(values, normalised, into.whole, into.steps)
    for row in range(len(values), len(values) + ROW_STEP):
        into.steps[row] = 0


@stage
def product(inputs: Rows, top: int, layer: Layer, first: int, adding: bool, out: Array) -> None:
    """Fill `out` from the rows from `top` on and the layer's outputs from `first` on; or add to it, without the bias.

    Rows and columns past the end of `out` are written too, up to ROW_STEP and COLUMN_STEP. Adding leaves rows past
    the inputs' end as they were.
    """
    columns = layer.columns[:, first:]
    start = out if adding else columns[2:]
    _product(inputs.whole[top:], inputs.steps[top:], layer.weights[first // _PANEL :], columns, start, out)
