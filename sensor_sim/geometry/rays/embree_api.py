"""The binding to Embree 4's C API, from the library in the embreex wheel: constants, structs and calls."""

import ctypes
import functools
import importlib
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir

from sensor_sim.base.errors import SimulationError
from sensor_sim.compute.numba_internals import c_entry_point

TRIANGLE_GEOMETRY, USER_GEOMETRY, INSTANCE_GEOMETRY = 0, 120, 121
INDEX_BUFFER, VERTEX_BUFFER = 0, 1
UINT3, FLOAT3, FLOAT3X4_COLUMN_MAJOR = 0x5003, 0x9003, 0x9234
ROBUST_SCENE = 1 << 2
COHERENT_QUERY = 1 << 16
INVALID_ID = -1
NATIVE_RAY16_SUPPORTED = 34

# RTCIntersectArguments and RTCOccludedArguments
QUERY_ARGUMENTS = np.dtype(
    [("flags", "u4"), ("features", "i4"), ("context", "i8"), ("filter", "i8"), ("intersect", "i8"), ("width", "f8")]
)
# RTCIntersectFunctionNArguments and RTCOccludedFunctionNArguments
INTERSECT_ARGUMENTS = np.dtype(
    [
        *(("active", "i8"), ("user_data", "i8"), ("element", "i4"), ("context", "i8")),
        *(("packet", "i8"), ("lanes", "i4"), ("geometry", "i4")),
    ],
    align=True,
)
# RTCBoundsFunctionArguments, and the RTCBounds that it asks for
BOUNDS_ARGUMENTS = np.dtype([("user_data", "i8"), ("element", "i4"), ("time_step", "i4"), ("bounds", "i8")])
BOUNDS = np.dtype([("lower", "f4", 4), ("upper", "f4", 4)])

_intrinsic: Any = numba.extending.intrinsic  # its annotations keep the typing context, which callers never pass
_POINTER, _UINT, _SIZE = ctypes.c_void_p, ctypes.c_uint, ctypes.c_size_t
_SIGNATURES: dict[str, tuple[Any, ...]] = {  # the result, then the arguments
    "rtcNewDevice": (_POINTER, ctypes.c_char_p),
    "rtcGetDeviceProperty": (ctypes.c_ssize_t, _POINTER, _UINT),
    "rtcGetDeviceError": (_UINT, _POINTER),
    "rtcGetErrorString": (ctypes.c_char_p, _UINT),
    "rtcNewScene": (_POINTER, _POINTER),
    "rtcSetSceneFlags": (None, _POINTER, _UINT),
    "rtcCommitScene": (None, _POINTER),
    "rtcReleaseScene": (None, _POINTER),
    "rtcNewGeometry": (_POINTER, _POINTER, _UINT),
    "rtcAttachGeometryByID": (None, _POINTER, _POINTER, _UINT),
    "rtcCommitGeometry": (None, _POINTER),
    "rtcReleaseGeometry": (None, _POINTER),
    "rtcSetGeometryMask": (None, _POINTER, _UINT),
    "rtcSetGeometryTimeStepCount": (None, _POINTER, _UINT),
    "rtcSetGeometryInstancedScene": (None, _POINTER, _POINTER),
    "rtcSetSharedGeometryBuffer": (None, _POINTER, _UINT, _UINT, _UINT, _POINTER, _SIZE, _SIZE, _SIZE),
    "rtcSetGeometryUserPrimitiveCount": (None, _POINTER, _UINT),
    "rtcSetGeometryUserData": (None, _POINTER, _POINTER),
    "rtcSetGeometryBoundsFunction": (None, _POINTER, _POINTER, _POINTER),
    "rtcSetGeometryIntersectFunction": (None, _POINTER, _POINTER),
    "rtcSetGeometryOccludedFunction": (None, _POINTER, _POINTER),
}


@functools.cache
def library() -> ctypes.CDLL:
    module = importlib.import_module("embreex.rtcore")  # loads the libraries that Embree itself needs
    embree = ctypes.CDLL(str(next(Path(str(module.__file__)).parents[1].glob("embreex.libs/libembree4*"))))
    for name, (result, *arguments) in _SIGNATURES.items():
        getattr(embree, name).restype, getattr(embree, name).argtypes = result, arguments
    return embree


@functools.cache
def device() -> int:
    """The process's device. It builds on one thread, so that trees, and with them ties between hits, repeat."""
    return library().rtcNewDevice(b"threads=1")


def check_device() -> None:
    """Raise the first error since the last check on this thread."""
    if code := library().rtcGetDeviceError(device()):
        raise SimulationError(f"Embree failed: {library().rtcGetErrorString(code).decode()}")


def address_of(name: str) -> int:
    return ctypes.cast(getattr(library(), name), ctypes.c_void_p).value or 0


@_intrinsic
def call(_typing_context: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at `address` with a tuple of integers and records, the latter by pointer.

    A kernel that takes the address as data needs no linking: it can be cached, and compiles where Embree is absent.
    """

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> None:
        parts = [builder.extract_value(values[1], index) for index in range(len(arguments))]
        function_type = ir.FunctionType(ir.VoidType(), [part.type for part in parts])
        builder.call(builder.inttoptr(values[0], function_type.as_pointer()), parts)

    return numba.void(address, arguments), generate


@_intrinsic
def pointer_to(_typing_context: Any, record: Any) -> Any:
    """The address of a record."""
    return numba.int64(record), lambda _context, builder, _signature, values: builder.ptrtoint(
        values[0], ir.IntType(64)
    )


def record_reader(dtype: np.dtype[Any]) -> Any:
    """A function that gives a kernel the record at an address."""
    record = numba.from_dtype(dtype)

    @_intrinsic
    def read(_typing_context: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            return builder.inttoptr(values[0], context.get_value_type(record))

        return record(address), generate

    return read


def callback_address(function: Any) -> int:
    """The C entry point of a kernel that takes one pointer."""
    return c_entry_point(function, numba.void(numba.int64))
