"""What a URDF says to Gazebo and ros2_control about its surfaces and its joints."""

import math
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from PIL import ImageColor
from scipy.spatial.transform import Rotation

from sensor_sim.compute.spatial import Array
from sensor_sim.loading.urdf.elements import parse_numbers

FRICTION_TAGS = ("mu1", "mu", "mu2", "collision/surface/friction/ode/mu", "collision/surface/friction/ode/mu2")
"""Where a coefficient may stand under <gazebo reference="LINK">."""
DIRECTION_TAGS = ("fdir1", "collision/surface/friction/ode/fdir1")

# Gazebo takes the smaller coefficient of two surfaces, so its models say 100000 for "grips"; ours decides alone.
_MOST_FRICTION = 2.0
_FREE_SHARE = 0.11  # A surface slides freely in a direction whose coefficient is below this share of the other's.


class Grip(NamedTuple):
    """A surface that holds in one direction and slides freely across it, as a wheel with rollers does."""

    direction: Array
    frame: str
    """The link in whose frame `direction` is; empty for the surface's own."""
    is_along: bool
    """Whether it holds along `direction`, and not across it."""


def control_plugins(robot: Element) -> list[Element]:
    """The plug-ins that start ros2_control, in any generation of Gazebo."""
    return [plugin for plugin in robot.iterfind("gazebo/plugin") if "ros2control" in plain(plugin.get("filename", ""))]


def plain(tag: str) -> str:
    """One spelling for `leftJoint`, `left_joint` and `left-joint`."""
    return tag.lower().replace("_", "").replace("-", "")


def value_in(element: Element) -> str:
    """Gazebo takes `<mu1 value="1"/>` for `<mu1>1</mu1>`."""
    return (element.get("value") or element.text or "").strip()


def number_in(element: Element) -> float | None:
    """None if the element holds no finite number."""
    try:
        value = float(value_in(element))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def remapped(plugin: Element, topic: str) -> str:
    """A Gazebo Classic plug-in's topic after its <ros> remappings, within their namespace."""
    rules = (*plugin.iterfind("ros/remapping"), *plugin.iterfind("ros/argument"))
    pairs = [(rule.text or "").strip().partition(":=") for rule in rules]
    topic = {source.lstrip("/"): target for source, _, target in pairs}.get(topic.lstrip("/"), topic)
    if topic.startswith("/"):
        return topic.strip("/")
    namespace = (plugin.findtext("ros/namespace") or plugin.findtext("robotNamespace", "")).strip().strip("/")
    return f"{namespace}/{topic}".replace("~", plugin.get("name", "")).strip("/")


def link_extensions(robot: Element, link: str) -> list[Element]:
    return [extension for extension in robot.iterfind("gazebo") if extension.get("reference") == link]


def friction(robot: Element, link: str, collision: Element) -> float | None:
    """The coefficient of friction, if it is given. Of a surface that slides freely one way, that of the other way."""
    values = _coefficients(robot, link, collision)
    if _grip(robot, link, collision):
        return max(values)
    return sum(values) / len(values) if values else None


def averaged_links(robot: Element) -> list[str]:
    """Those whose two coefficients differ, and which get the mean of them."""
    differing = (each for each in _collisions(robot) if len(set(_coefficients(robot, *each))) > 1)
    return list(dict.fromkeys(link for link, collision in differing if not _grip(robot, link, collision)))


def grips(robot: Element) -> dict[str, Grip]:
    """By link."""
    if robot.find(".//fdir1") is None and robot.find("link/collision[@fdir1]") is None:
        return {}
    return {link: grip for link, collision in _collisions(robot) if (grip := _grip(robot, link, collision))}


def expressed_in(direction: Element) -> str:
    """Each generation of Gazebo has its own prefix for this attribute."""
    return next((value for key, value in direction.attrib.items() if key.endswith("expressed_in")), "")


def _collisions(robot: Element) -> list[tuple[str, Element]]:
    return [(link.get("name", ""), each) for link in robot.iterfind("link") for each in link.iterfind("collision")]


def _link_tags(robot: Element, link: str, paths: tuple[str, ...]) -> list[Element]:
    return [tag for extension in link_extensions(robot, link) for path in paths for tag in extension.iterfind(path)]


def _coefficients(robot: Element, link: str, collision: Element) -> list[float]:
    """Those that are given, `mu2` last. Each collision of an SDF model has its own, as its `mu`."""
    tags = _link_tags(robot, link, FRICTION_TAGS)
    found = {tag.tag == "mu2": parse_numbers(value_in(tag), 1, f"<{tag.tag}>")[0] for tag in tags}
    own = parse_numbers(text, len(text.split()), "mu") if (text := collision.get("mu")) else ()
    return [min(max(value, 0.0), _MOST_FRICTION) for value in own or (found[key] for key in sorted(found))]


def _grip(robot: Element, link: str, collision: Element) -> Grip | None:
    text, frame = collision.get("fdir1", ""), collision.get("fdir1_frame", "")
    for tag in _link_tags(robot, link, DIRECTION_TAGS):
        text, frame = value_in(tag), expressed_in(tag)
    values = _coefficients(robot, link, collision)
    if not text.strip() or len(values) < 2 or min(values) >= _FREE_SHARE * max(values):
        return None
    direction = np.array(parse_numbers(text, 3, "<fdir1>"))
    if not frame and (place := collision.find("origin")) is not None:  # It is in the collision's frame.
        direction = Rotation.from_euler("xyz", parse_numbers(place.get("rpy", "0 0 0"), 3, "rpy")).apply(direction)
    return Grip(direction / np.linalg.norm(direction), frame, values[0] > values[1]) if direction.any() else None


def named_color(extension: Element) -> tuple[float, ...] | None:
    """The colour of a stock material such as Gazebo/DarkGrey."""
    name = extension.findtext("material", "").strip().removeprefix("Gazebo/").removeprefix("Flat")
    try:
        return (*(level / 255 for level in ImageColor.getrgb(name)[:3]), 1.0)
    except ValueError:
        return None


def controlled_joints(robot: Element) -> set[str]:
    """The joints that ros2_control commands or that have a transmission."""
    joints = (*robot.iterfind("ros2_control/joint[command_interface]"), *robot.iterfind("transmission/joint"))
    return {joint.get("name", "") for joint in joints}


def plugin_mimics(robot: Element) -> dict[str, str]:
    """The leader of each joint that a mimic plug-in or a parameter of ros2_control couples to another."""
    leaders = {
        joint.get("name", ""): value_in(parameter)
        for joint in robot.iterfind("ros2_control/joint")
        for parameter in joint.iterfind("param[@name='mimic']")
    }
    for plugin in robot.iterfind("gazebo/plugin"):
        if "mimicjoint" in plain(plugin.get("filename", "")):
            values = {plain(tag.tag): value_in(tag) for tag in plugin}
            leaders[values.get("mimicjoint", "")] = values.get("joint", "")
    return leaders


def initial_positions(robot: Element) -> dict[str, float]:
    return {
        joint.get("name", ""): parse_numbers(value.text or "", 1, f"the initial_value of {joint.get('name')!r}")[0]
        for joint in robot.iterfind("ros2_control/joint")
        for value in joint.iterfind("state_interface[@name='position']/param[@name='initial_value']")
    }
