"""The node's run, shown in a browser."""

from collections.abc import Callable, Mapping
from typing import Any

from rclpy.parameter import Parameter

from sensor_sim.ros.runner import Runner
from sensor_sim.viewing.browser.live.feed import LiveFeed
from sensor_sim.viewing.browser.page import BrowserPage


def show_in_browser(runner: Runner, page: BrowserPage) -> None:
    node = runner.node

    def set_parameters(changes: Mapping[str, Any], refuse: Callable[[str], None]) -> bool:
        """As the node's parameters, so that `ros2 param get` stays true. A spawned sensor has none."""

        def set_all() -> None:
            result = node.set_parameters_atomically([Parameter(name, value=value) for name, value in changes.items()])
            if not result.successful:
                refuse(result.reason)

        if are_declared := all(map(node.has_parameter, changes)):
            node.executor.create_task(set_all)  # Only that thread may wait for this one, as setting them does.
        return are_declared

    runner.feed = LiveFeed(runner, set_parameters)
    page.show(runner.feed)
