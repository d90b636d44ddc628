"""What becomes of a ray's range: it may be lost, and else it gives a point."""

import math
from typing import NamedTuple

import numpy as np

from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.keyed_random import uniform
from sensor_sim.compute.spatial import Array, Vector, add, scale, store
from sensor_sim.plugin.kernels import frame_of, row_at, turn_to_parent
from sensor_sim.sensors.lidar.patterns import Pattern


class Losses(NamedTuple):
    min_range: float
    max_range: float
    weakest: float  # the least intensity over range squared that is still seen
    probability: float


@kernel(**INLINE)
def lose_echo(losses: Losses, seed: np.uint64, ranges: Array, intensities: Array, ring: int, column: int) -> None:
    """If noise took it out of range, if it is too weak, or by chance."""
    distance = ranges[ring, column]
    if distance < losses.min_range:
        ranges[ring, column], intensities[ring, column] = -math.inf, 0.0
    elif (
        distance > losses.max_range
        or intensities[ring, column] < losses.weakest * distance * distance
        or (losses.probability > 0.0 and uniform(seed, ring * ranges.shape[1] + column) < losses.probability)
    ):
        ranges[ring, column], intensities[ring, column] = math.inf, 0.0


@kernel(**INLINE)
def fill_point(
    pattern: Pattern, frames: Array, in_world: bool, ranges: Array, points: Array, ring: int, column: int
) -> None:
    """In the sensor's frame or, by the columns' `frames`, in the world's."""
    point = ray_point(pattern, ranges, ring, column)
    if in_world:
        frame = frame_of(frames[column])
        point = add(frame[3], turn_to_parent(frame, point))
    store(points[ring, column], 0, point)


@kernel(**INLINE)
def ray_point(pattern: Pattern, ranges: Array, ring: int, column: int) -> Vector:
    """In the sensor's frame; NaN where there is no range."""
    distance = ranges[ring, column]
    point = scale(row_at(pattern.directions[ring], column), distance if math.isfinite(distance) else math.nan)
    return add(point, row_at(pattern.origins[ring], column)) if len(pattern.origins) else point
