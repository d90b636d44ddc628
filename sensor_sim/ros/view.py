"""The node's run, shown in a browser."""

from collections.abc import Mapping
from typing import Any

from rclpy.parameter import Parameter

from sensor_sim.base.errors import ConfigError
from sensor_sim.ros.runner import Runner
from sensor_sim.viewing.browser.live.feed import LiveFeed
from sensor_sim.viewing.browser.page import BrowserPage


def show_in_browser(runner: Runner, page: BrowserPage) -> None:
    def set_parameters(changes: Mapping[str, Any]) -> None:
        """As the node's parameters, so that `ros2 param get` stays true."""
        parameters = [Parameter(name, value=value) for name, value in changes.items()]
        if not (result := runner.node.set_parameters_atomically(parameters)).successful:
            raise ConfigError(result.reason)

    runner.feed = LiveFeed(runner, set_parameters)
    page.show(runner.feed)
