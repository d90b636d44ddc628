"""What the CPU and the GPU each do for one LiDAR."""

import abc
from collections.abc import Iterable
from typing import Any, NamedTuple

from sensor_sim.compute.spatial import Array
from sensor_sim.plugin.kernels import Hidden, SceneGeometry
from sensor_sim.sensors.lidar.echoes import Losses
from sensor_sim.sensors.lidar.optics import BeamOptics, Echoes
from sensor_sim.sensors.lidar.patterns import Pattern
from sensor_sim.sensors.lidar.pieces import Piece
from sensor_sim.sensors.lidar.sweep import Beams


class Setup(NamedTuple):
    sensor: int  # its place on the second axis of its model's values
    body: int
    mount: Array
    beams: Beams
    geometry: SceneGeometry
    hidden: Hidden
    optics: BeamOptics | None  # None if each ray measures its true range


class Scanner(abc.ABC):
    """Its methods take the model's (envs, sensors, ...) values, and work on this sensor's in all environments."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self.has_optics = setup, setup.optics is not None
        self.aim(setup.beams.pattern)

    def aim(self, pattern: Pattern) -> None:
        """Use these rays from now on."""
        self.pattern = pattern

    @abc.abstractmethod
    def scan(self, pieces: Iterable[Piece], truth: Echoes) -> None:
        """Find the first surface along each ray."""

    @abc.abstractmethod
    def apply_optics(self, pieces: Iterable[Piece], seeds: Array, first: Echoes, second: Echoes) -> None:
        """Turn the truth of the last scan, in `first`, into what is measured. `second` serves only for dual returns."""

    @abc.abstractmethod
    def lose_echoes(self, losses: Losses, seeds: Array, ranges: Any, intensities: Any) -> None: ...

    @abc.abstractmethod
    def fill_points(self, in_world: bool, ranges: Any, points: Any) -> None:
        """Of the last scan."""
