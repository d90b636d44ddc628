"""`joint_states`, for the entities of one namespace."""

import math
from collections.abc import Sequence

import numpy as np

from sensor_sim.base.xml_files import parse_xml
from sensor_sim.compute.spatial import Array
from sensor_sim.loading.urdf.elements import number
from sensor_sim.messages import flat
from sensor_sim.model.entities import Entity
from sensor_sim.stream.hardware import hardware_joints
from sensor_sim.world import World

JOINT_STATE = "sensor_msgs/msg/JointState"
JOINT_FIELDS = ("position", "velocity", "effort")
_GIVE = 0.01  # Of a joint's range: MuJoCo's stops and couplings are soft, and yield less than this.


def joints_by_public_name(robots: Sequence[Entity]) -> dict[str, str]:
    """The model's names, by those that robot_state_publisher and ros2_control use: without the frame prefix.

    Where two robots of one namespace would then share a name, the prefixes stay.
    """
    joints = [(joint.removeprefix(robot.frame_prefix), joint) for robot in robots for joint in robot.joints]
    return dict(joints) if len(dict(joints)) == len(joints) else {joint: joint for _, joint in joints}


def _planned_ranges(robots: Sequence[Entity]) -> dict[str, tuple[float, float]]:
    """The URDF's limits, mimic joints' included, for each robot that has controllers or <ros2_control> tags."""
    ranges = {}
    for robot in robots:
        urdf = parse_xml(robot.description or "<robot/>")
        if robot.controllers or urdf.find("ros2_control") is not None:
            for joint in urdf.iterfind("joint"):
                if joint.get("type") in ("revolute", "prismatic") and (limit := joint.find("limit")) is not None:
                    lower, upper = number(limit, "lower", "0"), number(limit, "upper", "0")
                    ranges[robot.frame_prefix + joint.attrib["name"]] = lower, upper
    return {name: (lower, upper) for name, (lower, upper) in ranges.items() if 0 < upper - lower < math.inf}


class JointStates:
    def __init__(self, world: World, robots: Sequence[Entity]) -> None:
        names = joints_by_public_name(robots)
        joints = [world.names.joint(name) for name in names.values()]
        self._world, self._names = world, tuple(names)
        table = world.blueprint.joints
        self._positions, self._freedoms = table.position_column[joints], table.velocity_column[joints]
        # Topic-based hardware fails on a number for which it has no state interface, and passes over NaN.
        declared = {name: each.state_interfaces for name, each in hardware_joints(robots).items() if each.topics}
        self._is_undeclared = np.array(
            [[field not in declared.get(joint, JOINT_FIELDS) for joint in names.values()] for field in JOINT_FIELDS]
        )
        ranges = _planned_ranges(robots)
        self._ranged = np.flatnonzero([joint in ranges for joint in names.values()])
        self._ranges = np.array([ranges[joint] for joint in names.values() if joint in ranges]).T

    def encode(self, time_ns: int, stamp_ns: int, env: int = 0) -> bytes:
        """The effort is what the drives exerted in the step that ends at or contains the time."""
        qpos, qvel = self._world.motion.joints_at(time_ns)
        efforts = self._world.drive_efforts(time_ns)
        values = np.array([qpos[env][self._positions], qvel[env][self._freedoms], efforts[env][self._freedoms]])
        if len(self._ranged):
            values[0, self._ranged] = _at_stops(values[0, self._ranged], *self._ranges)
        values[self._is_undeclared] = np.nan
        return flat.joint_state(stamp_ns, self._names, values)


def _at_stops(positions: Array, lower: Array, upper: Array) -> Array:
    """MoveIt plans nothing from a state that is at all beyond a limit, as a finger is that rests against its stop."""
    within = np.clip(positions, lower, upper)
    return np.where(np.abs(positions - within) <= _GIVE * (upper - lower), within, positions)
