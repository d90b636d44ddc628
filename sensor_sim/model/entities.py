"""The robots of a compiled model."""

import dataclasses

from sensor_sim.compute.spatial import Array
from sensor_sim.model.options import DriveOptions


@dataclasses.dataclass(frozen=True)
class Drive:
    """A differential drive, as its controller and its odometry believe it to be."""

    options: DriveOptions
    wheels: tuple[str, ...]
    """The joints' names in the model."""
    twist_to_wheels: Array
    """(wheels, 2): the joints' velocities for a forward speed of 1 m/s, and for a turn of 1 rad/s."""
    wheel_radius: float
    wheel_separation: float
    axle: Array
    """The point that the robot turns about, as x and y in the root's frame [m], and its heading there [rad]."""
    odometry: str
    """The name of the sensor that integrates the wheels."""

    @property
    def topic(self) -> str:
        return self.options.topic


@dataclasses.dataclass(frozen=True)
class Robot:
    name: str
    root: int
    """The id of its top body."""
    bodies: tuple[int, ...]
    joints: tuple[str, ...]
    """Its hinges and slides, by their names in the model, which start with the frame prefix."""
    namespace: str = ""
    """Empty, or with a leading slash."""
    frame_prefix: str = ""
    description: str | None = None
    """Its URDF, with macros expanded and meshes named by `file://` address."""
    drive: Drive | None = None
