"""URDF, MJCF and SDF models, made ready to hang from an object's top link."""

import logging
from pathlib import Path
from typing import NamedTuple

import mujoco

from sensor_sim.base.errors import ConfigError
from sensor_sim.loading.mjcf import read_mjcf
from sensor_sim.loading.robot_plan import RobotPlan
from sensor_sim.loading.urdf.description import parse_description, read_description, root_link
from sensor_sim.loading.urdf.inertia import has_mass
from sensor_sim.loading.urdf.joints import WORLD
from sensor_sim.loading.urdf.model import build_model
from sensor_sim.model.options import RobotOptions

_log = logging.getLogger(__name__)


class ObjectModel(NamedTuple):
    spec: mujoco.MjSpec
    """It has no free joint."""
    is_loose: bool
    """Whether the object is free to move, unless its options say otherwise."""
    pins: tuple[tuple[str, str], ...] = ()
    """The pairs of sites that are to be pinned together, to close its loops."""


def mjcf_model(path: Path) -> ObjectModel:
    spec = read_mjcf(path)
    for keyframe in list(spec.keys):  # They hold the free joint's position, and only the world's can be chosen.
        spec.delete(keyframe)
    return ObjectModel(spec, _take_free_joint(spec))


def urdf_model(name: str, path: Path, is_static: bool, timestep: float) -> ObjectModel:
    """Its joints get no servos, so a door swings when it is pushed."""
    text = read_description(path, {})
    urdf = parse_description(text)
    if unused := sorted({each.tag for each in urdf.iterfind("gazebo/*")} & {"sensor", "plugin"}):
        _log.warning("object %r: a <%s> works only in a model under `robots`", name, "> or <".join(unused))
    is_loose = root_link(urdf) != WORLD
    # Only a floating model has a missing mass made up.
    floats = is_loose and not is_static and not any(map(has_mass, urdf.iterfind("link")))
    options = RobotOptions(file=path, base="floating" if floats else "fixed")
    plan = RobotPlan(name, options, namespace="", frame_prefix="", description=text, urdf=urdf, drive=None)
    spec, _, pins = build_model(urdf, plan, timestep, is_loose and not is_static)
    return ObjectModel(spec, _take_free_joint(spec) or is_loose, tuple(pins))


def _take_free_joint(spec: mujoco.MjSpec) -> bool:
    """Remove the model's free joint, which the object's top link will have instead, and say whether it had one."""
    free = [joint for joint in spec.joints if joint.type == mujoco.mjtJoint.mjJNT_FREE]
    if free and (len(spec.worldbody.bodies) > 1 or spec.worldbody.geoms):
        raise ConfigError("an object is one thing, but this model has a free body and more beside it, such as a floor")
    for joint in free:
        spec.delete(joint)
    return bool(free)
