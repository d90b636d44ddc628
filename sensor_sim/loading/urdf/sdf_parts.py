"""What a robot from SDF has that its URDF cannot say: looks, lights and further shapes, made as a world's are."""

from xml.etree.ElementTree import Element

import mujoco

from sensor_sim.compute.spatial import compose
from sensor_sim.loading.sdf.conversion import ConvertedModel
from sensor_sim.loading.sdf.links import SDF_PART
from sensor_sim.loading.sdf_world.lights import SdfLights
from sensor_sim.loading.sdf_world.shapes import SdfShape, SdfShapes


class SdfParts:
    def __init__(self, spec: mujoco.MjSpec, model: ConvertedModel, robot_name: str) -> None:
        self._model, self._shapes = model, SdfShapes(spec, model.document, f"{robot_name}_sdf")
        self._shapes.read_looks([model.original])

    def shape(self, element: Element) -> SdfShape | None:
        """Of a URDF's <visual> or <collision>, with its pose in the link; None where the URDF says it all."""
        if (number := element.get(SDF_PART)) is None:
            return None
        part = self._model.parts[int(number)]
        is_seen = element.tag == "visual"
        shape = self._shapes.visual(part.element, True) if is_seen else self._shapes.collision(part.element, None)
        return shape._replace(pose=compose(part.pose, shape.pose))

    def finish(self, bodies: dict[str, mujoco.MjsBody]) -> None:
        if self._model.lights:
            lights = SdfLights(self._model.document)
            for link, light in self._model.lights:
                lights.add(bodies[link], light.element, light.pose)
        self._shapes.close()
        self._model.document.report()
