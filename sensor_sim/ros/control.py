"""The command topics."""

import functools
from typing import Any

import scipy.interpolate  # noqa: F401 - else the first trajectory would load it, and stop the clock meanwhile
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from sensor_sim.base.errors import ConfigError
from sensor_sim.ros.runner import Runner
from sensor_sim.ros.session import matching_reliability, message_class
from sensor_sim.stream.commands import Commands
from sensor_sim.stream.topics import within

_DEPTH = 10
_GRAPH_POLL = 0.2  # s
_TWIST_TYPES = {"geometry_msgs/msg/Twist": Twist, "geometry_msgs/msg/TwistStamped": TwistStamped}


def subscribe_to_commands(node: Node, runner: Runner) -> None:
    for commands in runner.stream.commands:
        for name, message_type, apply in (
            ("joint_commands", JointState, commands.joints),
            ("joint_trajectory", JointTrajectory, commands.trajectory),
        ):
            topic = _free_for(node, runner, within(commands.namespace, name), message_type)
            node.create_subscription(message_type, topic, functools.partial(_hand_over, runner, apply), _DEPTH)
        if commands.driven and commands.driven.drive:
            topic = _free_for(node, runner, within(commands.namespace, commands.driven.drive.topic), Twist)
            _VelocitySubscriber(node, runner, commands, topic)


def _free_for(node: Node, runner: Runner, name: str, message_type: type) -> str:
    """The name, unless the node publishes another type under it."""
    resolved = node.resolve_topic_name(name)
    for topic in runner.stream.topics:
        if topic.name == resolved and message_class(topic.type) is not message_type:
            raise ConfigError(f"{topic.name} takes a robot's commands: rename the sensor's topic with `topics`")
    return name


def _hand_over(runner: Runner, apply: Any, message: Any) -> None:
    runner.requests.tell(functools.partial(apply, message))


class _VelocitySubscriber:
    """Takes Twist or TwistStamped. A node can have only one type on a topic, so it follows the publishers'."""

    def __init__(self, node: Node, runner: Runner, commands: Commands, topic: str) -> None:
        self._node, self._runner, self._commands, self._topic = node, runner, commands, topic
        self._subscribe(Twist, ReliabilityPolicy.RELIABLE)
        node.create_timer(_GRAPH_POLL, self._follow_publishers)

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
