"""Exact signed distances to triangle meshes, concave ones included, in the mesh's own frame.

The sign comes from the angle-weighted normal of the nearest face, edge or corner (Bærentzen and Aanæs, 2005).
"""

import math

import numpy as np

from sensor_sim.compute.kernel import INNER, kernel
from sensor_sim.compute.spatial import Array, Vector, add, cross, dot, norm, scale, subtract
from sensor_sim.geometry.affine import row_at
from sensor_sim.geometry.bvh import COUNT, FIRST, Bvh
from sensor_sim.geometry.rays.scene import MISS
from sensor_sim.geometry.rays.traversal import DONE, backtrack, descend, inverse_of, nearer_triangle

# A facet is ten vectors: a triangle's corners, then outward normals. Edge k runs from corner k to the next.
_CORNER_NORMALS, _EDGE_NORMALS, _FACE_NORMAL = 3, 6, 9
FACET_SHAPE = (10, 3)


def mesh_facets(vertices: Array, faces: Array) -> Array:
    """The facets of the triangles that have an area."""
    vertices, welded = np.unique(vertices, axis=0, return_inverse=True)  # texture seams repeat vertices
    faces = welded.reshape(-1)[faces]
    edges = vertices[np.roll(faces, -1, axis=1)] - vertices[faces]
    normals = np.cross(edges[:, 0], edges[:, 1])
    areas = np.linalg.norm(normals, axis=1, keepdims=True)
    kept = areas[:, 0] > 0
    faces, edges, normals, areas = faces[kept], edges[kept], (normals[kept] / areas[kept])[:, None], areas[kept]

    angles = np.arctan2(areas, -np.sum(edges * np.roll(edges, 1, axis=1), axis=2))
    at_vertices = np.zeros(vertices.shape)
    np.add.at(at_vertices, faces, angles[..., None] * normals)
    ends = np.sort(np.stack([faces, np.roll(faces, -1, axis=1)]), axis=0)
    edge_ids = np.unique(ends[0] * len(vertices) + ends[1], return_inverse=True)[1].reshape(faces.shape)
    at_edges = np.zeros((faces.size, 3))
    np.add.at(at_edges, edge_ids, normals)
    return np.concatenate([vertices[faces], at_vertices[faces], at_edges[edge_ids], normals], axis=1)


@kernel(**INNER)
def mesh_distance(tree: Bvh, facets: Array, root: int, point: Vector, limit: float) -> tuple[float, Vector]:
    """The distance to the surface, negative inside, and its gradient. Beyond `limit` outside, it may be infinite."""
    if _box_distance_squared(tree.bounds[root], point) == 0.0:
        limit = math.inf  # only the nearest triangle, however far, tells whether the point is buried
    least, offset, outward = limit * limit, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    node, trail, nearest = root + 0, 0, -1
    while node != DONE:
        first = tree.links[node, FIRST] + 0
        if _box_distance_squared(tree.bounds[node], point) < least:
            if tree.links[node, COUNT] == 0:
                left, right = tree.bounds[first], tree.bounds[first + 1]
                node = first + (_box_distance_squared(right, point) < _box_distance_squared(left, point))
                trail = 2 * trail + 1
                continue
            for index in range(first, first + tree.links[node, COUNT]):
                facet = tree.order[index] + 0
                candidate, feature = _offset_from_facet(facets[facet], point)
                if dot(candidate, candidate) < least:
                    least, offset, outward = dot(candidate, candidate), candidate, row_at(facets[facet], feature)
                    nearest = facet
        node, trail = backtrack(tree.links, node, trail)
    if nearest < 0:
        return math.inf, outward
    distance = math.copysign(norm(offset), dot(offset, outward))
    return distance, scale(offset, 1.0 / distance) if least > 1e-24 else row_at(facets[nearest], _FACE_NORMAL)


@kernel(**INNER)
def _box_distance_squared(box: Array, point: Vector) -> float:
    total = 0.0
    for axis in range(3):
        total += max(box[axis] - point[axis], point[axis] - box[axis + 3], 0.0) ** 2
    return total


@kernel(**INNER)
def _offset_from_facet(facet: Array, point: Vector) -> tuple[Vector, int]:
    """The way from the triangle's nearest point to `point`, and the row of the normal there."""
    normal = row_at(facet, _FACE_NORMAL)
    offset = scale(normal, dot(subtract(point, row_at(facet, 0)), normal))
    least, feature = math.inf, _FACE_NORMAL
    for corner in range(3):
        following = (corner + 1) % 3
        edge = subtract(row_at(facet, following), row_at(facet, corner))
        from_corner = subtract(point, row_at(facet, corner))
        if dot(cross(edge, from_corner), normal) < 0.0:  # beyond this edge
            along = min(max(dot(from_corner, edge) / dot(edge, edge), 0.0), 1.0)
            candidate = add(from_corner, scale(edge, -along))
            if dot(candidate, candidate) < least:
                least, offset = dot(candidate, candidate), candidate
                at_end = _CORNER_NORMALS + (following if along == 1.0 else corner)
                feature = _EDGE_NORMALS + corner if 0.0 < along < 1.0 else at_end
    return offset, feature


@kernel(**INNER)
def mesh_gap(tree: Bvh, facets: Array, root: int, origin: Vector, direction: Vector, limit: float) -> float:
    """How far along a ray the solid begins: negative from inside it, and infinite if not within `limit`."""
    for sense in (-1.0, 1.0):
        step = scale(direction, sense)
        hit = (math.inf if sense < 0.0 else limit, MISS + 0, 0.0, 0.0)
        node, trail = root + 0, 0
        while node != DONE:
            node, trail = descend(tree, node, trail, origin, inverse_of(step), -1e-12, hit[0])
            if node != DONE:
                for index in range(tree.links[node, FIRST], tree.links[node, FIRST] + tree.links[node, COUNT]):
                    facet = facets[tree.order[index]]
                    corners = row_at(facet, 0), row_at(facet, 1), row_at(facet, 2)
                    hit = nearer_triangle(corners, tree.order[index], origin, step, -1e-12, hit)
                node, trail = backtrack(tree.links, node, trail)
        if hit[1] != MISS and dot(row_at(facets[hit[1]], _FACE_NORMAL), direction) < 0.0:
            return sense * hit[0]
    return math.inf
