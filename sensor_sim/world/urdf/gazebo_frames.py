"""The links and frames of the sensors in <gazebo> tags."""

import logging
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from sensor_sim.errors import ConfigError, unknown_name
from sensor_sim.spatial import OPTICAL_IN_MOUNT, Array, compose, is_same_pose, pose_from_rpy
from sensor_sim.world.robot_plan import RobotPlan
from sensor_sim.world.urdf.description import root_link
from sensor_sim.world.urdf.elements import child, origin
from sensor_sim.world.urdf.gazebo_keys import Keys

_log = logging.getLogger(__name__)


class Frames:
    """A message may be stamped with a link's frame only if the sensor is where that link is."""

    def __init__(self, plan: RobotPlan, robot: Element) -> None:
        self._robot_name, self.prefix, self._root = plan.name, plan.frame_prefix, root_link(robot)
        self.links = {link.attrib["name"] for link in robot.iterfind("link")}
        self._joints = {child(joint, "child").attrib["link"]: joint for joint in robot.iterfind("joint")}
        self._taken = set(self.links)

    def link_of(self, reference: str) -> str:
        links = {joint.attrib["name"]: link for link, joint in self._joints.items()} | {"": self._root}
        links |= {link: link for link in self.links}
        if reference not in links:
            raise ConfigError(unknown_name("link or joint", reference, filter(None, links)))
        return links[reference]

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
        elif not asked or asked in self._taken:
            if (frame or optical_frame) and self.prefix + asked != own_frame:
                warning = "robot %r: the frame %r is not where its sensor measures, so the messages name %r"
                _log.warning(warning, self._robot_name, asked, own_frame)
            return placed
        self._taken.add(asked)
        return placed | {"optical_frame_id" if is_camera else "frame_id": self.prefix + asked}

    def _is_at(self, frame: str, link: str, pose_in_link: Array) -> bool:
        (frame_head, frame_pose), (link_head, link_pose) = self._in_assembly(frame), self._in_assembly(link)
        return frame_head == link_head and is_same_pose(frame_pose, compose(link_pose, pose_in_link))

    def _in_assembly(self, link: str) -> tuple[str, Array]:
        """The topmost link that this one is fixed to, and its pose there."""
        pose, joints = np.array([0, 0, 0, 0, 0, 0, 1.0]), dict(self._joints)
        while (joint := joints.pop(link, None)) is not None and joint.get("type") == "fixed":
            link, pose = child(joint, "parent").attrib["link"], compose(origin(joint), pose)
        return link, pose
