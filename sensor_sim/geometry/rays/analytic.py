"""Exact ray intersections and normals of the primitive shapes, for one ray or for the lanes of a packet."""

import math
from typing import Any

import numpy as np

from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.lanes import where
from sensor_sim.compute.spatial import Array, Vector, add, dot, scale, subtract
from sensor_sim.geometry.affine import frame_of, turn_to_local
from sensor_sim.geometry.tessellation import BOX, CAPSULE, CYLINDER, ELLIPSOID, PLANE, SPHERE

ANALYTIC_KINDS = (PLANE, SPHERE, CAPSULE, ELLIPSOID, CYLINDER, BOX)
_TILT = 1e-15  # spares a ray that is parallel to a face a case of its own; its square fits single precision
_NUMBERS = ("kind", "part", "first", "end", "to_row")

SHAPE, SINGLE_SHAPE = (
    np.dtype([("frame", real, (4, 3)), ("size", real, 3), *((name, "i4") for name in _NUMBERS)], align=True)
    for real in ("f8", "f4")
)
"""A geom: its frame in that of the rigid part that carries it, its half sizes and its `GeomKind`.

Its primitives are those from `first` to before `end`. Adding `to_row` to one gives its row; that is 0 but in a copy.
"""

Span = tuple[float, float]
"""Where a ray enters and leaves a solid; the first is the greater if it misses."""


@kernel(**INLINE)
def intersect_shape(shape: Any, origin: Vector, direction: Vector, near: float) -> float:
    """The first distance beyond `near` at which a ray in the part's frame meets the shape, or infinity."""
    frame = frame_of(shape.frame)
    start, step = turn_to_local(frame, subtract(origin, frame[3])), turn_to_local(frame, direction)
    return intersect_in_frame(shape, start, step, near)


@kernel(**INLINE)
def intersect_in_frame(shape: Any, start: Vector, step: Vector, near: float) -> float:
    """The same, for a ray in the shape's own frame."""
    size = shape.size
    if shape.kind == PLANE:
        return intersect_plane(size, start, step, near)
    if shape.kind == BOX:
        return first_beyond(box_span(size, start, step), near)
    if shape.kind == CYLINDER:
        return first_beyond(cylinder_span(size, start, step), near)
    if shape.kind == CAPSULE:
        return first_beyond(capsule_span(size, start, step), near)
    return first_beyond(ellipsoid_span(size, start, step), near)


@kernel(**INLINE)
def shape_normal(shape: Any, point: Vector) -> Vector:
    """The outward normal, of any length, at a point of the surface; both in the geom's frame."""
    size, (x, y, z) = shape.size, point
    if shape.kind == PLANE:
        return 0.0, 0.0, 1.0
    if shape.kind == BOX:
        out_x, out_y, out_z = abs(x) - size[0], abs(y) - size[1], abs(z) - size[2]
        return where(out_z >= max(out_x, out_y), (0.0, 0.0, z), where(out_x >= out_y, (x, 0.0, 0.0), (0.0, y, 0.0)))
    if shape.kind == CYLINDER:
        is_on_cap = abs(z) - size[2] > math.sqrt(x * x + y * y) - size[0]
        return where(is_on_cap, (0.0, 0.0, z), (x, y, 0.0))
    if shape.kind == CAPSULE:
        return x, y, z - min(max(z, -size[2]), size[2])
    return x / (size[0] * size[0]), y / (size[1] * size[1]), z / (size[2] * size[2])


@kernel(**INLINE)
def first_beyond(span: Span, near: float) -> float:
    distance = where(span[0] > near, span[0], span[1])
    return where((span[0] <= span[1]) & (distance > near), distance, math.inf)


@kernel(**INLINE)
def intersect_plane(size: Array, start: Vector, step: Vector, near: float) -> float:
    """A plane is seen only from above, and only as far as it is drawn."""
    distance = -start[2] / step[2]
    x, y, _ = add(start, scale(step, distance))
    return where((step[2] < 0.0) & (distance > near) & (abs(x) <= size[0]) & (abs(y) <= size[1]), distance, math.inf)


@kernel(**INLINE)
def ellipsoid_span(size: Array, start: Vector, step: Vector) -> Span:
    x, y, z = 1.0 / size[0], 1.0 / size[1], 1.0 / size[2]
    return _ball_span((start[0] * x, start[1] * y, start[2] * z), (step[0] * x, step[1] * y, step[2] * z), 1.0)


@kernel(**INLINE)
def box_span(size: Array, start: Vector, step: Vector) -> Span:
    x, y = _slab_span(size[0], start[0], step[0]), _slab_span(size[1], start[1], step[1])
    z = _slab_span(size[2], start[2], step[2])
    return max(x[0], y[0], z[0]), min(x[1], y[1], z[1])


@kernel(**INLINE)
def cylinder_span(size: Array, start: Vector, step: Vector) -> Span:
    tube = _ball_span((start[0], start[1], 0.0), (step[0] + _TILT, step[1], 0.0), size[0])
    slab = _slab_span(size[2], start[2], step[2])
    return max(tube[0], slab[0]), min(tube[1], slab[1])


@kernel(**INLINE)
def capsule_span(size: Array, start: Vector, step: Vector) -> Span:
    enter, leave = cylinder_span(size, start, step)
    enter, leave = where(enter <= leave, (enter, leave), (math.inf, -math.inf))
    top = _ball_span((start[0], start[1], start[2] - size[2]), step, size[0])
    bottom = _ball_span((start[0], start[1], start[2] + size[2]), step, size[0])
    return min(enter, top[0], bottom[0]), max(leave, top[1], bottom[1])


@kernel(**INLINE)
def _slab_span(half_width: float, start: float, step: float) -> Span:
    per_length = 1.0 / (step + _TILT)
    middle, half = -start * per_length, abs(half_width * per_length)
    return middle - half, middle + half


@kernel(**INLINE)
def _ball_span(start: Vector, step: Vector, radius: float) -> Span:
    per_length_squared = 1.0 / dot(step, step)
    middle = -dot(start, step) * per_length_squared
    closest = add(start, scale(step, middle))
    half_squared = (radius * radius - dot(closest, closest)) * per_length_squared
    half = math.sqrt(abs(half_squared))
    return where(half_squared >= 0.0, (middle - half, middle + half), (math.inf, -math.inf))
