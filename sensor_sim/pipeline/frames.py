"""A sensor's TF frames. It shares a link's frame for as long as it is there, and has one of its own elsewhere."""

import logging
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.arrays import Pose
from sensor_sim.compute.spatial import POSE_SIZE, compose, is_same_pose
from sensor_sim.plugin.model import SensorModel
from sensor_sim.plugin.options import SensorOptions
from sensor_sim.world import World

_log = logging.getLogger(__name__)

_IDENTITY = np.array([0, 0, 0, 0, 0, 0, 1.0])
_KEYS_BY_SUFFIX = {"_optical": "optical_frame_id", "_depth_optical": "depth_optical_frame_id"}
_NAMING_KEYS = (*_KEYS_BY_SUFFIX.values(), "parent_frame_id")
_MOST_REMEMBERED = 16  # sets of options, of which several are in use while older samples are pending


class Frame(NamedTuple):
    parent: str
    name: str
    pose: Pose


class NamedFrames(NamedTuple):
    frame_id: str
    """The mount's."""
    options: SensorOptions
    """Those whose `frame_name` gives the further frames' true names."""
    frames: list[Frame]
    """Those that no link provides."""

    def without_prefix(self, prefix: str) -> "NamedFrames":
        """`frame_id` and `options` for the messages of a robot that has a TF tree of its own."""
        if not prefix:
            return self
        names = {key: getattr(self.options, key, None) for key in _NAMING_KEYS}
        if getattr(self.options, "origin", None) == "start":
            names["parent_frame_id"] = names["parent_frame_id"] or f"{prefix}odom"
        options = self.options.model_copy(
            update={key: name.removeprefix(prefix) for key, name in names.items() if name}
        )
        return self._replace(frame_id=self.frame_id.removeprefix(prefix), options=options)


class SensorFrames:
    def __init__(self, name: str, model: SensorModel[Any], world: World) -> None:
        self._world, column = world, model.names.index(name)
        self._name, self._model, self._body = name, model, model.bodies[column]
        options, self._prefix = model.options[column], world.names.frame_prefixes[self._body]
        self.asked_frame: str = options.frame_id or self._prefix + name
        self._first_mount = options.mount()
        self._remembered: dict[int, tuple[SensorOptions, NamedFrames]] = {}

    def named(self, options: SensorOptions) -> NamedFrames:
        """For the options of now or of an earlier capture, whose message names the frame that it was taken in."""
        if id(options) not in self._remembered:
            if len(self._remembered) == _MOST_REMEMBERED:
                self._remembered.clear()
            self._remembered[id(options)] = options, self._find(options)  # holding the options keeps their id theirs
        return self._remembered[id(options)][1]

    def _find(self, options: SensorOptions) -> NamedFrames:
        mount, frame_id, links = options.mount(), self.asked_frame, self._world.names.links
        frames = []
        # A link counts as being there within a tolerance, which must not swallow a small change of the mount.
        is_unmoved = np.array_equal(mount, self._first_mount)
        if frame_id == options.link:
            is_shared = np.array_equal(mount, _IDENTITY)
        else:
            is_shared = frame_id in links and is_unmoved and self._is_at(frame_id, mount)
        if not is_shared:
            if frame_id in links or frame_id == getattr(options, "parent_frame_id", None):
                frame_id = self._in_place_of(frame_id, self._name)
            frames.append(Frame(options.link, frame_id, mount))
        for suffix, pose in self._model.frames(options).items():
            name = options.frame_name(frame_id, suffix)
            if name in links and is_unmoved and self._is_at(name, compose(mount, pose)):
                continue
            if name in links and hasattr(options, key := _KEYS_BY_SUFFIX.get(suffix, "")):
                name = self._in_place_of(name, frame_id + suffix)
                options = options.model_copy(update={key: name})
            frames.append(Frame(frame_id, name, pose))
        return NamedFrames(frame_id, options, frames)

    def _is_at(self, link: str, pose_in_link: Pose) -> bool:
        """Whether the model has that frame already, as URDFs have their cameras' optical frames."""
        world, body = self._world, self._body
        other, poses = world.names.body(link), world.motion.bodies_at([world.time_ns])[0, 0, :, :POSE_SIZE]
        is_rigid = world.blueprint.bodies.assembly[other] == world.blueprint.bodies.assembly[body]
        return is_rigid and is_same_pose(poses[other], compose(poses[body], pose_in_link))

    def _in_place_of(self, asked: str, name: str) -> str:
        """`name`, made longer until it is free. An odometry's mount cannot be `odom`, which its pose is measured in."""
        taken = {*self._world.names.links, f"{self._prefix}odom"}
        for sensor, options in self._model.options_by_sensor.items():
            taken.update(getattr(options, key, None) or "" for key in _NAMING_KEYS)
            if sensor != self._name:
                frame_id = options.frame_id or self._prefix + sensor
                taken |= {frame_id, f"{frame_id}_optical"}
        name = name if name.startswith(self._prefix) else self._prefix + name
        while name in taken:
            name += "_frame"
        self._world.warn_once(
            _log, f"sensor {self._name!r} is not where the frame {asked!r} is, so its own is {name!r}"
        )
        return name
