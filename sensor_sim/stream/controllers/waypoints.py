"""A trajectory controller's course: points in time, and the motion between them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from sensor_sim import messages
from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array
from sensor_sim.pipeline.schedule import NS_PER_S

POINT_FIELDS = ("positions", "velocities", "accelerations")


class TimedPoints:
    """They are joined as the simulation's own trajectories are."""

    def __init__(self, times_ns: Array, values: Array) -> None:
        self.times_ns = times_ns
        """(points,) on the simulated clock."""
        self.values = values
        """(points, derivatives, joints): positions, then any velocities, then any accelerations."""
        self._segment: tuple[int, Any] = (0, None)

    def at(self, time_ns: int) -> Array:
        """(3, joints): the positions, velocities and accelerations at a time from the first point's on."""
        if time_ns >= self.times_ns[-1]:
            return np.vstack([self.values[-1, 0], np.zeros((2, self.values.shape[2]))])
        end = int(np.searchsorted(self.times_ns, time_ns, side="right"))
        begin_ns, end_ns = self.times_ns[end - 1 : end + 1]
        if self._segment[0] != end:  # Fitting all the segments at once would hold up the clock.
            knots = [0.0, (end_ns - begin_ns) / NS_PER_S]
            self._segment = end, scipy.interpolate.BPoly.from_derivatives(knots, self.values[end - 1 : end + 1])
        return np.array([self._segment[1]((time_ns - begin_ns) / NS_PER_S, order) for order in range(3)])

    def message(self, names: Sequence[str], chosen: Array, now_ns: int) -> Any:
        """A JointTrajectory for the chosen joints."""
        duration = messages.typestore().types["builtin_interfaces/msg/Duration"]
        start_ns = min(int(self.times_ns[0]), now_ns)
        points = [
            messages.build(
                "trajectory_msgs/msg/JointTrajectoryPoint",
                time_from_start=duration(*divmod(time_ns - start_ns, NS_PER_S)),
                **dict(zip(POINT_FIELDS, point[:, chosen], strict=False)),
            )
            for time_ns, point in zip(self.times_ns.tolist(), self.values, strict=True)
        ]
        return messages.build(
            "trajectory_msgs/msg/JointTrajectory",
            header=messages.header(start_ns, ""),
            joint_names=[names[index] for index in chosen],
            points=points,
        )


def read_points(trajectory: Any) -> tuple[Array, list[Array | None]]:
    """The times from the start [ns], and each field as (points, joints), or None unless every point has it."""
    points, count = trajectory.points, len(trajectory.joint_names)
    if not points:
        raise ConfigError("the trajectory has no points")
    times_ns = np.array([point.time_from_start.sec * NS_PER_S + point.time_from_start.nanosec for point in points])
    if times_ns[0] < 0 or (np.diff(times_ns) <= 0).any():
        raise ConfigError(f"the points' times must start at 0 or later and rise, but they are {times_ns / NS_PER_S}")
    fields: list[Array | None] = []
    for field in POINT_FIELDS:
        rows = [getattr(point, field) for point in points]
        if wrong := [index for index, row in enumerate(rows) if len(row) not in (0, count)]:
            raise ConfigError(f"point {wrong[0]} has {len(rows[wrong[0]])} {field} for {count} joints")
        if not all(np.isfinite(row).all() for row in rows):
            raise ConfigError(f"the trajectory has {field} that are not finite")
        fields.append(np.array(rows, np.float64) if all(map(len, rows)) else None)
    return times_ns, fields


def integrated(fields: list[Array | None], present: Array, intervals: Array) -> list[Array | None]:
    """The same with what is missing summed from its rate, from the present motion on, by the trapezoid rule."""
    fields = list(fields)
    for order in (1, 0) if fields[0] is None else ():
        if fields[order] is None and (rates := fields[order + 1]) is not None:
            means = (np.vstack([present[order + 1], rates[:-1]]) + rates) / 2
            fields[order] = present[order] + np.cumsum(means * intervals[:, None], axis=0)
    return fields


def braking(now_ns: int, positions: Array, velocities: Array, decelerations: Array) -> TimedPoints:
    """Each joint slows at its own constant rate. With a point where each stops, cubics follow that exactly."""
    durations = np.abs(velocities) / decelerations
    times_ns = np.unique(np.round(np.r_[0.0, durations] * NS_PER_S).astype(np.int64))
    elapsed = np.minimum(times_ns[:, None] / NS_PER_S, durations)
    slowed = velocities - np.sign(velocities) * decelerations * elapsed
    return TimedPoints(now_ns + times_ns, np.stack([positions + (velocities + slowed) / 2 * elapsed, slowed], axis=1))
