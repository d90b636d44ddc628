"""What the node logs so that a wrong run is noticed: how it starts, what it refuses, and a second clock."""

import time
from collections.abc import Sequence
from pathlib import Path

from rclpy.node import Node

from sensor_sim.config.schema import Config

_REPEAT_PERIOD = 1.0  # s
_GRAPH_POLL = 1.0  # s
_MOST_SENSORS_NAMED = 20


def log_start(node: Node, files: Sequence[Path], config: Config) -> None:
    names = list(config.sensors)
    sensors = ", ".join(names[:_MOST_SENSORS_NAMED]) or "none"
    if len(names) > _MOST_SENSORS_NAMED:
        sensors += f" and {len(names) - _MOST_SENSORS_NAMED} more"
    source = ", ".join(str(file.absolute()) for file in files) or "its ROS parameters"
    node.get_logger().info(f"running {source} with seed {config.seed}; sensors: {sensors}")


def warn_of_other_clocks(node: Node, topic: str) -> None:
    """Whenever the clock's topic gains a publisher beside this node's own."""
    known = 1

    def look() -> None:
        nonlocal known
        if (count := node.count_publishers(topic)) > known:
            publishers = node.get_publishers_info_by_topic(topic)
            names = sorted(f"{each.node_namespace.rstrip('/')}/{each.node_name}" for each in publishers)
            node.get_logger().warning(
                f"{topic} has {count} publishers ({', '.join(names)}), so time will jump for its subscribers:"
                " stop the other simulator or bag player, or give it another ROS_DOMAIN_ID"
            )
        known = max(count, 1)

    node.create_timer(_GRAPH_POLL, look)


class RefusalLog:
    """Each reason is logged at once. Its repeats, which a controller can send at 1 kHz, are counted for a second."""

    def __init__(self, node: Node) -> None:
        self._logger = node.get_logger()
        self._recent: dict[str, tuple[float, int]] = {}
        """By reason: when it was last logged, and how often it has been given since."""

    def add(self, reason: str) -> None:
        if reason not in self._recent:
            self._logger.warning(f"refused: {reason}")
        logged_at, repeats = self._recent.get(reason, (time.monotonic(), -1))
        self._recent[reason] = logged_at, repeats + 1

    def log_repeats(self, is_last: bool = False) -> None:
        """Those whose second is over or, for the last time, all."""
        while self._recent:
            reason, (logged_at, repeats) = next(iter(self._recent.items()))
            if not is_last and time.monotonic() - logged_at < _REPEAT_PERIOD:
                return
            del self._recent[reason]
            if repeats:
                self._logger.warning(f"refused {repeats} more: {reason}")
                self._recent[reason] = time.monotonic(), 0
