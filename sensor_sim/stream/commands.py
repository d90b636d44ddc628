"""Command messages, applied to the robots of one namespace and echoed as they were applied.

The messages may be rclpy's or the type store's, which have the same fields.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sensor_sim import messages
from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.model.entities import OBJECTS_NAMESPACE, Entity
from sensor_sim.simulation import Simulation
from sensor_sim.stream.hardware import LiveInterface, commanded, hardware_joints
from sensor_sim.stream.joints import JOINT_FIELDS, JOINT_STATE, joints_by_public_name
from sensor_sim.stream.topics import Topic, TopicTable, within

_TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
_TWIST = "geometry_msgs/msg/TwistStamped"
_FARTHEST_START_NS = 86_400 * 10**9  # Any later stamp is from the wall clock.


class Commands:
    """Each method applies a message from the next step on, or raises ConfigError and changes nothing."""

    def __init__(
        self,
        simulation: Simulation,
        robots: Sequence[Entity],
        table: TopicTable,
        echo: Callable[[Topic, bytes], None],
    ) -> None:
        self.robots, self.namespace = robots, robots[0].namespace
        self.driven = next((robot for robot in robots if robot.drive), None)
        """The robot that takes `cmd_vel`."""
        self._simulation, self._echo = simulation, echo
        self._joints = joints_by_public_name(robots)
        self.hardware = hardware_joints(robots)
        self._live = {joint: LiveInterface() for joint, each in self.hardware.items() if each.topics}
        types = {"joint_commands": JOINT_STATE, "joint_trajectory": _TRAJECTORY}
        types |= {"cmd_vel": _TWIST} if self.driven else {}
        self._echoes = {
            kind: table.add(within(self.namespace, f"applied/{name}"), kind) for name, kind in types.items()
        }

    def joints(self, command: Any, others: Sequence[Entity] = ()) -> None:
        """A JointState. A joint takes the first of position, velocity and effort that is given and is not NaN.

        A joint of topic-based hardware takes the one that changed last. It may also name the joints of `others`.
        """
        names = list(command.name)
        known = joints_by_public_name([*self.robots, *others]) | self._joints if others else self._joints
        if len(set(names)) < len(names):
            raise ConfigError(f"a joint is named twice in {names}")
        joints = [_joint(name, known) for name in names]
        given = {mode: self._values_by_joint(joints, mode, list(getattr(command, mode))) for mode in JOINT_FIELDS}
        targets: dict[str, dict[str, float]] = {mode: {} for mode in JOINT_FIELDS}
        live = {}
        for joint in joints:
            values = commanded({mode: given[mode][joint] for mode in JOINT_FIELDS if joint in given[mode]})
            if joint in self._live:
                live[joint] = self._live[joint].hearing(values)
            if mode := live[joint].mode if joint in live else next(iter(values), None):
                targets[mode][joint] = values[mode]
        self._simulation.command(position=targets["position"], velocity=targets["velocity"], effort=targets["effort"])
        self._live |= live
        columns = {mode: [targets[mode].get(joint, math.nan) for joint in joints] for mode in JOINT_FIELDS}
        self._applied(JOINT_STATE, None, name=names, **columns)

    def note_reset(self) -> None:
        """Topic-based hardware knows of no reset, and goes on sending what it sent before."""
        self._live = {joint: each.after_reset() for joint, each in self._live.items()}

    def twist(self, twist: Any) -> None:
        """A Twist, of which a drive takes the forward speed, the turn rate and, if it can, the speed to the left."""
        if self.driven is None:
            raise ConfigError("cmd_vel needs a robot with a `drive`")
        self._simulation.drive(twist.linear.x, twist.angular.z, self.driven.name, lateral=twist.linear.y)
        lateral = twist.linear.y if self.driven.drive and self.driven.drive.options.is_holonomic else 0
        linear, angular = messages.vector((twist.linear.x, lateral, 0)), messages.vector((0, 0, twist.angular.z))
        self._applied(_TWIST, twist=messages.build("geometry_msgs/msg/Twist", linear=linear, angular=angular))

    def trajectory(self, trajectory: Any) -> None:
        """A JointTrajectory, which starts at its stamp, or now if that is zero."""
        names, points = list(trajectory.joint_names), trajectory.points
        start_ns = trajectory_start_ns(trajectory, self._simulation.time_ns)
        fields = {
            field: [list(getattr(point, field)) for point in points]
            for field in ("positions", "velocities", "accelerations")
        }
        self._simulation.follow(
            [_joint(name, self._joints) for name in names or self._joints],
            [point.time_from_start.sec + point.time_from_start.nanosec / 1e9 for point in points],
            fields["positions"],
            fields["velocities"] if any(fields["velocities"]) else None,
            fields["accelerations"] if any(fields["accelerations"]) else None,
            start_ns=start_ns,
        )
        duration = messages.typestore().types["builtin_interfaces/msg/Duration"]
        echoed = [
            messages.build(
                f"{_TRAJECTORY}Point",
                time_from_start=duration(point.time_from_start.sec, point.time_from_start.nanosec),
                **{field: values[index] for field, values in fields.items()},
            )
            for index, point in enumerate(points)
        ]
        self._applied(_TRAJECTORY, start_ns, joint_names=names, points=echoed)

    def _values_by_joint(self, joints: list[str], mode: str, values: list[float]) -> dict[str, float]:
        """Topic-based ros2_control names every joint, but fills each array only for those with that interface."""
        owners = joints
        if len(values) != len(joints):
            owners = [
                each for each in joints if each in self.hardware and mode in self.hardware[each].command_interfaces
            ]
        if values and len(values) != len(owners):
            raise ConfigError(
                f"{len(values)} values of {mode} for {len(joints)} joints, of which the URDF's <ros2_control> gives"
                f" {len(owners)} that command interface"
            )
        return dict(zip(owners, values, strict=False))

    def _applied(self, type_name: str, start_ns: int | None = None, **fields: Any) -> None:
        header = messages.header(start_ns or self._simulation.time_ns, "")
        message = messages.build(type_name, header=header, **fields)
        self._echo(self._echoes[type_name], messages.serialize(message))


def trajectory_start_ns(trajectory: Any, now_ns: int) -> int:
    """A JointTrajectory's stamp, or now if that is zero."""
    stamp = trajectory.header.stamp
    start_ns = stamp.sec * 10**9 + stamp.nanosec or now_ns
    if not 0 <= start_ns <= now_ns + _FARTHEST_START_NS:
        raise ConfigError(
            f"a trajectory is stamped {start_ns / 1e9:.3f} s, but the simulated time is {now_ns / 1e9:.3f} s:"
            " give its sender use_sim_time, or leave the stamp zero"
        )
    return start_ns


def apply_robot_command(namespaces: Sequence[Commands], command: Any) -> None:
    """One of the commands in a request to step. It need not name its robot where the robots share one namespace.

    Such a request speaks for the whole world, so a command for the plain namespace may also name the objects' joints.
    """
    of_robots = [each for each in namespaces if any(entity.kind == "robot" for entity in each.robots)] or namespaces
    by_name = {entity.name: each for each in namespaces for entity in each.robots if entity.joints}
    if not command.robot and len(of_robots) == 1:
        chosen = of_robots[0]
    elif command.robot in by_name:
        chosen = by_name[command.robot]
    else:
        raise ConfigError(unknown_name("robot", command.robot, by_name))
    if command.joints.name:
        objects = [entity for each in namespaces if each.namespace == OBJECTS_NAMESPACE for entity in each.robots]
        chosen.joints(command.joints, () if chosen.namespace else objects)
    for twist in command.cmd_vel:
        chosen.twist(twist)


def _joint(name: str, known: Mapping[str, str]) -> str:
    if name not in known:
        raise ConfigError(unknown_name("joint", name, known))
    return known[name]
