"""The shapes of each instance on their own, to ask where it would be seen if nothing hid it, and how large it is."""

import math
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.arrays import Ids
from sensor_sim.compute.kernel import INLINE, INNER, kernel
from sensor_sim.compute.spatial import (
    ORIENTATION,
    POSITION,
    Array,
    Vector,
    dot,
    norm,
    quaternion_at,
    rotate,
    subtract,
    vector_at,
)
from sensor_sim.geometry.affine import Frame, frame_of, row_at, turn_to_local
from sensor_sim.geometry.bvh import COUNT, FIRST, Bvh, build_bvh, join_trees
from sensor_sim.geometry.rays.analytic import ANALYTIC_KINDS, SHAPE, intersect_shape
from sensor_sim.geometry.rays.scene import MISS
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.rays.traversal import DONE, backtrack, descend, inverse_of, nearer_triangle
from sensor_sim.geometry.selection import Hidden
from sensor_sim.geometry.tessellation import BOX, CAPSULE, CYLINDER, PLANE, geom_half_sizes, tessellate
from sensor_sim.model.blueprint import Blueprint, GeomKind
from sensor_sim.model.blueprint_shapes import MeshAsset
from sensor_sim.render.frames import frames_of

_NO_TREE = -1
_PLACEMENT = np.dtype(
    [("frame", "f8", (4, 3)), ("centre", "f8", 3), ("half", "f8", 3), ("body", "i4"), ("root", "i4")], align=True
)
"""A shape's frame in its body's, the box around it in its own, and the root of its triangles' tree."""


class FigureTable(NamedTuple):
    """A figure is the shapes of one instance. Each shape is at the origin of a frame of its own."""

    edges: Array  # (instances + 1,): each one's first shape
    shapes: Array  # of SHAPE, in which `first` and `end` are rows of `corners`
    placements: Array  # of _PLACEMENT
    corners: Array  # (triangles, 3, 3) float32
    trees: Bvh  # whose items count from a shape's `first`


class _Triangles(NamedTuple):
    corners: Array
    tree: Bvh

    @classmethod
    def of(cls, corners: Array) -> "_Triangles":
        corners = np.asarray(corners, np.float32)
        return cls(corners, build_bvh(corners.min(axis=1), corners.max(axis=1)))


# Meshes outlive a spawn, and so do their trees.
_TRIANGLES_OF_MESH = weakref.WeakKeyDictionary[MeshAsset, _Triangles]()


def rigid_figures(
    blueprint: Blueprint, geometry: SceneGeometry, hidden: Hidden, owners: Ids, count: int
) -> FigureTable:
    """Of the geoms that a camera sees. `owners` is each geom's instance, of which there are `count`."""
    table, left_out = blueprint.geoms, np.fromiter(hidden.triangles, np.int32)
    geoms = np.setdiff1d(np.flatnonzero(table.is_seen), np.fromiter(hidden.geoms, int))
    geoms, losers = geoms[np.argsort(owners[geoms], kind="stable")], geometry.geoms_of(left_out)
    shapes, placements = np.zeros(len(geoms), SHAPE), np.zeros(len(geoms), _PLACEMENT)
    shapes["kind"], placements["body"] = table.kind[geoms], table.body[geoms]
    placements["frame"] = frames_of(table.pose[geoms])
    placements["centre"], placements["half"] = table.box_centre[geoms], table.box_half_size[geoms]
    meshes = {}
    for row, geom in enumerate(geoms.tolist()):
        shapes["size"][row] = geom_half_sizes(blueprint, geom)
        if table.kind[geom] == PLANE:
            placements["centre"][row], placements["half"][row] = 0.0, shapes["size"][row]
        elif table.kind[geom] not in ANALYTIC_KINDS:
            meshes[row] = _triangles(blueprint, geom, left_out[losers == geom] - geometry.shapes["first"][geom])
    return _assembled(owners[geoms], count, shapes, placements, meshes)


def flex_figures(corners: Sequence[Array], owners: Ids, count: int) -> FigureTable:
    """From each flex's (triangles, 3, 3) corners in the world. Their `owners` must rise."""
    shapes, placements = np.zeros(len(corners), SHAPE), np.zeros(len(corners), _PLACEMENT)
    shapes["kind"], placements["frame"] = GeomKind.MESH, np.eye(4, 3)
    return _assembled(owners, count, shapes, placements, dict(enumerate(map(_Triangles.of, corners))))


def _triangles(blueprint: Blueprint, geom: int, left_out: Array) -> _Triangles:
    if blueprint.geoms.kind[geom] != GeomKind.MESH or len(left_out):
        mesh = tessellate(blueprint, geom)
        return _Triangles.of(mesh.vertices[np.delete(mesh.faces, left_out, axis=0)])
    if (asset := blueprint.meshes[blueprint.geoms.asset[geom]]) not in _TRIANGLES_OF_MESH:
        _TRIANGLES_OF_MESH[asset] = _Triangles.of(asset.vertices[asset.faces])
    return _TRIANGLES_OF_MESH[asset]


def _assembled(owners: Ids, count: int, shapes: Array, placements: Array, meshes: dict[int, _Triangles]) -> FigureTable:
    distinct = {id(mesh): mesh for mesh in meshes.values()}
    trees, roots = join_trees([mesh.tree for mesh in distinct.values()])
    firsts = np.cumsum([0, *(len(mesh.corners) for mesh in distinct.values())])
    places = {identity: place for place, identity in enumerate(distinct)}
    shapes["frame"], placements["root"] = np.eye(4, 3), _NO_TREE
    for row, mesh in meshes.items():
        place, (lower, upper) = places[id(mesh)], mesh.tree.bounds[0].reshape(2, 3)
        shapes["first"][row], shapes["end"][row], placements["root"][row] = *firsts[place : place + 2], roots[place]
        placements["centre"][row], placements["half"][row] = (upper + lower) / 2, (upper - lower) / 2
    corners = np.concatenate([np.empty((0, 3, 3), np.float32), *(mesh.corners for mesh in distinct.values())])
    return FigureTable(np.searchsorted(owners, np.arange(count + 1)), shapes, placements, corners, trees)


@kernel(**INNER)
def in_shape(placement: Any, bodies: Array, frame: Frame) -> Frame:
    """A frame of the world, in a shape's own, for (bodies, 7 or more) poses."""
    pose, own = bodies[placement.body], frame_of(placement.frame)
    x, y, z, w = quaternion_at(pose, ORIENTATION)
    back = -x, -y, -z, w
    origin = subtract(rotate(back, subtract(frame[3], vector_at(pose, POSITION))), own[3])
    return (
        turn_to_local(own, rotate(back, frame[0])),
        turn_to_local(own, rotate(back, frame[1])),
        turn_to_local(own, rotate(back, frame[2])),
        turn_to_local(own, origin),
    )


@kernel(**INLINE)
def meets(figures: FigureTable, shape: int, origin: Vector, direction: Vector, near: float, far: float) -> bool:
    """Whether a ray in a shape's frame meets it."""
    node, trees = figures.placements[shape].root + 0, figures.trees
    if node == _NO_TREE:
        return intersect_shape(figures.shapes[shape], origin, direction, near) < far
    inverse, trail, first = inverse_of(direction), 0, figures.shapes[shape].first
    while node != DONE:
        node, trail = descend(trees, node, trail, origin, inverse, near, far)
        if node == DONE:
            break
        for index in range(trees.links[node, FIRST], trees.links[node, FIRST] + trees.links[node, COUNT]):
            corners = figures.corners[first + trees.order[index]]
            triangle = row_at(corners, 0), row_at(corners, 1), row_at(corners, 2)
            if nearer_triangle(triangle, index, origin, direction, near, (far, MISS, 0.0, 0.0))[1] != MISS:
                return True
        node, trail = backtrack(trees.links, node, trail)
    return False


@kernel(_nrt=False)
def measure_figures(figures: FigureTable, instances: Array, frames: Array, bodies: Array, bounds: Array) -> None:
    """Fill the (instances, 2, 3) lower and upper corners of the tightest boxes, each in its frame of the world."""
    for row in range(len(instances)):
        for axis in range(3):
            lower, upper = math.inf, -math.inf
            for shape in range(figures.edges[instances[row]], figures.edges[instances[row] + 1]):
                frame = in_shape(figures.placements[shape], bodies, frame_of(frames[row]))
                least, most = _span_along(figures, shape, frame[axis])
                start = dot(frame[3], frame[axis])
                lower, upper = min(lower, least - start), max(upper, most - start)
            bounds[row, 0, axis], bounds[row, 1, axis] = lower, upper


@kernel(**INLINE)
def _span_along(figures: FigureTable, shape: int, direction: Vector) -> tuple[float, float]:
    """The least and the greatest product of a unit vector with a point of the shape."""
    own, (x, y, z) = figures.shapes[shape], direction
    if figures.placements[shape].root != _NO_TREE:
        least, most = math.inf, -math.inf
        for triangle in range(own.first, own.end):
            for corner in range(3):
                along = dot(row_at(figures.corners[triangle], corner), direction)
                least, most = min(least, along), max(most, along)
        return least, most
    if own.kind in (BOX, PLANE):
        reach = abs(x) * own.size[0] + abs(y) * own.size[1] + abs(z) * own.size[2]
    elif own.kind in (CAPSULE, CYLINDER):
        reach = own.size[0] * (1.0 if own.kind == CAPSULE else math.hypot(x, y)) + abs(z) * own.size[2]
    else:
        reach = norm((x * own.size[0], y * own.size[1], z * own.size[2]))
    return -reach, reach
