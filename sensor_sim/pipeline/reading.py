"""The samples that a sensor holds, and the readings made of them."""

import collections
import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from sensor_sim.compute.spatial import POSE_SIZE, Array
from sensor_sim.pipeline.samples import Capture, Sample
from sensor_sim.plugin.layout import Layout

Held = tuple[Capture, int, Array | None]
"""A capture, when it became available, and the environments that do not have it; None if all do."""
Place = tuple[Sample, Array | slice, Array | int]
"""A sample, the rows of a reading that show it, and how far back it lies in each."""


class History:
    """Each environment's last `depth` samples. Drops and resets make them differ, but no step costs more for it."""

    def __init__(self, depth: int, n_envs: int, make_sample: Callable[[Capture, int], Sample]) -> None:
        self._depth, self._n_envs = depth, n_envs
        self._make_sample = make_sample  # called when read, since most samples never are
        self.restore([])

    def restore(self, held: Sequence[Held]) -> None:
        self._held = collections.deque[Held]()
        self._added = 0
        self._counts: Array | None = None
        """How many of the held samples each environment has; None while all have all."""
        self._added_at_reset = np.zeros(self._n_envs, np.int64)
        for entry in reversed(held):
            self.add(*entry)

    def add(self, capture: Capture, available_ns: int, lost: Array | None = None) -> None:
        if lost is None and self._counts is None:
            self._held.appendleft((capture, available_ns, None))
            self._added += 1
            if len(self._held) > self._depth:
                self._held.pop()
        elif lost is None or not lost.all():
            self._counts = self._present_counts() + (1 if lost is None else ~lost)
            self._held.appendleft((capture, available_ns, lost))
            self._added += 1
            self._drop_unneeded(self._counts)

    def forget(self, envs: Array) -> None:
        """`envs` is a mask."""
        self._counts = np.where(envs, 0, self._present_counts())
        self._added_at_reset[envs] = self._added
        self._drop_unneeded(self._counts)

    def _present_counts(self) -> Array:
        return np.full(self._n_envs, len(self._held)) if self._counts is None else self._counts

    def _drop_unneeded(self, counts: Array) -> None:
        while self._held:
            has_oldest = ~self._lost(len(self._held) - 1, self._held[-1][2])
            if (counts[has_oldest] <= self._depth).any():
                break
            self._held.pop()
            counts -= has_oldest
        if (counts == len(self._held)).all():
            self._counts = None

    def _lost(self, age: int, dropped: Array | None) -> Array:
        """The environments that lack the sample which `age` others have followed."""
        is_before_reset = self._added - age <= self._added_at_reset
        return is_before_reset if dropped is None else is_before_reset | dropped

    def __iter__(self) -> Iterator[Held]:
        """Newest first."""
        for age, (capture, available_ns, dropped) in enumerate(self._held):
            yield capture, available_ns, None if self._counts is None else self._lost(age, dropped)

    def places(self, envs: Array, depth: int) -> list[Place]:
        """Where the newest `depth` samples of those environments go in a reading."""
        if self._counts is None:
            newest = enumerate(itertools.islice(self._held, depth))
            return [(self._make_sample(capture, at_ns), slice(None), age) for age, (capture, at_ns, _) in newest]
        filled, due, places = np.zeros(len(envs), np.int64), np.minimum(self._counts[envs], depth), list[Place]()
        for age, (capture, available_ns, dropped) in enumerate(self._held):
            if not (is_short := filled < due).any():
                break
            if len(rows := np.flatnonzero(is_short & ~self._lost(age, dropped)[envs])):
                places.append((self._make_sample(capture, available_ns), rows, filled[rows]))
                filled[rows] += 1
        return places


class Reading:
    """Held samples. Every tensor is the caller's own, and starts with an axis of environments.

    In a reading of history a second axis follows, newest first. Where not `valid`, all is zero and times are -1.
    """

    def __init__(self, history: History, layout: Layout, envs: Array, now_ns: int, depth: int | None) -> None:
        self._held = history.places(envs, depth or 1)
        self._layout, self._envs, self._now_ns = layout, envs, now_ns
        self._leading = (len(envs),) if depth is None else (len(envs), depth)

    @cached_property
    def data(self) -> Any:
        """A tensor or a record of tensors, as in a sample."""
        if len(self._leading) == 1 and self._held and isinstance(self._held[0][1], slice):  # the usual case, made quick
            sample, envs = self._held[0][0], self._envs
            return self._layout.tensors(
                sample._capture.fields(sample.is_truth), lambda array: array[envs, sample._column]
            )
        fields = self._layout.zeros(*self._leading)
        for sample, envs, place in self._places:
            for name, array in sample._capture.fields(sample.is_truth).items():
                fields[name][place] = array[envs, sample._column]
        return self._layout.tensors(fields)

    @cached_property
    def valid(self) -> torch.Tensor:
        """False until the environment's first delivery since the start or its reset."""
        return self._times("capture_ns") >= 0

    @cached_property
    def capture_ns(self) -> torch.Tensor:
        return self._times("capture_ns")

    @cached_property
    def stamp_ns(self) -> torch.Tensor:
        return self._times("stamp_ns")

    @cached_property
    def available_ns(self) -> torch.Tensor:
        return self._times("available_ns")

    @cached_property
    def age_ns(self) -> torch.Tensor:
        """From the capture to when this reading was made."""
        captures_ns = self._times("capture_ns")
        return torch.where(captures_ns >= 0, self._now_ns - captures_ns, -1)

    @cached_property
    def pose(self) -> torch.Tensor:
        """The mount in the world at capture, as x, y, z, qx, qy, qz, qw."""
        poses = np.zeros((*self._leading, POSE_SIZE))
        for sample, envs, place in self._places:
            poses[place] = sample._capture.mounts[envs, sample._column, :POSE_SIZE]
        return torch.from_numpy(poses)

    def _times(self, attribute: str) -> torch.Tensor:
        times_ns = np.full(self._leading, -1, np.int64)
        for sample, _, place in self._places:
            times_ns[place] = getattr(sample, attribute)
        return torch.from_numpy(times_ns)

    @cached_property
    def _places(self) -> list[tuple[Sample, Array, Any]]:
        """For each sample, the environments that show it, and where in the result."""
        return [(sample, self._envs[rows], (rows, ages)[: len(self._leading)]) for sample, rows, ages in self._held]

    def __repr__(self) -> str:
        return f"Reading(valid={self.valid.tolist()}, capture_ns={self.capture_ns.tolist()}, data={self.data!r})"
