"""How a mesh collides, and how a surface grips."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
import trimesh
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.loading.meshes import floors
from sensor_sim.loading.meshes.concave import exact_pieces, scenery_pieces
from sensor_sim.loading.physics_settings import slippery_contact
from sensor_sim.loading.sdf.values import numbers_of

_LEAST_FLOOR = 4.0  # m²
_MOST_MOVING_PIECES = 256
_MOST_MOVING_TRIANGLES = 20_000
FAR_BELOW = -1e9  # m; the height of a ground that covers nothing
_HIGHEST_GROUND_FLOOR = 0.5  # m
_LEAST_SHARE_OF_OUTLINE = 0.8


class Stance(NamedTuple):
    """All of a fixed mesh's pose that matters to its floors."""

    up: tuple[float, ...]
    """The world's z in the mesh's frame."""
    height: float = 0.0
    """Of the mesh's origin [m]."""
    ground: float | None = None
    """The height of the world's ground plane, if it has one [m]."""

    @classmethod
    def of(cls, pose_in_world: Array, ground: float | None) -> "Stance":
        return cls(tuple(rotation_matrices(pose_in_world[3:])[2].round(9).tolist()), float(pose_in_world[2]), ground)


def has_floor(triangles: Array, stance: Stance) -> bool:
    """Whether enough of it is level for a robot to drive on."""
    spans = trimesh.triangles.cross(triangles) / 2
    from_above = spans @ stance.up
    return bool(from_above[from_above > 0.999 * np.linalg.norm(spans, axis=1)].sum() > _LEAST_FLOOR)


def fixed_pieces(triangles: Array, stance: Stance | None, note_no_effect: Callable[[str], None]) -> list[Array]:
    """Sets of points whose hulls have the mesh's surface. With a stance, each floor is smooth if it can be."""
    if stance is None:
        return scenery_pieces(triangles)
    upright, lift = Rotation.align_vectors((0, 0, 1), stance.up)[0].as_matrix(), np.array([0, 0, stance.height])
    triangles = triangles @ upright.T + lift
    if stance.ground is None and len(filling := _ground_floor_filling(triangles)):
        note_no_effect("the inward corners of the ground floor's outline (nothing falls off there)")
        triangles = np.concatenate([triangles, filling])
    # The warning of a floor in pieces advises a key that only a mesh world has.
    log = logging.getLogger(floors.__name__)
    log.addFilter(noted := lambda _: note_no_effect("the smoothing of raised floors with openings (wheels jolt)"))
    try:
        pieces = floors.pieces_above_ground(triangles, FAR_BELOW if stance.ground is None else stance.ground)
    finally:
        log.removeFilter(noted)
    return [(points - lift) @ upright for points in pieces]


def _ground_floor_filling(triangles: Array) -> Array:
    """Triangles that make the lowest floor convex, and so smooth, if it is near z = 0, nearly convex and whole."""
    heights, areas = triangles[..., 2], trimesh.triangles.cross(triangles)[:, 2] / 2
    is_level = (np.ptp(heights, axis=1) < floors.LEVEL) & (areas > 0) & (np.abs(heights[:, 0]) < _HIGHEST_GROUND_FLOOR)
    height = heights[is_level].min(initial=np.inf)
    is_floor = is_level & (heights[:, 0] < height + floors.LEVEL)
    if (area := areas[is_floor].sum()) > _LEAST_FLOOR:
        floor = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles[is_floor]))
        hull = ConvexHull(floor.vertices[:, :2])
        if floor.euler_number == floor.body_count == 1 and _LEAST_SHARE_OF_OUTLINE < area / hull.volume < 0.999:
            outline = floor.vertices[hull.vertices]
            return np.array([outline[[0, index, index + 1]] for index in range(1, len(outline) - 1)])
    return triangles[:0]


def moving_pieces(triangles: Array) -> list[Array] | None:
    """The same for a mesh that moves; None if they would be too many to step."""
    if len(triangles) > _MOST_MOVING_TRIANGLES:
        return None
    return exact_pieces(triangles, None, _MOST_MOVING_PIECES)


def contact_of(collision: Element, spec: mujoco.MjSpec) -> dict[str, Any]:
    """The attributes of a <collision>'s geoms. Friction is the same in every direction, so two values are averaged."""
    (first,) = numbers_of(
        collision, "surface/friction/ode/mu", *numbers_of(collision, "surface/friction/bullet/friction", 1)
    )
    (second,) = numbers_of(collision, "surface/friction/ode/mu2", first)
    friction = float(np.mean([1.0 if each < 0 else min(each, 1.0) for each in (first, second)]))
    return slippery_contact(spec, friction) if friction < 1 else {}
