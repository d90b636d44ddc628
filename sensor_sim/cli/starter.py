"""A commented parameter file to start from, made for one robot."""

import logging
import os
import re
import sys
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import yaml

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.options import validate
from sensor_sim.cli.starter_drive import starter_drive, warnings_muted
from sensor_sim.loading.free_space import free_place
from sensor_sim.loading.robot_plan import plan_robots, ros_word
from sensor_sim.loading.sdf import is_sdf, read_world
from sensor_sim.loading.sdf.scopes import free_name
from sensor_sim.loading.urdf.description import is_description
from sensor_sim.model.blueprint import JointKind
from sensor_sim.model.entities import Entity
from sensor_sim.model.options import SHIPPED_WORLDS, RobotOptions, WorldOptions
from sensor_sim.simulation import Simulation
from sensor_sim.world import World

_log = logging.getLogger(__name__)

_CLEARANCE = 0.15  # m between a robot and the things around its start
_CLEAR_RADIUS = 0.9  # The room's floor is free this many metres around its origin.
_LINK_WORDS = {"imu": "imu", "lidar": "lidar|laser|scan|velodyne", "camera": "camera|cam_|rgbd|realsense"}


def starter_file(urdf: Path, arguments: Mapping[str, str], folder: Path, scenery: Mapping[str, Any]) -> str:
    """The text of a parameter file that is to be saved in `folder`. Refuses a robot or world that does not load.

    `scenery` has the keys of `world`.
    """
    if urdf.is_file() and not (is_description(urdf) or is_sdf(urdf)):
        raise ConfigError(f"{urdf} is no URDF or xacro file, nor SDF. An MJCF model needs only `world: {{file: ...}}`")
    name = ros_word(urdf.name.partition(".")[0])
    world_options = validate(WorldOptions, scenery, "world")
    if is_description(world_options.file):
        raise ConfigError(f"--world is the URDF {world_options.file}: leave it out, and add that file under `robots`")
    if is_sdf(world_options.file):
        name = free_name(name, {model.name for model in read_world(world_options).models})
    keys, search = {"file": urdf, "arguments": arguments}, {key: scenery[key] for key in scenery if key != "file"}
    with Simulation.from_parameters({"world": search, "robots": {name: keys}}) as simulation:
        world, robot = simulation.world, simulation.world.robots[name]
        geoms = world.blueprint.geoms
        is_own = np.isin(geoms.body, robot.bodies)
        reach = np.linalg.norm(geoms.rest_positions[is_own, :2], axis=1) + geoms.radius[is_own]
        links = [world.names.links[body] for body in robot.bodies]
        imported = {name: str(options.type) for name, options in simulation.config.sensors.items()}
        guess = starter_drive(simulation, name, keys, search)
        values: dict[str, Any] = {
            "name": name,
            "file": _relative(urdf, folder),
            "model_paths": [_relative(path, folder) for path in world_options.model_paths],
            "skip_missing": world_options.skip_missing,
            "arguments": arguments,
            "world": "room" if reach.max(initial=0) < _CLEAR_RADIUS else "ground",
            "start": None,
            "floats": _floats(world, robot),
            "drive": robot.drive,
            "wheels": guess.keys,
            "doubt": guess.doubt,
            "links": links,
            "joints": robot.joints,
            "servos": _servo_joints(world, robot),
            "imported": imported,
            "offers": _offers(links, imported),
        }
    if "file" in scenery:
        is_shipped = scenery["file"] in SHIPPED_WORLDS or scenery["file"].startswith("package://")
        values["world"] = scenery["file"] if is_shipped else _relative(world_options.file, folder)
        values["start"] = _start(
            name, keys | ({"drive": values["wheels"]} if values["wheels"] else {}), search, world_options
        )
    templates = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined)
    templates.filters |= {"yaml": _one_line, "comment": _comment}
    return templates.from_string(Path(__file__).with_name("starter.yaml.jinja").read_text("utf-8")).render(values)


def _relative(path: Path, folder: Path) -> str:
    relative = os.path.relpath(path.parent.resolve() / path.name, folder.resolve())
    return f"./{relative}" if relative in SHIPPED_WORLDS else relative


def _start(name: str, keys: dict[str, Any], search: dict[str, Any], world: WorldOptions) -> list[float] | None:
    """The `xyz` at which the robot stands in free space. `search` has the keys of `world` that find its files."""
    with warnings_muted(), Simulation.from_parameters({"world": search, "robots": {name: keys}}) as simulation:
        robot, geoms = simulation.world.robots[name], simulation.world.blueprint.geoms
        is_own = np.isin(geoms.body, robot.bodies)
        centers, radii = geoms.rest_positions[is_own], geoms.radius[is_own]
        floats = _floats(simulation.world, robot)
        root_height = float(simulation.world.link_state(simulation.world.names.links[robot.root])[0, 2])
    reach = (np.linalg.norm(centers[:, :2], axis=1) + radii).max(initial=0)
    place = free_place(world, reach + _CLEARANCE, (centers[:, 2] + radii).max(initial=_CLEARANCE))
    if place is None:
        _log.warning("%s has no level, free floor that the robot fits on: set robots.%s.xyz", world.file, name)
        return None
    # An SDF model's `xyz` is that of its own frame, which need not be its root link's.
    [at_origin] = plan_robots(WorldOptions(**search), {name: RobotOptions(**keys, xyz=(0, 0, 0))})
    lift = root_height - (at_origin.options.xyz or (0, 0, 0))[2] if floats else 0.0
    return [round(value, 3) + 0.0 for value in (*place[:2], place[2] + lift)]


def _floats(world: World, robot: Entity) -> bool:
    joints = world.blueprint.joints
    return bool((joints.kind[joints.body == robot.root] == JointKind.FREE).any())


def _servo_joints(world: World, robot: Entity) -> list[str]:
    return [name for name in robot.joints if world.blueprint.joints.is_actuated[world.names.joint(name)]]


def _offers(links: list[str], imported: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """For each common type that the URDF brings none of: a free name, a link, and whether to switch it on."""
    offers = {}
    for kind, words in _LINK_WORDS.items():
        if kind not in imported.values():
            named = [link for link in links if re.search(words, link, re.IGNORECASE) and "optical" not in link.lower()]
            name = kind
            while name in imported or name in links or f"{name}_optical" in links:
                name += "_sensor"
            offers[kind] = {"name": name, "link": (named or links)[0], "is_on": bool(named) or kind == "imu"}
    return offers


def _one_line(value: str | list[str]) -> str:
    """As YAML, in quotes unless it is a plain word or path."""
    if isinstance(value, list):
        return f"[{', '.join(map(_one_line, value))}]"
    if re.fullmatch(r"(\.\./)*[A-Za-z_][\w./-]+", value) and yaml.safe_load(value) == value:
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=sys.maxsize).strip()


def _comment(text: str, indent: int) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    margin = " " * indent + "# "
    return textwrap.fill(printable, 116, initial_indent=margin, subsequent_indent=margin + "  ", break_on_hyphens=False)
