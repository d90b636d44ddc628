"""Image messages of any encoding as pictures that people can look at."""

import io
from collections.abc import Iterable

import numpy as np
from matplotlib import colormaps
from PIL import Image

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import Message
from sensor_sim.messages.compressed_depth import decompressed_depth, is_compressed_depth
from sensor_sim.messages.events import event_picture, packet_events

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_LEAST_FULL_FLOW = 1.0  # Less motion than this many pixels is drawn pale, so that rounding does not look like motion.
# Each encoding has a channel's type, the number of channels, and those that are shown.
_ENCODINGS: dict[str, tuple[str, int, int | list[int]]] = {
    "rgb8": ("u1", 3, [0, 1, 2]),
    "bgr8": ("u1", 3, [2, 1, 0]),
    "rgba8": ("u1", 4, [0, 1, 2]),
    "bgra8": ("u1", 4, [2, 1, 0]),
    "mono8": ("u1", 1, [0, 0, 0]),
    "16UC1": ("u2", 1, 0),
    "32FC1": ("f4", 1, 0),
    "32FC2": ("f4", 2, [0, 1]),
    "32FC3": ("f4", 3, [0, 1, 2]),
    "32SC1": ("i4", 1, 0),
}


def encoding_of(message: Message) -> str:
    """Of an Image, or of the one that a CompressedImage was made from, if it says."""
    return str(message.format.partition(";")[0] if hasattr(message, "format") else message.encoding)


def pixels(message: Message) -> Array:
    """RGB levels, a depth in metres, normals, flow, or ids."""
    if is_compressed_depth(message):
        return decompressed_depth(message)
    if hasattr(message, "format"):
        try:
            return np.asarray(Image.open(io.BytesIO(message.data)).convert("RGB"))
        except OSError:
            raise ConfigError(f"cannot decode an image in the format {message.format!r}") from None
    if message.encoding not in _ENCODINGS:
        raise ConfigError(unknown_name("image encoding", message.encoding, _ENCODINGS))
    code, channels, shown = _ENCODINGS[message.encoding]
    dtype = np.dtype((">" if message.is_bigendian else "<") + code)
    row_size = message.width * channels * dtype.itemsize
    if (
        not (row_size and message.height)
        or message.step < row_size
        or len(message.data) != message.height * message.step
    ):
        raise ConfigError(f"{len(message.data)} bytes are no {message.width}×{message.height} {message.encoding} image")
    rows = np.ascontiguousarray(message.data.reshape(message.height, -1)[:, :row_size])
    values = rows.view(dtype).reshape(message.height, message.width, channels)[..., shown]
    return np.where(values > 0, values / np.float32(1000), np.nan) if code == "u2" else values


def colored_events(packet: Message) -> Array:
    """An EventPacket on white: red where a pixel's last event was for brighter, and blue where it was for darker."""
    palette = np.full((256, 3), 255, np.uint8)
    palette[255], palette[0] = (217, 72, 15), (28, 111, 214)
    return palette[event_picture((packet.height, packet.width), packet_events(packet))]


def depth_range(images: Iterable[Array]) -> tuple[float, float] | None:
    """What one colour scale for all of these should span [m]; None unless they hold depths."""
    depths = [
        image.ravel()[:: 1 + image.size // 5000] for image in images if image.ndim == 2 and image.dtype.kind == "f"
    ]
    valid = np.concatenate([each[np.isfinite(each)] for each in depths] or [np.zeros(0)])
    if not len(valid):
        return None
    near, far = np.percentile(valid, [0.1, 99]).tolist()
    return near, far if far > near else near + 1e-3


def _colored_flow(flow: Array) -> Array:
    """The hue is the direction. What stands still is white, and the image's fastest pixels have full colour."""
    speed = np.hypot(flow[..., 0], flow[..., 1])
    is_valid = np.isfinite(speed)
    fastest = max(np.percentile(speed[is_valid], 99) if is_valid.any() else 0.0, _LEAST_FULL_FLOW)
    hues = colormaps["hsv"](np.arctan2(flow[..., 1], flow[..., 0]) / (2 * np.pi) % 1)[..., :3]
    return np.nan_to_num(255 * (1 - np.minimum(speed / fastest, 1)[..., None] * (1 - hues))).astype(np.uint8)


def colored(image: Array, depths: tuple[float, float] | None) -> Array:
    """(height, width, 3) levels. Depth runs from red, near, to blue, and what is invalid is black."""
    if image.dtype == np.uint8:
        return image
    if image.ndim == 3 and image.shape[2] == 2:
        return _colored_flow(image)
    if image.ndim == 3:
        return np.nan_to_num(127.5 * (1 + image.clip(-1, 1))).astype(np.uint8)
    if image.dtype.kind == "i":
        return colormaps["tab20"](image % 20, bytes=True)[..., :3] * (image > 0)[..., None]
    near, far = depths or (0.0, 1.0)
    nearness = np.where(np.isfinite(image), 0.95 - 0.9 * ((image - near) / (far - near)).clip(0, 1), np.nan)
    return colormaps["turbo"](nearness, bytes=True)[..., :3]
