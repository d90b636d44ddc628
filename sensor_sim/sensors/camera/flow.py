"""Optical flow: where the point that each pixel shows will be imaged in the next frame."""

import math
from typing import NamedTuple

import numpy as np

from sensor_sim.compute.kernel import INLINE, INNER, kernel
from sensor_sim.compute.spatial import (
    ORIENTATION,
    POSITION,
    Array,
    Vector,
    add,
    multiply,
    quaternion_at,
    rotate,
    scale,
    store,
    subtract,
    vector_at,
)
from sensor_sim.plugin import Blueprint, State
from sensor_sim.plugin.kernels import Frame, frame_of, row_at, turn_to_local, turn_to_parent
from sensor_sim.render.lens import Lens, Projection, project
from sensor_sim.render.runs import run_end

_ROWS_A_TASK = 120


class _FlowRecipe(NamedTuple):
    rays: Array  # none for a pinhole
    projection: Projection
    carriers: Array  # for each value in the image of geoms, its row of `motions`, or -1 where there is no flow


class FlowFinder:
    def __init__(self, blueprint: Blueprint, lens: Lens) -> None:
        self._bodies, rows = np.unique(blueprint.bodies.carrier[blueprint.geoms.body], return_inverse=True)
        carriers = np.concatenate([[-1], rows, np.full(len(blueprint.flexes), -1)])
        rays = np.empty((0, 0, 4), np.float32) if lens.is_pinhole else lens.rays
        self._recipe = _FlowRecipe(rays, lens.projection, carriers)

    def fill(self, state: State, geoms: Array, depth: Array, frames: Array, bodies: Array, flow: Array) -> None:
        """Each has a leading environment axis. `frames` and `bodies` have two knots: this frame's and the next's."""
        motions = np.empty((len(flow), len(self._bodies), 4, 3))
        _find_motions(frames, bodies, self._bodies, motions)
        bands = -(-flow.shape[1] // _ROWS_A_TASK)

        def fill(task: int) -> None:
            env, band = divmod(task, bands)
            rows = flow[env].reshape(flow.shape[1], -1)
            _fill_flow(self._recipe, motions[env], geoms[env], depth[env], band * _ROWS_A_TASK, rows)

        state.parallel(fill, len(flow) * bands)


@kernel(_nrt=False)
def _find_motions(frames: Array, bodies: Array, carriers: Array, motions: Array) -> None:
    """Where this optical frame would be in the next one, if it were fixed to each of the carriers."""
    for env in range(len(frames)):
        now, later = frame_of(frames[env, 0]), frame_of(frames[env, 1])
        for row in range(len(carriers)):
            start, end = bodies[env, 0, carriers[row]], bodies[env, 1, carriers[row]]
            x, y, z, w = quaternion_at(start, ORIENTATION)
            turn = multiply(quaternion_at(end, ORIENTATION), (-x, -y, -z, w))
            for axis in range(3):
                store(motions[env, row, axis], 0, turn_to_local(later, rotate(turn, now[axis])))
            origin = add(vector_at(end, POSITION), rotate(turn, subtract(now[3], vector_at(start, POSITION))))
            store(motions[env, row, 3], 0, turn_to_local(later, subtract(origin, later[3])))


@kernel(_nrt=False)
def _fill_flow(recipe: _FlowRecipe, motions: Array, geoms: Array, depth: Array, first: int, flow: Array) -> None:
    """`motions` take the points of each carrier from this optical frame to the next. `flow` is (height, 2 * width)."""
    height, width = depth.shape
    for row in range(first, min(first + _ROWS_A_TASK, height)):
        seen, end = geoms[row], 0
        while end < width:  # A run of pixels that move as one is worked out many at a time.
            start, carrier = end, recipe.carriers[seen[end]]
            while end < width and recipe.carriers[seen[end]] == carrier:
                end = run_end(seen, end)
            depths, run = depth[row, start:end], flow[row, 2 * start : 2 * end]
            if carrier < 0:
                run[:] = math.nan
            elif len(recipe.rays):
                _through_lens(recipe, frame_of(motions[carrier]), start, row, depths, run)
            else:
                _through_pinhole(recipe.projection.intrinsics, frame_of(motions[carrier]), start, row, depths, run)


@kernel(**INNER)
def _through_lens(recipe: _FlowRecipe, motion: Frame, start: int, row: int, depths: Array, pairs: Array) -> None:
    for index in range(len(depths)):
        ray, z = row_at(recipe.rays[row], start + index), depths[index]
        point = scale(ray, z / ray[2] if 0.0 < z < math.inf else math.nan)
        u, v = project(recipe.projection, add(motion[3], turn_to_parent(motion, point)))
        pairs[2 * index], pairs[2 * index + 1] = u - (start + index), v - row


@kernel(**INNER)
def _through_pinhole(
    intrinsics: tuple[float, ...], motion: Frame, start: int, row: int, depths: Array, pairs: Array
) -> None:
    """In single precision, which is quicker. Only the change of each ray is rounded, so small flows stay exact."""
    fx, fy, cx, cy = intrinsics
    ray = (start - cx) / fx, (row - cy) / fy, 1.0
    first_turn = _single(subtract(turn_to_parent(motion, ray), ray))
    turn_step, shift = _single(scale(subtract(motion[0], (1.0, 0.0, 0.0)), 1.0 / fx)), _single(motion[3])
    (first_right, below, _), (across_gain, down_gain, one) = (
        _single((start - cx, row - cy, 0.0)),
        _single((fx, fy, 1.0)),
    )
    for index in range(len(depths)):
        across, depth = np.float32(np.int32(index)), depths[index]
        x, y, z = add(shift, scale(add(first_turn, scale(turn_step, across)), depth))  # how far the point moves
        gain = one / (depth + z) if (depth + z > 0.0) & (depth > 0.0) else np.float32(math.nan)
        pairs[2 * index] = (across_gain * x - (first_right + across) * z) * gain
        pairs[2 * index + 1] = (down_gain * y - below * z) * gain


@kernel(**INLINE)
def _single(vector: Vector) -> Vector:
    return np.float32(vector[0]), np.float32(vector[1]), np.float32(vector[2])  # type: ignore[return-value]
