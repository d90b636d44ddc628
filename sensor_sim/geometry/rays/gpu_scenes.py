"""The portable engine's scenes for all environments, posed on the GPU."""

from typing import Any

import numpy as np

from sensor_sim.compute.gpu import Gpu
from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.spatial import Array, store
from sensor_sim.geometry.bvh import COUNT, FIRST, Bvh
from sensor_sim.geometry.rays.analytic import SINGLE_SHAPE
from sensor_sim.geometry.rays.ray_scene import RayScene, place_knots
from sensor_sim.geometry.rays.scene import Scene
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.rays.trees import Trees, swept_box
from sensor_sim.geometry.selection import NOTHING_HIDDEN, Hidden


class GpuScenes:
    """As `RayScene`. The top level is built for the first environment, and its boxes are fitted to each."""

    def __init__(self, gpu: Gpu, geometry: SceneGeometry, hidden: Hidden = NOTHING_HIDDEN) -> None:
        self._gpu, self._geometry, self._hidden = gpu, geometry, hidden
        self._first = RayScene(geometry, hidden, "numba")
        self._part_bodies, self._part_radii = gpu.upload((geometry.part_bodies, geometry.part_radii))
        self._in_order = gpu.upload(np.arange(len(geometry.part_bodies)))

    def pose(self, bodies: Array, uploaded: Any = None) -> Scene:
        """The argument of `scene_of`, for (envs, knots, bodies, 7 or more) poses, which may be `uploaded` already."""
        gpu, geometry, (envs, knots) = self._gpu, self._geometry, bodies.shape[:2]
        first, parts = self._first.pose(bodies[0]), len(geometry.part_bodies)
        frames, knot_counts = gpu.empty((envs, parts, knots, 4, 3), np.float32), gpu.empty((envs, parts), np.int32)
        # Only the poses of the parts have to travel, which are few in a world of many fixed bodies.
        poses = (
            (bodies[:, :, geometry.part_bodies], self._in_order) if uploaded is None else (uploaded, self._part_bodies)
        )
        gpu.launch(_pose_part, envs * parts, *poses, self._part_radii, frames, knot_counts)
        if len(geometry.flex_primitives):
            flexes = tuple(map(np.array, zip(*map(self._first.flex_knots, bodies), strict=True)))
        else:
            flexes = np.empty((envs, 1, 0, 3), np.float32), np.empty((envs, 0, 3), np.float32)
        top = first.engine.top._replace(bounds=gpu.empty((envs, *first.engine.top.bounds.shape), np.float32))
        trees = Trees(top, *geometry.shared(_upload_forest, (gpu, self._hidden), gpu, first.engine))
        tables = geometry.shared(_upload_tables, gpu, gpu)
        scenes = gpu.upload(Scene._make((*tables, frames, knot_counts, *flexes, trees)))
        gpu.launch(_fit_top_level, envs if len(top.order) else 0, scenes)
        return scenes


def _upload_tables(geometry: SceneGeometry, gpu: Gpu) -> tuple[Array, ...]:
    *by_row, shapes, copy_geoms = geometry.tables
    return gpu.upload((*by_row, shapes.astype(SINGLE_SHAPE), copy_geoms))


def _upload_forest(_geometry: SceneGeometry, gpu: Gpu, trees: Trees) -> tuple[Array, ...]:
    return gpu.upload(trees[1:])


@kernel(**INLINE)
def scene_of(scenes: Scene, env: int) -> Scene:
    """One environment's scene."""
    trees = scenes.engine
    top = Bvh(trees.top.bounds[env], trees.top.links, trees.top.order)
    return Scene(
        scenes.primitives,
        scenes.vertices,
        scenes.normals,
        scenes.texcoords,
        scenes.shapes,
        scenes.copy_geoms,
        scenes.frames[env],
        scenes.knot_counts[env],
        scenes.flex_vertices[env],
        scenes.flex_normals[env],
        Trees(top, trees.forest, trees.instances, trees.copies, trees.flex_primitives, trees.flex_faces),
    )


@kernel(**INLINE)
def _pose_part(index: int, bodies: Array, part_bodies: Array, radii: Array, frames: Array, knot_counts: Array) -> None:
    env, part = index // len(radii), index % len(radii)
    knot_counts[env, part] = place_knots(bodies[env], part_bodies[part], radii[part], frames[env, part])


@kernel(**INLINE)
def _fit_top_level(env: int, scenes: Scene) -> None:
    scene = scene_of(scenes, env)
    bounds, links, order = scene.engine.top
    for node in range(len(links) - 1, -1, -1):  # children come after their parents
        first = links[node, FIRST]
        if links[node, COUNT]:
            box = swept_box(scene.engine, order[first], scene.frames, scene.knot_counts, scene.flex_vertices)
            store(bounds[node], 0, box[0])
            store(bounds[node], 3, box[1])
        else:
            for axis in range(3):
                bounds[node, axis] = min(bounds[first, axis], bounds[first + 1, axis])
                bounds[node, axis + 3] = max(bounds[first, axis + 3], bounds[first + 1, axis + 3])
