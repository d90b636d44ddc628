"""A robot that has a bag's frames, and the sensors' places on it."""

import collections
import re
from collections.abc import Sequence
from xml.etree import ElementTree

import numpy as np
import pydantic

from sensor_sim.analysis.camera_info import pose_beside_left
from sensor_sim.analysis.fit.cameras import ImageFit
from sensor_sim.analysis.fit.discovery import RecordedSensor
from sensor_sim.analysis.fit.mounts import OPTICAL, RecordedFrames, RecordedJoint, is_frame_name, position_and_angles
from sensor_sim.base.options import TopicName
from sensor_sim.compute.spatial import Array

_BASE = "base_link"
_OUTPUT_WORD = re.compile(r"compressed(Depth)?|data|fix|image(_rect)?(_raw)?|odom|points|range|scan")
_UNNAMED_OUTPUT = r"/(data|mag|points2?|scan|(color|depth)/(image_raw|camera_info))"
"""Those that a simulated sensor may publish under its own name, because the bag lacks them."""


class FittedRig:
    def __init__(self, sensors: Sequence[RecordedSensor], frames: RecordedFrames) -> None:
        """It adds each sensor's mount and frame to its findings."""
        self._frames, self._all = frames, sensors
        self.root = self._join_trees()
        self.links = [self.root, *(frame for frame in frames.joints if frames.chain(frame)[-1] == self.root)]
        self.sensors: dict[str, RecordedSensor] = {}
        """By name."""
        for sensor in sensors:
            self.sensors[name := self._name(sensor)] = sensor
            self._mount(name, sensor)
            for output, topic in list(sensor.topics.items()):
                if not _is_topic_name(topic):
                    sensor.found.untold[f"topics.{output}"] = f"ROS 2 forbids the name {sensor.topics.pop(output)!r}"

    def description(self) -> list[str]:
        """The lines of a URDF whose links have no shapes, and whose joints are all fixed."""
        elements = [ElementTree.Element("link", name=self.root)]
        for link in self.links[1:]:
            joint = self._frames.joints[link]
            xyz, rpy = (" ".join(f"{value:.9g}" for value in each) for each in position_and_angles(joint.pose))
            element = ElementTree.Element("joint", name=f"{link}_joint", type="fixed")
            ElementTree.SubElement(element, "parent", link=joint.parent)
            ElementTree.SubElement(element, "child", link=link)
            ElementTree.SubElement(element, "origin", xyz=xyz, rpy=rpy)
            elements += [ElementTree.Element("link", name=link), element]
        return ['<robot name="rig">', *(f"  {ElementTree.tostring(each, 'unicode')}" for each in elements), "</robot>"]

    def _join_trees(self) -> str:
        """Hang what TF does not link from the tree that has most sensors, and give that tree's top."""
        frames, named = self._frames, [each for each in self._all if is_frame_name(each.frame)]
        tops = collections.Counter(frames.chain(each.frame)[-1] for each in named)
        parents = {joint.parent for joint in frames.joints.values()}
        known = [top for top, _ in tops.most_common() if top in parents or top in (_BASE, "world")]
        base = frames.chain(_BASE)[-1]
        root = "world" if "world" in known else base if base in known or not known else known[0]
        optical = {each.frame for each in named if each.type == "camera"}
        for top in sorted(tops.keys() - {root}):
            frames.joints[top] = RecordedJoint(root, OPTICAL if top in optical else np.eye(4), "unknown")
        return root

    def _name(self, sensor: RecordedSensor) -> str:
        words = sensor.topic.strip("/").split("/")
        while len(words) > 1 and _OUTPUT_WORD.fullmatch(words[-1]):
            words.pop()
        stem = re.sub(r"\W|^(?=\d)|^$", "_", "_".join(words), flags=re.ASCII)[-90:].lstrip("0123456789")
        others = {topic for each in self._all if each is not sensor for topic in each.topics.values()}
        taken = {*self.sensors, *(() if is_frame_name(sensor.frame) else self.links)}
        name, number = stem, 1
        while name in taken or any(re.fullmatch(f"/{name}{_UNNAMED_OUTPUT}", topic) for topic in others):
            name = f"{stem}_{(number := number + 1)}"
        return name

    def _mount(self, name: str, sensor: RecordedSensor) -> None:
        found, frames, frame = sensor.found, self._frames, sensor.frame
        if not is_frame_name(frame):
            found.state("link", self.root, "as the robot's base")
            found.untold["frame_id, xyz, rpy"] = f"its messages' frame is {frame!r}, which TF cannot have"
            return
        link, pose, passed = frames.mount(frame)
        above = frames.joints.get(link)
        found.state("link", link, "the frame that carries it")
        if above and above.origin == "moving":
            found.remarks.append(f"Its link moves against {above.parent} on /tf. Here it keeps its first pose.")
        elif above and above.origin == "unknown":
            found.untold["its place on the robot"] = f"TF does not link {link} to {self.root}, so it is at the origin"
        if frames.moved.intersection(passed):
            found.remarks.append("/tf_static moves it during the bag, and this is its last mount.")
        if sensor.type == "camera":
            beside = self._beside_partner(sensor)
            pose = pose @ (np.eye(4) if beside is None else beside) @ OPTICAL.T
            self._name_camera_frames(name, sensor, is_in_frame=beside is None)
        else:
            found.state("frame_id", frame, "from its messages")
        if passed or sensor.type == "camera":
            is_static = all(frames.joints[each].origin == "static" for each in passed)
            source = "from /tf_static" if is_static else "from /tf, where it does not change"
            for key, value in zip(("xyz", "rpy"), position_and_angles(pose), strict=True):
                found.state(key, value, source if passed else "so that it looks along its frame's z")

    def _name_camera_frames(self, name: str, sensor: RecordedSensor, is_in_frame: bool) -> None:
        found, joint = sensor.found, self._frames.joints.get(sensor.frame)
        if (
            is_in_frame
            and joint
            and joint.origin in ("static", "constant")
            and np.allclose(joint.pose, OPTICAL, atol=1e-5)
            and joint.parent != found.value("link")
        ):
            found.state("frame_id", joint.parent, "the parent of its messages' frame")
        else:
            while {name, f"{name}_optical"} & set(self.links):
                name += "_mount"
            found.state("frame_id", name, "a further frame, with x forward")
        if not is_in_frame:
            found.untold["optical_frame_id"] = f"it shares {sensor.frame} with its left partner, but is not there"
            return
        found.state("optical_frame_id", sensor.frame, "from its messages")
        if (
            "optical" not in sensor.frame
            and abs(self._frames.mount(sensor.frame)[1][2, 2]) > 0.99
            and joint
            and joint.origin != "unknown"
        ):
            found.remarks.append("It looks up or down, along its frame's z. Check that this is an optical frame.")

    def _beside_partner(self, sensor: RecordedSensor) -> Array | None:
        """ROS lets a pair's right camera name the left one's frame, and state its own place in R and P."""
        infos = {
            each.topic: each.fit.info
            for each in self._all
            if each.frame == sensor.frame
            and isinstance(each.fit, ImageFit)
            and each.fit.info
            and each.fit.info.p[0] > 0
        }
        own, left = infos.get(sensor.topic), next((info for info in infos.values() if not info.p[3]), None)
        if own is None or left is None or not 0 < abs(own.p[3]) < np.inf:
            return None
        return pose_beside_left(own, left)


def _is_topic_name(name: str) -> bool:
    try:
        return bool(pydantic.TypeAdapter(TopicName).validate_python(name))
    except pydantic.ValidationError:
        return False
