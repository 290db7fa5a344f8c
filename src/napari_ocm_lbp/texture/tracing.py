"""Compile a Python function by tracing its arithmetic.

A traced function runs once, on stand-ins for vectors of pixels. Its loops, recursion and tables
are gone by the time that Numba compiles what it computed: a straight run of vector instructions
with every offset and weight in place. That takes a fraction of a second, and is kept on disk.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from napari_ocm_lbp.texture.lanes import Lanes, as_lanes, call_llvm

_SIGNATURE = types.boolean(types.intp, types.intp, types.intp, types.intp, types.float32)
"""A traced function takes four addresses and a number, and answers yes or no."""

_EXACT_TERMS = 256
"""float32 holds the sum of this many 16-bit pixels exactly."""


def vector_bytes() -> int:
    """The size of a traced vector: a register of AVX-512 or AVX2, or two of a narrower kind."""
    features = numba.config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    return 64 if "+avx512f" in features else 32


@dataclass(frozen=True)
class Traced:
    """Stands for a vector while a function is traced. Integers wrap.

    Floats carry a running bound of their rounding error (Higham, Accuracy and Stability of
    Numerical Algorithms, section 3.3): an operation errs by at most the unit roundoff times the
    size of its result.
    """

    tracer: "Tracer"
    scalar: Any
    value: Any
    size: float = 1
    """No lane's absolute value passes this many times the largest pixel's."""
    error: float = 0
    """Nor its error this many times the largest pixel times the unit roundoff."""
    is_whole: bool = False
    """Whether it is a sum of 16-bit whole numbers."""

    @property
    def is_float(self) -> bool:
        return isinstance(self.scalar, types.Float)

    def __add__(self, other: "Traced") -> "Traced":
        return self._sum(self._arithmetic("add", other), other)

    def __sub__(self, other: "Traced") -> "Traced":
        return self._sum(self._arithmetic("sub", other), other)

    def __mul__(self, factor: float) -> "Traced":
        if factor == 1:
            return self
        size, is_whole = self.size * abs(factor), self.is_whole and factor % 1 == 0
        is_exact = math.log2(abs(factor)) % 1 == 0 or (is_whole and size <= _EXACT_TERMS)
        error = self.error * abs(factor) + (0 if is_exact else size)
        product = self.times(self.tracer.constant(factor, self.scalar))
        return replace(product, size=size, error=error, is_whole=is_whole)

    def times(self, other: "Traced") -> "Traced":
        """The product of two vectors, whose size and error are not tracked."""
        return replace(self, value=self._arithmetic("mul", other))

    def __abs__(self) -> "Traced":
        if self.is_float:
            builder = self.tracer.builder
            return replace(self, value=call_llvm(builder, "fabs", self.value.type, self.value))
        return (self >= self.tracer.constant(0, self.scalar)).choose(self, self * -1)

    def __and__(self, other: "Traced") -> "Traced":
        return replace(self, value=self.tracer.builder.and_(self.value, other.value))

    def __or__(self, other: "Traced") -> "Traced":
        return replace(self, value=self.tracer.builder.or_(self.value, other.value))

    def __ge__(self, other: "Traced") -> "Traced":
        return self._compare(">=", other)

    def __gt__(self, other: "Traced") -> "Traced":
        return self._compare(">", other)

    def choose(self, then: "Traced", otherwise: "Traced") -> "Traced":
        """``np.where`` with this condition."""
        chosen = self.tracer.builder.select(self.value, then.value, otherwise.value)
        return replace(then, value=chosen)

    def any(self) -> Any:
        """Whether this condition holds in any lane."""
        return call_llvm(self.tracer.builder, "vector.reduce.or", ir.IntType(1), self.value)

    def astype(self, scalar: Any) -> "Traced":
        given = Lanes(self.scalar, self.tracer.count)
        return replace(
            self, scalar=scalar, value=self.tracer.repeat(self.value, given, scalar).value
        )

    def view(self, scalar: Any) -> "Traced":
        """The same bits as another type."""
        bits = self.tracer.builder.bitcast(self.value, self.tracer.vector_type(scalar))
        return Traced(self.tracer, scalar, bits)

    def _arithmetic(self, name: str, other: "Traced") -> Any:
        builder = self.tracer.builder
        if not self.is_float:
            return getattr(builder, name)(self.value, other.value)
        flags = ["contract"] if self.tracer.may_fuse else []
        return getattr(builder, f"f{name}")(self.value, other.value, flags=flags)

    def _sum(self, value: Any, other: "Traced") -> "Traced":
        size, is_whole = self.size + other.size, self.is_whole and other.is_whole
        error = self.error + other.error + (0 if is_whole and size <= _EXACT_TERMS else size)
        return replace(self, value=value, size=size, error=error, is_whole=is_whole)

    def _compare(self, sign: str, other: "Traced") -> "Traced":
        builder = self.tracer.builder
        if self.is_float:
            compare = builder.fcmp_ordered
        else:
            compare = builder.icmp_signed if self.scalar.signed else builder.icmp_unsigned
        return Traced(self.tracer, types.boolean, compare(sign, self.value, other.value))


@dataclass(frozen=True)
class Tracer:
    """Records a function on vectors of ``count`` lanes. Offsets are in elements."""

    context: Any
    builder: Any
    count: int
    may_fuse: bool
    """Whether a product may enter a sum unrounded, as only some CPUs can do it."""

    def vector_type(self, scalar: Any) -> Any:
        return self.context.get_value_type(Lanes(scalar, self.count))

    def constant(self, number: float, scalar: Any) -> Traced:
        number = float(number) if isinstance(scalar, types.Float) else int(number)
        return Traced(self, scalar, self.vector_type(scalar)([number] * self.count))

    def repeat(self, value: Any, given: Any, scalar: Any) -> Traced:
        """A value of Numba's type ``given`` as a vector."""
        wanted = Lanes(scalar, self.count)
        return Traced(self, scalar, as_lanes(self.context, self.builder, value, given, wanted))

    def load(self, address: Any, stored: Any, offset: Any) -> Traced:
        return Traced(
            self, stored, self.builder.load(self._lanes(address, stored, offset), align=1)
        )

    def load_one(self, address: Any, stored: Any, offset: Any, scalar: Any) -> Traced:
        """One element in every lane."""
        return self.repeat(
            self.builder.load(self._element(address, stored, offset)), stored, scalar
        )

    def store(self, address: Any, offset: int, vector: Traced) -> None:
        self.builder.store(vector.value, self._lanes(address, vector.scalar, offset), align=1)

    def sum_in_loop(
        self, weights: Mapping[int, float], term: Callable[[Any], Traced], scalar: Any
    ) -> Traced:
        """The sum of ``weight * term(offset)``, as a loop that is as short for any number."""
        offsets = self._table(list(weights), types.int32)
        factors = self._table(list(weights.values()), scalar)
        total = cgutils.alloca_once_value(self.builder, self.constant(0, scalar).value)
        with cgutils.for_range(self.builder, ir.IntType(32)(len(weights))) as loop:
            offset = self.builder.load(self._element(offsets, types.int32, loop.index))
            product = term(offset).times(self.load_one(factors, scalar, loop.index, scalar))
            so_far = Traced(self, scalar, self.builder.load(total))
            self.builder.store((so_far + product).value, total)
        size = sum(map(abs, weights.values()))
        return Traced(self, scalar, self.builder.load(total), size, size * (len(weights) + 1))

    def _table(self, numbers: list[Any], scalar: Any) -> Any:
        module = self.builder.module
        array = ir.ArrayType(self.context.get_value_type(scalar), len(numbers))(numbers)
        table = cgutils.global_constant(module, module.get_unique_name("table"), array)
        return self.builder.ptrtoint(table, cgutils.intp_t)

    def _element(self, address: Any, scalar: Any, offset: Any) -> Any:
        first = self.builder.inttoptr(address, self.context.get_value_type(scalar).as_pointer())
        return self.builder.gep(first, [cgutils.intp_t(offset) if type(offset) is int else offset])

    def _lanes(self, address: Any, scalar: Any, offset: Any) -> Any:
        first = self._element(address, scalar, offset)
        return self.builder.bitcast(first, self.vector_type(scalar).as_pointer())


def compile_traced(function: Callable[..., Any], name: str, count: int, may_fuse: bool) -> Any:
    """Compile ``function(tracer, *arguments)``, for ``call_traced`` to call at its ``address``.

    ``name`` finds the machine code on disk, so it must change with all that the function does.
    """

    def body(_: Any, first: Any, second: Any, third: Any, fourth: Any, number: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            # Vectors that overflow the registers go to the stack, each into one cache line.
            builder.function.attributes.alignstack = 64
            builder.function.attributes.add("noinline")
            answer = function(Tracer(context, builder, count, may_fuse), *arguments)
            return cgutils.false_bit if answer is None else answer

        return _SIGNATURE, emit

    entry = FunctionType(_entry.__code__, {**globals(), "_body": intrinsic(body)})
    entry.__qualname__ = name
    try:
        return numba.cfunc(_SIGNATURE, cache=True)(entry)
    except (RuntimeError, OSError):  # No folder can be written, or the disk is full.
        return numba.cfunc(_SIGNATURE)(entry)


_body: Any = None
"""Each copy of ``_entry`` has its own."""


def _entry(first: int, second: int, third: int, fourth: int, number: float) -> Any:
    return _body(first, second, third, fourth, number)


@intrinsic  # type: ignore[untyped-decorator]
def call_traced(
    _: Any, address: Any, first: Any, second: Any, third: Any, fourth: Any, number: Any
) -> Any:
    """Call a traced function from a kernel."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        function = ir.FunctionType(ir.IntType(1), [argument.type for argument in args[1:]])
        return builder.call(builder.inttoptr(args[0], function.as_pointer()), args[1:])

    return types.boolean(types.intp, *_SIGNATURE.args), emit
