"""A radar's detections, as the points of a cloud and as a RadarScan."""

import struct

import numpy as np

from sensor_sim.compute.spatial import Array
from sensor_sim.messages.cdr import Message, build, serialize

RADAR_SCAN = "radar_msgs/msg/RadarScan"
RADAR_POINT = np.dtype([(name, "f4") for name in ("x", "y", "z", "range", "azimuth", "elevation", "range_rate", "rcs")])
"""The fields have the names that Nebula's driver for the ARS548 gives them."""


def radar_scan(header: Message, returns: Array) -> bytes:
    """From rows of range, azimuth, elevation, Doppler velocity and amplitude, with no object made for each."""
    empty = serialize(build(RADAR_SCAN, header=header))  # It ends with the number of returns.
    return b"".join([empty[:-4], struct.pack("=I", len(returns)), returns.astype(np.float32).tobytes()])


def is_radar_cloud(cloud: Message) -> bool:
    return {"range_rate", "rcs"} <= {field.name for field in cloud.fields}
