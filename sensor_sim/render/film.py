"""The camera's end of the kernels: from pixels to rays, and from what the rays found to images."""

import math
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.lane_memory import RUN, gather, scatter
from sensor_sim.compute.lanes import Floats, Ints, Mask, Vectors, lane, lane_bits, splat, to_floats, to_ints, where
from sensor_sim.compute.spatial import Array, add, dot, scale, subtract
from sensor_sim.geometry.affine import turn_to_local, turn_to_parent
from sensor_sim.geometry.rays.scene import BLOCK_BITS, GEOM, MISS, Scene, geom_of
from sensor_sim.render.lens import SPREAD
from sensor_sim.render.rays import Hits, Rays, frames_at
from sensor_sim.render.shader import shader, unit

LUMA = (0.299, 0.587, 0.114)  # the weights with which OpenCV and cv_bridge make grey
LATER = 2  # the column of a table of samples that follows their offsets to the right and down
TILE = RUN  # pixels along each side of a packet


class CameraView(NamedTuple):
    """A camera over the span of one frame. Times run from 0 to 1 across the knots, as the scene's do."""

    width: int
    height: int
    pinhole: tuple[float, float, float, float]  # 1 / fx, 1 / fy, cx and cy
    rays: Array  # `Lens.rays`, as (pixels, 4); none for a pinhole
    frames: Array  # (knots, 4, 3) float32: the optical frame's axes and origin
    first_row_time: float
    row_time: float
    near: float
    far: float
    clips_by_range: bool  # and not by depth, which means nothing at a fisheye's rim
    seed: Any


class Film(NamedTuple):
    """What to fill, each with a row for every pixel, or with none if it is not wanted."""

    color: Array  # (pixels, 3 or 1) uint8
    depth: Array  # (pixels, 1) float32
    segmentation: Array  # (pixels, 1) int32
    normals: Array  # (pixels, 3) float32
    chosen: Array  # (pixels,) int32: which to draw; with no rows, all
    labels: Array  # the id of each geom
    is_bgr: bool
    normals_in_world: bool  # and not in the optical frame


class Pixels(NamedTuple):
    column: Ints
    row: Ints
    number: Ints  # row by row
    is_inside: Mask


@shader
def count_tiles(side: int) -> int:
    return (side + TILE - 1) // TILE


@shader
def pixels_of(view: CameraView, tile_column: int, tile_row: int, slot: Ints) -> Pixels:
    """Where a tile overhangs the image, it repeats the edge."""
    column, row = tile_column * TILE + (slot & 3), tile_row * TILE + (slot >> 2)
    is_inside, column, row = (
        (column < view.width) & (row < view.height),
        min(column, view.width - 1),
        min(row, view.height - 1),
    )
    return Pixels(column, row, row * view.width + column, is_inside)


@shader
def lens_rays(view: CameraView, pixels: Pixels, right: Floats, down: Floats) -> tuple[Vectors, Floats]:
    """The optical directions through points off the pixels' centres, and the angles that the pixels span, or 0."""
    if not len(view.rays):
        per_column, per_row, cx, cy = view.pinhole
        x, y = (to_floats(pixels.column) + right - cx) * per_column, (to_floats(pixels.row) + down - cy) * per_row
        z = 1.0 / math.sqrt(x * x + y * y + 1.0)
        return (x * z, y * z, z), z * per_column
    centre, spread = _lens_ray(view.rays, pixels.number)
    direction = centre
    for is_down in range(2 if lane_bits((right != 0.0) | (down != 0.0)) else 0):
        place, side, stride = (pixels.row, view.height, view.width) if is_down else (pixels.column, view.width, 1)
        step = min(place + 1, side - 1) - place
        step = where(step > 0, step, max(place - 1, 0) - place)
        neighbour, its_spread = _lens_ray(view.rays, pixels.number + step * stride)
        share = where(its_spread > 0.0, (down if is_down else right) * to_floats(step), 0.0)
        direction = add(direction, scale(subtract(neighbour, centre), share))
    return unit(direction), spread


@shader
def _lens_ray(rays: Array, pixel: Ints) -> tuple[Vectors, Floats]:
    return (gather(rays, (pixel, 0)), gather(rays, (pixel, 1)), gather(rays, (pixel, 2))), gather(rays, (pixel, SPREAD))


@shader
def aim(view: CameraView, pixels: Pixels, optical: Vectors, is_active: Mask, time_offset: float) -> Rays:
    """In the world, each at its row's time plus `time_offset`."""
    time = min(max(to_floats(pixels.row) * view.row_time + (view.first_row_time + time_offset), 0.0), 1.0)
    frame = frames_at(view.frames, len(view.frames), time)
    slant = splat(1.0) if view.clips_by_range else 1.0 / max(optical[2], 1e-6)
    far = where(is_active, view.far * slant, 0.0)
    return Rays(frame[3], turn_to_parent(frame, optical), view.near * slant, far, time)


@shader
def chosen_pixels(chosen: Array, pixels: Pixels) -> Mask:
    """Those that are drawn, by `Film.chosen`."""
    return pixels.is_inside & (gather(chosen, (pixels.number,)) != 0) if len(chosen) else pixels.is_inside


@shader
def sample_rays(view: CameraView, pixels: Pixels, is_chosen: Mask, sample: Array) -> tuple[Rays, Floats, Floats]:
    """The rays of one sample, the cosines of their angles from the optical axis, and the angles that they span."""
    optical, spread = lens_rays(view, pixels, splat(sample[0]), splat(sample[1]))
    return aim(view, pixels, optical, is_chosen & (spread > 0.0), sample[LATER]), optical[2], spread


@shader
def store_depths(depth: Array, pixels: Pixels, hits: Hits, cosine: Floats, is_too_near: Mask) -> None:
    z = where(hits.primitive == MISS, math.inf, where(is_too_near, -math.inf, hits.distance * cosine))
    scatter(depth, pixels.number, pixels.is_inside, (where(cosine > 0.0, z, math.nan),))


@shader
def store_labels(film: Film, pixels: Pixels, scene: Scene, hits: Hits) -> None:
    labels, first = splat(0), lane(hits.primitive, 0)
    if first != MISS and not lane_bits(hits.primitive != first):  # Most packets lie on one primitive.
        labels = splat(film.labels[np.uint32(geom_of(scene, first))])
    elif lane_bits(hits.primitive != MISS):
        beyond = hits.primitive - len(scene.primitives)  # as in `geom_of`
        geoms = gather(scene.primitives, (to_ints(where(beyond < 0, max(hits.primitive, 0), 0)), GEOM))
        if lane_bits(beyond >= 0):
            geoms = where(beyond < 0, geoms, gather(scene.copy_geoms, (max(beyond, 0) >> BLOCK_BITS,)))
        labels = gather(film.labels, (max(geoms, 0),))
    scatter(film.segmentation, pixels.number, pixels.is_inside, (where(hits.primitive == MISS, 0, labels),))


@shader
def store_normals(film: Film, pixels: Pixels, frames: Array, time: Floats, hits: Hits, normal: Vectors) -> None:
    if not film.normals_in_world:
        normal = unit(turn_to_local(frames_at(frames, len(frames), time), normal))
    normal = where(hits.primitive == MISS, (math.nan, math.nan, math.nan), normal)
    scatter(film.normals, pixels.number, pixels.is_inside, normal)


@shader
def store_colors(film: Film, pixels: Pixels, is_chosen: Mask, color: Vectors) -> None:
    """1 is white."""
    red, green, blue = _level(color[0]), _level(color[1]), _level(color[2])
    if film.color.shape[1] == 1:
        scatter(film.color, pixels.number, is_chosen, (to_ints(dot((red, green, blue), LUMA)),))
    else:
        first, last = (blue, red) if film.is_bgr else (red, blue)
        scatter(film.color, pixels.number, is_chosen, (to_ints(first), to_ints(green), to_ints(last)))


@shader
def _level(brightness: Floats) -> Floats:
    """With the half that makes truncation round; 0 for NaN."""
    return min(max(0.0, brightness), 1.0) * 255.0 + 0.5
