"""A stream of images: its size, encoding and lens, and through them its noise."""

import dataclasses

import numpy as np

from sensor_sim.analysis.camera_info import has_rectified_images, info_topic_of, recorded_lens
from sensor_sim.analysis.fit.color import ColorFit
from sensor_sim.analysis.fit.depth import DepthFit
from sensor_sim.analysis.fit.findings import Findings
from sensor_sim.analysis.fit.frame_noise import FRAMES
from sensor_sim.analysis.pictures import encoding_of, pixels
from sensor_sim.base.errors import ConfigError
from sensor_sim.messages import Message
from sensor_sim.messages.compressed_depth import is_compressed_depth
from sensor_sim.recording.contents import BagContents
from sensor_sim.render.lens import Lens

DEPTH_ENCODINGS = ("16UC1", "32FC1")
_COLOR_ENCODINGS = ("rgb8", "bgr8", "mono8")


class ImageFit:
    excerpts = FRAMES

    def __init__(self, bag: BagContents, topic: str) -> None:
        """Raises ConfigError if the images cannot be read."""
        self.topic, self.first = topic, bag.first(topic)
        self.encoding, self.is_compressed = encoding_of(self.first), hasattr(self.first, "format")
        # RealSense's own recorder, among others, calls its millimetres mono16.
        self._is_misnamed = self.encoding == "mono16" and not self.is_compressed and "depth" in topic.lower()
        if self._is_misnamed:
            self.encoding = "16UC1"
        self.channel = "depth" if self.encoding in DEPTH_ENCODINGS else "color"
        if self.is_compressed and self.channel == "depth" and not is_compressed_depth(self.first):
            raise ConfigError("depth that is compressed as a colour image has lost its values")
        self.shape = pixels(self.first).shape[:2] if self.is_compressed else (self.first.height, self.first.width)
        if not min(self.shape):
            raise ConfigError("its images are empty")
        self.info_topic = info_topic_of(bag, topic)
        self.info = bag.first(self.info_topic) if self.info_topic else None
        self._noise = DepthFit(self.encoding == "16UC1") if self.channel == "depth" else ColorFit()
        self._unread = "JPEG has smoothed it" if self.is_compressed and compression_of(self.first) == "jpeg" else ""

    def add(self, number: int, message: Message) -> None:
        if not self._unread:
            try:
                image = pixels(dataclasses.replace(message, encoding="16UC1") if self._is_misnamed else message)
            except ConfigError as error:
                self._unread = f"its images cannot be read: {str(error).partition('. ')[0]}"
                return
            if image.shape[:2] != self.shape:
                self._unread = "the images change their size"
            elif image.ndim == (2 if self.channel == "depth" else 3):
                self._noise.add(number, image)

    def lens(self) -> Lens:
        """Raises ConfigError, with the reason, if the bag does not tell it."""
        if self.info is None:
            raise ConfigError("the bag has no CameraInfo beside its images, nor one alone in their frame")
        if (self.info.height, self.info.width) != self.shape:
            raise ConfigError(f"{self.info_topic} is for another size, {self.info.width}×{self.info.height}")
        if not np.isfinite([*self.info.k, *self.info.d, *self.info.r, *self.info.p]).all():
            raise ConfigError(f"{self.info_topic} has values that are no numbers")
        return recorded_lens(self.info, has_rectified_images(self.topic, self.info))

    def fit_lens(self, found: Findings) -> None:
        found.state("width", self.shape[1], "from the images")
        found.state("height", self.shape[0], "from the images")
        try:
            lens = self.lens()
        except ConfigError as error:
            found.untold["fx, fy, cx, cy, distortion"] = str(error)
            return
        assert self.info is not None
        is_rectified = has_rectified_images(self.topic, self.info)
        source = f"from CameraInfo's {'P, since the images are rectified' if is_rectified else 'K'}"
        for key in ("fx", "fy", "cx", "cy"):
            found.state(key, getattr(lens, key), source)
        if any(lens.distortion) or lens.model != "plumb_bob":
            found.state("distortion_model", lens.model, "from CameraInfo")
            found.state("distortion", list(lens.distortion), "from CameraInfo's D")
        if self.info.r.any() and not is_rectified and not np.allclose(self.info.r, np.eye(3).ravel()):
            found.state("rectification_matrix", self.info.r.tolist(), "from CameraInfo's R")
        if self.info.p[0] > 0 and not np.allclose(self.info.p, (lens.matrix @ np.eye(3, 4)).ravel()):
            found.state("projection_matrix", self.info.p.tolist(), "from CameraInfo's P")

    def fit(self, found: Findings) -> None:
        if self._is_misnamed:
            found.remarks.append("Its images say mono16. By the topic's name, they are taken as depth in millimetres.")
        if self.encoding in _COLOR_ENCODINGS + DEPTH_ENCODINGS:
            found.state(f"{self.channel}.encoding", self.encoding, "from the images")
        else:
            found.untold["color.encoding"] = (
                f"the images say {self.encoding!r}, and a simulated camera gives rgb8, bgr8 or mono8"
            )
        if self._unread:
            found.untold[f"{self.channel}.noise"] = self._unread
        else:
            self._noise.fit(found)


def compression_of(message: Message) -> str:
    """`png` or `jpeg`, by the bytes, since drivers fill `format` as they like."""
    return "png" if b"\x89PNG" in bytes(message.data[:32]) else "jpeg"
