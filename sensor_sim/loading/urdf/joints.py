"""A URDF's joints: their limits, friction and couplings, and where they start."""

import dataclasses
import logging
import math
from collections.abc import Collection, Mapping
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from sensor_sim.base.errors import ConfigError, did_you_mean, unknown_name
from sensor_sim.compute.spatial import Array
from sensor_sim.loading.gazebo import extensions as gazebo
from sensor_sim.loading.gazebo.physics import PhysicsTags
from sensor_sim.loading.urdf.elements import child, number, numbers, origin, required
from sensor_sim.model.options import JointOptions

_log = logging.getLogger(__name__)

_JOINT = mujoco.mjtJoint
_SCALAR_TYPES = {"revolute": _JOINT.mjJNT_HINGE, "continuous": _JOINT.mjJNT_HINGE, "prismatic": _JOINT.mjJNT_SLIDE}
_TYPES = (*_SCALAR_TYPES, "fixed", "floating", "planar")
_NO_LIMITS = (-math.inf, math.inf)
_LOCK_PLAY = 1e-7  # rad or m to each side, since MuJoCo refuses an empty range
_LOCK_FRICTION = 1e9  # N m or N; stops alone would let a locked joint rattle between them

WORLD = "world"
"""By ROS's convention a root link of this name is the world itself."""
RIGID = {"solref": (0.004, 1.0), "solimp": (0.9999, 0.9999, 0.001, 0.5, 2.0)}
"""A constraint as stiff as MuJoCo allows: its softness grows as a link gets lighter."""


@dataclasses.dataclass
class Joint:
    name: str
    type: str
    parent: str
    child: str
    element: Element
    axis: Array
    limits: tuple[float, float] = _NO_LIMITS
    start: float = 0.0
    leader: str | None = None
    """The joint that this one mimics."""

    @property
    def is_scalar(self) -> bool:
        return self.type in _SCALAR_TYPES

    @property
    def is_locked(self) -> bool:
        return self.limits[0] == self.limits[1]

    def child_pose(self) -> Array:
        """The child link in its parent's frame, at the start position."""
        pose = origin(self.element)
        rotation = Rotation.from_quat(pose[3:])
        if self.type == "prismatic":
            pose[:3] += rotation.apply(self.start * self.axis)
        elif self.start:
            pose[3:] = (rotation * Rotation.from_rotvec(self.start * self.axis)).as_quat()
        return pose

    def add_to(self, body: mujoco.MjsBody, tags: PhysicsTags) -> None:
        if self.is_scalar:
            joint = body.add_joint(name=self.name, type=_SCALAR_TYPES[self.type], axis=self.axis, ref=self.start)
            self.set_dynamics(joint)
            joint.stiffness[0] = tags.spring_stiffness.get(self.name, 0.0)
            joint.springref = tags.spring_reference.get(self.name, 0.0)
            joint.solref_limit, joint.solimp_limit = RIGID["solref"], RIGID["solimp"]
            if self.is_locked:
                joint.range, joint.frictionloss = (self.start - _LOCK_PLAY, self.start + _LOCK_PLAY), _LOCK_FRICTION
            elif math.isfinite(self.limits[0]):
                joint.range = self.limits
        elif self.type != "fixed":
            slides = np.eye(3) if self.type == "floating" else () if self.type == "ball" else plane_axes(self.axis)
            for label, axis in zip("xyz", slides, strict=False):
                self.set_dynamics(body.add_joint(name=f"{self.name}_{label}", type=_JOINT.mjJNT_SLIDE, axis=axis))
            turn = _JOINT.mjJNT_HINGE if self.type == "planar" else _JOINT.mjJNT_BALL
            self.set_dynamics(body.add_joint(name=f"{self.name}_turn", type=turn, axis=self.axis))

    def set_dynamics(self, joint: mujoco.MjsJoint) -> None:
        dynamics = child(self.element, "dynamics")
        try:
            joint.damping[0], joint.frictionloss = (
                max(number(dynamics, key, "0"), 0.0) for key in ("damping", "friction")
            )
        except ConfigError as error:
            if self.is_scalar:
                raise ConfigError(f"joint {self.name!r}: {error}") from None
            _log.warning("joint %r has no damping or friction: %s", self.name, error)
        joint.solref_friction, joint.solimp_friction = RIGID["solref"], RIGID["solimp"]

    def add_coupling(self, spec: mujoco.MjSpec) -> None:
        # MuJoCo couples the two joints' distances from their starts, which already hold the offset.
        coupling = spec.add_equality(
            type=mujoco.mjtEq.mjEQ_JOINT,
            objtype=mujoco.mjtObj.mjOBJ_JOINT,
            name1=self.name,
            name2=self.leader,
            **RIGID,
        )
        coupling.data[:5] = (0, number(child(self.element, "mimic"), "multiplier", "1"), 0, 0, 0)


def plane_axes(normal: Array) -> Array:
    """A plane's x and y, right-handed with its unit normal. Its x is as near to x as can be, or else to y."""
    nearest = np.eye(3)[int(abs(normal[0]) > 0.999)]
    x = nearest - (nearest @ normal) * normal
    return np.array([x, np.cross(normal, x)]) / np.linalg.norm(x)


def read_joints(robot: Element, settings: Mapping[str, JointOptions], wheels: Collection[str]) -> list[Joint]:
    joints = [_read_joint(element) for element in robot.iterfind("joint")]
    scalar = {joint.name: joint for joint in joints if joint.is_scalar}
    for joint in scalar.values():
        if (mimic := joint.element.find("mimic")) is not None:
            if (leader := required(mimic, "joint")) in scalar:
                joint.leader, joint.limits = leader, _NO_LIMITS  # its own often contradict its leader's
            else:
                warning = "joint %r mimics %r, which is no moving joint: it moves by itself.%s"
                _log.warning(warning, joint.name, leader, did_you_mean(leader, scalar.keys() - {joint.name}))
    for name, leader in gazebo.plugin_mimics(robot).items():
        if name in scalar and not scalar[name].leader:
            _log.warning(
                "joint %r follows %r only in a plug-in, and moves by itself here: give it a <mimic>", name, leader
            )
    independent = {name: joint for name, joint in scalar.items() if not joint.leader}
    if unknown := settings.keys() - independent.keys():
        raise ConfigError(f"joints: {unknown_name('independent joint', min(unknown), independent)}")
    initial = gazebo.initial_positions(robot)
    for name, joint in independent.items():
        is_plain = joint.limits[0] < joint.limits[1]
        if not is_plain:
            joint.limits = _odd_limits(joint, name in wheels)
        wanted = settings.get(name, JointOptions()).position
        joint.start = float(np.clip(initial.get(name, 0.0) if wanted is None else wanted, *joint.limits))
        if wanted not in (None, joint.start):
            fault = f"joints.{name}.position is {wanted}, outside the joint's limits {list(joint.limits)}"
            if is_plain:
                raise ConfigError(fault)
            _log.warning("%s: it starts at %s", fault, joint.start)
    start_mimics(joints)
    return joints


def start_mimics(joints: list[Joint]) -> None:
    by_name = {joint.name: joint for joint in joints}
    for joint in joints:
        joint.start = _start(joint, by_name, ())


def _odd_limits(joint: Joint, is_wheel: bool) -> tuple[float, float]:
    """Limits that are equal or the wrong way round are read as in Gazebo, unless the joint is meant to move."""
    lower, upper = joint.limits
    limit = child(joint.element, "limit")
    # CAD exporters write four zeros for limits that nobody filled in.
    is_blank = not any(number(limit, key, "0") for key in ("lower", "upper", "effort", "velocity"))
    if is_wheel or is_blank:
        _log.warning("joint %r has no range between its limits, %s and %s: it gets no stops", joint.name, lower, upper)
        return _NO_LIMITS
    if lower == upper:
        _log.warning("joint %r is locked, as both of its limits are %s", joint.name, lower)
    else:
        _log.warning("joint %r has a lower limit of %s, above its upper one: the two are swapped", joint.name, lower)
    return upper, lower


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
        if kind == "floating" and element.get("turns_only"):  # An SDF model's ball joint is written so.
            joint.type = "ball"
        limit = child(element, "limit")
        if kind in ("revolute", "prismatic"):
            joint.limits = number(limit, "lower", "0"), number(limit, "upper", "0")
        elif not joint.is_scalar and kind != "fixed" and limit.get("lower") != limit.get("upper"):
            _log.warning("joint %r is %s, so its limits do nothing", name, kind)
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
