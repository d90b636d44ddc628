"""The photon noise of a colour image."""

import math
from typing import Any

from sensor_sim.compute.gpu import Gpu
from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.keyed_random import normal
from sensor_sim.compute.spatial import Array
from sensor_sim.plugin import State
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
