"""A model's geoms as solids, and the nearest of them to each of a sensor's probes."""

import math
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.kernel import INLINE, INNER, kernel
from sensor_sim.compute.spatial import (
    ORIENTATION,
    POSITION,
    Array,
    Vector,
    add,
    conjugate,
    multiply,
    quaternion_at,
    rotate,
    scale,
    store,
    to_local,
    vector_at,
)
from sensor_sim.geometry.affine import Frame, row_at, turn_to_local, turn_to_parent
from sensor_sim.geometry.bvh import Bvh, build_bvh, join_trees
from sensor_sim.geometry.distance.meshes import FACET_SHAPE, mesh_distance, mesh_facets, mesh_gap
from sensor_sim.geometry.distance.primitives import PRIMITIVES, primitive_distance, primitive_gap
from sensor_sim.geometry.tessellation import PLANE, geom_half_sizes, tessellate
from sensor_sim.model.blueprint import Blueprint

SIGNED, UNSIGNED, ALONG_NORMAL = range(3)  # the ways to measure from a probe to a solid

_SOLID = np.dtype(
    [("pose", "f8", 7), ("size", "f8", 3), ("bounds", "f8", 6), ("kind", "i8"), ("body", "i8"), ("root", "i8")],
    align=True,
)


class Solids(NamedTuple):
    geoms: Array  # by geom id: its pose in its body, its half sizes, and the root of its tree or -1
    forest: Bvh
    facets: Array


class Nearest(NamedTuple):
    """For each probe, the nearest solid within its reach. The leading axes are (envs, sensors, probes)."""

    distance: Array  # m; the probe's reach where there is none
    normal: Array  # the way in which the distance grows, in the mount's frame
    geom: Array  # -1 where there is none

    @classmethod
    def empty(cls, *shape: int) -> "Nearest":
        return cls(np.zeros(shape), np.zeros((*shape, 3)), np.full(shape, -1, np.int32))


def build_solids(blueprint: Blueprint, geoms: Array) -> Solids:
    """The solids of `geoms`; the rest of the model's cannot be asked about."""
    table = np.zeros(len(blueprint.geoms), _SOLID)
    table["pose"] = blueprint.geoms.pose
    table["kind"], table["body"], table["root"] = blueprint.geoms.kind, blueprint.geoms.body, -1
    centres, half_sizes = blueprint.geoms.box_centre, blueprint.geoms.box_half_size
    table["bounds"] = np.hstack([centres - half_sizes, centres + half_sizes])
    table["bounds"][blueprint.geoms.kind == PLANE] = (*[-np.inf] * 3, np.inf, np.inf, 0.0)
    users: dict[tuple[int, int], list[int]] = {}
    for geom in geoms:
        if blueprint.geoms.kind[geom] in PRIMITIVES:
            table["size"][geom] = geom_half_sizes(blueprint, geom)
        else:
            users.setdefault((blueprint.geoms.kind[geom], blueprint.geoms.asset[geom]), []).append(geom)
    facets, trees = [np.empty((0, *FACET_SHAPE))], []
    for sharing in users.values():
        added = mesh_facets(*tessellate(blueprint, sharing[0])[:2])
        tree = build_bvh(added[:, :3].min(axis=1), added[:, :3].max(axis=1))
        trees.append(tree._replace(order=tree.order + sum(map(len, facets))))
        facets.append(added)
    forest, roots = join_trees(trees)
    for sharing, root in zip(users.values(), roots, strict=True):
        table["root"][sharing], table["bounds"][sharing] = root, forest.bounds[root]
    return Solids(table, forest, np.concatenate(facets))


@kernel(**INNER)
def mount_in_geom(solid: Any, bodies: Array, mount: Array) -> Frame:
    """The frame of a mount, whose pose is in the world, in that of a geom."""
    body = bodies[solid.body]
    geom_to_world = multiply(quaternion_at(body, ORIENTATION), quaternion_at(solid.pose, ORIENTATION))
    turn = multiply(conjugate(geom_to_world), quaternion_at(mount, ORIENTATION))
    origin = to_local(solid.pose, to_local(body, vector_at(mount, POSITION)))
    return rotate(turn, (1.0, 0.0, 0.0)), rotate(turn, (0.0, 1.0, 0.0)), rotate(turn, (0.0, 0.0, 1.0)), origin


@kernel(**INLINE)
def gap_along(solids: Solids, solid: Any, mount: Frame, origin: Vector, direction: Vector, limit: float) -> float:
    """How far along a ray in the mount's frame the solid begins: negative from inside, over `limit` for a miss."""
    start, step = add(turn_to_parent(mount, origin), mount[3]), turn_to_parent(mount, direction)
    if solid.root < 0:
        return primitive_gap(solid.kind, vector_at(solid.size, 0), start, step)
    return mesh_gap(solids.forest, solids.facets, solid.root, start, step, limit)


@kernel(_nrt=False)
def find_nearest(
    solids: Solids,
    bodies: Array,
    mounts: Array,
    tracked: Array,
    probes: Array,
    bounds: Array,
    metrics: Array,
    nearest: Nearest,
) -> bool:
    """Fill `nearest`, and say whether any probe has a solid within reach.

    `bodies` is (envs, bodies, 13) and `mounts` (envs, sensors, ≥7), both in the world. For each sensor, `tracked` is a
    mask of geoms; `probes` has rows of position, normal and reach in the mount's frame, where a reach of minus infinity
    finds nothing; `bounds` is the centre and half sizes of a box around all that they reach; and `metrics` says how to
    measure.
    """
    is_any_found = False
    for env in range(mounts.shape[0]):
        for sensor in range(mounts.shape[1]):
            own, metric = probes[sensor], metrics[sensor]
            distances, normals, found = (
                nearest.distance[env, sensor],
                nearest.normal[env, sensor],
                nearest.geom[env, sensor],
            )
            for probe in range(len(own)):
                distances[probe], found[probe] = own[probe, 6], -1
            for geom in range(len(solids.geoms)):
                if not tracked[sensor, geom]:
                    continue
                solid = solids.geoms[geom]
                mount = mount_in_geom(solid, bodies[env], mounts[env, sensor])
                if not may_overlap(solid.bounds, mount, row_at(bounds[sensor], 0), row_at(bounds[sensor], 1)):
                    continue
                for probe in range(len(own)):
                    position, limit = vector_at(own[probe], 0), max(distances[probe], 0.0)
                    if metric == ALONG_NORMAL:
                        distance = gap_along(solids, solid, mount, position, vector_at(own[probe], 3), limit)
                        normal = turn_to_parent(mount, scale(vector_at(own[probe], 3), -1.0))
                    else:
                        distance, normal = _distance(solids, solid, mount, position, limit)
                    if (abs(distance) < distances[probe]) if metric == UNSIGNED else (distance < distances[probe]):
                        sign = math.copysign(1.0, distance) if metric == UNSIGNED else 1.0
                        distances[probe], found[probe], is_any_found = sign * distance, geom, True
                        store(normals[probe], 0, scale(turn_to_local(mount, normal), sign))
    return is_any_found


@kernel(**INLINE)
def _distance(solids: Solids, solid: Any, mount: Frame, position: Vector, limit: float) -> tuple[float, Vector]:
    point = add(turn_to_parent(mount, position), mount[3])
    if solid.root < 0:
        return primitive_distance(solid.kind, vector_at(solid.size, 0), point)
    return mesh_distance(solids.forest, solids.facets, solid.root, point, limit)


@kernel(**INNER)
def may_overlap(geom_bounds: Array, mount: Frame, centre: Vector, half_sizes: Vector) -> bool:
    """Whether no face of the geom's box parts it from a box in the mount's frame."""
    middle = add(turn_to_parent(mount, centre), mount[3])
    for axis in range(3):
        reach = 0.0
        for side in range(3):
            reach += abs(mount[side][axis]) * half_sizes[side]
        if middle[axis] + reach < geom_bounds[axis] or middle[axis] - reach > geom_bounds[axis + 3]:
            return False
    return True
