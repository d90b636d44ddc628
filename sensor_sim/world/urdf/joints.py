"""A URDF's joints: their limits, where they start, and which of them have a servo."""

import dataclasses
import logging
import math
from collections.abc import Mapping
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from sensor_sim.errors import ConfigError, did_you_mean, unknown_name
from sensor_sim.spatial import Array
from sensor_sim.world.options import DriveOptions, JointOptions
from sensor_sim.world.urdf import gazebo
from sensor_sim.world.urdf.elements import child, number, numbers, origin, required

_log = logging.getLogger(__name__)

_JOINT = mujoco.mjtJoint
_SCALAR_TYPES = {"revolute": _JOINT.mjJNT_HINGE, "continuous": _JOINT.mjJNT_HINGE, "prismatic": _JOINT.mjJNT_SLIDE}
_TYPES = (*_SCALAR_TYPES, "fixed", "floating", "planar")
# As stiff as MuJoCo allows: its softness grows as a link gets lighter.
_RIGID_SOLREF, _RIGID_SOLIMP = (0.004, 1.0), (0.9999, 0.9999, 0.001, 0.5, 2.0)


@dataclasses.dataclass
class Joint:
    name: str
    type: str
    parent: str
    child: str
    element: Element
    axis: Array
    limits: tuple[float, float] = (-math.inf, math.inf)
    start: float = 0.0
    leader: str | None = None
    """The joint that this one mimics."""

    def child_pose(self) -> Array:
        """The child link in its parent's frame, at the start position."""
        pose = origin(self.element)
        rotation = Rotation.from_quat(pose[3:])
        if self.type == "prismatic":
            pose[:3] += rotation.apply(self.start * self.axis)
        elif self.start:
            pose[3:] = (rotation * Rotation.from_rotvec(self.start * self.axis)).as_quat()
        return pose

    def add_to(self, body: mujoco.MjsBody) -> None:
        if self.type in _SCALAR_TYPES:
            dynamics, is_limited = child(self.element, "dynamics"), math.isfinite(self.limits[0])
            joint = body.add_joint(name=self.name, type=_SCALAR_TYPES[self.type], axis=self.axis, ref=self.start)
            joint.damping[0] = max(number(dynamics, "damping", "0"), 0.0)
            joint.frictionloss = max(number(dynamics, "friction", "0"), 0.0)
            joint.solref_limit, joint.solimp_limit = _RIGID_SOLREF, _RIGID_SOLIMP
            joint.solref_friction, joint.solimp_friction = _RIGID_SOLREF, _RIGID_SOLIMP
            if is_limited and not self.leader:  # a mimic's own limits often contradict its leader's
                joint.range = self.limits
        elif self.type != "fixed":
            slides = np.eye(3) if self.type == "floating" else np.linalg.svd(self.axis[None])[2][1:]
            for label, axis in zip("xyz", slides, strict=False):
                body.add_joint(name=f"{self.name}_{label}", type=_JOINT.mjJNT_SLIDE, axis=axis)
            turn = _JOINT.mjJNT_BALL if self.type == "floating" else _JOINT.mjJNT_HINGE
            body.add_joint(name=f"{self.name}_turn", type=turn, axis=self.axis)

    def add_coupling(self, spec: mujoco.MjSpec) -> None:
        # MuJoCo couples the two joints' distances from their starts, which already hold the offset.
        coupling = spec.add_equality(
            type=mujoco.mjtEq.mjEQ_JOINT,
            objtype=mujoco.mjtObj.mjOBJ_JOINT,
            name1=self.name,
            name2=self.leader,
            solref=_RIGID_SOLREF,
            solimp=_RIGID_SOLIMP,
        )
        coupling.data[:5] = (0, number(child(self.element, "mimic"), "multiplier", "1"), 0, 0, 0)


def read_joints(robot: Element, settings: Mapping[str, JointOptions]) -> list[Joint]:
    joints = [_read_joint(element) for element in robot.iterfind("joint")]
    scalar = {joint.name: joint for joint in joints if joint.type in _SCALAR_TYPES}
    for joint in scalar.values():
        if (mimic := joint.element.find("mimic")) is not None:
            if (leader := required(mimic, "joint")) in scalar:
                joint.leader = leader
            else:
                warning = "joint %r mimics %r, which is no moving joint: it moves by itself.%s"
                _log.warning(warning, joint.name, leader, did_you_mean(leader, scalar.keys() - {joint.name}))
    independent = {name: joint for name, joint in scalar.items() if not joint.leader}
    for name in sorted(settings.keys() - independent.keys()):
        raise ConfigError(f"joints: {unknown_name('independent joint', name, independent)}")
    initial = gazebo.initial_positions(robot)
    for name, joint in independent.items():
        wanted = settings.get(name, JointOptions()).position
        joint.start = float(np.clip(initial.get(name, 0.0) if wanted is None else wanted, *joint.limits))
        if wanted not in (None, joint.start):
            raise ConfigError(f"joints.{name}.position is {wanted}, outside the joint's limits {list(joint.limits)}")
    for joint in scalar.values():
        joint.start = _start(joint, scalar, ())
    return joints


def servo_settings(
    robot: Element, joints: list[Joint], settings: Mapping[str, JointOptions], drive: DriveOptions | None
) -> dict[str, JointOptions]:
    """For each joint that gets a servo, the URDF's limits under the user's own settings."""
    controlled = gazebo.controlled_joints(robot) | {*(drive.left + drive.right if drive else ())}
    servos = {}
    for joint in joints:
        if joint.type in _SCALAR_TYPES and not joint.leader:
            effort, velocity = (number(child(joint.element, "limit"), key, "0") for key in ("effort", "velocity"))
            is_caster = joint.type == "continuous" and joint.name not in controlled and (controlled or effort <= 0)
            servos[joint.name] = JointOptions(
                max_effort=effort if effort > 0 else None,
                max_velocity=velocity if velocity > 0 else None,
                passive=bool(is_caster),
            ).model_copy(update=settings.get(joint.name, JointOptions()).model_dump(exclude_none=True))
    return servos


def _read_joint(element: Element) -> Joint:
    name, kind = element.attrib["name"], element.get("type", "")
    try:
        if kind not in _TYPES:
            raise ConfigError(unknown_name("type", kind, _TYPES))
        axis = np.array(
            (1.0, 0, 0) if kind in ("fixed", "floating") else numbers(child(element, "axis"), "xyz", 3, "1 0 0")
        )
        if not (length := np.linalg.norm(axis)):
            raise ConfigError("its axis is all zeros")
        links = (child(element, end).attrib["link"] for end in ("parent", "child"))
        joint = Joint(name, kind, next(links), next(links), element, axis / length)
        if kind in ("revolute", "prismatic"):
            lower, upper = (number(child(element, "limit"), key, "0") for key in ("lower", "upper"))
            if lower < upper:
                joint.limits = lower, upper
            else:
                _log.warning(
                    "joint %r has no range between its limits, %s and %s: it gets no stops", name, lower, upper
                )
    except ConfigError as error:
        raise ConfigError(f"joint {name!r}: {error}") from None
    return joint


def _start(joint: Joint, joints: Mapping[str, Joint], followers: tuple[str, ...]) -> float:
    if not joint.leader:
        return joint.start
    if joint.name in followers:
        raise ConfigError(f"the joints {', '.join(followers)} mimic each other in a circle")
    mimic, leader_start = child(joint.element, "mimic"), _start(joints[joint.leader], joints, (*followers, joint.name))
    return number(mimic, "multiplier", "1") * leader_start + number(mimic, "offset", "0")
