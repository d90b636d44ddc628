"""Finding out whether a model's hooks wrote all of their output, in place. Each check returns the fault, or None."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from sensor_sim.compute.spatial import Array
from sensor_sim.plugin.layout import Fields, Record

_UNWRITTEN_BYTE = 0xA5
# In a small integer every pattern is also an honest value, so each sensor's output starts with several unlikely ones.
_UNWRITTEN_START = np.array([93, 7, 118, 41, 2, 109, 66, 23])

Outline = tuple[tuple[int, ...] | None, Fields]
"""What a hook must leave as it is in one argument: its shape, and the arrays behind its fields."""


def mark_unwritten(arrays: Fields) -> None:
    for array in arrays.values():
        array.view(np.uint8).fill(_UNWRITTEN_BYTE)
        if (start := _start_of_small_integers(array)) is not None:
            start[...] = _UNWRITTEN_START


def unwritten_output(arrays: Fields, wanted: Sequence[bool]) -> str | None:
    sensors = np.flatnonzero(wanted) if wanted else slice(None)
    for name, array in arrays.items():
        if _is_unwritten(array[:, sensors]):
            return f"left its output {name!r} unwritten, in whole or in part"
    return None


def outline(value: Any) -> Outline:
    if isinstance(value, Record):
        return None, Record.arrays(value)
    return getattr(value, "shape", None), dict(vars(value)) if type(value) is SimpleNamespace else {}


def misuse(values: Sequence[Any], outlines: Sequence[Outline], result: Any) -> str | None:
    """`outlines` are those of the arguments before the call, or empty if only the result is to be checked."""
    if result is not None and not any(result is value for value in values):
        return "returned a value; a hook writes in place, as in `out[...] = value`"
    for value, (shape, fields) in zip(values, outlines, strict=False):
        if shape is not None and value.shape != shape:
            return f"changed its output's shape from {tuple(shape)} to {tuple(value.shape)}"
        for name, array in fields.items():
            if _is_replaced(array, vars(value).get(name, array)):
                return f"replaced the field {name!r}; write in place, as in `out.{name}[...] = x`"
    return None


def _is_replaced(array: Array, field: Any) -> bool:
    is_view = hasattr(field, "data_ptr") and field.data_ptr() == array.ctypes.data
    return bool(array.size) and field is not array and not is_view


def _start_of_small_integers(array: Array) -> Array | None:
    """A view of each sensor's first values, if it has enough of them."""
    if array.itemsize >= 4 or array.dtype == np.bool_ or not array.size or array[0, 0].size < len(_UNWRITTEN_START):
        return None
    return array.reshape(*array.shape[:2], -1)[..., : len(_UNWRITTEN_START)]


def _is_unwritten(array: Array) -> bool:
    if array.itemsize >= 4 or array.dtype == np.bool_:
        pattern = int.from_bytes(bytes([_UNWRITTEN_BYTE]) * array.itemsize)
        return bool((array.view(f"u{array.itemsize}") == pattern).any())
    start = _start_of_small_integers(array)
    return start is not None and bool((start == _UNWRITTEN_START).all(axis=-1).any())
