"""Runs `ros2 bag play` so that a bag keeps its clock and its images, and starts once it has an audience."""

import logging
import shutil
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from rclpy.node import Node

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.process import run_child
from sensor_sim.recording.reading import bag_folder, bag_topics
from sensor_sim.ros.dds_profile import dds_profile
from sensor_sim.ros.session import ros_session

_log = logging.getLogger(__name__)

_POLL = 0.1  # s
_RVIZ_PATIENCE, _DISPLAY_PATIENCE = 60.0, 20.0  # These are seconds for rviz2's node, and then for its first display.
_BEFORE_ANY_DISPLAY = {"/clock", "/tf", "/tf_static", "/parameter_events"}  # rviz2 subscribes to these at its start.


def play(bag: Path, rate: float, delay: float, waits_for_rviz: bool, options: Sequence[str] = ()) -> int:
    """Returns the player's exit status."""
    topics = bag_topics(bag)
    if not shutil.which("ros2"):
        raise ConfigError("`ros2 bag play` is not installed or not sourced: it comes with a full ROS 2")
    command = ["ros2", "bag", "play", str(bag_folder(bag).absolute()), "--rate", str(rate)]
    if delay:  # The player refuses a delay of 0.
        command += ["--delay", str(delay)]
    if "/clock" not in topics and not any(option.startswith("--clock") for option in options):
        # The timer of a plain --clock lags behind the stamps, and runs on during the delay only to jump back.
        command.append("--clock-topics-all")
    if waits_for_rviz:
        _wait_for_rviz(topics - _BEFORE_ANY_DISPLAY)
    with dds_profile():
        return run_child([*command, *options])


def _wait_for_rviz(shown: Collection[str]) -> None:
    print("Waiting for rviz2 to open.", flush=True)
    with ros_session([]):
        node = Node("sensor_sim_play", start_parameter_services=False)

        def is_open() -> bool:
            return any(name.startswith("rviz") for name in node.get_node_names())

        def has_subscribed() -> bool:
            # The relay beside rviz2 has it read some topics under a hidden namespace.
            names = [name for name, _ in node.get_topic_names_and_types() if name.endswith(tuple(shown))]
            subscribers = (each for topic in names for each in node.get_subscriptions_info_by_topic(topic))
            return not shown or any(each.node_name.startswith("rviz") for each in subscribers)

        try:
            if not (_comes_true(is_open, _RVIZ_PATIENCE) and _comes_true(has_subscribed, _DISPLAY_PATIENCE)):
                _log.warning("rviz2 has not subscribed to any of the bag's topics, so the bag plays without it")
        finally:
            node.destroy_node()


def _comes_true(condition: Callable[[], bool], patience: float) -> bool:
    deadline = time.monotonic() + patience
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL)
    return True
