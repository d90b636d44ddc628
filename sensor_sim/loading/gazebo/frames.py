"""The links and frames of the sensors in <gazebo> tags."""

import logging
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.compute.spatial import OPTICAL_IN_MOUNT, Array, compose, is_same_pose, pose_from_rpy, relative_pose
from sensor_sim.loading.gazebo.keys import Keys
from sensor_sim.loading.gazebo.tags import Tags
from sensor_sim.loading.robot_plan import RobotPlan
from sensor_sim.loading.sdf.values import roll_pitch_yaw
from sensor_sim.loading.urdf.description import root_link
from sensor_sim.loading.urdf.elements import child, origin, parse_numbers

_log = logging.getLogger(__name__)

IDENTITY = pose_from_rpy((0, 0, 0), (0, 0, 0))
_MODEL = "__model__"


def mount_keys(pose: Array) -> Keys:
    return {"xyz": pose[:3].tolist(), "rpy": roll_pitch_yaw(pose)}


def _written_mount(owner: Tags) -> Keys:
    """The numbers of a <pose>, whatever it is relative to."""
    text = owner.text("pose") or "0 0 0 0 0 0"
    values = parse_numbers(text, 7 if len(text.split()) == 7 else 6, "<pose>")
    if len(values) == 7:
        if not np.linalg.norm(values[3:]):
            raise ConfigError(f"<pose> is {text!r}, whose quaternion is zero")
        return mount_keys(np.array(values))
    in_degrees = owner.section("pose").element.get("degrees", "").strip().lower() in ("true", "1")
    return {"xyz": values[:3], "rpy": tuple(map(math.radians, values[3:])) if in_degrees else values[3:]}


class LinkFrames:
    """A message may be stamped with a link's frame only if the sensor is where that link is."""

    def __init__(self, plan: RobotPlan, robot: Tags, taken: Iterable[str]) -> None:
        """`taken` are the frames of other things than this robot's links and sensors, by their whole names."""
        self._robot_name, self.prefix, self.robot = plan.name, plan.frame_prefix, robot.element
        self._root = root_link(self.robot)
        self.links = {link.attrib["name"] for link in self.robot.iterfind("link")}
        self._joints = {child(joint, "child").attrib["link"]: joint for joint in self.robot.iterfind("joint")}
        frames = (frame for extension in robot.all("gazebo") for frame in extension.all("frame"))
        self._declared = {frame.element.get("name", ""): frame for frame in frames}
        self._taken = self.links | {name.removeprefix(self.prefix) for name in taken if name.startswith(self.prefix)}

    def link_of(self, reference: str) -> str:
        links = {joint.attrib["name"]: link for link, joint in self._joints.items()} | {"": self._root}
        links |= {link: link for link in self.links}
        if reference not in links:
            raise ConfigError(unknown_name("link or joint", reference, filter(None, links)))
        return links[reference]

    def mount(self, link: str, sensor: Tags, is_classic: bool) -> Keys:
        """`xyz` and `rpy` in the link. As in SDF, `relative_to` counts with every joint at 0, and attaches nothing."""
        keys, camera = _written_mount(sensor), sensor.section("camera")
        if frame := sensor.section("pose").element.get("relative_to"):
            keys = mount_keys(relative_pose(self.in_model(link), compose(self.in_model(frame), pose_from_rpy(**keys))))
        if is_classic and camera.section("pose"):  # which current Gazebo ignores
            keys = mount_keys(compose(pose_from_rpy(**keys), pose_from_rpy(**_written_mount(camera))))
        return keys

    def in_model(self, name: str) -> Array:
        """The pose of a link, a joint or a <frame> in the root link, with every joint at 0."""
        pose, declared, joints = IDENTITY, dict(self._declared), dict(self._joints)
        while (frame := declared.pop(name, None)) is not None:
            pose = compose(pose_from_rpy(**_written_mount(frame)), pose)
            name = frame.section("pose").element.get("relative_to") or frame.element.get("attached_to") or _MODEL
            frame.accept_whole()
        link = self._root if name == _MODEL else self.link_of(name)
        while (joint := joints.pop(link, None)) is not None:
            link, pose = child(joint, "parent").attrib["link"], compose(origin(joint), pose)
        return pose

    def fixed_origin(self, link: str) -> Array | None:
        """The link's pose in its parent, if it is fixed there."""
        joint = self._joints.get(link)
        return origin(joint) if joint is not None and joint.get("type") == "fixed" else None

    def claim(self, name: str) -> str:
        """A frame of a sensor's own."""
        while not self._taken.isdisjoint([name, f"{name}_optical"]):
            name += "_frame"
        self._taken |= {name, f"{name}_optical"}
        return self.prefix + name

    def place(self, own_frame: str, link: str, keys: Keys, frame: str, optical_frame: str) -> Keys:
        """The link and frame keys that honour the frames which the URDF asks for, where they are true."""
        mount = pose_from_rpy(keys["xyz"], keys["rpy"])
        placed: dict[str, Any] = {"link": self.prefix + link}
        is_camera = keys["type"] == "camera"
        own_frame += "_optical" * is_camera
        if is_camera:  # its messages name only the optical frame
            asked, mount = optical_frame or frame, compose(mount, OPTICAL_IN_MOUNT)
        else:
            asked = frame or link
        if asked in self.links and self._is_at(asked, link, mount):
            if not is_camera:
                placed = {"link": self.prefix + asked, "xyz": [0, 0, 0], "rpy": [0, 0, 0]}
        elif len(asked.split()) != 1 or asked in self._taken:
            if (frame or optical_frame) and self.prefix + asked != own_frame:
                warning = "robot %r: the frame %r is taken or is not where its sensor measures, so the messages name %r"
                _log.warning(warning, self._robot_name, asked, own_frame)
            return placed
        self._taken.add(asked)
        return placed | {"optical_frame_id" if is_camera else "frame_id": self.prefix + asked}

    def _is_at(self, frame: str, link: str, pose_in_link: Array) -> bool:
        (frame_head, frame_pose), (link_head, link_pose) = self._in_assembly(frame), self._in_assembly(link)
        return frame_head == link_head and is_same_pose(frame_pose, compose(link_pose, pose_in_link))

    def _in_assembly(self, link: str) -> tuple[str, Array]:
        """The topmost link that this one is fixed to, and its pose there."""
        pose, joints = IDENTITY, dict(self._joints)
        while (joint := joints.pop(link, None)) is not None and joint.get("type") == "fixed":
            link, pose = child(joint, "parent").attrib["link"], compose(origin(joint), pose)
        return link, pose
