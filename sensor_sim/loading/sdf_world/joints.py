"""An SDF model's links as trees, and the joints along them."""

import collections
from collections.abc import Callable
from typing import NamedTuple

import mujoco
import numpy as np

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.loading.sdf import SdfJoint, SdfLink, SdfModel
from sensor_sim.loading.sdf.values import numbers_of
from sensor_sim.loading.urdf.joints import RIGID, WORLD

_HINGE, _SLIDE = mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE
_AXES = {
    "fixed": (),
    "revolute": (_HINGE,),
    "continuous": (_HINGE,),
    "prismatic": (_SLIDE,),
    "universal": (_HINGE, _HINGE),
    "revolute2": (_HINGE, _HINGE),
}
_NO_LIMIT = 1e16
_LOCK_PLAY = 1e-7  # rad or m, since MuJoCo refuses an empty range


class TreeLink(NamedTuple):
    link: SdfLink
    parent: str | None
    """A link's name, `world` for a link that is fixed or jointed to the world, or None for one that is free."""
    joint: SdfJoint | None


def branches(model: SdfModel, is_static: bool, note_no_effect: Callable[[str], None]) -> list[TreeLink]:
    """Every link, after the one from which it hangs. SDF's joints need not point away from the root."""
    links = {link.name: link for link in model.links}
    found = {name: TreeLink(link, WORLD, None) for name, link in links.items() if is_static or link.static}
    joints = [each for each in model.joints if not {each.parent, each.child} <= {WORLD, *found}]
    joined = collections.defaultdict(list)
    for joint in joints:
        joined[joint.parent].append((joint.child, joint))
        joined[joint.child].append((joint.parent, joint))

    def grow(names: list[str]) -> None:
        for name in names:
            for other, joint in joined[name]:
                if other in links and other not in found:
                    found[other] = TreeLink(links[other], name, joint)
                    names.append(other)

    grow([WORLD, *found])
    for name, link in links.items():
        if name not in found:
            found[name] = TreeLink(link, None, None)
            grow([name])
    if len(joints) > sum(branch.joint is not None for branch in found.values()):
        note_no_effect("joints that close a loop")
    if len(links) < len(model.links):
        note_no_effect("the first of two links with one name")
    return list(found.values())


def add_joint(
    body: mujoco.MjsBody, branch: TreeLink, name: str, pose: Array, note_no_effect: Callable[[str], None]
) -> bool:
    """Add the branch's joint, at a pose in the body, and say whether it can move."""
    assert branch.joint is not None
    element, kind = branch.joint.element, branch.joint.element.get("type", "")
    if kind == "ball":
        body.add_joint(name=name, type=mujoco.mjtJoint.mjJNT_BALL, pos=pose[:3])
        return True
    if kind not in _AXES:
        note_no_effect(f"the motion of {kind} joints")
        return False
    order = 1 if branch.joint.child == branch.link.name else -1
    for joint_type, tag, axis in list(zip(_AXES[kind], ("axis", "axis2"), branch.joint.axes, strict=False))[::order]:
        if not axis.any():
            raise ConfigError(f"the <{tag}> of joint {branch.joint.name!r} is all zeros")
        direction = order * rotation_matrices(pose[3:]) @ axis
        joint = body.add_joint(name=name + "_2" * (tag == "axis2"), type=joint_type, pos=pose[:3], axis=direction)
        joint.damping[0], joint.frictionloss, joint.stiffness[0] = (
            max(numbers_of(element, f"{tag}/dynamics/{each}", 0)[0], 0.0)
            for each in ("damping", "friction", "spring_stiffness")
        )
        # MuJoCo's own unit of angles is the degree, unless the spec says otherwise.
        unit = np.degrees(1) if joint_type == _HINGE and joint.compiler.degree else 1.0
        joint.springref = unit * numbers_of(element, f"{tag}/dynamics/spring_reference", 0)[0]
        joint.solref_limit = joint.solref_friction = RIGID["solref"]
        joint.solimp_limit = joint.solimp_friction = RIGID["solimp"]
        lower, upper = sorted(
            _limit(branch.joint, f"{tag}/limit/{end}", sign) for end, sign in (("lower", -1), ("upper", 1))
        )
        if kind != "continuous" and min(-lower, upper) < _NO_LIMIT:
            joint.range = unit * np.array([lower, max(upper, lower + _LOCK_PLAY)])
        if element.find(f"{tag}/mimic") is not None:
            note_no_effect("<mimic> in what is no robot")
    return kind != "fixed"


def _limit(joint: SdfJoint, path: str, sign: int) -> float:
    if "inf" in joint.element.findtext(path, "").lower():
        return sign * _NO_LIMIT
    return float(np.clip(numbers_of(joint.element, path, sign * _NO_LIMIT)[0], -_NO_LIMIT, _NO_LIMIT))
