"""A differential drive's controller: a forward speed and a turn rate in, wheel velocities out."""

import numpy as np

from sensor_sim.compute.spatial import Array
from sensor_sim.control.servo_law import VELOCITY
from sensor_sim.control.servos import Servos
from sensor_sim.model.entities import Drive

_NEVER = np.iinfo(np.int64).max


class DriveController:
    def __init__(self, drive: Drive, servos: Servos, step_ns: int) -> None:
        self._drive, self._servos = drive, servos
        self.channels = np.array([servos.channel("velocity", wheel) for wheel in drive.wheels])
        self._largest_change = drive.options.max_acceleration / drive.wheel_radius * step_ns / 1e9
        self._fastest_twist = np.array(
            [drive.options.max_linear_velocity or np.inf, drive.options.max_angular_velocity or np.inf]
        )
        n_envs = len(servos.goals)
        self._is_engaged = np.zeros(n_envs, np.bool_)
        self._deadline_ns = np.full(n_envs, _NEVER)
        self._wanted, self._ramped = np.zeros((2, n_envs, len(self.channels)))
        self._idle_until_ns = 0

    def command(self, envs: Array, time_ns: int, twist: Array) -> None:
        for env in envs[~self._is_engaged[envs]]:
            self._ramped[env] = self._servos.present_motion(env, self.channels)[1]
        self._is_engaged[envs] = True
        self._wanted[envs] = twist.clip(-self._fastest_twist, self._fastest_twist) @ self._drive.twist_to_wheels.T
        timeout = self._drive.options.timeout
        self._deadline_ns[envs] = time_ns + round(timeout * 1e9) if timeout else _NEVER
        self._idle_until_ns = 0

    def apply(self, time_ns: int, step_ns: int) -> None:
        if time_ns < self._idle_until_ns:
            return
        has_expired = self._deadline_ns <= time_ns
        self._wanted[has_expired], self._deadline_ns[has_expired] = 0.0, _NEVER
        change = self._wanted - self._ramped
        # One factor for all wheels, so that the robot keeps to its curve while it speeds up.
        steps_left = np.abs(change).max(axis=1, keepdims=True) / self._largest_change
        self._ramped[:] = np.where(steps_left > 1, self._ramped + change / np.maximum(steps_left, 1), self._wanted)
        envs = np.flatnonzero(self._is_engaged)
        self._servos.goals[envs[:, None], self.channels, VELOCITY] = self._ramped[envs]
        if (steps_left <= 1).all():
            self._idle_until_ns = int(self._deadline_ns.min())

    def release(self, envs: Array, channels: Array) -> None:
        """A command for one wheel ends the twist, and the other wheels stop."""
        if not set(self.channels).isdisjoint(channels):
            engaged = envs[self._is_engaged[envs]]
            self._servos.goals[engaged[:, None], self.channels, VELOCITY] = 0.0
            self._is_engaged[envs] = False

    def reset(self, envs: Array, time_ns: int) -> None:
        self._is_engaged[envs] = False

    def snapshot(self) -> dict[str, Array]:
        return {name: array.copy() for name, array in self._state().items()}

    def restore(self, saved: dict[str, Array]) -> None:
        for name, array in self._state().items():
            array[:] = saved[name]
        self._idle_until_ns = 0

    def _state(self) -> dict[str, Array]:
        return {
            "is_engaged": self._is_engaged,
            "deadline_ns": self._deadline_ns,
            "wanted": self._wanted,
            "ramped": self._ramped,
        }
