"""Whether a sensor's own robot blocks its view."""

import numpy as np

from sensor_sim.compute.spatial import Array
from sensor_sim.geometry.rays.crossings import find_crossings
from sensor_sim.geometry.rays.housing import NEARLY_ALL, ROOM_SIZE, Sight, even_sample, is_same_robot, rays_in_body
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.selection import Hidden
from sensor_sim.model.blueprint import Blueprint

_MOST_RAYS = 128


def blocking_body(
    blueprint: Blueprint, geometry: SceneGeometry, hidden: Hidden, sight: Sight, qpos: Array, far: float
) -> int | None:
    """The body that stops the most rays, if the robot stops nearly all within `far`, with its joints at `qpos`."""
    poses = blueprint.body_poses_at(qpos)
    sight = sight._replace(directions=sight.directions[even_sample(len(sight.directions), _MOST_RAYS)])
    is_robots = is_same_robot(blueprint, sight.body)[blueprint.geoms.body]
    distances, bodies = np.full(len(sight.directions), np.inf), np.full(len(sight.directions), -1)
    others = frozenset(np.flatnonzero(~is_robots).tolist())
    for part in geometry.parts(hidden._replace(geoms=hidden.geoms | others)):
        carrier = geometry.part_bodies[part.part]
        primitives = np.setdiff1d(geometry.primitives_of(part.geoms), part.left_out, assume_unique=True)
        crossings = find_crossings(geometry, primitives, *rays_in_body(poses, sight, carrier))
        crossings = crossings.where(crossings.distances < far)
        np.minimum.at(distances, crossings.rays, crossings.distances)
        first = crossings.where(crossings.distances == distances[crossings.rays])
        bodies[first.rays] = blueprint.geoms.body[geometry.geoms_of(first.primitives)]
    if np.mean(bodies >= 0) < NEARLY_ALL:
        return None
    body = int(np.bincount(bodies[bodies >= 0]).argmax())
    is_room = blueprint.bodies.carrier[body] == 0 and np.quantile(distances[bodies >= 0], 0.25) > ROOM_SIZE
    return None if is_room else body
