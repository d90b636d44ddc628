"""The rollers of mecanum and omni wheels.

MuJoCo's friction is the same in every direction. So such a wheel gets a second, free hinge through its hub, before its
own and parallel to the roller that touches the floor, and a round tyre that gives way about that hinge as the roller
would. A real wheel keeps bringing a fresh roller to the floor, so physics puts the hinge back to 0 after each step.
"""

import logging

import mujoco
import numpy as np

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array
from sensor_sim.loading.drives.chassis import UP, Chassis, Wheel
from sensor_sim.loading.drives.measuring import with_wheels
from sensor_sim.loading.gazebo.drives import slides_on_floor
from sensor_sim.loading.gazebo.extensions import Grip, grips
from sensor_sim.loading.mujoco_log import caught_warnings
from sensor_sim.loading.robot_plan import RobotPlan
from sensor_sim.model.drive import ROLLER_GROUP

_log = logging.getLogger(__name__)

_LEVEL = 0.1  # the most z of a direction of grip
_ROLLER_SHARE = 0.05  # of a wheel's moment of inertia, for its rollers
_SPIN_DOWN = 1.0  # s in which a free roller loses most of its speed
_THINNEST = 0.3  # a tyre's half width over its radius; a sharper rim would make its contacts ill-conditioned
_JOINT_FIELDS = (
    *("name", "pos", "axis", "ref", "stiffness", "springref", "springdamper", "limited", "range", "margin", "group"),
    *("solref_limit", "solimp_limit", "actfrclimited", "actfrcrange", "actgravcomp", "armature", "damping"),
    *("frictionloss", "solref_friction", "solimp_friction"),
)
_CONTACT_FIELDS = (
    "contype",
    "conaffinity",
    "condim",
    "priority",
    "friction",
    "solref",
    "solimp",
    "margin",
    "gap",
)


def add_rollers(spec: mujoco.MjSpec, root: str, plan: RobotPlan) -> None:
    """To the wheels of a holonomic drive, and to any that grips in one direction only. `spec` has no frame prefix."""
    by_link = {} if plan.urdf is None else grips(plan.urdf)
    if not (by_link or (plan.drive and plan.drive.is_holonomic)):
        return
    try:
        with caught_warnings():  # The whole model will give them.
            model = spec.copy().compile()
    except ValueError:
        return  # So will it give this error, with the files' names.
    chassis = Chassis(model, model.body(root).id if root else 1, sdf=plan.sdf)
    axes: dict[int, Array] = {}
    for link, grip in by_link.items():
        joints = [each for each in chassis.names if model.jnt_bodyid[each] == model.body_weldid[model.body(link).id]]
        if joints and (axis := _roller_axis(chassis, chassis.wheel(joints[-1]), link, grip)) is not None:
            axes[joints[-1]] = axis
        else:
            _log.warning(
                "link %r grips in every direction: fdir1 must be a wheel's, along its axle or `expressed_in` its base",
                link,
            )
    is_for_show = False
    if plan.drive and (drive := with_wheels(plan.drive, chassis)).is_holonomic:
        wheels = [chassis.wheel(chassis.hinge(name)) for name in drive.driven]
        centre = np.mean([wheel.hub for wheel in wheels], axis=0)
        axes = {wheel.joint: _usual_axis(wheel, centre, drive.type == "mecanum") for wheel in wheels} | axes
        is_for_show = plan.urdf is not None and slides_on_floor(plan.urdf)
    # A wheel may have rollers already, which its file models one by one.
    bodies, fitted = spec.bodies, [joint for joint in axes if chassis.wheel(joint).roller is None]
    for joint in fitted:
        _fit(chassis, bodies, chassis.wheel(joint), axes[joint], is_for_show)
    for key in spec.keys:
        if len(key.qpos) == model.nq:
            key.qpos = np.insert(key.qpos, model.jnt_qposadr[fitted], 0.0)
        if len(key.qvel) == model.nv:
            key.qvel = np.insert(key.qvel, model.jnt_dofadr[fitted], 0.0)


def _roller_axis(chassis: Chassis, wheel: Wheel, link: str, grip: Grip) -> Array | None:
    """A roller grips along its axis. None if the direction is not level, or turns with the wheel."""
    model = chassis.model
    links = [model.body(body).name for body in range(model.nbody)]
    scoped = link.removesuffix(link.rpartition("::")[2]) + (grip.frame or link.rpartition("::")[2])
    frame = next((links.index(name) for name in (scoped, grip.frame) if name and name in links), None)
    if frame is None:
        return None
    direction = chassis.body_pose(frame)[1] @ grip.direction
    is_on_wheel = model.body_weldid[frame] == model.jnt_bodyid[wheel.joint]
    if abs(direction[2]) > _LEVEL or (is_on_wheel and abs(direction @ wheel.axis) < 1 - _LEVEL**2):
        return None
    axis = direction if grip.is_along else np.cross(UP, direction)
    return axis if abs(axis @ wheel.rolling) > _LEVEL else None


def _usual_axis(wheel: Wheel, centre: Array, is_mecanum: bool) -> Array:
    """A mecanum wheel's lower roller lies across the line to the robot's centre, so that the robot can turn."""
    if not is_mecanum:
        return wheel.rolling
    outward = wheel.hub - centre
    slant = -1.0 if (outward @ wheel.rolling) * (outward @ wheel.axis) > 0 else 1.0
    return wheel.rolling + slant * np.cross(UP, wheel.rolling)


def _fit(chassis: Chassis, bodies: list[mujoco.MjsBody], wheel: Wheel, axis: Array, is_for_show: bool) -> None:
    model, number = chassis.model, chassis.model.jnt_bodyid[wheel.joint]
    if wheel.tyre is None or wheel.radius is None or model.body_jntnum[number] > 1:
        raise ConfigError(f"{wheel.name!r} gets no rollers: its link needs a collision shape, and no other joint")
    body, (origin, axes) = bodies[number], chassis.body_pose(number)
    axle, anchor = wheel.axis @ axes, model.jnt_pos[wheel.joint]
    hub = anchor + axle * (((wheel.hub - origin) @ axes - anchor) @ axle)

    # The second hinge does not really turn the wheel, so the wheel's inertia moves from its body to its own joint.
    inertia_axes = np.zeros(9)
    mujoco.mju_quat2Mat(inertia_axes, model.body_iquat[number])
    moment = model.body_inertia[number] @ (axle @ inertia_axes.reshape(3, 3)) ** 2
    body.explicitinertial, body.mass, body.ipos, body.iquat = True, model.body_mass[number], hub, (1, 0, 0, 0)
    body.fullinertia[0], body.inertia = np.nan, np.full(3, _ROLLER_SHARE * moment)

    # A body's joints act in their order, and a new one comes last. So the new one takes the old one's part.
    roller, own = body.joints[0], body.add_joint(type=mujoco.mjtJoint.mjJNT_HINGE)
    for field in _JOINT_FIELDS:
        value = getattr(roller, field)
        if field == "name":
            roller.name = ""
        setattr(own, field, value)
    own.armature += (1 - _ROLLER_SHARE) * moment
    roller.pos, roller.axis, roller.group = hub, axis @ axes, ROLLER_GROUP
    roller.limited = mujoco.mjtLimited.mjLIMITED_FALSE
    roller.ref = roller.armature = roller.frictionloss = 0.0
    roller.stiffness[:] = roller.damping[:] = 0.0
    roller.damping[0] = _ROLLER_SHARE * moment / _SPIN_DOWN

    half_sides = np.sort(model.geom_aabb[wheel.tyre, 3:])
    half_width = half_sides[0] if half_sides[1] - half_sides[0] > half_sides[2] - half_sides[1] else wheel.radius
    shape = {"type": mujoco.mjtGeom.mjGEOM_SPHERE, "size": (wheel.radius, 0, 0)}
    if half_width < wheel.radius:
        size = (wheel.radius, wheel.radius, max(half_width, _THINNEST * wheel.radius))
        shape = {"type": mujoco.mjtGeom.mjGEOM_ELLIPSOID, "size": size}
    mujoco.mju_quatZ2Vec(turn := np.zeros(4), axle)
    contact = {field: getattr(model, f"geom_{field}")[wheel.tyre] for field in _CONTACT_FIELDS}
    if is_for_show:  # Its file makes the wheels slippery only so that they do not hinder the plug-in.
        contact |= {"condim": 3, "priority": 0, "friction": (1.0, 0.005, 0.0001)}
    name = model.geom(wheel.tyre).name
    for solid in chassis.solids(number):
        owner = model.geom_bodyid[solid]
        geom = bodies[owner].geoms[solid - model.body_geomadr[owner]]
        geom.contype = geom.conaffinity = 0
        if solid == wheel.tyre:
            geom.name = ""  # A contact sensor finds the new tyre by the old one's name.
    body.add_geom(name=name, pos=hub, quat=turn, mass=0, group=3, **shape, **contact)
