"""MuJoCo's C structures, for what its Python classes do not offer."""

import ctypes
import functools
from typing import Any

import mujoco
import numpy as np

_NUMBERS = {
    "int": ctypes.c_int,
    "mjtBool": ctypes.c_bool,
    "mjtNum": ctypes.c_double,
    "mjtSize": ctypes.c_int64,
    "size_t": ctypes.c_size_t,
    "uint64_t": ctypes.c_uint64,
    "uintptr_t": ctypes.c_size_t,
}


@functools.cache
def structure(name: str, last_field: str | None = None) -> Any:
    """A ctypes class for one of MuJoCo's structures, from the description of its headers that it comes with."""
    from mujoco.introspect import ast_nodes, structs

    def c_type(declared: Any) -> Any:
        if isinstance(declared, ast_nodes.ArrayType):
            return c_type(declared.inner_type) * int(np.prod(declared.extents))
        if isinstance(declared, ast_nodes.PointerType):
            return ctypes.c_void_p
        return _NUMBERS.get(declared.name) or structure(declared.name)

    declared = structs.STRUCTS[name].fields
    end = [field.name for field in declared].index(last_field) + 1 if last_field else None
    fields = [(field.name, c_type(field.type)) for field in declared[:end]]
    return type(name, (ctypes.Structure,), {"_fields_": fields})


def address_of(wrapper: mujoco.MjModel | mujoco.MjData) -> int:
    return wrapper._address  # noqa: SLF001 (MuJoCo's manual gives it for this use)
