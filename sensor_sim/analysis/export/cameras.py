"""A bag's cameras: their image topics, calibrations and poses."""

import dataclasses
import logging
import os
from collections.abc import Callable, Sequence

import numpy as np

from sensor_sim.analysis.camera_info import (
    has_rectified_images,
    info_topic_of,
    pose_beside_left,
    recorded_lens,
    rectifying_pose,
    topic_folder,
)
from sensor_sim.analysis.export.poses import PoseHistory
from sensor_sim.analysis.export.source import NONE, ExportedBag, is_truth
from sensor_sim.analysis.pictures import IMAGE_TYPES, encoding_of, pixels
from sensor_sim.base.errors import ConfigError, errors_about
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import Message
from sensor_sim.messages.compressed_depth import is_compressed_depth
from sensor_sim.render.lens import Lens

_log = logging.getLogger(__name__)

_NOT_PHOTOGRAPHS = ("segmentation/", "flow/", "normals/", "compressedDepth")
_DEPTH_ENCODINGS = ("16UC1", "32FC1")
_UNREAD_WHEN_COMPRESSED = ("16", "32F", "bayer")  # Decoding would silently give a white image, or a mosaic.


class RecordedCamera:
    def __init__(self, source: ExportedBag, topic: str) -> None:
        self.topic, self.frame = topic, source.frame(topic)
        self.is_gray = "mono8" in getattr(first := source.first(topic), "encoding", getattr(first, "format", ""))
        self.info_topic = info_topic_of(source, topic)
        if self.info_topic is None:
            raise ConfigError(f"{topic} has no calibration: record {topic_folder(topic)}/camera_info too")
        self._info = info = source.first(self.info_topic)
        is_rectified = has_rectified_images(topic, info)
        with errors_about(self.info_topic):
            self.lens = recorded_lens(info, is_rectified)
        self.offset = np.eye(4)
        """The pose, in `frame`, of the axes that the images are taken in."""
        if is_rectified:
            self.offset = rectifying_pose(info).T
        self._fixed_keys = ("p", "r", "width") if is_rectified else ("k", "d", "width")
        self.baseline = -info.p[3] / info.p[0] if info.p[0] else 0.0
        """To the right of its stereo partner [m]."""
        self.image(source.first(topic))

    def share_frame(self, source: ExportedBag) -> None:
        """ROS lets a pair's right camera name the left one's frame, and state its own place in R and P."""
        topics = (info_topic_of(source, each) for each in _all_photographs(source) if source.frame(each) == self.frame)
        infos = map(source.first, filter(None, topics))
        if self.baseline and (left := next((info for info in infos if not info.p[3]), None)):
            self.offset = pose_beside_left(self._info, left) @ self.offset

    def check_info(self, info: Message) -> None:
        if not all(np.array_equal(getattr(info, key), getattr(self._info, key)) for key in self._fixed_keys):
            raise ConfigError(f"the calibration on {self.info_topic} changes, and this format has only one")

    def image(self, message: Message) -> Array:
        """RGB levels, gray ones, or a depth in metres."""
        with errors_about(self.topic):
            image = pixels(message)
        if image.shape[:2] != self.lens.shape:
            sizes = (f"{width}×{height}" for height, width in (image.shape[:2], self.lens.shape))
            raise ConfigError(f"{self.topic} has images of {next(sizes)}, but a calibration for {next(sizes)}")
        return image[..., 0] if self.is_gray else image

    def pose_in(self, frame: str, poses: PoseHistory, times_ns: Array) -> Array:
        return poses.fixed(frame, self.frame, times_ns) @ self.offset


def photograph_topics(source: ExportedBag) -> list[str]:
    """Those that the user has named, or else all colour and gray images. Of each camera, raw ones come first."""
    if list(source.choices.camera) == [NONE]:
        return []
    if source.choices.camera:
        topics = list(dict.fromkeys(source.named("camera", name, IMAGE_TYPES) for name in source.choices.camera))
        if others := [topic for topic in topics if not _is_photograph(source, topic)]:
            raise ConfigError(f"--camera: {others[0]} has no colour or gray images of 8 bits")
        return topics
    return _all_photographs(source)


def _all_photographs(source: ExportedBag) -> list[str]:
    by_camera: dict[tuple[str, str], str] = {}
    for topic in source.topics(*IMAGE_TYPES):
        if (
            not is_truth(topic)
            and not any(word in topic for word in _NOT_PHOTOGRAPHS)
            and _is_photograph(source, topic)
        ):
            camera = topic_folder(topic), source.frame(topic)
            by_camera[camera] = min(by_camera.get(camera, topic), topic, key=_preference)
    return list(by_camera.values())


def find_cameras(source: ExportedBag, most: int | None = None, is_needed: bool = True) -> list[RecordedCamera]:
    """In the user's order, or else by name with each pair's right camera after the left ones."""
    topics = photograph_topics(source)
    if not source.choices.camera and any(info_topic_of(source, topic) for topic in topics):
        for topic in (topic for topic in topics if not info_topic_of(source, topic)):
            _log.warning("%s is left out, since it has no %s/camera_info", topic, topic_folder(topic))
        topics = [topic for topic in topics if info_topic_of(source, topic)]
    if is_needed and not topics:
        raise ConfigError("it has no colour or gray images: record a camera's image_raw and camera_info")
    if most is not None and len(topics) > most:
        raise ConfigError(f"this format has room for {most} of {', '.join(topics)}: choose with --camera")
    cameras = [RecordedCamera(source, topic) for topic in topics]
    for camera in cameras:
        camera.share_frame(source)
    return cameras if source.choices.camera else sorted(cameras, key=lambda camera: bool(camera.baseline))


def find_depth(source: ExportedBag, color: RecordedCamera) -> RecordedCamera | None:
    """The user's choice, or else the depth images whose topic is nearest to the colour images'."""

    def is_depth(topic: str) -> bool:
        is_readable = hasattr(first := source.first(topic), "encoding") or is_compressed_depth(first)
        return is_readable and encoding_of(first) in _DEPTH_ENCODINGS and "segmentation" not in topic

    if source.choices.depth == NONE:
        return None
    if source.choices.depth:
        if not is_depth(topic := source.named("depth", source.choices.depth, IMAGE_TYPES)):
            raise ConfigError(f"--depth: {topic} has no depth images, which are {' or '.join(_DEPTH_ENCODINGS)}")
        return RecordedCamera(source, topic)

    def distance(topic: str) -> tuple[bool, int, bool]:
        is_compressed = topic.endswith("/compressedDepth")
        return source.frame(topic) != color.frame, -len(os.path.commonpath([topic, color.topic])), is_compressed

    device = topic_folder(color.topic).rpartition("/")[0]
    topics = [
        topic
        for topic in source.topics(*IMAGE_TYPES)
        if topic_folder(topic).rpartition("/")[0] in (device, topic_folder(color.topic))
        and "depth" in topic
        and not is_truth(topic.removeprefix(device))
        and is_depth(topic)
    ]
    best = min(topics, key=distance, default=None)
    return None if best is None else RecordedCamera(source, best)


def info_listeners(cameras: Sequence[RecordedCamera]) -> dict[str, Callable[[Message], None]]:
    return {str(camera.info_topic): camera.check_info for camera in cameras}


def four_coefficients(lens: Lens) -> tuple[float, ...] | None:
    """Its distortion as EuRoC and Kalibr have it; None if it needs more."""
    return None if any(lens.distortion[4:]) else lens.distortion[:4]


def undistorted(lens: Lens) -> Lens:
    return dataclasses.replace(lens, model="plumb_bob", distortion=(0.0,) * 5)


def _preference(topic: str) -> tuple[bool, bool]:
    return topic.endswith("/compressed"), "/image_raw" not in topic


def _is_photograph(source: ExportedBag, topic: str) -> bool:
    first = source.first(topic)
    if hasattr(first, "format"):
        return not any(word in first.format.partition(";")[0] for word in _UNREAD_WHEN_COMPRESSED)
    return bool(first.encoding.endswith("8"))  # One that `pixels` cannot decode, such as Bayer's, is refused there.
