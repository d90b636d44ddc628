"""A wheeled robot's drive: its keys, and its geometry as its controller and its odometry believe it to be."""

import dataclasses
import math
from typing import Annotated, Any, Literal

import numpy as np
from numba.extending import register_jitable
from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from sensor_sim.base.options import NonNegative, OneOrMany, Options, Positive, Seconds, TopicName
from sensor_sim.compute.spatial import Array

ROLLER_GROUP = 7_011
"""The `jnt_group` that marks a hinge which stands for a wheel's rollers. Nothing reports or commands it."""
MOST_DRIVE_JOINTS = 16
"""Of any drive but a differential one, whose wheels count by side."""


class DriveOptions(Options):
    type: Literal["differential", "mecanum", "omni", "ackermann", "none"] | None = None
    """By default `differential`, or that of the robot's own files if no wheel is named here. `ackermann` with one
    steering joint is a tricycle. `none` leaves out the drive that the robot's files describe."""
    left: OneOrMany[str] = ()
    """The joints of the driven wheels on the left, front first."""
    right: OneOrMany[str] = ()
    """The joints of the driven wheels on the right, front first."""
    wheels: OneOrMany[str] = ()
    """The joints of driven wheels that belong to no side, such as an omni drive's or a tricycle's front one."""
    steering: OneOrMany[str] = ()
    """The joints that steer an `ackermann` drive."""
    wheel_radius: Positive | None = None
    """The radius that the controller and the odometry assume of the first wheel [m]; by default measured."""
    wheel_separation: Positive | None = None
    """The track that they assume [m], or the diameter of the circle through omni wheels; by default measured."""
    wheelbase: Positive | None = None
    """The distance between the front and the rear axle that they assume [m]; by default measured."""
    max_acceleration: Positive = 3.0
    """The most that a wheel's rim speeds up or slows down [m/s²]."""
    max_angular_acceleration: Positive | None = None
    """The most that the turn rate of a drive with no steering changes [rad/s²]; by default only the rims limit it."""
    max_linear_velocity: Positive | None = None
    """A faster command is cut to this [m/s]; by default none is."""
    max_reverse_velocity: NonNegative | None = None
    """The same backward [m/s]; by default `max_linear_velocity`."""
    max_lateral_velocity: NonNegative | None = None
    """The same sideways [m/s]; by default `max_linear_velocity`."""
    max_angular_velocity: Positive | None = None
    """A faster turn is cut to this [rad/s]; by default none is."""
    max_steering_angle: Annotated[float, Field(gt=0, le=math.pi)] | None = None
    """The most that a wheel midway between the steered ones would turn [rad]; by default what the joints' limits allow.
    With no limits, that is 60° for a car and 90° for a tricycle."""
    max_steering_rate: Positive = 3.0
    """The fastest that this angle changes [rad/s]. The joints' own limits of velocity hold too."""
    angular_is_steering_angle: bool | None = None
    """Whether a command's `angular` is that angle [rad], and not a turn rate; by default it is not."""
    timeout: Seconds = 0.5
    """The robot brakes this long after the last command [s of simulated time]; 0 is never."""
    topic: TopicName = "cmd_vel"
    """Where the commands arrive, within the robot's namespace."""

    @model_serializer(mode="wrap")
    def _given_keys(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A default that was written out would override the robot's own files when it is read again."""
        return {key: value for key, value in serialize(self).items() if key in self.model_fields_set}

    @property
    def driven(self) -> tuple[str, ...]:
        return (*self.left, *self.right, *self.wheels)

    @property
    def joints(self) -> tuple[str, ...]:
        return (*self.driven, *self.steering)

    @property
    def is_holonomic(self) -> bool:
        """Whether it can move sideways."""
        return self.type in ("mecanum", "omni")


@dataclasses.dataclass(frozen=True)
class Steering:
    """A steered drive moves as a bicycle does. Its `angle` and its speed are those of that bicycle's steered wheel.

    Places are x and y from the drive's `axle`. Each method takes one angle, or one row, for each environment.
    """

    joints: tuple[str, ...]
    """Their names in the model."""
    signs: Array
    """1 for a joint whose axis points up, and -1 for one whose axis points down."""
    kingpins: Array
    """(joints, 2) [m]"""
    wheelbase: float
    max_angle: float
    max_rate: float
    pivots: Array
    """(wheels, 2): each driven wheel's kingpin or, if it is not steered, its hub [m]."""
    is_steered: Array
    offsets: Array
    """How far each wheel's hub is to the left of its pivot [m]."""
    turns_per_metre: Array
    """The angle of each wheel's joint for a metre rolled forward [rad/m]."""

    def twist(self, angle: Array) -> tuple[Array, Array]:
        """The forward speed and the turn rate, at a speed of 1 m/s."""
        return np.cos(angle), np.sin(angle) / self.wheelbase

    def wheel_velocities(self, angle: Array) -> Array:
        """(envs, wheels) [rad/s], at a speed of 1 m/s."""
        x, y = self.pivots.T
        rolling = rolling_speed(angle[:, None], self.wheelbase, x, y, self.is_steered, self.offsets)
        return rolling * self.turns_per_metre

    def joint_angles(self, angle: Array) -> Array:
        """(envs, joints): those at which all wheels roll about one point."""
        return self.signs * heading_at(angle[:, None], self.wheelbase, *self.kingpins.T)

    def angles(self, joint_angles: Array) -> Array:
        """(envs, joints): the angle that each joint's own stands for."""
        x, y = self.kingpins.T
        turned = self.signs * np.sign(x) * joint_angles
        return np.arctan2(self.wheelbase * np.sin(turned), np.abs(x) * np.cos(turned) + y * np.sin(turned))


# These three take NumPy's arrays, and in a kernel single numbers.
@register_jitable
def _velocity_at(angle: Any, wheelbase: float, x: Any, y: Any) -> tuple[Any, Any]:
    turn = np.sin(angle) / wheelbase
    return np.cos(angle) - turn * y, turn * x


@register_jitable
def heading_at(angle: Any, wheelbase: float, x: Any, y: Any) -> Any:
    """The direction in which a place on a steered robot moves."""
    ahead, aside = _velocity_at(angle, wheelbase, x, y)
    return np.arctan2(aside, ahead)


@register_jitable
def rolling_speed(angle: Any, wheelbase: float, x: Any, y: Any, is_steered: Any, offset: Any) -> Any:
    """Of the rim of a wheel whose pivot is at that place, for each m/s of the steering's speed."""
    ahead, aside = _velocity_at(angle, wheelbase, x, y)
    return is_steered * np.hypot(ahead, aside) + (1 - is_steered) * ahead - np.sin(angle) / wheelbase * offset


@dataclasses.dataclass(frozen=True)
class Drive:
    options: DriveOptions
    """With its `type` and its wheels, even where those were left to be found."""
    wheels: tuple[str, ...]
    """The names in the model of the driven wheels' joints."""
    twist_to_wheels: Array
    """(wheels, 2): the joints' velocities for a forward speed of 1 m/s, and for a turn of 1 rad/s."""
    lateral_to_wheels: Array
    """(wheels,): the same for 1 m/s to the left; zeros unless it is holonomic."""
    wheel_radius: float
    wheel_separation: float
    axle: Array
    """The point that the robot turns about, as x and y in the root's frame [m], and its heading there [rad]."""
    tilt: Array
    """The root's orientation in the frame that `axle` is in. It is none, unless the root of an SDF model leans."""
    steering: Steering | None
    """With steering, the wheels' velocities follow from this alone."""
    scale_errors: tuple[float, float]
    """By what share of themselves the believed distances and turns are wrong, as far as the geometry tells."""
    odometry: str
    """The name of the sensor that integrates the wheels."""

    @property
    def topic(self) -> str:
        return self.options.topic

    @property
    def motion_to_wheels(self) -> Array:
        """(wheels, 3): the joints' velocities for each of forward, lateral and angular velocity."""
        return np.insert(self.twist_to_wheels, 1, self.lateral_to_wheels, axis=1)
