"""Starting and ending rclpy, and what both nodes need of it."""

import array
import contextlib
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

import rclpy
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.ros_arguments import ROS_KEYS
from sensor_sim.ros.dds_profile import dds_profile
from sensor_sim.ros.rclpy_internals import undeclared_overrides


@contextlib.contextmanager
def ros_session(arguments: Sequence[str]) -> Iterator[None]:
    """Initialise rclpy with a command line's `--ros-args`. Signals stay ours, so nothing publishes after shutdown."""
    with dds_profile():
        try:
            rclpy.init(args=list(arguments), signal_handler_options=SignalHandlerOptions.NO)
        except RuntimeError as error:
            raise ConfigError(f"ROS refuses the arguments: {str(error).partition(', at ')[0]}") from None
        try:
            yield
        finally:
            rclpy.shutdown()


def message_class(type_name: str) -> Any:
    """The generated class of a type such as `sensor_msgs/msg/Imu`."""
    package, _, name = type_name.replace("/msg/", "/").partition("/")
    try:
        return getattr(import_module(f"{package}.msg"), name)
    except (ImportError, AttributeError):
        raise ConfigError(f"the message type {type_name} is not installed: build and source its package") from None


def matching_reliability(publishers: Sequence[Any]) -> Any:
    """The most reliable policy with which a subscriber hears all of these publishers."""
    is_reliable = all(info.qos_profile.reliability == ReliabilityPolicy.RELIABLE for info in publishers)
    return ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT


def parameter_overrides(node: Node) -> dict[str, Any]:
    """The parameters given to the node on its command line, by dotted name, without those that rclpy reads."""
    overrides = undeclared_overrides(node)
    return {name: plain_value(parameter) for name, parameter in overrides.items() if name not in ROS_KEYS}


def plain_value(parameter: Parameter) -> Any:
    return parameter.value.tolist() if isinstance(parameter.value, array.array) else parameter.value
