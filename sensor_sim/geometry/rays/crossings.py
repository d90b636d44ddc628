"""All the surfaces that rays from one point cross, for the few rays that are tried while a sensor is built."""

from typing import NamedTuple

import numpy as np

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array, dot
from sensor_sim.geometry.affine import row_at
from sensor_sim.geometry.rays.scene import RAY_START
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.model.blueprint_shapes import distances_to_shape

_PAIRS_AT_ONCE = 2**22  # of a ray and a triangle
_EDGE_ON = 1e-18  # m³ between a triangle and the origin
_OVERLAP = 1e-6  # rad, so that rounding lets no ray slip between two triangles


class Crossings(NamedTuple):
    """A row for each. An analytic shape is crossed once: where the ray enters it or, from within, leaves it."""

    rays: Array
    primitives: Array
    distances: Array  # m

    def where(self, mask: Array) -> "Crossings":
        return Crossings(*(column[mask] for column in self))


def find_crossings(geometry: SceneGeometry, primitives: Array, origin: Array, directions: Array) -> Crossings:
    """For rays of unit `directions`, in the frame of the body that carries all the `primitives`."""
    is_analytic = geometry.are_analytic(primitives)
    triangles, step = primitives[~is_analytic], max(1, _PAIRS_AT_ONCE // max(1, len(directions)))
    found = [Crossings(np.empty(0, int), np.empty(0, int), np.empty(0))]
    found += [_cross_shape(geometry, primitive, origin, directions) for primitive in primitives[is_analytic]]
    for first in range(0, len(triangles), step):
        found.append(_cross_triangles(geometry, triangles[first : first + step], origin, directions))
    crossings = Crossings(*map(np.concatenate, zip(*found, strict=True)))
    return crossings.where(crossings.distances > RAY_START)


def _cross_shape(geometry: SceneGeometry, primitive: int, origin: Array, directions: Array) -> Crossings:
    shape = geometry.shapes[geometry.geoms_of(np.array([primitive]))[0]]
    starts = origin + RAY_START * directions
    distances = distances_to_shape(int(shape["kind"]), shape["size"], shape["frame"], starts, directions)
    rays = np.flatnonzero(distances > 0)
    return Crossings(rays, np.full(len(rays), primitive), distances[rays] + RAY_START)


def _cross_triangles(geometry: SceneGeometry, triangles: Array, origin: Array, directions: Array) -> Crossings:
    corners = geometry.corners(triangles) - origin
    # A ray is within a triangle if it is on the inner side of the three planes through the origin and an edge.
    planes = np.cross(corners, np.roll(corners, -1, axis=1))
    normals, volumes = planes.sum(axis=1), np.einsum("tx,tx->t", planes[:, 0], corners[:, 2])
    shown = np.flatnonzero(np.abs(volumes) > _EDGE_ON)
    inward = (unit_vectors(planes[shown]) * np.sign(volumes[shown, None, None])).astype(np.float32)
    is_within = np.empty((len(shown), len(directions)), bool)
    _mark_within(inward, np.ascontiguousarray(directions.T, np.float32), is_within)
    crossed, rays = np.divmod(np.flatnonzero(is_within), len(directions))
    crossed = shown[crossed]
    distances = volumes[crossed] / np.einsum("tx,tx->t", normals[crossed], directions[rays])
    return Crossings(rays, triangles[crossed], distances)


@kernel(_nrt=False)
def _mark_within(inward: Array, directions: Array, is_within: Array) -> None:
    """For the (triangles, edges, 3) normals of the planes, and (3, rays) directions."""
    for triangle in range(len(inward)):
        a, b, c = row_at(inward[triangle], 0), row_at(inward[triangle], 1), row_at(inward[triangle], 2)
        for ray in range(directions.shape[1]):
            step = directions[0, ray], directions[1, ray], directions[2, ray]
            is_within[triangle, ray] = (
                (dot(a, step) > -_OVERLAP) & (dot(b, step) > -_OVERLAP) & (dot(c, step) > -_OVERLAP)
            )


def unit_vectors(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-30)
