"""What a camera draws, as a tree over the geoms that is posed for each frame, and a tree for each mesh."""

import math
import weakref
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.lanes import LANES
from sensor_sim.compute.spatial import Array
from sensor_sim.geometry.rays.analytic import ANALYTIC_KINDS
from sensor_sim.geometry.rays.scene import Scene
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.selection import Hidden
from sensor_sim.geometry.tessellation import CAPSULE, tessellate
from sensor_sim.model.blueprint import Blueprint, GeomKind
from sensor_sim.model.blueprint_shapes import MeshAsset
from sensor_sim.render.raster.wide_trees import EMPTY, ENGINE, NODE, SOLID, build_wide_tree, moved_links, padded_box

NONE_HIDDEN = -1
_CLUSTER = np.dtype([("corners", "f4", (3, 3, LANES)), ("face", "i4", LANES)])  # a spare lane's face is -1
_OUTLINE = np.dtype([("centre", "f4", 3), ("half", "f4", 3), ("link", "i4"), ("first_flag", "i4")])
_MARGIN_PER_METRE = 2e-6  # for the rounding of a part's frame


class Boxes(NamedTuple):
    top: Array  # of NODE, in the world. Its leaves are geoms.
    outlines: Array  # (geoms,): a box in the geom's frame, its link in `nodes`, and where its flags start
    nodes: Array  # of NODE: the meshes' trees, each in its own frame. Their leaves are clusters.
    clusters: Array  # up to LANES neighbouring triangles each
    is_hidden: Array  # a flag for each face of the geoms that are hidden in part


class _MeshTree(NamedTuple):
    nodes: Array
    faces: Array  # (clusters, LANES)
    box: tuple[Array, Array]


_TREE_OF_MESH = weakref.WeakKeyDictionary[MeshAsset, _MeshTree]()  # Meshes outlive a spawn, and so do their trees.


class BoxPoser:
    def __init__(self, geometry: SceneGeometry, blueprint: Blueprint, hidden: Hidden) -> None:
        outlines, nodes, clusters = geometry.shared(_plant_meshes, None, blueprint)
        table, shapes, outlines = blueprint.geoms, geometry.shapes, outlines.copy()
        geoms = np.setdiff1d(np.flatnonzero(outlines["link"] != EMPTY), np.fromiter(hidden.geoms, int))
        own, turns = outlines[geoms], table.rest_rotations[geoms].astype(float)
        centres = table.rest_positions[geoms] + (turns @ own["centre"][..., None])[..., 0]
        reach = (np.abs(turns) @ own["half"][..., None])[..., 0]
        # One more item, which starts as a point, stands for all flexes.
        lower, upper = (np.vstack([corners, np.zeros(3)]) for corners in (centres - reach, centres + reach))
        top, items = build_wide_tree(lower, upper, 1)
        top["grain"], links = np.inf, top["link"]
        places = np.argwhere((links < 0) & (links > ENGINE))[items[:, 0].argsort()]
        links[*places.T] = [*(-1 - geoms), ENGINE if len(geometry.flex_primitives) else EMPTY]
        self._flex_place = places[-1]
        self._movable = np.ascontiguousarray(places[:-1][geometry.part_bodies[shapes["part"][geoms]] != 0])

        triangles = np.fromiter(hidden.triangles, np.int32)
        cut = np.unique(geometry.geoms_of(triangles))
        counts = shapes["end"][cut] - shapes["first"][cut]
        outlines["first_flag"][cut] = np.cumsum(counts) - counts
        self._at_rest = Boxes(top, outlines, nodes, clusters, np.isin(geometry.primitives_of(cut), triangles))

    def pose(self, scene: Scene) -> Boxes:
        if not len(self._movable) and not scene.flex_vertices.size:
            return self._at_rest
        top = self._at_rest.top.view(np.uint8).copy().view(NODE)  # NumPy would copy records one field at a time.
        if scene.flex_vertices.size:
            (node, slot), points = self._flex_place, scene.flex_vertices.reshape(-1, 3)
            top["centre"][node, :, slot], top["half"][node, :, slot] = padded_box(points.min(0), points.max(0))
        _move_boxes(top, self._movable, self._at_rest.outlines, scene.shapes, scene.frames, scene.knot_counts)
        return self._at_rest._replace(top=top)


def _plant_meshes(geometry: SceneGeometry, blueprint: Blueprint) -> tuple[Array, Array, Array]:
    """`Boxes.outlines`, `Boxes.nodes` and `Boxes.clusters`. The geoms that place one mesh share its tree."""
    table, shapes = blueprint.geoms, geometry.shapes[: len(blueprint.geoms)]
    outlines, is_solid = np.zeros(len(table), _OUTLINE), np.isin(table.kind, ANALYTIC_KINDS)
    half = shapes["size"] + np.outer((shapes["kind"] == CAPSULE) * shapes["size"][:, 0], (0, 0, 1))
    is_seen, outlines["first_flag"] = shapes["end"] > shapes["first"], NONE_HIDDEN
    outlines["half"], outlines["link"] = padded_box(-half, half)[1], np.where(is_seen & is_solid, SOLID, EMPTY)
    placing: dict[tuple[int, int], list[int]] = {}
    for geom in np.flatnonzero(is_seen & ~is_solid).tolist():
        placing.setdefault((table.kind[geom], table.asset[geom]), []).append(geom)
    meshes = [_mesh_with_tree(blueprint, geoms[0]) for geoms in placing.values()]
    nodes = np.concatenate([np.empty(0, NODE), *(tree.nodes for _, tree in meshes)])
    clusters, first_node, first_cluster = np.empty(sum(len(tree.faces) for _, tree in meshes), _CLUSTER), 0, 0
    for geoms, (mesh, tree) in zip(placing.values(), meshes, strict=True):
        nodes["link"][first_node:][: len(tree.nodes)] = moved_links(tree.nodes["link"], first_node, first_cluster)
        own = clusters[first_cluster:][: len(tree.faces)]
        own["face"] = tree.faces
        for corner in range(3):
            own["corners"][:, corner] = mesh.vertices[mesh.faces[tree.faces, corner]].swapaxes(1, 2)
        outlines["centre"][geoms], outlines["half"][geoms] = tree.box
        outlines["link"][geoms] = first_node if len(own) > 1 else -1 - first_cluster
        first_node, first_cluster = first_node + len(tree.nodes), first_cluster + len(own)
    return outlines, nodes, clusters


def _mesh_with_tree(blueprint: Blueprint, geom: int) -> tuple[Any, _MeshTree]:
    if blueprint.geoms.kind[geom] != GeomKind.MESH:
        return (mesh := tessellate(blueprint, geom)), _grow_tree(mesh)
    if (asset := blueprint.meshes[blueprint.geoms.asset[geom]]) not in _TREE_OF_MESH:
        _TREE_OF_MESH[asset] = _grow_tree(asset)
    return asset, _TREE_OF_MESH[asset]


def _grow_tree(mesh: Any) -> _MeshTree:
    a, b, c = mesh.vertices[mesh.faces.T]
    nodes, faces = build_wide_tree(np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c), LANES)
    return _MeshTree(nodes, faces, padded_box(mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)))


@kernel(_nrt=False)
def _move_boxes(top: Array, places: Array, outlines: Array, shapes: Array, frames: Array, knot_counts: Array) -> None:
    """Fit the boxes at these (node, slot) places to their geoms, and then those of all nodes to their children."""
    for node, slot in places:
        geom = -1 - top[node].link[slot]
        shape = shapes[geom]
        for axis in range(3):
            lower, upper = math.inf, -math.inf
            for knot in range(knot_counts[shape.part]):
                centre, reach = _along(outlines[geom], shape.frame, frames[shape.part, knot], axis)
                lower, upper = min(lower, centre - reach), max(upper, centre + reach)
            _fit(top[node], slot, axis, lower, upper)
        if knot_counts[shape.part] > 1:  # Each row sees it in another place.
            top[node].link[slot] = ENGINE
    for node in range(len(top) - 1, -1, -1):
        for slot in range(LANES):
            for axis in range(3 if top[node].link[slot] >= 0 else 0):
                child, lower, upper = top[top[node].link[slot]], math.inf, -math.inf
                for each in range(LANES):
                    if child.link[each] != EMPTY:
                        centre, reach = child.centre[axis, each], child.half[axis, each]
                        lower, upper = min(lower, centre - reach), max(upper, centre + reach)
                _fit(top[node], slot, axis, lower, upper)


@kernel(**INLINE)
def _along(outline: Any, in_part: Array, part: Array, axis: int) -> tuple[float, float]:
    """The middle and the half width of a geom's box, along an axis of the world."""
    centre, reach = part[3, axis] * 1.0, 0.0
    for row in range(4):
        share = in_part[row, 0] * part[0, axis] + in_part[row, 1] * part[1, axis] + in_part[row, 2] * part[2, axis]
        centre += share * (outline.centre[row] if row < 3 else 1.0)
        reach += abs(share) * (outline.half[row] if row < 3 else _MARGIN_PER_METRE)
    return centre, reach


@kernel(**INLINE)
def _fit(node: Any, slot: int, axis: int, lower: float, upper: float) -> None:
    node.centre[axis, slot] = (upper + lower) / 2
    node.half[axis, slot] = (upper - lower) / 2 + _MARGIN_PER_METRE * (abs(lower) + abs(upper))
