"""An SDF model as a URDF with <gazebo> tags, so that one code builds the joints, sensors and drives of both.

A URDF's link has the frame of the joint that carries it, so that becomes the link's frame, as in ROS's sdformat_urdf.
"""

import copy
import dataclasses
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array, compose, relative_pose
from sensor_sim.loading.gazebo.extensions import plain
from sensor_sim.loading.sdf.document import SdfDocument, SdfJoint, SdfLink, SdfModel, SdfPart
from sensor_sim.loading.sdf.joints import TWO_AXES, read_axis, spanning_trees
from sensor_sim.loading.sdf.links import add_inertial, add_origin, urdf_link, words
from sensor_sim.loading.sdf.values import NO_OFFSET, is_true, numbers_of, roll_pitch_yaw, text_of

_WORLD = "world"
_TYPES = ("fixed", "revolute", "continuous", "prismatic", "ball", "screw", *TWO_AXES)
_CROSS_MASS, _CROSS_MOMENT = 1e-6, 1e-10  # kg and kg m², of the piece between the two axes of a joint


class ConvertedModel(NamedTuple):
    urdf: Element
    root_pose: Array
    """Of the URDF's root link, in the model."""
    floats: bool
    """Whether that link is free."""
    is_passive: dict[str, bool]
    """By joint, whether it swings freely until it is commanded, where the URDF would not tell."""
    document: SdfDocument
    parts: list[SdfPart]
    """The visuals and collisions that the URDF points to, with their poses in its links."""
    lights: list[tuple[str, SdfPart]]
    """Each with its link, and its pose there."""
    original: SdfModel


def convert_model(model: SdfModel, document: SdfDocument) -> ConvertedModel:
    """What has no effect is noted in the document."""
    try:
        return _Conversion(model, document).result
    except ConfigError as error:
        raise ConfigError(f"model {model.name!r}: {error}") from None


class _Conversion:
    def __init__(self, model: SdfModel, document: SdfDocument) -> None:
        self._model, self._document = model, document
        self._urdf = Element("robot", name=model.name)
        self._links = {link.name: link for link in model.links}
        self._names = {*self._links, *(joint.name for joint in model.joints)}
        self._movable: list[str] = []
        self._parts: list[SdfPart] = []
        self._lights: list[tuple[str, SdfPart]] = []
        self._frames = {_WORLD: NO_OFFSET}
        """Of the URDF's links, in the model."""
        if len(self._links) < len(model.links):
            raise ConfigError("two of its links have the same name")
        joints = [joint for joint in model.joints if self._is_known(joint)]
        tree, roots = self._tree(joints)
        is_lone_root = len(roots) == 1 and roots[0] != _WORLD and not model.static
        root = roots[0] if is_lone_root or (model.static and _WORLD not in roots) else _WORLD
        self._frames |= {name: self._links[name].pose for name in roots if name != _WORLD}
        self._frames |= {child: joint.pose for joint, _, child in tree}
        if root == _WORLD:
            SubElement(self._urdf, "link", name=_WORLD)
        for link in model.links:
            self._add_link(link)
        for name in (name for name in roots if name != root):
            self._add_joint(f"{name}_mount", "fixed" if self._links[name].static else "floating", root, name)
        for joint, parent, child in tree:
            self._add_tree_joint(joint, parent, child)
        in_tree = {joint for joint, _, _ in tree}
        for joint in joints:
            if joint not in in_tree and not model.static:
                self._add_closing_joint(joint)
        if model.plugins:
            SubElement(self._urdf, "gazebo").extend(self._scoped(plugin, scope) for scope, plugin in model.plugins)
        is_passive = self._passive_joints()
        self.result = ConvertedModel(
            self._urdf, self._frames[root], is_lone_root, is_passive, document, self._parts, self._lights, model
        )

    def _is_known(self, joint: SdfJoint) -> bool:
        if (kind := joint.element.get("type")) not in _TYPES:
            self._document.note_no_effect(f"a joint of type {kind}")
        return kind in _TYPES

    def _tree(self, joints: list[SdfJoint]) -> tuple[list[tuple[SdfJoint, str, str]], list[str]]:
        """The joints that span the links, each with its upper and lower link, and the links at the top."""
        parents = {joint.child: joint.parent for joint in reversed(joints)}

        def topmost(link: str) -> str:
            passed = set()
            while link != _WORLD and link in parents and link not in passed:
                passed.add(link)
                link = parents[link]
            return link

        is_held = any(_WORLD in (joint.parent, joint.child) for joint in joints)
        statics = [name for name, link in self._links.items() if link.static]
        found = list(spanning_trees(joints, map(topmost, [*[_WORLD] * is_held, *statics, *self._links])))
        tree = [(joint, upper, link) for link, joint, upper in found if joint and upper is not None]
        return tree, [branch.link for branch in found if not branch.joint]

    def _add_link(self, link: SdfLink) -> None:
        offset = relative_pose(self._frames[link.name], link.pose)
        self._urdf.append(urdf_link(link, offset, self._document, self._parts))
        self._lights += [
            (link.name, dataclasses.replace(each, pose=compose(offset, each.pose))) for each in link.lights
        ]
        extension = Element("gazebo", reference=link.name)
        if text_of(link.element, "gravity") and not is_true(text_of(link.element, "gravity")):
            SubElement(extension, "gravity").text = "false"
        if any(is_true(text_of(owner, "self_collide")) for owner in (link.element, self._model.element)):
            SubElement(extension, "self_collide").text = "true"
        extension.extend(self._sensor(sensor, link.name, offset) for sensor in link.sensors)
        if len(extension):
            self._urdf.append(extension)
        for tag in ("battery", "particle_emitter", "projector"):
            if link.element.find(tag) is not None:
                self._document.note_no_effect(f"<{tag}>")
        if is_true(text_of(link.element, "kinematic")) and not link.static:
            self._document.note_no_effect("<kinematic>")

    def _sensor(self, sensor: SdfPart, link: str, offset: Array) -> Element:
        scope = link.removesuffix(link.rpartition("::")[2])
        return _with_pose(self._scoped(sensor.element, scope), compose(offset, sensor.pose))

    def _scoped(self, element: Element, scope: str) -> Element:
        """A copy in which the links and joints of a nested model have their whole names."""
        element = copy.deepcopy(element)
        for tag in element.iter():
            tag.tag = tag.tag.rpartition("}")[2]
            names_part = any(word in plain(tag.tag) for word in ("joint", "link", "frame", "body"))
            if names_part and (name := scope + (tag.text or "").strip()) in self._names:
                tag.text = name
        return element

    def _add_joint(self, name: str, kind: str, parent: str, child: str) -> Element:
        joint = SubElement(self._urdf, "joint", name=name, type=kind)
        SubElement(joint, "parent", link=parent)
        SubElement(joint, "child", link=child)
        add_origin(joint, relative_pose(self._frames[parent], self._frames[child]))
        if kind == "fixed":  # In SDF a fixed joint merges no links.
            SubElement(SubElement(self._urdf, "gazebo", reference=name), "preserveFixedJoint").text = "true"
        return joint

    def _add_tree_joint(self, joint: SdfJoint, upper: str, lower: str) -> None:
        kind, sign = joint.element.get("type"), 1 if lower == joint.child else -1
        if kind == "fixed" or self._links[lower].static:
            self._add_joint(joint.name, "fixed", upper, lower)
        elif kind == "ball":
            added = self._add_joint(joint.name, "floating", upper, lower)
            added.set("turns_only", "true")
            added.append(read_axis(joint, 0, sign).dynamics)
        elif kind in TWO_AXES:
            cross = f"{joint.name}_cross"
            self._frames[cross] = joint.pose
            add_inertial(SubElement(self._urdf, "link", name=cross), _CROSS_MASS, _CROSS_MOMENT * np.eye(3), NO_OFFSET)
            for number, ends in zip((0, 1)[::sign], ((upper, cross), (cross, lower)), strict=True):
                self._add_axis(joint, number, sign, *ends)
        else:
            if kind == "screw":
                self._document.note_no_effect("the thread of a screw joint")
            self._add_axis(joint, 0, sign, upper, lower)
        if joint.sensors and sign < 0:
            self._document.note_no_effect(f"the sensors of joint {joint.name!r}, whose child carries its parent")
        elif joint.sensors:
            sensors = [self._sensor(sensor, lower, NO_OFFSET) for sensor in joint.sensors]
            SubElement(self._urdf, "gazebo", reference=lower).extend(sensors)

    def _add_axis(self, joint: SdfJoint, number: int, sign: int, upper: str, lower: str) -> None:
        axis = read_axis(joint, number, sign)
        name, mimic = axis.name, axis.mimic
        # This is how a joint was fixed before SDF had the type.
        if axis.limits.get("lower") == axis.limits.get("upper") == 0:
            self._add_joint(name, "fixed", upper, lower)
            return
        added = self._add_joint(name, axis.kind, upper, lower)
        SubElement(added, "axis", xyz=words(axis.direction))
        SubElement(added, "limit", {key: words([value]) for key, value in axis.limits.items()})
        added.append(axis.dynamics)
        if axis.stiffness:
            extension = SubElement(self._urdf, "gazebo", reference=name)
            for key, value in (("spring_stiffness", axis.stiffness), ("spring_reference", axis.slack_at)):
                SubElement(extension, key).text = words([value])
        if mimic is None:
            self._movable.append(name)
            return
        factor, offset, reference = (
            numbers_of(mimic, key, default)[0] for key, default in (("multiplier", 1), ("offset", 0), ("reference", 0))
        )
        leader = joint.name.removesuffix(joint.element.get("name", "")) + mimic.get("joint", "")
        leader += "_2" * (mimic.get("axis") == "axis2")
        SubElement(
            added, "mimic", joint=leader, multiplier=words([factor]), offset=words([offset - factor * reference])
        )

    def _add_closing_joint(self, joint: SdfJoint) -> None:
        if joint.child == _WORLD:
            joint = dataclasses.replace(joint, parent=_WORLD, child=joint.parent)
        added = Element("joint", name=joint.name, type=joint.element.get("type", ""))
        SubElement(added, "parent").text, SubElement(added, "child").text = joint.parent, joint.child
        SubElement(SubElement(added, "axis"), "xyz").text = words(joint.axes[0])
        pose = relative_pose(self._frames[joint.child], joint.pose)
        SubElement(self._urdf, "gazebo").append(_with_pose(added, pose))
        if joint.sensors or joint.element.find("axis/limit") is not None:
            self._document.note_no_effect(f"the limits and sensors of joint {joint.name!r}, which closes a loop")

    def _passive_joints(self) -> dict[str, bool]:
        """In Gazebo a joint has no motor unless a plug-in drives it."""
        driven = set()
        for plugin in self._urdf.iterfind("gazebo/plugin"):
            file = plain(plugin.get("filename", ""))
            if "roscontrol" in file or "ros2control" in file:  # Its joints are listed outside the SDF file.
                return {}
            if "controller" in file or "drive" in file or "steering" in file:
                driven |= {(tag.text or "").strip() for tag in plugin if "joint" in plain(tag.tag)}
        return {name: name not in driven for name in self._movable}


def _with_pose(element: Element, pose: Array) -> Element:
    for old in element.findall("pose"):
        element.remove(old)
    SubElement(element, "pose").text = words([*pose[:3], *roll_pitch_yaw(pose)])
    return element
