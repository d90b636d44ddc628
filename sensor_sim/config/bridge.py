"""A ros_gz_bridge file, which gives a robot's Gazebo topics their names in ROS."""

import dataclasses
import logging
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sensor_sim.base.errors import ConfigError, errors_about, unknown_name
from sensor_sim.base.options import validate
from sensor_sim.base.yaml_text import read_yaml
from sensor_sim.loading.gazebo.sensors import RobotSensor
from sensor_sim.loading.robot_plan import RobotPlan, ros_word

_log = logging.getLogger(__name__)

_NAME_KEYS = ("topic_name", "gz_topic_name", "ros_topic_name")
_QUEUE_KEYS = ("publisher_queue", "subscriber_queue", "lazy")  # These tune the bridge's own process.
_KEYS = {*_NAME_KEYS, *_QUEUE_KEYS, "ros_type_name", "gz_type_name", "direction"}
_DIRECTIONS = ("BIDIRECTIONAL", "GZ_TO_ROS", "ROS_TO_GZ")
_TWISTS = ("geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped")
_RANGE = "sensor_msgs/msg/Range"
_OWN_TOPICS = {
    "rosgraph_msgs/msg/Clock": "clock",
    "tf2_msgs/msg/TFMessage": "tf",
    "sensor_msgs/msg/JointState": "joint_states",
}
# Where its tags name no topic, Gazebo puts a plug-in's under the model's name, and a sensor's under the sensor's.
_DEFAULT_NAME = re.compile(
    r"(world/[^/]+/)?model/(?P<model>[^/]+)/(.*(link|joint)/(?P<link>[^/]+)/sensor/(?P<sensor>[^/]+)/)?(?P<ending>.+)"
)
_DEFAULT_ENDINGS = {
    "odom": ("odometry",),
    "scan": ("scan",),
    "points": ("scan/points", "points", "depth_image/points"),
    "data": ("imu",),
    "mag": ("magnetometer",),
    "fix": ("navsat",),
    "wrench": ("forcetorque",),
    "contact": ("contact",),
    "color/image_raw": ("image",),
    "color/camera_info": ("camera_info",),
    "depth/image_raw": ("depth_image",),
    "depth/camera_info": ("camera_info",),
}


@dataclasses.dataclass(frozen=True)
class BridgedTopic:
    gazebo_name: str
    ros_name: str
    """Both are relative to the robot's namespace."""
    ros_type: str
    direction: str
    unread_keys: tuple[str, ...]


class Bridge:
    """The entries of one robot's `bridge` file; none if it has no such file."""

    def __init__(self, plan: RobotPlan) -> None:
        self._plan, self._subject = plan, f"robots.{plan.name}.bridge ({plan.options.bridge})"
        self._topics: list[BridgedTopic] = []
        self._services: list[str] = []
        if plan.options.bridge is None:
            return
        with errors_about(self._subject):
            if not isinstance(entries := read_yaml(plan.options.bridge), list):
                raise ConfigError("it must be a list of topics, as ros_gz_bridge's config_file is")
            for number, entry in enumerate(entries, start=1):
                with errors_about(f"entry {number}"):
                    if isinstance(entry, Mapping) and "service_name" in entry:
                        self._services.append(str(entry["service_name"]))
                    else:
                        self._topics.append(_read_entry(entry, plan))

    def with_command_topic(self) -> RobotPlan:
        """The robot, with a drive that listens where the bridge would, unless the parameter file says where."""
        plan, given = self._plan, self._plan.options.drive
        if plan.drive is None or (given and "topic" in given.model_fields_set):
            return plan
        topics = [each for each in self._topics if each.direction != "GZ_TO_ROS" and each.ros_type in _TWISTS]
        endings = ["cmd_vel"] if plan.drive.topic == "cmd_vel" else []
        if name := _by_name(topics, plan.drive.topic) or self._by_default_name(topics, endings):
            topic = validate(type(plan.drive), {"topic": name}, self._subject).topic
            return dataclasses.replace(plan, drive=plan.drive.model_copy(update={"topic": topic}))
        return plan

    def renamed(self, sensor: RobotSensor) -> RobotSensor:
        """An output that the file does not list keeps Gazebo's name, unless the file gives that to another."""
        topics = [each for each in self._topics if each.direction != "ROS_TO_GZ"]
        if not topics:
            return sensor
        names, is_odometry = {}, sensor.keys["type"] == "wheel_odometry"
        for output in {*sensor.keys["topics"], *_DEFAULT_ENDINGS}:
            own = self._plan.within_namespace(sensor.keys["topics"].get(output, ""))
            endings = _DEFAULT_ENDINGS.get(output, ()) if own in ("", "odom" * is_odometry) else ()
            if output == "depth/camera_info" and "color" in sensor.keys.get("channels", ()):
                endings = ()  # Gazebo has one CameraInfo for both images.
            found = _by_name(topics, own) or self._by_default_name(topics, endings, None if is_odometry else sensor)
            names[output] = found or ("" if any(each.ros_name == own for each in topics) else own)
        sensor = dataclasses.replace(sensor, keys=sensor.keys | {"topics": names})
        if sensor.keys["type"] == "lidar" and (names["scan"], _RANGE) in [
            (each.ros_name, each.ros_type) for each in topics
        ]:
            return sensor.as_range_finder({"radiation": "infrared", "topics": {"range": names["scan"]}})
        return sensor

    def _by_default_name(
        self, topics: Sequence[BridgedTopic], endings: Collection[str], sensor: RobotSensor | None = None
    ) -> str:
        """The ROS name for a sensor's output or a plug-in's. The model's and link's names count only to break a tie."""
        ranks, link = {}, sensor.keys["link"].removeprefix(self._plan.frame_prefix) if sensor else None
        for topic in topics:
            if (parts := _DEFAULT_NAME.fullmatch(topic.gazebo_name)) and parts["ending"] in endings:
                names = [parts["sensor"], f"{parts['link']}_{parts['sensor']}"] if parts["sensor"] else []
                if sensor.name in map(ros_word, names) if sensor else not names:
                    ranks[topic.gazebo_name] = (parts["model"] == self._plan.name, parts["link"] == link)
        best = [name for name, rank in ranks.items() if rank == max(ranks.values())]
        if len(best) > 1:
            raise ConfigError(
                f"{self._subject}: /{best[0]} and /{best[1]} fit equally well. Give the robot its model's name"
            )
        return _by_name(topics, best[0]) if best else ""

    def warn_of_missing(self, types: Mapping[str, str], commands: Collection[str]) -> None:
        """Name what the file asks for in vain. `types` has all sensors' topics, and `commands` all drives'."""
        for topic in self._topics:
            # A file for a whole fleet also has the topics of the other robots, with their namespaces.
            names = (f"{self._plan.namespace}/{topic.ros_name}", f"/{topic.ros_name}")
            found = [types[name] for name in names if name in types]
            if topic.unread_keys:
                _log.warning("%s: %s of %r has no effect", self._subject, ", ".join(topic.unread_keys), topic.ros_name)
            if topic.ros_type in found or (topic.ros_type in _TWISTS and any(name in commands for name in names)):
                continue
            if (own := _OWN_TOPICS.get(topic.ros_type)) is None:
                reason = f"it carries {found[0]} here" if found else f"nothing here stands for /{topic.gazebo_name}"
            elif topic.ros_name.rpartition("/")[2] != own:
                reason = f"here that is always {own!r}, which you can remap"
            else:
                continue
            _log.warning("%s: there is no %s on %r: %s", self._subject, topic.ros_type, topic.ros_name, reason)
        for service in self._services:
            _log.warning("%s: Gazebo's service %r is not served", self._subject, service)


def _by_name(topics: Sequence[BridgedTopic], gazebo_name: str) -> str:
    return next((topic.ros_name for topic in topics if topic.gazebo_name == gazebo_name), "")


def _read_entry(entry: Any, plan: RobotPlan) -> BridgedTopic:
    if not isinstance(entry, Mapping):
        raise ConfigError(f"{entry!r} has no keys, such as ros_topic_name")
    both, gazebo_name, ros_name = (str(entry.get(key) or "").strip("/") for key in _NAME_KEYS)
    if bool(both) == bool(gazebo_name or ros_name):
        raise ConfigError("give either topic_name, or gz_topic_name and ros_topic_name")
    if not entry.get("ros_type_name"):
        raise ConfigError("give its ros_type_name")
    if (direction := entry.get("direction", "BIDIRECTIONAL")) not in _DIRECTIONS:
        raise ConfigError(unknown_name("direction", direction, _DIRECTIONS))
    return BridgedTopic(
        plan.within_namespace(both or gazebo_name or ros_name),
        plan.within_namespace(both or ros_name or gazebo_name),
        str(entry["ros_type_name"]),
        direction,
        tuple(str(key) for key in entry if key not in _KEYS),
    )
