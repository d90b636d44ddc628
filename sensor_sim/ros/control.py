"""What the robots listen to: the command topics, and the actions of their controllers."""

import functools
from typing import Any

import scipy.interpolate  # noqa: F401 - else the first trajectory would load it, and stop the clock meanwhile
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from sensor_sim.base.errors import ConfigError
from sensor_sim.ros.actions import RobotActions
from sensor_sim.ros.executor_thread import on_executor
from sensor_sim.ros.runner import Runner
from sensor_sim.ros.session import matching_reliability, message_class
from sensor_sim.stream.commands import Commands
from sensor_sim.stream.topics import within

_DEPTH = 10
_GRAPH_POLL = 0.2  # s
_TWIST_TYPES = {"geometry_msgs/msg/Twist": Twist, "geometry_msgs/msg/TwistStamped": TwistStamped}


class RobotInputs:
    """The command topics and action servers of every robot. They come and go with the robots."""

    def __init__(self, node: Node, runner: Runner) -> None:
        self._node, self._runner = node, runner
        self._open: dict[Commands, tuple[_CommandTopics, RobotActions]] = {}
        self._followed: list[Commands] | None = None
        self._check_topics()
        self._follow()
        runner.simulation.world_hooks.append(self._check_topics)
        runner.watchers.insert(0, self._follow)

    def _check_topics(self) -> None:
        """Refuse a world in which the node would publish another type on a topic that takes commands."""
        stream = self._runner.stream
        published = {topic.name: topic.type for topic in stream.topics}
        for commands in stream.commands:
            for name, message_type in _topic_types(commands).items():
                resolved = self._node.resolve_topic_name(name)
                if resolved in published and message_class(published[resolved]) is not message_type:
                    raise ConfigError(f"{resolved} takes a robot's commands: rename the sensor's topic with `topics`")

    def _follow(self) -> None:
        if (present := self._runner.stream.commands) is self._followed:
            return
        node, runner, self._followed = self._node, self._runner, present
        for commands in [each for each in self._open if each not in present]:
            for part in self._open.pop(commands):
                part.close()
        for commands in present:
            if commands not in self._open:
                self._open[commands] = _CommandTopics(node, runner, commands), RobotActions(node, runner, commands)

    def shut_down(self) -> None:
        for _, actions in self._open.values():
            actions.shut_down()


def _topic_types(commands: Commands) -> dict[str, type]:
    """Those of joint commands, of trajectories and, if there is a drive, of velocities."""
    types = {"joint_commands": JointState, "joint_trajectory": JointTrajectory}
    if commands.driven and commands.driven.drive:
        types[commands.driven.drive.topic] = Twist
    return {within(commands.namespace, name): message_type for name, message_type in types.items()}


class _CommandTopics:
    def __init__(self, node: Node, runner: Runner, commands: Commands) -> None:
        self._node = node
        joints, trajectory, *velocity = _topic_types(commands)
        self._subscriptions = [
            node.create_subscription(message_type, topic, functools.partial(_hand_over, runner, apply), _DEPTH)
            for topic, message_type, apply in (
                (joints, JointState, commands.joints),
                (trajectory, JointTrajectory, commands.trajectory),
            )
        ]
        self._velocities = [_VelocitySubscriber(node, runner, commands, topic) for topic in velocity]

    def close(self) -> None:
        for subscription in self._subscriptions:
            on_executor(self._node, self._node.destroy_subscription, subscription)
        for subscriber in self._velocities:
            on_executor(self._node, subscriber.destroy)


def _hand_over(runner: Runner, apply: Any, message: Any) -> None:
    runner.requests.tell(functools.partial(apply, message))


class _VelocitySubscriber:
    """Takes Twist or TwistStamped. A node can have only one type on a topic, so it follows the publishers'."""

    def __init__(self, node: Node, runner: Runner, commands: Commands, topic: str) -> None:
        self._node, self._runner, self._commands, self._topic = node, runner, commands, topic
        self._subscribe(Twist, ReliabilityPolicy.RELIABLE)
        self._timer = node.create_timer(_GRAPH_POLL, self._follow_publishers)

    def destroy(self) -> None:
        self._node.destroy_timer(self._timer)
        self._node.destroy_subscription(self._subscription)

    def _subscribe(self, message_type: Any, reliability: Any) -> None:
        self._kind = (message_type, reliability)
        qos = QoSProfile(depth=_DEPTH, reliability=reliability)
        self._subscription = self._node.create_subscription(message_type, self._topic, self._receive, qos)

    def _follow_publishers(self) -> None:
        publishers = self._node.get_publishers_info_by_topic(self._subscription.topic_name)
        types = [_TWIST_TYPES[info.topic_type] for info in publishers if info.topic_type in _TWIST_TYPES]
        if not types:
            return
        if len(set(types)) > 1:
            text = f"{self._subscription.topic_name} has both Twist and TwistStamped publishers: only one kind is heard"
            self._node.get_logger().warning(text, throttle_duration_sec=10.0)
        kind = (self._kind[0] if self._kind[0] in types else types[0], matching_reliability(publishers))
        if kind != self._kind:
            self._node.destroy_subscription(self._subscription)
            self._subscribe(*kind)

    def _receive(self, message: Any) -> None:
        _hand_over(self._runner, self._commands.twist, message.twist if isinstance(message, TwistStamped) else message)
