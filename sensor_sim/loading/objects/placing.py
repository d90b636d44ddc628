"""Adding objects to a world's spec, which may hold others already."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

import mujoco

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import pose_from_rpy
from sensor_sim.loading.objects.models import ObjectModel, mjcf_model, urdf_model
from sensor_sim.loading.objects.person import person_model
from sensor_sim.loading.objects.plan import ObjectPlan
from sensor_sim.loading.objects.sdf_objects import SdfObjects
from sensor_sim.loading.objects.solids import mesh_model, primitive_model
from sensor_sim.loading.objects.steering import let_pass_through, make_steerable
from sensor_sim.loading.sdf import is_sdf
from sensor_sim.loading.urdf.description import is_description
from sensor_sim.loading.urdf.elements import placement
from sensor_sim.model.object_options import MODEL_SCHEMES, ObjectOptions
from sensor_sim.model.options import WorldOptions

_KEYS_OF_PLACEMENT = {"xyz", "rpy", "label", "path"}


def add_objects(
    spec: mujoco.MjSpec, plans: Sequence[ObjectPlan], world: WorldOptions, robots: Collection[str], timestep: float
) -> list[tuple[str, str]]:
    """Give each a top link with its name, and its other parts the prefix `NAME/`. Returns the sites to pin together.

    What is on a path collides as it should only after `let_push`.
    """
    taken = {*robots, *(body.name for body in spec.bodies)}
    built: dict[str, ObjectModel] = {}  # A model that is placed again is not built again.
    sdf_objects, pins = SdfObjects(world), []
    for plan in plans:
        options, is_person = plan.options, plan.options.shape == "person"
        with plan.blamed():
            if plan.name in taken:
                raise ConfigError(f"there is already a link or a robot {plan.name!r}: rename one of them")
            taken.add(plan.name)
            if _is_sdf_model(options):
                top = sdf_objects.add(plan)
            else:
                request = plan.name if is_person else options.model_dump_json(exclude=_KEYS_OF_PLACEMENT)
                model = built[request] = built.get(request) or _build(plan, timestep)
                top = _place(spec, plan, model)
                pins += [(f"{plan.name}/{first}", f"{plan.name}/{second}") for first, second in model.pins]
        if plan.is_on_path:
            make_steerable(top, with_joints_below=is_person)
        if is_person or plan.is_actor:
            let_pass_through(top)
    if (sdf_spec := sdf_objects.finish()).worldbody.bodies:
        _attach(spec, sdf_spec, "", spec.worldbody)
    return pins


def _is_sdf_model(options: ObjectOptions) -> bool:
    if not options.file or options.is_mesh:
        return False
    return options.file.startswith(MODEL_SCHEMES) or os.path.isdir(options.file) or is_sdf(Path(options.file))


def _build(plan: ObjectPlan, timestep: float) -> ObjectModel:
    options = plan.options
    if options.shape == "person":
        return ObjectModel(person_model(plan.name, options.color, plan.is_on_path), is_loose=False)
    if not options.file:
        return ObjectModel(primitive_model(options), is_loose=True)
    if options.file.startswith(MODEL_SCHEMES):
        raise ConfigError(f"{options.file} is a mesh: give its path, or the address of its model")
    path = Path(options.file)
    if options.is_mesh:
        spec, inertia = mesh_model(path, options)
        return ObjectModel(spec, is_loose=True, inertia=inertia)
    return urdf_model(plan.name, path, bool(options.static), timestep) if is_description(path) else mjcf_model(path)


def _place(spec: mujoco.MjSpec, plan: ObjectPlan, model: ObjectModel) -> mujoco.MjsBody:
    options = plan.options
    top = spec.worldbody.add_body(name=plan.name, **placement(pose_from_rpy(options.xyz, options.rpy)))
    _attach(spec, model.spec.copy(), f"{plan.name}/", top)
    if plan.is_on_path or options.static:
        return top
    if options.shape == "person":
        top.mocap = True
    elif model.is_loose or options.static is False:
        top.add_freejoint()
        if model.inertia:
            top.explicitinertial, (top.mass, top.ipos, top.inertia, top.iquat) = True, model.inertia
    return top


def _attach(spec: mujoco.MjSpec, model: mujoco.MjSpec, prefix: str, body: mujoco.MjsBody) -> None:
    try:
        spec.attach(model, prefix=prefix, frame=body.add_frame())
    except ValueError as error:
        raise ConfigError(f"cannot add an object to the world: {str(error).strip()}") from None
