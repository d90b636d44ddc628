"""Joint trajectories, interpolated as ros2_control's joint_trajectory_controller does."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array
from sensor_sim.control.servo_law import POSITION, VELOCITY
from sensor_sim.control.servos import Servos
from sensor_sim.model.names import per_env, without_tensors

_DERIVATIVES = ("positions", "velocities", "accelerations")


class Trajectory(NamedTuple):
    env: int
    channels: Array
    start_ns: int
    knots: Array
    """(points,) seconds after the start."""
    coefficients: Array
    """(degree + 1, points - 1, joints), in the Bernstein basis."""


class JointTrajectories:
    """Positions alone are joined by lines, with velocities by cubics, and with accelerations too by quintics."""

    def __init__(self, servos: Servos) -> None:
        self._servos = servos
        self.running: list[Trajectory] = []

    def prepare(
        self, envs: Array, time_ns: int, joints: Sequence[str], times: Any, derivatives: Sequence[Any], start_ns: int
    ) -> list[Trajectory]:
        """A trajectory for each environment, which leads from where its joints are now to the first point."""
        channels = np.array([self._servos.channel("position", joint) for joint in joints], np.int64)
        if len(set(joints)) < len(joints):
            raise ConfigError(f"a trajectory names a joint twice: {list(joints)}")
        times, points = _checked_points(times, derivatives, len(joints))
        now = (time_ns - start_ns) / 1e9
        trajectories = []
        for env in np.unique(envs).tolist():
            knots, values = times, points
            if not len(times) or times[0] > now:
                present = np.array([*self._servos.present_motion(env, channels), np.zeros(len(joints))])
                knots, values = np.r_[now, times], np.concatenate([present[None, : points.shape[1]], points])
            if len(knots) == 1:  # nothing to interpolate: hold that position
                knots, values = knots[0] + np.array([-1.0, 0.0]), values[[0, 0], :1]
            curve = scipy.interpolate.BPoly.from_derivatives(knots, values)
            trajectories.append(Trajectory(env, channels, start_ns, knots, curve.c))
        return trajectories

    def apply(self, time_ns: int, step_ns: int) -> None:
        self.running = [each for each in self.running if self._set_goals(each, time_ns + step_ns)]

    def _set_goals(self, trajectory: Trajectory, time_ns: int) -> bool:
        """Returns whether the trajectory goes on."""
        env, channels, start_ns, knots, coefficients = trajectory
        time = (time_ns - start_ns) / 1e9
        goes_on, goals = time < knots[-1], self._servos.goals
        curve = scipy.interpolate.BPoly.construct_fast(np.ascontiguousarray(coefficients), knots)
        goals[env, channels, POSITION] = curve(min(time, knots[-1]))
        goals[env, channels, VELOCITY] = curve(time, 1) if goes_on else 0.0
        return goes_on

    def release(self, envs: Array, channels: Array) -> None:
        for index, each in enumerate(self.running):
            if each.env in envs:
                kept = ~np.isin(each.channels, channels)
                self.running[index] = each._replace(
                    channels=each.channels[kept], coefficients=each.coefficients[..., kept]
                )
        self.running = [each for each in self.running if len(each.channels)]

    def reset(self, envs: Array, time_ns: int) -> None:
        self.running = [each for each in self.running if each.env not in envs]

    def snapshot(self) -> list[dict[str, Any]]:
        return [each._asdict() for each in self.running]  # their arrays never change

    def restore(self, saved: list[dict[str, Any]]) -> None:
        self.running = [Trajectory(**each) for each in saved]


def _checked_points(times: Any, derivatives: Sequence[Any], joints: int) -> tuple[Array, Array]:
    """The times, and the given derivatives as (points, derivatives, joints)."""
    count = np.size(without_tensors(times))
    times = per_env("times", times, 1, (count,))[0]
    if not count:
        return times, np.zeros((0, 1, joints))
    if times[0] < 0 or (np.diff(times) <= 0).any():
        raise ConfigError(f"a trajectory's times must start at 0 or later and rise, but they are {times}")
    given = [values for values in derivatives if values is not None]
    if any(values is None for values in derivatives[: max(len(given), 1)]):
        raise ConfigError("a trajectory needs positions, and velocities if it has accelerations")
    checked = [per_env(name, values, 1, (count, joints))[0] for name, values in zip(_DERIVATIVES, given, strict=False)]
    return times, np.stack(checked, axis=1)
