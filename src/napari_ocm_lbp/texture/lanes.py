"""Vectors of neighboring pixels for Numba kernels.

Numba vectorizes only simple inner loops, whose results pass through memory at every step. A
``Lanes`` value stays in registers across loops and calls. LLVM fits it to the CPU at hand.

Arithmetic acts lane by lane in the type of the left operand, and integers wrap.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 64
"""The lanes that a kernel loads at once."""

PIECE = 16
"""The lanes that ``add_piece`` adds up: as many bytes as the narrowest vector register holds."""


class Lanes(types.Type):  # type: ignore[misc]
    """The Numba type of ``count`` values of one scalar type."""

    def __init__(self, scalar: Any, count: int = WIDTH) -> None:
        self.scalar, self.count = scalar, count
        super().__init__(f"Lanes({scalar}, {count})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.scalar).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _instruction(define: Callable[..., Any]) -> Callable[..., Any]:
    return intrinsic(define)  # type: ignore[no-any-return]


def _address(
    context: Any, builder: Any, array_type: Any, array: Any, index: Any, count: int = WIDTH
) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = context.get_value_type(Lanes(array_type.dtype, count))
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    """Repeat a scalar in every lane, or convert each lane."""
    vector = context.get_value_type(wanted)
    if not isinstance(given, Lanes):
        scalar = context.cast(builder, value, given, wanted.scalar)
        first = builder.insert_element(vector(ir.Undefined), scalar, ir.IntType(32)(0))
        all_from_first = ir.VectorType(ir.IntType(32), wanted.count)(None)
        return builder.shuffle_vector(first, first, all_from_first)
    source, target = given.scalar, wanted.scalar
    if source == target:
        return value
    if isinstance(source, types.Float):
        if isinstance(target, types.Float):
            return builder.fpext(value, vector)
        return builder.fptoui(value, vector)
    if isinstance(target, types.Float):
        return (builder.sitofp if source.signed else builder.uitofp)(value, vector)
    if source.bitwidth > target.bitwidth:
        return builder.trunc(value, vector)
    return (builder.sext if source.signed else builder.zext)(value, vector)


def call_llvm(builder: Any, name: str, result: Any, vector: Any) -> Any:
    """Call one of LLVM's built-in functions of a vector."""
    signature = ir.FunctionType(result, [vector.type])
    full_name = f"llvm.{name}.v{vector.type.count}{vector.type.element.intrinsic_name}"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, full_name), [vector]
    )


@_instruction
def load(_: Any, array: Any, index: Any) -> Any:
    """``WIDTH`` elements of a contiguous array, from a flat index. Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=1)

    return Lanes(array.dtype)(array, types.intp), emit


@_instruction
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """The reverse of ``load``; converts to the array's type."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        lanes = as_lanes(context, builder, args[2], value, Lanes(array.dtype))
        builder.store(lanes, _address(context, builder, array, *args[:2]), align=1)

    return types.void(array, types.intp, value), emit


@_instruction
def lanes_of(_: Any, value: Any, scalar: Any) -> Any:
    """A scalar or lanes as lanes of a type such as ``np.uint32`` or ``array.dtype``."""
    result = Lanes(scalar.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return as_lanes(context, builder, args[0], value, result)

    return result(value, scalar), emit


@_instruction
def where(_: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    """Choose lane by lane. One of the two choices may be a scalar."""
    result = then if isinstance(then, Lanes) else otherwise

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(
            args[0],
            as_lanes(context, builder, args[1], then, result),
            as_lanes(context, builder, args[2], otherwise, result),
        )

    return result(condition, then, otherwise), emit


@_instruction
def count_ones(_: Any, lanes: Any) -> Any:
    """The number of set bits in each lane, or in one integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(lanes, Lanes):
            return call_llvm(builder, "ctpop", args[0].type, args[0])
        return builder.ctpop(args[0])

    return lanes(lanes), emit


@_instruction
def highest(_: Any, lanes: Any) -> Any:
    """The largest of unsigned lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_llvm(builder, "vector.reduce.umax", args[0].type.element, args[0])

    return lanes.scalar(lanes), emit


@_instruction
def as_bits(_: Any, condition: Any) -> Any:
    """A uint64 whose bit i tells whether the condition holds in lane i."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.IntType(WIDTH))

    return types.uint64(condition), emit


@_instruction
def add_piece(_: Any, array: Any, index: Any, length: Any) -> Any:
    """The sum of up to ``PIECE`` bytes from a flat index. It reads a whole piece."""
    piece, wide = Lanes(types.uint8, PIECE), Lanes(types.uint32, PIECE)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.load(_address(context, builder, array, args[0], args[1], PIECE), align=1)
        stop = as_lanes(context, builder, args[2], types.intp, piece)
        inside = builder.icmp_signed("<", values.type(list(range(PIECE))), stop)
        values = builder.select(inside, values, values.type(None))
        values = as_lanes(context, builder, values, piece, wide)
        return call_llvm(builder, "vector.reduce.add", values.type.element, values)

    return types.uint32(array, types.intp, types.intp), emit


def _define(function: Any, on_integers: str, on_floats: str = "") -> None:
    """Give lanes a Python operator: an IR builder's method, or a comparison such as ``>=``."""
    compares = not on_integers[0].isalpha()

    def result_type(left: Any, right: Any) -> Lanes | None:
        if not isinstance(left, Lanes):
            return None
        return Lanes(types.boolean, left.count) if compares else left

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = signature.args
        operands = args[0], as_lanes(context, builder, args[1], right, left)
        is_float = isinstance(left.scalar, types.Float)
        if not compares:
            return getattr(builder, on_floats if is_float else on_integers)(*operands)
        if is_float:
            return builder.fcmp_ordered(on_integers, *operands)
        compare = builder.icmp_signed if left.scalar.signed else builder.icmp_unsigned
        return compare(on_integers, *operands)

    type_callable(function)(lambda context: result_type)
    lower_builtin(function, Lanes, Lanes)(emit)
    lower_builtin(function, Lanes, types.Number)(emit)


_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.lshift, "shl")
_define(operator.rshift, "lshr")
_define(operator.eq, "==")
_define(operator.ge, ">=")
_define(operator.gt, ">")
