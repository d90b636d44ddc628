"""Closed forms for MuJoCo's primitives, in the geom's own frame. Sizes are half sizes along x, y and z."""

import math

from sensor_sim.compute.kernel import INNER, kernel
from sensor_sim.compute.spatial import Vector, norm, scale
from sensor_sim.geometry.rays.analytic import box_span, capsule_span, cylinder_span, ellipsoid_span
from sensor_sim.geometry.tessellation import BOX, CAPSULE, CYLINDER, ELLIPSOID, PLANE, SPHERE

PRIMITIVES = (PLANE, SPHERE, CAPSULE, ELLIPSOID, CYLINDER, BOX)


@kernel(**INNER)
def primitive_distance(kind: int, size: Vector, point: Vector) -> tuple[float, Vector]:
    """The distance to the surface, negative inside, and the outward normal at the nearest point."""
    x, y, z = point
    if kind == BOX:
        return _box_distance(point, (abs(x) - size[0], abs(y) - size[1], abs(z) - size[2]))
    if kind == PLANE:
        return z, (0.0, 0.0, 1.0)
    if kind == ELLIPSOID:
        return _ellipsoid_distance(size, point)
    if kind == CYLINDER:  # a rectangle, in the plane through the axis and the point
        radius = math.sqrt(x * x + y * y)
        distance, normal = _box_distance((radius, 0.0, z), (radius - size[0], -math.inf, abs(z) - size[2]))
        cosine, sine = (x / radius, y / radius) if radius > 0.0 else (1.0, 0.0)
        return distance, (normal[0] * cosine, normal[0] * sine, normal[2])
    half_length = size[2] if kind == CAPSULE else 0.0
    offset = (x, y, z - min(max(z, -half_length), half_length))
    length = norm(offset)
    return length - size[0], scale(offset, 1.0 / length) if length > 0.0 else (1.0, 0.0, 0.0)


@kernel(**INNER)
def _box_distance(point: Vector, beyond: Vector) -> tuple[float, Vector]:
    """`beyond` is how far the point lies past the nearer face along each axis."""
    x, y, z = max(beyond[0], 0.0), max(beyond[1], 0.0), max(beyond[2], 0.0)
    distance = math.sqrt(x * x + y * y + z * z)
    if distance > 0.0:
        x, y, z = x / distance, y / distance, z / distance
    elif beyond[2] >= max(beyond[0], beyond[1]):
        distance, z = beyond[2], 1.0
    elif beyond[1] >= beyond[0]:
        distance, y = beyond[1], 1.0
    else:
        distance, x = beyond[0], 1.0
    return distance, (math.copysign(x, point[0]), math.copysign(y, point[1]), math.copysign(z, point[2]))


@kernel(**INNER)
def _ellipsoid_distance(axes: Vector, point: Vector) -> tuple[float, Vector]:
    """The nearest point is a²p / (a² + t), at the t that puts it on the surface.

    Newton's method runs on the reciprocal of that point's scaled length, which is concave and nearly straight, and
    counts t from the pole at minus the least a², so that deep points keep their precision.
    """
    least = min(axes[0], axes[1], axes[2]) ** 2
    ex, ey, ez = axes[0] ** 2 - least, axes[1] ** 2 - least, axes[2] ** 2 - least
    # On a plane of symmetry the root may merge with the pole; a nudge far below rounding keeps them apart.
    x = math.copysign(max(abs(point[0]), 1e-30), point[0])
    y = math.copysign(max(abs(point[1]), 1e-30), point[1])
    z = math.copysign(max(abs(point[2]), 1e-30), point[2])
    root = max(axes[0] * abs(x) - ex, axes[1] * abs(y) - ey, axes[2] * abs(z) - ez)
    for _ in range(200):
        u, v, w = axes[0] * x / (root + ex), axes[1] * y / (root + ey), axes[2] * z / (root + ez)
        squared = u * u + v * v + w * w
        if squared < 1.0 + 1e-13:
            break
        root += (math.sqrt(squared) - 1.0) * squared / (u * u / (root + ex) + v * v / (root + ey) + w * w / (root + ez))
    gradient = (x / (root + ex), y / (root + ey), z / (root + ez))
    length = norm(gradient)
    return (root - least) * length, scale(gradient, 1.0 / length)


@kernel(**INNER)
def primitive_gap(kind: int, size: Vector, origin: Vector, direction: Vector) -> float:
    """How far along a ray the solid begins: negative from inside it, and infinite if the ray misses."""
    if kind == BOX:
        enter, leave = box_span(size, origin, direction)
    elif kind == PLANE:
        crossing = -origin[2] / (direction[2] + 1e-30)
        enter, leave = (crossing, math.inf) if direction[2] < 0.0 else (-math.inf, crossing)
    elif kind == CYLINDER:
        enter, leave = cylinder_span(size, origin, direction)
    elif kind == CAPSULE:
        enter, leave = capsule_span(size, origin, direction)
    else:
        enter, leave = ellipsoid_span(size, origin, direction)
    return enter if leave >= max(enter, 0.0) else math.inf
