"""The entities of a world: its robots, objects and scenery."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

from sensor_sim.model.drive import Drive
from sensor_sim.model.options import EntityKind

OBJECTS_NAMESPACE = "/world_objects"
"""Where the joints of the world's objects have their topics, when a robot's joints have the plain ones."""


@dataclasses.dataclass(frozen=True)
class Controller:
    """A controller of a robot's ros2_control parameter file."""

    name: str
    """Its node's name, with no namespace."""
    type: str
    """Such as `joint_trajectory_controller/JointTrajectoryController`."""
    parameters: Mapping[str, Any]
    """By dotted name, and unchecked. Joints are named as in the URDF, with no frame prefix."""


@dataclasses.dataclass(frozen=True)
class Entity:
    """A named tree of links."""

    name: str
    kind: EntityKind
    """A `robot` has joint states, commands and a namespace. An `object` moves or may be moved. `scenery` is fixed."""
    label: str
    """Its class, which it shares with others like it."""
    root: int
    """The id of its top body."""
    bodies: tuple[int, ...]
    joints: tuple[str, ...]
    """Its hinges and slides, by their names in the model, which start with the frame prefix."""
    namespace: str = ""
    """Where its joint states and commands are: empty, or with a leading slash."""
    frame_prefix: str = ""
    description: str | None = None
    """Its URDF, with macros expanded and meshes named by `file://` address."""
    drive: Drive | None = None
    controllers: tuple[Controller, ...] = ()


def default_label(name: str) -> str:
    """The name without a trailing number, so that `chair_1` and `chair2` are both a `chair`.

    So is `chair_clone_3`, as an SDF population names it.
    """
    return re.sub(r"(_clone)?[\s_-]*[0-9]+$", "", name) or name
