"""A loaded model made anew, without some of its entities or with more of them."""

import dataclasses
import hashlib
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import mujoco

from sensor_sim.base.errors import ConfigError
from sensor_sim.loading.assembly import Assembly, LoadedModel, keep_bodies
from sensor_sim.loading.objects.plan import ObjectPlan
from sensor_sim.loading.parts import ModelPart, robot_part
from sensor_sim.loading.robot_plan import RobotPlan, errors_of
from sensor_sim.loading.servo_gains import servo_name
from sensor_sim.loading.shared_solids import follow_deletion
from sensor_sim.model.blueprint_arrays import read_names
from sensor_sim.model.correspondence import NAMED_KINDS, Element, element_names
from sensor_sim.model.entities import OBJECTS_NAMESPACE
from sensor_sim.model.options import WorldOptions
from sensor_sim.model.spec_elements import compiled_bodies, compiled_geoms

_IN_BODIES = {"jnt": "joints", "geom": "geoms", "site": "sites", "cam": "cameras", "light": "lights"}
_IN_SPEC = {"body": "bodies", "actuator": "actuators", "eq": "equalities", "tendon": "tendons", "flex": "flexes"}
_IN_SPEC |= {"mat": "materials"}
_MOST_TEXELS_KEPT = 128 * 128


@dataclasses.dataclass(frozen=True, eq=False)
class Addition:
    """A robot or an object that is built, and can be added to any number of revisions."""

    plan: RobotPlan | ObjectPlan
    part: ModelPart
    elements: frozenset[Element]
    """The entity and all its elements, by the names that they have in a world."""


def build_addition(plan: RobotPlan | ObjectPlan, options: WorldOptions, loaded: LoadedModel) -> Addition:
    timestep = loaded.model.opt.timestep
    if isinstance(plan, RobotPlan):
        with errors_of(plan.name, plan.options):
            part, prefix = robot_part(plan, loaded.spec, timestep), plan.frame_prefix
    else:
        from sensor_sim.loading.objects.placing import objects_part

        part, prefix = objects_part([plan], options, timestep), ""
    keep_bodies(part.spec)
    for keyframe in list(part.spec.keys):  # Only the world's can be chosen.
        part.spec.delete(keyframe)
    elements = {("entity", plan.name), *(("actuator", servo_name(prefix + joint)) for joint in part.servos)}
    for kind, word in NAMED_KINDS.items():
        for index, element in enumerate(_elements(part.spec, kind)):
            if not element.name:
                element.name = f"{plan.name}/{word}_{index}".removeprefix(prefix)
            elements.add((kind, prefix + element.name))
    return Addition(plan, part, frozenset(elements - {("body", f"{prefix}world")}))


def revise(
    options: WorldOptions,
    base: LoadedModel,
    deleted: Collection[str],
    additions: Sequence[Addition],
    carry_values: Callable[[mujoco.MjModel], None],
    keeps_images: bool,
) -> LoadedModel:
    """`carry_values` is given the new model, to write into it what the spec lacks. `base` stays as it is."""
    assembly, has_stand_ins = _without(options, base, deleted), base.has_stand_ins
    if not (base.is_revised or keeps_images or base.spec.compiler.discardvisual):
        has_stand_ins = _put_in_stand_ins(assembly.spec, base.named_assets[1])
    for addition in additions:
        plan, part = addition.plan, addition.part._replace(spec=addition.part.spec.copy())
        if isinstance(plan, RobotPlan):
            with errors_of(plan.name, plan.options):
                _avoid_taken_names(part.spec, plan.frame_prefix, assembly.spec)
                assembly.add_robot(plan, part)
        else:
            _avoid_taken_names(part.spec, "", assembly.spec)
            assembly.add_objects([plan], part)
    if any(each.part.spec.meshes or each.part.spec.textures for each in additions):
        assembly.store_assets_once()
    for keyframe in range(base.model.nkey):
        assembly.spec.add_key(name=base.model.key(keyframe).name)
    try:
        model = assembly.compile()
    except ValueError as error:
        raise ConfigError(f"MuJoCo refuses the changed world: {str(error).strip()}") from None
    assembly.adjust(model, [each.plan for each in additions if isinstance(each.plan, RobotPlan)])
    model.stat.center, model.stat.extent = base.model.stat.center, base.model.stat.extent  # Shadows go by these.
    carry_values(model)
    were_apart = any(each.namespace == OBJECTS_NAMESPACE for each in base.entities.values())
    return assembly.describe(model, were_apart)._replace(is_revised=True, has_stand_ins=has_stand_ins)


def _put_in_stand_ins(spec: mujoco.MjSpec, named_count: int) -> bool:
    """Shrink the large images that came with meshes, since copying them is a third of a spawn in a furnished world."""
    large = [
        texture
        for texture in spec.textures[named_count:]
        if not texture.file
        and texture.builtin == mujoco.mjtBuiltin.mjBUILTIN_NONE
        and texture.width * texture.height > _MOST_TEXELS_KEPT
        and texture.nchannel >= 3
    ]
    for number, texture in enumerate(large):
        texture.width = texture.height = 2
        # Equal textures would be merged, so each gets texels that neither another stand-in nor a real image has.
        texture.data = hashlib.shake_128(str(number).encode()).digest(4 * texture.nchannel)
    return bool(large)


def _without(options: WorldOptions, base: LoadedModel, deleted: Collection[str]) -> Assembly:
    """A copy of the spec that has no keyframes. Every element in it has a name, since ids are about to shift."""
    spec, model = base.spec.copy(), base.model
    bodies = compiled_bodies(spec, model)
    for kind in () if base.is_revised else NAMED_KINDS:
        if not all(read_names(model, getattr(model, f"name_{kind}adr"))):
            names = element_names(model, kind)
            for element in compiled_geoms(spec, model, bodies) if kind == "geom" else _elements(spec, kind):
                element.name = names[element.id]
    for keyframe in list(spec.keys):
        spec.delete(keyframe)
    is_top = model.body_parentid == 0
    tops = {name: [bodies[body] for body in each.bodies if is_top[body]] for name, each in base.entities.items()}
    for name in deleted:
        for top in tops[name]:
            spec.delete(top)
    if deleted:
        follow_deletion(spec, deleted)
    kept = {name: each for name, each in (options.entities or {}).items() if name in tops and name not in deleted}
    assembly = Assembly(options.model_copy(update={"entities": kept}), spec, base.named_assets)
    assembly.plans = [plan for plan in base.plans if plan.name not in deleted]
    assembly.objects = [plan for plan in base.objects if plan.name not in deleted]
    assembly.roots = {plan.name: tops[plan.name] for plan in assembly.plans}
    lost_joints = {joint for name in deleted for joint in base.entities[name].joints}
    assembly.servos = {joint: settings for joint, settings in base.servos.items() if joint not in lost_joints}
    return assembly


def _elements(spec: mujoco.MjSpec, kind: str) -> Iterator[Any]:
    """Body by body, since listing a spec's geoms at once takes a time that grows with the square of their number."""
    if kind in _IN_SPEC:
        yield from getattr(spec, _IN_SPEC[kind])
    else:
        for body in spec.bodies:
            yield from getattr(body, _IN_BODIES[kind])


def _avoid_taken_names(part: mujoco.MjSpec, prefix: str, world: mujoco.MjSpec) -> None:
    """Rename the part's assets where the world has one of the name, as it does when a deleted entity left it there."""

    def renamed(assets: Sequence[Any], find: Callable[[str], Any]) -> dict[str, str]:
        changes = {}
        for asset in assets:
            name = asset.name
            while name and find(prefix + name) is not None:
                name += "+"
            if name != asset.name:
                changes[asset.name], asset.name = name, name
        return changes

    meshes, fields = renamed(part.meshes, world.mesh), renamed(part.hfields, world.hfield)
    materials, textures = renamed(part.materials, world.material), renamed(part.textures, world.texture)
    for geom in _elements(part, "geom") if meshes or fields else ():
        geom.meshname = meshes.get(geom.meshname, geom.meshname)
        geom.hfieldname = fields.get(geom.hfieldname, geom.hfieldname)
    for kind in ("geom", "site", "tendon", "flex") if materials else ():
        for element in _elements(part, kind):
            element.material = materials.get(element.material, element.material)
    for material in part.materials if textures else ():
        material.textures = [textures.get(name, name) for name in material.textures]
