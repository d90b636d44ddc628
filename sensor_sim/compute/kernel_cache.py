"""Compiled kernels on disk."""

import contextlib
import fcntl
import functools
import hashlib
import logging
import pickle
import re
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numba

from sensor_sim.compute.numba_internals import cache_in, dumps

_log = logging.getLogger(__name__)

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (sensor_sim[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_CONSTANT = re.compile(r"\b[A-Z][A-Z_\d]+\b")
_SEAL_BYTES = hashlib.sha256().digest_size
_LONGEST_WAIT, _POLL = 180.0, 0.05  # s; the process that is waited for may have been suspended


def cache_on_disk(dispatcher: Any) -> None:
    source = Path(dispatcher.py_func.__code__.co_filename)
    if source.is_file():  # a function typed at a prompt has no file to be cached beside
        cache_in(dispatcher, functools.partial(_SealedFiles, _source_digest(source)), _warn_once)


class _SealedFiles:
    """Keeps each compiled form in a file of its own, sealed with a digest of its content and of its sources.

    Numba's own files have no checksum, and LLVM aborts the process on a damaged one. Numba also checks only a kernel's
    own source file for changes, and would keep stale copies of the kernels that it calls in others.
    """

    def __init__(self, sources: str, stem: Path) -> None:
        self._sources, self._stem = sources, stem

    def load(self, form: tuple[Any, ...]) -> Any:
        try:
            content = self._path(form).read_bytes()
        except OSError:
            return None
        if content[:_SEAL_BYTES] != self._seal(content[_SEAL_BYTES:]):
            return None
        try:
            saved_form, compiled = pickle.loads(content[_SEAL_BYTES:])
        except ImportError:  # Numba imports the kernel's module by name, and a file that was run by its path has none.
            return None
        return compiled if saved_form == form else None

    def save(self, form: tuple[Any, ...], compiled: Any) -> None:
        content, partial = dumps((form, compiled)), self._stem.with_name(f"{uuid.uuid4().hex}.partial")
        try:
            partial.write_bytes(self._seal(content) + content)
            partial.replace(self._path(form))
        finally:
            partial.unlink(missing_ok=True)

    @contextlib.contextmanager
    def turn(self, form: tuple[Any, ...]) -> Iterator[None]:
        """The lock only saves work, so a kernel is compiled without it if it cannot be had."""
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):
                lock = stack.enter_context((path := self._path(form).with_suffix(".lock")).open("a"))
                stack.callback(path.unlink, missing_ok=True)
                for _ in range(round(_LONGEST_WAIT / _POLL)):
                    with contextlib.suppress(BlockingIOError):
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        break
                    time.sleep(_POLL)
            yield

    def flush(self) -> None:
        for path in self._stem.parent.glob(f"{self._stem.name}.*.nbc"):
            path.unlink()

    def _path(self, form: tuple[Any, ...]) -> Path:
        name = hashlib.sha256(repr(form).encode()).hexdigest()[:20]
        return self._stem.with_name(f"{self._stem.name}.{name}.nbc")

    def _seal(self, content: bytes) -> bytes:
        return hashlib.sha256(f"{numba.__version__} {self._sources}".encode() + content).digest()


@functools.cache
def _warn_once(cause: str) -> None:
    _log.warning("compiled kernels cannot be kept (%s), so each run compiles them: set NUMBA_CACHE_DIR", cause)


@functools.cache
def _source_digest(path: Path) -> str:
    """A digest of a file and of those from which it takes kernels or constants, directly or not."""
    source = path.read_text(encoding="utf-8")
    digest = hashlib.sha256(source.encode())
    for module, names in _IMPORT.findall(source):
        base = _ROOT.joinpath(*module.split("."))
        for imported in (base.with_suffix(".py"), *(base / f"{name}.py" for name in re.findall(r"\w+", names))):
            if imported.is_file() and (_has_kernels(imported) or _CONSTANT.search(names)):
                digest.update(_source_digest(imported).encode())
    return digest.hexdigest()


@functools.cache
def _has_kernels(path: Path) -> bool:
    source = path.read_text(encoding="utf-8")
    return any(sign in source for sign in ("@kernel", "@shader", "numba", "import *"))
