"""The world of a bag: with its textures from the files that the bag names, or else from the bag's own markers."""

import functools
import json
import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sensor_sim.base.errors import ConfigError, SimulationError
from sensor_sim.base.yaml_text import parse_yaml
from sensor_sim.config.schema import config_from_parameters
from sensor_sim.messages import Message
from sensor_sim.simulation import Simulation
from sensor_sim.viewing.browser.poses import WORLD, PoseTree
from sensor_sim.viewing.browser.world.from_markers import shapes_of_markers
from sensor_sim.viewing.browser.world.from_model import look_of_world
from sensor_sim.viewing.browser.world.look import WorldLook

_log = logging.getLogger(__name__)

# Sensors are not among these, so a bag cannot have a plug-in imported.
_KEYS_OF_WORLD = ("base_directory", "world", "robots", "objects", "robot_description")


class BagWorld(NamedTuple):
    look: WorldLook
    warnings: tuple[str, ...] = ()
    prefixes: Mapping[str, str] = {}
    """The robots' frame prefixes, by their namespaces."""


def world_from_files(config: str) -> BagWorld | str:
    """From the text of `~/config`. If that cannot be done, the reason."""
    try:
        parameters = parse_yaml(config)["/**"]["ros__parameters"]
        links = sorted(sensor["link"] for sensor in parameters.get("sensors", {}).values())
        chosen = json.dumps({key: parameters[key] for key in _KEYS_OF_WORLD if key in parameters})
    except (ConfigError, AttributeError, KeyError, TypeError):
        return "the bag's configuration is not that of sensor_sim"
    return _load(chosen, tuple(links))


@functools.lru_cache(4)
def _load(parameters: str, sensor_links: Sequence[str]) -> BagWorld | str:
    values: dict[str, Any] = json.loads(parameters)
    try:
        with Simulation(config_from_parameters(values).model_copy(update={"sensors": {}})) as simulation:
            world, names = simulation.world, simulation.world.names
            carriers = {names.robots[names.body(link)] for link in sensor_links}
            prefixes = {robot.namespace: robot.frame_prefix for robot in world.robots.values()}
            return BagWorld(look_of_world(world, 0, carriers), (), prefixes)
    except (ConfigError, SimulationError) as error:
        _log.warning("the world is drawn from the bag alone, with no textures, since: %s", error)
        return str(error)


def world_from_markers(scene: Message | None, frames: PoseTree, reason: str | None) -> BagWorld:
    """`frames` has the bag's TF messages from about the time of the scene."""
    shapes, left_out = shapes_of_markers(scene.markers if scene else (), frames)
    warnings = [f"The world is drawn from the bag alone, with no textures, since {reason}"] if reason else []
    warnings += [f"{left_out} of the scene's markers cannot be drawn."] if left_out else []
    # The top links are those that hang from the world or from a frame such as `odom`. A robot's has most below it.
    lines = [frames.ancestors(frame) for frame in frames.frames]
    tops = [line[-2] for line in lines if frames.carrier(line[-2])[0] != WORLD]
    subjects = sorted(dict.fromkeys(tops), key=lambda top: -tops.count(top))
    return BagWorld(WorldLook(lambda: shapes, subjects), tuple(warnings))
