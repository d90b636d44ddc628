"""A URDF as a MuJoCo model. Every link stays a body, so that it can carry a sensor and has a frame."""

import collections
import itertools
import logging
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from sensor_sim.errors import ConfigError
from sensor_sim.world.assets import Assets
from sensor_sim.world.options import JointOptions
from sensor_sim.world.robot_plan import RobotPlan
from sensor_sim.world.urdf.description import root_link
from sensor_sim.world.urdf.elements import placement
from sensor_sim.world.urdf.inertia import has_mass, set_inertia
from sensor_sim.world.urdf.joints import Joint, read_joints, servo_settings
from sensor_sim.world.urdf.shapes import Shapes
from sensor_sim.world.urdf.spelling import misspellings
from sensor_sim.world.urdf.surfaces import soften_onset

_log = logging.getLogger(__name__)

_WORLD = "world"
"""By ROS's convention a root link of this name is the world itself."""


def build_model(robot: Element, plan: RobotPlan, timestep: float) -> tuple[mujoco.MjSpec, dict[str, JointOptions]]:
    """The robot's model, and the settings of its servos by joint name."""
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    root, options = root_link(robot), plan.options
    for sentence in dict.fromkeys(misspellings(robot)):
        _log.warning("robot %r: %s", plan.name, sentence)
    joints = read_joints(robot, options.joints)
    floats = options.base == "floating" or (options.base is None and plan.drive is not None)
    bodies, assemblies = _add_bodies(spec, root, joints, floats)
    links = {link.attrib["name"]: link for link in robot.iterfind("link")}
    for name in sorted(links.keys() - bodies.keys()):
        raise ConfigError(f"link {name!r} is in a loop of joints, but a URDF must be a tree")

    shapes = Shapes(robot, Assets(spec, plan.name), options.gltf_up == "y", is_scenery=len(assemblies) == 1)
    mended = []
    for head, members in assemblies.items():
        for name in members:
            try:
                bounds = shapes.add(bodies[name], links[name])
                is_weightless = head != _WORLD and not any(has_mass(links[member]) for member in members)
                needs_mass = is_weightless and (name == head or bounds is not None)
                if name != _WORLD and set_inertia(bodies[name], links[name], bounds, needs_mass):
                    mended.append(name)
            except ConfigError as error:
                raise ConfigError(f"link {name!r}: {error}") from None
    soften_onset(spec, timestep)
    if mended:
        _log.warning("robot %r: mended the missing or impossible inertia of %s", plan.name, ", ".join(mended))

    for joint in joints:
        if joint.leader:
            joint.add_coupling(spec)
    _exclude_collisions(spec, links, joints, assemblies, options.self_collision)
    return spec, servo_settings(robot, joints, options.joints, plan.drive)


def _add_bodies(
    spec: mujoco.MjSpec, root: str, joints: list[Joint], floats: bool
) -> tuple[dict[str, mujoco.MjsBody], dict[str, list[str]]]:
    """The bodies by link name, and the links that move as one, by the first of them; `world` has those that don't."""
    bodies = {root: spec.worldbody if root == _WORLD else spec.worldbody.add_body(name=root)}
    heads = {root: root if floats else _WORLD}
    if floats and root != _WORLD:
        bodies[root].add_freejoint()
    below = collections.defaultdict(list)
    for joint in joints:
        below[joint.parent].append(joint)
    waiting = list(below[root])
    for joint in waiting:
        if joint.child == _WORLD:
            raise ConfigError(f"joint {joint.name!r} moves the link {_WORLD!r}, which can only be the root")
        body = bodies[joint.child] = bodies[joint.parent].add_body(name=joint.child, **placement(joint.child_pose()))
        is_free = joint.parent == _WORLD and (joint.type == "floating" or (floats and joint.type == "fixed"))
        if is_free:
            body.add_freejoint()
        else:
            joint.add_to(body)
        heads[joint.child] = heads[joint.parent] if joint.type == "fixed" and not is_free else joint.child
        waiting += below[joint.child]
    assemblies: dict[str, list[str]] = {_WORLD: []}
    for name, head in heads.items():
        assemblies.setdefault(head, []).append(name)
    return bodies, assemblies


def _exclude_collisions(
    spec: mujoco.MjSpec,
    links: dict[str, Element],
    joints: list[Joint],
    assemblies: dict[str, list[str]],
    self_collision: bool,
) -> None:
    """MuJoCo itself keeps neighbours from colliding, except those of a link that is fixed to the world."""
    heads = {name: head for head, members in assemblies.items() for name in members}
    on_base = {joint.child for joint in joints if heads[joint.parent] == _WORLD}
    solid = [name for name, link in links.items() if link.find("collision") is not None and name != _WORLD]
    for first, second in itertools.combinations(solid, 2):
        pair = {heads[first], heads[second]}
        if len(pair) == 2 and (not self_collision or (_WORLD in pair and pair & on_base)):
            spec.add_exclude(bodyname1=first, bodyname2=second)


def stand_on_ground(model: mujoco.MjModel, root: int) -> None:
    """Raise or lower a floating robot's start until its lowest solid point is at z = 0."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    geoms = np.flatnonzero((model.body_rootid[model.geom_bodyid] == root) & (model.geom_contype != 0))
    lowest = min(
        (data.geom_xpos[geom, 2] - _reach(model, geom, -data.geom_xmat[geom, 6:]) for geom in geoms.tolist()),
        default=0.0,
    )
    height = model.jnt_qposadr[model.body_jntadr[root]] + 2
    for positions in (model.qpos0, model.qpos_spring, model.key_qpos):
        positions[..., height] -= lowest
    model.body_pos[root, 2] -= lowest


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
    around = np.hypot(*direction[:2]) if kind == mujoco.mjtGeom.mjGEOM_CYLINDER else 1.0
    return size[0] * around + size[1] * abs(direction[2])
