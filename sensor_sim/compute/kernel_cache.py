"""Compiled kernels on disk. This is the one place that builds on the private parts of Numba's cache."""

import functools
import hashlib
import logging
import pickle
import re
import uuid
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_log = logging.getLogger(__name__)

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (sensor_sim[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_CONSTANT = re.compile(r"\b[A-Z][A-Z_\d]+\b")
_SEAL_BYTES = hashlib.sha256().digest_size


def cache_on_disk(dispatcher: Any) -> None:
    source = Path(dispatcher.py_func.__code__.co_filename)
    if source.is_file():  # a function typed at a prompt has no file to be cached beside
        try:
            dispatcher._cache = _KernelCache(dispatcher.py_func, source)
        except RuntimeError:  # Numba has tried every folder that it knows
            _warn_once("there is no folder to write them to")


class _KernelCache(FunctionCache):
    """Keeps each compiled form in a file of its own, sealed with a digest of its content and of its sources.

    Numba's own files have no checksum, and LLVM aborts the process on a damaged one. Numba also checks only a kernel's
    own source file for changes, and would keep stale copies of the kernels that it calls in others.
    """

    def __init__(self, function: Any, source: Path) -> None:
        super().__init__(function)
        self._cache_file, self._sources = self, _source_digest(source)  # type: ignore[assignment]

    def load(self, key: tuple[Any, ...]) -> Any:
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        if content[:_SEAL_BYTES] != self._seal(content[_SEAL_BYTES:]):
            return None
        saved_key, compiled = pickle.loads(content[_SEAL_BYTES:])
        return compiled if saved_key == key else None

    def save(self, key: tuple[Any, ...], compiled: Any) -> None:
        content, partial = dumps((key, compiled)), Path(self.cache_path, f"{uuid.uuid4().hex}.partial")
        try:
            partial.write_bytes(self._seal(content) + content)
            partial.replace(self._path(key))
        finally:
            partial.unlink(missing_ok=True)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError as error:
            _warn_once(str(error.strerror))

    def flush(self) -> None:
        for path in Path(self.cache_path).glob(f"{self._impl.filename_base}.*.nbc"):
            path.unlink()

    def _path(self, key: tuple[Any, ...]) -> Path:
        name = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        return Path(self.cache_path, f"{self._impl.filename_base}.{name}.nbc")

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
    return re.search(r"@kernel|@shader|numba|import \*", path.read_text(encoding="utf-8")) is not None
