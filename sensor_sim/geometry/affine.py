"""Affine frames as tuples, and their motion between evenly spaced knots."""

from typing import Any

import numpy as np

from sensor_sim.compute.kernel import INLINE, kernel, on_gpu
from sensor_sim.compute.spatial import Array, Quaternion, Vector, add, cross, dot, lerp, rotate, scale, store

Frame = tuple[Vector, Vector, Vector, Vector]
"""A frame's x, y and z axes and its origin, in its parent. In an array it is (4, 3)."""

real: Any = np.float64
"""Turns an integer into a float of the working precision."""
on_gpu(globals(), real=np.float32)


@kernel(**INLINE)
def row_at(rows: Array, row: int) -> Vector:
    return rows[row, 0] * 1.0, rows[row, 1] * 1.0, rows[row, 2] * 1.0  # `real`, if float32 is stored


@kernel(**INLINE)
def frame_of(rows: Array) -> Frame:
    return row_at(rows, 0), row_at(rows, 1), row_at(rows, 2), row_at(rows, 3)


@kernel(**INLINE)
def store_frame(rows: Array, position: Vector, orientation: Quaternion) -> None:
    store(rows[0], 0, rotate(orientation, (1.0, 0.0, 0.0)))
    store(rows[1], 0, rotate(orientation, (0.0, 1.0, 0.0)))
    store(rows[2], 0, rotate(orientation, (0.0, 0.0, 1.0)))
    store(rows[3], 0, position)


@kernel(**INLINE)
def knots_around(count: int, time: float) -> tuple[int, int, float]:
    """Of `count` knots spread over times 0 to 1, those before and after `time`, and how far it is between them."""
    place = time * real(count - 1)
    before = max(0, min(int(place), count - 2))
    return before, min(before + 1, count - 1), place - real(before)


@kernel(**INLINE)
def frame_at(knots: Array, count: int, time: float) -> Frame:
    """The linear blend of the first `count` of the (knots, 4, 3) frames."""
    if count == 1:
        return frame_of(knots[0])
    before, after, fraction = knots_around(count, time)
    a, b = frame_of(knots[before]), frame_of(knots[after])
    return (
        lerp(a[0], b[0], fraction),
        lerp(a[1], b[1], fraction),
        lerp(a[2], b[2], fraction),
        lerp(a[3], b[3], fraction),
    )


@kernel(**INLINE)
def blend(a: Vector, b: Vector, c: Vector, weights: Vector) -> Vector:
    return add(add(scale(a, weights[0]), scale(b, weights[1])), scale(c, weights[2]))


@kernel(**INLINE)
def turn_to_parent(frame: Frame, vector: Vector) -> Vector:
    return blend(frame[0], frame[1], frame[2], vector)


@kernel(**INLINE)
def turn_to_local(frame: Frame, vector: Vector) -> Vector:
    """For a frame whose axes are orthonormal."""
    return dot(frame[0], vector), dot(frame[1], vector), dot(frame[2], vector)


@kernel(**INLINE)
def dual_of(frame: Frame) -> Frame:
    """The frame with which `turn_to_local` is exact for a blended frame, whose axes are not quite orthonormal."""
    x, y, z = cross(frame[1], frame[2]), cross(frame[2], frame[0]), cross(frame[0], frame[1])
    factor = 1.0 / dot(frame[0], x)
    return scale(x, factor), scale(y, factor), scale(z, factor), frame[3]
