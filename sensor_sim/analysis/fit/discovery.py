"""Which sensors a bag's topics come from."""

import dataclasses
import re
from collections.abc import Sequence

from sensor_sim.analysis.camera_info import topic_folder
from sensor_sim.analysis.export.source import is_truth
from sensor_sim.analysis.fit.cameras import ImageFit, compression_of
from sensor_sim.analysis.fit.findings import Findings
from sensor_sim.analysis.fit.imu import ImuFit
from sensor_sim.analysis.fit.lidar import LidarFit
from sensor_sim.analysis.fit.timing import TimingFit
from sensor_sim.analysis.pictures import IMAGE_TYPES
from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.messages.radar import is_radar_cloud
from sensor_sim.recording.contents import BagContents

ODOMETRY = "nav_msgs/msg/Odometry"
_CLOUD, _SCAN, _MAGNETIC = (f"sensor_msgs/msg/{name}" for name in ("PointCloud2", "LaserScan", "MagneticField"))
_OUTPUTS = {
    "sensor_msgs/msg/Imu": ("imu", "data"),
    _SCAN: ("lidar", "scan"),
    _CLOUD: ("lidar", "points"),
    "livox_ros_driver/msg/CustomMsg": ("lidar", "custom"),
    "livox_ros_driver2/msg/CustomMsg": ("lidar", "custom"),
    "sensor_msgs/msg/Range": ("range", "range"),
    "sensor_msgs/msg/NavSatFix": ("gnss", "fix"),
    ODOMETRY: ("odometry", "odom"),
}
"""By message type: the type of sensor, and its output."""
_LABEL_IMAGES = re.compile(r"/(segmentation|flow|normals)/|/heatmap$")
_PROCESSED_IMAGES = re.compile(r"image(_rect|_color|_mono|_rect_color|_rect_raw)?")
_COMPRESSED = re.compile(r"/compressed(Depth)?$")


@dataclasses.dataclass
class RecordedSensor:
    type: str
    frame: str
    topics: dict[str, str]
    """By output."""
    topic: str
    """The one that is measured."""
    fit: ImuFit | LidarFit | ImageFit | None = None
    timing: TimingFit = dataclasses.field(default_factory=TimingFit)
    found: Findings = dataclasses.field(default_factory=Findings)


class Discovery:
    def __init__(self, bag: BagContents, only: Sequence[str]) -> None:
        """`only` are topics or namespaces; with none, all count."""
        self._bag, self._prefixes = bag, [f"/{each.strip('/')}/".replace("//", "/") for each in only]
        self.sensors: list[RecordedSensor] = []
        self.left_out: dict[str, str] = {}
        """Why, by topic."""
        unmatched = [each for each in self._prefixes if not any(f"{topic}/".startswith(each) for topic in bag.types)]
        if unmatched:
            raise ConfigError(f"--only: {unknown_name('topic or namespace', unmatched[0].rstrip('/'), bag.types)}")
        images = self.topics(*IMAGE_TYPES)
        # What is made from another topic comes after it.
        images.sort(key=lambda topic: (bool(_COMPRESSED.search(topic)), not topic.endswith("/image_raw")))
        others = sorted(
            self.topics(*_OUTPUTS, _MAGNETIC), key=lambda topic: [*_OUTPUTS, _MAGNETIC].index(bag.types[topic])
        )
        for topic in images + others:
            try:
                self._add_images(topic) if topic in images else self._add(topic)
            except ConfigError as error:
                self.left_out[topic] = str(error)
        self.sensors.sort(key=lambda sensor: sensor.topic)

    def topics(self, *types: str) -> list[str]:
        chosen = tuple(self._prefixes or ["/"])
        return [each for each in self._bag.topics(*types) if f"{each}/".startswith(chosen) and not is_truth(each)]

    def _add(self, topic: str) -> None:
        bag, type_name = self._bag, self._bag.types[topic]
        first, frame = bag.first(topic), bag.frame(topic)
        kind, output = _OUTPUTS.get(type_name, ("imu", "mag"))
        if type_name == _CLOUD and is_radar_cloud(first):
            raise ConfigError("nothing is fitted from a radar's detections")
        if output == "points" and self._has_second_echoes(topic):
            next(each for each in self.sensors if each.topic == topic[:-1]).topics["points2"] = topic
            return
        if partner := self._partner(topic, output):
            partner.topics[output] = topic
            return
        if type_name == _MAGNETIC:
            raise ConfigError("no IMU is in its frame")
        if type_name == ODOMETRY:
            frame = first.child_frame_id.lstrip("/")
        sensor = RecordedSensor(kind, frame, {output: topic}, topic)
        if kind == "imu":
            sensor.fit = ImuFit(bag.counts[topic], bag.reader.duration / 1e9)
        elif kind == "lidar":
            sensor.fit = LidarFit(first)
        self.sensors.append(sensor)

    def _has_second_echoes(self, topic: str) -> bool:
        """Ouster's driver publishes them on `points2`."""
        firsts = [each for each in self.sensors if f"{each.topic}2" == topic and each.frame == self._bag.frame(topic)]
        return bool(firsts) and {"t", "range"} <= {field.name for field in self._bag.first(topic).fields}

    def _partner(self, topic: str, output: str) -> RecordedSensor | None:
        """The sensor of which this is a further output."""
        first = self._bag.first(topic)
        beside = [each for each in self.sensors if each.frame == self._bag.frame(topic) and output not in each.topics]
        beside.sort(key=lambda each: topic_folder(each.topic) != topic_folder(topic))
        if output == "mag":
            return next((each for each in beside if each.type == "imu"), None)
        if output == "custom":
            return next((each for each in beside if each.type == "lidar" and "scan" not in each.topics), None)
        if output != "points":
            return None
        if "intensity" not in {field.name for field in first.fields}:
            return next(
                (each for each in beside if isinstance(each.fit, ImageFit) and each.fit.channel == "depth"), None
            )
        scanners = (each for each in beside if "scan" in each.topics)
        return next(
            (each for each in scanners if first.width * first.height <= 1.2 * len(self._bag.first(each.topic).ranges)),
            None,
        )

    def _add_images(self, topic: str) -> None:
        if _LABEL_IMAGES.search(topic):
            raise ConfigError("its images are not a camera's")
        images, raw_topic = ImageFit(self._bag, topic), _COMPRESSED.sub("", topic)
        channel, folder = images.channel, topic_folder(topic)
        sensor = next((each for each in self.sensors if each.topic == raw_topic), None)
        if sensor is None and _PROCESSED_IMAGES.fullmatch(raw_topic.rpartition("/")[2]):
            for each in self.sensors:
                is_source = _COMPRESSED.sub("", each.topic) == f"{folder}/image_raw"
                if is_source and isinstance(each.fit, ImageFit) and each.fit.channel == channel:
                    if (each.fit.encoding, images.encoding, topic) != ("16UC1", "32FC1", f"{folder}/image"):
                        raise ConfigError(f"it is made from {each.topic}, as image_proc does")
                    each.topics["depth/image"] = topic
                    return
        if sensor is None:
            sensor = RecordedSensor("camera", self._bag.frame(topic), {}, topic, images)
            if raw_topic != topic or not images.is_compressed:
                sensor.topics[f"{channel}/image_raw"] = raw_topic
            if images.info_topic and not any(images.info_topic in each.topics.values() for each in self.sensors):
                sensor.topics[f"{channel}/camera_info"] = images.info_topic
            self.sensors.append(sensor)
        elif f"{channel}/image_raw" not in sensor.topics:
            raise ConfigError(f"it is no {channel} image, as {sensor.topic} is")
        if images.is_compressed:
            sensor.topics[f"{channel}/image_raw/compressed{'Depth' * (channel == 'depth')}"] = topic
            kind = compression_of(images.first) if channel == "color" else "png"
            sensor.found.state(f"{channel}.compressed", kind, "from the images")
