"""What the controllers share: their joints, their one goal at a time, and when they look at it."""

import abc
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.base.options import Options, TopicName
from sensor_sim.compute.spatial import Array
from sensor_sim.model.entities import Controller, Entity
from sensor_sim.pipeline.schedule import NS_PER_S, to_ns
from sensor_sim.simulation import Simulation
from sensor_sim.stream.commands import Commands
from sensor_sim.stream.joints import joints_by_public_name

Fields = dict[str, Any]
"""A message's fields in plain types, with a dictionary for each message within it."""
GoalState = Literal["succeeded", "aborted", "canceled"]

REPLACED = "a new goal took its place"
_CHECK_PERIOD_NS = 10_000_000


def time_fields(time_ns: int) -> Fields:
    """Those of a Time or a Duration."""
    return dict(zip(("sec", "nanosec"), divmod(time_ns, NS_PER_S), strict=True))


class GoalOutcome(NamedTuple):
    state: GoalState
    result: Fields
    reason: str
    """What happened, in words."""

    @property
    def is_replaced(self) -> bool:
        return self.reason == REPLACED


class ActionGoal:
    def __init__(self, start_ns: int) -> None:
        self.outcome = Future[GoalOutcome]()
        self.on_feedback: Callable[[Fields], None] | None = None
        self.next_feedback_ns = start_ns


class ActionSettings(Options):
    """These and their subclasses have the real controllers' names and defaults."""

    name: TopicName
    action_monitor_rate: Annotated[float, Field(ge=0.1)] = 20.0

    @classmethod
    def among(cls, controller: Controller) -> dict[str, Any]:
        """A controller's name, and those of its parameters that are fields of this class."""
        known = {key: value for key, value in controller.parameters.items() if key in cls.model_fields}
        return known | {"name": controller.name}


class ActionController(abc.ABC):
    """It acts on the node's one environment. A goal may be rclpy's message or any object with the same fields."""

    action_type: str
    """Its name in `control_msgs`."""
    action_name: str

    def __init__(
        self,
        settings: ActionSettings,
        joints: Sequence[str],
        robot: Entity,
        simulation: Simulation,
        commands: Commands,
    ) -> None:
        self.name, self.joints = settings.name, list(joints)
        self.goal: ActionGoal | None = None
        self._simulation, self._commands = simulation, commands
        self._model_names = [robot.frame_prefix + joint for joint in joints]
        if unknown := [joint for joint in joints if robot.frame_prefix + joint not in robot.joints]:
            choices = [joint.removeprefix(robot.frame_prefix) for joint in robot.joints]
            raise ConfigError(unknown_name("joint", unknown[0], choices))
        public = {joint: name for name, joint in joints_by_public_name(commands.robots).items()}
        self._public_names = [public[joint] for joint in self._model_names]
        self._feedback_period_ns = to_ns(1 / settings.action_monitor_rate)
        self.next_check_ns = 0
        """Until then, `update` need not be called."""

    @abc.abstractmethod
    def start(self, request: Any) -> ActionGoal:
        """Take up a goal in place of any other, or raise ConfigError and change nothing."""

    def update(self) -> None:
        """Call this after each step."""
        now_ns = self._simulation.time_ns
        if now_ns < self.next_check_ns:
            return
        self.next_check_ns = now_ns + _CHECK_PERIOD_NS
        self._check()
        if (goal := self.goal) and now_ns >= goal.next_feedback_ns:
            goal.next_feedback_ns += self._feedback_period_ns
            if goal.on_feedback:
                goal.on_feedback(self._feedback())

    def cancel(self, goal: ActionGoal) -> None:
        if goal is not self.goal:
            raise ConfigError(f"{self.name} cannot cancel a goal that has ended")
        self._stop()
        self._end("canceled", "the goal was canceled")

    def give_up(self, reason: str, stops: bool = False) -> None:
        """Abort any goal, for a reason from outside. The joints are left alone unless it `stops` them."""
        if self.goal:
            if stops:
                self._stop()
            self._end("aborted", reason)

    @abc.abstractmethod
    def _check(self) -> None:
        """End the goal if its time has come."""

    @abc.abstractmethod
    def _stop(self) -> None:
        """Hold the joints where they are."""

    @abc.abstractmethod
    def _feedback(self) -> Fields: ...

    @abc.abstractmethod
    def _interrupted(self, state: GoalState, reason: str) -> Fields:
        """The result of a goal that did not run its course."""

    def _begin(self) -> ActionGoal:
        now_ns = self._simulation.time_ns
        self.goal, self.next_check_ns = ActionGoal(now_ns), now_ns + 1
        return self.goal

    def _end(self, state: GoalState, reason: str, result: Fields | None = None) -> None:
        goal, self.goal = self.goal, None
        if goal:
            goal.outcome.set_result(GoalOutcome(state, result or self._interrupted(state, reason), reason))

    def _measure(self) -> Array:
        """(3, joints): positions, velocities and efforts. The columns move when entities come and go."""
        world = self._simulation.world
        table, joints = world.blueprint.joints, [world.names.joint(name) for name in self._model_names]
        places, freedoms = table.position_column[joints], table.velocity_column[joints]
        return np.array([world.qpos[0, places], world.qvel[0, freedoms], world.drive_efforts()[0, freedoms]])
