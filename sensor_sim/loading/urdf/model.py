"""A URDF as a MuJoCo model. Every link stays a body, so that it can carry a sensor and has a frame."""

import collections
import logging
from collections.abc import Collection
from typing import NamedTuple
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from sensor_sim.base.errors import ConfigError
from sensor_sim.loading.floor_probe import floor_probe, warn_if_stuck
from sensor_sim.loading.gazebo.extensions import averaged_links
from sensor_sim.loading.gazebo.frames import LinkFrames
from sensor_sim.loading.gazebo.physics import PhysicsTags, read_physics_tags
from sensor_sim.loading.gazebo.tags import Tags
from sensor_sim.loading.meshes.assets import Assets
from sensor_sim.loading.meshes.concave import convex_pieces, loose_pieces
from sensor_sim.loading.robot_plan import RobotPlan
from sensor_sim.loading.urdf.actuators import servo_settings
from sensor_sim.loading.urdf.collisions import exclude_collisions
from sensor_sim.loading.urdf.description import root_link
from sensor_sim.loading.urdf.elements import placement
from sensor_sim.loading.urdf.inertia import has_mass, set_inertia
from sensor_sim.loading.urdf.joints import WORLD, Joint, read_joints
from sensor_sim.loading.urdf.loops import read_loops, start_closed
from sensor_sim.loading.urdf.shapes import Shapes
from sensor_sim.loading.urdf.spelling import misspellings
from sensor_sim.loading.urdf.surfaces import soften_onset
from sensor_sim.model.options import JointOptions

_log = logging.getLogger(__name__)
_FOOT_HEIGHT = 0.01  # m above a robot's lowest point within which a shape stands on the floor too
_FLOOR_REACH = 0.15  # m above a robot's start from which its floor is sought


class RobotModel(NamedTuple):
    spec: mujoco.MjSpec
    servos: dict[str, JointOptions]
    """The settings of the servos that it needs, by joint name."""
    pins: list[tuple[str, str]]
    """The pairs of sites that are to be pinned together, to close its loops."""


def build_model(robot: Element, plan: RobotPlan, timestep: float, is_loose_object: bool = False) -> RobotModel:
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    root, options = root_link(robot), plan.options
    for sentence in dict.fromkeys(misspellings(robot)):
        _log.warning("robot %r: %s", plan.name, sentence)
    wheels = plan.drive.joints if plan.drive else ()
    extensions = Tags(robot).all("gazebo")
    joints, tags = read_joints(robot, options.joints, wheels), read_physics_tags(robot, extensions)
    floats = options.base == "floating" or (options.base is None and plan.drive is not None)
    _warn_of_static(plan, root, joints, floats, tags.is_static)
    loops = read_loops(extensions, LinkFrames(plan, Tags(robot), ()), joints, None if floats else root)
    servos = servo_settings(robot, joints, loops, tags, options.joints, wheels)
    start_closed(loops, joints, {name for name, servo in servos.items() if servo.passive and servo.position is None})
    bodies, assemblies = _add_bodies(spec, root, joints, floats, tags)
    links = {link.attrib["name"]: link for link in robot.iterfind("link")}
    if looped := links.keys() - bodies.keys():
        raise ConfigError(f"link {min(looped)!r} is in a loop of joints, but a URDF must be a tree")

    sdf = None
    if plan.sdf:
        from sensor_sim.loading.urdf.sdf_parts import SdfParts  # A URDF needs none of the code for SDF's looks.

        sdf = SdfParts(spec, plan.sdf, plan.name)
    is_rigid = sum(map(bool, assemblies.values())) == 1
    cut = loose_pieces if is_loose_object and is_rigid else convex_pieces if len(assemblies) == 1 else None
    shapes = Shapes(robot, Assets(spec, plan.name), options.gltf_up == "y", cut, sdf)
    mended = []
    for head, members in assemblies.items():
        for name in members:
            try:
                bounds = shapes.add(bodies[name], links[name])
                is_weightless = head != WORLD and not any(has_mass(links[member]) for member in members)
                needs_mass = is_weightless and (name == head or bounds is not None)
                if name != WORLD and set_inertia(bodies[name], links[name], bounds, needs_mass):
                    mended.append(name)
            except ConfigError as error:
                raise ConfigError(f"link {name!r}: {error}") from None
    if sdf:
        sdf.finish(bodies)
    soften_onset(spec, timestep)
    if averaged := ", ".join(averaged_links(robot)):
        warning = "robot %r: friction is the same in every direction here, so mu1 and mu2 are averaged for %s"
        _log.warning(warning, plan.name, averaged)
    if mended:
        _log.warning("robot %r: mended the missing or impossible inertia of %s", plan.name, ", ".join(mended))

    for joint in joints:
        if joint.leader:
            joint.add_coupling(spec)
    for name in _lumped_with([name for name, has in tags.has_gravity.items() if not has], joints, tags) - {WORLD}:
        bodies[name].gravcomp = 1.0
    heads = {name: head for head, members in assemblies.items() for name in members}
    neighbours = [(joint.parent, joint.child) for joint in joints] + [loop.links for loop in loops]
    tagged = _lumped_with(tags.self_colliding, joints, tags)
    exclude_collisions(spec, links, heads, neighbours, options.self_collision, tagged)
    pins: list[tuple[str, str]] = []
    for loop in loops:
        pins += loop.add_sites(bodies, len(pins))
    return RobotModel(spec, servos, pins)


def _warn_of_static(plan: RobotPlan, root: str, joints: list[Joint], floats: bool, is_static: bool | None) -> None:
    """`base` and the drive decide whether a robot floats, and <static> does not."""
    if is_static and ((floats and not plan.options.base) or any(j.type in ("floating", "planar") for j in joints)):
        _log.warning("robot %r is <static>, but its drive or its floating or planar joints can move it", plan.name)
    elif is_static is False and not (floats or plan.options.base or root == WORLD):
        _log.warning("robot %r is not <static>, but its base is fixed: give it `base: floating`", plan.name)


def _lumped_with(links: Collection[str], joints: list[Joint], tags: PhysicsTags) -> set[str]:
    """Those links and all that Gazebo merges with them, since a tag of one then holds for the others."""
    lumping = [each for each in joints if each.type == "fixed" and each.name not in tags.unlumped]
    pairs, found = [{each.parent, each.child} for each in lumping if each.parent != WORLD], set(links)
    while more := {link for pair in pairs if pair & found for link in pair} - found:
        found |= more
    return found


def _add_bodies(
    spec: mujoco.MjSpec, root: str, joints: list[Joint], floats: bool, tags: PhysicsTags
) -> tuple[dict[str, mujoco.MjsBody], dict[str, list[str]]]:
    """The bodies by link name, and the links that move as one, by the first of them; `world` has those that don't."""
    bodies = {root: spec.worldbody if root == WORLD else spec.worldbody.add_body(name=root)}
    heads = {root: root if floats else WORLD}
    if floats and root != WORLD:
        bodies[root].add_freejoint()
    below = collections.defaultdict(list)
    for joint in joints:
        below[joint.parent].append(joint)
    waiting = list(below[root])
    for joint in waiting:
        if joint.child == WORLD:
            raise ConfigError(f"joint {joint.name!r} moves the link {WORLD!r}, which can only be the root")
        body = bodies[joint.child] = bodies[joint.parent].add_body(name=joint.child, **placement(joint.child_pose()))
        is_free = joint.parent == WORLD and (joint.type == "floating" or (floats and joint.type == "fixed"))
        if not is_free:
            joint.add_to(body, tags)
        elif joint.type == "floating":
            joint.set_dynamics(body.add_freejoint())
        else:
            body.add_freejoint()
        heads[joint.child] = heads[joint.parent] if joint.type == "fixed" and not is_free else joint.child
        waiting += below[joint.child]
    assemblies: dict[str, list[str]] = {WORLD: []}
    for name, head in heads.items():
        assemblies.setdefault(head, []).append(name)
    return bodies, assemblies


def stand_on_ground(model: mujoco.MjModel, root: int, finds_floor: bool, takes_any_floor: bool) -> None:
    """Raise or lower a floating robot's start until its lowest solid point is at z = 0.

    If it `finds_floor`, one near that height, or a terrain that it is in, serves instead. If it `takes_any_floor`, the
    one under its start does.
    """
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    geoms = np.flatnonzero((model.body_rootid[model.geom_bodyid] == root) & (model.geom_contype != 0))
    bottoms = [data.geom_xpos[geom, 2] - _reach(model, geom, -data.geom_xmat[geom, 6:]) for geom in geoms.tolist()]
    lowest = min(bottoms, default=0.0)
    if finds_floor or takes_any_floor:
        contype, conaffinity = (
            np.bitwise_or.reduce(bits[geoms]) for bits in (model.geom_contype, model.geom_conaffinity)
        )
        meets_it = ((model.geom_contype & conaffinity) | (model.geom_conaffinity & contype)) != 0
        feet = data.geom_xpos[geoms[np.less(bottoms, lowest + _FOOT_HEIGHT)], :2]
        start = data.xpos[root, 2] * takes_any_floor + _FLOOR_REACH
        with floor_probe(model, data, meets_it & (model.body_weldid[model.geom_bodyid] == 0)) as floor_below:
            floor = np.fmax.reduce([floor_below(place, start) for place in (data.xpos[root, :2], *feet)])
        if floor > (-np.inf if takes_any_floor else -_FLOOR_REACH):
            lowest -= floor
        elif takes_any_floor:
            _log.warning("there is no floor under the robot whose base is %r", model.body(root).name)
            return
    height = model.jnt_qposadr[model.body_jntadr[root]] + 2
    for positions in (model.qpos0, model.qpos_spring, model.key_qpos):
        positions[..., height] -= lowest
    model.body_pos[root, 2] -= lowest
    if finds_floor or takes_any_floor:
        warn_if_stuck(model, data, root)


def _reach(model: mujoco.MjModel, geom: int, direction: np.ndarray) -> float:
    """How far a geom extends along a direction in its own frame."""
    size, kind = model.geom_size[geom], mujoco.mjtGeom(model.geom_type[geom])
    if kind == mujoco.mjtGeom.mjGEOM_MESH:
        mesh = model.geom_dataid[geom]
        return (model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]] @ direction).max()
    if kind == mujoco.mjtGeom.mjGEOM_BOX:
        return size @ np.abs(direction)
    if kind == mujoco.mjtGeom.mjGEOM_SPHERE:
        return size[0]
    if kind == mujoco.mjtGeom.mjGEOM_ELLIPSOID:
        return float(np.linalg.norm(size * direction))
    around = np.hypot(*direction[:2]) if kind == mujoco.mjtGeom.mjGEOM_CYLINDER else 1.0
    return size[0] * around + size[1] * abs(direction[2])
