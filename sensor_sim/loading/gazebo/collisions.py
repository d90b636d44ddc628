"""The names that sdformat gives a URDF's collision shapes, by which a contact sensor chooses among them."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from sensor_sim.loading.urdf.elements import child

_LUMP = "_fixed_joint_lump__"
_KEEPS_JOINT = ("preserveFixedJoint", "disableFixedJointLumping")


class Collision(NamedTuple):
    link: str
    number: int
    """Its place among the link's <collision> tags."""
    stem: str
    """Its own name or, with none, its link's."""

    @property
    def geom(self) -> str:
        return f"{self.link}_collision_{self.number}"


class Collisions:
    """Those of a link and of all that sdformat lumps with it, which merges the links across each fixed joint."""

    def __init__(self, robot: Element, link: str) -> None:
        self._links = {each.attrib["name"]: each for each in robot.iterfind("link")}
        self._parents = dict(_lumped_joints(robot))
        head, above = link, dict(self._parents)
        while head in above:
            head = above.pop(head)
        self._head = head
        self.by_name: dict[str, Collision] = {}
        """By the name that each has in Gazebo."""
        for place, collision in enumerate(self._below(head)):
            name = _numbered(collision.stem, place)
            self.by_name[name if name.startswith(head) else f"{head}{_LUMP}{name}"] = collision

    def _below(self, head: str) -> Iterator[Collision]:
        waiting, parents = [head], dict(self._parents)
        while waiting:
            link = waiting.pop()
            for number, element in enumerate(self._links.get(link, Element("")).iterfind("collision[geometry]")):
                yield Collision(link, number, element.get("name") or link)
            for below in reversed([name for name, parent in parents.items() if parent == link]):
                del parents[below]  # so that a loop of joints, which is refused later, ends
                waiting.append(below)

    def find(self, name: str) -> list[Collision]:
        """Files were written for many versions of sdformat, so a name that is not today's may still be plain enough."""
        if name in self.by_name:
            return [self.by_name[name]]
        every, short = list(self.by_name.values()), name.rpartition(_LUMP)[2]
        miscounted = [each for each in every if re.fullmatch(rf"{re.escape(each.stem)}_collision(_\d+)?", short)]
        return (
            [each for full, each in self.by_name.items() if short == full.rpartition(_LUMP)[2]]
            or [each for each in every if short == _numbered(each.stem, each.number)]
            or [each for each in every if short in (each.stem, f"{self._head}_collision_{each.link}")]
            or (miscounted if len(miscounted) == 1 else [])
        )


def _numbered(stem: str, place: int) -> str:
    return f"{stem}_collision_{place}" if place else f"{stem}_collision"


def _lumped_joints(robot: Element) -> Iterator[tuple[str, str]]:
    """The child and the parent of each. They are in the order of their names, in which sdformat counts the shapes."""
    kept = {
        extension.get("reference")
        for extension in robot.iterfind("gazebo")
        if any(extension.findtext(tag, "").strip().lower() in ("true", "yes", "1") for tag in _KEEPS_JOINT)
    }
    for joint in sorted(robot.iterfind("joint[@type='fixed']"), key=lambda joint: joint.attrib["name"]):
        parent = child(joint, "parent").attrib["link"]
        if parent != "world" and joint.attrib["name"] not in kept:
            yield child(joint, "child").attrib["link"], parent
