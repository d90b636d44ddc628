"""The node's parameters, gathered from its files and its ROS arguments."""

import contextlib
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rclpy.node import Node

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.yaml_text import is_kept_as_text
from sensor_sim.config import read_parameters
from sensor_sim.ros.session import parameter_overrides


class GivenParameters:
    def __init__(self, files: Sequence[Path], ros_arguments: Sequence[str]) -> None:
        self._plain_files = files
        self.ros_arguments = ros_arguments
        """What to start ROS with."""
        given_to_ros = [Path(path) for flag, path in itertools.pairwise(ros_arguments) if flag == "--params-file"]
        self.files = [*files, *given_to_ros]
        """All parameter files, by either route."""

    def gather(self, node: Node) -> dict[str, Any]:
        """By dotted name. Parameters among the ROS arguments override the files'."""
        parameters = read_parameters(self._plain_files, node.get_name(), node.get_namespace()) | self._overrides(node)
        if not parameters:
            raise ConfigError(f"{node.get_name()} got no parameters: give a file with a `/**` section")
        return parameters

    def _overrides(self, node: Node) -> dict[str, Any]:
        """The parameters among the ROS arguments. ROS turns xacro arguments into numbers, so those are read again."""
        overrides, as_typed = parameter_overrides(node), dict[str, Any]()
        converted = [name for name, value in overrides.items() if is_kept_as_text(name) and not isinstance(value, str)]
        for flag, word in itertools.pairwise(self.ros_arguments if converted else ()):
            if flag in ("-p", "--param"):
                name, _, text = word.partition(":=")
                as_typed[name.rpartition(":")[2]] = text
            elif flag == "--params-file":
                with contextlib.suppress(ConfigError):  # ROS's launch writes tags that only ROS's parser takes.
                    as_typed |= read_parameters(word, node.get_name(), node.get_namespace())
        return overrides | {name: as_typed[name] for name in converted if name in as_typed}
