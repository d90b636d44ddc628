"""Giving back the memory of replaced worlds.

Sensor models and their worlds refer to each other, and Python's collector goes by the number of objects, not by their
size. Left to itself, it lets a gigabyte of old models pile up.
"""

import ctypes
import gc
import sys

from sensor_sim.world import World

_MOST_BYTES = 256 << 20
_BYTES_OF_ANY_WORLD = 16 << 20  # for its sensors and their scenes


class Litter:
    def __init__(self) -> None:
        self._bytes = 0

    def add(self, world: World) -> None:
        """Count a world that is about to be replaced. A collection is slow, so it waits until it is worth it."""
        if self._bytes > _MOST_BYTES:
            self._bytes = 0
            gc.collect()
            if sys.platform == "linux":
                ctypes.CDLL(None).malloc_trim(0)
        self._bytes += world.model.nbuffer + _BYTES_OF_ANY_WORLD
