"""A number for each ray of a packet, as one value in vector registers.

Arithmetic, comparisons, `abs`, `min`, `max` and `math.sqrt` work lane by lane, in single precision, and a plain number
counts as the same in every lane. A choice that differs between lanes is made with `where`. On a GPU each thread has one
lane, which is a plain number, so the same source serves there.
"""

import functools
import math
import operator
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model

from sensor_sim.compute.kernel import INLINE, kernel, on_gpu
from sensor_sim.compute.numba_internals import cgutils, tuple_class, type_calls

LANES = 16

Floats: TypeAlias = Any
Ints: TypeAlias = Any
Mask: TypeAlias = Any
Vectors = tuple[Floats, Floats, Floats]

lane_function: Any = intrinsic  # callers leave out the first argument
_FAST = ("contract", "arcp", "afn", "nsz")  # infinities and NaN keep their meaning
# Part of the type, since a kernel that is cached for lanes need not import their files, and would miss a change.
_VERSION = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("lane*.py")))))


class _Lanes(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"lanes_{element}_{_VERSION}")

    def unify(self, _context: Any, other: Any) -> Any:
        return common_type(self, other)


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.element).get_value_type(), LANES))


MASK, INTS, FLOATS = map(_Lanes, (types.boolean, types.int32, types.float32))


def common_type(*kinds: Any) -> Any:
    """The type of lanes that holds any of these numbers or lanes; for tuples of one shape, a tuple of such."""
    if all(isinstance(kind, types.BaseTuple) for kind in kinds):
        parts = [common_type(*column) for column in zip(*kinds, strict=True)]
        return types.BaseTuple.from_types(parts, tuple_class(kinds[0]))
    elements = [kind.element if isinstance(kind, _Lanes) else kind for kind in kinds]
    for lanes, allowed in ((MASK, types.Boolean), (INTS, types.Integer), (FLOATS, types.Integer | types.Float)):
        if all(isinstance(element, allowed) for element in elements):
            return lanes
    return None


@lower_cast(types.Number, _Lanes)
@lower_cast(types.Boolean, _Lanes)
def broadcast(context: Any, builder: Any, source: Any, target: _Lanes, value: Any) -> Any:
    empty = context.get_constant_null(target)
    first = builder.insert_element(empty, context.cast(builder, value, source, target.element), cgutils.int32_t(0))
    return builder.shuffle_vector(first, empty, context.get_constant_null(INTS))


@lower_cast(_Lanes, _Lanes)
def _convert(context: Any, builder: Any, _source: _Lanes, target: _Lanes, value: Any) -> Any:
    return (builder.sitofp if target == FLOATS else builder.fptosi)(value, context.get_value_type(target))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """One of LLVM's own functions, on a vector of floats."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, arguments, fastmath=_FAST)


def _define(function: Any, on_floats: Any, on_ints: Any = None, result: Any = None) -> None:
    """Teach Numba a function of lanes, given what emits its instructions for each kind of element."""

    def signature_of(kinds: Any) -> Any:
        common = common_type(*kinds) if any(isinstance(kind, _Lanes) for kind in kinds) else None
        return common and (result or common)(*[common] * len(kinds))

    type_calls(function, signature_of)

    @lower_builtin(function, _Lanes, types.VarArg(_Lanes))
    def lower(_context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emit = functools.partial(on_floats if signature.args[0] == FLOATS else on_ints, builder)
        return emit(*values) if len(values) == 1 else functools.reduce(emit, values)


def _define_operators() -> None:
    partial, build = functools.partial, ir.IRBuilder
    for name in ("add", "sub", "mul"):
        _define(getattr(operator, name), partial(getattr(build, f"f{name}"), flags=_FAST), getattr(build, name))
    _define(operator.truediv, partial(build.fdiv, flags=_FAST))
    _define(operator.neg, build.fneg)
    for name, emit in {"and_": "and_", "or_": "or_", "xor": "xor", "lshift": "shl", "rshift": "lshr"}.items():
        _define(getattr(operator, name), None, getattr(build, emit))
    for name, sign in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}.items():
        _define(getattr(operator, name), *_comparisons(sign), MASK)
    for function, sign in ((min, "<"), (max, ">")):  # as in Python, a NaN wins only if it comes first
        _define(function, *(partial(_prefer, compare) for compare in _comparisons(sign)))
    for unary, name in ((abs, "fabs"), (math.sqrt, "sqrt"), (math.sin, "sin"), (math.cos, "cos")):
        _define(unary, lambda builder, value, name=name: _call(builder, name, value.type, value))


def _comparisons(sign: str) -> tuple[Any, Any]:
    return (lambda build, a, b: build.fcmp_ordered(sign, a, b)), (lambda build, a, b: build.icmp_signed(sign, a, b))


def _prefer(compare: Any, builder: Any, first: Any, second: Any) -> Any:
    return builder.select(compare(builder, second, first), second, first)


_define_operators()


def picked(builder: Any, first: Any, second: Any, order: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(cgutils.int32_t, len(order))(order.tolist()))


def emitting(emit: Callable[..., Any]) -> Any:
    return lambda context, builder, _signature, values: emit(context, builder, *values)


def _cast(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    """Numba's own cast, but for named tuples too."""
    if not hasattr(target, "types"):
        return context.cast(builder, value, source, target)
    parts = zip(cgutils.unpack_tuple(builder, value), source.types, target.types, strict=True)
    return context.make_tuple(builder, target, [_cast(context, builder, *part) for part in parts])


@lane_function
def splat(_typing: Any, value: Any) -> Any:
    """A number, or each number in a tuple, in every lane."""
    result = common_type(value)
    return result(value), emitting(lambda context, builder, given: _cast(context, builder, given, value, result))


@lane_function
def where(typing: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """`chosen if condition else other`, for numbers, lanes, or tuples of them."""
    result = common_type(chosen, other) if condition == MASK else typing.unify_types(chosen, other)

    def select(context: Any, builder: Any, flags: Any, first: Any, second: Any, kind: Any = result) -> Any:
        if not hasattr(kind, "types"):
            return builder.select(flags, first, second)
        parts = zip(
            cgutils.unpack_tuple(builder, first), cgutils.unpack_tuple(builder, second), kind.types, strict=True
        )
        return context.make_tuple(builder, kind, [select(context, builder, flags, *part) for part in parts])

    def emit(context: Any, builder: Any, flags: Any, first: Any, second: Any) -> Any:
        first, second = _cast(context, builder, first, chosen, result), _cast(context, builder, second, other, result)
        return select(context, builder, flags, first, second)

    return result(condition, chosen, other), emitting(emit)


@lane_function
def lane(_typing: Any, values: Any, _index: Any) -> Any:
    """The number in one lane."""
    return values.element(values, types.int32), emitting(lambda _, builder, *given: builder.extract_element(*given))


@lane_function
def lane_numbers(_typing: Any) -> Any:
    return INTS(), emitting(lambda context, _: context.get_value_type(INTS)(list(range(LANES))))


@lane_function
def lane_bits(_typing: Any, _mask: Any) -> Any:
    """An integer with a bit for each lane."""
    emit = emitting(lambda _, builder, mask: builder.zext(builder.bitcast(mask, ir.IntType(LANES)), cgutils.intp_t))
    return types.intp(MASK), emit


@lane_function
def lowest_bit(_typing: Any, _bits: Any) -> Any:
    """The index of the first lane in `lane_bits`, which are not 0."""
    return types.intp(types.intp), emitting(lambda _, builder, bits: builder.cttz(bits, cgutils.true_bit))


@lane_function
def greatest(_typing: Any, _values: Any) -> Any:
    """The largest of the lanes, none of which is NaN."""

    def emit(_context: Any, builder: Any, values: Any) -> Any:
        for step in 2 ** np.arange(LANES.bit_length() - 1)[::-1]:
            values = _prefer(
                _comparisons(">")[0], builder, values, picked(builder, values, values, np.arange(LANES) ^ step)
            )
        return builder.extract_element(values, cgutils.int32_t(0))

    return types.float32(FLOATS), emitting(emit)


@lane_function
def floor(_typing: Any, _values: Any) -> Any:
    return FLOATS(FLOATS), emitting(lambda _, builder, values: _call(builder, "floor", values.type, values))


@lane_function
def to_ints(_typing: Any, _values: Any) -> Any:
    """Rounded toward 0; the values must be finite."""
    return INTS(INTS), emitting(lambda _context, _builder, values: values)


@lane_function
def to_floats(_typing: Any, _values: Any) -> Any:
    return FLOATS(FLOATS), emitting(lambda _context, _builder, values: values)


_ON_ONE_LANE: dict[str, Any] = {
    **dict.fromkeys(("splat", "lane_bits", "greatest"), lambda value: value),
    "where": lambda condition, chosen, other: chosen if condition else other,
    "lane": lambda value, _index: value,
    "lowest_bit": lambda _bits: 0,
    "floor": lambda value: np.float32(math.floor(value)) if math.isfinite(value) else value,
    "to_ints": lambda value: np.int32(value),
    "to_floats": lambda value: np.float32(value),
}
on_gpu(globals(), **{name: kernel(function, **INLINE, cache=False) for name, function in _ON_ONE_LANE.items()})
