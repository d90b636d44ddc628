"""What a URDF says to Gazebo and ros2_control about its drive, its surfaces and its joints."""

import logging
import math
from typing import Any
from xml.etree.ElementTree import Element

from PIL import ImageColor

from sensor_sim.loading.urdf.elements import parse_numbers

_log = logging.getLogger(__name__)

FRICTION_TAGS = ("mu1", "mu", "mu2", "collision/surface/friction/ode/mu", "collision/surface/friction/ode/mu2")
"""Where a coefficient may stand under <gazebo reference="LINK">."""

# Gazebo takes the smaller coefficient of two surfaces, so its models say 100000 for "grips"; ours decides alone.
_MOST_FRICTION = 2.0


def drive_plugin(robot: Element) -> Element | None:
    """The differential drive plug-in of any generation of Gazebo."""
    for plugin in robot.iterfind("gazebo/plugin"):
        if "diffdrive" in plain(plugin.get("filename", "") + plugin.get("name", "")):
            return plugin
    return None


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


DRIVE_TAGS = {
    *("leftjoint", "rightjoint", "wheelseparation", "wheelradius", "wheeldiameter", "numwheelpairs"),
    *("topic", "commandtopic", "robotnamespace", "ros"),
}
"""The plug-in's tags that `drive_settings` accounts for, in their plain spelling, besides those of `drive_limits`."""
_LIMIT_TAGS = {  # by key of `drive`; a later tag overrides an earlier one
    "max_linear_velocity": ("maxvelocity", "maxlinearvelocity"),
    "max_angular_velocity": ("maxvelocity", "maxangularvelocity"),
    "max_acceleration": ("wheelacceleration", "maxwheelacceleration", "maxacceleration", "maxlinearacceleration"),
}


def drive_limits(plugin: Element) -> tuple[dict[str, float], list[str]]:
    """The plug-in's limits as keys of `drive`, and the tags that they account for. Ours are the same both ways."""
    values = {plain(tag.tag): number_in(tag) for tag in plugin}
    limits, understood = {}, []
    for key, tags in _LIMIT_TAGS.items():
        for tag in tags:
            if (value := values.get(tag)) and value > 0:
                limits[key], lower = value, tag.replace("max", "min")
                understood += [tag, lower] if values.get(lower) == -value else [tag]
    return limits, understood


def drive_settings(robot: Element) -> dict[str, Any]:
    """The drive plug-in's settings as keys of `drive`; empty if there is no such plug-in."""
    if (plugin := drive_plugin(robot)) is None:
        return {}
    texts = [(plain(tag.tag), (tag.text or "").strip()) for tag in plugin]
    values = dict(texts)
    settings: dict[str, Any] = {
        side: [text for tag, text in texts if tag == f"{side}joint"] for side in ("left", "right")
    }
    for tag, key, factor in (
        ("wheelseparation", "wheel_separation", 1),
        ("wheelradius", "wheel_radius", 1),
        ("wheeldiameter", "wheel_radius", 0.5),
    ):
        if tag in values:
            settings[key] = factor * parse_numbers(values[tag], 1, f"the drive plug-in's {key}")[0]
    settings |= drive_limits(plugin)[0]
    return settings | {"topic": remapped(plugin, values.get("topic") or values.get("commandtopic") or "cmd_vel")}


def link_extensions(robot: Element, link: str) -> list[Element]:
    return [extension for extension in robot.iterfind("gazebo") if extension.get("reference") == link]


def friction(robot: Element, link: str, collision: Element) -> float | None:
    """The coefficient of friction, if it is given. Each collision of an SDF model has its own, as its `mu`."""
    found = {
        element.tag: parse_numbers(value_in(element), 1, f"<{element.tag}>")[0]
        for extension in link_extensions(robot, link)
        for path in FRICTION_TAGS
        for element in extension.iterfind(path)
    }
    own = parse_numbers(text, len(text.split()), "mu") if (text := collision.get("mu")) else ()
    values = [min(max(value, 0.0), _MOST_FRICTION) for value in own or found.values()]
    if len(set(values)) > 1:
        _log.warning("link %r: friction is the same in every direction here, so mu1 and mu2 are averaged", link)
    return sum(values) / len(values) if values else None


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
