"""The joints in <gazebo> tags, which close the loops that a URDF's tree cannot hold."""

import dataclasses
import logging
from collections.abc import Collection, Iterator, Mapping

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.compute.spatial import Array, compose, pose_from_rpy, relative_pose
from sensor_sim.loading.gazebo.frames import IDENTITY, LinkFrames
from sensor_sim.loading.gazebo.tags import Tags
from sensor_sim.loading.urdf.elements import parse_numbers
from sensor_sim.loading.urdf.joints import RIGID, Joint, plane_axes, start_mimics

_log = logging.getLogger(__name__)

# Two links that share one point turn freely about it, with two they turn about a line, and with three not at all.
_SHARED_POINTS = {"ball": 1, "universal": 1, "revolute": 2, "continuous": 2, "fixed": 3}
_POINT_SPACING = 0.1  # m
_WIDEST_GAP = 1e-4  # m that a loop may be open at the start without a warning


@dataclasses.dataclass(frozen=True)
class ClosingJoint:
    name: str
    type: str
    links: tuple[str, str]
    """The parent and the child."""
    points: Array
    """(2, points, 3): the points that the links share, in the frame of each."""

    def tree_joints(self, joints: list[Joint]) -> list[Joint]:
        """The URDF's own joints in the loop that can move."""
        first, second = ({joint.name for joint in _joints_above(link, joints)} for link in self.links)
        return [joint for joint in joints if joint.name in first ^ second and joint.type != "fixed"]

    def gaps(self, joints: list[Joint]) -> Array:
        """From the parent's points to the child's, with the joints at their starts."""
        ends = []
        for link, points in zip(self.links, self.points, strict=True):
            pose = IDENTITY
            for joint in _joints_above(link, joints):
                pose = compose(joint.child_pose(), pose)
            ends.append(_transformed(pose, points))
        return (ends[1] - ends[0]).ravel()

    def add_sites(self, bodies: Mapping[str, mujoco.MjsBody], first_number: int) -> list[tuple[str, str]]:
        """The names of the pairs of sites that are to be pinned together."""
        pairs = []
        for number, points in enumerate(self.points.swapaxes(0, 1), first_number):
            pairs.append((f"{self.name}_parent_{number}", f"{self.name}_child_{number}"))
            for link, name, point in zip(self.links, pairs[-1], points, strict=True):
                bodies[link].add_site(name=name, pos=point, rgba=(0, 0, 0, 0))
        return pairs


def declared_joints(extensions: list[Tags]) -> list[Tags]:
    return [joint for each in extensions if not each.element.get("reference") for joint in each.all("joint")]


def read_closing_joint(tags: Tags, frames: LinkFrames, fixed_link: str | None) -> ClosingJoint:
    """`fixed_link` stands in for the world, if the robot has a link that cannot move."""
    if (kind := tags.element.get("type", "")) not in _SHARED_POINTS:
        raise ConfigError(f"its type is {kind!r}, but a loop can be closed only by {', '.join(_SHARED_POINTS)}")
    parent, child = tags.text("parent"), tags.text("child")
    if parent == "world" and parent not in frames.links:
        if fixed_link is None:
            raise ConfigError("it holds a floating robot to the world: give the robot `base: fixed`")
        parent = fixed_link
    if unknown := sorted({parent, child} - frames.links):
        raise ConfigError(unknown_name("link", unknown[0], frames.links))
    joint_in_model = compose(frames.in_model(child), pose_from_rpy(**frames.mount(child, tags, is_classic=False)))

    axis = np.array(parse_numbers(tags.text("axis/xyz") or "0 0 1", 3, "<axis><xyz>"))
    axis_frame = tags.section("axis/xyz").element.get("expressed_in")
    if tags.text("axis/use_parent_model_frame").lower() in ("true", "1"):
        axis_frame = "__model__"
    if _SHARED_POINTS[kind] != 2:
        axis = np.array([0.0, 0.0, 1.0])
    elif not (length := np.linalg.norm(axis)):
        raise ConfigError("its axis is all zeros")
    else:
        axis = Rotation.from_quat((frames.in_model(axis_frame) if axis_frame else joint_in_model)[3:]).apply(
            axis / length
        )
    points = joint_in_model[:3] + _POINT_SPACING * np.array([np.zeros(3), axis, plane_axes(axis)[0]])
    points = points[: _SHARED_POINTS[kind]]
    in_links = [_transformed(relative_pose(frames.in_model(link), IDENTITY), points) for link in (parent, child)]
    return ClosingJoint(tags.element.get("name", ""), kind, (parent, child), np.array(in_links))


def read_loops(
    extensions: list[Tags], frames: LinkFrames, joints: list[Joint], fixed_link: str | None
) -> list[ClosingJoint]:
    """Leaves out a joint between links that are rigid with each other anyway."""
    loops = []
    for tags in declared_joints(extensions):
        try:
            loop = read_closing_joint(tags, frames, fixed_link)
        except ConfigError as error:
            _log.warning("the <gazebo> joint %r is left out: %s", tags.element.get("name", ""), error)
            continue
        if loop.type == "universal":
            _log.warning("the <gazebo> joint %r is universal, but becomes a ball joint, which twists too", loop.name)
        if loop.tree_joints(joints):
            loops.append(loop)
    return loops


def start_closed(loops: list[ClosingJoint], joints: list[Joint], adjustable: Collection[str]) -> None:
    """Move the starts of the adjustable joints so that the loops are closed, where the others start away from 0."""
    in_loops = {joint.name for loop in loops for joint in loop.tree_joints(joints)}
    free = [joint for joint in joints if joint.name in in_loops and joint.name in adjustable and not joint.is_locked]

    def gaps(starts: Array) -> Array:
        for joint, start in zip(free, starts, strict=True):
            joint.start = float(start)
        start_mimics(joints)
        return np.concatenate([loop.gaps(joints) for loop in loops])

    if free and np.abs(gaps(guess := np.array([joint.start for joint in free]))).max() > 1e-9:
        from scipy.optimize import least_squares  # few robots need it, and it is slow to import

        bounds = np.transpose([joint.limits for joint in free])
        gaps(least_squares(gaps, guess, bounds=bounds, method="dogbox", gtol=1e-14).x)
    for loop in loops:
        if (gap := np.abs(loop.gaps(joints)).max()) > _WIDEST_GAP:
            warning = "the joints' start positions leave the <gazebo> joint %r open by %.1f mm: it will snap shut"
            _log.warning(warning, loop.name, gap * 1e3)


def pin_together(spec: mujoco.MjSpec, first_site: str, second_site: str) -> None:
    kinds = {"type": mujoco.mjtEq.mjEQ_CONNECT, "objtype": mujoco.mjtObj.mjOBJ_SITE}
    name = f"{first_site} to {second_site}"  # By its name it is found again after a spawn.
    spec.add_equality(name=name, name1=first_site, name2=second_site, active=True, **kinds, **RIGID)


def _joints_above(link: str, joints: list[Joint]) -> Iterator[Joint]:
    by_child = {joint.child: joint for joint in joints}
    while joint := by_child.pop(link, None):
        yield joint
        link = joint.parent


def _transformed(pose: Array, points: Array) -> Array:
    return pose[:3] + Rotation.from_quat(pose[3:]).apply(points)
