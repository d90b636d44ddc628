"""Whether light reaches a packet's points.

A light buffer answers only where rounding cannot matter, and a ray is traced for the rest. So a picture is the same to
the bit with and without one, and when it is built makes no difference.
"""

import math
from typing import Any

import numpy as np

from sensor_sim.compute.lane_memory import load
from sensor_sim.compute.lanes import (
    Floats,
    Ints,
    Mask,
    Vectors,
    greatest,
    lane,
    lane_bits,
    lowest_bit,
    splat,
    to_ints,
    where,
)
from sensor_sim.compute.spatial import Array, dot, scale, subtract
from sensor_sim.geometry.rays.packet import LANES
from sensor_sim.geometry.rays.scene import MISS, Scene
from sensor_sim.render.light_buffer import CERTAINTY, CUBE_SIDE, NEAREST, SQUARE_SIDE, LightBuffers
from sensor_sim.render.lights import NO_CELL, Lighting
from sensor_sim.render.rays import Rays, cast_rays
from sensor_sim.render.shader import shader, vector_of

_MARGIN, _MARGIN_PER_METRE = 2.5e-5, 2e-6  # half of the least by which a shadow ray starts above its surface
_EDGE_MARGINS = 2.0


@shader
def is_shaded(scene: Scene, lighting: Lighting, index: int, rays: Rays, aims_at_centre: bool) -> Mask:
    """Which of the rays toward one of the lights are blocked."""
    light, is_blocked, is_doubtful = lighting.table[index], splat(False), rays.far > 0.0
    if aims_at_centre and light.first_cell != NO_CELL:
        is_blocked, is_doubtful = _behind_scenery(lighting.buffers, light, rays)
        is_open = (rays.far > 0.0) ^ is_blocked
        if lighting.movers.shape[1] and lane_bits(is_open) and _passes_a_mover(lighting.movers, rays, is_open):
            is_doubtful = is_open
    if lane_bits(is_doubtful):
        rays = Rays(rays.origin, rays.direction, rays.near, where(is_doubtful, rays.far, 0.0), rays.time)
        is_blocked = is_blocked | (is_doubtful & (cast_rays(scene, rays, True).primitive != MISS))
    return is_blocked


@shader
def _behind_scenery(buffers: LightBuffers, light: Any, rays: Rays) -> tuple[Mask, Mask]:
    """The rays that fixed scenery blocks for certain, and those that it may. The lanes are taken a cell at a time."""
    point, is_active = rays.origin, rays.far > 0.0
    margin = _MARGIN + _MARGIN_PER_METRE * (abs(point[0]) + abs(point[1]) + abs(point[2]))
    if light.is_directional:
        cells, depth, edge_margin = _on_square(light, point), dot(point, vector_of(light.direction)), margin
    else:
        cells, depth, edge_margin = _on_cube(rays.direction), rays.far + 2e-3, margin * rays.far
    deepest, edge_margin = greatest(where(is_active, depth + margin, -math.inf)), _EDGE_MARGINS * edge_margin
    is_open, is_pending, is_doubtful = is_active, is_active, splat(False)
    while lane_bits(is_pending):
        cell = lane(cells, lowest_bit(lane_bits(is_pending)))
        is_own, place = is_pending & (cells == cell), np.uint32(light.first_cell + cell)
        for entry in range(buffers.starts[place], buffers.starts[place + np.uint32(1)]):
            row = buffers.lists[np.uint32(entry)]
            blocker = buffers.blockers[np.uint32(row)]
            if row and blocker[NEAREST] > deepest:
                break
            behind = _above(blocker, 0, point)
            if lane_bits(is_open & (behind > -margin)):
                inside = min(_above(blocker, 4, point), _above(blocker, 8, point), _above(blocker, 12, point))
                is_doubtful = is_doubtful | (is_own & (behind > -margin) & (inside >= -edge_margin))
                is_open = is_open ^ (is_open & (behind > margin) & (min(inside, blocker[CERTAINTY]) > edge_margin))
                if not lane_bits(is_open & is_own):
                    break
        is_pending = (is_pending ^ is_own) & is_open
    return is_active ^ is_open, is_doubtful & is_open


@shader
def _above(planes: Array, start: int, point: Vectors) -> Floats:
    return planes[start + 3] + point[0] * planes[start] + point[1] * planes[start + 1] + point[2] * planes[start + 2]


@shader
def _on_square(light: Any, point: Vectors) -> Ints:
    column, row = _above(light.square[0], 0, point), _above(light.square[1], 0, point)
    return _within(row, SQUARE_SIDE) * SQUARE_SIDE + _within(column, SQUARE_SIDE)


@shader
def _on_cube(toward_light: Vectors) -> Ints:
    x, y, z = toward_light
    is_x, is_y = abs(x) >= max(abs(y), abs(z)), abs(y) >= abs(z)
    reach, across, down = where(is_x, (x, y, z), where(is_y, (y, z, x), (z, x, y)))
    face, gain = where(is_x, 0, where(is_y, 2, 4)) + where(reach > 0.0, 1, 0), -0.5 * CUBE_SIDE / abs(reach)
    column, row = _within(across * gain + 0.5 * CUBE_SIDE, CUBE_SIDE), _within(down * gain + 0.5 * CUBE_SIDE, CUBE_SIDE)
    return (face * CUBE_SIDE + row) * CUBE_SIDE + column


@shader
def _within(place: Floats, side: int) -> Ints:
    """0 for NaN, which must not become an index."""
    return min(to_ints(min(max(0.0, place), 1e6)), side - 1)


@shader
def _passes_a_mover(movers: Array, rays: Rays, is_open: Mask) -> bool:
    """Whether a tube around one ray, which holds all the others, meets any ball. The lanes take a ball each."""
    slot = lowest_bit(lane_bits(is_open))
    start, heading, length = _of_lane(rays.origin, slot), _of_lane(rays.direction, slot), lane(rays.far, slot)
    apart = subtract(rays.origin, start)
    width = math.sqrt(greatest(where(is_open, dot(apart, apart), 0.0)))
    for first in range(0, movers.shape[1], LANES):
        centre = subtract((load(movers[0, first:]), load(movers[1, first:]), load(movers[2, first:])), start)
        aside = subtract(centre, scale(heading, min(max(dot(centre, heading), 0.0), length)))
        reach = load(movers[3, first:]) + width
        if lane_bits(dot(aside, aside) < reach * reach):
            return True
    return False


@shader
def _of_lane(vectors: Vectors, slot: int) -> Vectors:
    return splat((lane(vectors[0], slot), lane(vectors[1], slot), lane(vectors[2], slot)))
