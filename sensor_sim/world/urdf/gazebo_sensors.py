"""The sensors that come with a robot: those of its <gazebo> tags, and its drive's odometry."""

import dataclasses
import logging
import math
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from scipy.spatial.transform import Rotation

from sensor_sim.errors import ConfigError, unknown_name
from sensor_sim.world.robot_plan import RobotPlan, ros_word
from sensor_sim.world.urdf import gazebo
from sensor_sim.world.urdf.description import root_link
from sensor_sim.world.urdf.elements import parse_numbers
from sensor_sim.world.urdf.gazebo_frames import Frames
from sensor_sim.world.urdf.gazebo_keys import Keys
from sensor_sim.world.urdf.gazebo_models import MODELS
from sensor_sim.world.urdf.gazebo_tags import Tags
from sensor_sim.world.urdf.gazebo_unread import plugin_file, warn_of_unread

_log = logging.getLogger(__name__)

_ODOMETRY_RATE = 50.0  # Hz, as in Gazebo
# Gazebo Classic's plug-ins that are a sensor by themselves: the type, and the tag that says where.
_SENSOR_PLUGINS = {"gazeborosftsensor.so": "force_torque", "gazeborosimu.so": "imu"}


@dataclasses.dataclass
class RobotSensor:
    name: str
    """Within its robot."""
    keys: Keys
    """As in a parameter file. `topics` may name outputs that the sensor does not have, and hold any text."""
    spare_frames: Keys = dataclasses.field(default_factory=dict)
    """The frame keys for when it is moved off the links whose frames it shares."""


def robot_sensors(plan: RobotPlan) -> list[RobotSensor]:
    """Warns of each <gazebo> tag that has no effect here."""
    if plan.urdf is None:
        return [_odometry(plan, Tags(Element("")))] if plan.drive else []
    root_link(plan.urdf)
    robot, sensors = Tags(plan.urdf), []
    extensions = robot.all("gazebo")
    plugins = [plugin for extension in extensions for plugin in extension.all("plugin")]
    if plan.drive:
        drive = next((each for each in plugins if each.element is gazebo.drive_plugin(plan.urdf)), robot.section())
        sensors.append(_odometry(plan, drive))
    frames, names, wanted = Frames(plan, plan.urdf), {"odom"} if plan.drive else set(), plan.options.gazebo_sensors
    for reference, kind, sensor, plugin in _declared(extensions):
        name = ros_word(sensor.element.get("name") or kind)
        while name in names:  # Gazebo's need differ only within a link
            name = ros_word(f"{reference or kind}_{name}")
        names.add(name)
        if wanted is True or name in (wanted or ()):
            try:
                sensors.append(_sensor(name, frames, frames.link_of(reference), kind, sensor, plugin))
            except ConfigError as error:
                _log.warning("robot %r: the <gazebo> sensor %r is left out: %s", plan.name, name, error)
                sensor.accept_whole()
        else:
            sensor.accept_whole()
    for name in sorted(set(() if isinstance(wanted, bool) else wanted) - names):
        raise ConfigError(f"gazebo_sensors: {unknown_name('sensor', name, names)}")
    warn_of_unread(plan.name, frames, extensions, plugins)
    return sensors


def _declared(extensions: list[Tags]) -> Iterator[tuple[str, str, Tags, Tags]]:
    """The link or joint, the type, the settings and the ROS plug-in of each sensor of a type that we have."""
    for extension in extensions:
        for sensor in extension.all("sensor"):
            if (kind := sensor.element.get("type", "")) in MODELS:
                plugins = (each for each in sensor.all("plugin") if "gazeboros" in plugin_file(each))
                yield extension.element.get("reference", ""), kind, sensor, next(plugins, sensor.section())
        for plugin in extension.all("plugin"):
            if kind := _SENSOR_PLUGINS.get(plugin_file(plugin).removeprefix("lib"), ""):
                yield plugin.text("joint_name", "body_name"), kind, plugin, plugin


def _sensor(name: str, frames: Frames, link: str, kind: str, sensor: Tags, plugin: Tags) -> RobotSensor:
    sensor.accept("always_on", "visualize", "enable_metrics")
    plugin.accept("always_on", "update_rate", "ros/namespace", "ros/remapping", "ros/argument", "robot_namespace")
    for tags in (sensor, plugin):
        if not len(tags.element):
            tags.accept_whole()
    keys = _pose(sensor) | MODELS[kind](sensor, plugin)
    if rate := sensor.number("update_rate") or plugin.number("update_rate"):
        keys["rate"] = rate
    frame = plugin.text("frame_name") or sensor.text("frame_id", "gz_frame_id", "ignition_frame_id")
    optical_frame = sensor.text("camera/optical_frame_id")
    spare: Keys = {"frame_id": frames.claim(name), "optical_frame_id": None}
    placed = frames.place(spare["frame_id"], link, keys, frame.strip("/"), optical_frame.strip("/"))
    return RobotSensor(name, keys | {"frame_id": spare["frame_id"]} | placed, spare)


def _pose(sensor: Tags) -> Keys:
    pose, text = sensor.section("pose").element, sensor.text("pose") or "0 0 0 0 0 0"
    if pose.get("relative_to"):
        raise ConfigError("<pose relative_to> is not understood")
    values = parse_numbers(text, 7 if len(text.split()) == 7 else 6, "<pose>")
    angles = values[3:]
    if len(angles) == 4 and any(angles):
        angles = Rotation.from_quat(angles).as_euler("xyz").tolist()
    return {"xyz": values[:3], "rpy": tuple(map(math.radians, angles)) if pose.get("degrees") == "true" else angles}


def _odometry(plan: RobotPlan, plugin: Tags) -> RobotSensor:
    plugin.accept(*gazebo.DRIVE_TAGS)
    plugin.accept_if("publish_odom", "true", "1")
    for tag in ("child_frame_id", "robot_base_frame"):
        plugin.accept_if(tag, "" if plan.urdf is None else root_link(plan.urdf).lower())
    keys = {
        "type": "wheel_odometry",
        "robot": plan.name,
        "rate": plugin.number("odom_publish_frequency", "update_rate") or _ODOMETRY_RATE,
        "parent_frame_id": plan.frame_prefix + (plugin.text("frame_id", "odometry_frame").strip("/") or "odom"),
        "topics": {"odom": gazebo.remapped(plugin.element, plugin.text("odom_topic", "odometry_topic") or "odom")},
    }
    return RobotSensor("odom", keys)
