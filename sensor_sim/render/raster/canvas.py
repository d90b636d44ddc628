"""A block of 4 by 4 tiles while it is drawn: its rays, in a frame of its own, and the nearest hits so far.

The block's z axis is the mean of its rays, and each ray is `offset + depth * (slope x, slope y, 1)`. That holds for any
lens, and the offsets are how far the camera moves while a rolling shutter reads the block's rows.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.kernel import stack_allocator
from sensor_sim.compute.lane_memory import load, row_ranges, save, save_where
from sensor_sim.compute.lanes import LANES, Floats, Mask, Vectors, greatest, lane_bits, lane_numbers, splat, where
from sensor_sim.compute.spatial import Array, add, cross, dot, norm, scale, subtract
from sensor_sim.geometry.affine import Frame, frame_of, turn_to_local
from sensor_sim.geometry.rays.scene import MISS, RAY_START, Scene
from sensor_sim.render.film import CameraView, Pixels, chosen_pixels, pixels_of, sample_rays
from sensor_sim.render.rays import Hits, Rays, cast_rays, load_vectors, save_vectors
from sensor_sim.render.shader import shader

BLOCK = 4  # tiles along each side, so that a block has a tile for each lane
TIE = np.float32(4e-6)  # of a depth. Of surfaces so close together the later is seen, and not a speckle of both.
_LEAST_COSINE = 0.5  # between a ray and its block's axis; wider blocks are left to the engine
_SLOPE_MARGIN = 1e-5  # for rounding

_EACH_PIXEL = {"origin": 3, "direction": 3, "offset": 3, "slope": 2}
new_canvas = stack_allocator(
    np.dtype(
        [
            *((name, "f4", (LANES, count, LANES)) for name, count in _EACH_PIXEL.items()),
            *((name, "f4", (LANES, LANES)) for name in ("time", "stretch", "depth", "u", "v")),
            ("primitive", "i4", (LANES, LANES)),
            # The rest have a lane for each tile.
            ("middle", "f4", (2, LANES)),  # of its slopes
            ("spread", "f4", (2, LANES)),  # half their range
            ("radius", "f4", LANES),  # the length of that
            ("farthest", "f4", LANES),  # the depth beyond which nothing need be drawn
            ("unknown_from", "f4", LANES),  # the depth from which there may be something that was not drawn
        ]
    )
)


class Block(NamedTuple):
    frame: Frame  # in the world
    spread: tuple[float, float]  # the greatest slopes, to either side
    drift: float  # m: twice the greatest offset, which is more than it moves a ray
    is_narrow: bool


@shader
def tile_pixels(view: CameraView, column: int, row: int, tile: int) -> Pixels:
    """Of one of the tiles of the block in a column and row of blocks."""
    return pixels_of(view, column * BLOCK + (tile & 3), row * BLOCK + (tile >> 2), lane_numbers())


@shader
def start_block(canvas: Any, view: CameraView, chosen: Array, column: int, row: int, sample: Array) -> Block:
    """Aim the rays, and clear the hits."""
    total = splat((0.0, 0.0, 0.0))
    for tile in range(np.uint32(LANES)):
        pixels = tile_pixels(view, column, row, tile)
        rays, _, _ = sample_rays(view, pixels, chosen_pixels(chosen, pixels), sample)
        save_vectors(canvas.origin[tile], rays.origin)
        save_vectors(canvas.direction[tile], rays.direction)
        save(canvas.time[tile], rays.time)
        save(canvas.depth[tile], rays.far)
        total = add(total, rays.direction)
    centre = canvas.origin[LANES // 2]
    origin = centre[0, 0] * 1.0, centre[1, 0] * 1.0, centre[2, 0] * 1.0
    frame = _frame_along(_middle_of(total), origin, frame_of(view.frames[0]))
    axes, drift, is_wide = splat(frame), splat(0.0), splat(False)
    for tile in range(np.uint32(LANES)):
        (x, y, z), far = turn_to_local(axes, load_vectors(canvas.direction[tile])), load(canvas.depth[tile])
        is_wide = is_wide | ((far > 0.0) & (z < _LEAST_COSINE))
        z = max(z, _LEAST_COSINE)
        stretch, offset = 1.0 / z, turn_to_local(axes, subtract(load_vectors(canvas.origin[tile]), axes[3]))
        save(canvas.slope[tile, 0], x * stretch)
        save(canvas.slope[tile, 1], y * stretch)
        save(canvas.stretch[tile], stretch)
        save(canvas.depth[tile], far * z)
        save(canvas.primitive[tile], splat(MISS))
        save_vectors(canvas.offset[tile], offset)
        drift = max(drift, taxicab(offset))
    spread = _bound_slopes(canvas, 0), _bound_slopes(canvas, 1)
    across, down = load(canvas.spread[0]), load(canvas.spread[1])
    save(canvas.radius, math.sqrt(across * across + down * down))
    save(canvas.unknown_from, splat(math.inf))
    return Block(frame, spread, greatest(2.0 * drift), not lane_bits(is_wide))


@shader
def _middle_of(vectors: Vectors) -> tuple[float, float, float]:
    x, y, z = vectors
    return (greatest(x) - greatest(-x)) * 1.0, (greatest(y) - greatest(-y)) * 1.0, (greatest(z) - greatest(-z)) * 1.0


@shader
def _frame_along(z: Any, origin: Any, camera: Frame) -> Frame:
    """Its x axis runs along the rows, so that the slopes fill their bounds."""
    z = scale(z, 1.0 / norm(z)) if norm(z) > 0.0 else camera[2]
    x = cross(camera[1] if abs(dot(camera[1], z)) < 0.99 else camera[2], z)
    x = scale(x, 1.0 / norm(x))
    return x, cross(z, x), z, origin


@shader
def _bound_slopes(canvas: Any, axis: int) -> float:
    least, most = row_ranges(canvas.slope[:, axis])
    save(canvas.middle[axis], 0.5 * (most + least))
    save(canvas.spread[axis], 0.5 * (most - least) + _SLOPE_MARGIN)
    return greatest(max(most, -least) + _SLOPE_MARGIN)


@shader
def taxicab(vector: Vectors) -> Floats:
    return abs(vector[0]) + abs(vector[1]) + abs(vector[2])


@shader
def find_farthest(canvas: Any) -> float:
    """Bring `farthest` up to date after drawing, and return that of the whole block."""
    farthest = min(row_ranges(canvas.depth)[1] * (1.0 + TIE), load(canvas.unknown_from))
    save(canvas.farthest, farthest)
    return greatest(farthest)


@shader
def keep_nearer(canvas: Any, tile: int, is_inside: Mask, depth: Floats, primitive: int, u: Floats, v: Floats) -> None:
    limit = load(canvas.depth[tile]) * where(load(canvas.primitive[tile]) < primitive, 1.0 + TIE, 1.0 - TIE)
    is_nearer = is_inside & (depth > RAY_START) & (depth < limit)
    save_where(canvas.depth[tile], is_nearer, depth)
    save_where(canvas.primitive[tile], is_nearer, primitive)
    save_where(canvas.u[tile], is_nearer, u)
    save_where(canvas.v[tile], is_nearer, v)


@shader
def finish_tile(canvas: Any, tile: int, scene: Scene) -> Hits:
    """Its hits, after the engine has looked in front of those that may hide behind something not drawn."""
    depth = load(canvas.depth[tile])
    distance, is_open = depth * load(canvas.stretch[tile]), depth > canvas.unknown_from[tile]
    hits = Hits(distance, load(canvas.primitive[tile]), load(canvas.u[tile]), load(canvas.v[tile]))
    if lane_bits(is_open):
        origin, direction = load_vectors(canvas.origin[tile]), load_vectors(canvas.direction[tile])
        far = where(is_open, distance * (1.0 - TIE), 0.0)
        found = cast_rays(scene, Rays(origin, direction, splat(RAY_START), far, load(canvas.time[tile])), False)
        hits = where(found.primitive != MISS, found, hits)
    return Hits(where(hits.primitive == MISS, 0.0, hits.distance), hits.primitive, hits.u, hits.v)
