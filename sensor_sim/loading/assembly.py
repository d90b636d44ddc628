"""The world's file, its robots and its objects, compiled into one model.

What reads mesh files is imported where it is needed, which saves an MJCF model a tenth of its start-up.
"""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import mujoco

from sensor_sim.base.errors import ConfigError, errors_about, unknown_name
from sensor_sim.compute.spatial import pose_from_rpy
from sensor_sim.loading.arena import compile_with_room
from sensor_sim.loading.attaching import attach
from sensor_sim.loading.entities import describe_entities, with_objects_apart
from sensor_sim.loading.mjcf import read_mjcf
from sensor_sim.loading.mujoco_log import warnings_logged
from sensor_sim.loading.objects.plan import ObjectPlan
from sensor_sim.loading.objects.steering import discount_steered_inertia, let_push
from sensor_sim.loading.parts import ModelPart, robot_part
from sensor_sim.loading.physics_settings import (
    apply_physics,
    default_to_firm_friction,
    prepare_to_join,
    rank_by_friction,
)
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
    """What the model was compiled from. It lacks the servos' gains, frictions' ranks and URDFs' starting heights."""
    model: mujoco.MjModel
    names: Names
    entities: dict[str, Entity]
    servos: dict[str, JointOptions]
    """The settings of the servos that were added, by joint name."""
    plans: Sequence[RobotPlan]
    objects: Sequence[ObjectPlan]
    """An SDF world's actors, and then those of the `objects` section."""
    named_assets: tuple[int, int]
    """How many of the first meshes and textures the user has named, in an MJCF world."""
    is_revised: bool = False
    """Whether entities have been spawned or deleted."""
    has_stand_ins: bool = False
    """Whether it has a few texels in place of some of the first model's images, which blueprints take from there."""


def load_model(
    options: WorldOptions,
    plans: Sequence[RobotPlan],
    objects: Sequence[ObjectPlan] = (),
    warned: set[str] | None = None,
) -> LoadedModel:
    """MuJoCo's warnings are logged, and added to `warned`."""
    with warnings_logged(warned):
        with errors_about("world.file"):
            spec = _world_model(options)
        assembly = Assembly(options, spec, (len(spec.meshes), len(spec.textures)) if _is_mjcf(options.file) else (0, 0))
        for plan in plans:
            with errors_of(plan.name, plan.options):
                assembly.add_robot(plan, robot_part(plan, spec, assembly.timestep))
        if is_sdf(options.file):
            from sensor_sim.loading.objects.actors import plan_actors

            objects = [*plan_actors(read_world(options)), *objects]
        if objects:
            from sensor_sim.loading.objects.placing import objects_part

            assembly.check_names(objects)
            assembly.add_objects(objects, objects_part(objects, options, assembly.timestep))
        assembly.store_assets_once()
        try:
            model = assembly.compile()
        except ValueError as error:
            files: list[Path | str] = [options.file, *(plan.options.file for plan in plans if plan.options.file)]
            files += dict.fromkeys(each.options.file for each in objects if each.options.file and not each.is_actor)
            listed = " with ".join(map(str, files))
            raise ConfigError(f"world.file: cannot load {listed}: {str(error).strip()}") from None
        assembly.adjust(model, plans)
        return assembly.describe(model)


class Assembly:
    """A world's spec, to which robots and objects are added. Then come `compile`, `adjust` and `describe`."""

    def __init__(self, options: WorldOptions, spec: mujoco.MjSpec, named_assets: tuple[int, int]) -> None:
        self.options, self.spec, self._named_assets = options, spec, named_assets
        self.timestep = (options.timestep or spec.option.timestep) / options.substeps
        self.plans: list[RobotPlan] = []
        self.objects: list[ObjectPlan] = []
        self.servos: dict[str, JointOptions] = {}
        self.roots: dict[str, list[mujoco.MjsBody]] = {}
        """The topmost bodies of each robot."""
        self._pins: list[tuple[str, str]] = []

    def add_robot(self, plan: RobotPlan, part: ModelPart) -> None:
        """This uses up the part's spec."""
        prefix = plan.frame_prefix
        self.roots[plan.name] = self._attach_robot(plan, part.spec)
        self._pins += [(prefix + first, prefix + second) for first, second in part.pins]
        for joint, settings in part.servos.items():
            add_servo(self.spec, prefix + joint)
            self.servos[prefix + joint] = settings
        self.plans.append(plan)

    def _attach_robot(self, plan: RobotPlan, robot: mujoco.MjSpec) -> list[mujoco.MjsBody]:
        spec, options, tops = self.spec, plan.options, robot.worldbody.bodies
        if options.root:
            roots = {body.name: body for body in tops}
            if options.root not in roots:
                raise ConfigError(unknown_name("root", options.root, filter(None, roots)))
            roots[options.root].fuse = False
            return [roots[options.root]]
        if not tops:
            raise ConfigError("the model has no link but the world")
        for body in robot.bodies[1:]:
            if body.name and spec.body(link := plan.frame_prefix + body.name):
                raise ConfigError(f"there is already a link {link!r}: set another frame_prefix")
        start = spec.worldbody.add_frame(**placement(pose_from_rpy(options.xyz or (0, 0, 0), options.rpy)))
        try:
            self._attach(robot, plan.frame_prefix, start)
        except ValueError as error:
            raise ConfigError(f"cannot add it to the world: {str(error).strip()}. Set a frame_prefix") from None
        return tops  # They were moved, not copied.

    def _attach(self, part: mujoco.MjSpec, prefix: str, frame: mujoco.MjsFrame) -> None:
        """Some settings in the `<compiler>` of an MJCF world reach beyond its own bodies."""
        compiler = self.spec.compiler
        for top in part.worldbody.bodies if compiler.fusestatic else ():
            top.fuse = False
        loses_links = compiler.fusestatic and any(body.fuse and not body.joints for body in part.bodies[1:])
        for is_set, effect in (
            (loses_links, "fusestatic> also fuses the fixed links"),
            (compiler.discardvisual, "discardvisual> also removes the looks"),
            (compiler.settotalmass > 0, "settotalmass> also scales the masses"),
        ):
            if is_set:
                advice = "of what is added to it: leave it out to have them as they are"
                warnings.warn(f"the world's <compiler {effect} {advice}", stacklevel=1)
        attach(self.spec, part, prefix, frame)

    def check_names(self, objects: Sequence[ObjectPlan]) -> None:
        taken = set(self.roots)
        for plan in objects:
            with plan.blamed():
                if plan.name in taken or self.spec.body(plan.name):
                    raise ConfigError(f"there is already a link or a robot {plan.name!r}: rename one of them")
            taken.add(plan.name)

    def add_objects(self, objects: Sequence[ObjectPlan], part: ModelPart) -> None:
        """This uses up the part's spec."""
        prepare_to_join(part.spec, self.spec)
        if self.spec.compiler.fusestatic:
            keep_bodies(part.spec)
        try:
            self._attach(part.spec, "", self.spec.worldbody.add_frame())
        except ValueError as error:
            raise ConfigError(f"cannot add an object to the world: {str(error).strip()}") from None
        self._pins += part.pins
        self.objects += objects

    def store_assets_once(self) -> None:
        """Merge equal meshes and textures. Those that the user named stay, so that a program can edit each by name."""
        mesh_count, texture_count = self._named_assets
        kept_apart = (
            [*self.spec.meshes[:mesh_count], *self.spec.textures[:texture_count]] if mesh_count + texture_count else []
        )
        names = [asset.name for asset in kept_apart]
        for asset in kept_apart:
            asset.name = ""  # MuJoCo leaves alone what has no name.
        self.spec.dedup_assets()
        for asset, name in zip(kept_apart, names, strict=True):
            asset.name = name

    def compile(self) -> mujoco.MjModel:
        """Raises MuJoCo's ValueError."""
        spec = self.spec
        if pushers := {each.name for each in self.objects if each.options.path and each.options.shape != "person"}:
            let_push(spec, pushers)
        # These come last, so that closing a loop moves no other equality within MuJoCo's state.
        for sites in self._pins:
            pin_together(spec, *sites)
        if any(plan.urdf is not None for plan in self.plans):
            default_to_firm_friction(spec)
        apply_physics(spec, self.options.physics)
        if self.servos:  # No other integrator keeps stiff servos on light links stable.
            spec.option.integrator = mujoco.mjtIntegrator.mjINT_DISCRETE
        rank_by_friction(model := compile_with_room(spec))
        if spec.compiler.fusestatic:  # Else a deletion would take with it the fixed bodies that only it referred to.
            keep_bodies(spec)
        return model

    def adjust(self, model: mujoco.MjModel, standing: Sequence[RobotPlan]) -> None:
        """Set what only a compiled model tells: the servos' gains, and the heights at which those robots stand."""
        for plan in standing:
            if plan.urdf is not None and (plan.options.xyz is None or plan.options.on_floor):
                from sensor_sim.loading.urdf.model import stand_on_ground

                for root in self.roots[plan.name]:
                    if model.body_dofnum[root.id] == 6:
                        stand_on_ground(model, root.id, is_sdf(self.options.file), plan.options.on_floor)
        tune_servos(model, self.servos)
        discount_steered_inertia(model)

    def describe(self, model: mujoco.MjModel, keeps_objects_apart: bool = False) -> LoadedModel:
        root_ids = {name: [body.id for body in bodies] for name, bodies in self.roots.items()}
        names = Names(model, {each.name for each in self.objects if each.options.shape == "person"})
        entities = describe_entities(model, names, self.options, self.plans, root_ids, self.objects, self.servos)
        for entity in entities.values():
            for body in entity.bodies:
                names.robots[body], names.frame_prefixes[body] = entity.name, entity.frame_prefix
                names.namespaces[body] = entity.namespace.strip("/")
        # Only an object's joints move to another namespace. The sensors on it keep theirs.
        entities = with_objects_apart(entities, keeps_objects_apart)
        return LoadedModel(self.spec, model, names, entities, self.servos, self.plans, self.objects, self._named_assets)


def keep_bodies(spec: mujoco.MjSpec) -> None:
    """From being fused by a world's `fusestatic`."""
    for body in spec.bodies:
        body.fuse = False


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
