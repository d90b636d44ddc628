"""The ways of a packet's rays through glass and off mirrors, and the echoes that each has on its way."""

import math
from typing import Any

import numpy as np

from sensor_sim.compute.kernel import INLINE, kernel, stack_allocator
from sensor_sim.compute.spatial import Vector, add, dot, norm, scale, subtract
from sensor_sim.plugin.kernels import (
    LANES,
    MISS,
    RAY_START,
    Scene,
    cast,
    geom_of,
    lane_vector,
    new_lanes,
    set_ray,
    skip_ray,
    surface_at,
)
from sensor_sim.sensors.lidar.intensity import GLASS, MIRROR, cosine_between, find_intensities, hit_point
from sensor_sim.sensors.lidar.sweep import Beams

_ECHOES_A_RAY = 4  # Of more, the first three and the last are kept.
_MOST_CASTS = 16  # along one ray; a pane takes two
_THICKEST_PANE = 0.1  # m; a further face of glass within this depth is part of the same pane
_GLINT_WIDTH, _WIDEST_GLINT = math.radians(2.5), math.radians(5.0)
_GLINT_GAIN = 12.5  # so that plain glass, square on, is as bright as white paint
_LEAST_LIFT, _LIFT_PER_METRE = 5e-5, 4e-6  # well above the rounding of a point in single precision


def _path_dtype(lanes: int) -> np.dtype[Any]:
    """For each lane: whose it is, its way so far, and its echoes."""
    whose = [(name, "i4", (lanes,)) for name in ("ring", "column", "is_last")]
    way = [(name, "f4", (lanes,)) for name in ("travelled", "share", "pane_end")]  # `travelled` is up to the last fold.
    echoes = [
        (name, kind, (lanes, _ECHOES_A_RAY)) for name, kind in (("distance", "f4"), ("intensity", "f4"), ("geom", "i4"))
    ]
    return np.dtype([*whose, *way, ("is_blocked", "i4", (lanes,)), ("count", "i4", (lanes,)), *echoes])


new_paths = stack_allocator(_path_dtype(LANES), _path_dtype(1))


@kernel(**INLINE)
def start_path(packet: Any, paths: Any, lane: int, origin: Vector, direction: Vector, far: float, time: float) -> None:
    set_ray(packet, lane, origin, direction, RAY_START, far, time)
    paths.travelled[lane], paths.share[lane], paths.pane_end[lane] = 0.0, 1.0, 0.0
    paths.is_blocked[lane], paths.count[lane] = 0, 0


@kernel(**INLINE)
def follow_paths(scene: Scene, packet: Any, paths: Any, beams: Beams) -> None:
    """Until each ray has ended. One that ends on something too near `is_blocked`."""
    returned = new_lanes().values
    for _ in range(_MOST_CASTS):
        cast(scene, packet)
        find_intensities(scene, packet, beams.coatings, returned)
        goes_on = False
        for lane in range(LANES):
            if packet.primitive[lane] == MISS:
                skip_ray(packet, lane)
                continue
            geom, distance = geom_of(scene, packet.primitive[lane]), paths.travelled[lane] + packet.distance[lane]
            coating, intensity = beams.coatings.rows[geom], returned[lane] * paths.share[lane]
            if (coating.kind == GLASS) | (coating.kind == MIRROR):
                intensity, goes_on = _meet_smooth(scene, packet, paths, lane, coating, beams.max_range), True
            else:
                paths.is_blocked[lane] = distance < beams.min_range
                skip_ray(packet, lane)
            if intensity > 0.0 and distance >= beams.min_range:
                echo = min(paths.count[lane], _ECHOES_A_RAY - 1)
                paths.distance[lane, echo], paths.intensity[lane, echo] = distance, intensity
                paths.geom[lane, echo], paths.count[lane] = geom, echo + 1
        if not goes_on:
            break


@kernel(**INLINE)
def _meet_smooth(scene: Scene, packet: Any, paths: Any, lane: int, coating: Any, max_range: float) -> float:
    """Send a lane on, off a mirror or through glass, and return the intensity that comes back from the surface."""
    point, direction, time = hit_point(packet, lane), lane_vector(packet.direction, lane), packet.time[lane] * 1.0
    surface = surface_at(scene, packet.primitive[lane], packet.u[lane], packet.v[lane], point, direction, time)
    reach, share, reflectance = packet.distance[lane] * 1.0, paths.share[lane] * 1.0, coating.reflectivity * 0.01
    lift = _LEAST_LIFT + _LIFT_PER_METRE * (norm(point) + reach)
    if coating.kind == MIRROR:
        paths.travelled[lane] += reach
        paths.share[lane], paths.pane_end[lane] = share * reflectance * reflectance, 0.0
        folded = subtract(direction, scale(surface.normal, 2.0 * dot(direction, surface.normal)))
        start = add(point, scale(surface.face_normal, lift))
        _send(packet, lane, start, folded, 0.0, max_range - paths.travelled[lane], time)
        return 0.0
    cosine, slant = cosine_between(surface.normal, direction), max(abs(dot(surface.face_normal, direction)), 0.01)
    origin = lane_vector(packet.origin, lane)
    _send(packet, lane, origin, direction, reach + lift / slant, max_range - paths.travelled[lane], time)
    if reach < paths.pane_end[lane]:
        return 0.0
    # By Schlick's form of Fresnel's law. The light passes the pane on its way out and on its way back.
    grazing = (1.0 - cosine) * (1.0 - cosine)
    passed = (1.0 - reflectance) * (1.0 - grazing * grazing * (1.0 - cosine))
    paths.share[lane], paths.pane_end[lane] = share * passed * passed, reach + _THICKEST_PANE / slant
    angle = math.acos(min(cosine, 1.0))
    glint = _GLINT_GAIN * coating.reflectivity * math.exp(-angle * angle / (_GLINT_WIDTH * _GLINT_WIDTH))
    return share * glint if angle < _WIDEST_GLINT else 0.0


@kernel(**INLINE)
def _send(packet: Any, lane: int, origin: Vector, direction: Vector, near: float, far: float, time: float) -> None:
    if near < far:
        set_ray(packet, lane, origin, direction, near, far, time)
    else:
        skip_ray(packet, lane)
