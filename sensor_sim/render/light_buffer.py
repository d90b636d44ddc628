"""What each fixed light sees of the fixed scenery: a light buffer (Haines and Greenberg, 1986).

The directions from a lamp are cut into cells on the faces of a cube, and a sun's light into cells on one square. Each
cell lists the triangles that reach into it, nearest first. Only those can shade a point in that cell.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.kernel import INNER, kernel
from sensor_sim.compute.spatial import Array, Vector, add, cross, dot, norm, scale, store, subtract
from sensor_sim.geometry.affine import row_at
from sensor_sim.geometry.rays.scene import Part
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.tessellation import BOX, CAPSULE, PLANE

CUBE_SIDE, SQUARE_SIDE = 128, 320  # cells
BULB = 1e-3  # m short of a lamp, where a shadow ray ends, so that a lamp may lie in a surface
NEAREST, CERTAINTY = 16, 17
"""The columns of a blocker after its four planes: its least depth, and infinity, or 0 if it only may block."""

_LONGEST_LIST = 32  # blockers in a cell. What lies behind them is left to a ray.
_ANYTHING = 0  # the blocker that ends a list that was cut short: it may block every ray
_ROUNDING = 2e-5  # m by which a ray may pass beside a triangle and hit it, within `_USUAL_REACH` of the origin
_USUAL_REACH = 20.0  # m
_CELL_SLACK = 0.02  # of a cell, for the rounding of a point's own cell

_BOX_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_BOX_SIDES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
_BOX_FACES = _BOX_CORNERS[_BOX_SIDES[:, [(0, 1, 2), (0, 2, 3)]]]  # (6, 2, 3, 3): -x, +x, -y, +y, -z and +z
_UNDERSIDE = 4


class LightBuffers(NamedTuple):
    """Those of several lights. Each light's own row says where its cells start."""

    starts: Array  # int32: where each cell's list starts in `lists`, and then where the last one ends
    lists: Array  # int32: rows of `blockers`
    blockers: Array
    """(triangles, 18) float32. A triangle shades what is on the positive side of its own plane and of one through the
    light for each edge. A lamp's edge planes are scaled so that they give a distance at the triangle, times the
    point's depth."""


NO_BUFFERS = LightBuffers(np.zeros(1, np.int32), np.zeros(0, np.int32), np.zeros((1, CERTAINTY + 1), np.float32))


def seen_primitives(geometry: SceneGeometry, parts: list[Part]) -> Array:
    """All that the parts have left, with those of copies."""
    primitives = geometry.primitives_of(geom for part in parts for geom in part.geoms)
    return primitives[~np.isin(primitives, np.concatenate([primitives[:0], *(part.left_out for part in parts)]))]


def build_light_buffers(geometry: SceneGeometry, parts: list[Part], lights: Array, chosen: Array) -> LightBuffers:
    """For parts that are fixed to the world. It fills in `first_cell` and `square` of the `chosen` rows of `lights`."""
    primitives = seen_primitives(geometry, parts)
    is_analytic = geometry.are_analytic(primitives)
    triangles = geometry.corners(primitives[~is_analytic])
    shapes = geometry.shapes[geometry.geoms_of(primitives[is_analytic])]
    counts, lists, blockers = [np.zeros(1, np.int32)], [NO_BUFFERS.lists], [NO_BUFFERS.blockers]
    for index in chosen:
        light = lights[index]
        source = np.append(-light["direction"], 0.0) if light["is_directional"] else np.append(light["position"], 1.0)
        if (outlines := _outlines(shapes, source)) is None:
            continue
        corners = np.concatenate([triangles, outlines[0]])
        is_solid = np.concatenate([np.ones(len(triangles), bool), outlines[1]])
        faces = _square(corners, light) if light["is_directional"] else _cube(source[:3])
        light["first_cell"] = sum(map(len, counts)) - 1
        own_counts, own_lists, own_blockers = _sort_into_cells(corners, is_solid, source, faces)
        counts.append(own_counts)
        lists.append(np.where(own_lists == _ANYTHING, _ANYTHING, own_lists + (sum(map(len, blockers)) - 1)))
        blockers.append(own_blockers)
    return LightBuffers(np.concatenate(counts).cumsum(dtype=np.int32), np.concatenate(lists), np.concatenate(blockers))


def _outlines(shapes: Array, source: Array) -> tuple[Array, Array] | None:
    """The triangles of the shapes' boxes through which light enters them, and which are the shapes' own surfaces.

    None if the light is within the box of a round shape, which may then shade any point.
    """
    axes, centres, kinds = shapes["frame"][:, :3], shapes["frame"][:, 3], shapes["kind"]
    is_flat_sided = (kinds == BOX) | (kinds == PLANE)
    half = shapes["size"] + np.outer((kinds == CAPSULE) * shapes["size"][:, 0], (0, 0, 1))
    half += BULB * ~is_flat_sided[:, None]
    local = np.einsum("nax,nx->na", axes, source[:3] - source[3] * centres)
    beyond = np.stack([-local, local], axis=2).reshape(-1, 6) - source[3] * half.repeat(2, axis=1)
    is_within = (beyond.max(axis=1) < 2 * BULB) & (source[3] > 0)
    if (is_within & ~is_flat_sided).any():
        return None
    is_kept = (beyond > -2 * BULB) | is_within[:, None]
    # A plane stops only the rays that come from above it.
    is_kept[kinds == PLANE] = (beyond[kinds == PLANE] > -2 * BULB) & (np.arange(6) == _UNDERSIDE)
    shape, side = np.nonzero(is_kept)
    corners = (_BOX_FACES[side] * half[shape, None, None]) @ axes[shape, None] + centres[shape, None, None]
    is_solid = (kinds[shape] == BOX) | ((kinds[shape] == PLANE) & (beyond[shape, side] > 0))
    return corners.reshape(-1, 3, 3), is_solid.repeat(2)


def _cube(position: Array) -> Array:
    """(6, 3, 4): for +x, -x, +y and so on, from a point in the world to its column and row times w, and w."""
    faces = np.zeros((6, 3, 4))
    for face, matrix in enumerate(faces):
        axis, axes = face // 2, np.eye(3)
        matrix[2, :3] = axes[axis] * (-1) ** face
        matrix[:2, :3] = (axes[[(axis + 1) % 3, (axis + 2) % 3]] + matrix[2, :3]) * CUBE_SIDE / 2
    faces[..., 3] = -faces[..., :3] @ position
    return faces


def _square(corners: Array, light: Any) -> Array:
    """The same for a sun's one face, which holds all the corners within a rim of empty cells."""
    axes = np.linalg.svd(light["direction"][None].astype(float))[2][1:]
    places = (corners.reshape(-1, 3) if len(corners) else np.zeros((1, 3))) @ axes.T
    lower, per_metre = places.min(axis=0), (SQUARE_SIDE - 4) / np.maximum(np.ptp(places, axis=0), 1.0)
    light["square"] = np.column_stack([axes * per_metre[:, None], 2 - lower * per_metre])
    return np.vstack([light["square"], (0, 0, 0, 1)])[None]


def _sort_into_cells(corners: Array, is_solid: Array, source: Array, faces: Array) -> tuple[Array, Array, Array]:
    """The length of each cell's list, all the lists, and the blockers, which they count from 1."""
    side, nearest = CUBE_SIDE if source[3] else SQUARE_SIDE, np.empty(len(corners))
    _find_nearest(corners, source, nearest)
    counts, lists = (
        np.zeros((len(faces), side, side), np.int32),
        np.empty((len(faces), side, side, _LONGEST_LIST + 1), np.int32),
    )
    blockers = np.empty((len(corners), CERTAINTY + 1), np.float32)
    used = _fill_cells(corners, np.argsort(nearest), nearest, is_solid, source, faces, counts, lists, blockers)
    return counts.ravel(), lists[np.arange(_LONGEST_LIST + 1) < counts[..., None]], blockers[:used].copy()


@kernel(_nrt=False)
def _find_nearest(corners: Array, source: Array, nearest: Array) -> None:
    """For each triangle, a depth that none of its points is below: a distance from a lamp, or along a sun's rays."""
    light = source[0], source[1], source[2]
    for triangle in range(len(corners)):
        a, b, c = row_at(corners[triangle], 0), row_at(corners[triangle], 1), row_at(corners[triangle], 2)
        if source[3]:
            a, b, c = subtract(a, light), subtract(b, light), subtract(c, light)
            area, squares = cross(subtract(b, a), subtract(c, a)), 0.0
            for axis in range(3):
                squares += max(min(a[axis], b[axis], c[axis]), -max(a[axis], b[axis], c[axis]), 0.0) ** 2
            nearest[triangle] = max(math.sqrt(squares), abs(dot(a, _unit(area))))
        else:
            nearest[triangle] = -max(dot(a, light), dot(b, light), dot(c, light))


@kernel(_nrt=False)
def _fill_cells(
    corners: Array,
    order: Array,
    nearest: Array,
    is_solid: Array,
    source: Array,
    faces: Array,
    counts: Array,
    lists: Array,
    blockers: Array,
) -> int:
    """Return how many blockers are in any list."""
    used = 0
    for triangle in order:
        a, b, c = row_at(corners[triangle], 0), row_at(corners[triangle], 1), row_at(corners[triangle], 2)
        if not norm(cross(subtract(b, a), subtract(c, a))) > 0.0:
            continue
        coarseness, is_listed = 1.0 + max(norm(a), norm(b), norm(c)) / _USUAL_REACH, False
        for face in range(len(faces)):
            matrix = faces[face]
            cells_per_metre = max(norm(row_at(matrix, 0)), norm(row_at(matrix, 1)))
            slack = _ROUNDING * coarseness * cells_per_metre * (2.0 / nearest[triangle] if source[3] else 1.0)
            projected = _projected(matrix, a), _projected(matrix, b), _projected(matrix, c)
            slack = min(slack + _CELL_SLACK, 4.0 * len(counts[face]))
            is_listed |= _enlist(projected, slack, used + 1, counts[face], lists[face])
        if is_listed:
            _describe(blockers[used], (a, b, c), source, (nearest[triangle] if source[3] else 1.0) / coarseness)
            is_certain = is_solid[triangle] and not (source[3] and nearest[triangle] < 2 * BULB)
            blockers[used, NEAREST] = nearest[triangle] - _ROUNDING * coarseness
            blockers[used, CERTAINTY] = math.inf if is_certain else 0.0
            used += 1
    return used


@kernel(**INNER)
def _unit(vector: Vector) -> Vector:
    return scale(vector, 1.0 / max(norm(vector), 1e-300))


@kernel(**INNER)
def _projected(matrix: Array, point: Vector) -> Vector:
    turned = dot(row_at(matrix, 0), point), dot(row_at(matrix, 1), point), dot(row_at(matrix, 2), point)
    return add(turned, (matrix[0, 3], matrix[1, 3], matrix[2, 3]))


@kernel(**INNER)
def _enlist(corners: tuple[Vector, Vector, Vector], slack: float, blocker: int, counts: Array, lists: Array) -> bool:
    """Add a triangle to the cells of one face that are within `slack` of it, and say whether any had room.

    The lines of its edges are found without dividing by w, so one that reaches behind the light needs no clipping.
    """
    (a, b, c), last, is_listed = corners, len(counts) - 1.0, False
    if max(a[2], b[2], c[2]) < -2 * BULB:
        return False
    left, right = _extent((a[0], b[0], c[0]), (a[2], b[2], c[2]), slack, last)
    top, bottom = _extent((a[1], b[1], c[1]), (a[2], b[2], c[2]), slack, last)
    sign = math.copysign(1.0, dot(a, cross(b, c)))
    edges = scale(cross(a, b), sign), scale(cross(b, c), sign), scale(cross(c, a), sign)
    for row in range(int(top), int(bottom) + 1 if left <= right and top <= bottom else 0):
        first, final = left, right
        for per_column, per_row, constant in edges:
            inside = 0.5 * per_column + (row + 0.5) * per_row + constant
            inside += (0.5 + slack) * (abs(per_column) + abs(per_row))
            if per_column > 0.0:
                first = max(first, np.ceil(-inside / per_column))
            elif per_column < 0.0:
                final = min(final, np.floor(-inside / per_column))
            elif inside < 0.0:
                final = -1.0
        for column in range(int(min(first, last + 1.0)), int(max(final, -1.0)) + 1):
            count = counts[row, column]
            if count <= _LONGEST_LIST:
                lists[row, column, count] = blocker if count < _LONGEST_LIST else _ANYTHING
                counts[row, column], is_listed = count + 1, is_listed or count < _LONGEST_LIST
    return is_listed


@kernel(**INNER)
def _extent(places: Vector, w: Vector, slack: float, last: float) -> tuple[float, float]:
    """The first and last column, or row, that a triangle may reach."""
    if min(w) > 0.0:
        ends = places[0] / w[0], places[1] / w[1], places[2] / w[2]
        return min(max(np.floor(min(ends) - slack), 0.0), last + 1.0), max(min(np.floor(max(ends) + slack), last), -1.0)
    before, after = add(places, scale(w, slack)), subtract(scale(w, last + 1.0 + slack), places)
    return (0.0, -1.0) if max(before) < 0.0 or max(after) < 0.0 else (0.0, last)


@kernel(**INNER)
def _describe(blocker: Array, corners: tuple[Vector, Vector, Vector], source: Array, edge_scale: float) -> None:
    (a, b, c), light = corners, (source[0], source[1], source[2])
    area = cross(subtract(b, a), subtract(c, a))
    sign = -math.copysign(1.0, dot(area, subtract(light, scale(a, source[3]))))
    _store_plane(blocker, 0, scale(_unit(area), sign), a)
    for edge in range(3):
        start, end = corners[edge], corners[(edge + 1) % 3]
        inward = _unit(cross(subtract(end, start), subtract(light, scale(start, source[3]))))
        _store_plane(blocker, 4 + 4 * edge, scale(inward, sign * edge_scale), start)


@kernel(**INNER)
def _store_plane(blocker: Array, start: int, normal: Vector, point: Vector) -> None:
    store(blocker, start, normal)
    blocker[start + 3] = -dot(normal, point)
