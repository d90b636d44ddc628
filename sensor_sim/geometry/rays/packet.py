"""A packet of rays and their hits, laid out so that Embree works on it in place."""

from typing import Any

import numpy as np

from sensor_sim.compute.kernel import INLINE, kernel, on_gpu, stack_allocator
from sensor_sim.compute.lanes import LANES
from sensor_sim.compute.spatial import Vector
from sensor_sim.geometry.rays.scene import MISS

on_gpu(globals(), LANES=1)  # a thread for each ray


def packet_dtype(lanes: int) -> np.dtype[Any]:
    """Embree's RTCRayHit8 or RTCRayHit16, followed by its mask of active lanes and by our primitive ids."""
    ray = [("origin", "f4", 3), ("near", "f4"), ("direction", "f4", 3), ("time", "f4"), ("distance", "f4")]
    ray += [("mask", "i4"), ("id", "i4"), ("flags", "i4")]
    hit = [("normal", "f4", 3), ("u", "f4"), ("v", "f4"), ("element", "i4"), ("geometry", "i4"), ("instance", "i4")]
    fields: list[Any] = [*ray, *hit, ("instance_element", "i4"), ("active", "i4"), ("primitive", "i4")]
    return np.dtype([(name, kind, (*rows, lanes)) for name, kind, *rows in fields])


new_packet = stack_allocator(packet_dtype(LANES), gpu_dtype=packet_dtype(1))
new_lanes = stack_allocator(*(np.dtype([("values", "f4", (lanes,))]) for lanes in (LANES, 1)))
"""A number for each lane."""


@kernel(**INLINE)
def set_ray(packet: Any, lane: int, origin: Vector, direction: Vector, near: float, far: float, time: float) -> None:
    """Put a world ray in a lane. Distances are in lengths of `direction`; `time` is from 0 to 1 across the span."""
    packet.origin[0, lane], packet.origin[1, lane], packet.origin[2, lane] = origin
    packet.direction[0, lane], packet.direction[1, lane], packet.direction[2, lane] = direction
    packet.near[lane], packet.distance[lane], packet.time[lane] = near, far, time
    packet.active[lane] = -1


@kernel(**INLINE)
def skip_ray(packet: Any, lane: int) -> None:
    """Leave a lane idle: it reads as a miss."""
    packet.active[lane], packet.primitive[lane] = 0, MISS


@kernel(**INLINE)
def lane_vector(rows: Any, lane: int) -> Vector:
    """A lane of `packet.origin` or `packet.direction`."""
    return rows[0, lane] * 1.0, rows[1, lane] * 1.0, rows[2, lane] * 1.0
