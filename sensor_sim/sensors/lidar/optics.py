"""From a ray's true range to what a real beam measures: through glass, off mirrors, across edges and in weather."""

import math
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.kernel import INLINE, kernel, stack_allocator
from sensor_sim.compute.keyed_random import uniform
from sensor_sim.compute.spatial import Array, Vector, add, cross, dot, norm, scale, subtract
from sensor_sim.plugin.kernels import (
    LANES,
    MISS,
    RAY_START,
    Scene,
    cast,
    frame_of,
    geom_of,
    lane_vector,
    new_lanes,
    row_at,
    set_ray,
    skip_ray,
    surface_at,
    turn_to_parent,
)
from sensor_sim.sensors.lidar.air import Air, drop_echo, fog_echo
from sensor_sim.sensors.lidar.intensity import GLASS, MIRROR, cosine_between, find_intensities, hit_point
from sensor_sim.sensors.lidar.pulse import NO_ECHO, Receiver, add_echo, choose_echoes
from sensor_sim.sensors.lidar.sweep import Beams, ray_start

_RAYS_A_BEAM = 16
_MOST_CASTS = 16  # along one ray; a pane takes two
_THICKEST_PANE = 0.1  # m; a further face of glass within this depth is part of the same pane
_GLINT_WIDTH, _WIDEST_GLINT = math.radians(2.5), math.radians(5.0)
_GLINT_GAIN = 12.5  # so that plain glass, square on, is as bright as white paint
_LEAST_LIFT, _LIFT_PER_METRE = 5e-5, 4e-6  # well above the rounding of a point in single precision


def _path_dtype(lanes: int) -> np.dtype[Any]:
    """For each lane: how far it had come at its last fold, its share of the light, and where its last pane ends."""
    return np.dtype([(name, "f4", (lanes,)) for name in ("travelled", "share", "pane_end")])


new_paths = stack_allocator(_path_dtype(LANES), _path_dtype(1))


class Optics(NamedTuple):
    spread: Array  # (rays, 2): each ray's angles from the beam's axis [rad]; one row of zeros for a thin beam
    receiver: Receiver
    air: Air


class Echoes(NamedTuple):
    """The values of one echo of each ray. `labels` is left alone unless the beams have some."""

    ranges: Any
    intensities: Any
    labels: Any


def beam_spread(divergence: float) -> Array:
    """Points that each stand for an equal part of a round beam. They come in opposite pairs, so it stays centred."""
    pairs = np.arange(_RAYS_A_BEAM // 2)
    half = np.sqrt((pairs + 0.5) / len(pairs)) * np.exp(1j * (0.3 + pairs * np.pi * (np.sqrt(5) - 1) / 2))
    points = np.concatenate([half, -half]) * divergence / 2 if divergence else np.zeros(1, complex)
    return np.column_stack([points.real, points.imag]).astype(np.float32)


@kernel(**INLINE)
def measure_ray(
    scene: Scene,
    scratch: tuple[Any, Any, Any],
    beams: Beams,
    optics: Optics,
    frames: Array,
    seed: np.uint64,
    ray: tuple[int, int],
    is_specular: bool,
    first: Echoes,
    second: Echoes,
) -> None:
    """`first` holds the truth, and is overwritten. `scratch` is a packet, its paths and a pulse."""
    (packet, paths, pulse), air, true_range = scratch, optics.air, first.ranges[ray] * 1.0
    axis, is_blocked = row_at(beams.pattern.directions[ray[0]], ray[1]), true_range < 0.0
    pulse.count, dimming = 0, -2.0 * air.extinction * norm(axis)
    if is_specular or len(optics.spread) > 1:
        frame, is_blocked = frame_of(frames[ray[1]]), False
        origin, time = ray_start(beams.pattern, frame, ray[0], ray[1]), beams.pattern.phases[ray[1]]
        for start in range(0, len(optics.spread), LANES):
            for lane in range(LANES):
                if start + lane < len(optics.spread):
                    direction = turn_to_parent(frame, _turned(axis, optics.spread[start + lane]))
                    set_ray(packet, lane, origin, direction, RAY_START, beams.max_range, time)
                    paths.travelled[lane], paths.pane_end[lane] = 0.0, 0.0
                    paths.share[lane] = 1.0 / np.float32(len(optics.spread))
                else:
                    skip_ray(packet, lane)
            is_blocked |= _follow(scene, packet, paths, beams, dimming, pulse)
    elif math.isfinite(true_range):
        clear_share, label = math.exp(dimming * true_range), first.labels[ray] if len(beams.labels) else 0
        add_echo(pulse, true_range, first.intensities[ray] * clear_share, label, clear_share)
    draw, open_air = 3 * (ray[0] * first.ranges.shape[1] + ray[1]), min(true_range, beams.max_range)
    if air.fog_extinction > 0.0:
        distance, intensity = fog_echo(air, uniform(seed, draw))
        if distance < open_air:
            add_echo(pulse, distance, intensity, 0, 1.0)
    if len(air.drop_counts):
        distance, intensity = drop_echo(air, uniform(seed, draw + 1), uniform(seed, draw + 2))
        if distance < open_air:
            add_echo(pulse, distance, intensity, 0, 1.0)
    places = choose_echoes(pulse, optics.receiver)
    _report(pulse, places[0], -math.inf if is_blocked else math.inf, len(beams.labels) > 0, ray, first)
    if places[1] != NO_ECHO:
        _report(pulse, places[1], math.inf, len(beams.labels) > 0, ray, second)


@kernel(**INLINE)
def _turned(axis: Vector, angles: Array) -> Vector:
    """To the left and upwards, by small angles. Its length is kept, since ranges count in it."""
    length = norm(axis)
    left = cross((0.0, 0.0, 1.0), axis) if abs(axis[2]) < 0.9999 * length else cross((1.0, 0.0, 0.0), axis)
    left = scale(left, 1.0 / norm(left))
    turned = add(axis, add(scale(left, angles[0] * length), scale(cross(axis, left), angles[1])))
    return scale(turned, length / norm(turned))


@kernel(**INLINE)
def _follow(scene: Scene, packet: Any, paths: Any, beams: Beams, dimming: float, pulse: Any) -> bool:
    """Add the echoes of the packet's rays to the pulse. Says whether one ended on something that is too near."""
    returned, is_blocked = new_lanes().values, False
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
            if coating.kind == GLASS or coating.kind == MIRROR:
                intensity, goes_on = _meet_smooth(scene, packet, paths, lane, coating, beams.max_range), True
            else:
                is_blocked |= distance < beams.min_range
                skip_ray(packet, lane)
            if intensity > 0.0 and distance >= beams.min_range:
                clear_share, label = math.exp(dimming * distance), beams.labels[geom] if len(beams.labels) else 0
                add_echo(pulse, distance, intensity * clear_share, label, clear_share)
        if not goes_on:
            break
    return is_blocked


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


@kernel(**INLINE)
def _report(pulse: Any, place: int, absent: float, has_labels: bool, ray: tuple[int, int], echoes: Echoes) -> None:
    if place == NO_ECHO:
        echoes.ranges[ray], echoes.intensities[ray] = absent, 0.0
    else:
        echoes.ranges[ray], echoes.intensities[ray] = pulse.distance[place], pulse.intensity[place]
    if has_labels:
        echoes.labels[ray] = 0 if place == NO_ECHO else pulse.label[place]
