"""The sensors that come with a robot: those of its <gazebo> tags, and its drive's odometry."""

import dataclasses
import logging
import math
from xml.etree.ElementTree import Element

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.loading.drives.controllers import drive_controllers, odometry_keys
from sensor_sim.loading.gazebo import extensions as gazebo
from sensor_sim.loading.gazebo.declared import Declared, declared_sensors
from sensor_sim.loading.gazebo.drives import drive_plugin, plugin_keys
from sensor_sim.loading.gazebo.frames import LinkFrames
from sensor_sim.loading.gazebo.keys import Keys
from sensor_sim.loading.gazebo.models import Site, model_keys
from sensor_sim.loading.gazebo.range_finders import fans, from_lidar_keys, plugin_range_keys
from sensor_sim.loading.gazebo.tags import Tags
from sensor_sim.loading.gazebo.unread import warn_of_unread
from sensor_sim.loading.robot_plan import RobotPlan
from sensor_sim.loading.urdf.description import root_link

_log = logging.getLogger(__name__)

_ODOMETRY_RATE = 50.0  # Hz, as in Gazebo
_MOST_OFFSET_DEG = 0.1
_TREE_TOPS = ("world", "map", "odom")  # frames that a robot hangs from, which no sensor can take


@dataclasses.dataclass
class RobotSensor:
    name: str
    """Within its robot."""
    keys: Keys
    """As in a parameter file. `topics` may name outputs that the sensor does not have, and hold any text."""
    spare_frames: Keys = dataclasses.field(default_factory=dict)
    """The frame keys for when it is moved off the links whose frames it shares."""
    gives_way: bool = False
    """Whether a whole sensor of its name in the parameter file stands in for it, and does not override it."""
    lidar_keys: Keys | None = None
    """For a range finder that is made of a ray sensor: the keys of the LiDAR that the first release made of it."""

    def as_range_finder(self, keys: Keys) -> "RobotSensor":
        """This LiDAR, publishing only its nearest range. `keys` are its `radiation` and `topics`."""
        if (offset := max(abs(low + high) / 2 for low, high in fans(self.keys))) > _MOST_OFFSET_DEG:
            warning = "the <gazebo> sensor %r has its rays %.3g° off its x axis, but its cone is about it: set its rpy"
            _log.warning(warning, self.name, offset)
        return dataclasses.replace(self, keys=from_lidar_keys(self.keys) | keys, lidar_keys=self.keys)


def robot_sensors(plan: RobotPlan) -> list[RobotSensor]:
    """Warns of each <gazebo> tag that has no effect here."""
    for warning in plan.warnings:
        _log.warning("robot %r: %s", plan.name, warning)
    if plan.urdf is None:
        return [_odometry(plan, Tags(Element("")))] if plan.drive else []
    root_link(plan.urdf)
    robot, sensors = Tags(plan.urdf), []
    extensions = robot.all("gazebo")
    plugins = [plugin for extension in extensions for plugin in extension.all("plugin")]
    drive = next((each for each in plugins if each.element is drive_plugin(plan.urdf)), robot.section())
    if plan.drive:
        sensors.append(_odometry(plan, drive))
    else:  # The parameter file has left it out, or a warning says why.
        drive.accept_whole()
    tops = [*_TREE_TOPS, *(sensor.keys["parent_frame_id"] for sensor in sensors)]
    frames, wanted = LinkFrames(plan, robot, tops), plan.options.gazebo_sensors
    names = {sensor.name for sensor in sensors}
    for declared in declared_sensors(extensions, names):
        own_names = {declared.name, declared.multicamera or declared.name}
        names |= own_names
        if wanted is True or own_names.intersection(wanted or ()):
            try:
                sensors.append(_sensor(plan, frames, declared))
            except ConfigError as error:
                warn_left_out(plan, declared.name, error)
                declared.sensor.accept_whole()
        else:
            declared.sensor.accept_whole()
    if unknown := set(() if isinstance(wanted, bool) else wanted) - names:
        raise ConfigError(f"gazebo_sensors: {unknown_name('sensor', min(unknown), names)}")
    warn_of_unread(plan.name, frames, extensions, plugins)
    return sensors


def warn_left_out(plan: RobotPlan, name: str, cause: ConfigError | str) -> None:
    _log.warning("robot %r: the <gazebo> sensor %r is left out: %s", plan.name, name, cause)


def _sensor(plan: RobotPlan, frames: LinkFrames, declared: Declared) -> RobotSensor:
    name, sensor, plugin, link = declared.name, declared.sensor, declared.plugin, frames.link_of(declared.reference)
    sensor.accept("always_on", "visualize", "enable_metrics")
    plugin.accept("always_on", "update_rate", "ros/namespace", "ros/remapping", "ros/argument", "robot_namespace")
    for tags in (sensor, plugin):
        if not len(tags.element):
            tags.accept_whole()
    mount = frames.mount(link, sensor, is_classic=bool(plugin or declared.multicamera))
    keys = mount | model_keys(declared.kind, sensor, plugin, Site(plan, frames, name, link, mount))
    # ROS 1's IMU plug-in passes on no more than `updateRateHZ` of its sensor's samples.
    rates = sensor.number("update_rate") or plugin.number("update_rate"), plugin.number("update_rate_hz")
    if any(rates):
        keys["rate"] = min(filter(None, rates))
    range_keys = plugin_range_keys(sensor, plugin, keys) if keys["type"] == "lidar" else None
    # Hector's sonar has its own tag for the frame.
    frame = plugin.text("frame_name", *["frame_id"] * bool(range_keys))
    frame = frame or sensor.text("frame_id", "gz_frame_id", "ignition_frame_id")
    optical_frame = sensor.text("camera/optical_frame_id")
    spare: Keys = {"frame_id": frames.claim(name), "optical_frame_id": None}
    placed = frames.place(spare["frame_id"], link, keys, frame.strip("/"), optical_frame.strip("/"))
    imported = RobotSensor(name, keys | {"frame_id": spare["frame_id"]} | placed, spare, declared.gives_way)
    return imported.as_range_finder(range_keys) if range_keys else imported


def _odometry(plan: RobotPlan, plugin: Tags) -> RobotSensor:
    if plugin and not _is_drives_source(plugin, plan):
        plugin.accept_whole()  # The parameter file describes the drive, as a warning says.
        plugin = plugin.section()
        rate, frame = 0.0, ""
    else:
        rate, frame = _odometry_settings(plan, plugin)
    plugin.accept_if("publish_odom", "true", "1")
    for tag in ("child_frame_id", "robot_base_frame"):
        plugin.accept_if(tag, "" if plan.urdf is None else root_link(plan.urdf).lower())
    keys = {
        "type": "wheel_odometry",
        "robot": plan.name,
        "rate": rate or _ODOMETRY_RATE,
        "parent_frame_id": plan.frame_prefix + (frame.strip("/") or "odom"),
        "topics": {"odom": gazebo.remapped(plugin.element, plugin.text("odom_topic", "odometry_topic") or "odom")},
    }
    return RobotSensor("odom", keys)


def _is_drives_source(plugin: Tags, plan: RobotPlan) -> bool:
    try:
        kind = plugin_keys(plugin)["type"]
    except ConfigError:
        return False
    return bool(kind == (plan.drive and plan.drive.type) or (plan.options.drive and plan.options.drive.type))


def _odometry_settings(plan: RobotPlan, plugin: Tags) -> tuple[float, str]:
    """The rate and the frame that its files give; 0 and empty where they do not."""
    rate, frame = 0.0, ""
    try:
        if plugin:
            frame = plugin.text("frame_id", "odometry_frame")
            rate = plugin.number("odom_publish_frequency", "odometry_rate", "publish_rate", "update_rate")
        elif controllers := drive_controllers(plan.controllers):
            rate, frame = odometry_keys(controllers[0])
        if not 0 <= rate < math.inf:
            raise ConfigError(f"it is {rate}")
    except ConfigError as error:
        _log.warning("robot %r: the rate that its files give its odometry is left out: %s", plan.name, error)
        rate = 0.0
    if len(frame.split()) > 1:
        _log.warning("robot %r: its odometry's frame is left out, since %r has a space in it", plan.name, frame)
        frame = ""
    return rate, frame.strip()
