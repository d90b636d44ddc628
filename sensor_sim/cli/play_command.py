"""`sensor_sim play`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from sensor_sim.base.errors import ConfigError

_LONGEST_DELAY = 86_400  # s


def play_command(
    bag: Annotated[Path, typer.Argument(help="The bag's folder.")],
    options: Annotated[list[str] | None, typer.Argument(help="After --, further options of ros2 bag play.")] = None,
    rate: Annotated[float, typer.Option(help="Simulated seconds per second.")] = 1.0,
    delay: Annotated[float, typer.Option(help="Seconds for subscribers to connect in, before the bag starts.")] = 1.0,
    wait_for_rviz: Annotated[bool, typer.Option(help="Start only once rviz2 has subscribed.")] = False,
) -> None:
    """Play a bag with ros2 bag play, on its own clock and with room for its images."""
    if not 0 < rate < float("inf"):
        raise ConfigError(f"--rate is {rate}: give a number above 0")
    if not 0 <= delay <= _LONGEST_DELAY:
        raise ConfigError(f"--delay is {delay}: give seconds, from 0 to {_LONGEST_DELAY}")
    if not find_spec("rclpy"):
        raise ConfigError("playing a bag needs a full ROS 2: source it")
    from sensor_sim.ros.player import play

    raise typer.Exit(play(bag.expanduser(), rate, delay, wait_for_rviz, options or ()))
