"""Primitives and meshes, each as a model whose geoms are on its world body."""

import dataclasses
import logging
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from sensor_sim.compute.spatial import Array
from sensor_sim.loading.meshes.assets import COLLISION, VISUAL, Assets
from sensor_sim.loading.meshes.coarse import coarsened
from sensor_sim.loading.meshes.concave import convex_pieces
from sensor_sim.loading.meshes.files import read_mesh, transformed_parts
from sensor_sim.loading.meshes.look import Look
from sensor_sim.model.object_options import ObjectOptions

_log = logging.getLogger(__name__)

_DENSITY = 500.0  # kg/m³
_THINNEST = 1e-3  # m that a flat mesh counts as, for its inertia
_MOST_LOOSE_TRIANGLES = 2000  # Each may become a convex piece, with contacts of its own.
_NEARLY_CONVEX = 0.99  # of its hull's volume
_LARGEST_LIKELY = 20.0  # m; a loose mesh that is larger is probably in millimetres


class MassProperties(NamedTuple):
    mass: float
    centre: Array
    moments: Array
    axes_wxyz: Array


def primitive_model(options: ObjectOptions) -> mujoco.MjSpec:
    spec = mujoco.MjSpec()
    size = np.divide(options.size, 2) if options.size else (options.radius, (options.length or 0) / 2, 0)
    kind = getattr(mujoco.mjtGeom, f"mjGEOM_{str(options.shape).upper()}")
    material = Assets(spec, "shape").material(options.color)
    geom = spec.worldbody.add_geom(name="shape", type=kind, size=size, material=material, density=_DENSITY)
    if options.mass:
        geom.mass = options.mass
    return spec


def mesh_model(path: Path, options: ObjectOptions) -> tuple[mujoco.MjSpec, MassProperties]:
    parts = transformed_parts(path, read_mesh(path), np.diag([*[options.scale or 1.0] * 3, 1.0]))
    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(np.concatenate([part.triangles for part in parts])))
    if not (options.static or options.scale) and mesh.extents.max() > _LARGEST_LIKELY:
        _log.warning(
            "the mesh %r is %.0f m long. If it is in millimetres, set scale: 0.001", str(path), mesh.extents.max()
        )
    spec = mujoco.MjSpec()
    assets = Assets(spec, "mesh")
    if options.color:
        parts = [dataclasses.replace(part, uv=None, colors=None, look=Look(), siblings=[]) for part in parts]
    for index, part in enumerate(parts):
        spec.worldbody.add_geom(name=f"visual_{index}", mass=0, **VISUAL, **assets.visual_geom(part, options.color))
    for points in convex_pieces(np.array(mesh.triangles)) if options.static else _loose_pieces(mesh):
        hull = assets.convex_hull(points)
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=hull, mass=0, **COLLISION)
    return spec, _mass_properties(mesh, options.mass)


def _loose_pieces(mesh: trimesh.Trimesh) -> list[Array]:
    vertices, faces = np.array(mesh.vertices), np.array(mesh.faces)
    if mesh.is_volume and mesh.volume > _NEARLY_CONVEX * mesh.convex_hull.volume and len(faces) > _MOST_LOOSE_TRIANGLES:
        return [vertices]
    if len(faces) > _MOST_LOOSE_TRIANGLES:
        faces = coarsened(vertices, faces, _MOST_LOOSE_TRIANGLES)
    return convex_pieces(vertices[faces])


def _mass_properties(mesh: trimesh.Trimesh, mass: float | None) -> MassProperties:
    """Those of an even solid or, if the mesh encloses nothing, of the box round it."""
    if not mesh.is_volume:
        centre = trimesh.transformations.translation_matrix(mesh.bounds.mean(axis=0))
        mesh = trimesh.creation.box(np.maximum(mesh.extents, _THINNEST), centre)
    mass = mass or _DENSITY * mesh.volume
    moments, axes = np.linalg.eigh(mesh.moment_inertia * mass / mesh.volume)
    axes_wxyz = np.roll(Rotation.from_matrix(axes * np.linalg.det(axes)).as_quat(), 1)
    return MassProperties(mass, mesh.center_mass, moments, axes_wxyz)
