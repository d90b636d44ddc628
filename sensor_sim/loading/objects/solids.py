"""Primitives and meshes as the geoms of one link."""

import dataclasses
import functools
import logging
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array
from sensor_sim.loading.meshes.assets import COLLISION, VISUAL, Assets
from sensor_sim.loading.meshes.concave import loose_pieces, scenery_pieces
from sensor_sim.loading.meshes.files import read_mesh, transformed_parts
from sensor_sim.loading.meshes.look import Look
from sensor_sim.model.object_options import MODEL_SCHEMES, ObjectOptions

_log = logging.getLogger(__name__)

_DENSITY = 500.0  # kg/m³
_THINNEST = 1e-3  # m that a flat mesh counts as, for its inertia
_LARGEST_PROP = 0.5  # m; a fixed mesh that is longer may collide as coarsely as any scenery
_FIRM_RESPONSE = 0.004  # s in which a piece stops what meets it
_LARGEST_LIKELY = 20.0  # m; a loose mesh that is larger is probably in millimetres


def piece_contact(timestep: float) -> dict[str, Any]:
    """With MuJoCo's usual softness, what falls 15 cm sinks right through a thin piece.

    Unlike a time constant, a stiffness and a damping are not averaged with the other surface's.
    """
    response = max(_FIRM_RESPONSE, 2 * timestep)  # Less than two steps would be unstable.
    return {"solref": (-1 / response**2, -2 / response)}


class MassProperties(NamedTuple):
    volume: float
    centre: Array
    moments_per_kg: Array
    axes_wxyz: Array


class _Solid(NamedTuple):
    geoms: list[dict[str, Any]]
    """The attributes of each."""
    inertia: MassProperties | None = None
    """Of the whole, unless the geoms have the mass."""


class SolidObjects:
    def __init__(self, spec: mujoco.MjSpec, label: str, timestep: float) -> None:
        """`label` starts the names of the assets."""
        self._assets = Assets(spec, label)
        self._contact = COLLISION | piece_contact(timestep)
        self._mesh = functools.cache(self._new_mesh)  # One that is placed again is not prepared again.

    def add(self, body: mujoco.MjsBody, options: ObjectOptions) -> None:
        if options.file:
            geoms, inertia = self._mesh(options.file, options.scale, options.color, bool(options.static))
        else:
            geoms, inertia = self._primitive(options)
        for index, geom in enumerate(geoms):
            body.add_geom(name=f"{body.name}/shape_{index}", **geom)
        if inertia:
            body.explicitinertial, body.mass = True, options.mass or _DENSITY * inertia.volume
            body.ipos, body.inertia, body.iquat = inertia.centre, body.mass * inertia.moments_per_kg, inertia.axes_wxyz

    def _primitive(self, options: ObjectOptions) -> _Solid:
        size = np.divide(options.size, 2) if options.size else (options.radius, (options.length or 0) / 2, 0)
        kind = getattr(mujoco.mjtGeom, f"mjGEOM_{str(options.shape).upper()}")
        weight = {"mass": options.mass} if options.mass else {"density": _DENSITY}
        return _Solid([{"type": kind, "size": size, "material": self._assets.material(options.color), **weight}])

    def _new_mesh(self, file: str, scale: float | None, color: tuple[float, ...] | None, is_static: bool) -> _Solid:
        if file.startswith(MODEL_SCHEMES):
            raise ConfigError(f"{file} is a mesh: give its path, or the address of its model")
        parts = transformed_parts(Path(file), read_mesh(Path(file)), np.diag([*[scale or 1.0] * 3, 1.0]))
        triangles = np.concatenate([part.triangles for part in parts])
        mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles))
        if mesh.is_watertight and mesh.is_winding_consistent and mesh.volume < 0:  # as after mirroring
            triangles, mesh = triangles[:, ::-1], trimesh.Trimesh(mesh.vertices, mesh.faces[:, ::-1])
        length = mesh.extents.max()
        if length > _LARGEST_LIKELY and not (is_static or scale):
            _log.warning("the mesh %r is %.0f m long. If it is in millimetres, set scale: 0.001", file, length)
        if color:
            parts = [dataclasses.replace(part, uv=None, colors=None, look=Look(), siblings=[]) for part in parts]
        geoms = [VISUAL | self._assets.visual_geom(part, color) for part in parts]
        for points in (scenery_pieces if is_static and length > _LARGEST_PROP else loose_pieces)(triangles):
            hull = self._assets.convex_hull(points)
            geoms.append(self._contact | {"type": mujoco.mjtGeom.mjGEOM_MESH, "meshname": hull})
        return _Solid([geom | {"mass": 0} for geom in geoms], _mass_properties(mesh))


def _mass_properties(mesh: trimesh.Trimesh) -> MassProperties:
    """Those of an even solid or, if the mesh encloses nothing, of the box round it."""
    if not mesh.is_volume:
        centre = trimesh.transformations.translation_matrix(mesh.bounds.mean(axis=0))
        mesh = trimesh.creation.box(np.maximum(mesh.extents, _THINNEST), centre)
    moments, axes = np.linalg.eigh(mesh.moment_inertia / mesh.volume)
    axes_wxyz = np.roll(Rotation.from_matrix(axes * np.linalg.det(axes)).as_quat(), 1)
    return MassProperties(mesh.volume, mesh.center_mass, moments, axes_wxyz)
