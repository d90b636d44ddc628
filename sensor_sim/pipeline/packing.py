"""Many sensors' readings in one tensor, for learning."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import torch

from sensor_sim.compute.spatial import Array
from sensor_sim.pipeline.sensor import Sensor


class Slot(NamedTuple):
    columns: slice
    shape: tuple[int, ...]
    """What one environment's columns reshape to. With `history: K` it starts with K."""


class Packed(NamedTuple):
    data: torch.Tensor
    """(envs, columns) float32; on the GPU if any of the sensors is."""
    layout: dict[str, Slot]
    """By "sensor", or by "sensor.field" for a record."""
    valid: dict[str, torch.Tensor]
    """By sensor: (envs,), or (envs, K) with history."""


def pack(sensors: Iterable[Sensor], envs: Array) -> Packed:
    tensors: dict[str, torch.Tensor] = {}
    valid = {}
    for sensor in sensors:
        reading = sensor.read_history(envs) if sensor.options.history else sensor.read(envs)
        valid[sensor.name] = reading.valid
        if isinstance(reading.data, torch.Tensor):
            tensors[sensor.name] = reading.data
        else:
            tensors |= {f"{sensor.name}.{field}": tensor for field, tensor in reading.data._asdict().items()}
    layout, width = {}, 0
    for name, tensor in tensors.items():
        shape = tuple(tensor.shape[1:])
        layout[name] = Slot(slice(width, width + math.prod(shape)), shape)
        width += math.prod(shape)
    device = next((tensor.device for tensor in tensors.values() if tensor.is_cuda), None)
    data = torch.empty(len(envs), width, device=device)
    for name, (columns, shape) in layout.items():
        data[:, columns] = tensors[name].reshape(len(envs), math.prod(shape))
    return Packed(data, layout, valid)
