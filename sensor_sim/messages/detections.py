"""The arrays of vision_msgs, packed straight from their numbers, since each detection is a dozen nested messages."""

import struct
import sys
from collections.abc import Sequence

import numpy as np

from sensor_sim.compute.spatial import Array

DETECTIONS_2D, DETECTIONS_3D = "vision_msgs/msg/Detection2DArray", "vision_msgs/msg/Detection3DArray"
_LENGTH = struct.Struct("=I")
_COVARIANCE_SIZE = 36


def detection_array(
    stamp_ns: int, frame_id: str, ids: Sequence[str], classes: Sequence[str], scores: Array, poses: Array, boxes: Array
) -> bytes:
    """Either array, with one hypothesis in each detection.

    A row of `boxes` is a BoundingBox2D (x, y, theta and two sizes) or a BoundingBox3D (a pose and three sizes).
    """
    header = struct.pack("=iI", *divmod(stamp_ns, 1_000_000_000)) + _text(frame_id)
    header += bytes(-len(header) % 4)
    numbers = np.hstack([scores[:, None], poses, np.zeros((len(ids), _COVARIANCE_SIZE)), boxes], dtype=np.float64)
    packed = bytearray(header + _LENGTH.pack(len(ids)))
    for name, label, row in zip(ids, classes, numbers, strict=True):
        packed += bytes(-len(packed) % 4) + header + _LENGTH.pack(1) + _text(label)
        packed += bytes(-len(packed) % 8) + row.tobytes() + _text(name)
    return bytes([0, sys.byteorder == "little", 0, 0]) + packed


def _text(text: str) -> bytes:
    encoded = text.encode()
    return _LENGTH.pack(len(encoded) + 1) + encoded + b"\0"
