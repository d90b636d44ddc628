"""The drive plug-ins of every generation of Gazebo, as keys of `drive`."""

from collections.abc import Callable
from typing import Any
from xml.etree.ElementTree import Element

from sensor_sim.loading.gazebo.extensions import number_in, plain, remapped, value_in
from sensor_sim.loading.gazebo.tags import Tags

Keys = dict[str, Any]

_LIMIT_TAGS = {  # by key of `drive`; a later tag overrides an earlier one
    "max_linear_velocity": ("max_speed", "max_velocity", "max_linear_velocity"),
    "max_angular_velocity": ("max_velocity", "max_angular_velocity"),
    "max_acceleration": ("wheel_acceleration", "max_wheel_acceleration", "max_acceleration", "max_linear_acceleration"),
    "max_angular_acceleration": ("max_acceleration", "max_angular_acceleration"),
}


def drive_plugin(robot: Element) -> Element | None:
    """The first, but a differential one comes before any other."""
    plugins = [plugin for plugin in robot.iterfind("gazebo/plugin") if _kind(plugin)]
    return min(plugins, key=lambda plugin: _kind(plugin) != "diffdrive", default=None)


def has_differential_plugin(robot: Element) -> bool:
    """Whether it has a `DiffDrive` or a `diff_drive`, which were the only drives that the first release read."""
    return (plugin := drive_plugin(robot)) is not None and _kind(plugin) == "diffdrive"


def slides_on_floor(robot: Element) -> bool:
    """Whether Gazebo moves the robot by setting its velocity, so that its wheels are only for show there."""
    return (plugin := drive_plugin(robot)) is not None and _kind(plugin) == "planarmove"


def steers_by_angle(robot: Element) -> bool:
    """Whether the plug-in takes a Twist's `angular.z` for the steering angle, as Gazebo Classic's do."""
    return (plugin := drive_plugin(robot)) is not None and _kind(plugin) in ("ackermanndrive", "tricycledrive")


def plugin_keys(plugin: Tags) -> Keys:
    """Also marks the tags that the keys account for."""
    plugin.accept("robot_namespace", "ros")
    if not len(plugin.element):
        plugin.accept_whole()
    radius = plugin.number("wheel_radius") or plugin.number("wheel_diameter", "actuated_wheel_diameter") / 2
    keys = {"wheel_radius": radius, "wheel_separation": plugin.number("wheel_separation"), **_limits(plugin)}
    keys = {key: value for key, value in keys.items() if value or key == "max_reverse_velocity"}
    topic = remapped(plugin.element, plugin.text("topic", "command_topic") or "cmd_vel")
    own = _READERS[_kind(plugin.element)](plugin, keys)
    return keys | {key: value for key, value in own.items() if value} | {"topic": topic}


def _kind(plugin: Element) -> str:
    """Empty for any plug-in that is no drive."""
    tags = {plain(tag.tag): value_in(tag).lower() for tag in plugin}
    if {tags.get("steeringonly"), tags.get("useactuatormsg")} & {"true", "1"}:
        return ""
    names = plain(plugin.get("filename", "")), plain(plugin.get("name", ""))
    by_file = next((kind for kind in _READERS if kind in names[0]), "")
    return by_file or ("diffdrive" if "diffdrive" in names[1] else "")


def _limits(plugin: Tags) -> Keys:
    """But for the speed backward, ours are the same both ways. A lower limit that differs stays unread."""
    limits: Keys = {}
    for key, tags in _LIMIT_TAGS.items():
        for tag in tags:
            if (value := number_in(plugin.section(tag).element)) and value > 0:
                limits[key], lower = value, tag.replace("max", "min")
                plugin.accept(tag, *[lower] * (number_in(plugin.section(lower).element) == -value))
    for tag in ("min_velocity", "min_linear_velocity"):
        if (value := number_in(plugin.section(tag).element)) is not None and value <= 0:
            limits["max_reverse_velocity"] = abs(value)
            plugin.accept(tag)
    if limits.get("max_reverse_velocity", -1) == limits.get("max_linear_velocity"):
        del limits["max_reverse_velocity"]  # So it follows a `max_linear_velocity` of the parameter file.
    return limits


def _joints(plugin: Tags, *tags: str) -> list[str]:
    plugin.accept(*tags)
    return [value_in(each.element) for tag in tags for each in plugin.all(tag)]


def _differential(plugin: Tags, common: Keys) -> Keys:
    plugin.accept("num_wheel_pairs")
    sides = ("left", "right")
    tags = {side: (f"{side}_joint", f"{side}_front_joint", f"{side}_rear_joint") for side in sides}
    return {"type": "differential"} | {side: _joints(plugin, *tags[side]) for side in sides}


def _mecanum(plugin: Tags, common: Keys) -> Keys:
    sides = {side: _joints(plugin, f"front_{side}_joint", f"back_{side}_joint") for side in ("left", "right")}
    return {"type": "mecanum", "wheelbase": plugin.number("wheelbase"), **sides}


def _planar(plugin: Tags, common: Keys) -> Keys:
    """It names no wheels. The model shows which they are, and whether they are mecanum or omni wheels."""
    return {"type": "omni"}


def _ackermann(plugin: Tags, common: Keys) -> Keys:
    plugin.accept("kingpin_width")  # It is measured.
    return {
        "type": "ackermann",
        "left": _joints(plugin, "left_joint"),
        "right": _joints(plugin, "right_joint"),
        "steering": _joints(plugin, "left_steering_joint", "right_steering_joint"),
        "wheelbase": plugin.number("wheel_base"),
        "max_steering_angle": plugin.number("steering_limit", default=0.5),
    }


def _classic_ackermann(plugin: Tags, common: Keys) -> Keys:
    plugin.accept("front_left_joint", "front_right_joint")  # These roll freely.
    left, right, *steering = (
        plugin.text(tag) or tag
        for tag in ("rear_left_joint", "rear_right_joint", "left_steering_joint", "right_steering_joint")
    )
    return {
        "type": "ackermann",
        "left": [left],
        "right": [right],
        "steering": steering,
        "max_steering_angle": plugin.number("max_steer", default=0.6),
    }


def _classic_tricycle(plugin: Tags, common: Keys) -> Keys:
    # The odometry reads the driven wheel and the steering, and these wheels roll freely.
    plugin.accept("encoder_wheel_left_joint", "encoder_wheel_right_joint", "encoder_wheel_diameter")
    return {
        "type": "ackermann",
        "wheels": [plugin.text("actuated_wheel_joint") or "front_wheel_joint"],
        "steering": [plugin.text("steering_joint") or "front_steering_joint"],
        "max_steering_rate": plugin.number("max_steering_speed", "steering_speed"),
        # This plug-in's acceleration is the wheel's, in rad/s².
        "max_acceleration": common.pop("max_acceleration", 0) * common.get("wheel_radius", 0.075),
    }


_READERS: dict[str, Callable[[Tags, Keys], Keys]] = {  # by a part of the plug-in's file name
    "diffdrive": _differential,
    "skidsteerdrive": _differential,
    "mecanumdrive": _mecanum,
    "planarmove": _planar,
    "ackermannsteering": _ackermann,
    "ackermanndrive": _classic_ackermann,
    "tricycledrive": _classic_tricycle,
}
