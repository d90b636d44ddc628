"""What a URDF's <ros2_control> tags declare, and what its topic-based hardware means by the commands that it sends."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sensor_sim.base.xml_files import parse_xml
from sensor_sim.model.entities import Entity

_TOPIC_BASED_PLUGINS = ("joint_state_topic_hardware_interface/", "topic_based_ros2_control/")
_CHANGES_IN_A_RAMP = 3


class HardwareTopics(NamedTuple):
    commands: str
    states: str


class HardwareJoint(NamedTuple):
    command_interfaces: frozenset[str]
    state_interfaces: frozenset[str]
    topics: HardwareTopics | None
    """None unless its hardware is topic-based, which shows that the real ros2_control runs it."""


def hardware_joints(robots: Sequence[Entity]) -> dict[str, HardwareJoint]:
    """The joints that the <ros2_control> tags list, by their names in the model."""
    joints = {}
    for robot in robots:
        for system in parse_xml(robot.description).iterfind("ros2_control") if robot.description else ():
            settings = {each.get("name"): (each.text or "").strip() for each in system.iterfind("hardware/param")}
            topics = HardwareTopics(
                settings.get("joint_commands_topic", "/robot_joint_commands"),
                settings.get("joint_states_topic", "/robot_joint_states"),
            )
            is_topic_based = system.findtext("hardware/plugin", "").strip().startswith(_TOPIC_BASED_PLUGINS)
            for joint in system.iterfind("joint"):
                commands, states = (
                    frozenset(each.get("name", "") for each in joint.iterfind(tag))
                    for tag in ("command_interface", "state_interface")
                )
                name = robot.frame_prefix + joint.get("name", "")
                joints[name] = HardwareJoint(commands, states, topics if is_topic_based else None)
    return joints


@dataclasses.dataclass(frozen=True)
class LiveInterface:
    """Which of a joint's command interfaces a controller is writing.

    Topic-based hardware repeats the last value of each one for ever, so only a change tells.
    """

    values: Mapping[str, float] = dataclasses.field(default_factory=dict)
    """The last that were heard, in the order position, velocity, effort, and without those that are NaN."""
    mode: str | None = None
    """The one to obey, if any."""
    changes_in_a_row: int = 0
    has_ramped: bool = False
    """Whether its position has ever changed in one message after another, as under a trajectory controller."""

    def hearing(self, values: Mapping[str, float]) -> "LiveInterface":
        changed = [mode for mode, value in values.items() if value != self.values.get(mode)]
        # A controller that is switched off leaves a velocity or an effort of 0 behind.
        claims = [mode for mode in changed if mode == "position" or values[mode] or mode not in self.values]
        mode = self.mode
        if claims or (mode and mode not in values):
            mode = next(iter(claims or values), None)
        in_a_row = self.changes_in_a_row + 1 if "position" in changed else 0
        return LiveInterface(values, mode, in_a_row, self.has_ramped or in_a_row > _CHANGES_IN_A_RAMP)

    def after_reset(self) -> "LiveInterface":
        """The end of an old trajectory is not returned to, since the next one will start from where the joint is.

        Any other position still holds: a gripper that is told the same again would send nothing new.
        """
        return dataclasses.replace(self, mode=None) if self.has_ramped and self.mode == "position" else self


def commanded(values: Mapping[str, float]) -> dict[str, float]:
    """NaN stands for an interface that no controller has written."""
    return {mode: value for mode, value in values.items() if not math.isnan(value)}
