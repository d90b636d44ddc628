"""A world that is given as one mesh, which may be concave."""

import logging
from pathlib import Path

import mujoco
import numpy as np
import trimesh

from sensor_sim.compute.spatial import Array
from sensor_sim.loading.meshes.assets import COLLISION, VISUAL, Assets
from sensor_sim.loading.meshes.files import read_mesh, transformed_parts
from sensor_sim.loading.meshes.floors import ground_height, pieces_above_ground
from sensor_sim.model.mesh_options import MeshWorldOptions

_log = logging.getLogger(__name__)

_FLOOR_GAP = 0.001  # m by which the ground is drawn lower, so that it does not show through the mesh's floor
FURTHEST_EXACT = 4096.0  # m; beyond it, single precision has steps of half a millimetre and more


def add_mesh_world(spec: mujoco.MjSpec, path: Path, options: MeshWorldOptions) -> None:
    """Stand the mesh on the open ground that `spec` holds."""
    matrix = trimesh.transformations.compose_matrix(
        scale=[options.scale] * 3, angles=options.rpy, translate=options.xyz
    )
    seen = transformed_parts(path, read_mesh(path), matrix)
    triangles = solid = np.concatenate([part.triangles for part in seen])
    if options.collision_file:
        parts = transformed_parts(options.collision_file, read_mesh(options.collision_file), matrix)
        solid = np.concatenate([part.triangles for part in parts])
    _warn_if_far_out(path, triangles, options)
    ground = ground_height(triangles) if options.ground_height is None else options.ground_height
    pieces = pieces_above_ground(solid, ground)  # it may refuse the mesh, so it comes before the slower work

    floor = spec.geom("floor")
    floor.pos[2] = ground
    if (np.abs(triangles[..., 2] - ground) < _FLOOR_GAP).all(axis=1).any():
        look = {"type": floor.type, "size": floor.size, "material": floor.material}
        spec.worldbody.add_geom(name="ground", pos=(0, 0, ground - _FLOOR_GAP), **look, **VISUAL)
        floor.group = COLLISION["group"]
    spec.light("sun").castshadow = False  # it has to light the rooms under a roof too
    assets = Assets(spec, "world")
    for part in seen:
        spec.worldbody.add_geom(**VISUAL, **assets.visual_geom(part))
    for points in pieces:
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=assets.convex_hull(points), **COLLISION)


def _warn_if_far_out(path: Path, triangles: Array, options: MeshWorldOptions) -> None:
    centre = (triangles.min(axis=(0, 1)) + triangles.max(axis=(0, 1))) / 2
    if (distance := np.abs(centre).max()) > FURTHEST_EXACT:
        centre[2] *= abs(centre[2]) > FURTHEST_EXACT  # the ground's height is best left alone
        _log.warning(
            "the mesh %r lies %.0f km from the origin, where cameras and LiDARs are off by %.1f mm or more. "
            "Set world.mesh.xyz: %s, and place robots and sensors from there",
            str(path),
            distance / 1000,
            np.spacing(np.float32(distance)) * 500,
            (options.xyz - centre.round() + 0.0).tolist(),
        )
