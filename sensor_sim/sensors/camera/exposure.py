"""How much of the scene's light a colour image shows: the lens's vignetting, and auto-exposure with its lag."""

import functools
import math
from typing import Any

import numpy as np

from sensor_sim.compute.gpu import Gpu
from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array
from sensor_sim.plugin import State
from sensor_sim.render.lens import SPREAD, Lens
from sensor_sim.sensors.camera.options import ColorOptions
from sensor_sim.sensors.camera.rows import empty, for_rows, task_rows

_USED, _WANTED = range(2)
MEMORY_SHAPE = (2,)
"""The logarithms of the factor on the levels that the last frame used, and of the one that it called for."""


def expose(
    state: State, gpu: Gpu | None, color: Any, sensor: int, lens: Lens, options: ColorOptions, memory: Array | None
) -> None:
    """`memory` is (envs, sensors, *MEMORY_SHAPE), and NaN before the first frame."""
    rows = color.reshape(*color.shape[:3], -1)
    channels = rows.shape[3] // lens.width
    shading, gains = _shading(lens, options.vignetting, channels), np.ones(len(rows), np.float32)
    if options.auto_exposure and memory is not None:
        sums = empty(gpu, (len(rows), lens.height), np.float32)
        for_rows(state, gpu, _meter, rows, sensor, shading, sums)
        totals = (sums.cpu().numpy() if gpu else sums).sum(axis=1, dtype=float)
        means = totals / (_pixels_with_rays(lens) * channels)
        gains[:] = _next_gains(memory[:, sensor], means, options, state.dt)
    for_rows(state, gpu, _scale, rows, sensor, shading, gains)


def _next_gains(memory: Array, means: Array, options: ColorOptions, dt: float) -> Array:
    """A frame is exposed before it can be metered, so it follows what the one before called for. The first is right."""
    widest = math.log(options.max_gain) / 2
    wanted = np.log(options.target_level / np.maximum(means, 1e-9)).clip(-widest, widest)
    left = math.exp(-dt / options.exposure_lag) if options.exposure_lag else 0.0
    used = memory[:, _WANTED] + left * (memory[:, _USED] - memory[:, _WANTED])
    memory[:, _USED], memory[:, _WANTED] = np.where(np.isnan(used), wanted, used), wanted
    return np.exp(memory[:, _USED])


@functools.lru_cache(maxsize=8)
def _pixels_with_rays(lens: Lens) -> int:
    """The black corners of a round image are not metered."""
    return lens.width * lens.height if lens.is_pinhole else max(int(np.count_nonzero(lens.rays[..., SPREAD])), 1)


@functools.lru_cache(maxsize=8)
def _shading(lens: Lens, vignetting: float, channels: int) -> Array:
    """(height, width * channels) factors on the levels, which are the root of the light; one row if all are 1."""
    if not vignetting:
        return np.ones((1, lens.width * channels), np.float32)
    light = 1 - vignetting * (1 - lens.rays[..., 2].clip(0, 1) ** 4)
    return np.sqrt(light, dtype=np.float32).repeat(channels, axis=1)


@kernel(_nrt=False, fastmath={"reassoc"})
def _meter(task: int, rows_a_task: int, color: Array, sensor: int, shading: Array, sums: Array) -> None:
    for index in range(*task_rows(task, rows_a_task, color)):
        env, row = divmod(index, color.shape[2])
        levels, factors, total = color[env, sensor, row], shading[row % len(shading)], np.float32(0.0)
        for place in range(len(levels)):
            total += np.float32(levels[place]) * factors[place]
        sums[env, row] = total


@kernel(_nrt=False)
def _scale(task: int, rows_a_task: int, color: Array, sensor: int, shading: Array, gains: Array) -> None:
    for index in range(*task_rows(task, rows_a_task, color)):
        env, row = divmod(index, color.shape[2])
        levels, factors, gain = color[env, sensor, row], shading[row % len(shading)], gains[env]
        for place in range(len(levels)):
            level = np.float32(levels[place]) * factors[place] * gain
            levels[place] = np.int32(min(level + np.float32(0.5), np.float32(255.0)))
