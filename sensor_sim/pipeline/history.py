"""The samples that a sensor holds for reading."""

from __future__ import annotations

import collections
import functools
import itertools
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from sensor_sim.compute.arrays import EnvIndices, EnvMask
from sensor_sim.compute.spatial import Array
from sensor_sim.pipeline.group import Capture

if TYPE_CHECKING:
    from sensor_sim.pipeline.delivery import Sample

Place = tuple["Sample", Array | slice, Array | int]
"""A held sample, the rows of a reading that show it, and how far back it lies in each."""


class History:
    """Each environment's last `depth` samples. Drops and resets make them differ, but no step costs more for it."""

    def __init__(self, depth: int, n_envs: int) -> None:
        self._depth, self._n_envs = depth, n_envs
        self._hold_evenly([])

    def _hold_evenly(self, samples: Iterable[Sample]) -> None:
        """All environments have all of these, so the oldest can simply fall out."""
        self._held = collections.deque(samples, self._depth)
        """Newest first."""
        self._counts: Array | None = None
        """How many of the held samples each environment has; None while all have all."""
        self.add_unlost: Callable[[Sample], None] = self._held.appendleft
        """As `add`, for a sample that no environment has lost."""

    def _hold_unevenly(self) -> Array:
        """Returns the counts."""
        if self._counts is None:
            self._held, self._counts = collections.deque(self._held), np.full(self._n_envs, len(self._held))
            self._added, self._added_at_reset = len(self._held), np.zeros(self._n_envs, np.int64)
            self.add_unlost = functools.partial(History.add, weakref.proxy(self))  # This makes no cycle.
        return self._counts

    def add(self, sample: Sample) -> None:
        if sample.lost is None and self._counts is None:
            self._held.appendleft(sample)
            return
        counts = self._hold_unevenly()
        counts += 1 if sample.lost is None else ~sample.lost
        self._added += 1
        self._held.appendleft(sample)
        self._drop_unneeded(counts)

    def forget(self, envs: EnvMask) -> None:
        counts = self._hold_unevenly()
        counts[envs], self._added_at_reset[envs] = 0, self._added
        self._drop_unneeded(counts)

    def _drop_unneeded(self, counts: Array) -> None:
        while self._held:
            has_oldest = ~self._lacking(self._held[-1], len(self._held) - 1)
            if (counts[has_oldest] <= self._depth).any():
                break
            self._held.pop()
            counts -= has_oldest
        if (counts == len(self._held)).all():
            self._hold_evenly(self._held)

    def _lacking(self, sample: Sample, age: int) -> EnvMask:
        """The environments that lack a sample which `age` others have followed."""
        is_before_reset = self._added - age <= self._added_at_reset
        return is_before_reset if sample.lost is None else is_before_reset | sample.lost

    def newest_capture(self) -> Capture | None:
        return self._held[0].capture if self._held else None

    def places(self, envs: EnvIndices, depth: int) -> list[Place]:
        """Where the newest `depth` samples of those environments go in a reading."""
        if self._counts is None:
            return [(sample, slice(None), age) for age, sample in enumerate(itertools.islice(self._held, depth))]
        filled, due, places = np.zeros(len(envs), np.int64), np.minimum(self._counts[envs], depth), list[Place]()
        for age, sample in enumerate(self._held):
            if not (is_short := filled < due).any():
                break
            if len(rows := np.flatnonzero(is_short & ~self._lacking(sample, age)[envs])):
                places.append((sample, rows, filled[rows]))
                filled[rows] += 1
        return places

    def snapshot(self) -> Iterator[dict[str, Any]]:
        for age, sample in enumerate(self._held):
            lost = None if self._counts is None else self._lacking(sample, age)
            yield {
                "capture": sample.capture,
                "stamp_ns": sample.stamp_ns,
                "available_ns": sample.available_ns,
                "lost": lost,
            }
