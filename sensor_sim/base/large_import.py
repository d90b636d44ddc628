"""Importing torch, Numba and MuJoCo with no garbage collections, which would take a fifth of the start-up."""

import gc
import sys
from collections.abc import Callable
from importlib import import_module


def import_large(module: str, settle: Callable[[], object]) -> None:
    """`settle` deals with the new objects: `gc.collect` in a library, or the faster `gc.freeze` in our own programs."""
    pauses = gc.isenabled() and module not in sys.modules
    if pauses:
        gc.disable()
    try:
        import_module(module)  # This waits if another thread has begun the import.
    finally:
        if pauses:
            settle()
            gc.enable()
