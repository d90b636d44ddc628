"""One pass over a bag, and what it tells of each sensor."""

import collections
import math
import re
import struct
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.progress import track

from sensor_sim.analysis.fit.cameras import ImageFit
from sensor_sim.analysis.fit.discovery import ODOMETRY, Discovery, RecordedSensor
from sensor_sim.analysis.fit.imu import ImuFit
from sensor_sim.analysis.fit.lidar import LidarFit, sweep_time
from sensor_sim.analysis.fit.mounts import RecordedFrames, is_frame_name
from sensor_sim.base.errors import ConfigError
from sensor_sim.messages import Message
from sensor_sim.recording.contents import BagContents
from sensor_sim.recording.reading import open_any_reader
from sensor_sim.recording.ros1_bag import Ros1Reader
from sensor_sim.stream.frames import TF_MESSAGE, tree_namespace

_TF_TYPES = (TF_MESSAGE, "tf/msg/tfMessage")
_OTHER_SENSORS = re.compile(
    r"^sensor_msgs/msg/(?!CameraInfo|JointState|Joy)|^sensor_sim/msg/(?!Fault|Robot|Segmentation|Timing)"
    r"|^(radar|dvs|event_camera)_msgs/|Wrench|Contact"
)
_RAW_PACKETS = re.compile(r"Packet|Scan$")


class BagSurvey(NamedTuple):
    name: str
    duration: float
    """[s]"""
    sensors: list[RecordedSensor]
    trees: dict[str, RecordedFrames]
    """The TF trees that the sensors are in, by the namespace of their topics."""
    left_out: dict[str, str]
    """Why, by topic."""


def survey_bag(path: Path, only: Sequence[str] = ()) -> BagSurvey:
    with open_any_reader(path) as reader:
        bag = BagContents(reader)
        discovery = Discovery(bag, only)
        tf_topics = [each for each in bag.topics(*_TF_TYPES) if each.endswith(("/tf", "/tf_static"))]
        trees = {tree_namespace(sensor.topic, tf_topics): RecordedFrames() for sensor in discovery.sensors}
        by_topic = {each: trees.get(tree_namespace(each, tf_topics)) for each in tf_topics}
        _read(bag, discovery, {topic: tree for topic, tree in by_topic.items() if tree}, path.name)
        sensors, left_out = list[RecordedSensor](), discovery.left_out
        for sensor in discovery.sensors:
            try:
                _conclude(sensor, bag.first(sensor.topic), sensors)
                sensors.append(sensor)
            except ConfigError as error:
                left_out[sensor.topic] = str(error)
        taken = {topic for sensor in discovery.sensors for topic in sensor.topics.values()} | set(left_out)
        for topic in set(discovery.topics(*bag.types.values())) - taken:
            kind = bag.types[topic]
            if _OTHER_SENSORS.search(kind):
                left_out[topic] = f"nothing is fitted from {kind}"
            elif _RAW_PACKETS.search(kind):
                left_out[topic] = f"nothing is fitted from {kind}. Decode it first"
        if not sensors:
            reasons = "".join(f". {topic}: {reason}" for topic, reason in sorted(left_out.items()))
            raise ConfigError(f"{path} has no IMU, LiDAR, camera, range, GNSS or odometry messages to fit{reasons}")
        return BagSurvey(path.resolve().name, reader.duration / 1e9, sensors, trees, dict(sorted(left_out.items())))


def _read(bag: BagContents, discovery: Discovery, trees: dict[str, RecordedFrames], name: str) -> None:
    """`trees` are by TF topic."""
    sensors = {sensor.topic: sensor for sensor in discovery.sensors}
    imus = [sensor.fit for sensor in discovery.sensors if isinstance(sensor.fit, ImuFit)]
    connections = [
        each for each in bag.connections if each.topic in (*sensors, *trees) and each.msgtype == bag.types[each.topic]
    ]
    if not connections:  # The reader would take that for all.
        return
    numbers, is_ros1 = collections.Counter[str](), isinstance(bag.reader, Ros1Reader)
    total, console = sum(each.msgcount for each in connections), Console(stderr=True)
    messages = bag.reader.messages(connections)
    if sys.stderr.isatty():
        messages = track(messages, f"Reading {name}", total, console=console, transient=True)
    for connection, logged_ns, data in messages:
        topic, kind = connection.topic, connection.msgtype
        number, count = numbers[topic], bag.counts[topic]
        numbers[topic] += 1
        if topic in trees:
            if (is_static := topic.endswith("_static")) or RecordedFrames.excerpts.has(number, count):
                trees[topic].add(bag.reader.deserialize(data, kind), is_static)
            continue
        sensor = sensors[topic]
        if sensor.timing.excerpts.has(number, count):
            # The stamp follows four bytes: ROS 1's sequence number, or CDR's, of which the second gives the byte order.
            seconds, nanoseconds = struct.unpack_from("<iI" if is_ros1 or data[1] & 1 else ">iI", data, 4)
            sensor.timing.add(number, seconds * 10**9 + nanoseconds, logged_ns)
        if isinstance(sensor.fit, ImuFit) or (sensor.fit and sensor.fit.excerpts.has(number, count)):
            sensor.fit.add(number, bag.reader.deserialize(data, kind))
        elif kind == ODOMETRY and imus:
            odometry = bag.reader.deserialize(data, kind)
            for imu in imus:
                imu.add_odometry(topic, odometry)


def _conclude(sensor: RecordedSensor, first: Message, earlier: Sequence[RecordedSensor]) -> None:
    found, fit = sensor.found, sensor.fit
    sensor.timing.fit_rate(found)
    for other in earlier:  # With rates that differ in the last digit, a stereo pair's stamps would part.
        is_near = abs(found.value("rate", 0) / other.found.value("rate", math.inf) - 1) < 0.01
        if is_near and sensor.timing.shares_stamps(other.timing):
            found.told["rate"] = other.found.told["rate"]._replace(source=f"it shares the stamps of {other.topic}")
            break
    if isinstance(fit, ImageFit):
        found.state("channels", [fit.channel, *["points"] * ("points" in sensor.topics)], "by its topics")
        fit.fit_lens(found)
    if fit:
        fit.fit(found)
    sensor.timing.fit_lags(found, sweep_time(found) if isinstance(fit, LidarFit) else 0.0)
    if "depth/image" in sensor.topics:
        found.state("depth.encoding", "both", "from the images")
    if "custom" in sensor.topics:
        found.state("custom_message", True, "by its topics")
    if "points2" in sensor.topics:
        found.state("returns", "dual", "by its topics")
    if sensor.type == "imu":
        turn = first.orientation
        has_orientation = first.orientation_covariance[0] >= 0 and any((turn.x, turn.y, turn.z, turn.w))
        found.state("orientation", bool(has_orientation), "by its first message")
    elif sensor.type == "range":
        _range_limits(sensor, first)
    elif sensor.type == "gnss":
        _gnss_origin(sensor, first)
    elif sensor.type == "odometry":
        _odometry_origin(sensor, first)


def _range_limits(sensor: RecordedSensor, echo: Message) -> None:
    found, source = sensor.found, "from its messages"
    found.state("radiation", "infrared" if echo.radiation_type else "ultrasound", source)
    if 0 <= echo.field_of_view <= math.tau and 0 <= echo.min_range <= echo.max_range and 1e-3 <= echo.max_range <= 1e6:
        found.state("field_of_view_deg", round(math.degrees(echo.field_of_view), 3), source)
        found.state("min_range", round(echo.min_range, 5), source)
        found.state("max_range", round(echo.max_range, 5), source)
    else:
        found.untold["field_of_view_deg, min_range, max_range"] = "its messages give none that can be"
    found.untold["noise"] = "one range cannot tell its noise from motion"


def _gnss_origin(sensor: RecordedSensor, fix: Message) -> None:
    found = sensor.found
    if fix.status.status >= 0 and abs(fix.latitude) <= 90 and abs(fix.longitude) <= 180 and abs(fix.altitude) < 1e5:
        for key, value in (
            ("latitude_deg", fix.latitude),
            ("longitude_deg", fix.longitude),
            ("altitude", fix.altitude),
        ):
            found.state(key, value, "of its first fix")
    else:
        found.untold["latitude_deg, longitude_deg, altitude"] = "its first message has no fix"
    found.untold["noise"] = "the bag has no true positions to hold it against"


def _odometry_origin(sensor: RecordedSensor, odometry: Message) -> None:
    found, parent = sensor.found, odometry.header.frame_id.lstrip("/")
    if parent != "world":
        found.state("origin", "start", "its frame is not the world's")
        if is_frame_name(parent) and parent != sensor.frame:
            found.state("parent_frame_id", parent, "from its messages")
    found.untold["linear_velocity, angular_velocity"] = "the bag has no true motion to hold it against"
