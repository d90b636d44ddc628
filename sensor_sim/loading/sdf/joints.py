"""An SDF model's joints as trees, and each of their axes as a URDF's joint. Robots and a world's models share this."""

import collections
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from sensor_sim.compute.spatial import Array
from sensor_sim.loading.sdf.document import SdfJoint
from sensor_sim.loading.sdf.links import words
from sensor_sim.loading.sdf.values import numbers_of, text_of

TWO_AXES = ("universal", "revolute2")
_NO_LIMIT = 1e16
_ENDLESS = 1e9  # rad; files write many large numbers for no limit


class HangingLink(NamedTuple):
    """A link, and what it hangs from. The top of a tree has neither a joint nor an upper link."""

    link: str
    joint: SdfJoint | None = None
    upper: str | None = None


def spanning_trees(
    joints: Iterable[SdfJoint], tops: Iterable[str], apart: Collection[str] = ()
) -> Iterator[HangingLink]:
    """Each link after the one from which it hangs. SDF's joints need not point away from the top.

    Each of `tops` starts a tree, unless an earlier tree has it. No joint leads to a link that is to be `apart`.
    """
    by_link, reached = collections.defaultdict(list), set[str]()
    for joint in joints:
        by_link[joint.parent].append(joint)
        by_link[joint.child].append(joint)
    for top in tops:
        if top in reached:
            continue
        reached.add(top)
        yield HangingLink(top)
        waiting = collections.deque((top, joint) for joint in by_link[top])
        backward: list[tuple[str, SdfJoint]] = []
        # A joint is turned round only for a link that nothing else leads to.
        while waiting or backward:
            is_forward = bool(waiting)
            upper, joint = waiting.popleft() if waiting else backward.pop(0)
            lower = joint.child if is_forward else joint.parent
            if is_forward and upper != joint.parent:
                backward.append((upper, joint))
            elif lower not in reached and lower not in apart:
                reached.add(lower)
                yield HangingLink(lower, joint, upper)
                waiting.extend((lower, each) for each in by_link[lower])


class SdfAxis(NamedTuple):
    name: str
    kind: str
    """URDF's: revolute, continuous or prismatic."""
    direction: Array
    """In the joint's frame."""
    limits: dict[str, float]
    """The attributes of a URDF's <limit>."""
    dynamics: Element
    """A URDF's <dynamics>."""
    stiffness: float
    slack_at: float
    """The position at which its spring has no force."""
    mimic: Element | None


def read_axis(joint: SdfJoint, number: int, sign: int) -> SdfAxis:
    """The joint's first axis (0) or its second (1). `sign` is -1 if the joint's child carries its parent."""
    given, tag = joint.element, ("axis", "axis2")[number]
    kind = "prismatic" if given.get("type") == "prismatic" else "revolute"
    limits = {
        key: float(np.clip(_limit(given, f"{tag}/limit/{key}", default), -_NO_LIMIT, _NO_LIMIT))
        for key, default in (("lower", -_NO_LIMIT), ("upper", _NO_LIMIT), ("effort", 0), ("velocity", 0))
    }
    limits |= {key: limits[key] if 0 < limits[key] < _NO_LIMIT else 0 for key in ("effort", "velocity")}
    is_endless = limits["lower"] < -_ENDLESS and limits["upper"] > _ENDLESS
    if given.get("type") == "continuous" or (kind == "revolute" and is_endless):
        kind, limits = "continuous", {key: limits[key] for key in ("effort", "velocity")}
    damping, friction, stiffness, slack_at = (
        numbers_of(given, f"{tag}/dynamics/{key}", 0)[0]
        for key in ("damping", "friction", "spring_stiffness", "spring_reference")
    )
    dynamics = Element("dynamics", damping=words([damping]), friction=words([friction]))
    name, mimic = joint.name + ("", "_2")[number], given.find(f"{tag}/mimic")
    return SdfAxis(name, kind, sign * joint.axes[number], limits, dynamics, stiffness, slack_at, mimic)


def _limit(joint: Element, path: str, default: float) -> float:
    text = text_of(joint, path).lower()
    return float(text) if text in ("inf", "+inf", "-inf") else numbers_of(joint, path, default)[0]
