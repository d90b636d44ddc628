"""A robot or some objects, built as a model of their own, which is then attached to a world."""

from typing import NamedTuple

import mujoco

from sensor_sim.base.errors import ConfigError
from sensor_sim.loading.drives.rollers import add_rollers
from sensor_sim.loading.mjcf import read_mjcf
from sensor_sim.loading.robot_plan import RobotPlan
from sensor_sim.model.options import JointOptions


class ModelPart(NamedTuple):
    """Its names lack a robot's frame prefix."""

    spec: mujoco.MjSpec
    servos: dict[str, JointOptions]
    """The servos that it needs, by joint name."""
    pins: list[tuple[str, str]]
    """The pairs of sites that are to be pinned together, to close its loops."""


def robot_part(plan: RobotPlan, world_spec: mujoco.MjSpec, timestep: float) -> ModelPart:
    """The spec of a robot that is in the world's file is the world's own."""
    part = _without_rollers(plan, world_spec, timestep)
    for top in part.spec.worldbody.bodies:
        if plan.options.root in (None, top.name):
            add_rollers(part.spec, top.name, plan)
            break
    return part


def _without_rollers(plan: RobotPlan, world_spec: mujoco.MjSpec, timestep: float) -> ModelPart:
    options = plan.options
    if plan.urdf is not None:
        from sensor_sim.loading.urdf.model import build_model

        return ModelPart(*build_model(plan.urdf, plan, timestep))
    if options.trajectory:
        return ModelPart(_rig_model(plan.name), options.joints, [])
    if placed := [name for name, joint in options.joints.items() if joint.position is not None]:
        raise ConfigError(f"joints.{placed[0]}.position: an MJCF model starts from world.keyframe")
    return ModelPart(read_mjcf(options.file) if options.file else world_spec, options.joints, [])


def _rig_model(name: str) -> mujoco.MjSpec:
    """A free, weightless body with no shape, of unit mass and inertia, so that a force on it is its acceleration."""
    spec = mujoco.MjSpec()
    body = spec.worldbody.add_body(name=name, explicitinertial=True, mass=1, ipos=(0, 0, 0), inertia=(1, 1, 1))
    body.gravcomp = 1
    body.add_freejoint()
    return spec
