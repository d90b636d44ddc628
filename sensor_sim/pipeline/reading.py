"""What a program reads of the samples that sensors hold: one sensor's, or many sensors' in one tensor."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.arrays import EnvIndices, PoseTensor, TimesTensor, ValidTensor
from sensor_sim.compute.spatial import POSE_SIZE, Array
from sensor_sim.compute.tensors import torch
from sensor_sim.pipeline.delivery import Sample, made_finite
from sensor_sim.pipeline.history import Place
from sensor_sim.plugin.layout import Layout


class Reading:
    """Held samples. Every tensor is the caller's own, and starts with an axis of environments.

    In a reading of history a second axis follows, newest first. Where not `valid`, all is zero and times are -1.
    """

    def __init__(self, places: list[Place], layout: Layout, envs: EnvIndices, now_ns: int, depth: int | None) -> None:
        self._held, self._layout, self._envs, self._now_ns = places, layout, envs, now_ns
        self._leading = (len(envs),) if depth is None else (len(envs), depth)

    @cached_property
    def data(self) -> Any:
        """A tensor or a record of tensors, as in a sample."""
        if not self._held:
            return self._layout.tensors(self._layout.zeros(*self._leading))
        (newest, rows, _), envs = self._held[0], self._envs
        no_hit_value = newest.capture.options[newest.column].no_hit_value
        if len(self._leading) == 1 and isinstance(rows, slice):  # one sample serves all, as is usual
            fields = newest.capture.fields(newest.is_truth)
            return self._layout.tensors(fields, lambda array: made_finite(array[envs, newest.column], no_hit_value))
        fields = self._layout.zeros(*self._leading)
        for sample, envs, place in self._places:
            for name, array in sample.capture.fields(sample.is_truth).items():
                fields[name][place] = array[envs, sample.column]
        return self._layout.tensors({name: made_finite(array, no_hit_value) for name, array in fields.items()})

    @cached_property
    def valid(self) -> ValidTensor:
        """False until the environment's first delivery since the start or its reset."""
        return self._times("capture_ns") >= 0

    @cached_property
    def capture_ns(self) -> TimesTensor:
        """When each sample was captured."""
        return self._times("capture_ns")

    @cached_property
    def stamp_ns(self) -> TimesTensor:
        """The stamp on each sample's messages."""
        return self._times("stamp_ns")

    @cached_property
    def available_ns(self) -> TimesTensor:
        """When each sample was delivered."""
        return self._times("available_ns")

    @cached_property
    def age_ns(self) -> TimesTensor:
        """From the capture to when this reading was made."""
        captures_ns = self._times("capture_ns")
        return torch.where(captures_ns >= 0, self._now_ns - captures_ns, -1)

    @cached_property
    def pose(self) -> PoseTensor:
        """The mount in the world at capture, as x, y, z, qx, qy, qz, qw."""
        poses = np.zeros((*self._leading, POSE_SIZE))
        for sample, envs, place in self._places:
            poses[place] = sample.capture.mounts[envs, sample.column, :POSE_SIZE]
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


class Slot(NamedTuple):
    """Where one field lies in a packed tensor."""

    columns: slice
    """Its columns."""
    shape: tuple[int, ...]
    """What one environment's columns reshape to. With `history: K` it starts with K."""


class Packed(NamedTuple):
    """Many sensors' readings in one tensor, for learning."""

    data: torch.Tensor
    """(envs, columns) float32; on the GPU if any of the sensors is."""
    layout: dict[str, Slot]
    """By "sensor", or by "sensor.field" for a record."""
    valid: dict[str, torch.Tensor]
    """By sensor: (envs,), or (envs, K) with history."""


def pack(readings: Mapping[str, Reading], n_envs: int) -> Packed:
    tensors: dict[str, torch.Tensor] = {}
    for name, reading in readings.items():
        if isinstance(reading.data, torch.Tensor):
            tensors[name] = reading.data
        else:
            tensors |= {f"{name}.{field}": tensor for field, tensor in reading.data._asdict().items()}
    layout, width = {}, 0
    for name, tensor in tensors.items():
        shape = tuple(tensor.shape[1:])
        layout[name] = Slot(slice(width, width + math.prod(shape)), shape)
        width += math.prod(shape)
    device = next((tensor.device for tensor in tensors.values() if tensor.is_cuda), None)
    data = torch.empty(n_envs, width, device=device)
    for name, (columns, shape) in layout.items():
        data[:, columns] = tensors[name].reshape(n_envs, math.prod(shape))
    return Packed(data, layout, {name: reading.valid for name, reading in readings.items()})
