"""The GripperCommand and ParallelGripperCommand actions, as ros2_control's gripper controllers serve them."""

import math
from typing import Any

from sensor_sim import messages
from sensor_sim.base.errors import ConfigError
from sensor_sim.base.options import NonNegative, Seconds, validate
from sensor_sim.model.entities import Controller, Entity
from sensor_sim.pipeline.schedule import to_ns
from sensor_sim.simulation import Simulation
from sensor_sim.stream.commands import Commands
from sensor_sim.stream.controllers.base import (
    REPLACED,
    ActionController,
    ActionGoal,
    ActionSettings,
    Fields,
    GoalState,
    time_fields,
)
from sensor_sim.stream.joints import JOINT_STATE

_UNLIMITED = (math.inf, math.inf)


class _GripperSettings(ActionSettings):
    joint: str
    goal_tolerance: NonNegative = 0.01
    allow_stalling: bool = False
    stall_velocity_threshold: float = 0.001
    stall_timeout: Seconds = 1.0
    max_effort: NonNegative | None = None
    max_velocity: NonNegative = 0.1
    max_effort_interface: str = ""
    max_velocity_interface: str = ""


class GripperController(ActionController):
    action_type, action_name = "GripperCommand", "gripper_cmd"

    def __init__(self, controller: Controller, robot: Entity, simulation: Simulation, commands: Commands) -> None:
        self._settings = settings = validate(_GripperSettings, _GripperSettings.among(controller))
        super().__init__(settings, [settings.joint], robot, simulation, commands)
        self._commands_effort = controller.type.startswith("effort_controllers/")
        self._target, self._limits, self._moved_ns = math.nan, _UNLIMITED, 0
        simulation.world.actuation.position_targets(0, self._model_names)  # This refuses a joint with no servo.

    def start(self, request: Any) -> ActionGoal:
        position, max_effort, max_velocity = self._read(request.command)
        if math.isnan(max_effort) or math.isnan(max_velocity):
            raise ConfigError("the goal's limit of effort or velocity is not a number")
        if not math.isfinite(position):
            raise ConfigError(f"the goal's position is {position}, which is not finite")
        self._limit((abs(max_effort) or math.inf, abs(max_velocity) or math.inf))
        self._move_to(position)
        self._end("canceled", REPLACED)
        self._moved_ns = self._simulation.time_ns
        return self._begin()

    def update(self) -> None:
        if self._limits != _UNLIMITED:  # They outlast the goal, and are lost whenever the world makes its servos anew.
            self._limit(self._limits)
        super().update()

    def give_up(self, reason: str, stops: bool = False) -> None:
        super().give_up(reason, stops)
        if self._limits != _UNLIMITED and self._model_names[0] in self._simulation.world.names.joints:
            self._limit(_UNLIMITED)

    def _read(self, command: Any) -> tuple[float, float, float]:
        """The position, and the limits of effort and velocity, of which 0 is none."""
        max_effort = command.max_effort or self._settings.max_effort or 0.0
        return command.position, max_effort if self._commands_effort else 0.0, 0.0

    def _move_to(self, position: float) -> None:
        self._commands.joints(messages.build(JOINT_STATE, name=self._public_names, position=[position]))
        self._target = position

    def _limit(self, limits: tuple[float, float]) -> None:
        self._simulation.world.actuation.limit(self._model_names[0], *limits)
        self._limits = limits

    def _check(self) -> None:
        if not self.goal and self._limits == _UNLIMITED:
            return
        if self._simulation.world.actuation.position_targets(0, self._model_names)[0] != self._target:
            self.give_up(f"another command took {self.joints[0]}")
            return
        settings, now_ns = self._settings, self._simulation.time_ns
        position, velocity, _ = self._measure()[:, 0]
        if abs(self._target - position) < settings.goal_tolerance:
            self._end("succeeded", "the goal was reached", self._result(reached_goal=True))
        elif abs(velocity) > settings.stall_velocity_threshold:
            self._moved_ns = now_ns
        elif now_ns - self._moved_ns > to_ns(settings.stall_timeout):
            reason = f"{self.joints[0]} stalled at {position:.4g}, on its way to {self._target:.4g}"
            self._end("succeeded" if settings.allow_stalling else "aborted", reason, self._result(stalled=True))

    def _stop(self) -> None:
        self._move_to(float(self._measure()[0, 0]))

    def _feedback(self) -> Fields:
        position, _, effort = self._measure()[:, 0].tolist()
        return {"position": position, "effort": effort}

    def _result(self, reached_goal: bool = False, stalled: bool = False) -> Fields:
        is_there = self._model_names[0] in self._simulation.world.names.joints  # Its robot may have been deleted.
        return (self._feedback() if is_there else {}) | {"reached_goal": reached_goal, "stalled": stalled}

    def _interrupted(self, state: GoalState, reason: str) -> Fields:
        return self._result()


class ParallelGripperController(GripperController):
    action_type = "ParallelGripperCommand"

    def _read(self, command: Any) -> tuple[float, float, float]:
        if len(command.position) != 1:
            raise ConfigError(f"the goal has {len(command.position)} positions: give one")
        settings = self._settings
        max_effort = next(iter(command.effort), 10.0 if settings.max_effort is None else settings.max_effort)
        max_velocity = next(iter(command.velocity), settings.max_velocity)
        return (
            command.position[0],
            max_effort if settings.max_effort_interface else 0.0,
            max_velocity if settings.max_velocity_interface else 0.0,
        )

    def _feedback(self) -> Fields:
        position, velocity, effort = self._measure().tolist()
        header = {"stamp": time_fields(self._simulation.time_ns)}
        state = {"header": header, "name": self.joints, "position": position, "velocity": velocity, "effort": effort}
        return {"state": state}
