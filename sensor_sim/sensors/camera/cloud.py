"""The organised, coloured cloud of a depth image."""

import math
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.gpu import Gpu
from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array, add, scale
from sensor_sim.plugin import State
from sensor_sim.plugin.kernels import frame_of, turn_to_parent
from sensor_sim.render.frames import composed, inverted
from sensor_sim.render.lens import Projection, project
from sensor_sim.sensors.camera.imager import Imager
from sensor_sim.sensors.camera.rows import for_rows, task_rows

FARTHEST_MILLIMETRES = 2**16 - 1


class _CloudRecipe(NamedTuple):
    rays: Array  # the depth camera's
    frames: Array  # (envs, 4, 3): its optical frame in the cloud's
    in_millimetres: bool  # whether the published depth is, so that the cloud must be made from the rounded one
    is_separate: bool
    in_color_frame: Array  # (4, 3)
    projection: Projection  # the colour camera's
    channels: tuple[int, int, int]  # where its red, green and blue are


def fill_cloud(state: State, sensor: int, imager: Imager, images: Any, out: Any, gpu: Gpu | None) -> None:
    options = imager.options
    frames = np.tile(np.eye(4, 3), (len(state.mounts), 1, 1))
    if options.points_frame == "world":
        frames = composed(imager.link_frames(state), imager.depth_frame_in_link)
    recipe = _CloudRecipe(
        imager.depth_lens.rays,
        frames,
        options.depth.encoding == "16UC1",
        options.depth.is_separate,
        composed(inverted(imager.frame_in_link), imager.depth_frame_in_link),
        imager.lens.projection,
        {"rgb8": (0, 1, 2), "bgr8": (2, 1, 0), "mono8": (0, 0, 0)}[options.color.encoding],
    )
    color = images.color.reshape(*images.color.shape[:4], -1)
    for_rows(state, gpu, _fill, images.depth, color, sensor, recipe, out.points, out.point_colors)


@kernel(_nrt=False)
def _fill(
    task: int,
    rows_a_task: int,
    depth: Array,
    color: Array,
    sensor: int,
    recipe: _CloudRecipe,
    points: Array,
    colors: Array,
) -> None:
    """A point that the colour camera does not image is black."""
    in_color_frame, (height, width) = frame_of(recipe.in_color_frame), color.shape[2:4]
    for index in range(*task_rows(task, rows_a_task, depth)):
        env, row = divmod(index, depth.shape[2])
        frame = frame_of(recipe.frames[env])
        for column in range(depth.shape[3]):
            z, ray = depth[env, sensor, row, column] * 1.0, recipe.rays[row, column]
            if recipe.in_millimetres and math.isfinite(z):
                millimetres = round(np.float32(z) * np.float32(1000))
                z = millimetres / 1000 if millimetres <= FARTHEST_MILLIMETRES else math.nan
            point = scale((ray[0], ray[1], ray[2]), z / ray[2] if 0.0 < z < math.inf else math.nan)
            u, v = column * 1.0, row * 1.0
            if recipe.is_separate:
                u, v = project(recipe.projection, add(in_color_frame[3], turn_to_parent(in_color_frame, point)))
            is_seen = -0.5 < u < width - 0.5 and -0.5 < v < height - 0.5
            placed = add(frame[3], turn_to_parent(frame, point))
            for axis in range(3):
                points[env, sensor, row, column, axis] = placed[axis]
                level = color[env, sensor, int(v + 0.5), int(u + 0.5), recipe.channels[axis]] if is_seen else 0
                colors[env, sensor, row, column, axis] = level
