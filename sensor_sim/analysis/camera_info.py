"""What a bag's CameraInfo messages say of its images."""

import dataclasses

import numpy as np

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import Message
from sensor_sim.recording.contents import BagContents
from sensor_sim.render.lens import COEFFICIENT_COUNTS, Lens

_INFO = "sensor_msgs/msg/CameraInfo"


def topic_folder(topic: str) -> str:
    return topic.removesuffix("/compressed").removesuffix("/compressedDepth").rpartition("/")[0]


def has_rectified_images(topic: str, info: Message) -> bool:
    """ROS's image_proc and most drivers publish rectified images beside the raw camera's CameraInfo."""
    return "_rect" in topic.removeprefix(topic_folder(topic)) and bool(info.p[0])


def info_topic_of(source: BagContents, topic: str) -> str | None:
    """The one beside the images or, where that is another frame's or is missing, the only one in their frame."""
    found = [each for each in source.topics(_INFO) if source.frame(each) == source.frame(topic)]
    beside = f"{topic_folder(topic)}/camera_info"
    if beside not in found and len({source.first(each).p.tobytes() for each in found}) == 1:
        return found[0]
    return beside if source.types.get(beside) == _INFO else None


def rectifying_pose(info: Message) -> Array:
    """Its R as a pose, which takes points from the real camera's axes to the rectified ones."""
    pose = np.eye(4)
    if info.r.any():
        pose[:3, :3] = np.reshape(info.r, (3, 3))
    return pose


def pose_beside_left(right: Message, left: Message) -> Array:
    """Of a stereo pair's right camera in the left one's optical frame, by their R and the right one's P."""
    to_rectified = rectifying_pose(right)
    to_rectified[0, 3] = -right.p[3] / right.p[0]
    return rectifying_pose(left).T @ to_rectified


def recorded_lens(info: Message, is_rectified: bool) -> Lens:
    matrix = np.reshape(info.p, (3, 4)) if is_rectified else np.reshape(info.k, (3, 3))
    if not (matrix[0, 0] > 0 and matrix[1, 1] > 0):
        raise ConfigError("it has no focal length: calibrate the camera")
    lens = Lens(info.width, info.height, *matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist())
    model, coefficients = info.distortion_model, np.trim_zeros(info.d, "b").tolist()
    if is_rectified or not (coefficients or model == "equidistant"):
        return lens
    if model not in COEFFICIENT_COUNTS:
        raise ConfigError(unknown_name("distortion_model", model, COEFFICIENT_COUNTS))
    if (padding := COEFFICIENT_COUNTS[model] - len(coefficients)) < 0:
        raise ConfigError(f"it has {len(coefficients)} coefficients, which are too many for {model}")
    return dataclasses.replace(lens, model=model, distortion=(*coefficients, *[0.0] * padding))
