"""ROS's part of a command line, read with no ROS."""

import itertools
import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from sensor_sim.base.errors import is_misspelling

_log = logging.getLogger(__name__)

ROS_KEYS = ("use_sim_time", "start_type_description_service")
"""The parameters that rclpy itself reads."""
# Another node's `defaults` or `object` is near one of these sections. It is a misspelling only with such a key in it.
_TELLTALE_KEYS = {"faults": ("sensor", "start", "end"), "objects": ("shape", "file")}
_START, _END = "--ros-args", "--"
_FILE_FLAG, _VALUE_FLAGS, _REMAP_FLAGS = "--params-file", ("-p", "--param"), ("-r", "--remap")


def split_arguments(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The program's own words, and ROS's. Those stand between any `--ros-args` and the next `--`, or the end."""
    own, for_ros, is_for_ros = list[str](), list[str](), False
    for word in words:
        if word == _START or (is_for_ros and word == _END):
            is_for_ros = word == _START
        else:
            (for_ros if is_for_ros else own).append(word)
    return own, [_START, *for_ros] if for_ros else []


def split_parameter_sources(ros_arguments: Sequence[str]) -> tuple[list[Path | str], list[str]]:
    """The parameter files and the rules of `-p` in their order, and the other arguments."""
    sources, others, words = list[Path | str](), list[str](), list(ros_arguments)
    while words:
        word = words.pop(0)
        if word in (_FILE_FLAG, *_VALUE_FLAGS) and words:
            sources.append(Path(words.pop(0)) if word == _FILE_FLAG else words.pop(0))
        else:
            others.append(word)
    return sources, others


class NodeNames:
    """What a node that calls itself `name` is called after remapping, and its topics. The first fitting rule counts."""

    def __init__(self, name: str, ros_arguments: Sequence[str]) -> None:
        rules = (word.partition(":=") for flag, word in itertools.pairwise(ros_arguments) if flag in _REMAP_FLAGS)
        self._rules = [(source.replace("rostopic://", ""), target) for source, _, target in rules]
        self.name = name
        self.name = next((target for source, target in self._own_rules() if source in ("__node", "__name")), name)
        self.namespace = next((target for source, target in self._own_rules() if source == "__ns"), "/")

    def resolve(self, topic: str) -> str:
        absolute = self._absolute(topic)
        targets = (target for source, target in self._own_rules() if self._absolute(source) == absolute)
        return self._absolute(next(targets, absolute))

    def _own_rules(self) -> list[tuple[str, str]]:
        """A rule that starts with `NODE:` is for that node alone."""
        return [(source.removeprefix(f"{self.name}:"), target) for source, target in self._rules]

    def _absolute(self, topic: str) -> str:
        parts = [topic] if topic.startswith("/") else [self.namespace, topic.replace("~", self.name)]
        return "/" + "/".join(filter(None, (part.strip("/") for part in parts)))


def without_foreign_keys(parameters: Mapping[str, Any], own_keys: Collection[str], source: object) -> dict[str, Any]:
    """Of dotted parameters that were given to every node, ours, and those so near ours that they are to be refused."""

    def is_misspelt(key: str) -> bool:
        held = {name.rpartition(".")[2] for name in parameters if name.startswith(f"{key}.") and name.count(".") == 2}
        return is_misspelling(
            key, (own for own in own_keys if own not in _TELLTALE_KEYS or held.intersection(_TELLTALE_KEYS[own]))
        )

    def foreign_part(name: str) -> str | None:
        key, *inner = name.split(".")
        if key == "qos_overrides" and inner[1:] and inner[1].startswith("subscription"):
            return ".".join([key, *inner[:2]])
        return None if key in ROS_KEYS or key in own_keys or is_misspelt(key) else key

    foreign = {name: part for name in parameters if (part := foreign_part(name)) is not None}
    if foreign:
        keys = ", ".join(map(repr, dict.fromkeys(foreign.values())))
        _log.warning("%s: ignored, as meant for another node: %s", source, keys)
    return {name: value for name, value in parameters.items() if name not in foreign}
