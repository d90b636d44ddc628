"""Moving the values of `lanes` from and to arrays."""

import functools
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types

from sensor_sim.compute.kernel import INLINE, kernel, on_gpu
from sensor_sim.compute.lanes import FLOATS, INTS, LANES, MASK, broadcast, common_type, emitting, lane_function, picked
from sensor_sim.compute.numba_internals import cgutils

RUN = 4  # lanes that `scatter` stores side by side
# Intel's gather takes half the time of single loads from Sapphire Rapids on, which this feature came with.
_GATHERS_QUICKLY = binding.get_host_cpu_features().get("avx512fp16", False)
# Before AVX-512, a masked store can take ten times as long as a plain one.
_MASKS_QUICKLY = binding.get_host_cpu_features().get("avx512f", False)


def _row_pointer(context: Any, builder: Any, kind: Any, row: Any) -> Any:
    vector = context.get_value_type(common_type(kind.dtype))
    return builder.bitcast(context.make_array(kind)(context, builder, row).data, vector.as_pointer())


@lane_function
def load(_typing: Any, row: Any) -> Any:
    """From a contiguous float32 or int32 array with an element for each lane."""
    emit = emitting(lambda context, builder, given: builder.load(_row_pointer(context, builder, row, given), align=4))
    return common_type(row.dtype)(row), emit


@lane_function
def save(_typing: Any, row: Any, _values: Any) -> Any:
    """The reverse of `load`."""

    def emit(context: Any, builder: Any, given: Any, values: Any) -> Any:
        builder.store(values, _row_pointer(context, builder, row, given), align=4)
        return context.get_dummy_value()

    return types.none(row, common_type(row.dtype)), emitting(emit)


@lane_function
def save_where(_typing: Any, row: Any, _mask: Any, _values: Any) -> Any:
    """`save`, in the lanes of the mask alone."""

    def emit(context: Any, builder: Any, given: Any, mask: Any, values: Any) -> Any:
        pointer = _row_pointer(context, builder, row, given)
        blended = builder.select(mask, values, builder.load(pointer, align=4))
        if not _MASKS_QUICKLY:  # The optimiser would make a masked store of it.
            builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)
        builder.store(blended, pointer, align=4)
        return context.get_dummy_value()

    return types.none(row, MASK, common_type(row.dtype)), emitting(emit)


@lane_function
def prefetch(_typing: Any, array: Any, _index: Any) -> Any:
    """Start to bring an element of a contiguous vector into the cache. The index may lie outside it."""

    def emit(context: Any, builder: Any, given: Any, index: Any) -> Any:
        element = builder.gep(context.make_array(array)(context, builder, given).data, [index])
        is_write, locality, is_data = map(cgutils.int32_t, (0, 2, 1))
        arguments = [builder.bitcast(element, cgutils.voidptr_t), is_write, locality, is_data]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments)
        return context.get_dummy_value()

    return types.none(array, types.intp), emitting(emit)


@lane_function
def row_ranges(_typing: Any, rows: Any) -> Any:
    """The least and the greatest in each of LANES rows such as `load` takes, with a lane for each row."""
    result, evens = types.UniTuple(FLOATS, 2), 2 * np.arange(LANES)

    def emit(context: Any, builder: Any, given: Any) -> Any:
        table, vector = context.make_array(rows)(context, builder, given), context.get_value_type(FLOATS).as_pointer()
        indices = ([cgutils.intp_t(row), cgutils.intp_t(0)] for row in range(LANES))
        starts = [cgutils.get_item_pointer(context, builder, rows, table, index) for index in indices]
        loaded, ends = [builder.load(builder.bitcast(start, vector), align=4) for start in starts], []
        for sign in "<>":
            pending = list(loaded)
            while len(pending) > 1:  # Two vectors become one, which has the better of each two neighbouring lanes.
                pair = pending.pop(0), pending.pop(0)
                even, odd = picked(builder, *pair, evens), picked(builder, *pair, evens + 1)
                pending.append(builder.select(builder.fcmp_ordered(sign, even, odd), even, odd))
            ends += pending
        return context.make_tuple(builder, result, ends)

    return result(rows), emitting(emit)


def _load_each(builder: Any, first: Any, offsets: Any, element: Any) -> Any:
    """A vector of the `element` that starts at each of the lanes' offsets from the pointer `first`."""
    if _GATHERS_QUICKLY:
        return _load_at_once(builder, first, offsets, element)
    # Lane by lane, since many processors' own gather is slower. The offsets go through memory, which the empty
    # assembly keeps from the optimiser: it would unpack them ahead of loops, for branches that are never taken.
    stored = builder.bitcast(cgutils.alloca_once_value(builder, offsets), cgutils.int32_t.as_pointer())
    builder.asm(ir.FunctionType(ir.VoidType(), [stored.type]), "", "r,~{memory}", [stored], side_effect=True)
    values = ir.VectorType(element, LANES)(None)
    for slot in map(cgutils.int32_t, range(LANES)):
        offset = builder.zext(builder.load(builder.gep(stored, [slot])), cgutils.intp_t)
        address = builder.bitcast(builder.gep(first, [offset]), element.as_pointer())
        values = builder.insert_element(values, builder.load(address, align=4), slot)
    return values


def _load_at_once(builder: Any, first: Any, offsets: Any, element: Any) -> Any:
    wide, values, mask = (ir.VectorType(each, LANES) for each in (cgutils.intp_t, element, cgutils.bool_t))
    starts = builder.insert_element(wide(None), builder.ptrtoint(first, cgutils.intp_t), cgutils.int32_t(0))
    steps = builder.mul(builder.sext(offsets, wide), wide([4] * LANES))
    addresses = builder.add(picked(builder, starts, starts, np.zeros(LANES, int)), steps)
    pointers = builder.inttoptr(addresses, ir.VectorType(element.as_pointer(), LANES))
    arguments = [pointers, cgutils.int32_t(4), mask([1] * LANES), values(None)]
    kind = ir.FunctionType(values, [argument.type for argument in arguments])
    name = f"llvm.masked.gather.v{LANES}{element.intrinsic_name}.v{LANES}p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@lane_function
def gather(_typing: Any, array: Any, index: Any) -> Any:
    """`array[index]`, where the first part of the tuple `index` differs between lanes. The elements have 32 bits."""

    def emit(context: Any, builder: Any, given: Any, parts: Any) -> Any:
        rows, *rest = cgutils.unpack_tuple(builder, parts)
        rest = [context.cast(builder, part, kind, types.intp) for part, kind in zip(rest, index.types[1:], strict=True)]
        table = context.make_array(array)(context, builder, given)
        first = cgutils.get_item_pointer(context, builder, array, table, [cgutils.intp_t(0), *rest])
        if array.ndim > 1 or array.layout != "C":
            stride = builder.lshr(builder.extract_value(table.strides, 0), cgutils.intp_t(2))
            rows = builder.mul(rows, broadcast(context, builder, types.intp, INTS, stride))
        return _load_each(builder, first, rows, context.get_data_type(array.dtype))

    return common_type(array.dtype)(array, index), emitting(emit)


@lane_function
def gather_pair(_typing: Any, array: Any, _index: Any) -> Any:
    """`array[index]` and `array[index + 1]` of a contiguous int32 vector, for the price of one."""
    result = types.UniTuple(INTS, 2)

    def emit(context: Any, builder: Any, given: Any, index: Any) -> Any:
        pairs = _load_each(builder, context.make_array(array)(context, builder, given).data, index, ir.DoubleType())
        words = builder.bitcast(pairs, ir.VectorType(cgutils.int32_t, 2 * LANES))
        sides = [picked(builder, words, words, 2 * np.arange(LANES) + side) for side in range(2)]
        return context.make_tuple(builder, result, sides)

    return result(array, INTS), emitting(emit)


@lane_function
def scatter(_typing: Any, table: Any, _rows: Any, _mask: Any, values: Any) -> Any:
    """`table[rows] = values` in the lanes of the mask, for a contiguous table and a tuple with each of its columns.

    In each run of RUN lanes, the rows of those in the mask must count on from the first lane's.
    """
    count = len(values)

    def emit(context: Any, builder: Any, given: Any, rows: Any, mask: Any, columns: Any) -> Any:
        element, columns = context.get_data_type(table.dtype), cgutils.unpack_tuple(builder, columns)
        data, run = context.make_array(table)(context, builder, given).data, ir.VectorType(element, RUN * count)
        if table.dtype == types.uint8:  # bytes move fastest packed into their lane
            shifted = [builder.shl(each, each.type([8 * place] * LANES)) for place, each in enumerate(columns)]
            joined = builder.bitcast(functools.reduce(builder.or_, shifted), ir.VectorType(element, 4 * LANES))
            per_lane, per_column = 4, 1
        else:
            joined, per_lane, per_column = functools.reduce(functools.partial(_joined, builder), columns), 1, LANES
        runs = []
        for first in range(0, LANES, RUN):
            slots = np.arange(first, first + RUN).repeat(count)
            numbers = picked(builder, joined, joined, per_lane * slots + per_column * np.tile(np.arange(count), RUN))
            row = builder.zext(builder.extract_element(rows, cgutils.int32_t(first)), cgutils.intp_t)
            address = builder.bitcast(builder.gep(data, [builder.mul(row, row.type(count))]), run.as_pointer())
            runs.append((numbers, address, slots))
        bits = builder.bitcast(mask, ir.IntType(LANES))  # Most packets are whole, and need no masked store.
        with builder.if_else(builder.icmp_signed("==", bits, bits.type(-1)), likely=True) as (whole, partial):
            with whole:
                for numbers, address, _ in runs:
                    builder.store(numbers, address, align=1)
            with partial:
                for numbers, address, slots in runs:
                    arguments = [numbers, address, cgutils.int32_t(1), picked(builder, mask, mask, slots)]
                    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
                    name = f"llvm.masked.store.v{run.count}{element.intrinsic_name}.p0"
                    builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)
        return context.get_dummy_value()

    return types.none(table, INTS, MASK, types.UniTuple(common_type(table.dtype), count)), emitting(emit)


def _joined(builder: Any, first: Any, second: Any) -> Any:
    padded = picked(builder, second, second, np.arange(first.type.count) % LANES)
    return picked(builder, first, padded, np.arange(first.type.count + LANES))


def _scatter(table: Any, row: int, is_wanted: bool, values: Any) -> None:
    if is_wanted:
        for column in range(len(values)):
            table[row, column] = values[column]


_ON_ONE_LANE: dict[str, Any] = {
    "load": lambda row: row[0],
    "gather": lambda array, index: array[index],
    "gather_pair": lambda array, index: (array[index], array[index + 1]),
    "prefetch": lambda _array, _index: None,
    "scatter": _scatter,
}
on_gpu(globals(), **{name: kernel(function, **INLINE, cache=False) for name, function in _ON_ONE_LANE.items()})
