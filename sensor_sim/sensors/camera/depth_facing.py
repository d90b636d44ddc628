"""How squarely each pixel of a depth image meets its surface, as its neighbours show it."""

import functools
import math

import numpy as np

from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.spatial import Array, Vector, cross, dot, subtract
from sensor_sim.render.lens import Lens
from sensor_sim.sensors.camera.rows import task_rows

_ONE = np.uint64(1)  # An unsigned index is not checked for counting from the end, which lets a loop vectorise.


@functools.lru_cache(maxsize=8)
def ray_slopes(lens: Lens) -> Array:
    """(2, height, width): x and y of each pixel's ray where its z is 1."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.stack([lens.rays[..., axis] / lens.rays[..., 2] for axis in range(2)])


@kernel(_nrt=False)
def find_facings(task: int, rows_a_task: int, facings: Array, depth: Array, slopes: Array) -> None:
    """Set (envs, 1, height, width) `facings` to the cosines of incidence; NaN where the neighbours do not tell."""
    height, width = facings.shape[2:]
    for index in range(*task_rows(task, rows_a_task, facings)):
        env, row = divmod(index, height)
        image, out = depth[env], facings[env, 0, row]
        # At the rim, the one neighbour serves for both.
        above, below = min(abs(row - 1), height - 1), max(height - 1 - abs(height - 2 - row), 0)
        lines = _line(image, slopes, above), _line(image, slopes, row), _line(image, slopes, below)
        for left in range(np.uint64(max(width - 2, 0))):
            out[left + _ONE] = _facing(lines, left, left + _ONE, left + _ONE + _ONE)
        out[0] = _facing(lines, min(1, width - 1), 0, min(1, width - 1))
        out[width - 1] = _facing(lines, max(width - 2, 0), width - 1, max(width - 2, 0))


@kernel(**INLINE)
def _line(depth: Array, slopes: Array, row: int) -> tuple[Array, Array, Array]:
    return slopes[0, row], slopes[1, row], depth[row]


@kernel(**INLINE)
def _facing(lines: tuple[tuple[Array, Array, Array], ...], left: int, column: int, right: int) -> float:
    above, own, below = lines
    point = _point(own, column)
    across = _tangent(point, _point(own, left), _point(own, right))
    area = cross(across, _tangent(point, _point(above, column), _point(below, column)))
    return abs(dot(area, point)) / math.sqrt(dot(area, area) * dot(point, point))


@kernel(**INLINE)
def _tangent(point: Vector, before: Vector, after: Vector) -> Vector:
    """Toward the neighbour that is nearer in depth, since the other may lie beyond an edge."""
    return subtract(after if abs(after[2] - point[2]) < abs(before[2] - point[2]) else before, point)


@kernel(**INLINE)
def _point(line: tuple[Array, Array, Array], column: int) -> Vector:
    z = line[2][column]
    return line[0][column] * z, line[1][column] * z, z
