"""Fog and rain in a colour image, by Koschmieder's law."""

import math
from typing import Any

import numpy as np

from sensor_sim.compute.gpu import Gpu
from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array
from sensor_sim.plugin import State
from sensor_sim.render.film import LUMA
from sensor_sim.render.lens import Lens
from sensor_sim.sensors.camera.options import ColorOptions
from sensor_sim.sensors.camera.rows import for_rows, task_rows


def add_fog(
    state: State,
    gpu: Gpu | None,
    color: Any,
    sensor: int,
    depth: Any,
    lens: Lens,
    options: ColorOptions,
    extinction: float,
) -> None:
    """`depth` is (envs, height, width), through the colour camera's `lens`."""
    levels = 255 * np.array(options.fog_color)
    levels = {"rgb8": levels, "bgr8": levels[::-1], "mono8": (levels @ LUMA)[None]}[options.encoding]
    pixels = color.reshape(*color.shape[:4], -1)
    for_rows(state, gpu, _veil, pixels, sensor, depth, lens.rays, np.square(levels, dtype=np.float32), extinction)


@kernel(_nrt=False)
def _veil(
    task: int, rows_a_task: int, color: Array, sensor: int, depth: Array, rays: Array, glow: Array, extinction: float
) -> None:
    """It mixes light, which is the square of the levels."""
    for index in range(*task_rows(task, rows_a_task, color)):
        env, row = divmod(index, color.shape[2])
        levels = color[env, sensor, row]
        for column in range(len(levels)):
            z = depth[env, row, column]
            if z > 0.0:
                clear = math.exp(np.float32(-extinction) * z / rays[row, column, 2])
                for channel in range(len(glow)):
                    level = np.float32(levels[column, channel])
                    levels[column, channel] = int(
                        math.sqrt(glow[channel] + clear * (level * level - glow[channel])) + 0.5
                    )
