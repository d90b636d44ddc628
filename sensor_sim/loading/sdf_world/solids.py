"""How a mesh collides, and how a surface grips."""

import logging
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
import trimesh
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.loading.meshes import floors
from sensor_sim.loading.meshes.concave import (
    FEW_PIECES,
    LARGE_FACE,
    MOST_PIECES,
    building_pieces,
    exact_pieces,
    loose_pieces,
    scenery_pieces,
)
from sensor_sim.loading.meshes.part import fan
from sensor_sim.loading.meshes.terrain import Terrain, find_terrain
from sensor_sim.loading.physics_settings import slippery_contact
from sensor_sim.loading.sdf.values import NO_OFFSET, numbers_of

_LEAST_FLOOR = 4.0  # m²
_LEAST_TERRAIN = 25.0  # m²
_FEW_TRIANGLES = 1000
_CROWD = 30_000  # triangles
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


class Solid(NamedTuple):
    pieces: list[Array]
    """Sets of points whose hulls have the mesh's surface."""
    terrain: Terrain | None = None
    pose: Array = NO_OFFSET
    """Of the pieces and the terrain's geom, in the mesh's frame."""
    slab_count: int = 0
    """So many of the first pieces are whole floors."""


def has_floor(triangles: Array, stance: Stance) -> bool:
    """Whether enough of it is level for a robot to drive on, or it may be a detailed terrain."""
    spans = trimesh.triangles.cross(triangles) / 2
    from_above = spans @ stance.up
    if len(triangles) > MOST_PIECES and from_above.clip(0).sum() > _LEAST_TERRAIN:
        return True
    return bool(from_above[from_above > 0.999 * np.linalg.norm(spans, axis=1)].sum() > _LEAST_FLOOR)


def are_crowded(triangle_counts: Iterable[int]) -> bool:
    """Whether a world places so many small meshes that their exact pieces would cost more than all else."""
    return sum(count for count in triangle_counts if FEW_PIECES < count <= _FEW_TRIANGLES) > _CROWD


def fixed_solid(
    triangles: Array, stance: Stance | None, note_no_effect: Callable[[str], None], is_crowded: bool
) -> Solid:
    """With a stance, each floor is smooth if it can be, and a detailed terrain is a height field."""
    if stance is None:
        # Simplifying a mesh that was drawn for collisions takes longer than its few pieces ever cost.
        return Solid((scenery_pieces if is_crowded or len(triangles) > _FEW_TRIANGLES else building_pieces)(triangles))
    # One convex solid is smooth as it is. A thin slab on it would trap a robot that starts a little too low.
    if len(triangles) <= _FEW_TRIANGLES and (block := exact_pieces(triangles, None, 1)):
        return Solid(block)
    upright, lift = Rotation.align_vectors((0, 0, 1), stance.up)[0], np.array([0, 0, stance.height])
    triangles, ground = triangles @ upright.as_matrix().T + lift, FAR_BELOW if stance.ground is None else stance.ground
    if stance.ground is None and len(filling := _ground_floor_filling(triangles)):
        note_no_effect("the inward corners of the ground floor's outline (nothing falls off there)")
        triangles = np.concatenate([triangles, filling])

    def noted(_: logging.LogRecord) -> bool:
        """Stands in for the warning of a floor in pieces, which advises a key that only a mesh world has."""
        note_no_effect("the smoothing of raised floors with openings (wheels jolt)")
        return False

    log = logging.getLogger(floors.__name__)
    log.addFilter(noted)
    try:
        slabs, triangles, covered = floors.floor_slabs(triangles, ground)
    finally:
        log.removeFilter(noted)
    terrain, origin = None, lift
    is_small = trimesh.triangles.cross(triangles)[:, 2].clip(0).sum() / 2 < _LEAST_TERRAIN
    if is_small and len(triangles) > _FEW_TRIANGLES:
        pieces = _furniture_pieces(triangles, covered)
    elif (exact := exact_pieces(triangles, covered, MOST_PIECES)) is not None:
        pieces = exact
    else:
        if terrain := find_terrain(triangles, max(ground, triangles[..., 2].min() - 2 * floors.LEVEL)):
            note_no_effect(f"a terrain's details of up to {100 * terrain.error:.1f} cm on what drives there")
            covered, origin = (
                covered | terrain.faces,
                np.append((terrain.low + terrain.high) / 2, terrain.heights.min()),
            )
        pieces = building_pieces(triangles, covered)
    pose = np.concatenate([upright.inv().apply(origin - lift), upright.inv().as_quat()])
    return Solid([points - origin for points in [*(slab for _, slab in slabs), *pieces]], terrain, pose, len(slabs))


def _furniture_pieces(triangles: Array, covered: Array) -> list[Array]:
    """For what is as wide as a floor but may be a sofa: only its large faces, such as a ramp's, stay exact."""
    is_large = trimesh.triangles.area(triangles) > LARGE_FACE
    return building_pieces(triangles, covered | ~is_large) + scenery_pieces(triangles, covered | is_large)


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
            return fan(floor.vertices[hull.vertices])
    return triangles[:0]


def moving_solid(triangles: Array, keeps_hollows: bool) -> Solid | None:
    """None if it needs many pieces, unless it `keeps_hollows`. A few such props slow a world down tenfold."""
    if len(triangles) <= _MOST_MOVING_TRIANGLES and (few := exact_pieces(triangles, None, _MOST_MOVING_PIECES)):
        return Solid(few)
    return Solid(loose_pieces(triangles)) if keeps_hollows else None


def contact_of(collision: Element, spec: mujoco.MjSpec) -> dict[str, Any]:
    """The attributes of a <collision>'s geoms. Friction is the same in every direction, so two values are averaged."""
    (first,) = numbers_of(
        collision, "surface/friction/ode/mu", *numbers_of(collision, "surface/friction/bullet/friction", 1)
    )
    (second,) = numbers_of(collision, "surface/friction/ode/mu2", first)
    friction = float(np.mean([1.0 if each < 0 else min(each, 1.0) for each in (first, second)]))
    return slippery_contact(spec, friction) if friction < 1 else {}
