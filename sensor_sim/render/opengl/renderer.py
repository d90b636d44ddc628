"""The `pyrender` renderer."""

import dataclasses
import weakref
from typing import Any

import numpy as np

from sensor_sim.compute.spatial import Array
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.selection import Hidden
from sensor_sim.model.blueprint import Blueprint
from sensor_sim.render.film import LUMA
from sensor_sim.render.lens import Lens
from sensor_sim.render.lights import Lights
from sensor_sim.render.materials import appearance_of
from sensor_sim.render.opengl.context import delete_later, with_opengl
from sensor_sim.render.opengl.views import Pinhole, assemble, pinhole_views
from sensor_sim.render.raycast import RaycastRenderer
from sensor_sim.render.renderer import Parallel, Renderer, Settings, Shot, Targets


class PyrenderRenderer(Renderer):
    """OpenGL draws the colour. Rays give the sky, and the other channels, which facets and multisampling would bend."""

    def __init__(self, blueprint: Blueprint, geometry: SceneGeometry, hidden: Hidden, settings: Settings) -> None:
        super().__init__(blueprint, geometry, hidden, settings)
        self._lights = Lights(blueprint, settings.shadows)
        self._stage = with_opengl(self._build_stage)
        weakref.finalize(self, delete_later, self._stage.delete).atexit = False
        self._rays = RaycastRenderer(blueprint, geometry, hidden, settings)
        everything, sky_settings = (
            Hidden(frozenset(range(len(blueprint.geoms)))),
            dataclasses.replace(settings, is_bgr=False),
        )
        self._sky = RaycastRenderer(blueprint, geometry, everything, sky_settings)
        self._views: dict[Lens, list[Pinhole]] = {}

    def _build_stage(self) -> Any:
        from sensor_sim.render.opengl.stage import Stage

        blueprint = self._blueprint
        lights = self._lights.placed(blueprint.bodies.rest.poses[None], np.eye(3)[:1])[0]
        materials = appearance_of(self._geometry, blueprint).materials
        return Stage(blueprint, self._geometry, self._hidden, materials, lights)

    def render(self, shot: Shot, out: Targets, parallel: Parallel) -> None:
        if any(target is not None for target in out._replace(color=None)):
            self._rays.render(shot, out._replace(color=None), parallel)
        if out.color is None:
            return
        skies = np.empty((len(shot.frames), *shot.lens.shape, 3), np.uint8)
        self._sky.render(shot, Targets(color=skies), parallel)
        lights = self._lights.placed(shot.bodies[:, 0], shot.frames[:, 0, 2])
        for env, sky in enumerate(skies):
            image = with_opengl(self._draw, shot, env, lights[env], sky.mean(axis=(0, 1)) / 255)
            color = np.where(image[..., 3:] > 0, image[..., :3], sky)
            if out.color.ndim == 3:
                out.color[env] = np.rint(color @ LUMA)
            else:
                out.color[env] = color[..., ::-1] if self._settings.is_bgr else color

    def _draw(self, shot: Shot, env: int, lights: Array, background: Array) -> Array:
        if shot.lens not in self._views:
            self._views = {shot.lens: pinhole_views(shot.lens)}
        views, frame, limits = self._views[shot.lens], shot.frames[env, 0], (self._settings.near, self._settings.far)
        self._stage.pose(shot.bodies[env, 0], lights, background)
        pictures = [
            self._stage.draw(view.lens, np.vstack([view.axes @ frame[:3], frame[3]]), *limits) for view in views
        ]
        return assemble(shot.lens, views, pictures)
