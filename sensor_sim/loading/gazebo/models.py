"""Each kind of Gazebo sensor as the keys of ours. The topics are those of its ROS plug-in or, with none, of Gazebo."""

import logging
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sensor_sim.base.errors import unknown_name
from sensor_sim.compute.spatial import compose, is_same_pose, pose_from_rpy, relative_pose
from sensor_sim.loading.gazebo.cameras import CAMERAS
from sensor_sim.loading.gazebo.collisions import Collisions
from sensor_sim.loading.gazebo.frames import IDENTITY, LinkFrames, mount_keys
from sensor_sim.loading.gazebo.keys import Keys, axis_noises, error_keys, main_topic, plugin_noise
from sensor_sim.loading.gazebo.lidars import LIDARS
from sensor_sim.loading.gazebo.range_finders import sonar_keys
from sensor_sim.loading.gazebo.tags import Tags
from sensor_sim.loading.robot_plan import RobotPlan

_log = logging.getLogger(__name__)

_METRES_PER_DEGREE = 111_320.0  # at the equator
_MOST_DEGREES = 1e-3  # of a receiver's error; more was surely meant as metres
_WEAKEST_FIELD = 2.2e-5  # T, on the Earth's surface


class Site(NamedTuple):
    """Where on which robot a sensor is."""

    plan: RobotPlan
    frames: LinkFrames
    name: str
    link: str
    mount: Keys
    """`xyz` and `rpy`."""

    def warn(self, sentence: str) -> None:
        _log.warning("robot %r: the <gazebo> sensor %r %s", self.plan.name, self.name, sentence)


def _imu(sensor: Tags, plugin: Tags, site: Site) -> Keys:
    imu, keys = sensor.section("imu"), {"type": "imu", "topics": {"data": main_topic(sensor, plugin)}}
    imu.accept_if("noise/type", "gaussian")
    plugin.accept_if_zero("xyz_offset", "rpy_offset")
    for section, tag, old_tag in (
        ("gyroscope", "angular_velocity", "rate"),
        ("accelerometer", "linear_acceleration", "accel"),
    ):
        errors = error_keys(*axis_noises(imu.section(tag))) or error_keys(imu.section(f"noise/{old_tag}"))
        keys[section] = _with_plugin_noise(errors, plugin)
    has_orientation = imu.text("enable_orientation").lower() not in ("false", "0")
    reference = imu.section("orientation_reference_frame")
    reference.accept_if("localization", "enu")
    plugin.accept_if("initial_orientation_as_reference", "false", "0")
    if has_orientation and not plugin and not reference:
        robot = pose_from_rpy((0, 0, 0), site.plan.options.rpy)
        start = compose(compose(robot, site.frames.in_model(site.link)), pose_from_rpy(**site.mount))
        if not is_same_pose(np.r_[0, 0, 0, start[3:]], IDENTITY):
            site.warn(
                "gives its orientation in the world's axes, and starts turned from them. Gazebo counts from the start,"
                " unless <orientation_reference_frame><localization> is ENU"
            )
    return keys | {"orientation": has_orientation}


def _with_plugin_noise(errors: Keys, plugin: Tags) -> Keys:
    """A plug-in adds its own to the sensor's."""
    if "noise" in errors and (added := plugin.number("gaussian_noise")):
        return errors | {"noise": [math.hypot(own, added) for own in errors["noise"]]}
    return errors | plugin_noise(plugin)


def _magnetometer(sensor: Tags, plugin: Tags, site: Site) -> Keys:
    errors = error_keys(*axis_noises(sensor.section("magnetometer")))
    if max(errors.get("noise", [0])) > _WEAKEST_FIELD:
        site.warn("has more noise than the Earth has field. It is read in tesla: for gauss, set magnetometer.noise")
    return {"type": "imu", "topics": {"mag": main_topic(sensor, plugin)}, "magnetometer": errors}


def _force_torque(sensor: Tags, plugin: Tags, site: Site) -> Keys:
    settings = sensor.section("force_torque")
    keys: Keys = {"type": "force_torque", "topics": {"wrench": main_topic(sensor, plugin, "wrench")}}
    for name in ("force", "torque"):
        keys[name] = _with_plugin_noise(error_keys(*axis_noises(settings.section(name))), plugin)
    if settings.choice("measure_direction", "child_to_parent", "parent_to_child") == "parent_to_child":
        keys["measure_direction"] = "parent_to_child"
    # The parent's axes keep still in the link only across a fixed joint.
    in_parent = site.frames.fixed_origin(site.link)
    axes = settings.choice("frame", "child", "sensor", *["parent"] * (in_parent is not None))
    keys["rpy"] = site.mount["rpy"] if axes == "sensor" else [0, 0, 0]
    if axes == "parent" and in_parent is not None:
        keys["rpy"] = mount_keys(relative_pose(in_parent, IDENTITY))["rpy"]
    if not plugin and not np.allclose(site.mount["xyz"], 0, atol=1e-6):
        site.warn(
            "gives the torque about its joint, as SDF specifies. For that about its <pose>, as in gz-sim, set xyz"
        )
    if plugin.section("body_name"):
        site.warn(f"reads the wrench between {site.link!r} and its parent, not the sum of the forces on that link")
    return keys | {"xyz": [0, 0, 0]}


def _contact(sensor: Tags, plugin: Tags, site: Site) -> Keys:
    topic = main_topic(sensor, plugin, "bumper_states") or sensor.text("contact/topic").strip("/")
    keys: Keys = {"type": "contact", "topics": {"contact": topic}}
    sensor.accept("contact/collision")
    collisions, chosen = Collisions(site.frames.robot, site.link), set()
    names = [(tag.element.text or "").strip() for tag in sensor.section("contact").all("collision")]
    for name in names:
        chosen.update(collisions.find(name))
    for name in names:
        if not collisions.find(name):
            instead = "feels with its other shapes" if chosen else f"feels with all of {site.link!r}"
            site.warn(f"{instead}: {unknown_name('collision', name, collisions.by_name)}")
    if chosen and chosen != {each for each in collisions.by_name.values() if each.link == site.link}:
        keys["collisions"] = [site.frames.prefix + each.geom for each in sorted(chosen)]
    return keys


def _gnss(sensor: Tags, plugin: Tags, site: Site) -> Keys:
    position = sensor.section("navsat/position_sensing", "gps/position_sensing")
    horizontal, vertical = position.section("horizontal/noise"), position.section("vertical/noise")
    given = error_keys(horizontal)
    largest = max((abs(values[0]) for key, values in given.items() if key != "bias_correlation_time"), default=0)
    # Gazebo Classic adds the horizontal errors to the position, but current Gazebo to the latitude and longitude.
    unit = _METRES_PER_DEGREE if not plugin and largest < _MOST_DEGREES else 1.0
    if unit == 1 and sensor.element.get("type") == "navsat" and not plugin:
        site.warn(f"has a horizontal error of {largest:g}, which is taken as metres. Gazebo would take it as degrees")
    keys = error_keys(horizontal, horizontal, vertical, unit=(unit, unit, 1.0))
    if velocity := sensor.section("navsat/velocity_sensing", "gps/velocity_sensing"):
        noises = [velocity.section(f"{axis}/noise") for axis in ("horizontal", "horizontal", "vertical")]
        keys |= {"publish_velocity": True, "velocity": error_keys(*noises)}
    return {"type": "gnss", "topics": {"fix": main_topic(sensor, plugin)}, **keys}


_SIGHTED = CAMERAS | LIDARS
_OTHERS: dict[str, Callable[[Tags, Tags, Site], Keys]] = {
    **dict.fromkeys(("navsat", "gps"), _gnss),
    "sonar": lambda sensor, plugin, site: sonar_keys(sensor, plugin, site.mount),
    "imu": _imu,
    "magnetometer": _magnetometer,
    "force_torque": _force_torque,
    "contact": _contact,
}
KINDS = frozenset(_SIGHTED.keys() | _OTHERS.keys())
"""Gazebo's types that become a sensor."""


def model_keys(kind: str, sensor: Tags, plugin: Tags, site: Site) -> Keys:
    """From the <sensor> and its ROS <plugin>. An empty topic means our own default."""
    return _SIGHTED[kind](sensor, plugin) if kind in _SIGHTED else _OTHERS[kind](sensor, plugin, site)
