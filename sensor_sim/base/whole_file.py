"""Writing a file so that a failure leaves no part of it, and keeps any older file of its name."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A path to write to, whose file takes the name `path` only once it is whole and on the disk."""
    final = Path(path).resolve()
    if final.exists() and not final.is_file():  # A device or a pipe must not be replaced.
        yield final
        return
    partial = final.with_name(f".partial_{uuid.uuid4().hex}{final.suffix}")
    try:
        with partial.open("xb") as file:
            yield partial
            os.fsync(file.fileno())
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)
