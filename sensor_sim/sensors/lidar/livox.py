"""A scan as the CustomMsg of Livox's driver, packed straight from its points, since each is a message of its own."""

import struct
import sys

import numpy as np

from sensor_sim.compute.spatial import Array

CUSTOM_MESSAGE = "livox_ros_driver2/msg/CustomMsg"

_POINT = np.dtype(
    [("offset_time", "u4"), *((axis, "f4") for axis in "xyz"), ("reflectivity", "u1"), ("tag", "u1"), ("line", "u1")],
    align=True,
)


def custom_message(stamp_ns: int, frame_id: str, points: Array) -> bytes:
    """`points` have the fields of the velodyne layout, with their times after the stamp."""
    packed = np.zeros(len(points), _POINT)
    for axis in "xyz":
        packed[axis] = points[axis]
    packed["offset_time"], packed["line"] = np.round(points["time"].astype(float) * 1e9), points["ring"]
    packed["reflectivity"] = np.minimum(points["intensity"] + 0.5, 255)
    frame = frame_id.encode() + b"\0"
    head = struct.pack("=iII", *divmod(stamp_ns, 1_000_000_000), len(frame)) + frame
    head += bytes(-len(head) % 8) + struct.pack("=QI4xI", stamp_ns, len(points), len(points))
    # The last point has no padding after it.
    return bytes([0, sys.byteorder == "little", 0, 0]) + head + packed.tobytes()[:-1]
