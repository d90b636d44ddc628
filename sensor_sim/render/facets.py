"""Meeting the triangles of a coarse mesh, of which few lie in a beam: several times as quick as a call to Embree."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.lanes import Floats, Ints, Mask, Vectors, lane_bits, lowest_bit, splat, where
from sensor_sim.compute.spatial import Array, cross, dot
from sensor_sim.geometry.affine import row_at
from sensor_sim.geometry.rays.packet import LANES
from sensor_sim.render.beams import BoxTree, beam_around, in_beam, padded, widened
from sensor_sim.render.shader import shader

# The edges are those opposite each corner, as lines in Plücker coordinates.
_FACET = np.dtype(
    [
        ("edges", "f4", (3, 3)),
        ("moments", "f4", (3, 3)),
        ("normal", "f4", 3),
        ("offset", "f4"),
        ("longest_edge", "f4"),
        ("reach", "f4"),  # from the mesh's origin to the farthest corner
        ("primitive", "i4"),
    ]
)
_DOUBT = 256 * float(np.finfo(np.float32).eps)  # a weight is trusted to a 256th, or the ray is the engine's
_A_ROW = LANES * LANES  # triangles
_MOST_ROWS_A_MESH, _MOST_ROWS, _MOST_IN_A_BEAM = 8, 256, 64


class Hits(NamedTuple):
    distance: Floats
    primitive: Ints
    u: Floats  # the weights of a triangle's second and third corners
    v: Floats


class Facets(NamedTuple):
    """Each mesh is in a frame of its own, and starts a row of the tree."""

    triangles: Array  # of _FACET
    tree: BoxTree


def is_coarse(triangles: int) -> bool:
    return triangles <= _MOST_ROWS_A_MESH * _A_ROW


def gather_facets(meshes: Sequence[tuple[Array, Array]]) -> tuple[Facets, Array]:
    """From each mesh's (triangles, 3, 3) corners and its primitives. Also (meshes, 2): the first and end row of each.

    The meshes that find no room get no rows.
    """
    ends = np.cumsum([0, *(-(-len(corners) // _A_ROW) for corners, _ in meshes)])
    kept = int(np.count_nonzero(ends[1:] <= _MOST_ROWS))
    triangles, boxes = np.zeros(ends[kept] * _A_ROW, _FACET), [np.empty((0, 6))]
    for (corners, primitives), first_row in zip(meshes[:kept], ends, strict=False):
        order = _compact_order(corners.mean(axis=1))
        corners, own = corners[order].astype(float), triangles[first_row * _A_ROW :][: len(order)]
        starts, stops = corners[:, [1, 2, 0]], corners[:, [2, 0, 1]]
        normals = np.cross(stops[:, 0] - starts[:, 0], stops[:, 1] - starts[:, 1])
        own["edges"], own["moments"], own["primitive"] = stops - starts, np.cross(starts, stops), primitives[order]
        own["normal"], own["offset"] = normals, (normals * corners[:, 0]).sum(axis=1)
        own["longest_edge"], own["reach"] = np.linalg.norm([stops - starts, corners], axis=3).max(axis=2)
        boxes.append(padded(widened(corners.min(axis=1), corners.max(axis=1)), _A_ROW))
    rows = np.column_stack([ends[:-1], ends[1:]]).clip(0, ends[kept])
    return Facets(triangles, BoxTree.of(np.vstack(boxes))), rows


def _compact_order(points: Array) -> Array:
    """Halve all runs across their longest side, again and again. The filling of NaN stays at the end."""
    run = max(LANES, 1 << (len(points) - 1).bit_length())
    filled, order = np.pad(points, ((0, run - len(points)), (0, 0)), constant_values=np.nan), np.arange(run)
    while run > LANES:
        runs = filled[order].reshape(-1, run, 3)
        longest = (np.fmax.reduce(runs, axis=1) - np.fmin.reduce(runs, axis=1)).argmax(axis=1)
        ranks = runs[np.arange(len(runs)), :, longest].argsort(axis=1, kind="stable")
        order, run = np.take_along_axis(order.reshape(-1, run), ranks, axis=1).ravel(), run // 2
    return order[: len(points)]


@shader
def meet_facets(
    facets: Facets, rows: Array, origin: Vectors, direction: Vectors, near: Floats, is_active: Mask, hits: Hits
) -> tuple[Hits, bool]:
    """The nearer of `hits` and those on one mesh, for rays in its frame; and whether that is all, or it gave up."""
    beam, moment, count = beam_around(origin, direction, hits.distance, is_active), cross(origin, direction), 0
    origin_reach = abs(origin[0]) + abs(origin[1]) + abs(origin[2])
    for row in range(rows[0], rows[1]):
        groups = in_beam(facets.tree.group_bounds[np.uint32(row)], beam)
        while groups:
            group, groups = np.uint32(row * LANES + lowest_bit(groups)), groups & (groups - 1)
            members = in_beam(facets.tree.bounds[group], beam)
            while members:
                index, members = np.uint32(group * LANES + lowest_bit(members)), members & (members - 1)
                facet, count = facets.triangles[index], count + 1
                nearer, facing = _nearer(facet, origin, direction, moment, near, hits)
                # For a ray in the triangle's plane, rounding alone decides whether and where it hits.
                is_edge_on = facing < _DOUBT * facet.longest_edge * (facet.reach + origin_reach)
                if lane_bits(is_active & is_edge_on & (nearer.distance < hits.distance)):
                    return hits, False
                hits = where(is_active, nearer, hits)
            if count > _MOST_IN_A_BEAM:
                return hits, False
    return hits, True


@shader
def _nearer(
    facet: Any, origin: Vectors, direction: Vectors, moment: Vectors, near: Floats, hits: Hits
) -> tuple[Hits, Floats]:
    """The nearer hits, from both sides; and twice the triangle's area as each ray sees it.

    Two triangles get the very same number for the edge that they share, so no ray slips between.
    """
    a = b = c = splat(0.0)
    for edge in range(3):
        a, b, c = b, c, dot(direction, row_at(facet.moments, edge)) + dot(moment, row_at(facet.edges, edge))
    normal = facet.normal[0], facet.normal[1], facet.normal[2]
    distance = (facet.offset - dot(origin, normal)) / dot(direction, normal)
    is_nearer = ((min(a, b, c) >= 0.0) | (max(a, b, c) <= 0.0)) & (near < distance) & (distance < hits.distance)
    per_total = 1.0 / (a + b + c)
    return where(is_nearer, Hits(distance, splat(facet.primitive), b * per_total, c * per_total), hits), abs(a + b + c)
