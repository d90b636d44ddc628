"""Costly resources that several sensor types share."""

from typing import Any, TypeVar

from sensor_sim.compute.arrays import EnvIndices
from sensor_sim.plugin.world import ReadOnlyWorld


class Context:
    """Built on the first `SensorModel.context` call for its class, and shared from then on."""

    def __init__(self, world: ReadOnlyWorld) -> None:
        self.world = world
        """What it may read of the world."""

    def update(self, time_ns: int) -> Any:
        """Called on the stepping thread before a capture that ends at `time_ns`, at most once for one instant.

        `State.shared` hands the result to the captures of that instant. A threaded sensor reads it later, so it must
        not change afterwards.
        """
        return self

    def reset(self, envs: EnvIndices) -> None:
        """These environments have started over, or have been restored from a snapshot."""

    def close(self) -> None:
        """The simulation is over."""


ContextT = TypeVar("ContextT", bound=Context)
