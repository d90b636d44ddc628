"""A drive's controller: a twist in, and the wheels' velocities and the steering's angles out."""

import abc
import logging

import numpy as np

from sensor_sim.compute.pinned import Pinned
from sensor_sim.compute.spatial import Array
from sensor_sim.control.drive_ramps import ANGLE, NO_DEADLINE, Ramp, SteeringRamp, WheelRamp, ramp_steering, ramp_wheels
from sensor_sim.control.servo_law import VELOCITY
from sensor_sim.control.servos import Servos
from sensor_sim.model.drive import Drive, Steering
from sensor_sim.physics.routine import Operation

_log = logging.getLogger(__name__)

_PIVOTING_ANGLE = 1.5  # rad; steering that goes this far can turn the robot on the spot


def drive_controller(robot: str, drive: Drive, servos: Servos, step_ns: int) -> "DriveController":
    if drive.steering:
        return _Steered(robot, drive, drive.steering, servos, step_ns)
    return _Unsteered(robot, drive, servos, step_ns)


class DriveController(abc.ABC):
    """Ramps a few set points toward those that the last twist asks for."""

    operation: Operation

    def __init__(self, robot: str, drive: Drive, servos: Servos, set_point_count: int) -> None:
        self._robot, self._drive, self._servos = robot, drive, servos
        self.channels = self._wheels = np.array([servos.channel("velocity", wheel) for wheel in drive.wheels])
        options = drive.options
        forward, backward, sideways, turn = (
            np.inf if limit is None else limit
            for limit in (
                options.max_linear_velocity,
                options.max_linear_velocity if options.max_reverse_velocity is None else options.max_reverse_velocity,
                options.max_linear_velocity if options.max_lateral_velocity is None else options.max_lateral_velocity,
                None if options.angular_is_steering_angle else options.max_angular_velocity,
            )
        )
        self._twist_limits = -np.array([backward, sideways, turn]), np.array([forward, sideways, turn])
        n_envs = len(servos.goals)
        self._is_engaged = np.zeros(n_envs, np.bool_)
        self._deadline_ns = np.full(n_envs, NO_DEADLINE)
        self._wanted, self._ramped = np.zeros((2, n_envs, set_point_count))
        self._ramp = Ramp(self._is_engaged, self._deadline_ns, self._wanted, self._ramped, self._wheels, servos.goals)
        self._warns_of_lateral = not options.is_holonomic

    def command(self, envs: Array, time_ns: int, twist: Array) -> None:
        """`twist` has the forward, lateral and angular velocity for each of `envs`."""
        if self._warns_of_lateral and twist[:, 1].any():
            self._warns_of_lateral = False
            warning = "robot %r cannot move sideways with its %s drive: lateral velocities are ignored"
            _log.warning(warning, self._robot, self._drive.options.type)
        for env in envs[~self._is_engaged[envs]]:
            self._ramped[env] = self._present(env)
        self._is_engaged[envs] = True
        self._wanted[envs] = self._set_points(twist.clip(*self._twist_limits), self._ramped[envs])
        timeout = self._drive.options.timeout
        self._deadline_ns[envs] = time_ns + round(timeout * 1e9) if timeout else NO_DEADLINE

    def release(self, envs: Array, channels: Array) -> None:
        """A command for one of its joints ends the twist, and the other wheels stop."""
        if not set(self.channels).isdisjoint(channels):
            engaged = envs[self._is_engaged[envs]]
            self._servos.goals[engaged[:, None], self._wheels, VELOCITY] = 0.0
            self._is_engaged[envs] = False

    def reset(self, envs: Array, time_ns: int) -> None:
        self._is_engaged[envs] = False

    def snapshot(self) -> dict[str, Array]:
        return {name: array.copy() for name, array in self._state().items()}

    def restore(self, saved: dict[str, Array]) -> None:
        for name, array in self._state().items():
            array[:] = saved[name]

    def _state(self) -> dict[str, Array]:
        return {
            "is_engaged": self._is_engaged,
            "deadline_ns": self._deadline_ns,
            "wanted": self._wanted,
            "ramped": self._ramped,
        }

    @abc.abstractmethod
    def _present(self, env: int) -> Array:
        """The set points that take over from the joints' motion with no jump."""

    @abc.abstractmethod
    def _set_points(self, twist: Array, present: Array) -> Array: ...


class _Unsteered(DriveController):
    """The set points are the wheels' velocities."""

    def __init__(self, robot: str, drive: Drive, servos: Servos, step_ns: int) -> None:
        super().__init__(robot, drive, servos, len(drive.wheels))
        options, self._twist_to_wheels = drive.options, drive.motion_to_wheels
        largest_change = options.max_acceleration / drive.wheel_radius * step_ns / 1e9
        largest_change_of_turn = (options.max_angular_acceleration or np.inf) * step_ns / 1e9
        steps_of_turn = np.linalg.pinv(self._twist_to_wheels)[2] / largest_change_of_turn
        self.operation = Operation(ramp_wheels, Pinned(WheelRamp(self._ramp, largest_change, steps_of_turn)))

    def _present(self, env: int) -> Array:
        return self._servos.present_motion(env, self._wheels)[1]

    def _set_points(self, twist: Array, present: Array) -> Array:
        return (twist[:, None] * self._twist_to_wheels).sum(axis=2)


class _Steered(DriveController):
    """The set points are the speed and the angle of `Steering`."""

    def __init__(self, robot: str, drive: Drive, steering: Steering, servos: Servos, step_ns: int) -> None:
        super().__init__(robot, drive, servos, 2)
        self._steering = steering
        self._steered = np.array([servos.channel("position", joint) for joint in steering.joints])
        self.channels = np.concatenate([self._wheels, self._steered])
        largest_changes = np.array([drive.options.max_acceleration, steering.max_rate]) * step_ns / 1e9
        geometry = (getattr(steering, field) for field in SteeringRamp._fields[3:])
        ramp = SteeringRamp(self._ramp, largest_changes, self._steered, *geometry)
        self.operation = Operation(ramp_steering, Pinned(ramp))

    def _present(self, env: int) -> Array:
        angle = self._steering.angles(self._servos.present_motion(env, self._steered)[0]).mean(keepdims=True)
        (per_speed,) = self._steering.wheel_velocities(angle)
        velocities = self._servos.present_motion(env, self._wheels)[1]
        return np.array([per_speed @ velocities / (per_speed @ per_speed), angle[0]])

    def _set_points(self, twist: Array, present: Array) -> Array:
        steering, forward, turn = self._steering, twist[:, 0], twist[:, 2]
        direction = np.where(forward < 0, -1.0, 1.0)
        if self._drive.options.angular_is_steering_angle:
            angle = turn * np.sign(steering.kingpins[0, 0])
        else:
            angle = np.arctan2(direction * turn * steering.wheelbase, np.abs(forward))
        # A robot that is told to stop brakes along its curve.
        angle = np.where((forward == 0) & (turn == 0), present[:, ANGLE], angle)
        angle = angle.clip(-steering.max_angle, steering.max_angle)
        if steering.max_angle < _PIVOTING_ANGLE:  # Of a curve that is too tight, the speed is kept.
            speed = forward / np.cos(angle)
        elif self._drive.options.angular_is_steering_angle:
            speed = forward
        else:
            speed = direction * np.hypot(forward, turn * steering.wheelbase)
        return np.column_stack([speed, angle])
