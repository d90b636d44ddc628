"""How a link's surface meets others: its friction and firmness."""

from typing import Any
from xml.etree.ElementTree import Element

from sensor_sim.world.urdf import gazebo

_FRICTIONLESS = 0.01
# MuJoCo's softness scales with a link's own mass, and by default a light finger would sink into what it holds.
_FIRM_CONTACT = {"solref": (0.006, 1.0), "solimp": (0.95, 0.99, 0.001, 0.5, 2.0)}


def contact_settings(robot: Element, link: str) -> dict[str, Any]:
    """The attributes of the link's colliding geoms."""
    if (friction := gazebo.friction(robot, link)) is None:
        return _FIRM_CONTACT
    # Without priority MuJoCo takes the larger coefficient of the two surfaces, and a caster would grip the floor.
    if friction < _FRICTIONLESS:
        return _FIRM_CONTACT | {"priority": 2, "condim": 1}
    return _FIRM_CONTACT | {"priority": 1, "friction": (friction, 0.005, 0.0001)}
