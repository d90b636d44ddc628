"""Spawning from a file or a text, as `simulation_interfaces` asks for it: with no word of whether that is a robot."""

import itertools
import os
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.options import paths_relative_to, validate
from sensor_sim.base.xml_files import parse_xml, top_tag
from sensor_sim.compute.arrays import Pose
from sensor_sim.compute.spatial import POSE_SIZE, compose
from sensor_sim.loading.mjcf import read_mjcf
from sensor_sim.loading.robot_plan import ros_word
from sensor_sim.loading.sdf import is_robot, is_sdf, read_model
from sensor_sim.loading.sdf.values import roll_pitch_yaw
from sensor_sim.loading.urdf.description import is_description, parse_description, read_description
from sensor_sim.model.object_options import MESH_SUFFIXES, MODEL_SCHEMES, ObjectOptions
from sensor_sim.model.options import RobotOptions
from sensor_sim.simulation import Simulation
from sensor_sim.spawning.roster import is_entity_name

FORMATS = ("sdf", "urdf", "xacro", "mjcf", *(suffix[1:] for suffix in MESH_SUFFIXES))
_SUFFIXES = {"robot": ".urdf", "sdf": ".sdf", "mujoco": ".xml"}


class StandardRefusalError(ConfigError):
    """`code` is the name of the result code that the standard has for it."""

    def __init__(self, code: str, reason: object) -> None:
        super().__init__(str(reason))
        self.code = code


class SpawnOrder(NamedTuple):
    name: str
    allows_renaming: bool
    uri: str
    text: str
    namespace: str
    frame: str
    pose: Pose


class _Resource(NamedTuple):
    file: str
    name: str
    is_robot: bool
    is_mjcf: bool = False


class ResourceSpawner:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._numbers = itertools.count()

    def spawn(self, order: SpawnOrder) -> str:
        """Returns the entity's name."""
        source = self._source(order)
        name, pose = self._free_name(order.name or source.name, order.allows_renaming), self._in_world(order)
        options: dict[str, object] = {"file": source.file, "xyz": pose[:3].tolist(), "rpy": roll_pitch_yaw(pose)}
        if source.is_robot:
            if pose[2] == 0 and not source.is_mjcf:  # That is the default, at which most robots would be in the floor.
                options["on_floor"] = True
            self._simulation.spawn_robot(name, options | self._robot_names(order.namespace))
        else:
            self._simulation.spawn(name, options)
        return name

    def spawnables(self) -> list[str]:
        """The addresses of the Gazebo models in `world.model_paths`."""
        folders = self._simulation.config.world.model_paths
        return sorted({f"model://{file.parent.name}" for folder in folders for file in folder.glob("*/model.config")})

    def _source(self, order: SpawnOrder) -> _Resource:
        if not (order.uri or order.text):
            raise StandardRefusalError("NO_RESOURCE", "give a uri or a resource_string")
        try:
            with paths_relative_to(self._simulation.config.base_directory):
                file = validate(ObjectOptions, {"file": order.uri or self._saved(order.text)}).file
            return self._looked_into(str(file))
        except StandardRefusalError:
            raise
        except ConfigError as error:
            raise StandardRefusalError("RESOURCE_PARSE_ERROR", error) from None

    def _saved(self, text: str) -> str:
        suffix = _suffix_for(parse_xml(text.strip()).tag)
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="sensor_sim_")
        path = Path(self._folder.name, f"resource_{next(self._numbers)}{suffix}")
        path.write_text(text.strip(), encoding="utf-8")
        return str(path)

    def _looked_into(self, file: str) -> _Resource:
        """A robot is what has sensors, plug-ins, actuators or a URDF's moving joints."""
        path, config = Path(file), self._simulation.config
        if path.suffix.lower() in MESH_SUFFIXES:
            return _Resource(file, path.stem, False)
        if file.startswith(MODEL_SCHEMES) or os.path.isdir(file) or is_sdf(path):
            document = read_model(file, config.world, config.base_directory)
            model, own_file = document.models[0], document.files.source(document.files.tops[0]).path
            return _Resource(str(own_file), model.name, True) if is_robot(model) else _Resource(file, model.name, False)
        if is_description(path):
            urdf = parse_description(read_description(path, {}))
            has_devices = any(
                urdf.find(each) is not None for each in ("gazebo/sensor", "gazebo/plugin", "ros2_control")
            )
            moves = any(joint.get("type") != "fixed" for joint in urdf.iterfind("joint"))
            return _Resource(file, urdf.get("name", ""), has_devices or moves)
        _suffix_for(top_tag(path))
        return _Resource(file, path.stem, bool(read_mjcf(path).actuators), is_mjcf=True)

    def _free_name(self, name: str, allows_renaming: bool) -> str:
        world = self._simulation.world
        if not is_entity_name(name):
            if not allows_renaming:
                raise StandardRefusalError("NAME_INVALID", f"{name!r} cannot name an entity")
            name = ros_word(name)
        taken = {*world.entities, *world.names.links}
        if name in taken and not allows_renaming:
            raise StandardRefusalError("NAME_NOT_UNIQUE", f"there is already an entity or a link {name!r}")
        stem = re.sub(r"_\d+$", "", name)
        choices = itertools.chain([name], (f"{stem}_{number}" for number in itertools.count(2)))
        return next(each for each in choices if each not in taken)

    def _in_world(self, order: SpawnOrder) -> Pose:
        length = np.linalg.norm(order.pose[3:])
        if not (np.isfinite(order.pose).all() and length > 0):
            raise StandardRefusalError("INVALID_POSE", "the pose must be finite, with a quaternion that is not zero")
        try:
            frame = self._simulation.world.link_state(order.frame or "world")[0, :POSE_SIZE]
        except ConfigError as error:
            raise StandardRefusalError("INVALID_POSE", f"frame_id: {error}") from None
        return compose(frame, np.r_[order.pose[:3], order.pose[3:] / length])

    def _robot_names(self, namespace: str) -> dict[str, str]:
        """With no namespace, the world's only robot gets the plain topics and frames, as it would in Gazebo."""
        if namespace:
            try:
                validate(RobotOptions, {"namespace": namespace})
            except ConfigError as error:
                raise StandardRefusalError("NAMESPACE_INVALID", error) from None
            return {"namespace": namespace}
        is_alone = all(entity.kind != "robot" for entity in self._simulation.world.entities.values())
        return {"namespace": "", "frame_prefix": ""} if is_alone else {}

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()


def _suffix_for(tag: str) -> str:
    if tag not in _SUFFIXES:
        raise StandardRefusalError("UNSUPPORTED_FORMAT", f"the resource is none of {', '.join(FORMATS)}")
    return _SUFFIXES[tag]
