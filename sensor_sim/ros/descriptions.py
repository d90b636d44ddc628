"""Robots whose URDF comes from robot_state_publisher's topic."""

import functools
from collections.abc import Mapping
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from std_msgs.msg import String

from sensor_sim.config.schema import Config, config_from_parameters
from sensor_sim.loading.robot_plan import NoModelError
from sensor_sim.ros.publishers import qos_profile
from sensor_sim.stream.topics import LATCHED, within

_LONGEST_SPIN = 0.2  # s; a stop signal is noticed between spins
_BETWEEN_REMINDERS = 10.0  # s


def config_with_descriptions(node: Node, parameters: Mapping[str, Any]) -> Config:
    """From dotted names. A robot that names no model takes the first `robot_description` in its namespace.

    The text becomes a setting, so that `~/config` repeats the run with no such topic.
    """
    try:
        return config_from_parameters(parameters)
    except NoModelError as error:
        topics = {name: within(namespace, "robot_description") for name, namespace in error.namespaces.items()}
    texts = {f"robots.{name}.description": text for name, text in _first_texts(node, topics).items()}
    return config_from_parameters({**parameters, **texts})


def _first_texts(node: Node, topics: Mapping[str, str]) -> dict[str, str]:
    """Waits for a message on each robot's topic."""
    received: dict[str, String] = {}
    subscriptions = {
        name: node.create_subscription(
            String, topic, functools.partial(received.setdefault, name), qos_profile(LATCHED)
        )
        for name, topic in topics.items()
    }
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        while missing := [name for name in topics if name not in received]:
            reasons = (f"{subscriptions[name].topic_name}, since robots.{name} has no file" for name in missing)
            text = f"waiting for a URDF on {', and on '.join(reasons)}"
            node.get_logger().info(text, throttle_duration_sec=_BETWEEN_REMINDERS)
            executor.spin_once(_LONGEST_SPIN)
    finally:
        executor.remove_node(node)
        executor.shutdown()
        for subscription in subscriptions.values():
            node.destroy_subscription(subscription)
    return {name: received[name].data for name in topics}
