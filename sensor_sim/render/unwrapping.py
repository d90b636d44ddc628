"""A geom's triangles with a place in the texture for each corner, for what draws with a graphics card."""

import itertools
from typing import Any

import numpy as np

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array, add, cross, dot, norm, scale, subtract
from sensor_sim.geometry.affine import row_at
from sensor_sim.geometry.tessellation import PLANE, Mesh, tessellate
from sensor_sim.model.blueprint import Blueprint
from sensor_sim.render.mapping import place_on_shape
from sensor_sim.render.materials import NO_TEXTURE, PER_VERTEX

_PLANE_MARKS = 4.0 ** np.arange(8)  # m from its middle


def tiled_surface(blueprint: Blueprint, geom: int, segments: int = 48) -> Mesh:
    """A plane is cut into tiles that grow outward, since a huge triangle has imprecise texture coordinates."""
    mesh = tessellate(blueprint, geom, segments)
    if blueprint.geoms.kind[geom] != PLANE:
        return mesh
    x, y = (np.unique(np.clip([-_PLANE_MARKS, _PLANE_MARKS], -half, half)) for half in mesh.vertices[2, :2])
    tiles = [
        np.where(mesh.vertices > 0, (right, top, 0), (left, bottom, 0))
        for left, right in itertools.pairwise(x)
        for bottom, top in itertools.pairwise(y)
    ]
    faces = np.vstack([mesh.faces + 4 * tile for tile in range(len(tiles))])
    return Mesh(np.vstack(tiles), faces, np.tile(mesh.normals, (len(tiles), 1, 1)))


def unwrap(material: Any, shape: Any, mesh: Mesh) -> tuple[Array, Array]:
    """The face of the texture that each triangle shows, and the (triangles, 3, 2) places in it, from its top left."""
    faces, coordinates = np.zeros(len(mesh.faces), int), np.zeros((len(mesh.faces), 3, 2))
    if material["mapping"] == PER_VERTEX:
        coordinates = mesh.texcoords * material["repeat"]
    elif material["mapping"] != NO_TEXTURE:
        _lay_texture(material, shape, mesh.vertices[mesh.faces], faces, coordinates)
    return faces, coordinates


@kernel
def _lay_texture(material: Any, shape: Any, corners: Array, faces: Array, coordinates: Array) -> None:
    """Carry the mapping at the middle of each triangle out to its corners, so that none straddles a seam."""
    for triangle in range(len(corners)):
        a, b, c = row_at(corners[triangle], 0), row_at(corners[triangle], 1), row_at(corners[triangle], 2)
        middle, area = scale(add(add(a, b), c), 1 / 3), cross(subtract(b, a), subtract(c, a))
        faces[triangle], (u, v, along_u, along_v) = place_on_shape(material, shape, middle, scale(area, 1 / norm(area)))
        for corner in range(3):
            offset = subtract(row_at(corners[triangle], corner), middle)
            coordinates[triangle, corner, 0] = u + dot(along_u, offset)
            coordinates[triangle, corner, 1] = v + dot(along_v, offset)
