"""How much light a surface returns: its reflectivity times the cosine of the angle of incidence."""

import math
from typing import Any

import numpy as np

from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.spatial import Array, Vector, add, dot, scale, subtract
from sensor_sim.plugin import Blueprint
from sensor_sim.plugin.kernels import (
    LANES,
    MISS,
    Frame,
    Scene,
    frame_of,
    geom_of,
    is_analytic,
    lane_vector,
    shape_normal,
    surface_at,
    turn_to_local,
    turn_to_parent,
)

_DARKEST, _BRIGHTEST = 2.0, 100.0  # %: even black paint returns a little
_PENDING = -1.0


def reflectivities(blueprint: Blueprint) -> Array:
    """Each geom's and flex's diffuse reflectivity [%]: the brightness of its colour and mean texture."""
    geoms, flexes = blueprint.geoms, blueprint.flexes
    colors, materials = np.vstack([geoms.color, flexes.color])[:, :3], np.concatenate([geoms.material, flexes.material])
    for material in np.unique(materials[materials >= 0]):
        if (texture := blueprint.materials.texture[material]) >= 0:
            colors[materials == material] *= blueprint.textures[texture].mean_color
    return np.clip(_BRIGHTEST * colors.mean(axis=1), _DARKEST, _BRIGHTEST)


@kernel(**INLINE)
def find_intensities(scene: Scene, packet: Any, reflectivities: Array, intensities: Array) -> None:
    """For each lane of a packet that has been cast; 0 for a miss."""
    for lane in range(LANES):
        intensities[lane] = 0.0 if packet.primitive[lane] == MISS else _PENDING
    for lane in range(LANES):
        if intensities[lane] == _PENDING:
            primitive = packet.primitive[lane]
            geom = geom_of(scene, primitive)
            shape = scene.shapes[geom]
            if LANES > 1 and is_analytic(scene, primitive) and scene.knot_counts[shape.part] == 1:
                part = frame_of(scene.frames[shape.part, 0])
                _light_resting_shape(shape, part, primitive, reflectivities[geom], packet, intensities)
            else:
                point, direction = _hit_point(packet, lane), lane_vector(packet.direction, lane)
                hit = primitive, packet.u[lane], packet.v[lane], point, direction, packet.time[lane]
                intensities[lane] = reflectivities[geom] * _cosine(surface_at(scene, *hit).normal, direction)


@kernel(**INLINE)
def _light_resting_shape(
    shape: Any, part: Frame, primitive: int, reflectivity: float, packet: Any, intensities: Array
) -> None:
    """All the lanes that hit it, in one loop that vectorises. Most rays end on a wall or the floor."""
    x, y, z, centre = frame_of(shape.frame)
    centre = add(part[3], turn_to_parent(part, centre))
    frame = turn_to_parent(part, x), turn_to_parent(part, y), turn_to_parent(part, z), centre
    for lane in range(LANES):
        normal = shape_normal(shape, turn_to_local(frame, subtract(_hit_point(packet, lane), centre)))
        cosine = _cosine(normal, turn_to_local(frame, lane_vector(packet.direction, lane)))
        intensities[lane] = reflectivity * cosine if packet.primitive[lane] == primitive else intensities[lane] * 1.0


@kernel(**INLINE)
def _hit_point(packet: Any, lane: int) -> Vector:
    return add(lane_vector(packet.origin, lane), scale(lane_vector(packet.direction, lane), packet.distance[lane]))


@kernel(**INLINE)
def _cosine(a: Vector, b: Vector) -> float:
    return abs(dot(a, b)) / math.sqrt(dot(a, a) * dot(b, b))
