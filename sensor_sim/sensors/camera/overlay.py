"""Drawing debug markers into a colour image, hidden by what its depth shows to be nearer."""

import math
from collections.abc import Sequence

import numpy as np

from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.spatial import Array, Vector, add, cross, dot, lerp, norm, scale, subtract
from sensor_sim.messages.markers import Marker
from sensor_sim.plugin.kernels import MISS, nearer_triangle, row_at
from sensor_sim.render.film import LUMA
from sensor_sim.render.lens import SPREAD, Lens

_CORNERS = {"points": [0, 0], "spheres": [0, 0], "lines": [0, 1], "triangles": [0, 1, 2]}
_TILE = 16
_LEAST_RADIUS = 0.6  # pixels, so that a thin line has no gaps
_DEPTH_SLACK = 1.002  # lets a marker that lies on a surface show


def draw_markers(
    markers: Sequence[Marker], lens: Lens, frame: Array, near: float, color: Array, depth: Array, encoding: str
) -> None:
    """The markers and the (4, 3) optical `frame` are in the world."""
    with np.errstate(invalid="ignore", divide="ignore"):
        ranges = np.where(depth > 0, _DEPTH_SLACK * depth / lens.rays[..., 2], np.inf)
    for marker in sorted(markers, key=lambda marker: -marker.color[3]):
        corners, (*rgb, opacity) = _CORNERS[marker.kind], marker.color
        shapes = ((marker.vertices - frame[3]) @ frame[:3].T).reshape(-1, corners[-1] + 1, 3)[:, corners]
        levels = 255 * np.array({"rgb8": rgb, "bgr8": rgb[::-1], "mono8": [np.dot(rgb, LUMA)]}[encoding], float)
        radius = 0.0 if marker.kind == "triangles" else marker.size / 2
        image = color.reshape(*lens.shape, -1)
        _draw(np.ascontiguousarray(shapes), radius, levels, float(opacity), lens.rays, near, ranges, image)


@kernel
def _draw(
    shapes: Array, radius: float, levels: Array, opacity: float, rays: Array, near: float, ranges: Array, color: Array
) -> None:
    """`shapes` is (n, 2 or 3, 3), in the optical frame: the ends of capsules, or the corners of triangles."""
    height, width = ranges.shape
    for top in range(0, height, _TILE):
        for left in range(0, width, _TILE):
            rows, columns = range(top, min(top + _TILE, height)), range(left, min(left + _TILE, width))
            middle = rays[min(top + _TILE // 2, height - 1), min(left + _TILE // 2, width - 1)]
            axis, cone = (middle[0] * 1.0, middle[1] * 1.0, middle[2] * 1.0), 1.5 * _TILE * middle[SPREAD]
            for index in range(len(shapes)):
                if cone > 0.0 and not _may_meet(shapes[index], radius, axis, cone):
                    continue
                for row in rows:
                    for column in columns:
                        distance, shade = _meet(shapes[index], radius, rays[row, column])
                        if near < distance < ranges[row, column]:
                            ranges[row, column] = distance
                            for channel in range(len(levels)):
                                behind = (1.0 - opacity) * color[row, column, channel]
                                color[row, column, channel] = int(behind + opacity * shade * levels[channel] + 0.5)


@kernel(**INLINE)
def _may_meet(shape: Array, radius: float, axis: Vector, cone: float) -> bool:
    """Whether the shape can be within the angle `cone` of a ray."""
    start, end = row_at(shape, 0), row_at(shape, 1)
    if len(shape) == 3:
        radius = norm(subtract(row_at(shape, 2), start))
    return _closest(start, end, axis)[1] < radius + cone * (radius + max(norm(start), norm(end)))


@kernel(**INLINE)
def _meet(shape: Array, radius: float, ray: Array) -> tuple[float, float]:
    """The distance to the shape, or infinity, and how bright it is there."""
    start, end, direction = row_at(shape, 0), row_at(shape, 1), (ray[0] * 1.0, ray[1] * 1.0, ray[2] * 1.0)
    if len(shape) == 3:
        corners = start, end, row_at(shape, 2)
        area = cross(subtract(end, start), subtract(corners[2], start))
        distance = nearer_triangle(corners, 0, (0.0, 0.0, 0.0), direction, 0.0, (math.inf, MISS, 0.0, 0.0))[0]
        return distance, 0.6 + 0.4 * abs(dot(area, direction)) / norm(area)
    along, gap = _closest(start, end, direction)
    radius = max(radius, _LEAST_RADIUS * ray[SPREAD] * along)
    if not gap < radius:
        return math.inf, 0.0
    rise = math.sqrt(radius * radius - gap * gap)
    return along - rise, 0.6 + 0.4 * rise / radius


@kernel(**INLINE)
def _closest(start: Vector, end: Vector, direction: Vector) -> tuple[float, float]:
    """How far along a unit ray's line it is nearest to a segment, and the gap there."""
    offset, step = cross(start, direction), cross(subtract(end, start), direction)
    fraction = min(max(-dot(offset, step) / (dot(step, step) + 1e-30), 0.0), 1.0)
    return dot(lerp(start, end, fraction), direction), norm(add(offset, scale(step, fraction)))
