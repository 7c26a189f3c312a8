"""Named state that Python and the kernels share, at the cost of one pointer a call.

    class Meter(Record):
        level: float
        history: Floats2

Both sides read and write `meter.level` and the elements of `meter.history`. Only Python replaces an array. The
arrays' sizes are no part of the type, so one compilation serves every rate and number of channels.
"""

from __future__ import annotations

import hashlib
import math
from typing import Annotated, Any, ClassVar, get_args, get_type_hints

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel import models
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, register_model, unbox
from numpy.typing import NDArray

from rtstf.engine.simd.options import CHECKED, WIDTH

Floats1 = Annotated[NDArray[np.float32], types.float32[::1]]
Floats2 = Annotated[NDArray[np.float32], types.float32[:, ::1]]
Floats3 = Annotated[NDArray[np.float32], types.float32[:, :, ::1]]
Floats4 = Annotated[NDArray[np.float32], types.float32[:, :, :, ::1]]
Spectra = Annotated[NDArray[np.complex64], types.complex64[:, ::1]]
Input = Annotated[NDArray[np.float32], types.Array(types.float32, 2, "C", readonly=True)]
Doubles = Annotated[NDArray[np.float64], types.float64[::1]]
Ints = Annotated[NDArray[np.int64], types.int64[::1]]

_SCALARS = {int: types.int64, float: types.float64, bool: types.int64}
_CACHE_LINE = 64  # bytes


def zeros(*shape: int, dtype: Any = np.float32) -> NDArray[Any]:
    """An array that starts on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -room.ctypes.data % _CACHE_LINE
    return np.asarray(room[start : start + size].view(dtype).reshape(shape))


class RecordType(types.Type):
    """A pointer to 64-bit words: one for a number or a record, and for an array its address and then its shape."""

    def __init__(self, name: str, kinds: dict[str, Any]) -> None:
        self.fields: dict[str, tuple[int, Any]] = {}
        self.words = 0
        for field, kind in kinds.items():
            self.fields[field] = self.words, kind
            self.words += 1 + getattr(kind, "ndim", 0)
        layout = repr((self.fields, WIDTH, CHECKED))  # in the name, so that each has its own entry in the cache
        super().__init__(f"{name}.{hashlib.sha256(layout.encode()).hexdigest()[:8]}")


def numba_type(hint: Any) -> Any:
    """The numba type that an annotation stands for."""
    if hint in _SCALARS:
        return _SCALARS[hint]
    if isinstance(hint, type) and issubclass(hint, Record):
        return hint._numba_type_
    return get_args(hint)[1]


def _number(dtype: str, word: int) -> property:
    if dtype == "int64":
        return property(lambda record: record._int64[word])
    return property(lambda record: record._float64[word])


class Record:
    """The base of all state. Annotations declare the fields.

    Numbers start at zero. One that the class gives a value is a constant: kernels only read it.
    """

    _numba_type_: ClassVar[RecordType]

    def __init_subclass__(cls) -> None:
        """Lay out the fields, and turn each variable number into a property that reads its word."""
        hints = get_type_hints(cls, include_extras=True)
        kinds = {name: numba_type(hint) for name, hint in hints.items() if not name.startswith("_")}
        cls._numba_type_ = RecordType(cls.__name__, kinds)
        for name, (word, kind) in cls._numba_type_.fields.items():
            if isinstance(kind, types.Number) and not hasattr(cls, name):
                setattr(cls, name, _number(kind.name, word))

    def __new__(cls, *_: Any, **__: Any) -> Any:
        self, words = super().__new__(cls), np.zeros(cls._numba_type_.words, np.int64)
        vars(self).update(_int64=words.data, _float64=words.view(np.float64).data, _address=words.ctypes.data)
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        """An array is converted to the field's type, and kept alive here."""
        own = vars(self)
        words, (word, kind) = own["_int64"], self._numba_type_.fields[name]
        if isinstance(kind, types.Number):
            own[f"_{kind.name}"][word] = int(value) if kind is types.int64 else value
        elif isinstance(kind, RecordType):
            words[word] = value._address
        else:
            value = np.ascontiguousarray(value, kind.dtype.name)
            words[word : word + 1 + kind.ndim] = np.array([value.ctypes.data, *value.shape], np.int64).data
        own[name] = value

    def __reduce__(self) -> Any:
        """Copy by value: the words of the original point into its own arrays."""
        fields = {name: getattr(self, name) for name in self._numba_type_.fields}
        return Record.__new__, (type(self),), fields

    def __setstate__(self, fields: dict[str, Any]) -> None:
        for name, value in fields.items():
            setattr(self, name, value)


_WORDS = ir.IntType(64).as_pointer()


@register_model(RecordType)
class _RecordModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: RecordType) -> None:
        super().__init__(manager, kind, _WORDS)  # type: ignore[no-untyped-call]


@infer_getattr
class _Fields(AttributeTemplate):
    key = RecordType

    def generic_resolve(self, record: RecordType, name: str) -> Any:  # type: ignore[override]
        return record.fields[name][1] if name in record.fields else None


@unbox(RecordType)  # type: ignore[untyped-decorator]
def _unbox(_: RecordType, record: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(record, "_address")
    pointer = c.builder.bitcast(c.pyapi.long_as_voidptr(address), _WORDS)
    c.pyapi.decref(address)
    return NativeValue(pointer)


def _word(builder: ir.IRBuilder, words: ir.Value, index: int, kind: ir.Type) -> ir.Value:
    return builder.bitcast(cgutils.gep_inbounds(builder, words, index), kind.as_pointer())


@lower_getattr_generic(RecordType)  # type: ignore[untyped-decorator]
def _get(context: Any, builder: ir.IRBuilder, record: RecordType, words: ir.Value, name: str) -> ir.Value:
    word, kind = record.fields[name]
    if not isinstance(kind, types.Array):
        return builder.load(_word(builder, words, word, context.get_value_type(kind)))
    array = context.make_array(kind)(context, builder)
    data = builder.load(_word(builder, words, word, array.data.type))
    shape = [builder.load(_word(builder, words, word + 1 + axis, cgutils.intp_t)) for axis in range(kind.ndim)]
    strides = [cgutils.intp_t(kind.dtype.bitwidth // 8)]
    for size in shape[:0:-1]:
        strides.insert(0, builder.mul(size, strides[0]))
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


@lower_setattr_generic(RecordType)  # type: ignore[untyped-decorator]
def _set(context: Any, builder: ir.IRBuilder, call: Any, args: Any, name: str) -> None:
    word, kind = call.args[0].fields[name]
    builder.store(
        context.cast(builder, args[1], call.args[1], kind), _word(builder, args[0], word, context.get_value_type(kind))
    )
