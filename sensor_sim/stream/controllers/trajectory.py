"""The FollowJointTrajectory action, as ros2_control's joint_trajectory_controller serves it."""

import itertools
import logging
import math
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.base.options import NonNegative, OneOrMany, Options, Seconds, validate
from sensor_sim.base.xml_files import parse_xml
from sensor_sim.compute.spatial import Array
from sensor_sim.model.entities import Controller, Entity
from sensor_sim.pipeline.schedule import NS_PER_S
from sensor_sim.simulation import Simulation
from sensor_sim.stream.commands import Commands, trajectory_start_ns
from sensor_sim.stream.controllers.base import (
    REPLACED,
    ActionController,
    ActionGoal,
    ActionSettings,
    Fields,
    GoalState,
    time_fields,
)
from sensor_sim.stream.controllers.tolerances import Tolerances
from sensor_sim.stream.controllers.waypoints import POINT_FIELDS, TimedPoints, braking, integrated, read_points

SUCCESSFUL, INVALID_GOAL, PATH_TOLERANCE_VIOLATED, GOAL_TOLERANCE_VIOLATED = 0, -1, -4, -5

_log = logging.getLogger(__name__)
_AT_REST = float(np.finfo(np.float32).eps)  # The real controller takes any lower speed for none.
_SAME_TARGET = 1e-7  # Two workings of one curve differ by less than this [rad or m].
# The real controller's parameters that have no effect here, with the values at which they have none there.
_UNSUPPORTED = {"interpolation_method": "splines", "cmd_timeout": 0, "speed_scaling.initial_scaling_factor": 1}


class _TrajectorySettings(ActionSettings):
    joints: Annotated[OneOrMany[str], Field(min_length=1)]
    command_joints: OneOrMany[str] = ()
    command_interfaces: OneOrMany[str] = ("position",)
    state_interfaces: OneOrMany[str] = ("position", "velocity")
    allow_partial_joints_goal: bool = False
    allow_integration_in_goal_trajectories: bool = False
    allow_nonzero_velocity_at_trajectory_end: bool = False
    interpolate_from_desired_state: bool = False
    open_loop_control: bool = False


class _Constraints(Options):
    stopped_velocity_tolerance: float = 0.01
    goal_time: Seconds = 0.0
    decelerate_on_cancel: bool = False


class _JointConstraints(Options):
    trajectory: float = 0.0
    goal: float = 0.0
    max_deceleration_on_cancel: NonNegative = 0.0


def _section(options_type: Any, controller: Controller, where: str) -> Any:
    given = {key: controller.parameters.get(f"{where}.{key}") for key in options_type.model_fields}
    return validate(options_type, {key: value for key, value in given.items() if value is not None}, where)


class TrajectoryController(ActionController):
    action_type, action_name = "FollowJointTrajectory", "follow_joint_trajectory"

    def __init__(self, controller: Controller, robot: Entity, simulation: Simulation, commands: Commands) -> None:
        self._settings = settings = validate(_TrajectorySettings, _TrajectorySettings.among(controller))
        super().__init__(settings, settings.joints, robot, simulation, commands)
        if len(set(self.joints)) < len(self.joints):
            raise ConfigError(f"joints: a joint is named twice in {self.joints}")
        self._read_joints(robot)
        self._read_constraints(controller)
        for key, idle in _UNSUPPORTED.items():
            if controller.parameters.get(key, idle) != idle:
                _log.warning("%s: %s is not supported, and is taken to be %r", self.name, key, idle)
        # What follows describes the last goal.
        self._course = TimedPoints(np.zeros(1, np.int64), np.zeros((1, 1, len(self.joints))))
        self._tolerances, self._start_ns, self._turns = self._defaults, 0, np.zeros(len(self.joints))
        self._desired, self._actual, self._errors = np.zeros((3, 3, len(self.joints)))
        self._checked_ns = 0

    def _read_joints(self, robot: Entity) -> None:
        tags = parse_xml(robot.description or "<robot/>").findall("joint")
        continuous = {tag.get("name") for tag in tags if tag.get("type") == "continuous"}
        self._wraps = np.array([joint in continuous for joint in self.joints])
        driven = set(self._settings.command_joints or self.joints)
        if unknown := driven.difference(self.joints):
            raise ConfigError(f"command_joints: {unknown_name('joint', min(unknown), self.joints)}")
        followers = {tag.get("name") for tag in tags for each in tag.iterfind("mimic") if each.get("joint") in driven}
        self._driven = np.flatnonzero([joint in driven - followers for joint in self.joints])
        self._targets()  # This refuses a joint with no servo.

    def _read_constraints(self, controller: Controller) -> None:
        overall = _section(_Constraints, controller, "constraints")
        by_joint = [_section(_JointConstraints, controller, f"constraints.{joint}") for joint in self.joints]
        path, goal = np.zeros((2, 3, len(by_joint)))
        path[0], goal[0] = [each.trajectory for each in by_joint], [each.goal for each in by_joint]
        goal[1] = overall.stopped_velocity_tolerance
        self._defaults = Tolerances(self.joints, path, goal, overall.goal_time)
        rates = np.array([each.max_deceleration_on_cancel for each in by_joint])
        self._decelerations = rates if overall.decelerate_on_cancel and rates.all() else None
        if overall.decelerate_on_cancel and not rates.all():
            _log.warning("%s: decelerate_on_cancel needs a max_deceleration_on_cancel for every joint", self.name)
        # The real controller works out the error of a rate only if it both measures and commands that rate.
        commands, states = set(self._settings.command_interfaces), self._settings.state_interfaces
        has_velocity = "velocity" in states and not commands.isdisjoint({"velocity", "effort"})
        self._is_compared = np.array([[True], [has_velocity], ["acceleration" in commands.intersection(states)]])

    def start(self, request: Any) -> ActionGoal:
        if request.multi_dof_trajectory.points:
            raise ConfigError("multi_dof_trajectory is not supported")
        goal = self.follow(request.trajectory)
        try:
            self._tolerances = self._defaults.overridden_by(request)
        except ConfigError as error:
            _log.warning("%s uses its own tolerances, and none of the goal's: %s", self.name, error)
        return goal

    def follow(self, trajectory: Any) -> ActionGoal:
        """Take up a bare JointTrajectory, with the controller's own tolerances."""
        now_ns = self._simulation.time_ns
        start_ns = trajectory_start_ns(trajectory, now_ns)
        present, held = self._present()
        times_ns, values = self._points(trajectory, start_ns, present, held)
        # A continuous joint takes the short way to the first point, and keeps its count of turns.
        turns = np.round((present[0] - values[0, 0]) / math.tau) * math.tau * self._wraps
        values[:, 0] += turns
        if times_ns[0] > now_ns:
            times_ns, values = np.r_[now_ns, times_ns], np.concatenate([present[None, : values.shape[1]], values])
        course = TimedPoints(times_ns, values)
        self._send(course, self._driven)
        self._end("aborted", REPLACED)
        self._course, self._tolerances, self._start_ns, self._turns = course, self._defaults, start_ns, turns
        self._actual[:2], self._checked_ns = self._measure()[:2], now_ns
        return self._begin()

    def _present(self) -> tuple[Array, Array]:
        """The motion that a new trajectory starts from, as (3, joints), and where it holds any joints that it omits."""
        present = self._measure()
        present[2] = 0.0
        held, targets = present[0].copy(), self._targets()
        held[self._driven] = np.where(np.isnan(targets), held[self._driven], targets)
        if self._settings.interpolate_from_desired_state or self._settings.open_loop_control:
            present[0] = held
            if self.goal:
                present = self._course.at(self._simulation.time_ns)
        return present, held

    def _points(self, trajectory: Any, start_ns: int, present: Array, held: Array) -> tuple[Array, Array]:
        """The times on the simulated clock, and the values of all the joints as (points, derivatives, joints)."""
        settings, now_ns = self._settings, self._simulation.time_ns
        columns = self._columns(list(trajectory.joint_names))
        offsets_ns, fields = read_points(trajectory)
        times_ns = start_ns + offsets_ns
        if times_ns[-1] < now_ns:
            raise ConfigError(f"the trajectory ended at {times_ns[-1] / 1e9:.3f} s, and it is now {now_ns / 1e9:.3f} s")
        last_speed = max(map(abs, trajectory.points[-1].velocities), default=0.0)
        if last_speed > _AT_REST and not settings.allow_nonzero_velocity_at_trajectory_end:
            raise ConfigError(f"it ends at a speed of {last_speed:.3g}: set allow_nonzero_velocity_at_trajectory_end")
        if "effort" not in settings.command_interfaces and any(len(point.effort) for point in trajectory.points):
            raise ConfigError("the trajectory has efforts, but the controller has no effort among command_interfaces")
        if settings.allow_integration_in_goal_trajectories:
            intervals = np.diff(times_ns, prepend=min(now_ns, times_ns[0])) / NS_PER_S
            fields = integrated(fields, present[:, columns], intervals)
        given = list(itertools.takewhile(lambda field: field is not None, fields))
        if not given:
            raise ConfigError("a point has no positions, which needs allow_integration_in_goal_trajectories and rates")
        values = np.zeros((len(times_ns), len(given), len(self.joints)))
        values[:, 0] = held
        values[..., columns] = np.array(given).swapaxes(0, 1)
        return times_ns, values

    def _columns(self, names: list[str]) -> list[int]:
        if unknown := [name for name in names if name not in self.joints]:
            raise ConfigError(unknown_name("joint", unknown[0], self.joints))
        if not names or len(set(names)) < len(names):
            raise ConfigError(f"the trajectory must name each of its joints once, but it names {names}")
        if len(names) < len(self.joints) and not self._settings.allow_partial_joints_goal:
            missing = ", ".join(joint for joint in self.joints if joint not in names)
            raise ConfigError(f"the trajectory leaves out {missing}: add them, or set allow_partial_joints_goal")
        return [self.joints.index(name) for name in names]

    def _targets(self) -> Array:
        names = [self._model_names[index] for index in self._driven]
        return self._simulation.world.actuation.position_targets(0, names)

    def _send(self, course: TimedPoints, chosen: Array) -> None:
        if len(chosen):
            self._commands.trajectory(course.message(self._public_names, chosen, self._simulation.time_ns))

    def _check(self) -> None:
        if not self.goal:
            return
        self._compare()
        is_ours = np.abs(self._targets() - self._desired[0, self._driven]) < _SAME_TARGET
        tolerances, lateness = self._tolerances, (self._checked_ns - int(self._course.times_ns[-1])) / NS_PER_S
        fault = tolerances.violation(tolerances.path if lateness < 0 else tolerances.goal, self._errors)
        if not is_ours.all():
            self._hold(self._driven[is_ours])
            self._end("aborted", f"another command took {self.joints[self._driven[~is_ours][0]]}")
        elif lateness < 0:
            if fault:
                self._fail(PATH_TOLERANCE_VIOLATED, f"on the way, {fault}")
        elif not fault:
            self._end("succeeded", "the goal was reached", _result(SUCCESSFUL, "the goal was reached"))
        elif 0 < tolerances.goal_time < lateness:
            self._fail(GOAL_TOLERANCE_VIOLATED, f"{lateness:.3f} s after the last point, {fault}")

    def _compare(self) -> None:
        now_ns, actual = self._simulation.time_ns, self._measure()
        actual[2] = (actual[1] - self._actual[1]) * NS_PER_S / (now_ns - self._checked_ns)
        self._desired, self._actual, self._checked_ns = self._course.at(now_ns), actual, now_ns
        self._errors = np.where(self._is_compared, self._desired - actual, 0.0)
        self._errors[0] -= np.round(self._errors[0] / math.tau) * math.tau * self._wraps

    def _fail(self, code: int, reason: str) -> None:
        self._stop()
        self._end("aborted", reason, _result(code, reason))

    def _stop(self) -> None:
        self._hold(self._driven)

    def _hold(self, chosen: Array) -> None:
        now_ns, (positions, velocities, _) = self._simulation.time_ns, self._measure()
        if self._decelerations is None:
            self._send(TimedPoints(np.array([now_ns]), positions[None, None]), chosen)
        else:
            self._send(braking(now_ns, positions, velocities, self._decelerations), chosen)

    def _feedback(self) -> Fields:
        desired = self._desired.copy()
        desired[0] -= self._turns
        elapsed = {"time_from_start": time_fields(self._checked_ns - self._start_ns)}
        points = {
            name: dict(zip(POINT_FIELDS, values.tolist(), strict=True)) | elapsed
            for name, values in (("desired", desired), ("actual", self._actual), ("error", self._errors))
        }
        return {"header": {"stamp": time_fields(self._checked_ns)}, "joint_names": self.joints, **points}

    def _interrupted(self, state: GoalState, reason: str) -> Fields:
        return _result(SUCCESSFUL if state == "canceled" else INVALID_GOAL, reason)


def _result(code: int, reason: str) -> Fields:
    return {"error_code": code, "error_string": reason}
