"""MuJoCo's C interface, for Python and for kernels: the functions of its batch, and where its structures' fields lie.

An error in a function that C calls directly would end the process. The batch catches them, and so all physics runs in
one, even that of a lone environment. MuJoCo's Python class for it does not tell its address.
"""

import ctypes
import inspect
from collections.abc import Iterable
from typing import Any

import llvmlite.binding
import mujoco
import numba
import numpy as np

from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.pinned import viewer
from sensor_sim.compute.spatial import Array
from sensor_sim.model.c_structures import structure

library = ctypes.CDLL(inspect.getfile(mujoco.MjModel))
"""The bindings' own copy of MuJoCo, since a symbol is also looked for in the libraries that they use."""

_POINTER, _INT, _TEXT = ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p
for _name, _result, *_arguments in (
    ("mjb_makeBatch", _POINTER, _POINTER, _INT, _POINTER, _TEXT, _INT),
    ("mjb_deleteBatch", None, _POINTER),
    ("mjb_state", _POINTER, _POINTER),
    ("mjb_status", _POINTER, _POINTER),
    ("mjb_error", _TEXT, _POINTER, _INT),
    ("mjb_output", _POINTER, _POINTER, _TEXT, _POINTER, _POINTER),
    ("mjb_expand", _POINTER, _POINTER, _TEXT, _POINTER, _POINTER),
    ("mjb_setConst", _INT, _POINTER, _POINTER, _INT),
    ("mjb_reset", _INT, _POINTER, _POINTER, _INT, _POINTER, _INT),
    ("mjb_forward", _INT, _POINTER, _POINTER, _INT, _INT),
    ("mjb_apply", _INT, _POINTER, _POINTER, _INT, _POINTER, _POINTER, _INT),
    ("mjb_getData", None, _POINTER, _INT, _POINTER),
    ("mjb_getModel", None, _POINTER, _INT, _POINTER),
    ("mj_copyData", _POINTER, _POINTER, _POINTER, _POINTER),
):
    getattr(library, _name).restype, getattr(library, _name).argtypes = _result, _arguments


class BatchConfig(ctypes.Structure):
    _fields_ = (("nthread", ctypes.c_int), ("persistent", ctypes.c_bool))


def _for_kernels(name: str, signature: Any) -> Any:
    """A kernel finds it by its name, and so can be kept on disk."""
    llvmlite.binding.add_symbol(name, ctypes.cast(getattr(library, name), _POINTER).value)
    return numba.types.ExternalFunction(name, signature)


_ADDRESS, _COUNT = numba.int64, numba.int32
batch_step = _for_kernels("mjb_step", _COUNT(_ADDRESS, _ADDRESS, _COUNT, _COUNT, _COUNT))
batch_forward = _for_kernels("mjb_forward", _COUNT(_ADDRESS, _ADDRESS, _COUNT, _COUNT))
batch_apply = _for_kernels("mjb_apply", _COUNT(_ADDRESS, _ADDRESS, _COUNT, _ADDRESS, _ADDRESS, _COUNT))
work_out_body_forces = _for_kernels("mj_rnePostConstraint", numba.void(_ADDRESS, _ADDRESS))
APPLIED_FUNCTION = numba.void(_ADDRESS, _ADDRESS, _COUNT, _ADDRESS)
"""What `batch_apply` calls: it gets the model, the data, the environment and an address."""


def view(owner: object, address: int, shape: tuple[int, ...], dtype: Any) -> Array:
    """An array over C's memory, which keeps that memory's owner alive."""
    memory = (ctypes.c_char * (int(np.prod(shape)) * np.dtype(dtype).itemsize)).from_address(address or 0)
    memory.owner = owner  # type: ignore[attr-defined]
    return np.frombuffer(memory, dtype).reshape(shape) if len(memory) else np.empty(shape, dtype)


def offsets(name: str, fields: Iterable[str]) -> list[int]:
    """Kernels get these as values. As constants they would outlast, on disk, the MuJoCo that they were right for."""
    return [getattr(structure(name), field).offset for field in fields]


floats_at, ints_at, _words_at = viewer(np.float64), viewer(np.int32), viewer(np.int64)


@kernel(**INLINE)
def address_at(address: int) -> int:
    """Where a field that is a pointer points."""
    return _words_at(address, (1,))[0]


@kernel(**INLINE)
def int_at(address: int) -> np.int64:
    return np.int64(ints_at(address, (1,))[0])


@kernel(**INLINE)
def float_at(address: int) -> float:
    return floats_at(address, (1,))[0]
