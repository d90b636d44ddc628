"""`joint_states`, for the entities of one namespace."""

from collections.abc import Sequence

import numpy as np

from sensor_sim import messages
from sensor_sim.model.entities import Entity
from sensor_sim.stream.hardware import hardware_joints
from sensor_sim.world import World

JOINT_STATE = "sensor_msgs/msg/JointState"
JOINT_FIELDS = ("position", "velocity", "effort")


def joints_by_public_name(robots: Sequence[Entity]) -> dict[str, str]:
    """The model's names, by those that robot_state_publisher and ros2_control use: without the frame prefix.

    Where two robots of one namespace would then share a name, the prefixes stay.
    """
    joints = [(joint.removeprefix(robot.frame_prefix), joint) for robot in robots for joint in robot.joints]
    return dict(joints) if len(dict(joints)) == len(joints) else {joint: joint for _, joint in joints}


class JointStates:
    def __init__(self, world: World, robots: Sequence[Entity]) -> None:
        names = joints_by_public_name(robots)
        joints = [world.names.joint(name) for name in names.values()]
        self._world, self._names = world, list(names)
        table = world.blueprint.joints
        self._positions, self._freedoms = table.position_column[joints], table.velocity_column[joints]
        # Topic-based hardware fails on a number for which it has no state interface, and passes over NaN.
        declared = {name: each.state_interfaces for name, each in hardware_joints(robots).items() if each.topics}
        self._is_undeclared = np.array(
            [[field not in declared.get(joint, JOINT_FIELDS) for joint in names.values()] for field in JOINT_FIELDS]
        )

    def encode(self, time_ns: int, stamp_ns: int, env: int = 0) -> bytes:
        """The effort is what the drives exerted in the last step."""
        qpos, qvel = self._world.motion.joints_at(time_ns)
        efforts = self._world.drive_efforts()
        values = np.array([qpos[env, self._positions], qvel[env, self._freedoms], efforts[env, self._freedoms]])
        values[self._is_undeclared] = np.nan
        fields = dict(zip(JOINT_FIELDS, values, strict=True))
        state = messages.build(JOINT_STATE, header=messages.header(stamp_ns, ""), name=self._names, **fields)
        return messages.serialize(state)
