"""A world that is given as one mesh, which may be concave."""

import collections
import logging
import re
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import trimesh

from sensor_sim.compute.spatial import Array
from sensor_sim.loading.meshes.assets import COLLISION, VISUAL, Assets
from sensor_sim.loading.meshes.concave import MOST_PIECES, building_pieces, exact_pieces, scenery_pieces
from sensor_sim.loading.meshes.files import read_mesh, transformed_parts
from sensor_sim.loading.meshes.floors import floor_slabs, ground_height
from sensor_sim.loading.meshes.gltf import gltf_header
from sensor_sim.loading.meshes.lights import add_lights
from sensor_sim.loading.meshes.part import MeshPart
from sensor_sim.loading.meshes.terrain import Terrain, find_terrain
from sensor_sim.loading.shared_solids import note_shared
from sensor_sim.model.mesh_options import MeshWorldOptions

_log = logging.getLogger(__name__)

_UNNAMED = ""  # stands for the link `world` among the names of nodes
_FLOOR_GAP = 0.001  # m by which the ground is drawn lower, so that it does not show through the mesh's floor
FURTHEST_EXACT = 4096.0  # m; beyond it, single precision has steps of half a millimetre and more


def add_mesh_world(spec: mujoco.MjSpec, path: Path, options: MeshWorldOptions) -> None:
    """Stand the mesh on the open ground that `spec` holds."""
    matrix = trimesh.transformations.compose_matrix(
        scale=[options.scale] * 3, angles=options.rpy, translate=options.xyz
    )
    seen = solid = transformed_parts(path, read_mesh(path), matrix)
    if options.collision_file:
        solid = transformed_parts(options.collision_file, read_mesh(options.collision_file), matrix)
    triangles = np.concatenate([part.triangles for part in seen])
    _warn_if_far_out(path, triangles, options)
    ground = ground_height(triangles) if options.ground_height is None else options.ground_height
    seen_names, solid_names = [_UNNAMED] * len(seen), [_UNNAMED] * len(solid)
    if options.nodes:
        if not any(seen_names := _node_names(seen)):
            _log.warning("world.mesh.nodes is set, but %r names no node or object", str(path))
        # A link that collides and has nothing to show would be drawn as its pieces.
        solid_names = [name if name in seen_names else _UNNAMED for name in _node_names(solid)]
    # It may refuse the mesh, so it precedes slower work.
    pieces, terrains = _collisions(spec, solid, solid_names, ground)

    floor = spec.geom("floor")
    floor.pos[2] = ground
    if (np.abs(triangles[..., 2] - ground) < _FLOOR_GAP).all(axis=1).any():
        look = {"type": floor.type, "size": floor.size, "material": floor.material}
        spec.worldbody.add_geom(name="ground", pos=(0, 0, ground - _FLOOR_GAP), **look, **VISUAL)
        floor.group = COLLISION["group"]
    add_lights(spec, path, matrix, options)
    assets, geoms = Assets(spec, "world"), collections.defaultdict[str, list[dict[str, Any]]](list)
    for name, part in zip(seen_names, seen, strict=True):
        geoms[name].append(VISUAL | assets.visual_geom(part))
    for name, points in pieces:
        geoms[name].append(COLLISION | {"type": mujoco.mjtGeom.mjGEOM_MESH, "meshname": assets.convex_hull(points)})
    for name, terrain in terrains:
        geoms[name].append(COLLISION | terrain.geom(spec, "world_terrain"))
    middles = _middles(seen, seen_names)
    for name in sorted(geoms):  # MuJoCo adds a geom quickly only to the newest body.
        link = spec.worldbody if name == _UNNAMED else spec.worldbody.add_body(name=name, pos=middles[name])
        for attributes in geoms[name]:
            link.add_geom(**attributes).pos -= link.pos


def _node_names(parts: list[MeshPart]) -> list[str]:
    """The name of each part's link."""
    path, names = parts[0].path, [part.name for part in parts]
    if header := gltf_header(path):
        # trimesh adds a suffix for each of a node's materials, and numbers the nodes that have no name.
        nodes = [(node.get("name"), header["meshes"][node["mesh"]]) for node in header["nodes"] if "mesh" in node]
        given, divided = {name for name, _ in nodes}, {name for name, mesh in nodes if len(mesh["primitives"]) > 1}
        for index, name in enumerate(names):
            stem = name.rpartition("_")[0]
            if name not in given:
                names[index] = stem if stem in divided else name if stem in given else _UNNAMED
    names = [_UNNAMED if re.fullmatch(r"world|geometry(_\d+)?", name) or name == path.name else name for name in names]
    return [re.sub(r"\W+", "_", name).strip("_") for name in names]


def _middles(parts: list[MeshPart], names: list[str]) -> dict[str, Array]:
    """Of each link's parts."""
    corners: dict[str, list[Array]] = {}
    for name, part in zip(names, parts, strict=True):
        corners.setdefault(name, []).extend([part.triangles.min(axis=(0, 1)), part.triangles.max(axis=(0, 1))])
    return {name: (np.min(own, axis=0) + np.max(own, axis=0)) / 2 for name, own in corners.items()}


def _collisions(
    spec: mujoco.MjSpec, parts: list[MeshPart], names: list[str], ground: float
) -> tuple[list[tuple[str, Array]], list[tuple[str, Terrain]]]:
    """Convex pieces and, only if those would be too many, a height field. Each comes with the name of its link."""
    links, link_of_part = np.unique(names, return_inverse=True)
    link_of = np.repeat(link_of_part, [len(part.triangles) for part in parts])
    slabs, triangles, covered = floor_slabs(np.concatenate([part.triangles for part in parts]), ground)

    def owner(faces: Array) -> str:
        name = str(links[np.bincount(link_of[faces], trimesh.triangles.area(triangles[faces])).argmax()])
        note_shared(spec, name or "world", [str(each) or "world" for each in links[np.unique(link_of[faces])]])
        return name

    pieces, terrains = [(owner(faces), slab) for faces, slab in slabs], []
    exact = exact_pieces(triangles, covered, MOST_PIECES)
    if exact is not None and len(links) == 1:
        return pieces + [(names[0], points) for points in exact], []
    if exact is None and (terrain := find_terrain(triangles, ground)):
        _log.warning(
            "%d triangles of terrain collide as a height field of %d x %d points, which is up to %.1f cm from them",
            terrain.faces.sum(),
            *terrain.heights.shape[::-1],
            100 * terrain.error,
        )
        covered |= terrain.faces
        terrains.append((owner(terrain.faces), terrain))
    pieces_of = building_pieces
    if exact is None and len(links) > 1:
        _log.warning("the mesh's detailed nodes are simplified for collisions, which reach up to 2 cm outside them")
        pieces_of = scenery_pieces
    for faces in trimesh.grouping.group(link_of):
        faces.sort()
        name = owner(faces)
        pieces += [(name, points) for points in pieces_of(triangles[faces], covered[faces])]
    return pieces, terrains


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
