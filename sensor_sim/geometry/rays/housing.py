"""Which surfaces are a sensor's housing, whichever links, geoms and meshes they are divided into.

A housing is rigid with its sensor, so it is found once, and costs a capture nothing. It is made of:

- the walls that shut the sensor in: those that nearly all of its rays, and nearly all directions, have to cross;
- the covers of its own robot, which it sees only from nearer than it can measure.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from sensor_sim.compute.spatial import Array
from sensor_sim.geometry.rays.crossings import Crossings, find_crossings, unit_vectors
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.model.blueprint import Blueprint, WorldPoses

NEARLY_ALL = 0.9  # of the rays, since a mesh may have holes
ROOM_SIZE = 0.5  # m from a sensor: a wall that is further, and hollow or fixed to the world, is a room's
_FIXED_CHASSIS_SIZE = 1.0  # m; the same for a fixed robot's own walls, which may be its chassis or its cell
HOUSING_SIZE = 0.15  # m from a sensor, within which loose pieces may be its housing
_WALL_MARGIN = 0.005  # m beyond a wall, for labels, ribs and whatever lies between the rays that were tried
_COMPACT = 2  # times its median distance, within which the outline of a housing lies
_IN_VIEW = 0.2  # rad from one of the sensor's rays
_WELD = 1e-5  # m between two vertices that are one, or two surfaces that are one
MOST_RAYS_TRIED = 1024  # of the sensor's own
_DIRECTIONS_AROUND = 400


class Sight(NamedTuple):
    """An even sample of a sensor's rays, in the frame of its link."""

    body: int
    origin: Array
    directions: Array  # (rays, 3), of unit length
    cover_ranges: Array  # (rays,): along each, the robot's rigid parts are covers if they are nearer [m]


def even_sample(count: int, most: int) -> Array:
    """Indices below `count`, by steps of the golden ratio, which never fall in line with the rows of a pattern."""
    return np.arange(count) if count <= most else (np.arange(most) * (np.sqrt(5) - 1) / 2 % 1 * count).astype(int)


def find_housing(blueprint: Blueprint, geometry: SceneGeometry, sight: Sight) -> Array:
    """Its primitives."""
    carrier, rest = int(blueprint.bodies.carrier[sight.body]), blueprint.bodies.rest
    origin, own_directions = rays_in_body(rest, sight, carrier)
    candidates, shells, is_small = _candidates(blueprint, geometry, carrier, sight, origin)
    if not len(candidates):
        return candidates
    directions, own_rays = np.vstack([own_directions, _directions_around()]), len(own_directions)
    rays, primitives, distances = find_crossings(geometry, candidates, origin, directions)
    crossings = Crossings(rays, np.searchsorted(candidates, primitives), distances)

    # Overlapping solids each have a wall of their own. Pieces that do not touch can only make one together.
    is_wall = np.zeros(len(candidates), bool)
    walls = _wall(crossings.where(distances < HOUSING_SIZE), own_rays, len(directions))
    for shell in _shells_all_around(crossings, shells, own_rays):
        wall = _wall(shell, own_rays, len(directions))
        is_wall[shell.primitives[shell.distances < wall[shell.rays] + _WELD]] = True
        walls = np.maximum(walls, wall)
        if shell.distances.max() < HOUSING_SIZE:  # its other lobes are housing too, though rays leave it before them
            lobes = shell.where(shell.distances < _COMPACT * np.median(wall))
            np.maximum.at(walls, lobes.rays, lobes.distances)
    walls = _filled_out(walls, directions)

    # A large primitive stays unless all that the sensor sees of it is housing, as a deck does that runs under a can.
    rays, primitives, distances = _samples(geometry, candidates, crossings, origin, directions, own_rays)
    covers = (
        _cover_ranges(sight, directions)[rays] * _is_robots(blueprint, geometry, sight.body, candidates)[primitives]
    )
    counts, in_walls, in_either = (
        np.bincount(primitives, weights)
        for weights in (None, distances < walls[rays], distances < np.maximum(walls[rays], covers))
    )
    return candidates[is_wall | (in_either == counts) | (is_small & (in_walls > counts / 2))]


def is_same_robot(blueprint: Blueprint, body: int) -> Array:
    """For each body. The world's own geoms are no robot's."""
    return (blueprint.bodies.root == blueprint.bodies.root[body]) & (body > 0)


def rays_in_body(poses: WorldPoses, sight: Sight, body: int) -> tuple[Array, Array]:
    """The origin and the directions in another body's frame."""
    link_axes, axes = poses.rotations[[sight.body, body]]
    origin_in_world = poses.positions[sight.body] + link_axes @ sight.origin
    return (origin_in_world - poses.positions[body]) @ axes, sight.directions @ link_axes.T @ axes


def _candidates(
    blueprint: Blueprint, geometry: SceneGeometry, carrier: int, sight: Sight, origin: Array
) -> tuple[Array, Array, Array]:
    """The primitives, rigid with the sensor, that are near it or of a shell around it.

    For each, also that shell or -1, and whether all of it is near.
    """
    reach = max(HOUSING_SIZE, sight.cover_ranges.max())
    is_rigid = (blueprint.bodies.carrier[blueprint.geoms.body] == carrier) & (blueprint.geoms.radius > 0)
    if carrier == 0:
        is_rigid &= np.linalg.norm(blueprint.geoms.rest_positions - origin, axis=1) < blueprint.geoms.radius + max(
            ROOM_SIZE, reach
        )
    primitives = np.sort(geometry.primitives_of(np.flatnonzero(is_rigid).tolist()))
    lower, upper = (corner - origin for corner in geometry.bounds(primitives))
    is_near, farthest = np.maximum(lower, -upper).max(axis=1) < reach, np.maximum(-lower, upper).max(axis=1)
    if carrier == 0:
        is_robots, shells = _is_robots(blueprint, geometry, sight.body, primitives), np.full(len(primitives), -1)
        is_no_room = farthest < np.where(is_robots, _FIXED_CHASSIS_SIZE, ROOM_SIZE)
        shells[is_no_room] = _shells(geometry, primitives[is_no_room])
        is_near &= is_no_room | is_robots
    else:
        shells = geometry.shared(_shells, carrier, primitives)
    is_around = shells >= 0
    for reaches_past in (*(lower < 0).T, *(upper > 0).T):
        is_around &= np.isin(shells, shells[reaches_past])
    chosen = is_near | is_around
    return primitives[chosen], np.where(is_around, shells, -1)[chosen], farthest[chosen] < HOUSING_SIZE


def _is_robots(blueprint: Blueprint, geometry: SceneGeometry, body: int, primitives: Array) -> Array:
    return is_same_robot(blueprint, body)[blueprint.geoms.body[geometry.geoms_of(primitives)]]


def _shells(geometry: SceneGeometry, primitives: Array) -> Array:
    """A number for each primitive, shared by the triangles that hang together, also across geoms."""
    triangles = np.flatnonzero(~geometry.are_analytic(primitives))
    vertices, places = geometry.indexed_corners(primitives[triangles])
    points = np.rint(vertices / np.float64(_WELD)).astype(np.int64)
    welded = np.unique(points.view("V24").ravel(), return_inverse=True)[1]
    edges = np.repeat(triangles, 3), len(primitives) + welded[places.ravel()]
    graph = scipy.sparse.coo_array((np.ones(len(edges[0]), bool), edges), (len(primitives) + len(vertices),) * 2)
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1][: len(primitives)]


def _directions_around() -> Array:
    """A Fibonacci spiral, which is even all over the sphere."""
    z = np.linspace(-1, 1, 2 * _DIRECTIONS_AROUND + 1)[1::2]
    turn = (np.arange(_DIRECTIONS_AROUND) + 0.5) * np.pi * (3 - np.sqrt(5))
    return np.column_stack([np.sqrt(1 - z * z) * np.cos(turn), np.sqrt(1 - z * z) * np.sin(turn), z])


def _shells_all_around(crossings: Crossings, shells: Array, own_rays: int) -> Iterator[Crossings]:
    """The crossings of each shell that has enough of them to shut the sensor in."""
    crossed = shells[crossings.primitives]
    numbers, counts = np.unique(crossed[(crossings.rays >= own_rays) & (crossed >= 0)], return_counts=True)
    return (crossings.where(crossed == shell) for shell in numbers[counts >= NEARLY_ALL * _DIRECTIONS_AROUND])


def _wall(crossings: Crossings, own_rays: int, ray_count: int) -> Array:
    """How far each ray goes until it is through as many layers as nearly all rays have; 0 if that is none."""
    rays, _, distances = crossings.where(np.lexsort((crossings.distances, crossings.rays)))
    is_distinct = (np.diff(rays, prepend=-1) > 0) | (np.diff(distances, prepend=0) > _WELD)
    rays, distances = rays[is_distinct], distances[is_distinct]
    counts, wall = np.bincount(rays, minlength=ray_count), np.zeros(ray_count)
    layers = min(np.quantile(each, 1 - NEARLY_ALL, method="higher") for each in np.split(counts, [own_rays]))
    is_in_wall = np.arange(len(rays)) - np.searchsorted(rays, rays) < layers
    np.maximum.at(wall, rays[is_in_wall], distances[is_in_wall])
    is_room = layers % 2 == 0 and np.median(wall) > ROOM_SIZE  # a ray leaves a solid through an odd number of layers
    return wall * (not is_room)


def _filled_out(walls: Array, directions: Array) -> Array:
    """Out to their convex hull and a margin, since a ray that leaves by a recess may enter the housing again."""
    if not walls.any():
        return walls
    # What is far beyond the rest was met through a hole, or down the inside of a mast.
    is_compact = walls < min(_COMPACT * np.median(walls[walls > 0]), HOUSING_SIZE)
    points = np.vstack([walls[is_compact, None] * directions[is_compact], _WELD * np.eye(3), -_WELD * np.eye(3)])
    faces = scipy.spatial.ConvexHull(points, qhull_options="QJ").equations
    hull = 1 / np.einsum("rx,fx->rf", directions, faces[:, :3] / (_WALL_MARGIN - faces[:, 3:])).max(axis=1)
    return np.maximum(walls + _WALL_MARGIN, hull)


def _cover_ranges(sight: Sight, directions: Array) -> Array:
    """Those of the sensor's nearest ray. Out of its view little is a cover, so that the robot keeps its shadow."""
    gaps, nearest = scipy.spatial.KDTree(directions[: len(sight.directions)]).query(directions)
    return sight.cover_ranges[nearest].clip(max=np.where(gaps < _IN_VIEW, np.inf, HOUSING_SIZE))


def _samples(
    geometry: SceneGeometry, candidates: Array, crossings: Crossings, origin: Array, directions: Array, own_rays: int
) -> Crossings:
    """Where each candidate is: along the sensor's rays that cross it, else along the others, else at its middle."""
    is_own = crossings.rays < own_rays
    crossings = crossings.where(is_own | ~np.isin(crossings.primitives, crossings.primitives[is_own]))
    missed = np.setdiff1d(np.arange(len(candidates)), crossings.primitives)
    middles = np.mean(geometry.bounds(candidates[missed]), axis=0) - origin
    nearest_rays = scipy.spatial.KDTree(directions).query(unit_vectors(middles))[1]
    between = nearest_rays, missed, np.linalg.norm(middles, axis=1)
    return Crossings(*map(np.concatenate, zip(crossings, between, strict=True)))
