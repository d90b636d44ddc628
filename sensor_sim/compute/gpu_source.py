"""A kernel's source as a GPU runs it: in single precision, and with the variants that `on_gpu` names."""

import dis
import math
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from sensor_sim.compute.kernel import gpu_variant


def single(value: Any) -> Any:
    """A float, or a plain tuple with floats in it, in single precision; anything else as it is."""
    if type(value) is tuple:
        return tuple(map(single, value))
    return np.float32(value) if isinstance(value, float) else value


_SINGLE_MATH = types.ModuleType("single_math")
vars(_SINGLE_MATH).update({name: single(value) for name, value in vars(math).items() if name[0] != "_"})


class Translator:
    """Copies kernels, with all that they call.

    Numba widens any sum with a Python float to double precision, at which most GPUs are many times slower. In a copy,
    every float in the source is single, so a kernel's precision is that of the arrays that it reads.
    """

    def __init__(self, compile_function: Callable[[Any], Any], compile_allocator: Callable[[Any], Any]) -> None:
        self._compile_function, self._compile_allocator = compile_function, compile_allocator
        self._copies: dict[Any, Any] = {}

    def translate(self, kernel: Any) -> Any:
        if kernel not in self._copies:
            function = kernel.py_func
            code, scope = function.__code__, function.__globals__
            used = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
            scope = scope | {name: self._value(gpu_variant(name, scope[name])) for name in used & scope.keys()}
            code = code.replace(co_consts=single(code.co_consts))
            copy = types.FunctionType(code, scope, None, single(function.__defaults__), function.__closure__)
            self._copies[kernel] = self._compile_function(copy)
        return self._copies[kernel]

    def _value(self, value: Any) -> Any:
        if hasattr(value, "gpu_dtype"):
            return self._compile_allocator(value.gpu_dtype)
        if hasattr(value, "py_func"):
            return self.translate(value)
        return _SINGLE_MATH if value is math else single(value)
