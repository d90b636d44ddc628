"""SDF's simple shapes as the type and size of a geom, or as convex solids."""

from typing import Any
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array
from sensor_sim.loading.meshes.files import FURTHEST
from sensor_sim.loading.sdf.values import numbers_of
from sensor_sim.loading.sdf_world.polylines import prism, trapezoids
from sensor_sim.loading.urdf.elements import parse_numbers

PRIMITIVES = ("box", "capsule", "cylinder", "ellipsoid", "plane", "sphere")
_LEAST_SIZE = 1e-6  # m; MuJoCo refuses an empty shape
_CONE_SIDES = 48


def lengths(shape: Element, path: str, *default: float) -> Array:
    values = np.array(numbers_of(shape, path, *default), np.float64)
    if values.min() < 0 or values.max() > FURTHEST:
        raise ConfigError(f"the <{path}> of a <{shape.tag}> is negative or absurd: {shape.findtext(path, '').strip()}")
    return np.maximum(values, _LEAST_SIZE)


def primitive(shape: Element, can_move: bool) -> tuple[dict[str, Any], Array]:
    """The geom's type and size, and the half sides of its bounding box. MuJoCo cannot move a plane, but a thin box."""
    kind = shape.tag
    if kind == "box":
        size = half_sides = lengths(shape, "size", 1, 1, 1) / 2
    elif kind == "plane":
        size = half_sides = np.append(lengths(shape, "size", 1, 1) / 2, _LEAST_SIZE)
        kind, size = ("box", size) if can_move else (kind, np.append(size[:2], 1.0))
    elif kind == "ellipsoid":
        size = half_sides = lengths(shape, "radii", 1, 1, 1)
    elif kind == "sphere":
        size = half_sides = np.repeat(lengths(shape, "radius", 1), 3)
    else:
        (radius,), (length,) = lengths(shape, "radius", 0.5 if kind == "capsule" else 1), lengths(shape, "length", 1)
        size = np.array([radius, length / 2, 0])
        half_sides = np.array([radius, radius, length / 2 + radius * (kind == "capsule")])
    return {"type": getattr(mujoco.mjtGeom, f"mjGEOM_{kind.upper()}"), "size": size}, half_sides


def plane_turn(plane: Element) -> Array:
    """The pose whose z is the plane's normal."""
    if not any(normal := numbers_of(plane, "normal", 0, 0, 1)):
        raise ConfigError("the <normal> of a <plane> is all zeros")
    return np.array([0, 0, 0, *Rotation.align_vectors(normal, (0, 0, 1))[0].as_quat()])


def convex_solids(geometry: Element) -> list[Array]:
    """The triangles of each convex piece of a <cone>, or of a geometry's <polyline>s."""
    if (cone := geometry.find("cone")) is not None:
        (radius,), (length,) = lengths(cone, "radius", 1), lengths(cone, "length", 1)
        return [trimesh.creation.cone(radius, length, _CONE_SIDES).triangles - (0, 0, length / 2)]
    outlines = [
        np.array([parse_numbers(point.text or "", 2, "<point>") for point in line.iterfind("point")]).reshape(-1, 2)
        for line in geometry.iterfind("polyline")
    ]
    (height,) = lengths(geometry.findall("polyline")[0], "height", 1)  # As in Gazebo, the first one's holds for all.
    if not (pieces := trapezoids(outlines)):
        raise ConfigError("a <polyline> encloses nothing")
    return [prism(corners, height) for corners in pieces]
