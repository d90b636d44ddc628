"""Running a kernel over the rows of a camera's images, in all environments."""

from typing import Any

import numpy as np

from sensor_sim.compute.gpu import Gpu
from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.plugin import State

_ROWS_A_TASK = 120


def empty(gpu: Gpu | None, shape: tuple[int, ...], dtype: Any) -> Any:
    """Room for a kernel to work in, on the device where it runs."""
    return gpu.empty(shape, dtype) if gpu and all(shape) else np.empty(shape, dtype)


def task_rooms(gpu: Gpu | None, images: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    """(tasks, *shape): room of its own for each task that `for_rows` makes of `images`."""
    rows = images.shape[0] * images.shape[2]
    return empty(gpu, (rows if gpu else -(-rows // _ROWS_A_TASK), *shape), dtype)


def for_rows(state: State, gpu: Gpu | None, function: Any, images: Any, *arguments: Any) -> None:
    """Call `function(task, rows_a_task, images, *arguments)`, where `images` is (envs, sensors, height, ...)."""
    rows = images.shape[0] * images.shape[2]
    if gpu:
        gpu.launch(function, rows, 1, images, *arguments)
    else:
        state.parallel(lambda task: function(task, _ROWS_A_TASK, images, *arguments), -(-rows // _ROWS_A_TASK))


@kernel(**INLINE)
def task_rows(task: int, rows_a_task: int, images: Any) -> tuple[int, int]:
    """The first and the end, each as `env * height + row`."""
    return task * rows_a_task, min((task + 1) * rows_a_task, images.shape[0] * images.shape[2])
