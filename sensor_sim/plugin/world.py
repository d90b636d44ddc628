"""What a sensor type may read of the world.

At run time a type is handed the world itself. These protocols tell a type checker which of its members are supported.
"""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Protocol

from sensor_sim.compute.arrays import BodyStates, Coordinates, EnvTimes, Ids, Mask, Poses
from sensor_sim.compute.spatial import Array
from sensor_sim.model.blueprint import Blueprint
from sensor_sim.model.entities import Entity
from sensor_sim.model.instances import Instances


class ReadOnlyNames(Protocol):
    """Turns the names in a parameter file into ids. An unknown name is a ConfigError that suggests the nearest."""

    @property
    def links(self) -> Sequence[str]:
        """The name of each body."""

    @property
    def joints(self) -> Mapping[str, int]:
        """The id of each hinge and slide."""

    @property
    def robots(self) -> Sequence[str]:
        """For each body, the name of the tree of links that it is part of."""

    @property
    def frame_prefixes(self) -> Sequence[str]:
        """For each body, what comes before the TF frames of its robot."""

    def body(self, link: str) -> int:
        """The id of a link."""

    def joint(self, name: str) -> int:
        """The id of a hinge or slide."""

    def body_mask(self, links: Iterable[str]) -> Mask:
        """For each body, whether `links` names it."""


class ReadOnlyMotion(Protocol):
    def mounts_at(self, time_ns: int, bodies: Ids, poses_in_body: Poses) -> BodyStates:
        """The states of frames that are fixed to bodies. A sensor type asks for them at `world.time_ns`."""


class ReadOnlyWorld(Protocol):
    """What a sensor type may read of the world.

    `time_ns`, `reset_ns`, `qpos` and `motion` describe the present, and not a capture. A stage reads its `State`.
    """

    @property
    def blueprint(self) -> Blueprint:
        """The bodies, joints, shapes and materials."""

    @property
    def names(self) -> ReadOnlyNames:
        """The names of the links and joints, and their ids."""

    @property
    def robots(self) -> Mapping[str, Entity]:
        """The robots by name, with their drives."""

    @property
    def instances(self) -> Instances:
        """What labels tell apart, with `names`, `labels`, and in `of_geom` the one that each geom belongs to."""

    @property
    def model(self) -> Any:
        """MuJoCo's MjModel, for what the blueprint lacks. No built-in type uses it."""

    @property
    def gravity(self) -> Array:
        """(3,) in the world frame [m/s²]."""

    @property
    def n_envs(self) -> int:
        """The number of environments."""

    @property
    def start_ns(self) -> int:
        """The time at which the simulation starts."""

    @property
    def step_ns(self) -> int:
        """The length of one step."""

    @property
    def time_ns(self) -> int:
        """The present time."""

    @property
    def reset_ns(self) -> EnvTimes:
        """When each environment last started over."""

    @property
    def qpos(self) -> Coordinates:
        """The positions of the joints, in MuJoCo's columns."""

    @property
    def motion(self) -> ReadOnlyMotion:
        """Gives the present states of mounts."""

    @property
    def carried_sensors(self) -> Collection[str]:
        """The sensors that come from the world before a spawn or a deletion, and so have been built before."""

    def lasting_ids(self, purpose: str, names: Sequence[str]) -> tuple[Sequence[str], Ids]:
        """Numbers for names, which they keep when a spawn or a deletion shifts the ids of bodies and geoms.

        It returns every name that has been numbered for this `purpose`, and the place of each of `names` among them.
        """

    def warn_once(self, log: logging.Logger, text: str) -> None:
        """Log a warning, unless an earlier `build` in this simulation has given the same."""
