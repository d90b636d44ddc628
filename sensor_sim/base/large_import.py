"""Importing torch, Numba and MuJoCo with no garbage collections, which would take a fifth of the start-up."""

import contextlib
import sys
from collections.abc import Callable
from importlib import import_module

from sensor_sim.base.collector import collector_paused


def import_large(module: str, settle: Callable[[], object]) -> None:
    """`settle` deals with the new objects: `gc.collect` in a library, or the faster `gc.freeze` in our own programs."""
    with contextlib.nullcontext() if module in sys.modules else collector_paused(settle):
        import_module(module)  # This waits if another thread has begun the import.
