"""What a sensor model carries from one capture to the next."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from sensor_sim.compute.spatial import Array
from sensor_sim.plugin.layout import Fields, Shape


class Memory:
    """Named (envs, sensors, ...) arrays that stay in place, so that resets and snapshots can reach them."""

    def __init__(self, n_envs: int, n_sensors: int) -> None:
        self._leading = (n_envs, n_sensors)
        self._arrays: Fields = {}
        self._initial: dict[str, Any] = {}

    def __bool__(self) -> bool:
        return bool(self._arrays)

    def array(self, name: str, shape: Shape, initial: ArrayLike, dtype: DTypeLike) -> Array:
        """Made on the first request for its name."""
        if name not in self._arrays:
            self._arrays[name] = np.full(self._leading + shape, initial, dtype)
            self._initial[name] = np.array(initial)
        return self._arrays[name]

    def reset(self, envs: Array) -> None:
        for name, array in self._arrays.items():
            array[envs] = np.broadcast_to(self._initial[name], array.shape)[envs]

    def snapshot(self) -> dict[str, Any]:
        return {name: {"values": array.copy(), "initial": self._initial[name]} for name, array in self._arrays.items()}

    def restore(self, saved: dict[str, Any]) -> None:
        self.reset(np.arange(self._leading[0]))  # for those made since
        for name, entry in saved.items():
            values = entry["values"]
            self.array(name, values.shape[2:], entry["initial"], values.dtype)[...] = values
