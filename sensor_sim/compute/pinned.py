"""Handing a kernel many arrays through one address.

Numba looks at each array of each call, which for the fifty arrays of a step would cost half as much as the step. And
a kernel that C calls gets nothing but an address. So the arrays of a NamedTuple are described once, in a row of words.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Generic, TypeVar, get_args

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from sensor_sim.compute.numba_internals import cgutils, struct_value
from sensor_sim.compute.spatial import Array

# The annotation of a pinned array says what a kernel takes it for. These allow any strides.
Floats1 = Annotated[Array, numba.float64[:]]
Floats2 = Annotated[Array, numba.float64[:, :]]
Floats3 = Annotated[Array, numba.float64[:, :, :]]
Integers1 = Annotated[Array, numba.int64[:]]
Ints1 = Annotated[Array, numba.int32[:]]
Flags1 = Annotated[Array, numba.boolean[:]]
Flags2 = Annotated[Array, numba.boolean[:, :]]

_SCALARS = {int: numba.int64, bool: numba.boolean, float: numba.float64}
_WORD = ir.IntType(64)
_FieldsT = TypeVar("_FieldsT", bound=tuple[Any, ...])


class Pinned(Generic[_FieldsT]):
    """A NamedTuple of arrays, numbers and other such tuples, which a kernel gets back from `address` with `unpinner`.

    The address is good for as long as this object lives.
    """

    def __init__(self, fields: _FieldsT) -> None:
        self.fields, self._words = fields, _words(fields)
        self.address: int = self._words.ctypes.data

    def replace(self, **changes: Any) -> None:
        """Put other arrays or numbers behind the same address."""
        fields = self.fields._replace(**changes)  # type: ignore[attr-defined]
        self._words[:], self.fields = _words(fields), fields


def _words(fields: Any) -> Array:
    return np.fromiter(_described(fields, _kind(type(fields))), np.int64)


def _kind(annotation: Any) -> Any:
    """The Numba type of a field."""
    if hasattr(annotation, "_fields") and not get_args(annotation):
        return numba.types.BaseTuple.from_types(list(map(_kind, annotation.__annotations__.values())), annotation)
    return _SCALARS.get(annotation) or get_args(annotation)[1]


def _is_tuple(kind: Any) -> bool:
    return isinstance(kind, numba.types.BaseTuple)


def _described(value: Any, kind: Any) -> Iterator[int]:
    if _is_tuple(kind):
        for field, field_kind in zip(value, kind.types, strict=True):
            yield from _described(field, field_kind)
    elif isinstance(kind, numba.types.Array):
        is_laid_out = kind.layout == "A" or value.flags.c_contiguous
        if not (is_laid_out and value.ndim == kind.ndim and numba.from_dtype(value.dtype) == kind.dtype):
            raise TypeError(f"a kernel would take this {numba.typeof(value)} for an {kind}")
        yield from (value.ctypes.data, *value.shape, *value.strides)
    else:
        yield int(np.float64(value).view(np.int64)) if kind == numba.float64 else int(value)


def unpinner(fields_type: type[_FieldsT]) -> Callable[[int], _FieldsT]:
    """A function with which a kernel turns the address of a `Pinned` of this type into its tuple."""
    tuple_kind = _kind(fields_type)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        first, places = builder.inttoptr(arguments[0], _WORD.as_pointer()), itertools.count()

        def word() -> Any:
            return builder.load(builder.gep(first, [_WORD(next(places))]))

        def load(kind: Any) -> Any:
            if _is_tuple(kind):
                return context.make_tuple(builder, kind, [load(each) for each in kind.types])
            if isinstance(kind, numba.types.Array):
                data, shape = word(), [word() for _ in range(kind.ndim)]
                return _array(context, builder, kind, data, shape, [word() for _ in shape])
            if kind == numba.float64:
                return builder.bitcast(word(), ir.DoubleType())
            return context.cast(builder, word(), numba.int64, kind)

        return load(tuple_kind)

    def unpin(_typing_context: Any, _address: Any) -> Any:
        return tuple_kind(numba.int64), generate

    function: Any = intrinsic(unpin)
    return function


def viewer(dtype: Any) -> Callable[..., Array]:
    """A function with which a kernel makes an array of C's memory, from an address and a tuple of sizes.

    `numba.carray` cannot be used in a kernel that counts no references.
    """

    def view(_typing_context: Any, _address: Any, sizes: Any) -> Any:
        kind = numba.types.Array(numba.from_dtype(np.dtype(dtype)), len(sizes), "C")

        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            shape = cgutils.unpack_tuple(builder, arguments[1])
            strides = itertools.accumulate(shape[:0:-1], builder.mul, initial=_WORD(np.dtype(dtype).itemsize))
            return _array(context, builder, kind, arguments[0], shape, list(strides)[::-1])

        return kind(numba.int64, numba.types.UniTuple(numba.int64, len(sizes))), generate

    return intrinsic(view)


def _array(context: Any, builder: Any, kind: Any, address: Any, shape: list[Any], strides: list[Any]) -> Any:
    """It has no owner, and so costs no counting of references."""
    array = cgutils.create_struct_proxy(kind)(context, builder)
    array.data, array.nitems = builder.inttoptr(address, array.data.type), functools.reduce(builder.mul, shape)
    array.itemsize = _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    array.shape, array.strides = cgutils.pack_array(builder, shape), cgutils.pack_array(builder, strides)
    return struct_value(array)
