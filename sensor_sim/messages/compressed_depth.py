"""Depth images in the `compressedDepth` format of ROS's compressed_depth_image_transport: a header and a 16-bit PNG."""

import io
import struct

import numpy as np
from PIL import Image

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array
from sensor_sim.messages.cdr import Message, build

_HEADER = struct.Struct("<iff")  # Zero, and the two numbers with which metres are stored as scale / depth + offset.
_USUAL_SCALE, _USUAL_LIMIT = 100.0 * 101.0, 10.0  # those of the transport's default parameters
_LARGEST_CODE = 2**16 - 1


def compressed_depth(header: Message, depth: Array) -> Message:
    """Of uint16 millimetres, which are kept exactly, or of float32 metres.

    The transport's own encoder drops what is beyond 10 m, and garbles metres below 0.16. Only an image with such depths
    gets other numbers in its header, so that they are kept.
    """
    scale = offset = np.float32(0)
    codes = depth
    if depth.dtype != np.uint16:
        is_valid = (depth > 0) & (depth < np.inf)
        nearest, furthest = depth.min(where=is_valid, initial=1.0), depth.max(where=is_valid, initial=0.0)
        scale = np.float32(min(_USUAL_SCALE, (_LARGEST_CODE - 2) * nearest))
        offset = 1 - scale / np.float32(_USUAL_LIMIT if furthest < _USUAL_LIMIT else 1.01 * furthest)
        codes = (np.maximum(scale / np.where(is_valid, depth, 1) + offset, 1) * is_valid).astype(np.uint16)
    file = io.BytesIO()
    Image.fromarray(codes).save(file, "png", compress_level=1)
    return build(
        "sensor_msgs/msg/CompressedImage",
        header=header,
        format=f"{'16UC1' if depth.dtype == np.uint16 else '32FC1'}; compressedDepth png",
        data=np.frombuffer(_HEADER.pack(0, scale, offset) + file.getvalue(), np.uint8),
    )


def is_compressed_depth(message: Message) -> bool:
    return "compressedDepth" in getattr(message, "format", "")


def decompressed_depth(message: Message) -> Array:
    """Metres, with NaN for what is invalid."""
    if "rvl" in message.format:
        raise ConfigError(f"cannot decode {message.format!r}: republish it with the transport's format set to png")
    try:
        _, scale, offset = _HEADER.unpack_from(message.data)
        codes = np.asarray(Image.open(io.BytesIO(message.data[_HEADER.size :]), formats=["png"]), np.float32)
    except (OSError, struct.error):
        raise ConfigError(f"cannot decode an image in the format {message.format!r}") from None
    codes = np.where(codes > 0, codes, np.nan)
    return scale / (codes - offset) if message.format.startswith("32") else codes / np.float32(1000)
