"""Vectors of neighboring pixels for Numba kernels.

Numba vectorizes only simple inner loops, whose sums pass through memory at every tap. A
``Lanes`` value stays in registers while a kernel walks a table of taps, so one compiled kernel
runs any operator at the speed of code written for it. LLVM fits the vectors to the CPU at hand.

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


class Lanes(types.Type):  # type: ignore[misc]
    """The Numba type of ``WIDTH`` values of one scalar type."""

    def __init__(self, scalar: Any) -> None:
        self.scalar = scalar
        super().__init__(f"Lanes({scalar})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.scalar).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


def _instruction(define: Callable[..., Any]) -> Callable[..., Any]:
    return intrinsic(define)  # type: ignore[no-any-return]


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = context.get_value_type(Lanes(array_type.dtype))
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    """Repeat a scalar in every lane, or convert each lane."""
    vector = context.get_value_type(wanted)
    if not isinstance(given, Lanes):
        scalar = context.cast(builder, value, given, wanted.scalar)
        first = builder.insert_element(vector(ir.Undefined), scalar, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))
    source, target = given.scalar, wanted.scalar
    if source == target:
        return value
    if isinstance(source, types.Float):
        return builder.fpext(value, vector)
    if isinstance(target, types.Float):
        return (builder.sitofp if source.signed else builder.uitofp)(value, vector)
    if source.bitwidth > target.bitwidth:
        return builder.trunc(value, vector)
    return (builder.sext if source.signed else builder.zext)(value, vector)


def _call(builder: Any, name: str, result: Any, vector: Any) -> Any:
    element = vector.type.element
    suffix = f"i{element.width}" if isinstance(element, ir.IntType) else "f64"
    signature = ir.FunctionType(result, [vector.type])
    full_name = f"llvm.{name}.v{WIDTH}{suffix}"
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
        lanes = _as_lanes(context, builder, args[2], value, Lanes(array.dtype))
        builder.store(lanes, _address(context, builder, array, *args[:2]), align=1)

    return types.void(array, types.intp, value), emit


@_instruction
def lanes_of(_: Any, value: Any, scalar: Any) -> Any:
    """A scalar or lanes as lanes of a type such as ``np.uint32`` or ``array.dtype``."""
    result = Lanes(scalar.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_lanes(context, builder, args[0], value, result)

    return result(value, scalar), emit


@_instruction
def where(_: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    """Choose lane by lane. One of the two choices may be a scalar."""
    result = then if isinstance(then, Lanes) else otherwise

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(
            args[0],
            _as_lanes(context, builder, args[1], then, result),
            _as_lanes(context, builder, args[2], otherwise, result),
        )

    return result(condition, then, otherwise), emit


@_instruction
def count_ones(_: Any, lanes: Any) -> Any:
    """The number of set bits in each lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "ctpop", args[0].type, args[0])

    return lanes(lanes), emit


@_instruction
def add_up(_: Any, lanes: Any) -> Any:
    """The sum of integer lanes, in their own type."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "vector.reduce.add", args[0].type.element, args[0])

    return lanes.scalar(lanes), emit


def _define(function: Any, on_integers: str, on_floats: str = "") -> None:
    """Give lanes a Python operator: an IR builder's method, or a comparison such as ``>=``."""
    compares = not on_integers[0].isalpha()

    def result_type(left: Any, right: Any) -> Lanes | None:
        if not isinstance(left, Lanes):
            return None
        return Lanes(types.boolean) if compares else left

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = signature.args
        operands = args[0], _as_lanes(context, builder, args[1], right, left)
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
