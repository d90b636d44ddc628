"""Joint trajectories, interpolated as ros2_control's joint_trajectory_controller does."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.pinned import Flags1, Floats1, Floats3, Integers1, Pinned, unpinner
from sensor_sim.compute.spatial import Array
from sensor_sim.control.servo_law import POSITION, VELOCITY
from sensor_sim.control.servos import Servos
from sensor_sim.model.names import per_env, without_tensors
from sensor_sim.physics.routine import Operation

_DERIVATIVES = ("positions", "velocities", "accelerations")


class Trajectory(NamedTuple):
    env: int
    channels: Integers1
    start_ns: int
    knots: Floats1
    """(points,) seconds after the start."""
    coefficients: Floats3
    """(degree + 1, points - 1, joints), in the Bernstein basis."""


class _Following(NamedTuple):
    addresses: Integers1
    """Of each running `Trajectory`."""
    has_ended: Flags1
    goals: Floats3
    step_ns: int


class JointTrajectories:
    """Positions alone are joined by lines, with velocities by cubics, and with accelerations too by quintics."""

    def __init__(self, servos: Servos, step_ns: int) -> None:
        self._servos = servos
        self._running: list[Pinned[Trajectory]] = []
        self._following = Pinned(_Following(np.zeros(0, np.int64), np.zeros(0, np.bool_), servos.goals, step_ns))

    @property
    def operation(self) -> Operation:
        return Operation(_follow, self._following, self._drop_ended)

    def _run(self, running: list[Pinned[Trajectory]]) -> None:
        if running != self._running:
            addresses = np.array([each.address for each in running], np.int64)
            self._following.replace(addresses=addresses, has_ended=np.zeros(len(running), np.bool_))
            self._running = running

    def _drop_ended(self) -> None:
        self._run(list(itertools.compress(self._running, ~self._following.fields.has_ended)))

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

    def start(self, trajectories: Sequence[Trajectory]) -> None:
        self._run([*self._running, *map(Pinned, trajectories)])

    def release(self, envs: Array, channels: Array) -> None:
        running = []
        for each in self._running:
            own = each.fields
            if own.env not in envs:
                running.append(each)
            elif (kept := ~np.isin(own.channels, channels)).any():
                rest = own._replace(channels=own.channels[kept], coefficients=own.coefficients[..., kept])
                running.append(Pinned(rest))
        self._run(running)

    def reset(self, envs: Array, time_ns: int) -> None:
        self._run([each for each in self._running if each.fields.env not in envs])

    def snapshot(self) -> list[dict[str, Any]]:
        return [each.fields._asdict() for each in self._running]  # their arrays never change

    def restore(self, saved: list[dict[str, Any]]) -> None:
        self._run([Pinned(Trajectory(**each)) for each in saved])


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


_following_at, _trajectory_at = unpinner(_Following), unpinner(Trajectory)


@kernel
def _follow(address: int, time_ns: int, _row: int) -> bool:
    """Set the goals for the step's end. Returns whether a trajectory has ended."""
    addresses, has_ended, goals, step_ns = _following_at(address)
    has_any_ended = False
    for index in range(len(addresses)):
        env, channels, start_ns, knots, coefficients = _trajectory_at(addresses[index])
        time = min((time_ns + step_ns - start_ns) / 1e9, knots[-1])
        has_ended[index] = time == knots[-1]
        has_any_ended |= has_ended[index]
        piece = min(max(np.searchsorted(knots, time, side="right") - 1, 0), len(knots) - 2)
        length = knots[piece + 1] - knots[piece]
        for column, channel in enumerate(channels):
            position, rate = _bernstein(coefficients[:, piece, column], (time - knots[piece]) / length)
            goals[env, channel, POSITION] = position
            goals[env, channel, VELOCITY] = 0.0 if has_ended[index] else rate / length
    return has_any_ended


@kernel(_nrt=False)
def _bernstein(coefficients: Array, fraction: float) -> tuple[float, float]:
    """The polynomial's value and slope, from the two polynomials of one degree less between which it lies."""
    degree, first, second, choices = len(coefficients) - 1, 0.0, 0.0, 1.0
    for term in range(degree):
        weight = choices * fraction**term * (1 - fraction) ** (degree - 1 - term)
        first, second = first + weight * coefficients[term], second + weight * coefficients[term + 1]
        choices = choices * (degree - 1 - term) / (term + 1)
    return (1 - fraction) * first + fraction * second, degree * (second - first)
