"""The model's visible geoms as markers, each locked to its link's frame, so that one message lasts until it changes."""

import collections
import hashlib
import logging
import weakref
from typing import Any

import numpy as np

from sensor_sim.compute.arrays import Ids
from sensor_sim.compute.spatial import Array
from sensor_sim.geometry import tessellation
from sensor_sim.geometry.selection import select_geoms
from sensor_sim.loading.meshes.coarse import coarsened
from sensor_sim.messages import shapes
from sensor_sim.messages.shapes import Kind, Shape
from sensor_sim.model.blueprint import Blueprint, GeomKind
from sensor_sim.stream.scene_textures import Thumbnail, texture_coordinates, thumbnails
from sensor_sim.world import World

_log = logging.getLogger(__name__)

_KINDS = {
    GeomKind.BOX: Kind.CUBE,
    GeomKind.PLANE: Kind.CUBE,
    GeomKind.SPHERE: Kind.SPHERE,
    GeomKind.ELLIPSOID: Kind.SPHERE,
    GeomKind.CYLINDER: Kind.CYLINDER,
}
_LARGEST_PLANE, _PLANE_THICKNESS = 100.0, 1e-3  # m
_CAPSULE_SEGMENTS = 16
# The further copies of a mesh share as many triangles as this many whole ones have, or the number below if it is more.
_WHOLE_COPIES, _TRIANGLES_FOR_COPIES = 7, 50_000
_MESSAGES = weakref.WeakKeyDictionary[Blueprint, bytes]()
_LAST_COARSE_FACES: dict[tuple[bytes, int], Array] = {}
"""Those of the last scene, by mesh and number of copies, since the scene after a spawn needs nearly the same."""


def scene_message(world: World, env: int = 0) -> bytes:
    """A MarkerArray with a namespace for each entity. Once the world has changed, it deletes all earlier markers.

    The streams of a batch that look alike share one message, for as long as the blueprint stays.
    """
    if (blueprint := world.blueprint_of(env)) not in _MESSAGES:
        _MESSAGES[blueprint] = shapes.pack(_shapes(world, blueprint), None if world.blueprint.revision else ())
    return _MESSAGES[blueprint]


def _shapes(world: World, blueprint: Blueprint) -> list[Shape]:
    geoms = blueprint.geoms
    seen = select_geoms(blueprint, "visual")
    triangles, coarse = _triangles(blueprint, seen)
    by_material = thumbnails(blueprint, geoms.material[seen])
    return [
        Shape(
            frame=world.names.links[geoms.body[geom]],
            namespace=world.names.robots[geoms.body[geom]],
            id=geom,
            pose=geoms.pose[geom],
            **_looks(blueprint, geom, triangles.get(geom), by_material.get(geoms.material[geom]), geom in coarse),
        )
        for geom in seen.tolist()
    ]


def _looks(
    blueprint: Blueprint, geom: int, triangles: Array | None, thumbnail: Thumbnail | None, is_coarse: bool
) -> dict[str, Any]:
    """The fields of a shape that say what it looks like."""
    kind = GeomKind(blueprint.geoms.kind[geom])
    looks: dict[str, Any] = {"color": blueprint.geoms.color[geom] * (*(thumbnail.mean if thumbnail else (1, 1, 1)), 1)}
    if triangles is not None:
        looks |= {"kind": Kind.TRIANGLE_LIST, "triangles": triangles}
    else:
        size = 2 * tessellation.geom_half_sizes(blueprint, geom)
        looks |= {"kind": _KINDS[kind], "scale": size}
        if kind == GeomKind.PLANE:
            looks["scale"] = size.clip(_PLANE_THICKNESS, _LARGEST_PLANE)
        if thumbnail and _KINDS[kind] == Kind.CUBE:
            triangles = _corners(tessellation.tessellate(blueprint, geom)).clip(-looks["scale"] / 2, looks["scale"] / 2)
    if thumbnail and thumbnail.jpeg and triangles is not None and not is_coarse:
        texcoords = texture_coordinates(blueprint, geom, triangles)
        if texcoords is not None:
            looks |= {"triangles": triangles, "texcoords": texcoords, "image": thumbnail.jpeg}
    return looks


def _triangles(blueprint: Blueprint, seen: Ids) -> tuple[dict[int, Array], set[int]]:
    """Those of each geom that a marker has no shape for, and the geoms that are shown coarser than they are.

    The triangles travel in the message, so a bag needs no files. But markers cannot share them, so a mesh that is
    placed very often is whole in its first place, and coarser in the others.
    """
    geoms, alike = blueprint.geoms, collections.defaultdict(list)
    for geom in seen.tolist():
        if (kind := int(geoms.kind[geom])) not in _KINDS:
            alike[kind, geoms.asset[geom], *geoms.size[geom]].append(geom)
    triangles, coarse, coarse_faces = dict[int, Array](), set[int](), {}
    for (kind, asset, *_), (first, *copies) in alike.items():
        is_mesh = kind == GeomKind.MESH
        mesh: Any = blueprint.meshes[asset] if is_mesh else tessellation.tessellate(blueprint, first, _CAPSULE_SEGMENTS)
        triangles |= dict.fromkeys([first, *copies], _corners(mesh))
        allowed = max(_WHOLE_COPIES * len(mesh.faces), _TRIANGLES_FOR_COPIES)
        if is_mesh and len(copies) * len(mesh.faces) > allowed:
            key = hashlib.sha256(mesh.vertices.tobytes() + mesh.faces.tobytes()).digest(), len(copies)
            if (faces := _LAST_COARSE_FACES.get(key)) is None:
                faces = coarsened(mesh.vertices.astype(np.float64), mesh.faces, allowed // len(copies))
            coarse_faces[key] = faces
            if 0 < len(faces) < len(mesh.faces):
                triangles |= dict.fromkeys(copies, mesh.vertices[faces].astype(np.float64))
                coarse.update(copies)
    if coarse and not (blueprint.revision and _LAST_COARSE_FACES):  # A spawn does not repeat the warning.
        _log.warning("~/scene shows %d copies of meshes with fewer triangles. Sensors see them whole", len(coarse))
    _LAST_COARSE_FACES.clear()
    _LAST_COARSE_FACES.update(coarse_faces)
    return triangles, coarse


def _corners(mesh: Any) -> Array:
    return mesh.vertices.astype(np.float64).take(mesh.faces, axis=0)
