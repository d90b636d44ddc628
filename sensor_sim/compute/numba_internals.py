"""Every use of Numba's private parts. Any release may change them, so pyproject.toml bounds Numba's version.

Before that bound is raised, test/core/test_numba_internals.py tells which of these has stopped working.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol

from numba.core import cgutils
from numba.core.caching import FunctionCache, NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.core.typing.templates import AbstractTemplate, infer_global

# `cgutils` helps to emit LLVM's instructions, and `dumps` pickles compiled code.
__all__ = ["cgutils", "dumps"]


class Store(Protocol):
    """Keeps the compiled forms of one function, each under a description of its argument types and its processor."""

    def load(self, form: tuple[Any, ...]) -> Any:
        """What was saved, or None."""

    def save(self, form: tuple[Any, ...], compiled: Any) -> None: ...

    def turn(self, form: tuple[Any, ...]) -> AbstractContextManager[None]:
        """Wait while another process compiles this form, and then keep the others waiting."""

    def flush(self) -> None:
        """Forget all forms."""


def cache_in(dispatcher: Any, open_store: Callable[[Path], Store], on_failure: Callable[[str], None]) -> None:
    """Let a store take the place of Numba's own cache files, from when the kernel is first used.

    `open_store` is given the path with which the names of its files should begin, in the folder that Numba chooses.
    `on_failure` is told why, whenever compiled code cannot be kept.
    """
    compile_or_load = dispatcher.compile

    @global_compiler_lock
    def compile_in_turn(signature: Any) -> Any:
        if isinstance(dispatcher._cache, NullCache):
            try:
                dispatcher._cache = _StoreCache(dispatcher.py_func, open_store, on_failure)
            except RuntimeError:  # Numba has tried every folder that it knows
                on_failure("there is no folder to write them to")
                return compile_or_load(signature)
        with dispatcher._cache.attempt():
            return compile_or_load(signature)

    dispatcher.compile = compile_in_turn


class _StoreCache(FunctionCache):
    def __init__(self, function: Any, open_store: Callable[[Path], Store], on_failure: Callable[[str], None]) -> None:
        super().__init__(function)
        self._store = open_store(Path(self.cache_path, self._impl.filename_base))
        self._cache_file = self._store  # type: ignore[assignment]
        self._on_failure, self._is_ours = on_failure, str(function.__module__).startswith("sensor_sim.")
        self._turns = ExitStack()

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """A turn that is taken within this lasts until its end, whether the kernel compiles or not."""
        outer = self._turns
        try:
            with ExitStack() as self._turns:
                yield
        finally:
            self._turns = outer

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import its whole compiler, of which our own kernels' machine code needs only the allocator.
        if self._is_ours:
            rtsys.initialize(context)
        else:
            context.refresh()
        if (compiled := self._load_overload(signature, context)) is not None:
            return compiled
        self._turns.enter_context(self._store.turn(self._index_key(signature, context.codegen())))
        return super().load_overload(signature, context)  # Another process may have compiled it meanwhile.

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError as error:
            self._on_failure(str(error.strerror))


@functools.cache
def pipeline(around: Callable[[Any], AbstractContextManager[Any]], is_merged: bool) -> type:
    """A value for Numba's option `pipeline_class`, which compiles each function within `around(function)`.

    A function that `is_merged` is only ever inlined. It gets no machine code, and is optimised only in its callers.
    """

    class Pipeline(Compiler):
        def __init__(self, typing_context: Any, target: Any, library: Any, *rest: Any) -> None:
            library = _SourceLibrary(target.codegen(), "merged") if is_merged else library
            super().__init__(typing_context, target, library, *rest)

        def compile_extra(self, function: Any) -> Any:
            with around(function):
                return super().compile_extra(function)

    return Pipeline


class _SourceLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen


def type_calls(function: Any, signature_of: Callable[[Any], Any]) -> None:
    """Teach Numba further calls of a function. `signature_of(argument types)` is None for those not its own."""

    @infer_global(function)
    class Template(AbstractTemplate):
        def generic(self, kinds: Any, _keywords: Any) -> Any:
            return signature_of(kinds)


def tuple_class(kind: Any) -> type | None:
    """The class of the named tuples that have this Numba type, or None for plain tuples."""
    return getattr(kind, "instance_class", None)


def c_entry_point(dispatcher: Any, signature: Any) -> int:
    """The address at which C can call a kernel. Unlike `numba.cfunc`, this shares the kernel's cache."""
    compiled = dispatcher.get_compile_result(signature)
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_cfunc_wrapper_name)


def struct_value(proxy: Any) -> Any:
    """The LLVM value of a structure that `cgutils.create_struct_proxy` has helped to fill in."""
    return proxy._getvalue()
