"""The errors that are a camera's own: photon noise, and those of depth by stereo matching."""

import math
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.gpu import Gpu
from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.keyed_random import normal
from sensor_sim.compute.spatial import Array, Vector, cross, dot, norm, scale, subtract
from sensor_sim.plugin import State
from sensor_sim.render.lens import Lens
from sensor_sim.sensors.camera.options import DepthOptions
from sensor_sim.sensors.camera.rows import for_rows, task_rows


def add_shot_noise(state: State, gpu: Gpu | None, color: Any, sensor: int, at_white: float) -> None:
    rows = color.reshape(*color.shape[:3], -1)
    for_rows(state, gpu, _add_shot_noise, rows, sensor, at_white / math.sqrt(255), state.random.seeds("shot noise"))


@kernel(_nrt=False)
def _add_shot_noise(task: int, rows_a_task: int, color: Array, sensor: int, gain: float, seeds: Array) -> None:
    for index in range(*task_rows(task, rows_a_task, color)):
        env, row = divmod(index, color.shape[2])
        levels, seed = color[env, sensor, row], seeds[env, sensor]
        for place in range(len(levels)):
            level = levels[place] + gain * math.sqrt(levels[place] * 1.0) * normal(seed, row * len(levels) + place)
            levels[place] = int(min(max(level + 0.5, 0.0), 255.0))


class _Matcher(NamedTuple):
    focal_baseline: float  # disparity times depth; 0 with no second imager
    disparity_noise: float
    disparity_step: float
    min_range: float
    max_range: float
    least_cosine: float


def add_stereo_errors(
    state: State, gpu: Gpu | None, depth: Any, sensor: int, lens: Lens, options: DepthOptions
) -> None:
    least_cosine = math.cos(math.radians(options.max_incidence_deg)) if options.max_incidence_deg < 90 else 0.0
    disparity = lens.fx * options.baseline, options.disparity_noise, options.disparity_step
    matcher = _Matcher(*disparity, options.min_range, options.max_range or math.inf, least_cosine)
    exact = depth[:, sensor] + 0  # a copy, since a row reads its neighbours
    for_rows(state, gpu, _match, depth, sensor, exact, lens.rays, matcher, state.random.seeds("disparity"))


@kernel(_nrt=False)
def _match(
    task: int, rows_a_task: int, depth: Array, sensor: int, exact: Array, rays: Array, matcher: _Matcher, seeds: Array
) -> None:
    """Go leftward along each row, keeping the leftmost column of the second image that something has covered."""
    width = depth.shape[3]
    for index in range(*task_rows(task, rows_a_task, depth)):
        env, row = divmod(index, depth.shape[2])
        covered = math.inf
        for column in range(width - 1, -1, -1):
            z = exact[env, row, column] * 1.0
            if not 0.0 < z < math.inf:
                continue
            disparity = matcher.focal_baseline / z
            is_hidden = not -0.5 <= column - disparity < covered
            covered = min(covered, column - disparity)
            if z < matcher.min_range:
                z = -math.inf
            elif z > matcher.max_range:
                z = math.inf
            elif is_hidden or (
                matcher.least_cosine > 0.0 and _facing(exact[env], rays, row, column) < matcher.least_cosine
            ):
                z = math.nan
            elif disparity > 0.0:
                disparity += matcher.disparity_noise * normal(seeds[env, sensor], row * width + column)
                if matcher.disparity_step > 0.0:
                    disparity = matcher.disparity_step * math.floor(disparity / matcher.disparity_step + 0.5)
                z = matcher.focal_baseline / disparity if disparity > 0.0 else math.inf
            depth[env, sensor, row, column] = z


@kernel(**INLINE)
def _facing(depth: Array, rays: Array, row: int, column: int) -> float:
    """The cosine between a pixel's ray and the normal of the surface that it shares with its neighbours."""
    point = _point(depth, rays, row, column)
    area = cross(_tangent(depth, rays, row, column, 0, 1), _tangent(depth, rays, row, column, 1, 0))
    return abs(dot(area, point)) / (norm(area) * norm(point))


@kernel(**INLINE)
def _tangent(depth: Array, rays: Array, row: int, column: int, down: int, right: int) -> Vector:
    """Toward the neighbour that is nearer in depth, since the other may lie beyond an edge."""
    z, step = depth[row, column], 1
    if row + down >= depth.shape[0] or column + right >= depth.shape[1]:
        step = -1
    elif row >= down and column >= right:
        step = 1 if abs(depth[row + down, column + right] - z) < abs(depth[row - down, column - right] - z) else -1
    return subtract(_point(depth, rays, row + step * down, column + step * right), _point(depth, rays, row, column))


@kernel(**INLINE)
def _point(depth: Array, rays: Array, row: int, column: int) -> Vector:
    ray = rays[row, column]
    return scale((ray[0], ray[1], ray[2]), np.float64(depth[row, column]) / ray[2])
