"""The random numbers of one capture or one reset."""

import math

import torch

from sensor_sim.compute import keyed_random
from sensor_sim.compute.spatial import Array


class Streams:
    """Keyed by seed, sensor name, environment, sample and stage, so that nothing else can change a value.

    A stage is any text. Asking twice for one stage gives the same numbers.
    """

    def __init__(self, sensor_keys: Array, occasion: str, counters: Array, dtype: torch.dtype) -> None:
        self._sensor_keys, self._occasion, self._counters, self._dtype = sensor_keys, occasion, counters, dtype

    def keys(self, stage: str) -> Array:
        """(envs, sensors) keys, for a kernel to pass to `keyed_random.normal` or `keyed_random.uniform`."""
        return keyed_random.derive_all(self._sensor_keys, keyed_random.text_key(self._occasion, stage), self._counters)

    def normal(self, stage: str, shape: tuple[int, ...] = ()) -> torch.Tensor:
        """(envs, sensors, *shape) standard normal values."""
        return self._draw(stage, shape, is_normal=True)

    def uniform(self, stage: str, shape: tuple[int, ...] = ()) -> torch.Tensor:
        """(envs, sensors, *shape) values between 0 and 1."""
        return self._draw(stage, shape, is_normal=False)

    def _draw(self, stage: str, shape: tuple[int, ...], is_normal: bool) -> torch.Tensor:
        values = keyed_random.draw(self.keys(stage), math.prod(shape), is_normal)
        return torch.from_numpy(values.reshape(*values.shape[:2], *shape)).to(self._dtype)
