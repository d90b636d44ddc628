"""The entities of a world as `simulation_interfaces` sorts them: by category, by tag, and by the room they take."""

import itertools
from typing import Literal

import numpy as np

from sensor_sim.compute.arrays import Points, Pose
from sensor_sim.compute.spatial import POSE_SIZE, Array, compose, relative_pose, rotation_matrices
from sensor_sim.geometry.tessellation import tessellate
from sensor_sim.model.entities import Entity
from sensor_sim.world import World

Category = Literal["ROBOT", "HUMAN", "DYNAMIC_OBJECT", "STATIC_OBJECT"]


def category_of(world: World, entity: Entity) -> Category:
    if any(plan.name == entity.name and plan.options.shape == "person" for plan in world.loaded.objects):
        return "HUMAN"
    return "ROBOT" if entity.kind == "robot" else "DYNAMIC_OBJECT" if entity.kind == "object" else "STATIC_OBJECT"


def tags_of(entity: Entity) -> list[str]:
    return list(dict.fromkeys([entity.label, entity.kind]))


def box_of(world: World, entity: Entity) -> tuple[Pose, Array]:
    """The pose of its top link, and the lowest and highest corners in that frame of all its shapes as they are now."""
    geoms, poses = world.blueprint.geoms, world.motion.bodies_at_instant(world.time_ns)[0, :, :POSE_SIZE]
    corners = []
    for geom in np.flatnonzero(np.isin(geoms.body, entity.bodies)).tolist():
        in_root = compose(relative_pose(poses[entity.root], poses[geoms.body[geom]]), geoms.pose[geom].copy())
        vertices = _placed(tessellate(world.blueprint, geom).vertices, in_root)
        corners += [vertices.min(axis=0), vertices.max(axis=0)]
    corners = corners or [np.zeros(3)]
    return poses[entity.root], np.array([np.min(corners, axis=0), np.max(corners, axis=0)])


def meets_sphere(world: World, entity: Entity, centre: Array, radius: float) -> bool:
    pose, (lowest, highest) = box_of(world, entity)
    local = (centre - pose[:3]) @ rotation_matrices(pose[3:])
    return bool(np.linalg.norm(local - local.clip(lowest, highest)) <= radius)


def meets_box(world: World, entity: Entity, opposite_corners: Array) -> bool:
    """Whether its box overlaps one along the world's axes. Two boxes that do not are apart along one of 15 axes."""
    pose, own_corners = box_of(world, entity)
    own, other = _placed(_all_corners(own_corners), pose), _all_corners(opposite_corners)
    edges = rotation_matrices(pose[3:]).T
    axes = np.vstack([np.eye(3), edges, np.cross(np.eye(3)[:, None], edges).reshape(-1, 3)])
    own, other = own @ axes.T, other @ axes.T
    return bool(((own.min(axis=0) <= other.max(axis=0)) & (other.min(axis=0) <= own.max(axis=0))).all())


def _all_corners(opposite_corners: Array) -> Points:
    return np.array(list(itertools.product(*opposite_corners.T)))


def _placed(points: Points, pose: Pose) -> Points:
    return points @ rotation_matrices(pose[3:]).T + pose[:3]
