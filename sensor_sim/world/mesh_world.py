"""A world that is given as one mesh, which may be concave."""

from pathlib import Path

import mujoco
import numpy as np
import trimesh

from sensor_sim.world.assets import COLLISION, VISUAL, Assets
from sensor_sim.world.concave import convex_pieces
from sensor_sim.world.mesh_files import read_mesh, transformed_parts
from sensor_sim.world.mesh_options import MeshWorldOptions

_FLOOR_GAP = 0.001  # m below the mesh, so that the two floors do not show through each other


def add_mesh_world(spec: mujoco.MjSpec, path: Path, options: MeshWorldOptions) -> None:
    """Stand the mesh on the open ground that `spec` holds."""
    matrix = trimesh.transformations.compose_matrix(
        scale=[options.scale] * 3, angles=options.rpy, translate=options.xyz
    )
    seen = solid = transformed_parts(path, read_mesh(path), matrix)
    if options.collision_file:
        solid = transformed_parts(options.collision_file, read_mesh(options.collision_file), matrix)
    spec.geom("floor").pos[2] = min(0.0, *(part.triangles[..., 2].min() - _FLOOR_GAP for part in seen))
    spec.light("sun").castshadow = False  # it has to light the rooms under a roof too
    assets = Assets(spec, "world")
    for part in seen:
        spec.worldbody.add_geom(**VISUAL, **assets.visual_geom(part))
    for points in convex_pieces(np.concatenate([part.triangles for part in solid])):
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=assets.convex_hull(points), **COLLISION)
