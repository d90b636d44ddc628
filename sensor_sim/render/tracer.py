"""What the renderers that trace rays share: posing the scene, and sharing out the pixels among cores or on a GPU."""

import abc
import functools
import math
from typing import Any

import numpy as np

from sensor_sim.compute.gpu import Gpu
from sensor_sim.compute.spatial import Array
from sensor_sim.geometry.rays.gpu_scenes import GpuScenes
from sensor_sim.geometry.rays.ray_scene import RayScene
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.selection import Hidden
from sensor_sim.model.blueprint import Blueprint
from sensor_sim.render.edges import mark_edge, mark_edges
from sensor_sim.render.film import TILE, CameraView, Film
from sensor_sim.render.illumination import Illumination
from sensor_sim.render.job import Job, Pass
from sensor_sim.render.lens import Lens
from sensor_sim.render.lights import Lighting, lighting_of
from sensor_sim.render.materials import Appearance, appearance_of
from sensor_sim.render.raster.boxes import Boxes, BoxPoser
from sensor_sim.render.raster.canvas import BLOCK
from sensor_sim.render.renderer import Parallel, Renderer, Settings, Shot, Targets
from sensor_sim.render.textures import Textures

_RAYS_A_TASK = 64_000  # a few milliseconds of work
_DTYPES = (np.uint8, np.float32, np.int32, np.float32)


class Tracer(Renderer):
    _traces_paths = False

    def __init__(self, blueprint: Blueprint, geometry: SceneGeometry, hidden: Hidden, settings: Settings) -> None:
        super().__init__(blueprint, geometry, hidden, settings)
        self._appearance = appearance_of(geometry, blueprint)
        self._illumination, gpu = Illumination(blueprint, geometry, hidden, settings, self._traces_paths), settings.gpu
        if gpu:
            self._scenes = GpuScenes(gpu, geometry, hidden)
            textures = self._appearance.textures
            uploaded = geometry.shared(_upload_textures, (gpu, len(textures.sizes)), gpu, textures)
            self._appearance = Appearance(gpu.upload(self._appearance.materials), uploaded, self._appearance.sky)
        else:
            self._poser = geometry.shared(BoxPoser, hidden, blueprint, hidden)
            self._idle_scenes = [RayScene(geometry, hidden)]
        self._lens_rays = functools.lru_cache(2)(functools.partial(_lens_rays, gpu))

    @abc.abstractmethod
    def _passes(self, shot: Shot) -> list[Pass]:
        """What draws all channels. Those passes are left out whose channels are not wanted."""

    def render(self, shot: Shot, out: Targets, parallel: Parallel) -> None:
        wanted = {name for name, target in out._asdict().items() if target is not None}
        passes = [(each, self._films(shot, out, each)) for each in self._passes(shot) if wanted & set(each.channels)]
        lights, views = self._illumination.for_shot(shot, "color" in wanted, parallel), self._views(shot)
        if gpu := self._settings.gpu:
            scenes, tiles = self._scenes.pose(shot.bodies), _tiles(views.width) * _tiles(views.height)
            for each, films in passes:
                if each.only_edges:
                    gpu.launch(mark_edge, math.prod(films.chosen.shape), films.color, views.width, films.chosen)
                jobs = Job(scenes, self._appearance, lights, views, films)
                gpu.launch(each.draw_pixel, len(shot.frames) * tiles * TILE * TILE, jobs, each.recipe)
        else:
            parallel(lambda env: self._render_env(shot, env, lights, views, passes, parallel), len(shot.frames))

    def _render_env(
        self,
        shot: Shot,
        env: int,
        lightings: Lighting,
        views: CameraView,
        passes: list[tuple[Pass, Film]],
        parallel: Parallel,
    ) -> None:
        try:
            ray_scene = self._idle_scenes.pop()
        except IndexError:
            ray_scene = RayScene(self._geometry, self._hidden)
        scene = ray_scene.pose(shot.bodies[env])
        view = views._replace(frames=views.frames[env], seed=views.seed[env])
        boxes, lights = self._poser.pose(scene), lighting_of.py_func(lightings, env)
        for each, films in passes:
            film = films._replace(**{name: getattr(films, name)[env] for name in (*Targets._fields, "chosen")})
            if each.only_edges:
                mark_edges(film.color, view.width, film.chosen)
            _draw_on_cores(Job(scene, self._appearance, lights, view, film), boxes, each, parallel)
        self._idle_scenes.append(ray_scene)

    def _views(self, shot: Shot) -> CameraView:
        """With a leading environment axis on the frames and the seed."""
        lens, share, settings = shot.lens, shot.exposure_share, self._settings
        optics = lens.width, lens.height, (1 / lens.fx, 1 / lens.fy, lens.cx, lens.cy), self._lens_rays(lens)
        row_time = (1.0 - share) / max(1, lens.height - 1) if shot.readout_ns else 0.0
        limits = settings.near, settings.far, lens.model == "equidistant"
        return CameraView(*optics, np.ascontiguousarray(shot.frames, np.float32), share, row_time, *limits, shot.seeds)

    def _films(self, shot: Shot, out: Targets, each: Pass) -> Film:
        """With a leading environment axis on the images."""
        envs, pixels, settings = len(shot.frames), shot.lens.width * shot.lens.height, self._settings
        empty: Any = settings.gpu.empty if settings.gpu else np.empty
        images = [
            target.reshape(envs, pixels, -1)
            if target is not None and name in each.channels
            else np.empty((envs, 0, 1), dtype)
            for (name, target), dtype in zip(out._asdict().items(), _DTYPES, strict=True)
        ]
        chosen = empty((envs, pixels), np.int32) if each.only_edges else np.empty((envs, 0), np.int32)
        chosen = chosen if shot.chosen is None else shot.chosen.reshape(envs, pixels)
        return Film._make([*images, chosen, settings.labels, settings.is_bgr, settings.normals_in_world])


def _tiles(side: int) -> int:
    return -(-side // TILE)


def _draw_on_cores(job: Job, boxes: Boxes, each: Pass, parallel: Parallel) -> None:
    rows = _tiles(job.camera.height)
    step = BLOCK * max(1, _RAYS_A_TASK // (each.rays * BLOCK * TILE * job.camera.width))

    def draw(task: int) -> None:
        each.draw_rows(job, boxes, each.recipe, range(task * step, min(task * step + step, rows)))

    parallel(draw, -(-rows // step))


def _lens_rays(gpu: Gpu | None, lens: Lens) -> Array:
    rays = np.empty((0, 4), np.float32) if lens.is_pinhole else lens.rays.reshape(-1, 4)
    return gpu.upload(rays) if gpu else rays


def _upload_textures(_geometry: SceneGeometry, gpu: Gpu, textures: Textures) -> Textures:
    return gpu.upload(textures)
