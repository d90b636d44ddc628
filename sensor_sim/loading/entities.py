"""Finding the entities in a compiled model, and measuring their drives."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.loading.objects.plan import ObjectPlan
from sensor_sim.loading.robot_plan import RobotPlan, errors_of
from sensor_sim.model.entities import OBJECTS_NAMESPACE, Drive, Entity, default_label
from sensor_sim.model.names import Names
from sensor_sim.model.options import DriveOptions, EntityKind, WorldOptions


def describe_entities(
    model: mujoco.MjModel,
    names: Names,
    world: WorldOptions,
    plans: Sequence[RobotPlan],
    roots: Mapping[str, list[int]],
    objects: Sequence[ObjectPlan],
) -> dict[str, Entity]:
    """Those of the `robots` section, whose top bodies are `roots`, then each other tree under the name of its top."""
    tops = dict(roots)
    for root in np.setdiff1d(model.body_rootid[1:], [root for own in roots.values() for root in own]).tolist():
        if (name := names.links[root]) in tops:
            raise ConfigError(f"robots.{name} has the name of another robot, in the world's file: rename it")
        tops[name] = [root]
    if unknown := (world.entities or {}).keys() - tops.keys():
        raise ConfigError(f"world.entities: {unknown_name('entity', min(unknown), tops)}")

    bodies, joints = collections.defaultdict(list), collections.defaultdict(list)
    for body, root in enumerate(model.body_rootid.tolist()):
        bodies[root].append(body)
    for joint, index in names.joints.items():
        joints[model.body_rootid[model.jnt_bodyid[index]]].append(joint)
    movable = set(model.body_rootid[(model.body_jntnum > 0) | (model.body_mocapid >= 0)].tolist())
    actuated = set(model.body_rootid[_actuated_bodies(model)].tolist())

    labels = {each.name: each.options.label for each in objects}
    entities = {}
    for name, own in tops.items():
        given, can_move = world.entity(name), not movable.isdisjoint(own)
        if given.kind == "scenery" and can_move:
            raise ConfigError(
                f"world.entities.{name}.kind: it can move, so it is no scenery. Valid choices: object, robot"
            )
        is_robot = name in roots or (own[0] in actuated and name not in labels)
        kind: EntityKind = "robot" if is_robot else "object" if can_move else "scenery"
        entities[name] = Entity(
            name,
            given.kind or kind,
            given.label or labels.get(name.partition("/")[0]) or default_label(name),
            own[0],
            tuple(body for root in own for body in bodies[root]),
            tuple(joint for root in own for joint in joints[root]),
        )
    for plan in plans:
        with errors_of(plan.name, plan.options):
            entities[plan.name] = dataclasses.replace(
                entities[plan.name],
                namespace=plan.namespace,
                frame_prefix=plan.frame_prefix,
                description=plan.description,
                controllers=plan.controllers,
                drive=_measure_drive(model, entities[plan.name], plan, plan.drive) if plan.drive else None,
            )
    return entities


def with_objects_apart(entities: Mapping[str, Entity]) -> dict[str, Entity]:
    """Move the objects' joints out of the plain `joint_states`, if a robot's joints are there."""
    plain = [entity for entity in entities.values() if entity.joints and not entity.namespace]
    objects = [entity for entity in plain if entity.kind != "robot"]
    if len(objects) == len(plain):
        return dict(entities)
    return {**entities, **{each.name: dataclasses.replace(each, namespace=OBJECTS_NAMESPACE) for each in objects}}


def _actuated_bodies(model: mujoco.MjModel) -> list[int]:
    """The bodies that an actuator acts on: through a joint, a site or a tendon, or by adhesion."""
    kinds, wraps, bodies = mujoco.mjtTrn, mujoco.mjtWrap, []
    for kind, (target, second) in zip(map(kinds, model.actuator_trntype), model.actuator_trnid, strict=True):
        if kind == kinds.mjTRN_TENDON:
            path = slice(model.tendon_adr[target], model.tendon_adr[target] + model.tendon_num[target])
            ids, types = model.wrap_objid[path], model.wrap_type[path]
            bodies += [*model.jnt_bodyid[ids[types == wraps.mjWRAP_JOINT.value]]]
            bodies += [*model.site_bodyid[ids[types == wraps.mjWRAP_SITE.value]]]
        elif kind == kinds.mjTRN_BODY:
            bodies.append(target)
        elif kind == kinds.mjTRN_SLIDERCRANK:
            bodies += [*model.site_bodyid[[target, second]]]
        elif kind == kinds.mjTRN_SITE or (kind == kinds.mjTRN_SO3 and second >= 0):
            bodies.append(model.site_bodyid[target])
        else:
            bodies.append(model.jnt_bodyid[target])
    return bodies


def _measure_drive(model: mujoco.MjModel, robot: Entity, plan: RobotPlan, options: DriveOptions) -> Drive:
    choices = [joint.removeprefix(plan.frame_prefix) for joint in robot.joints]
    if unknown := {*options.left, *options.right}.difference(choices):
        raise ConfigError(f"drive: {unknown_name('joint', min(unknown), choices)}")
    wheels = tuple(plan.frame_prefix + name for name in (*options.left, *options.right))
    joints = [model.joint(name).id for name in wheels]
    tyres = [_tyre(model, joint) for joint in joints]
    sides = np.repeat([1.0, -1.0], [len(options.left), len(options.right)])

    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    root_to_world = data.xmat[robot.root].reshape(3, 3)
    hubs = np.array([data.xanchor[j] if t is None else data.geom_xpos[t] for j, t in zip(joints, tyres, strict=True)])
    hubs = (hubs - data.xpos[robot.root]) @ root_to_world
    left, right = hubs[sides > 0].mean(0), hubs[sides < 0].mean(0)
    track = np.linalg.norm(left - right)
    alignments = data.xaxis[joints] @ root_to_world @ (left - right)
    if not track or (np.abs(alignments) < 0.9 * track).any():
        raise ConfigError("drive: the wheels must turn about the line from the right ones to the left ones")
    if options.wheel_radius is None and tyres[0] is None:
        raise ConfigError(f"drive: {wheels[0]!r} has no collision shape to measure: give wheel_radius")
    radius = options.wheel_radius or _radius(model, tyres[0] or 0)
    separation = options.wheel_separation or float(track)
    turning = -sides * separation / 2
    twist_to_wheels = np.sign(alignments)[:, None] * np.column_stack([np.ones_like(turning), turning]) / radius
    heading = np.arctan2(right[0] - left[0], left[1] - right[1])
    axle = np.array([*(left + right)[:2] / 2, heading])
    return Drive(options, wheels, twist_to_wheels, radius, separation, axle, plan.odometry_sensor)


def _tyre(model: mujoco.MjModel, joint: int) -> int | None:
    """The largest solid geom that turns with the joint."""
    turns_with = model.body_weldid[model.geom_bodyid] == model.jnt_bodyid[joint]
    geoms = np.flatnonzero(turns_with & ((model.geom_contype | model.geom_conaffinity) != 0))
    return int(geoms[model.geom_rbound[geoms].argmax()]) if len(geoms) else None


def _radius(model: mujoco.MjModel, geom: int) -> float:
    """Of a wheel's three half sides two are its radius, so the middle one is, however wide the wheel."""
    return float(np.median(model.geom_aabb[geom, 3:]))
