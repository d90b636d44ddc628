"""An SDF world's models, lights, sky, gravity and step."""

import re
from xml.etree.ElementTree import Element

import mujoco

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import compose, rotation_matrices
from sensor_sim.loading.gazebo.extensions import plain
from sensor_sim.loading.physics_settings import default_to_firm_friction
from sensor_sim.loading.sdf import SdfDocument, is_robot, read_world
from sensor_sim.loading.sdf.values import is_true, numbers_of
from sensor_sim.loading.sdf_world.geometry import plane_turn
from sensor_sim.loading.sdf_world.lights import set_surroundings
from sensor_sim.loading.sdf_world.models import ModelBuilder
from sensor_sim.model.options import WorldOptions

_STEP_RANGE = 1e-6, 10.0  # s
_USUAL_STEP = 0.001  # s
_BUILT_IN_SYSTEMS = re.compile(
    "(physics|usercommands|scenebroadcaster|sensors|contact|imu|navsat|magnetometer|airpressure|altimeter|forcetorque)system"
)
_WITHOUT_EFFECT = ("road", "wind/linear_velocity", "scene/fog", "scene/sky/clouds")


def sdf_world(options: WorldOptions) -> mujoco.MjSpec:
    """All of the world but its robots and actors."""
    document, spec = read_world(options), mujoco.MjSpec()
    world = document.world
    spec.compiler.degree = False
    spec.option.timestep, spec.option.integrator = sdf_timestep(options), mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    # Before SDF 1.6, gravity was part of <physics>.
    spec.option.gravity = numbers_of(world, "gravity", *numbers_of(_physics(world), "gravity", 0, 0, -9.8))
    default_to_firm_friction(spec)
    set_surroundings(spec, world)
    builder = ModelBuilder(spec, document, "world", _ground_height(document))
    models = [model for model in document.models if not is_robot(model)]
    builder.read_looks(models)
    builder.weigh_collisions(models)
    for model in models:
        builder.add(model)
    builder.seams.close(document.note_no_effect)
    for light in document.lights:
        builder.lights.add(spec.worldbody, light.element, light.pose)
    for path in _WITHOUT_EFFECT:
        if any("".join(each.itertext()).strip("0.- \t\r\n") for each in world.iterfind(path)):
            document.note_no_effect(f"<{path.replace('/', '><')}>")
    for plugin in world.iterfind("plugin"):
        if not _BUILT_IN_SYSTEMS.search(plain(plugin.get("filename", ""))):
            document.note_no_effect(f"the plug-in {plugin.get('filename')}")
    builder.report()
    return spec


def sdf_timestep(options: WorldOptions) -> float:
    """[s]"""
    if options.timestep:
        return options.timestep
    (step,) = numbers_of(_physics(read_world(options).world), "max_step_size", _USUAL_STEP)
    if not _STEP_RANGE[0] <= step <= _STEP_RANGE[1]:
        raise ConfigError(f"<max_step_size> is {step:g}, but must be from {_STEP_RANGE[0]:g} to {_STEP_RANGE[1]:g} s")
    return step


def _physics(world: Element) -> Element:
    """The profile that is marked as the default, or else the first."""
    profiles = world.findall("physics") or [Element("physics")]
    return next((each for each in profiles if is_true(each.get("default"))), profiles[0])


def _ground_height(document: SdfDocument) -> float | None:
    """Of the highest level plane that things collide with."""
    heights = []
    for model in document.models:
        for link in model.links:
            for part in link.collisions:
                if link.static and (plane := part.element.find("geometry/plane")) is not None:
                    pose = compose(compose(model.pose, link.pose), compose(part.pose, plane_turn(plane)))
                    if rotation_matrices(pose[3:])[2, 2] > 1 - 1e-12:
                        heights.append(float(pose[2]))
    return max(heights, default=None)
