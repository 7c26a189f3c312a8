"""Vectors of `WIDTH` float32 values, as numba values.

A kernel that handles one frequency bin handles `WIDTH` of them when its numbers are `Lanes`. Every operation here
emits an LLVM vector instruction, so the kernels are vectorised on any processor and for any number of microphones,
and sums stay in registers. The classes' methods run while numba compiles, never while audio flows.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel import models
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import register_model

from rtstf.engine.simd.options import CHECKED, WIDTH

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(_FLOAT, WIDTH), ir.VectorType(_INT, WIDTH)
_FLAGS = ("contract", "nsz")  # fused multiply-adds, but no reordering, and NaN still means NaN
F = TypeVar("F", bound=Callable[..., Any])


class _Value:
    """A value in the function that `builder` is writing."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.value = builder, value


class Lanes(_Value):
    """`WIDTH` real numbers."""

    def _vector(self, other: Lanes | float) -> ir.Value:
        return other.value if isinstance(other, Lanes) else ir.Constant(_FLOATS, [float(other)] * WIDTH)

    def _emit(self, instruction: str, left: Lanes | float, right: Lanes | float) -> Lanes:
        emit = getattr(self.builder, instruction)
        return Lanes(self.builder, emit(self._vector(left), self._vector(right), flags=_FLAGS))

    def _call(self, name: str) -> Lanes:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
        return Lanes(self.builder, self.builder.call(function, [self.value]))

    def _pick(self, test: str, other: Lanes | float) -> Lanes:
        mine, theirs = self.value, self._vector(other)
        return Lanes(self.builder, self.builder.select(self.builder.fcmp_ordered(test, mine, theirs), mine, theirs))

    def __add__(self, other: Lanes | float) -> Lanes:
        return self._emit("fadd", self, other)

    def __sub__(self, other: Lanes | float) -> Lanes:
        return self._emit("fsub", self, other)

    def __rsub__(self, other: float) -> Lanes:
        return self._emit("fsub", other, self)

    def __mul__(self, other: Lanes | float) -> Lanes:
        return NotImplemented if isinstance(other, Complex) else self._emit("fmul", self, other)

    def __truediv__(self, other: Lanes | float) -> Lanes:
        return self._emit("fdiv", self, other)

    def __rtruediv__(self, other: float) -> Lanes:
        return self._emit("fdiv", other, self)

    def __neg__(self) -> Lanes:
        return Lanes(self.builder, self.builder.fneg(self.value))

    __radd__, __rmul__ = __add__, __mul__


class Complex:
    """`WIDTH` complex numbers, as their real and imaginary parts."""

    def __init__(self, re: Lanes, im: Lanes) -> None:
        self.re, self.im = re, im

    def __add__(self, other: Complex) -> Complex:
        return Complex(self.re + other.re, self.im + other.im)

    def __sub__(self, other: Complex) -> Complex:
        return Complex(self.re - other.re, self.im - other.im)

    def __mul__(self, other: Complex | Lanes | float) -> Complex:
        if isinstance(other, Complex):
            return Complex(self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re)
        return Complex(self.re * other, self.im * other)

    __rmul__ = __mul__


class Row:
    """Consecutive `Lanes` in an array: a pointer, and how many there are. Only the checked mode looks at that."""

    def __init__(self, context: Any, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.context, self.builder, self.value = context, builder, value

    def address(self, index: Any, step: int = 1, offset: int = 0) -> ir.Value:
        builder = self.builder
        at = builder.add(builder.mul(index, index.type(step)), index.type(offset))
        _check(self.context, builder, at, builder.extract_value(self.value, 1))
        return builder.gep(builder.extract_value(self.value, 0), [at], inbounds=True)

    def __getitem__(self, index: int) -> Lanes:
        return Lanes(self.builder, self.builder.load(self.address(index), align=4))

    def __setitem__(self, index: int, lanes: Lanes) -> None:
        self.builder.store(lanes.value, self.address(index), align=4)


def _check(context: Any, builder: ir.IRBuilder, index: ir.Value, count: ir.Value) -> None:
    if CHECKED:
        with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", index, count)):
            context.call_conv.return_user_exc(builder, IndexError, ("a kernel's index is out of bounds",))


class ComplexRow:
    """Consecutive `Complex` values: a `Row` in which real and imaginary parts take turns."""

    def __init__(self, context: Any, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self._row = builder, Row(context, builder, value)

    def _parts(self, index: int) -> list[ir.Value]:
        return [self._row.address(index, 2, part) for part in (0, 1)]

    def __getitem__(self, index: int) -> Complex:
        return Complex(*(Lanes(self.builder, self.builder.load(at, align=4)) for at in self._parts(index)))

    def __setitem__(self, index: int, value: Complex) -> None:
        for part, at in zip((value.re, value.im), self._parts(index), strict=True):
            self.builder.store(part.value, at, align=4)


class _Kind(types.Type):
    """The numba type of one of the classes above."""


_ROW = ir.LiteralStructType([_FLOATS.as_pointer(), cgutils.intp_t])
_LAYOUTS = {"Lanes": _FLOATS, "Complex": ir.LiteralStructType([_FLOATS, _FLOATS]), "Row": _ROW, "ComplexRow": _ROW}


@register_model(_Kind)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Kind) -> None:
        super().__init__(manager, kind, _LAYOUTS[kind.name])  # type: ignore[no-untyped-call]


def _wrap(context: Any, builder: ir.IRBuilder, kind: Any, value: ir.Value, is_index: bool) -> Any:
    """Turn a compiled argument into the object that its operations are written for. A number fills all lanes."""
    if is_index:
        return context.cast(builder, value, kind, types.intp)
    if isinstance(kind, types.Number):
        first = builder.insert_element(
            _FLOATS(ir.Undefined), context.cast(builder, value, kind, types.float32), _INT(0)
        )
        return Lanes(builder, builder.shuffle_vector(first, first, _INTS(None)))
    if kind.name == "Complex":
        return Complex(*(Lanes(builder, builder.extract_value(value, part)) for part in (0, 1)))
    if kind.name == "Lanes":
        return Lanes(builder, value)
    return (Row if kind.name == "Row" else ComplexRow)(context, builder, value)


def _unwrap(context: Any, builder: ir.IRBuilder, result: Any) -> ir.Value:
    if isinstance(result, Complex):
        return cgutils.make_anonymous_struct(builder, [result.re.value, result.im.value])
    return context.get_dummy_value() if result is None else result.value


def _expose(function: Callable[..., Any], returns: Callable[..., Any], *forms: tuple[Any, ...]) -> None:
    """Let kernels call `function` with arguments in one of `forms`. `returns` maps their types to the result's."""

    class Typing(AbstractTemplate):
        key = function

        def generic(self, args: Any, _: Any) -> Any:
            fits = any(len(form) == len(args) and all(map(isinstance, args, form)) for form in forms)
            return signature(returns(*args), *args) if fits else None

    infer_global(function, types.Function(Typing))

    def lower(context: Any, builder: ir.IRBuilder, call: Any, values: Any) -> ir.Value:
        indexed = call.args[0].name.endswith("Row")
        args = [
            _wrap(context, builder, kind, value, indexed and n == 1)
            for n, (kind, value) in enumerate(zip(call.args, values, strict=True))
        ]
        return _unwrap(context, builder, function(*args))

    for form in forms:
        lower_builtin(function, *form)(lower)


def _widest(*kinds: Any) -> _Kind:
    return _Kind("Complex" if any(kind.name.startswith("Complex") for kind in kinds) else "Lanes")


for _name in ("add", "sub", "mul", "truediv"):
    for _operator in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _expose(_operator, _widest, (_Kind, _Kind), (_Kind, types.Number), (types.Number, _Kind))
_expose(operator.neg, _widest, (_Kind,))
_expose(operator.getitem, _widest, (_Kind, types.Integer))
_expose(operator.setitem, lambda *_: types.none, (_Kind, types.Integer, _Kind))


def _primitive(function: F) -> F:
    """Let kernels call a function that is written on the classes above."""
    name = function.__annotations__["return"]
    result = types.float32 if name == "float" else _Kind(name)
    _expose(function, lambda *_: result, (types.Type,) * function.__code__.co_argcount)
    return function


def _row(kind: str, function: F) -> F:
    class RowTyping(AbstractTemplate):
        key = function

        def generic(self, args: Any, _: Any) -> Any:
            return signature(_Kind(kind), *args)

    infer_global(function, types.Function(RowTyping))

    @lower_builtin(function, types.Array, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def lower(context: Any, builder: ir.IRBuilder, call: Any, values: Any) -> ir.Value:
        array = context.make_array(call.args[0])(context, builder, values[0])
        index = [context.cast(builder, v, t, types.intp) for v, t in zip(values[1:], call.args[1:], strict=True)]
        shape = cgutils.unpack_tuple(builder, array.shape)
        for at, size in zip(index, shape, strict=False):
            _check(context, builder, at, size)
        inner = shape[len(index) :] or [builder.sub(shape[-1], index[-1])]
        count = builder.udiv(reduce(builder.mul, inner), cgutils.intp_t(WIDTH * 32 // call.args[0].dtype.bitwidth))
        index += [cgutils.intp_t(0)] * (len(shape) - len(index))
        start = cgutils.get_item_pointer(context, builder, call.args[0], array, index)
        return cgutils.make_anonymous_struct(builder, [builder.bitcast(start, _FLOATS.as_pointer()), count])

    return function


def row(array: Any, *index: int) -> Row:
    """The `Lanes` of `array[index]`, which is contiguous float32. If that is one number, the rest of its last axis."""
    raise TypeError("only kernels can call this")


def complex_row(array: Any, *index: int) -> ComplexRow:
    """As `row`, for `Complex` values."""
    raise TypeError("only kernels can call this")


_row("Row", row)
_row("ComplexRow", complex_row)


@_primitive
def fill(value: float) -> Lanes:
    """The same number in every lane."""
    return cast(Lanes, value)


@_primitive
def pair(re: Lanes | float, im: Lanes | float) -> Complex:
    return Complex(cast(Lanes, re), cast(Lanes, im))


@_primitive
def real(z: Complex) -> Lanes:
    return z.re


@_primitive
def imag(z: Complex) -> Lanes:
    return z.im


@_primitive
def conj(z: Complex) -> Complex:
    return Complex(z.re, -z.im)


@_primitive
def power(z: Complex) -> Lanes:
    """|z|²"""
    return z.re * z.re + z.im * z.im


@_primitive
def maximum(a: Lanes, b: Lanes | float) -> Lanes:
    """The larger in each lane, and `b` where `a` is NaN."""
    return a._pick(">", b)


@_primitive
def minimum(a: Lanes, b: Lanes | float) -> Lanes:
    """The smaller in each lane, and `b` where `a` is NaN."""
    return a._pick("<", b)


@_primitive
def sqrt(x: Lanes) -> Lanes:
    return x._call("sqrt")


def _shuffle(a: Lanes, b: Lanes, order: list[int]) -> Lanes:
    return Lanes(a.builder, a.builder.shuffle_vector(a.value, b.value, _INTS(order)))


def _reduce(x: Lanes, combine: Callable[[Lanes, Lanes], Lanes]) -> float:
    for step in range(1, WIDTH.bit_length()):
        x = combine(x, _shuffle(x, x, [n ^ (WIDTH >> step) for n in range(WIDTH)]))
    return cast(float, _Value(x.builder, x.builder.extract_element(x.value, _INT(0))))


@_primitive
def total(x: Lanes) -> float:
    """The sum of the lanes."""
    return _reduce(x, operator.add)


@_primitive
def largest(x: Lanes) -> float:
    return _reduce(x, maximum)


@_primitive
def split(z: Complex) -> Complex:
    """Reorder values that were loaded from a complex64 array, whose real and imaginary parts alternate."""
    return Complex(*(_shuffle(z.re, z.im, list(range(part, 2 * WIDTH, 2))) for part in (0, 1)))


@_primitive
def interleave(z: Complex) -> Complex:
    """The reverse of `split`."""
    order = [n // 2 + n % 2 * WIDTH for n in range(2 * WIDTH)]
    return Complex(_shuffle(z.re, z.im, order[:WIDTH]), _shuffle(z.re, z.im, order[WIDTH:]))


def _polynomial(x: Lanes, *coefficients: float) -> Lanes:
    """Highest power first."""
    result = x * coefficients[0] + coefficients[1]
    for coefficient in coefficients[2:]:
        result = result * x + coefficient
    return result


@_primitive
def exp2(x: Lanes) -> Lanes:
    """2 to the power x, within 1 part in 5,000. It never falls under 2⁻⁴⁰, which keeps denormals away."""
    x, emit = minimum(maximum(x, -40.0), 100.0), x.builder
    whole = x._call("floor")
    bits = emit.shl(emit.fptosi((whole + 127.0).value, _INTS), _INTS([23] * WIDTH))
    return Lanes(emit, emit.bitcast(bits, _FLOATS)) * _polynomial(x - whole, 0.0780245, 0.2260672, 0.6958335, 0.9999252)


@_primitive
def log2(x: Lanes) -> Lanes:
    """The logarithm of positive x, within 0.001."""
    emit = x.builder
    bits = emit.bitcast(x.value, _INTS)
    exponent = Lanes(emit, emit.sitofp(emit.lshr(bits, _INTS([23] * WIDTH)), _FLOATS))
    mantissa = emit.or_(emit.and_(bits, _INTS([0x7FFFFF] * WIDTH)), _INTS([0x3F800000] * WIDTH))
    return exponent + _polynomial(
        Lanes(emit, emit.bitcast(mantissa, _FLOATS)), 0.158249, -1.051875, 3.047884, -129.15362
    )


@_primitive
def turn(cycles: Lanes) -> Complex:
    """exp(2πi · cycles), within 0.0001."""
    angle = (cycles - cycles._call("rint")) * (math.pi / 2)  # a quarter of the angle, for a short series
    square = angle * angle
    z = Complex(
        _polynomial(square, -1 / 720, 1 / 24, -1 / 2, 1), angle * _polynomial(square, -1 / 5040, 1 / 120, -1 / 6, 1)
    )
    half = z * z
    return half * half
