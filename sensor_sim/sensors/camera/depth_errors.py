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
from sensor_sim.sensors.camera.patches import Patches, draw_patches, fill_normals, fill_uniforms
from sensor_sim.sensors.camera.rows import empty, for_rows, task_rooms, task_rows

_BEHIND = np.float32(1.00001)  # A depth this many times another is not the same surface's, whatever the rounding.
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
    facings: Array  # those of `find_facings`; none if they do nothing


class _Room(NamedTuple):
    """Each task's own rows to work in."""

    kept: Array  # the chance that a pixel is measured
    draws: Array
    edges: Array  # the marks, spread over the rows too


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
    room = _Room(*(task_rooms(gpu, depth, (lens.width,), dtype) for dtype in (np.float32, np.float32, np.uint8)))
    marks = empty(gpu, (len(exact) * has_edges, 1, *lens.shape), np.uint8)
    if has_edges:
        for_rows(state, gpu, mark_jumps, marks, room.edges, exact, reach, matcher.focal_baseline)
    facings = empty(gpu, (len(exact) * bool(least_cosine or options.signal_range), 1, *lens.shape), np.float32)
    if len(facings):
        for_rows(state, gpu, find_facings, facings, exact, ray_slopes(lens))
    shares = options.hole_probability, options.edge_holes, options.glass_holes, options.flying_pixels
    light = options.signal_range or 0.0, extinction, geoms, returns
    losses = _Losses(*shares, *light, reach, marks, facings)

    def patches(purpose: str, is_used: object) -> Patches:
        return draw_patches(state, gpu, purpose, sensor, lens.shape, options.noise_window if is_used else 1)

    chances = _Chances(
        patches("disparity", options.disparity_noise),
        patches("smooth depth noise", options.has_smooth_noise),
        patches("holes", has_edges or options.hole_probability or surfaces),
    )
    for_rows(state, gpu, _match, depth, sensor, exact, lens.rays, matcher, losses, chances, room)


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
    room: _Room,
) -> None:
    """Each row takes several short loops, since most of them then vectorise."""
    kept, draws, edges = room.kept[task], room.draws[task], room.edges[task]
    for index in range(*task_rows(task, rows_a_task, depth)):
        env, row = divmod(index, depth.shape[2])
        true, measured = exact[env, row], depth[env, sensor, row]
        _find_returns(losses, env, row, true, rays[row], kept)
        if len(losses.marks):
            spread_marks(losses.marks[env, 0], row, losses.reach, edges)
            for column in range(len(kept)):
                kept[column] *= np.float32(1.0 - losses.at_edges if edges[column] & WIDE_JUMP else 1.0)
        if len(losses.facings):
            facings = losses.facings[env, 0, row]
            for column in range(len(kept)):
                kept[column] = 0.0 if facings[column] < matcher.least_cosine else kept[column]
        if matcher.focal_baseline > 0.0:
            _lose_hidden(true, matcher.focal_baseline, draws, kept)
        if _is_left_to_chance(losses, true, kept, measured):
            fill_uniforms(chances.holes, env, row, draws)
        else:
            draws[:] = 0.0
        _lose_and_limit(matcher, losses, true, kept, draws, measured)
        if losses.flying > 0.0:
            for column in range(len(kept)):
                if edges[column] and draws[column] < kept[column] * losses.flying and _is_valid(measured[column]):
                    place = uniform(derive(chances.holes.seeds[env], 0), row * len(kept) + column)
                    measured[column] = mixed_depth(exact[env], row, column, losses.reach + 1, place)
        _add_noise(matcher, chances, env, row, draws, measured)


@kernel(**INLINE)
def _is_valid(z: float) -> bool:
    return (z > 0.0) & (z < math.inf)


@kernel(**INLINE)
def _find_returns(losses: _Losses, env: int, row: int, true: Array, rays: Array, out: Array) -> None:
    """The share of pixels that get enough light back, by Lambert's law and the inverse square of the distance."""
    for column in range(len(out)):
        out[column] = losses.returns[np.uint32(losses.geoms[env, row, column])] if len(losses.geoms) else 1.0
    if losses.signal_range == 0.0:
        for column in range(len(out)):
            out[column] = 1.0 if out[column] > 0.0 else 0.0
        return
    if losses.extinction > 0.0:
        for column in range(len(out)):
            out[column] *= math.exp(np.float32(-2.0 * losses.extinction) * true[column] / rays[column, 2])
    facings, one = losses.facings[env, 0, row], np.float32(1.0)
    for column in range(len(out)):
        nearness = np.float32(losses.signal_range) * rays[column, 2] / true[column]
        signal = out[column] * (facings[column] if facings[column] >= 0.0 else one) * nearness * nearness
        out[column] = one if signal >= one else signal * (one + one - signal)


@kernel(**INLINE)
def _lose_hidden(true: Array, focal_baseline: float, places: Array, kept: Array) -> None:
    """Go leftward along the row, keeping the leftmost column of the second image that something has covered."""
    for column in range(len(true)):
        places[column] = column - focal_baseline / true[column] if _is_valid(true[column]) else math.inf
    covered = np.float32(math.inf)
    for step in range(len(true)):
        index = np.uint64(len(true) - 1 - step)
        place = places[index]
        kept[index] = kept[index] if (place >= -0.5) & (place < covered) else np.float32(0.0)
        covered = place if place < covered else covered


@kernel(**INLINE)
def _is_left_to_chance(losses: _Losses, true: Array, kept: Array, measured: Array) -> bool:
    """Whether a row needs its draws, which cost more than all the rest. Most rows in a world with glass show none."""
    is_open = losses.anywhere > 0.0 or losses.flying > 0.0
    for column in range(len(kept)):
        is_open |= ((kept[column] > 0.0) & (kept[column] < 1.0)) | _is_behind(true[column], measured[column])
    return is_open


@kernel(**INLINE)
def _is_behind(z: float, first_z: float) -> bool:
    return bool(z > _BEHIND * first_z)


@kernel(**INLINE)
def _lose_and_limit(
    matcher: _Matcher, losses: _Losses, true: Array, kept: Array, draws: Array, measured: Array
) -> None:
    """`measured` has the depth of the first surface, which is less than the `true` one where that is behind glass."""
    for column in range(len(true)):
        z, is_valid = true[column], _is_valid(true[column])
        share = kept[column] * np.float32(1.0 - losses.anywhere) if is_valid else np.float32(1.0)
        share *= np.float32(1.0 - losses.on_glass if _is_behind(z, measured[column]) else 1.0)
        value = z if draws[column] < share else np.float32(math.nan)
        value = np.float32(math.inf) if is_valid & (z > matcher.max_range) else value
        kept[column], measured[column] = share, np.float32(-math.inf) if is_valid & (z < matcher.min_range) else value


@kernel(**INLINE)
def _add_noise(matcher: _Matcher, chances: _Chances, env: int, row: int, draws: Array, measured: Array) -> None:
    if matcher.focal_baseline > 0.0:
        fill_normals(chances.disparity, env, row, draws)
        step = matcher.disparity_step
        for column in range(len(measured)):
            z = measured[column]
            disparity = matcher.focal_baseline / (z if _is_valid(z) else 1.0) + matcher.disparity_noise * draws[column]
            if step > 0.0:
                disparity = step * math.floor(disparity / step + 0.5)
            noisy = matcher.focal_baseline / disparity if disparity > 0.0 else math.inf
            measured[column] = noisy if _is_valid(z) else z
    if len(matcher.depth_noise):
        fill_normals(chances.depth, env, row, draws)
        for column in range(len(measured)):
            measured[column] += matcher.depth_noise[column] * draws[column]
