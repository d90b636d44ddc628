"""What one capture made, and one sensor's share of it."""

import functools
from concurrent.futures import Future
from typing import Any

import numpy as np
import torch

from sensor_sim.compute.spatial import POSE_SIZE, Array
from sensor_sim.plugin.layout import Fields, Layout, copy_of
from sensor_sim.plugin.options import SensorOptions


class Capture:
    """A group's (envs, sensors, ...) results. Nothing in it changes once its job is done."""

    __slots__ = ("index", "job", "layout", "measured", "mounts", "options", "span_ns", "time_ns", "truth")
    truth: Fields
    measured: Fields

    def __init__(
        self, layout: Layout, options: list[SensorOptions], index: int, time_ns: int, span_ns: int, mounts: Array
    ) -> None:
        self.layout, self.options, self.mounts = layout, options, mounts
        self.index, self.time_ns, self.span_ns = index, time_ns, span_ns
        self.job: Future[None] | None = None

    def wait(self) -> None:
        """For the worker, whose exception is raised here."""
        if self.job is not None:
            self.job.result()
            self.job = None

    def fields(self, is_truth: bool) -> Fields:
        if self.job is not None:
            self.wait()
        return self.truth if is_truth else self.measured


class Sample:
    """One sensor's sample in every environment. Its tensors are the caller's own copies."""

    __slots__ = ("_capture", "_column", "_data", "_lost", "available_ns", "is_truth", "sensor", "stamp_ns")

    def __init__(
        self, sensor: str, capture: Capture, column: int, stamp_ns: int, available_ns: int, is_truth: bool = False
    ) -> None:
        self.sensor = sensor
        """The sensor's name."""
        self.stamp_ns = stamp_ns
        """The stamp on its messages: the capture time, unless the sensor's clock is faulty or it stamps the end."""
        self.available_ns = available_ns
        self.is_truth = is_truth
        self._capture, self._column = capture, column
        self._lost: Array | None = None
        self._data: Any = None

    @property
    def capture_ns(self) -> int:
        return self._capture.time_ns

    @property
    def index(self) -> int:
        """Its number in the schedule, from 0."""
        return self._capture.index

    @property
    def data(self) -> Any:
        """A tensor or a record of tensors, each (envs, ...); zero where not `valid`."""
        if self._data is None:
            capture, select = self._capture, functools.partial(_copy_of_column, self._column, self._lost)
            self._data = capture.layout.tensors(capture.fields(self.is_truth), select)
        return self._data

    @property
    def valid(self) -> torch.Tensor:
        """(envs,): false for an environment that dropped it, or was reset since its capture."""
        return torch.from_numpy(np.ones(len(self._capture.mounts), np.bool_) if self._lost is None else ~self._lost)

    @property
    def pose(self) -> torch.Tensor:
        """(envs, 7): the mount in the world at capture, as x, y, z, qx, qy, qz, qw."""
        return torch.from_numpy(self._capture.mounts[:, self._column, :POSE_SIZE].copy())

    def __repr__(self) -> str:
        return f"Sample({self.sensor!r}, capture_ns={self.capture_ns}, available_ns={self.available_ns})"


def _copy_of_column(column: int, lost: Array | None, array: Array) -> Array:
    """Not a method, which would tie a sample and its record in a cycle."""
    values = copy_of(array[:, column])
    if lost is not None:
        values[lost] = 0
    return values
