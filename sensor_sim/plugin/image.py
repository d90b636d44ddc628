"""The base of image sensors, which leaves a plug-in only the rendering."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, TypeVar

import numpy as np
from pydantic import Field

from sensor_sim import messages
from sensor_sim.compute.arrays import Pose
from sensor_sim.compute.spatial import OPTICAL_IN_MOUNT, POSE_SIZE, Array, compose
from sensor_sim.compute.tensors import torch
from sensor_sim.messages import markers
from sensor_sim.plugin.layout import Record
from sensor_sim.plugin.model import SensorModel
from sensor_sim.plugin.options import SensorOptions
from sensor_sim.plugin.outgoing import Outgoing
from sensor_sim.plugin.state import State

ImageSide = Annotated[int, Field(ge=1, le=8192)]
"""The width or height of an image [pixels]."""
_ENCODINGS = {  # the axes after height and width, and the dtype
    "rgb8": ((3,), "uint8"),
    "bgr8": ((3,), "uint8"),
    "mono8": ((), "uint8"),
    "32FC1": ((), "float32"),
    "32FC3": ((3,), "float32"),
    "32SC1": ((), "int32"),
}


class ImageOptions(SensorOptions):
    """The keys of an `ImageSensor`, which is an ideal pinhole camera."""

    live_keys: ClassVar[frozenset[str]] = frozenset({"vertical_fov_deg"})

    width: ImageSide = 640
    """[pixels]"""
    height: ImageSide = 480
    """[pixels]"""
    vertical_fov_deg: Annotated[float, Field(gt=0, lt=180)] = 60.0
    """From the top edge of the image to its bottom edge [°]."""

    def intrinsics(self) -> tuple[float, float, float, float]:
        """fx, fy, cx and cy [pixels]. Pixel centres are integers."""
        focal_length = self.height / (2 * math.tan(math.radians(self.vertical_fov_deg) / 2))
        return focal_length, focal_length, (self.width - 1) / 2, (self.height - 1) / 2


ImageOptionsT = TypeVar("ImageOptionsT", bound=ImageOptions)


@dataclasses.dataclass(frozen=True)
class View:
    """One sensor in one environment, at its capture."""

    state: State
    """The capture's state."""
    env: int
    """The environment's number."""
    sensor_index: int
    """The sensor's place in its model's `options`."""
    options: Any
    """The sensor's options."""
    pose: Pose
    """The mount in the world; it looks along +x."""

    @property
    def optical_pose(self) -> Pose:
        """The optical frame in the world: z forward, x right and y down."""
        return compose(self.pose, OPTICAL_IN_MOUNT)


class ImageSensor(SensorModel[ImageOptionsT]):
    """Define `render`. Each channel is published as `CHANNEL/image_raw`, with a `camera_info` beside it."""

    channels: ClassVar[Mapping[str, str]] = {"color": "rgb8"}
    """The ROS encoding of each channel: rgb8, bgr8, mono8, 32FC1, 32FC3 or 32SC1."""
    default_rate = 30.0
    threaded = True

    def __init_subclass__(cls, name: str | None = None, **keywords: Any) -> None:
        if "channels" in vars(cls) or cls.dtype is torch.float32:
            if unknown := set(cls.channels.values()) - set(_ENCODINGS):
                raise TypeError(f"{cls.__name__}: unknown encoding {unknown.pop()!r}; use {', '.join(_ENCODINGS)}")
            cls.dtype = {channel: getattr(torch, _ENCODINGS[kind][1]) for channel, kind in cls.channels.items()}
            cls.error_sections = cls.error_sections or dict.fromkeys(cls.channels, "")
        if name is not None and cls.render is ImageSensor.render and cls.measure is ImageSensor.measure:
            raise TypeError(f"{cls.__name__} must define `render`")
        super().__init_subclass__(name=name, **keywords)

    def render(self, view: View, out: Any) -> None:
        """Fill `out.CHANNEL`, a (height, width, ...) tensor, for each channel. Runs on the model's own thread."""
        raise NotImplementedError

    @classmethod
    def shape(cls, options: ImageOptionsT) -> Any:
        size = (options.height, options.width)
        return {channel: size + _ENCODINGS[encoding][0] for channel, encoding in cls.channels.items()}

    def measure(self, state: State, out: Any) -> None:
        arrays = vars(out.numpy())
        for env in range(self.n_envs):
            for index, options in enumerate(self.options):
                if not state.wanted or state.wanted[index]:
                    view = View(state, env, index, options, state.mounts[env, index, :POSE_SIZE])
                    self.render(view, Record({name: array[env, index] for name, array in arrays.items()}))

    @classmethod
    def frames(cls, options: ImageOptionsT) -> dict[str, Pose]:
        return {"_optical": OPTICAL_IN_MOUNT}

    @classmethod
    def topics(cls, options: ImageOptionsT) -> dict[str, str]:
        types = {"image_raw": "sensor_msgs/msg/Image", "camera_info": "sensor_msgs/msg/CameraInfo"}
        return {f"{channel}/{name}": message_type for channel in cls.channels for name, message_type in types.items()}

    def encode(self, output: str, sample: Outgoing) -> messages.Message | bytes | None:
        channel, _, name = output.partition("/")
        if name == "image_raw":
            return image_message(sample.header("_optical"), getattr(sample.data, channel), self.channels[channel])
        fx, fy, cx, cy = sample.options.intrinsics()
        camera_matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        return messages.build(
            "sensor_msgs/msg/CameraInfo",
            header=sample.header("_optical"),
            height=sample.options.height,
            width=sample.options.width,
            distortion_model="plumb_bob",
            d=np.zeros(5),
            k=camera_matrix,
            r=np.eye(3),
            p=camera_matrix @ np.eye(3, 4),
        )

    def markers(self, sample: Outgoing) -> list[markers.Marker]:
        fx, fy, cx, cy = sample.options.intrinsics()
        right, bottom = sample.options.width - 0.5, sample.options.height - 0.5
        corners = [(-0.5, -0.5), (right, -0.5), (right, bottom), (-0.5, bottom)]
        return markers.frustum(0.2 * np.array([(1, (cx - u) / fx, (cy - v) / fy) for u, v in corners]))


def image_message(header: messages.Message, pixels: Array, encoding: str) -> messages.Message:
    """A sensor_msgs/Image of (height, width, ...) pixels."""
    return messages.build(
        "sensor_msgs/msg/Image",
        header=header,
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=encoding,
        step=pixels[0].nbytes,
        data=np.ascontiguousarray(pixels).view(np.uint8),
    )
