"""The controllers of one namespace's robots."""

import logging

from sensor_sim.base.errors import ConfigError
from sensor_sim.model.entities import Controller, Entity
from sensor_sim.pipeline.schedule import NEVER_NS
from sensor_sim.simulation import Simulation
from sensor_sim.stream.commands import Commands
from sensor_sim.stream.controllers.base import ActionController
from sensor_sim.stream.controllers.gripper import GripperController, ParallelGripperController
from sensor_sim.stream.controllers.trajectory import TrajectoryController

_log = logging.getLogger(__name__)


class ControllerSet:
    """It leaves out those of joints that the real ros2_control runs, and warns of any that cannot work."""

    def __init__(self, simulation: Simulation, commands: Commands) -> None:
        self._simulation, self._commands = simulation, commands
        self.controllers: list[ActionController] = []
        self.of_other_types: list[str] = []
        """The names of the files' controllers for which there is no stand-in."""
        self.left_to_ros2_control: list[str] = []
        self.hardware_topics = {joint.topics for joint in commands.hardware.values() if joint.topics}
        for robot in commands.robots:
            for controller in robot.controllers:
                try:
                    self._add(controller, robot)
                except ConfigError as error:
                    _log.warning("robots.%s: the controller %s is not served: %s", robot.name, controller.name, error)
        self._time_ns, self._reset_ns = simulation.time_ns, int(simulation.world.reset_ns[0])

    def _add(self, controller: Controller, robot: Entity) -> None:
        kind: type[TrajectoryController | GripperController]
        if controller.type.endswith("JointTrajectoryController"):  # Makers derive their own, as for speed scaling.
            kind = TrajectoryController
        elif controller.type.endswith("/GripperActionController"):
            kind = ParallelGripperController if controller.type.startswith("parallel_") else GripperController
        else:
            self.of_other_types.append(controller.name)
            return
        if any(other.name == controller.name for other in self.controllers):
            raise ConfigError("another robot has one of that name: give the robots different values of namespace")
        made, hardware = kind(controller, robot, self._simulation, self._commands), self._commands.hardware
        if any((joint := hardware.get(robot.frame_prefix + name)) and joint.topics for name in made.joints):
            self.left_to_ros2_control.append(made.name)
        else:
            self.controllers.append(made)

    def update(self) -> None:
        """Call this after each step, and after anything else that may have reset the simulation."""
        time_ns, reset_ns = self._simulation.time_ns, int(self._simulation.world.reset_ns[0])
        if time_ns < self._time_ns or reset_ns != self._reset_ns:
            self._commands.note_reset()
            self.give_up("the simulation was reset")
            if time_ns < self._time_ns and self.hardware_topics:
                _log.warning(
                    "ros2_control will stand still until the clock is back at %.3f s: restart it, or reset without"
                    " `rewind`",
                    self._time_ns / 1e9,
                )
        self._time_ns, self._reset_ns = time_ns, reset_ns
        for controller in self.controllers:
            controller.update()

    def next_check_ns(self) -> int:
        """Steps that end before this time need no `update` between them."""
        return min([controller.next_check_ns for controller in self.controllers], default=NEVER_NS)

    def give_up(self, reason: str) -> None:
        for controller in self.controllers:
            controller.give_up(reason)
