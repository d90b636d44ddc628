"""From a ray's true range to what a real beam measures: through glass, off mirrors, across edges and in weather."""

import math
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.keyed_random import uniform
from sensor_sim.compute.spatial import Array, Vector, add, cross, norm, scale
from sensor_sim.plugin.kernels import LANES, Scene, frame_of, new_packet, row_at, skip_ray, turn_to_parent
from sensor_sim.sensors.lidar.air import Air, drop_echo, fog_echo
from sensor_sim.sensors.lidar.paths import follow_paths, new_paths, start_path
from sensor_sim.sensors.lidar.pulse import NO_ECHO, Receiver, add_echo, choose_echoes, new_pulse
from sensor_sim.sensors.lidar.sweep import Beams, ray_start

_ROWS_OF_RAYS = (7, 12, 5, 1, 11, 13, 0, 6)  # of a beam's first 8 rays of 16; chosen to suit slanted edges too


class BeamOptics(NamedTuple):
    spread: Array  # (rays, 2): each ray's angles from the beam's axis [rad]; one row of zeros for a thin beam
    receiver: Receiver
    air: Air


class Echoes(NamedTuple):
    """The values of one echo of each ray. `labels` is left alone unless the beams have some."""

    ranges: Any
    intensities: Any
    labels: Any


def beam_spread(divergence: float) -> Array:
    """Rays that each stand for an equal part of a round beam.

    Cut into upright strips of equal area, or into level ones, the beam has one ray in each strip. So the edge of a post
    or a table takes them one by one. They come in opposite pairs, which keeps the beam centred.
    """
    if not divergence:
        return np.zeros((1, 2), np.float32)
    rows = np.array([*_ROWS_OF_RAYS, *(2 * len(_ROWS_OF_RAYS) - 1 - row for row in _ROWS_OF_RAYS[::-1])])
    edges = np.linspace(-1, 1, 1001)
    areas = 0.5 + (np.arcsin(edges) + edges * np.sqrt(1 - edges**2)) / np.pi
    places = np.interp((np.arange(len(rows)) + 0.5) / len(rows), areas, edges) * divergence / 2
    return np.column_stack([places, places[rows]]).astype(np.float32)


@kernel(**INLINE)
def measure_block(
    scene: Scene,
    beams: Beams,
    optics: BeamOptics,
    frames: Array,
    seed: np.uint64,
    corner: tuple[int, int],
    size: tuple[int, int],
    is_specular: Array,
    first: Echoes,
    second: Echoes,
) -> None:
    """For a block of rings by columns. `first` holds the truth, and is overwritten.

    A wide beam is cast anew, and so is a thin one that met glass or a mirror. Those rays fill packet after packet.
    """
    packet, paths, pulse, rays_a_beam = new_packet(), new_paths(), new_pulse(), len(optics.spread)
    if rays_a_beam == 1 and optics.air.extinction > 0.0:
        for ring in range(corner[0], corner[0] + size[0]):
            for column in range(corner[1], corner[1] + size[1]):
                if not is_specular[ring, column]:
                    distance, ray = first.ranges[ring, column] * 1.0, (ring, column)
                    if math.isfinite(distance):
                        label = first.labels[ray] if len(beams.labels) else 0
                        _hear(pulse, beams, optics.air, ray, distance, first.intensities[ray] * 1.0, label)
                    _finish(pulse, beams, optics, seed, ray, distance < 0.0, first, second)
    ring, column, part, end, is_blocked = corner[0], corner[1], 0, corner[1] + size[1], False
    while column < end:
        lanes = 0
        while lanes < LANES and column < end:
            if rays_a_beam > 1 or is_specular[ring, column]:
                frame, axis = frame_of(frames[column]), row_at(beams.pattern.directions[ring], column)
                direction = turn_to_parent(frame, _turned(axis, optics.spread[part]))
                origin, time = ray_start(beams.pattern, frame, ring, column), beams.pattern.phases[column]
                start_path(packet, paths, lanes, origin, direction, beams.max_range, time)
                paths.ring[lanes], paths.column[lanes], paths.is_last[lanes] = ring, column, part == rays_a_beam - 1
                lanes += 1
            part += 1
            if part == rays_a_beam:
                part, ring = 0, ring + 1
                if ring == corner[0] + size[0]:
                    ring, column = corner[0], column + 1
        if lanes == 0:
            break
        for lane in range(lanes, LANES):
            skip_ray(packet, lane)
        follow_paths(scene, packet, paths, beams)
        for lane in range(lanes):
            ray = paths.ring[lane] + 0, paths.column[lane] + 0
            for echo in range(paths.count[lane]):
                label = beams.labels[paths.geom[lane, echo]] if len(beams.labels) else 0
                intensity = paths.intensity[lane, echo] / np.float32(rays_a_beam)
                _hear(pulse, beams, optics.air, ray, paths.distance[lane, echo] * 1.0, intensity, label)
            is_blocked |= paths.is_blocked[lane] != 0
            if paths.is_last[lane]:
                _finish(pulse, beams, optics, seed, ray, is_blocked, first, second)
                is_blocked = False


@kernel(**INLINE)
def _turned(axis: Vector, angles: Array) -> Vector:
    """To the left and upwards, by small angles. Its length is kept, since ranges count in it."""
    length = norm(axis)
    left = cross((0.0, 0.0, 1.0), axis) if abs(axis[2]) < 0.9999 * length else cross((1.0, 0.0, 0.0), axis)
    left = scale(left, 1.0 / norm(left))
    turned = add(axis, add(scale(left, angles[0] * length), scale(cross(axis, left), angles[1])))
    return scale(turned, length / norm(turned))


@kernel(**INLINE)
def _hear(
    pulse: Any, beams: Beams, air: Air, ray: tuple[int, int], distance: float, intensity: float, label: int
) -> None:
    """Add a surface's echo, which the air has dimmed on its way out and back."""
    clear_share = 1.0
    if air.extinction > 0.0:
        clear_share = math.exp(
            -2.0 * air.extinction * distance * norm(row_at(beams.pattern.directions[ray[0]], ray[1]))
        )
    add_echo(pulse, distance, intensity * clear_share, label, clear_share)


@kernel(**INLINE)
def _finish(
    pulse: Any,
    beams: Beams,
    optics: BeamOptics,
    seed: np.uint64,
    ray: tuple[int, int],
    is_blocked: bool,
    first: Echoes,
    second: Echoes,
) -> None:
    """Add the echoes of the air before the first surface, write what the receiver reports, and empty the pulse."""
    air, has_labels = optics.air, len(beams.labels) > 0
    draw, open_air = 3 * (ray[0] * first.ranges.shape[1] + ray[1]), min(first.ranges[ray] * 1.0, beams.max_range)
    if air.fog_extinction > 0.0:
        distance, intensity = fog_echo(air, uniform(seed, draw))
        if distance < open_air:
            add_echo(pulse, distance, intensity, 0, 1.0)
    if len(air.drop_counts):
        distance, intensity = drop_echo(air, uniform(seed, draw + 1), uniform(seed, draw + 2))
        if distance < open_air:
            add_echo(pulse, distance, intensity, 0, 1.0)
    places = choose_echoes(pulse, optics.receiver)
    _report(pulse, places[0], -math.inf if is_blocked else math.inf, has_labels, ray, first)
    if places[1] != NO_ECHO:
        _report(pulse, places[1], math.inf, has_labels, ray, second)
    pulse.count = 0


@kernel(**INLINE)
def _report(pulse: Any, place: int, absent: float, has_labels: bool, ray: tuple[int, int], echoes: Echoes) -> None:
    if place == NO_ECHO:
        echoes.ranges[ray], echoes.intensities[ray] = absent, 0.0
    else:
        echoes.ranges[ray], echoes.intensities[ray] = pulse.distance[place], pulse.intensity[place]
    if has_labels:
        echoes.labels[ray] = 0 if place == NO_ECHO else pulse.label[place]
