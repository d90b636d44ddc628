"""How a mesh collides, and how a surface grips."""

from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.loading.meshes.concave import convex_pieces
from sensor_sim.loading.meshes.floors import pieces_above_ground
from sensor_sim.loading.physics_settings import slippery_contact
from sensor_sim.loading.sdf.values import numbers_of

_LEAST_FLOOR = 4.0  # m²
_MOST_MOVING_PIECES = 256
_MOST_MOVING_TRIANGLES = 20_000
_NO_GROUND = -1e9  # m


class Stance(NamedTuple):
    """All of a fixed mesh's pose that matters to its floors."""

    up: tuple[float, ...]
    """The world's z in the mesh's frame."""
    ground: float
    """The height of the ground plane above the mesh's origin [m]."""

    @classmethod
    def of(cls, pose_in_world: Array, ground: float | None) -> "Stance":
        up = tuple(rotation_matrices(pose_in_world[3:])[2].round(9).tolist())
        return cls(up, _NO_GROUND if ground is None else round(ground - pose_in_world[2], 9))


def has_floor(triangles: Array, stance: Stance) -> bool:
    """Whether enough of it is level for a robot to drive on."""
    spans = trimesh.triangles.cross(triangles) / 2
    from_above = spans @ stance.up
    return bool(from_above[from_above > 0.999 * np.linalg.norm(spans, axis=1)].sum() > _LEAST_FLOOR)


def fixed_pieces(triangles: Array, stance: Stance | None) -> list[Array]:
    """Sets of points whose hulls have the mesh's surface. With a stance, each floor is smooth if it can be."""
    if stance is None:
        return convex_pieces(triangles)
    upright = Rotation.align_vectors((0, 0, 1), stance.up)[0].as_matrix()
    return [points @ upright for points in pieces_above_ground(triangles @ upright.T, stance.ground)]


def moving_pieces(triangles: Array) -> list[Array] | None:
    """The same for a mesh that moves; None if they would be too many to step."""
    if len(triangles) > _MOST_MOVING_TRIANGLES:
        return None
    pieces = convex_pieces(triangles)
    return pieces if len(pieces) <= _MOST_MOVING_PIECES else None


def contact_of(collision: Element) -> dict[str, Any]:
    """The attributes of a <collision>'s geoms. Friction is the same in every direction, so two values are averaged."""
    (first,) = numbers_of(
        collision, "surface/friction/ode/mu", *numbers_of(collision, "surface/friction/bullet/friction", 1)
    )
    (second,) = numbers_of(collision, "surface/friction/ode/mu2", first)
    friction = float(np.mean([1.0 if each < 0 else min(each, 1.0) for each in (first, second)]))
    return slippery_contact(friction) if friction < 1 else {}
