"""The links of a world's model as trees, and MuJoCo's joints along them, which are made as a URDF's are."""

from collections.abc import Callable
from typing import NamedTuple
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array, compose, rotation_matrices
from sensor_sim.loading.gazebo.physics import PhysicsTags
from sensor_sim.loading.sdf import SdfJoint, SdfLink, SdfModel
from sensor_sim.loading.sdf.joints import TWO_AXES, SdfAxis, read_axis, spanning_trees
from sensor_sim.loading.urdf.elements import placement
from sensor_sim.loading.urdf.joints import WORLD, Joint

_ONE_AXIS = ("revolute", "continuous", "prismatic")


class TreeLink(NamedTuple):
    link: SdfLink
    parent: str | None
    """A link's name, `world` for a link that is fixed or jointed to the world, or None for one that is free."""
    joint: SdfJoint | None


def branches(model: SdfModel, is_static: bool, note_no_effect: Callable[[str], None]) -> list[TreeLink]:
    """Every link, after the one from which it hangs."""
    links = {link.name: link for link in model.links}
    found = {name: TreeLink(link, WORLD, None) for name, link in links.items() if is_static or link.static}
    joints = [each for each in model.joints if not {each.parent, each.child} <= {WORLD, *found}]
    for name, joint, upper in spanning_trees(joints, [WORLD, *found, *links], apart=set(found)):
        if name in links:
            found.setdefault(name, TreeLink(links[name], upper, joint))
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
    kind, sign = branch.joint.element.get("type", ""), 1 if branch.joint.child == branch.link.name else -1
    if kind == "ball":
        ball = body.add_joint(name=name, type=mujoco.mjtJoint.mjJNT_BALL, pos=pose[:3])
        _as_urdf(read_axis(branch.joint, 0, sign), name, pose).set_dynamics(ball)
        return True
    if kind not in (*_ONE_AXIS, *TWO_AXES):
        if kind != "fixed":
            note_no_effect(f"the motion of {kind} joints")
        return False
    for number in range(1 + (kind in TWO_AXES))[::sign]:
        axis = read_axis(branch.joint, number, sign)
        if not axis.direction.any():
            raise ConfigError(f"the axis of joint {axis.name!r} is all zeros")
        joint = _as_urdf(axis, name + "_2" * number, pose)
        stiffness, slack_at = {joint.name: max(axis.stiffness, 0.0)}, {joint.name: axis.slack_at}
        if joint.start:
            _move_to_start(body, joint, pose[:3])
        joint.add_to(body, PhysicsTags(spring_stiffness=stiffness, spring_reference=slack_at))
        added = body.joints[-1]
        added.pos = pose[:3]
        if axis.kind != "prismatic" and added.compiler.degree:  # An object may be added to an MJCF world.
            added.range = np.degrees(added.range)
            added.ref, added.springref = np.degrees([added.ref, added.springref])
        if axis.mimic is not None:
            note_no_effect("<mimic> in what is no robot")
    return True


def _move_to_start(body: mujoco.MjsBody, joint: Joint, anchor: Array) -> None:
    """MuJoCo takes a body's pose to be that at its joints' starts, whereas SDF gives that at 0."""
    move, pose = joint.start * joint.axis / np.linalg.norm(joint.axis), np.array([*body.pos, *np.roll(body.quat, -1)])
    turn = Rotation.from_rotvec(move * (joint.type != "prismatic"))
    shift = move if joint.type == "prismatic" else anchor - turn.apply(anchor)
    placed = placement(compose(pose, np.concatenate([shift, turn.as_quat()])))
    body.pos, body.quat = placed["pos"], placed["quat"]
    for earlier in body.joints:  # The first of two axes does not turn with the second.
        earlier.axis = turn.inv().apply(earlier.axis)


def _as_urdf(axis: SdfAxis, name: str, pose: Array) -> Joint:
    (element := Element("joint")).append(axis.dynamics)
    joint = Joint(name, axis.kind, "", "", element, rotation_matrices(pose[3:]) @ axis.direction)
    if axis.kind != "continuous":
        lower, upper = sorted((axis.limits["lower"], axis.limits["upper"]))
        joint.limits, joint.start = (lower, upper), float(np.clip(0, lower, upper))
    return joint
