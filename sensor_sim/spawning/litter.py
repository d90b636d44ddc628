"""Giving back the memory of worlds that were replaced or closed.

A simulation, or a sensor model that refers to itself, keeps its world until Python's next full collection, which goes
by the number of objects and not by their size. Nor does glibc give back by itself what has been freed.
"""

import ctypes
import gc
import sys
import weakref

from sensor_sim.world import World

_MOST_BYTES = 256 << 20
_ROUNDS_BETWEEN_TRIMS = 8  # The next world reuses most of what is free, and would have to ask for it again.
_BYTES_OF_ANY_WORLD = 16 << 20  # for its sensors and their scenes


class _Litter:
    def __init__(self) -> None:
        self._bytes = self._rounds = 0
        self._worlds = weakref.WeakSet[World]()

    def add(self, world: World) -> None:
        """Count a world that is about to be left. Tidying is slow, so it waits until it is worth it."""
        if self._bytes > _MOST_BYTES:
            self._bytes, self._rounds = 0, self._rounds + 1
            if have_piled_up := sum(map(_size, self._worlds)) > _MOST_BYTES / 2:
                gc.collect()
            if sys.platform == "linux" and (have_piled_up or not self._rounds % _ROUNDS_BETWEEN_TRIMS):
                ctypes.CDLL(None).malloc_trim(0)
        self._bytes += _size(world)
        self._worlds.add(world)


litter = _Litter()
"""One for the process, so that a program that opens one simulation after another does not pile them up."""


def _size(world: World) -> int:
    return world.model.nbuffer + _BYTES_OF_ANY_WORLD
