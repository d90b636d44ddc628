"""A pyrender scene of a model, to be used in the OpenGL context alone."""

from typing import Any

import numpy as np
import pyrender
from OpenGL import GL
from scipy.spatial.transform import Rotation

from sensor_sim.compute.spatial import Array
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.selection import Hidden
from sensor_sim.model.blueprint import Blueprint
from sensor_sim.render.frames import frames_of, matrix_of
from sensor_sim.render.lens import Lens
from sensor_sim.render.lights import linear_lights
from sensor_sim.render.opengl.meshes import GAMMA, Meshes

_FLAGS = pyrender.RenderFlags
_OPENGL_AXES = np.diag([1.0, -1.0, -1.0, 1.0])  # its cameras look along -z, with y up
_DISTANT = 1e4  # m
_SHADOW_SIDE = 2048
_WIDEST_CONE = np.radians(80)


class _Scene(pyrender.Scene):
    """pyrender fits shadow maps to these two, and would take them from the bounds, which a plane makes endless."""

    centroid: Any = None
    scale: Any = None


class Stage:
    """`lights` are as placed in the model's reference pose."""

    def __init__(
        self, blueprint: Blueprint, geometry: SceneGeometry, hidden: Hidden, materials: Array, lights: Array
    ) -> None:
        lights = linear_lights(lights, GAMMA)
        self._geometry, self._meshes = geometry, Meshes(blueprint, geometry, materials)
        self._scene = scene = _Scene(ambient_light=lights["ambient"].sum(axis=0).clip(0, 1))
        scene.centroid, scene.scale = blueprint.centre.copy(), blueprint.shadow_reach
        self._parts = {part.part: scene.add(self._meshes.of_part(part)) for part in geometry.parts(hidden)}
        self._flex_geoms = np.unique(geometry.geoms_of(geometry.flex_primitives)).tolist()
        self._flex_node = None
        shining = np.flatnonzero(lights["diffuse"].any(axis=1))
        self._lights = {index: scene.add(_light(blueprint, lights[index])) for index in shining}
        self._flags = _FLAGS.OFFSCREEN
        for index, node in self._lights.items():
            if lights["casts_shadow"][index] and not isinstance(node.light, pyrender.PointLight):
                self._flags |= _FLAGS.SHADOWS_DIRECTIONAL if lights["is_directional"][index] else _FLAGS.SHADOWS_SPOT
        self._camera = scene.add(pyrender.IntrinsicsCamera(1, 1, 0, 0))
        self._renderer = pyrender.Renderer(1, 1)

    def pose(self, bodies: Array, lights: Array, background: Array) -> None:
        scene, frames = self._scene, frames_of(bodies[self._geometry.part_bodies])
        scene.bg_color = [*background, 1.0]
        for part, node in self._parts.items():
            scene.set_pose(node, matrix_of(frames[part]))
        for index, node in self._lights.items():
            direction, is_directional = lights["direction"][index], lights["is_directional"][index]
            axes = Rotation.align_vectors([-direction], [(0, 0, 1)])[0].as_matrix().T
            position = -_DISTANT * direction if is_directional else lights["position"][index]
            scene.set_pose(node, matrix_of(np.vstack([axes, position])))
        if self._flex_node is not None:
            scene.remove_node(self._flex_node)
        if self._flex_geoms:
            self._flex_node = scene.add(self._meshes.of_flexes(self._flex_geoms, bodies))

    def draw(self, lens: Lens, frame: Array, near: float, far: float) -> Array:
        """RGB through a pinhole, and a fourth channel that is 255 where there is a surface and 0 elsewhere."""
        camera, renderer = self._camera.camera, self._renderer
        camera.fx, camera.fy, camera.cx, camera.cy = lens.fx, lens.fy, lens.cx + 0.5, lens.cy + 0.5
        camera.zfar, camera.znear = far, near
        self._scene.set_pose(self._camera, matrix_of(frame) @ _OPENGL_AXES)
        renderer.viewport_width, renderer.viewport_height = lens.width, lens.height
        color, depth = renderer.render(self._scene, self._flags)
        return np.dstack([color, np.uint8(255) * (depth > 0)])

    def delete(self) -> None:
        self._renderer.delete()


def _light(blueprint: Blueprint, light: Any) -> Any:
    """pyrender shadows all directional lights or none, so one that casts no shadow is a very distant lamp."""
    peak = float(light["diffuse"].max())
    color, intensity = light["diffuse"].clip(0) / peak, np.pi * peak
    if light["is_directional"] and not light["casts_shadow"]:
        return pyrender.PointLight(color, intensity * _DISTANT**2)
    if light["is_directional"]:
        return _with_shadow_map(pyrender.DirectionalLight(color, intensity))
    # Its lamps fade with the square of the distance. They are made as bright as the model's on what they mostly light.
    throw = _throw(blueprint, light)
    intensity *= throw**2 / np.dot(light["attenuation"], (1, throw, throw**2))
    if light["cutoff_cosine"] < -1:
        return pyrender.PointLight(color, intensity)
    outer = min(float(np.arccos(light["cutoff_cosine"])), _WIDEST_CONE)
    inner = 0.0 if light["exponent"] else 0.95 * outer
    return _with_shadow_map(pyrender.SpotLight(color, intensity, innerConeAngle=inner, outerConeAngle=outer))


def _with_shadow_map(light: Any) -> Any:
    """pyrender's own map repeats beyond its edges."""
    sampler = pyrender.Sampler(wrapS=GL.GL_CLAMP_TO_BORDER, wrapT=GL.GL_CLAMP_TO_BORDER)
    size = {"width": _SHADOW_SIDE, "height": _SHADOW_SIDE}
    light.shadow_texture = pyrender.Texture(sampler=sampler, source_channels="D", data_format=GL.GL_FLOAT, **size)
    return light


def _throw(blueprint: Blueprint, light: Any) -> float:
    """The median distance to the surfaces that a lamp is pointed at [m]."""
    directions = light["direction"] + 0.4 * np.vstack([np.eye(3), -np.eye(3)])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    distances = blueprint.distances_at_rest(light["position"].astype(float), directions)
    return float(np.median(distances[distances > 0])) if (distances > 0).any() else 1.0
