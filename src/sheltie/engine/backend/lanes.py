"""A number with `LANES` values, one for each data set being fitted.

Numba sees `Lanes` as one LLVM vector, which becomes one or a few SIMD registers on any
processor. Kernels therefore read like scalar code, with `where` in place of a branch on a value.
This file is only plumbing: it teaches Numba the type and its arithmetic.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
    typeof_impl,
)
lazy from numba.core.typeconv import Conversion

LANES = 16
CACHE_LINE = 64  # bytes

# Python never sees these values, so to the type checker they are opaque.
type Lanes = Any
type Mask = Any

FLOATS = ir.VectorType(ir.DoubleType(), LANES)
INTEGERS = ir.VectorType(ir.IntType(64), LANES)
FLAGS = ir.VectorType(ir.IntType(1), LANES)


class LanesType(types.Type):
    def unify(self, context: Any, other: Any) -> Any:
        return self if isinstance(other, types.Number) else None

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None


class MaskType(types.Type):
    pass


lanes, mask = LanesType("lanes"), MaskType("mask")
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))
register_model(MaskType)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLAGS))


class LaneArray(np.ndarray):
    """An array whose elements are `Lanes`. Python finds the numbers in ``array["lanes"]``."""

    DTYPE = np.dtype([("lanes", float, LANES)])

    @classmethod
    def zeros(cls, *shape: int) -> LaneArray:
        size = math.prod(shape) * cls.DTYPE.itemsize
        memory = np.zeros(size + cls.DTYPE.itemsize, np.uint8)
        aligned = -memory.ctypes.data % cls.DTYPE.itemsize
        return cls(shape, cls.DTYPE, memory, aligned)


typeof_impl.register(LaneArray, lambda array, _: types.Array(lanes, array.ndim, "C"))


@lower_cast(types.Number, lanes)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    number = context.cast(builder, value, source, types.float64)
    first = builder.insert_element(FLOATS(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _define(function: Any, result: Any, inputs: tuple[Any, ...], emit: Callable[..., Any]) -> None:
    """Teach Numba `function` on `inputs`. A plain number may stand in for all but one `Lanes`."""

    def fits(given: Any, wanted: Any) -> bool:
        return given == wanted or (wanted == lanes and isinstance(given, types.Number))

    def infer(*given: Any) -> Any:
        is_ours = function is spread or any(kind in (lanes, mask) for kind in given)
        return result(*inputs) if is_ours and all(map(fits, given, inputs, strict=False)) else None

    typers = [lambda a: infer(a), lambda a, b: infer(a, b), lambda a, b, c: infer(a, b, c)]
    type_callable(function)(lambda _: typers[len(inputs) - 1])
    lower_builtin(function, *inputs)(lambda _, builder, __, values: emit(builder, *values))


def _instruction(name: str, *leading: str, **options: Any) -> Callable[..., Any]:
    return lambda builder, *values: getattr(builder, name)(*leading, *values, **options)


def _llvm_function(name: str) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        signature, full_name = ir.FunctionType(FLOATS, [FLOATS]), f"llvm.{name}.v{LANES}f64"
        function = cgutils.get_or_insert_function(builder.module, signature, full_name)
        return builder.call(function, [value])

    return emit


def _choose(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _shift_bits(name: str) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        shifted = getattr(builder, name)(builder.bitcast(value, INTEGERS), INTEGERS([52] * LANES))
        bits = builder.or_(shifted, INTEGERS([0x4330 << 48 if name == "lshr" else 0] * LANES))
        return builder.bitcast(bits, FLOATS)

    return emit


def _subtract_bits(builder: Any, a: Any, b: Any) -> Any:
    a, b, offset = (builder.bitcast(x, INTEGERS) for x in (a, b, FLOATS([1.5] * LANES)))
    return builder.bitcast(builder.sub(builder.add(a, offset), b), FLOATS)


def where(condition: Mask, if_true: Lanes, if_false: Lanes) -> Lanes:
    """Choose lane by lane. Like the next five, it exists only inside kernels."""


def spread(value: float) -> Lanes:
    """`value` in every lane."""


def any_lane(condition: Mask) -> Any:
    """Whether `condition` holds in some lane."""


def rough_ratio(a: Lanes, b: Lanes) -> Lanes:
    """A number near 1.5 a/b, from the bits of the positive `a` and `b` taken as logarithms."""


def to_exponent(value: Lanes) -> Lanes:
    """The float whose exponent field is the lowest bits of `value`."""


def from_exponent(value: Lanes) -> Lanes:
    """2⁵² plus the exponent field of a positive `value`."""


for _operators, _name in [
    ((operator.add, operator.iadd), "fadd"),
    ((operator.sub, operator.isub), "fsub"),
    ((operator.mul, operator.imul), "fmul"),
    ((operator.truediv, operator.itruediv), "fdiv"),
]:
    for _operator in _operators:
        _define(_operator, lanes, (lanes, lanes), _instruction(_name, flags=["contract"]))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), mask, (lanes, lanes), _instruction("fcmp_ordered", _symbol))
_define(operator.and_, mask, (mask, mask), _instruction("and_"))
_define(operator.or_, mask, (mask, mask), _instruction("or_"))
_define(operator.invert, mask, (mask,), lambda b, flags: b.xor(flags, FLAGS([1] * LANES)))
_define(operator.neg, lanes, (lanes,), _instruction("fneg"))
_define(abs, lanes, (lanes,), _llvm_function("fabs"))
_define(math.sqrt, lanes, (lanes,), _llvm_function("sqrt"))
_define(math.floor, lanes, (lanes,), _llvm_function("floor"))
_define(max, lanes, (lanes, lanes), _choose(">"))
_define(min, lanes, (lanes, lanes), _choose("<"))
_define(spread, lanes, (lanes,), lambda _, value: value)
_define(where, lanes, (mask, lanes, lanes), _instruction("select"))
_define(rough_ratio, lanes, (lanes, lanes), _subtract_bits)
_define(to_exponent, lanes, (lanes,), _shift_bits("shl"))
_define(from_exponent, lanes, (lanes,), _shift_bits("lshr"))
_define(
    any_lane,
    types.boolean,
    (mask,),
    lambda b, flags: b.icmp_unsigned(
        "!=", b.bitcast(flags, ir.IntType(LANES)), ir.IntType(LANES)(0)
    ),
)


@intrinsic
def numbers(typing_context: Any, array: Any) -> Any:
    """A view of an array of `Lanes` [row] as plain numbers [row, lane]."""
    view_type = types.Array(types.float64, 2, "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(array)(context, builder, values[0])
        view = context.make_array(view_type)(context, builder)
        width, max_step, item = (cgutils.intp_t(n) for n in (LANES, 8 * LANES, 8))
        context.populate_array(
            view,
            data=builder.bitcast(source.data, view.data.type),
            shape=[source.nitems, width],
            strides=[max_step, item],
            itemsize=item,
            meminfo=None,
        )
        return view._getvalue()

    return view_type(array), emit


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start to bring an element of `Lanes` into the cache. The index may lie beyond the array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, word = context.make_array(array)(context, builder, values[0]).data, ir.IntType(32)
        element = builder.gep(data, [context.cast(builder, values[1], index, types.intp)])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in range(0, LaneArray.DTYPE.itemsize, CACHE_LINE):
            line = builder.gep(builder.bitcast(element, cgutils.voidptr_t), [word(offset)])
            builder.call(function, [line, word(0), word(2), word(1)])  # read, second level, data

    return types.none(array, index), emit


@intrinsic
def rebased(typing_context: Any, array: Any, first: Any) -> Any:
    """A view of an array of `Lanes` in which the index `first` means its first element."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        view = context.make_array(array)(context, builder, values[0])
        offset = builder.neg(context.cast(builder, values[1], first, types.intp))
        view.data = builder.gep(view.data, [offset])
        return view._getvalue()

    return array(array, first), emit
