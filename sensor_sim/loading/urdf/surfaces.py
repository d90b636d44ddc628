"""How a link's surface meets others: its friction and firmness."""

from typing import Any
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from sensor_sim.loading.gazebo import extensions as gazebo

_FRICTIONLESS = 0.01
# MuJoCo's softness scales with a link's own mass, and by default a light finger would sink into what it holds.
_FIRM_CONTACT = {"solref": (0.006, 1.0), "solimp": (0.0001, 0.99, 0.001, 0.5, 2.0)}
_ONSET_PER_STEP_SQUARED = 15.0  # m/s²; a body must not fall through the whole onset in one step
_ONSET_RANGE = 1.2e-4, 2e-3  # m


def contact_settings(robot: Element, link: str, collision: Element) -> dict[str, Any]:
    """The attributes of the geoms of one of the link's collisions."""
    if (friction := gazebo.friction(robot, link, collision)) is None:
        return _FIRM_CONTACT
    # Without priority MuJoCo takes the larger coefficient of the two surfaces, and a caster would grip the floor.
    if friction < _FRICTIONLESS:
        return _FIRM_CONTACT | {"priority": 2, "condim": 1}
    return _FIRM_CONTACT | {"priority": 1, "friction": (friction, 0.005, 0.0001)}


def soften_onset(spec: mujoco.MjSpec, timestep: float) -> None:
    """Let the force of the links' contacts rise from zero over a small depth.

    MuJoCo pushes sliding surfaces apart. With a force that starts abruptly, a caster or a turning wheel would hop,
    and shake an IMU by several m/s².
    """
    depth = np.clip(_ONSET_PER_STEP_SQUARED * timestep**2, *_ONSET_RANGE)
    for geom in spec.geoms:
        geom.solimp[2] = depth
