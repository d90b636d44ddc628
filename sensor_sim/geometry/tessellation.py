"""Triangles for every kind of geom."""

from typing import NamedTuple

import numpy as np

from sensor_sim.compute.spatial import Array
from sensor_sim.model.blueprint import Blueprint, GeomKind
from sensor_sim.model.blueprint_shapes import HeightField, MeshAsset

# Kernels compare plain integers.
PLANE, HFIELD, BOX = GeomKind.PLANE.value, GeomKind.HEIGHT_FIELD.value, GeomKind.BOX.value
SPHERE, ELLIPSOID = GeomKind.SPHERE.value, GeomKind.ELLIPSOID.value
CAPSULE, CYLINDER = GeomKind.CAPSULE.value, GeomKind.CYLINDER.value
ENDLESS_HALF_SIZE = 1e4  # m: stands for a plane's size of 0
_CREASE_COSINE = 0.8  # a vertex normal further than this from its face's marks a sharp edge


class Mesh(NamedTuple):
    """Triangles that wind anticlockwise seen from outside."""

    vertices: Array  # (vertices, 3)
    faces: Array  # (faces, 3) int32
    normals: Array  # (faces, 3, 3): a unit normal for each corner
    texcoords: Array | None = None  # (faces, 3, 2), where the model gives them


def tessellate(blueprint: Blueprint, geom: int, segments: int = 48) -> Mesh:
    """A geom's surface in its own frame; round shapes get `segments` sides."""
    kind, size = int(blueprint.geoms.kind[geom]), geom_half_sizes(blueprint, geom)
    if kind == PLANE:
        corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * size
        return _creased(corners, _split_quads(np.array([[0, 1, 2, 3]])))
    if kind == BOX:
        corners = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)]) * size
        quads = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
        return _creased(corners, _split_quads(np.array(quads)))
    if kind in (SPHERE, ELLIPSOID, CAPSULE, CYLINDER):
        return _round_shape(kind, size, segments)
    if kind == HFIELD:
        return _height_field(blueprint.height_fields[blueprint.geoms.asset[geom]])
    return _asset_mesh(blueprint.meshes[blueprint.geoms.asset[geom]])


def geom_half_sizes(blueprint: Blueprint, geom: int) -> Array:
    """A primitive's size along x, y and z; a capsule's z is that of its straight part."""
    size = blueprint.geoms.size[geom]
    if blueprint.geoms.kind[geom] == PLANE:
        return np.array([size[0] or ENDLESS_HALF_SIZE, size[1] or ENDLESS_HALF_SIZE, 0.0])
    return size.copy()


def vertex_normals(vertices: Array, faces: Array) -> Array:
    """The area-weighted mean of the normals around each vertex."""
    sums = np.zeros(vertices.shape)
    np.add.at(sums, faces, _face_areas(vertices, faces)[:, None])
    return _unit(sums)


def _face_areas(vertices: Array, faces: Array) -> Array:
    a, b, c = (vertices[faces[:, corner]] for corner in range(3))
    return np.cross(b - a, c - a)


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)


def _split_quads(quads: Array) -> Array:
    return quads.reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def _creased(vertices: Array, faces: Array, smooth: Array | None = None, texcoords: Array | None = None) -> Mesh:
    """A mesh with the `smooth` corner normals, except at sharp edges, and flat without them."""
    normals = np.repeat(_unit(_face_areas(vertices, faces))[:, None], 3, axis=1)
    if smooth is not None:
        normals = np.where(np.sum(smooth * normals, axis=-1, keepdims=True) < _CREASE_COSINE, normals, smooth)
    return Mesh(vertices.astype(np.float64), faces.astype(np.int32), normals.astype(np.float32), texcoords)


def _round_shape(kind: int, size: Array, segments: int) -> Mesh:
    """Rings of latitude between two poles; a capsule has its equator twice, and a cylinder nothing else."""
    north = np.zeros(1) if kind == CYLINDER else np.linspace(0, np.pi / 2, max(2, segments // 4), endpoint=False)
    is_stretched = kind in (CAPSULE, CYLINDER)
    south = -north[::-1] if is_stretched else -north[:0:-1]
    latitude = np.concatenate([south, north])[:, None]
    longitude = np.linspace(0, 2 * np.pi, segments, endpoint=False)
    parts = np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)
    rings = np.stack(np.broadcast_arrays(*parts), axis=-1).reshape(-1, 3)
    directions = np.vstack([[0, 0, -1], rings, [0, 0, 1]])
    if is_stretched:
        vertices = directions * size[0] * (1, 1, kind == CAPSULE)
        vertices[:, 2] += np.repeat([-size[2], size[2]], len(vertices) // 2)
    else:
        vertices, directions = directions * size, _unit(directions / size)
    ring_ids = np.arange(1, len(vertices) - 1).reshape(-1, segments)
    ids = np.vstack([np.zeros(segments, int), ring_ids, np.full(segments, len(vertices) - 1)])
    beside = np.roll(ids, -1, axis=1)
    faces = _split_quads(np.stack([ids[:-1], beside[:-1], beside[1:], ids[1:]], axis=-1))
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    return _creased(vertices, faces, directions[faces])


def _height_field(field: HeightField) -> Mesh:
    """The terrain, with walls down to its base."""
    (rows, columns), half_x, half_y = field.elevations.shape, field.half_x, field.half_y
    x, y = np.meshgrid(np.linspace(-half_x, half_x, columns), np.linspace(-half_y, half_y, rows))
    top = np.column_stack([x.ravel(), y.ravel(), field.height * field.elevations.ravel()])
    ids = np.arange(len(top)).reshape(rows, columns)
    terrain = _split_quads(np.stack([ids[:-1, :-1], ids[:-1, 1:], ids[1:, 1:], ids[1:, :-1]], axis=-1))
    rim = np.concatenate([ids[0, :-1], ids[:-1, -1], ids[-1, :0:-1], ids[:0:-1, 0]])
    foot = len(top) + np.arange(len(rim))
    bottom = np.vstack([top[rim], np.zeros(3)]) * (1, 1, 0) - (0, 0, field.base)
    walls = _split_quads(np.column_stack([foot, np.roll(foot, -1), np.roll(rim, -1), rim]))
    underside = np.column_stack([np.roll(foot, -1), foot, np.full_like(foot, foot[-1] + 1)])
    vertices, faces = np.vstack([top, bottom]), np.vstack([terrain, walls, underside])
    smooth = vertex_normals(vertices, terrain)[faces]
    smooth[len(terrain) :] = 0
    return _creased(vertices, faces, smooth)


def _asset_mesh(asset: MeshAsset) -> Mesh:
    texcoords = None if asset.texcoords is None else asset.texcoords[asset.face_texcoords]
    return _creased(asset.vertices, asset.faces, asset.normals[asset.face_normals], texcoords)
