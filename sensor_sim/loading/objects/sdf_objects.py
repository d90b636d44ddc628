"""SDF models as objects, with the links that they would have in an SDF world."""

import dataclasses

import mujoco

from sensor_sim.compute.spatial import pose_from_rpy
from sensor_sim.loading.objects.plan import ObjectPlan
from sensor_sim.loading.objects.solids import piece_contact
from sensor_sim.loading.sdf import SdfDocument, is_robot, read_model
from sensor_sim.loading.sdf_world.models import ModelBuilder
from sensor_sim.loading.sdf_world.solids import FAR_BELOW
from sensor_sim.model.options import WorldOptions


class SdfObjects:
    def __init__(self, spec: mujoco.MjSpec, world: WorldOptions, timestep: float) -> None:
        self._spec, self._world, self._contact = spec, world, piece_contact(timestep)
        self._builders: dict[SdfDocument, ModelBuilder] = {}
        """Each prepares a mesh once, however often its model is placed."""

    def add(self, plan: ObjectPlan) -> mujoco.MjsBody:
        """Returns the top link. On a path, all other links are fixed to it."""
        options = plan.options
        document = plan.links or read_model(str(options.file), self._world, plan.base_directory)
        (model,) = document.models
        if is_robot(model):
            document.note_no_effect("an object's sensors and drive (they work under `robots`)")
        if options.static is False:
            links = tuple(dataclasses.replace(link, static=False) for link in model.links)
            model = dataclasses.replace(model, links=links)
        if document not in self._builders:
            self._builders[document] = ModelBuilder(
                self._spec, document, f"{plan.name}/model", FAR_BELOW, self._contact
            )
            self._builders[document].read_looks([model])
        pose, is_rigid = pose_from_rpy(options.xyz, options.rpy), bool(options.static) or plan.is_on_path
        return self._builders[document].add(model, plan.name, pose, is_rigid)

    def report(self) -> None:
        for builder in self._builders.values():
            builder.report()
