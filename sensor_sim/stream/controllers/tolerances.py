"""How far a trajectory controller's joints may stray, and for how long."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.compute.spatial import Array

QUANTITIES = ("position", "velocity", "acceleration")
_ERASED = -1.0


@dataclasses.dataclass(frozen=True)
class Tolerances:
    """A tolerance of 0 is none."""

    joints: Sequence[str]
    path: Array
    """(quantities, joints), on the way."""
    goal: Array
    """(quantities, joints), after the last point."""
    goal_time: float
    """How long after the last point the goal's tolerances may take to be met [s]."""

    def overridden_by(self, request: Any) -> "Tolerances":
        """With those of a FollowJointTrajectory goal, in which 0 keeps a tolerance and -1 lifts it."""
        path, goal = self.path.copy(), self.goal.copy()
        for table, given in ((path, request.path_tolerance), (goal, request.goal_tolerance)):
            for tolerance in given:
                if tolerance.name not in self.joints:
                    raise ConfigError(unknown_name("joint", tolerance.name, self.joints))
                column = table[:, self.joints.index(tolerance.name)]
                column[:] = [_chosen(column[row], getattr(tolerance, each)) for row, each in enumerate(QUANTITIES)]
        time = request.goal_time_tolerance
        return Tolerances(self.joints, path, goal, _chosen(self.goal_time, time.sec + time.nanosec / 1e9))

    def violation(self, table: Array, errors: Array) -> str | None:
        """In words, the first of the errors that is beyond its entry in `path` or `goal`."""
        beyond = np.argwhere((table > 0) & (np.abs(errors) > table))
        if not len(beyond):
            return None
        row, joint = beyond[0]
        return (
            f"the {QUANTITIES[row]} of {self.joints[joint]} is off by {errors[row, joint]:.4g},"
            f" and its tolerance is {table[row, joint]:.4g}"
        )


def _chosen(default: float, given: float) -> float:
    if given < 0 and given != _ERASED:
        raise ConfigError(f"a tolerance is {given}, but only -1 may be below 0")
    return 0.0 if given == _ERASED else given if given > 0 else default
