"""What a renderer's kernels are given."""

from typing import Any, NamedTuple

import numpy as np

from sensor_sim.geometry.rays.gpu_scenes import scene_of
from sensor_sim.geometry.rays.scene import Scene
from sensor_sim.render.film import TILE, CameraView, Film, Pixels, count_tiles, pixels_of
from sensor_sim.render.lights import Lighting, lighting_of
from sensor_sim.render.materials import Appearance
from sensor_sim.render.shader import shader


class Job(NamedTuple):
    """One image. On the GPU it holds all environments', and what differs between them has a leading axis."""

    scene: Scene
    appearance: Appearance
    lights: Lighting
    camera: CameraView
    film: Film


class Pass(NamedTuple):
    """One run of a kernel over an image."""

    draw_rows: Any
    """For the CPU: a function of (job, boxes, recipe, rows), which draws that range of rows of tiles."""
    draw_pixel: Any
    """For the GPU: a kernel of (index, jobs, recipe)."""
    recipe: Any
    rays: int
    """About how many it spends on a pixel."""
    channels: tuple[str, ...]
    only_edges: bool = False
    """Whether it draws only where the colour so far has an edge."""


@shader
def pixel_job(index: int, jobs: Job) -> tuple[Job, Pixels]:
    """A GPU thread's share. A warp takes two tiles side by side, whose rays mostly go the same way."""
    view, film, columns = jobs.camera, jobs.film, count_tiles(jobs.camera.width)
    row, column = divmod(np.uint32(index // (TILE * TILE)), np.uint32(columns))
    env, row = divmod(np.uint32(row), np.uint32(count_tiles(view.height)))
    lens, timing = (view.width, view.height, view.pinhole, view.rays), (view.first_row_time, view.row_time)
    view = CameraView(*lens, view.frames[env], *timing, view.near, view.far, view.clips_by_range, view.seed[env])
    images = film.color[env], film.depth[env], film.segmentation[env], film.normals[env], film.chosen[env]
    film = Film(*images, film.labels, film.is_bgr, film.normals_in_world)
    pixel = pixels_of(view, np.int64(column), np.int64(row), index % (TILE * TILE))
    return Job(scene_of(jobs.scene, env), jobs.appearance, lighting_of(jobs.lights, env), view, film), pixel
