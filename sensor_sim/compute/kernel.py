"""The decorator for every compiled loop, and what lets one source serve the CPU and the GPU."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from sensor_sim.compute.compile_progress import showing_progress
from sensor_sim.compute.kernel_cache import cache_on_disk
from sensor_sim.compute.numba_internals import cgutils, pipeline

INNER: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
"""Options for a kernel that allocates nothing and that Python never calls: it compiles in half the time."""
INLINE: dict[str, Any] = {**INNER, "forceinline": True}
"""The same, for one that is merged into its callers."""

# An option left unsaid is inherited from whichever caller compiles a kernel first, and then cached.
_NOT_INHERITED = {"fastmath": False, "forceinline": False, "_nrt": True}
_DEFAULTS: dict[str, Any] = {"nogil": True, "error_model": "numpy", **_NOT_INHERITED}
_DEFAULTS["pipeline_class"] = pipeline(showing_progress, is_merged=False)
_ALIGNMENT = 64  # of the widest vector registers
_GPU_VARIANTS: dict[tuple[str, int], Any] = {}


def kernel(function: Callable[..., Any] | None = None, **numba_options: Any) -> Any:
    """Compile with Numba: cached on disk, free of the GIL, and dividing by zero as NumPy does.

    Use as `@kernel`, or with Numba's options, as in `@kernel(inline="always")`.
    """
    if function is None:
        return functools.partial(kernel, **numba_options)
    options: dict[str, Any] = _DEFAULTS | numba_options | {"cache": False}
    compiled = numba.njit(**options)(function)
    if numba_options.get("cache", True) and compiled is not function:  # NUMBA_DISABLE_JIT leaves it as it is
        cache_on_disk(compiled)
    return compiled


def merged_kernel(function: Callable[..., Any]) -> Any:
    """An inlined kernel that is optimised only as part of its caller. Numba would do that at each level of calls."""
    return kernel(function, **INLINE, cache=False, pipeline_class=pipeline(showing_progress, is_merged=True))


def on_gpu(module_globals: dict[str, Any], **variants: Any) -> None:
    """Give a module's names other values on the GPU, in every kernel that uses them under these names."""
    _GPU_VARIANTS.update({(name, id(module_globals[name])): variant for name, variant in variants.items()})


def gpu_variant(name: str, value: Any) -> Any:
    return _GPU_VARIANTS.get((name, id(value)), value)


def stack_allocator(dtype: np.dtype[Any], gpu_dtype: np.dtype[Any] | None = None) -> Any:
    """A function that gives a kernel a zeroed, aligned record on its stack. The record must not be returned."""
    record = numba.from_dtype(dtype)

    def allocate(_typing_context: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
            with builder.goto_entry_block():  # `cgutils.alloca_once` would store zeros, which is very slow to compile
                pointer = builder.alloca(context.get_data_type(record))
            pointer.align = _ALIGNMENT
            cgutils.memset(builder, pointer, context.get_constant(numba.intp, dtype.itemsize), 0)
            return pointer

        return record(), generate

    allocator: Any = intrinsic(allocate)
    allocator.gpu_dtype = dtype if gpu_dtype is None else gpu_dtype
    return allocator
