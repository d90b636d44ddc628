"""What a sensor model carries from one capture to the next."""

import contextlib
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array
from sensor_sim.model.correspondence import Correspondence
from sensor_sim.plugin.layout import Fields, Shape

BodyUse = Literal["rows", "ids"] | None


class Memory:
    """Named (envs, sensors, ...) arrays that stay in place, so that resets and snapshots can reach them."""

    def __init__(self, n_envs: int, n_sensors: int) -> None:
        self._leading = (n_envs, n_sensors)
        self._arrays: Fields = {}
        self._initial: dict[str, Any] = {}
        self._body_uses: dict[str, BodyUse] = {}

    def __bool__(self) -> bool:
        return bool(self._arrays)

    def array(self, name: str, shape: Shape, initial: ArrayLike, dtype: DTypeLike, bodies: BodyUse = None) -> Array:
        """Made on the first request for its name."""
        if bodies:
            self._body_uses[name] = bodies
        if name not in self._arrays:
            self._arrays[name] = np.full(self._leading + shape, initial, dtype)
            self._initial[name] = np.array(initial)
        return self._arrays[name]

    def reset(self, envs: Array) -> None:
        for name, array in self._arrays.items():
            array[envs] = np.broadcast_to(self._initial[name], array.shape)[envs]

    @contextlib.contextmanager
    def kept(self, env: int) -> Iterator[None]:
        """Take back whatever the block writes to one environment's rows."""
        rows = {name: array[env].copy() for name, array in self._arrays.items()}
        try:
            yield
        finally:
            for name, row in rows.items():
                self._arrays[name][env] = row

    def snapshot(self) -> dict[str, Any]:
        return {name: {"values": array.copy(), "initial": self._initial[name]} for name, array in self._arrays.items()}

    def restore(self, saved: dict[str, Any]) -> None:
        self.reset(np.arange(self._leading[0]))  # for those made since
        for name, entry in saved.items():
            values = entry["values"]
            self.array(name, values.shape[2:], entry["initial"], values.dtype)[...] = values

    def take_over(self, saved: dict[str, Any], columns: list[int], match: Correspondence) -> None:
        """Go on from those sensors of a snapshot from another world, as far as that has the same bodies."""
        for name, entry in saved.items():
            values, initial, use = entry["values"][:, columns], entry["initial"], self._body_uses.get(name)
            if initial.ndim > values.ndim - 2:
                initial = np.broadcast_to(initial, entry["values"].shape)[:, columns]
            own = self.array(name, values.shape[2:], initial, values.dtype)
            if use == "rows":
                old_count, new_count = match.source.nbody, match.target.nbody
                match.copy("body", values[:, :, :old_count], own[:, :, :new_count], axis=2)
                own, values = own[:, :, new_count:], values[:, :, old_count:]
            if own.shape != values.shape:
                raise ConfigError(f"its memory {name!r} changes shape with the world: its type must give `bodies`")
            own[...] = np.where(values < 0, values, match.translate("body", values.clip(0))) if use == "ids" else values
