"""Random images whose neighbouring pixels are alike, as the errors of a stereo matcher are over its window."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.gpu import Gpu
from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.keyed_random import normal, uniform
from sensor_sim.compute.spatial import Array
from sensor_sim.plugin import State
from sensor_sim.sensors.camera.rows import empty, for_rows, task_rows

_TAPS = 7  # The nodes lie one standard deviation of the blur apart, so these reach to three on each side.
_BLUR_PER_WINDOW = 1 / (4 * math.sqrt(math.log(2)))  # With this, pixels half a window apart correlate 0.5.
_BELOW_ONE = np.float32(1 - 2.0**-24)
# Of the normal distribution function, within 1.5e-7 (Abramowitz and Stegun, 26.2.19). Unlike `erf` it vectorises.
_TAIL_TERMS = tuple(map(np.float32, [5.383e-6, 4.88906e-5, 3.80036e-5, 3.2776263e-3, 2.11410061e-2, 4.9867347e-2, 1]))


class _Axis(NamedTuple):
    """How each row or column is blended from the nodes."""

    first: Array  # (pixels,)
    weights: Array  # (pixels, _TAPS), whose squares add up to 1


class Patches(NamedTuple):
    """White noise on a coarse grid of nodes, under a Gaussian blur. A wide window so costs less than a narrow one."""

    seeds: Array  # (envs,)
    lines: Array  # (envs, 1, rows of nodes, width), blended along the rows; with no rows the pixels are independent
    down: _Axis


def draw_patches(
    state: State, gpu: Gpu | None, purpose: str, sensor: int, shape: tuple[int, int], window: float
) -> Patches:
    """Pixels that are k apart correlate 2 ** -(2 k / window) ** 2, or not at all with a window of 1."""
    seeds = state.random.seeds(purpose)[:, sensor].copy()
    if window == 1:
        return Patches(seeds, np.empty((0, 1, 0, 0), np.float32), _axis(1, window))
    down, across = (_axis(side, window) for side in shape)
    rows, columns = (int(axis.first[-1]) + _TAPS for axis in (down, across))
    nodes, lines = (empty(gpu, (len(seeds), 1, rows, length), np.float32) for length in (columns, shape[1]))
    for_rows(state, gpu, _draw_lines, lines, nodes, across, seeds)
    return Patches(seeds, lines, down)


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
def fill_normals(patches: Patches, env: int, row: int, out: Array) -> None:
    """Set `out` to one row, whose values are standard normal."""
    if len(patches.lines):
        _blend(patches, env, row, out)
    else:
        for column in range(len(out)):
            out[column] = normal(patches.seeds[env], row * len(out) + column)


@kernel(**INLINE)
def fill_uniforms(patches: Patches, env: int, row: int, out: Array) -> None:
    """Set `out` to one row, whose values are uniform in [0, 1)."""
    if len(patches.lines):
        _blend(patches, env, row, out)
        for column in range(len(out)):
            out[column] = min(_share_below(out[column]), _BELOW_ONE)
    else:
        for column in range(len(out)):
            out[column] = min(uniform(patches.seeds[env], row * len(out) + column), _BELOW_ONE)


@kernel(**INLINE)
def _blend(patches: Patches, env: int, row: int, out: Array) -> None:
    for column in range(len(out)):
        out[column] = 0.0
    for tap in range(_TAPS):
        weight, line = patches.down.weights[row, tap], patches.lines[env, 0, patches.down.first[row] + tap]
        for column in range(len(out)):
            out[column] += weight * line[column]


@kernel(**INLINE)
def _share_below(value: float) -> np.float32:
    """The normal distribution function."""
    root = np.float32(0.0)
    for term in _TAIL_TERMS:
        root = root * abs(value) + term
    for _ in range(4):
        root *= root
    tail = np.float32(0.5) / root
    return tail if value < 0 else np.float32(1.0) - tail
