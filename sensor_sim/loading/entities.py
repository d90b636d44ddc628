"""Finding the entities in a compiled model."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.loading.drives.measuring import measure_drive
from sensor_sim.loading.objects.plan import ObjectPlan
from sensor_sim.loading.robot_plan import RobotPlan, errors_of
from sensor_sim.model.entities import OBJECTS_NAMESPACE, Entity, default_label
from sensor_sim.model.names import Names
from sensor_sim.model.options import EntityKind, JointOptions, WorldOptions


def describe_entities(
    model: mujoco.MjModel,
    names: Names,
    world: WorldOptions,
    plans: Sequence[RobotPlan],
    roots: Mapping[str, list[int]],
    objects: Sequence[ObjectPlan],
    servos: dict[str, JointOptions],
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
                drive=measure_drive(model, entities[plan.name].root, plan, plan.drive, servos) if plan.drive else None,
            )
    return entities


def with_objects_apart(entities: Mapping[str, Entity], even_alone: bool) -> dict[str, Entity]:
    """Move the objects' joints out of the plain `joint_states`, if a robot's joints are there or `even_alone`."""
    plain = [entity for entity in entities.values() if entity.joints and not entity.namespace]
    objects = [entity for entity in plain if entity.kind != "robot"]
    if len(objects) == len(plain) and not even_alone:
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
