"""The world's file, its robots and its objects, compiled into one model.

What reads mesh files is imported where it is needed, which saves an MJCF model a tenth of its start-up.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import mujoco

from sensor_sim.base.errors import ConfigError, errors_about, unknown_name
from sensor_sim.compute.spatial import pose_from_rpy
from sensor_sim.loading.arena import compile_with_room
from sensor_sim.loading.drives.rollers import add_rollers
from sensor_sim.loading.entities import describe_entities, with_objects_apart
from sensor_sim.loading.mjcf import read_mjcf
from sensor_sim.loading.mujoco_log import warnings_logged
from sensor_sim.loading.objects.plan import ObjectPlan
from sensor_sim.loading.objects.steering import discount_steered_inertia, let_push
from sensor_sim.loading.physics_settings import apply_physics, default_to_firm_friction
from sensor_sim.loading.robot_plan import RobotPlan, errors_of
from sensor_sim.loading.sdf import is_sdf, read_world
from sensor_sim.loading.servo_gains import add_servo, tune_servos
from sensor_sim.loading.urdf.description import is_description
from sensor_sim.loading.urdf.elements import placement
from sensor_sim.loading.urdf.loops import pin_together
from sensor_sim.model.entities import Entity
from sensor_sim.model.map_options import MAP_SUFFIXES, MapOptions
from sensor_sim.model.names import Names
from sensor_sim.model.object_options import MESH_SUFFIXES
from sensor_sim.model.options import SHIPPED_WORLDS, JointOptions, MeshWorldOptions, WorldOptions


class LoadedModel(NamedTuple):
    spec: mujoco.MjSpec
    """What the model was compiled from. It lacks the servos' gains and the height at which a URDF stands."""
    model: mujoco.MjModel
    names: Names
    entities: dict[str, Entity]
    servos: dict[str, JointOptions]
    """The settings of the servos that were added, by joint name."""
    objects: Sequence[ObjectPlan]
    """An SDF world's actors, and then those of the `objects` section."""


@warnings_logged()
def load_model(options: WorldOptions, plans: Sequence[RobotPlan], objects: Sequence[ObjectPlan] = ()) -> LoadedModel:
    with errors_about("world.file"):
        spec = _world_model(options)
    named_by_user = [*spec.meshes, *spec.textures] if _is_mjcf(options.file) else []
    servos: dict[str, JointOptions] = {}
    roots: dict[str, list[mujoco.MjsBody]] = {}
    timestep = (options.timestep or spec.option.timestep) / options.substeps
    pins: list[tuple[str, str]] = []
    for plan in plans:
        with errors_of(plan.name, plan.options):
            roots[plan.name], own_servos, own_pins = _add_robot(spec, plan, timestep)
            pins += [(plan.frame_prefix + first, plan.frame_prefix + second) for first, second in own_pins]
            for joint, settings in own_servos.items():
                add_servo(spec, plan.frame_prefix + joint)
                servos[plan.frame_prefix + joint] = settings
    if is_sdf(options.file):
        from sensor_sim.loading.objects.actors import plan_actors

        objects = [*plan_actors(read_world(options)), *objects]
    if objects:
        from sensor_sim.loading.objects.placing import add_objects

        pins += add_objects(spec, objects, options, roots, timestep)
    if pushers := {each.name for each in objects if each.options.path and each.options.shape != "person"}:
        let_push(spec, pushers)
    # These come last, so that closing a loop moves no other equality within MuJoCo's state.
    for sites in pins:
        pin_together(spec, *sites)
    if any(plan.urdf is not None for plan in plans):
        default_to_firm_friction(spec)
    apply_physics(spec, options.physics)
    if servos:  # No other integrator keeps stiff servos on light links stable.
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_DISCRETE
    _store_assets_once(spec, named_by_user)
    try:
        model = compile_with_room(spec)
    except ValueError as error:
        files: list[Path | str] = [options.file, *(plan.options.file for plan in plans if plan.options.file)]
        files += dict.fromkeys(each.options.file for each in objects if each.options.file and not each.is_actor)
        raise ConfigError(f"world.file: cannot load {' with '.join(map(str, files))}: {str(error).strip()}") from None

    root_ids = {name: [body.id for body in bodies] for name, bodies in roots.items()}
    for plan in plans:
        if plan.urdf is not None and plan.options.xyz is None:
            from sensor_sim.loading.urdf.model import stand_on_ground

            for root in root_ids[plan.name]:
                if model.body_dofnum[root] == 6:
                    stand_on_ground(model, root, finds_floor=is_sdf(options.file))
    tune_servos(model, servos)
    discount_steered_inertia(model)
    names = Names(model, {each.name for each in objects if each.options.shape == "person"})
    entities = describe_entities(model, names, options, plans, root_ids, objects, servos)
    for entity in entities.values():
        for body in entity.bodies:
            names.robots[body], names.frame_prefixes[body] = entity.name, entity.frame_prefix
            names.namespaces[body] = entity.namespace.strip("/")
    # Only an object's joints move to another namespace. The sensors on it keep theirs.
    return LoadedModel(spec, model, names, with_objects_apart(entities), servos, objects)


@warnings_logged()
def world_timestep(options: WorldOptions) -> float:
    """[s], without compiling the model."""
    if not options.timestep and is_sdf(options.file):
        from sensor_sim.loading.sdf_world import sdf_timestep

        return sdf_timestep(options)
    physics_file = options.file if _is_mjcf(options.file) else SHIPPED_WORLDS["ground"]
    return options.timestep or read_mjcf(physics_file).option.timestep


def _is_mjcf(path: Path) -> bool:
    return not (path.suffix.lower() in (*MESH_SUFFIXES, *MAP_SUFFIXES) or is_sdf(path) or is_description(path))


def _store_assets_once(spec: mujoco.MjSpec, kept_apart: Sequence[mujoco.MjsMesh | mujoco.MjsTexture]) -> None:
    """Merge equal meshes and textures. Those `kept_apart` stay, so that a program finds and edits each by its name."""
    names = [asset.name for asset in kept_apart]
    for asset in kept_apart:
        asset.name = ""  # MuJoCo leaves alone what has no name.
    spec.dedup_assets()
    for asset, name in zip(kept_apart, names, strict=True):
        asset.name = name


def _world_model(options: WorldOptions) -> mujoco.MjSpec:
    if options.file.suffix.lower() in MESH_SUFFIXES:
        from sensor_sim.loading.meshes.world import add_mesh_world

        add_mesh_world(spec := read_mjcf(SHIPPED_WORLDS["ground"]), options.file, options.mesh or MeshWorldOptions())
        return spec
    if options.mesh:
        raise ConfigError(f"world.mesh is set, but {options.file} is none of {', '.join(MESH_SUFFIXES)}")
    if options.file.suffix.lower() in MAP_SUFFIXES:
        from sensor_sim.loading.maps import add_map_world

        add_map_world(spec := read_mjcf(SHIPPED_WORLDS["ground"]), options.file, options.map or MapOptions())
        return spec
    if options.map:
        raise ConfigError(f"world.map is set, but {options.file} is no map's .yaml file")
    if is_sdf(options.file):
        from sensor_sim.loading.sdf_world import sdf_world

        return sdf_world(options)
    if not is_description(options.file):
        return read_mjcf(options.file)
    spec = read_mjcf(SHIPPED_WORLDS["ground"])  # A URDF has no light and no sky of its own.
    spec.delete(spec.geom("floor"))
    return spec


def _rig_model(name: str) -> mujoco.MjSpec:
    """A free, weightless body with no shape, of unit mass and inertia, so that a force on it is its acceleration."""
    spec = mujoco.MjSpec()
    body = spec.worldbody.add_body(name=name, explicitinertial=True, mass=1, ipos=(0, 0, 0), inertia=(1, 1, 1))
    body.gravcomp = 1
    body.add_freejoint()
    return spec


def _add_robot(
    spec: mujoco.MjSpec, plan: RobotPlan, timestep: float
) -> tuple[list[mujoco.MjsBody], dict[str, JointOptions], list[tuple[str, str]]]:
    """Returns the robot's topmost bodies, the servos that it needs, and the sites to pin together."""
    options, servos = plan.options, plan.options.joints
    pins: list[tuple[str, str]] = []
    if plan.urdf is not None:
        from sensor_sim.loading.urdf.model import build_model

        robot, servos, pins = build_model(plan.urdf, plan, timestep)
    elif options.trajectory:
        robot = _rig_model(plan.name)
    else:
        robot = read_mjcf(options.file) if options.file else spec
        if placed := [name for name, joint in servos.items() if joint.position is not None]:
            raise ConfigError(f"joints.{placed[0]}.position: an MJCF model starts from world.keyframe")
    roots = {body.name: body for body in robot.worldbody.bodies}
    if options.root:
        if options.root not in roots:
            raise ConfigError(unknown_name("root", options.root, filter(None, roots)))
        add_rollers(spec, options.root, plan)
        return [roots[options.root]], servos, pins
    if not roots:
        raise ConfigError("the model has no link but the world")
    add_rollers(robot, next(iter(roots)), plan)
    for body in robot.bodies[1:]:
        if body.name and spec.body(plan.frame_prefix + body.name):
            raise ConfigError(f"there is already a link {plan.frame_prefix + body.name!r}: set another frame_prefix")
    already_there = len(spec.worldbody.bodies)
    start = spec.worldbody.add_frame(**placement(pose_from_rpy(options.xyz or (0, 0, 0), options.rpy)))
    try:
        spec.attach(robot, prefix=plan.frame_prefix, frame=start)
    except ValueError as error:
        raise ConfigError(f"cannot add it to the world: {str(error).strip()}. Set a frame_prefix") from None
    return spec.worldbody.bodies[already_there:], servos, pins
