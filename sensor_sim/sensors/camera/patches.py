"""Random images whose neighbouring pixels are alike, as the errors of a stereo matcher are over its window."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.gpu import Gpu
from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.keyed_random import normal
from sensor_sim.compute.spatial import Array
from sensor_sim.plugin import State
from sensor_sim.sensors.camera.rows import empty, for_rows, task_rows

_TAPS = 7  # The nodes lie one standard deviation of the blur apart, so these reach to three on each side.
_BLUR_PER_WINDOW = 1 / (4 * math.sqrt(math.log(2)))  # With this, pixels half a window apart correlate 0.5.


class _Axis(NamedTuple):
    """How each row or column is blended from the nodes."""

    first: Array  # (pixels,)
    weights: Array  # (pixels, _TAPS), whose squares add up to 1


class Patches(NamedTuple):
    """White noise on a coarse grid of nodes, under a Gaussian blur. A wide window so costs less than a narrow one."""

    seeds: Array  # (envs,)
    width: int
    lines: Array  # (envs, 1, rows of nodes, width), blended along the rows; with no rows the pixels are independent
    down: _Axis


def draw_patches(
    state: State, gpu: Gpu | None, purpose: str, sensor: int, shape: tuple[int, int], window: float
) -> Patches:
    """Pixels that are k apart correlate 2 ** -(2 k / window) ** 2, or not at all with a window of 1."""
    seeds = state.random.seeds(purpose)[:, sensor].copy()
    if window == 1:
        return Patches(seeds, shape[1], np.empty((0, 1, 0, 0), np.float32), _axis(1, window))
    down, across = (_axis(side, window) for side in shape)
    rows, columns = (int(axis.first[-1]) + _TAPS for axis in (down, across))
    nodes, lines = (empty(gpu, (len(seeds), 1, rows, length), np.float32) for length in (columns, shape[1]))
    for_rows(state, gpu, _draw_lines, lines, nodes, across, seeds)
    return Patches(seeds, shape[1], lines, down)


@functools.lru_cache(maxsize=32)
def _axis(pixels: int, window: float) -> _Axis:
    blur = _BLUR_PER_WINDOW * window
    spacing = max(blur, 1.0)
    places = np.arange(pixels) / spacing
    first = np.rint(places)
    offsets = (first - places)[:, None] + np.arange(_TAPS) - _TAPS // 2
    weights = np.exp(-0.5 * (offsets * spacing / blur) ** 2)
    return _Axis(first.astype(np.uint32), (weights / np.linalg.norm(weights, axis=1)[:, None]).astype(np.float32))


@kernel(_nrt=False)
def _draw_lines(task: int, rows_a_task: int, lines: Array, nodes: Array, across: _Axis, seeds: Any) -> None:
    for index in range(*task_rows(task, rows_a_task, lines)):
        env, row = divmod(index, lines.shape[2])
        own = nodes[env, 0, row]
        for node in range(len(own)):
            own[node] = normal(seeds[env], row * len(own) + node)
        for column in range(lines.shape[3]):
            total = np.float32(0.0)
            for tap in range(_TAPS):
                total += across.weights[column, tap] * own[across.first[column] + tap]
            lines[env, 0, row, column] = total


@kernel(**INLINE)
def normal_at(patches: Patches, env: int, row: int, column: int) -> float:
    """Standard normal."""
    if not len(patches.lines):
        return normal(patches.seeds[env], row * patches.width + column)
    total, weights, first = np.float32(0.0), patches.down.weights[row], patches.down.first[row]
    for tap in range(_TAPS):
        total += weights[tap] * patches.lines[env, 0, np.uint32(first + tap), np.uint32(column)]
    return float(total)


@kernel(**INLINE)
def uniform_at(patches: Patches, env: int, row: int, column: int) -> float:
    """Uniform between 0 and 1."""
    return 0.5 + 0.5 * math.erf(normal_at(patches, env, row, column) / math.sqrt(2.0))
