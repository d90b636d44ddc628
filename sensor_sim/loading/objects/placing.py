"""Building objects, each at its place, as a part to attach to a world."""

import os
from collections.abc import Sequence
from pathlib import Path

import mujoco

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import pose_from_rpy
from sensor_sim.loading.attaching import attach
from sensor_sim.loading.objects.models import ObjectModel, mjcf_model, urdf_model
from sensor_sim.loading.objects.person import person_model
from sensor_sim.loading.objects.plan import ObjectPlan
from sensor_sim.loading.objects.sdf_objects import SdfObjects
from sensor_sim.loading.objects.solids import SolidObjects
from sensor_sim.loading.objects.steering import let_pass_through, make_steerable
from sensor_sim.loading.parts import ModelPart
from sensor_sim.loading.sdf import is_sdf
from sensor_sim.loading.urdf.description import is_description
from sensor_sim.loading.urdf.elements import placement
from sensor_sim.model.object_options import MODEL_SCHEMES, ObjectOptions
from sensor_sim.model.options import WorldOptions


def objects_part(plans: Sequence[ObjectPlan], world: WorldOptions, timestep: float) -> ModelPart:
    """Each has a top link with its name, and its other links and shapes have the prefix `NAME/`.

    What is on a path collides as it should only after `let_push`.
    """
    placer = _Placer(world, f"{plans[0].name}/solids", timestep)
    for plan in plans:
        with plan.blamed():
            top, is_person = placer.add(plan), plan.options.shape == "person"
        if plan.is_on_path:
            make_steerable(top, with_joints_below=is_person)
        if is_person or plan.is_actor:
            let_pass_through(top)
    placer.sdf_objects.report()
    return ModelPart(placer.spec, {}, placer.pins)


class _Placer:
    """Gathers objects in a spec of their own, where none of the world's defaults applies."""

    def __init__(self, world: WorldOptions, label: str, timestep: float) -> None:
        self.spec, self._timestep = mujoco.MjSpec(), timestep
        self.spec.compiler.degree = False
        self.sdf_objects = SdfObjects(self.spec, world, timestep)
        self._solids = SolidObjects(self.spec, label, timestep)
        self.pins: list[tuple[str, str]] = []
        self._models: dict[tuple[str, bool], ObjectModel] = {}

    def add(self, plan: ObjectPlan) -> mujoco.MjsBody:
        """Returns the top link. That of an object on a path has no joint yet."""
        options, prefix = plan.options, f"{plan.name}/"
        if _is_sdf_model(options):
            return self.sdf_objects.add(plan)
        top = self.spec.worldbody.add_body(name=plan.name, **placement(pose_from_rpy(options.xyz, options.rpy)))
        if options.shape == "person":
            _attach(self.spec, person_model(plan.name, options.color, plan.is_on_path), prefix, top)
            top.mocap = not (plan.is_on_path or options.static)
            return top
        if options.shape or options.is_mesh:
            self._solids.add(top, options)
            is_loose = True
        else:
            model, is_loose, pins = self._model(plan)
            _attach(self.spec, model.copy(), prefix, top)
            self.pins += [(prefix + first, prefix + second) for first, second in pins]
        if not plan.is_on_path and (is_loose if options.static is None else not options.static):
            top.add_freejoint()
        return top

    def _model(self, plan: ObjectPlan) -> ObjectModel:
        """One that is placed again is not built again."""
        request = file, is_static = str(plan.options.file), bool(plan.options.static)
        if request not in self._models:
            path = Path(file)
            is_urdf = is_description(path)
            self._models[request] = (
                urdf_model(plan.name, path, is_static, self._timestep) if is_urdf else mjcf_model(path)
            )
        return self._models[request]


def _is_sdf_model(options: ObjectOptions) -> bool:
    if not options.file or options.is_mesh:
        return False
    return options.file.startswith(MODEL_SCHEMES) or os.path.isdir(options.file) or is_sdf(Path(options.file))


def _attach(spec: mujoco.MjSpec, model: mujoco.MjSpec, prefix: str, body: mujoco.MjsBody) -> None:
    try:
        attach(spec, model, prefix, body.add_frame())
    except ValueError as error:
        raise ConfigError(f"cannot add an object to the world: {str(error).strip()}") from None
