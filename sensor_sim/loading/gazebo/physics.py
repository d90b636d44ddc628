"""The <gazebo> tags that say how the model, its links and its joints move.

A tag whose value makes no sense is left unread, so that the warning about unread tags names it.
"""

import dataclasses
from collections.abc import Collection
from xml.etree.ElementTree import Element

from sensor_sim.loading.gazebo import extensions as gazebo
from sensor_sim.loading.gazebo.tags import Tags

_SWITCHES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
# Every link stays a body, every joint reports its wrench, and springs and dampers are integrated implicitly.
_ALWAYS_DONE = ("provide_feedback", "implicit_spring_damper", "cfm_damping")


@dataclasses.dataclass
class PhysicsTags:
    is_static: bool | None = None
    has_gravity: dict[str, bool] = dataclasses.field(default_factory=dict)
    """By link, where it is given."""
    self_colliding: set[str] = dataclasses.field(default_factory=set)
    """The links that collide with the robot's others."""
    unlumped: set[str] = dataclasses.field(default_factory=set)
    """The fixed joints across which Gazebo does not merge two links into one."""
    spring_stiffness: dict[str, float] = dataclasses.field(default_factory=dict)
    """By joint [N m/rad or N/m]."""
    spring_reference: dict[str, float] = dataclasses.field(default_factory=dict)
    """By joint, the position at which its spring is slack."""


def read_physics_tags(robot: Element, extensions: list[Tags]) -> PhysicsTags:
    links = {link.attrib["name"] for link in robot.iterfind("link")}
    joints = {joint.attrib["name"] for joint in robot.iterfind("joint")}
    found = PhysicsTags()
    for extension in extensions:
        reference = extension.element.get("reference", "")
        if not reference:
            _read_model(extension, links, found)
        if reference in links:
            _read_link(extension, reference, found)
        if reference in joints:
            _read_joint(extension, reference, found)
    return found


def _read_model(extension: Tags, links: Collection[str], found: PhysicsTags) -> None:
    if (is_static := _switch(extension, "static")) is not None:
        found.is_static = is_static
    # Gazebo drops the spelling `selfCollide` where it refers to no link.
    if extension.element.find("self_collide") is not None and _switch(extension, "self_collide"):
        found.self_colliding.update(links)


def _read_link(extension: Tags, link: str, found: PhysicsTags) -> None:
    for tag, value_with_gravity in (("gravity", True), ("turn_gravity_off", False)):
        if (value := _switch(extension, tag)) is not None:
            found.has_gravity[link] = value == value_with_gravity
    if _switch(extension, "self_collide"):
        found.self_colliding.add(link)


def _read_joint(extension: Tags, joint: str, found: PhysicsTags) -> None:
    extension.accept(*_ALWAYS_DONE)
    if any([_switch(extension, "preserve_fixed_joint"), _switch(extension, "disable_fixed_joint_lumping")]):
        found.unlumped.add(joint)
    stiffness = gazebo.number_in(extension.section("spring_stiffness").element)
    if stiffness is not None and stiffness >= 0:
        found.spring_stiffness[joint] = stiffness
        extension.accept("spring_stiffness")
    if (reference := gazebo.number_in(extension.section("spring_reference").element)) is not None:
        found.spring_reference[joint] = reference
        extension.accept("spring_reference")


def _switch(extension: Tags, tag: str) -> bool | None:
    value = _SWITCHES.get(gazebo.value_in(extension.section(tag).element).lower())
    if value is not None:
        extension.accept(tag)
    return value
