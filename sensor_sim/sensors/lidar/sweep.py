"""The kernels that cast a scan."""

import math
from typing import Any, NamedTuple

from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.spatial import (
    ORIENTATION,
    POSITION,
    Array,
    Vector,
    add,
    lerp,
    multiply,
    quaternion_at,
    rotate,
    slerp,
    vector_at,
)
from sensor_sim.plugin.kernels import (
    LANES,
    MISS,
    RAY_START,
    Frame,
    Scene,
    cast,
    frame_of,
    geom_of,
    knots_around,
    new_lanes,
    new_packet,
    row_at,
    set_ray,
    skip_ray,
    store_frame,
    turn_to_parent,
)
from sensor_sim.sensors.lidar.intensity import GLASS, MIRROR, Coatings, find_intensities
from sensor_sim.sensors.lidar.patterns import Pattern


class Beams(NamedTuple):
    """All that a sweep needs beside the scene and the poses."""

    pattern: Pattern
    coatings: Coatings
    labels: Array  # the id of each geom and then each flex; none if the points have no labels
    min_range: float
    max_range: float


@kernel(_nrt=False)
def column_frames(bodies: Array, body: int, mount: Array, phases: Array, frames: Array) -> None:
    """The sensor's (columns, 4, 3) world frames, from the bodies' poses at evenly spaced times."""
    for column in range(len(phases)):
        column_frame(bodies, body, mount, phases[column], frames[column])


@kernel(**INLINE)
def column_frame(bodies: Array, body: int, mount: Array, phase: float, frame: Array) -> None:
    before, after, fraction = knots_around(len(bodies), phase)
    start, end = bodies[before, body], bodies[after, body]
    link = slerp(quaternion_at(start, ORIENTATION), quaternion_at(end, ORIENTATION), fraction)
    position = lerp(vector_at(start, POSITION), vector_at(end, POSITION), fraction)
    orientation = multiply(link, quaternion_at(mount, ORIENTATION))
    store_frame(frame, add(position, rotate(link, vector_at(mount, POSITION))), orientation)


@kernel(_nrt=False)
def sweep(
    scene: Scene,
    beams: Beams,
    frames: Array,
    first: int,
    end: int,
    ranges: Array,
    intensities: Array,
    labels: Array,
    is_specular: Array,
) -> None:
    """Cast the rays of a run of columns, in tiles of neighbouring rays."""
    packet, rings = new_packet(), len(ranges)
    tile_rings = 4 if rings >= 4 else 2 if rings >= 2 else 1
    tile_columns = LANES // tile_rings
    for ring in range(0, rings, tile_rings):
        for column in range(first, end, tile_columns):
            size = min(tile_rings, rings - ring), min(tile_columns, end - column)
            cast_tile(scene, packet, beams, frames, (ring, column), size, ranges, intensities, labels, is_specular)


@kernel(**INLINE)
def cast_tile(
    scene: Scene,
    packet: Any,
    beams: Beams,
    frames: Array,
    corner: tuple[int, int],
    size: tuple[int, int],
    ranges: Array,
    intensities: Array,
    labels: Array,
    is_specular: Array,
) -> None:
    """Cast up to a packet of rings by columns, each ray from its own frame at its own time.

    `is_specular` tells which rays met glass or a mirror, unless it is empty.
    """
    pattern, (height, width) = beams.pattern, size
    for lane in range(height * width, LANES):
        skip_ray(packet, lane)
    for across in range(width):
        column = corner[1] + across
        frame = frame_of(frames[column])
        for up in range(height):
            origin = ray_start(pattern, frame, corner[0] + up, column)
            direction = turn_to_parent(frame, row_at(pattern.directions[corner[0] + up], column))
            set_ray(packet, across * height + up, origin, direction, RAY_START, beams.max_range, pattern.phases[column])
    cast(scene, packet)
    returned = new_lanes().values
    find_intensities(scene, packet, beams.coatings, returned)
    for up in range(height):
        for across in range(width):
            ray, lane = (corner[0] + up, corner[1] + across), across * height + up
            distance = math.inf if packet.primitive[lane] == MISS else packet.distance[lane] * 1.0
            is_too_near = distance < beams.min_range
            ranges[ray], intensities[ray] = (-math.inf, 0.0) if is_too_near else (distance, returned[lane] * 1.0)
            if len(beams.labels):
                has_echo = distance < math.inf and not is_too_near
                labels[ray] = beams.labels[geom_of(scene, packet.primitive[lane])] if has_echo else 0
            if len(is_specular) and distance < math.inf:
                kind = beams.coatings.rows[geom_of(scene, packet.primitive[lane])].kind
                is_specular[ray] = (kind == GLASS) | (kind == MIRROR)


@kernel(**INLINE)
def ray_start(pattern: Pattern, frame: Frame, ring: int, column: int) -> Vector:
    """In the world, given the sensor's frame."""
    if len(pattern.origins):
        return add(frame[3], turn_to_parent(frame, row_at(pattern.origins[ring], column)))
    return frame[3]
