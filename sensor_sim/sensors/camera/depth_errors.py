"""The errors of a depth camera: its limits, holes, flying pixels, and noise in disparity or in depth."""

import math
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.gpu import Gpu
from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.keyed_random import derive, uniform
from sensor_sim.compute.spatial import Array
from sensor_sim.plugin import State
from sensor_sim.render.lens import Lens
from sensor_sim.sensors.camera.depth_edges import WIDE_JUMP, mark_jumps, mixed_depth, spread_marks
from sensor_sim.sensors.camera.depth_facing import find_facings, ray_slopes
from sensor_sim.sensors.camera.depth_surfaces import SeenSurfaces
from sensor_sim.sensors.camera.options import DepthOptions
from sensor_sim.sensors.camera.patches import Patches, draw_patches, normal_at, uniform_at
from sensor_sim.sensors.camera.rows import empty, for_rows, task_rows

_BEHIND = 1.00001  # A depth this many times another is not the same surface's, whatever the rounding.
_NO_SURFACES = SeenSurfaces(np.empty((0, 0, 0), np.int32), np.empty(0, np.float32), None)


class _Matcher(NamedTuple):
    focal_baseline: float  # disparity times depth; 0 with no second imager
    disparity_noise: float
    disparity_step: float
    min_range: float
    max_range: float
    least_cosine: float
    depth_noise: Array  # for each column; none if the readout adds it


class _Losses(NamedTuple):
    anywhere: float
    at_edges: float
    on_glass: float
    flying: float
    signal_range: float  # 0 if the light always suffices
    extinction: float
    geoms: Array  # this and the next are those of `SeenSurfaces`
    returns: Array
    reach: int  # how many pixels beyond the two at a jump still have it in their window
    marks: Array  # those of `mark_jumps`; none if edges do nothing
    edges: Array  # room for the same, spread over the rows too
    facings: Array  # those of `find_facings`; none if they do nothing


class _Chances(NamedTuple):
    disparity: Patches
    depth: Patches
    holes: Patches


def add_depth_errors(
    state: State,
    gpu: Gpu | None,
    depth: Any,
    sensor: int,
    lens: Lens,
    options: DepthOptions,
    surfaces: SeenSurfaces | None,
    extinction: float,
    period: float,
) -> None:
    least_cosine = math.cos(math.radians(options.max_incidence_deg)) if options.max_incidence_deg < 90 else 0.0
    disparity = lens.fx * options.baseline, options.disparity_noise, options.disparity_step
    noise = np.zeros(lens.width if options.has_smooth_noise else 0)
    if options.has_smooth_noise:
        noise += np.add(options.noise, np.divide(options.noise_density, math.sqrt(period)))
    matcher = _Matcher(*disparity, options.min_range, options.max_range or math.inf, least_cosine, noise)

    geoms, returns, past_glass = surfaces or _NO_SURFACES
    exact = depth[:, sensor] + 0 if past_glass is None else past_glass  # not in place, since a row reads its neighbours
    reach, has_edges = int(options.noise_window - 1) // 2, bool(options.edge_holes or options.flying_pixels)
    marks, edges = (empty(gpu, (len(exact) * has_edges, 1, *lens.shape), np.uint8) for _ in range(2))
    if has_edges:
        for_rows(state, gpu, mark_jumps, marks, edges, exact, reach, matcher.focal_baseline)
    facings = empty(gpu, (len(exact) * bool(least_cosine or options.signal_range), 1, *lens.shape), np.float32)
    if len(facings):
        for_rows(state, gpu, find_facings, facings, exact, ray_slopes(lens))
    shares = options.hole_probability, options.edge_holes, options.glass_holes, options.flying_pixels
    losses = _Losses(*shares, options.signal_range or 0.0, extinction, geoms, returns, reach, marks, edges, facings)

    def patches(purpose: str, is_used: object) -> Patches:
        return draw_patches(state, gpu, purpose, sensor, lens.shape, options.noise_window if is_used else 1)

    chances = _Chances(
        patches("disparity", options.disparity_noise),
        patches("smooth depth noise", options.has_smooth_noise),
        patches("holes", has_edges or options.hole_probability or surfaces),
    )
    for_rows(state, gpu, _match, depth, sensor, exact, lens.rays, matcher, losses, chances)


@kernel(_nrt=False)
def _match(
    task: int,
    rows_a_task: int,
    depth: Array,
    sensor: int,
    exact: Array,
    rays: Array,
    matcher: _Matcher,
    losses: _Losses,
    chances: _Chances,
) -> None:
    """Go leftward along each row, keeping the leftmost column of the second image that something has covered."""
    width, has_edges = depth.shape[3], len(losses.marks) > 0
    for index in range(*task_rows(task, rows_a_task, depth)):
        env, row = divmod(index, depth.shape[2])
        covered, image, measured = math.inf, exact[env], depth[env, sensor, row]
        if has_edges:
            spread_marks(losses.marks[env, 0], row, losses.reach, losses.edges[env, 0, row])
        for column in range(width - 1, -1, -1):
            z, front = image[row, column] * 1.0, measured[column] * 1.0
            kept = 1.0 - losses.on_glass if z > _BEHIND * front else 1.0
            if not 0.0 < z < math.inf:
                is_lost = kept < 1.0 and uniform_at(chances.holes, env, row, column) >= kept
                measured[column] = math.nan if is_lost else z
                continue
            disparity = matcher.focal_baseline / z
            is_hidden = not -0.5 <= column - disparity < covered
            covered = min(covered, column - disparity)
            facing = losses.facings[env, 0, row, column] * 1.0 if len(losses.facings) else 1.0
            if z < matcher.min_range:
                z = -math.inf
            elif z > matcher.max_range:
                z = math.inf
            elif is_hidden or facing < matcher.least_cosine:
                z = math.nan
            else:
                mark = losses.edges[env, 0, row, column] if has_edges else 0
                kept *= (1.0 - losses.anywhere) * (1.0 - losses.at_edges if mark & WIDE_JUMP else 1.0)
                if len(losses.geoms):
                    returned = losses.returns[losses.geoms[env, row, column]] * (facing if facing >= 0.0 else 1.0)
                    kept *= _lit_share(losses, returned, z, rays[row, column, 2])
                chance = uniform_at(chances.holes, env, row, column) if kept < 1.0 or mark != 0 else 0.0
                if mark != 0 and chance < kept * losses.flying:
                    place = uniform(derive(chances.holes.seeds[env], 0), row * width + column)
                    z = mixed_depth(image, row, column, losses.reach + 1, place)
                z = _with_noise(z, matcher, chances, env, row, column) if chance < kept or kept == 1.0 else math.nan
            measured[column] = z


@kernel(**INLINE)
def _lit_share(losses: _Losses, returned: float, z: float, cosine: float) -> float:
    """The share of pixels that get enough light back, by Lambert's law and the inverse square of the distance.

    `cosine` is that of the ray's angle from the axis.
    """
    if losses.signal_range == 0.0:
        return 1.0 if returned > 0.0 else 0.0
    signal = returned * (losses.signal_range * cosine) ** 2
    if losses.extinction > 0.0:
        signal *= math.exp(-2.0 * losses.extinction * z / cosine)
    return 1.0 if signal >= z * z else 1.0 - (1.0 - signal / (z * z)) ** 2


@kernel(**INLINE)
def _with_noise(z: float, matcher: _Matcher, chances: _Chances, env: int, row: int, column: int) -> float:
    if matcher.focal_baseline > 0.0:
        disparity = matcher.focal_baseline / z + matcher.disparity_noise * normal_at(
            chances.disparity, env, row, column
        )
        if matcher.disparity_step > 0.0:
            disparity = matcher.disparity_step * math.floor(disparity / matcher.disparity_step + 0.5)
        z = matcher.focal_baseline / disparity if disparity > 0.0 else math.inf
    if len(matcher.depth_noise):
        z += matcher.depth_noise[column] * normal_at(chances.depth, env, row, column)
    return z
