"""Pausing Python's garbage collector while very many objects are made that are all kept."""

import contextlib
import gc
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def collector_paused(settle: Callable[[], object] = lambda: None) -> Iterator[None]:
    """`settle` is called just before it resumes. A collector that was off stays off."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            settle()
            gc.enable()
