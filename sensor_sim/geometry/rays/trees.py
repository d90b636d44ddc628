"""The portable engine's two levels: a tree for each part, built once, and one over the parts for each pose.

A copy of a shared mesh is a single item of its part's tree, which leads on to the mesh's own.
"""

import math
from typing import NamedTuple

import numpy as np

from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.spatial import Array, Vector, add, store
from sensor_sim.geometry.affine import frame_of, row_at, turn_to_parent
from sensor_sim.geometry.bvh import Bvh, build_bvh, join_trees
from sensor_sim.geometry.rays.scene import Copy, Part
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.selection import Hidden

PART, ROOT, CASTS_SHADOW = 0, 1, 2  # the columns of `Trees.instances`
COPY_GEOM, MESH_ROOT = 0, 1  # the columns of `Trees.copies`
_MARGIN = 1e-4  # m around a moving box, for the rounding of its frame
_MOST_LONE_LEAVES = 256  # primitives in a part that gives each a leaf: these are mostly analytic, and costly to test


class Trees(NamedTuple):
    top: Bvh  # each leaf holds one instance or, counting on from them, one flex primitive; no order means no world
    forest: Bvh  # the parts' and shared meshes' trees end to end, whose order holds rows, or -1 - n for copy n
    instances: Array  # (instances, 3) int32
    copies: Array  # (copies, 2) int32
    flex_primitives: Array
    flex_faces: Array


class NumbaEngine:
    def __init__(self, geometry: SceneGeometry, hidden: Hidden) -> None:
        forest, instances, copies = geometry.shared(_plant_forest, hidden, hidden)
        flex_faces = np.ascontiguousarray(geometry.primitives[geometry.flex_primitives, :3])
        self._trees = Trees(forest, forest, instances, copies, geometry.flex_primitives, flex_faces)

    def update(self, frames: Array, knot_counts: Array, flex_vertices: Array) -> Trees:
        """Build the top level over the boxes that each instance and flex triangle sweeps."""
        boxes = np.empty((len(self._trees.instances) + len(self._trees.flex_faces), 6))
        _sweep_boxes(self._trees, frames, knot_counts, flex_vertices, boxes)
        return self._trees._replace(top=build_bvh(boxes[:, :3], boxes[:, 3:], leaf_size=1))


@kernel(_nrt=False)
def _sweep_boxes(trees: Trees, frames: Array, knot_counts: Array, flex_vertices: Array, boxes: Array) -> None:
    for item in range(len(boxes)):
        lower, upper = swept_box(trees, item, frames, knot_counts, flex_vertices)
        store(boxes[item], 0, lower)
        store(boxes[item], 3, upper)


@kernel(**INLINE)
def swept_box(
    trees: Trees, item: int, frames: Array, knot_counts: Array, flex_vertices: Array
) -> tuple[Vector, Vector]:
    """The lower and upper corner of all that an item of the top level covers during the span."""
    box = (math.inf, math.inf, math.inf), (-math.inf, -math.inf, -math.inf)
    if item >= len(trees.instances):
        for knot in range(len(flex_vertices)):
            for corner in range(3):
                box = _grown(box, row_at(flex_vertices[knot], trees.flex_faces[item - len(trees.instances), corner]))
        return box
    part, own = trees.instances[item, PART], trees.forest.bounds[trees.instances[item, ROOT]]
    for knot in range(knot_counts[part]):
        frame = frame_of(frames[part, knot])
        for corner in range(8):
            point = own[3 * (corner & 1)], own[1 + 3 * (corner >> 1 & 1)], own[2 + 3 * (corner >> 2)]
            box = _grown(box, add(frame[3], turn_to_parent(frame, point)))
    return box


@kernel(**INLINE)
def _grown(box: tuple[Vector, Vector], point: Vector) -> tuple[Vector, Vector]:
    (lower, upper), (x, y, z) = box, point
    return (
        (min(lower[0], x - _MARGIN), min(lower[1], y - _MARGIN), min(lower[2], z - _MARGIN)),
        (max(upper[0], x + _MARGIN), max(upper[1], y + _MARGIN), max(upper[2], z + _MARGIN)),
    )


def _part_tree(geometry: SceneGeometry, part: Part) -> Bvh:
    """Its copies are numbered within the part."""
    items = np.concatenate([part.primitives, -1 - np.arange(len(part.copies), dtype=np.int32)])
    lower, upper = map(np.vstack, zip(geometry.bounds(part.primitives), geometry.copy_bounds(part.copies), strict=True))
    tree = build_bvh(lower, upper, 1 if len(part.primitives) <= _MOST_LONE_LEAVES else 4)
    return tree._replace(order=items[tree.order])


def _mesh_tree(geometry: SceneGeometry, copy: Copy) -> Bvh:
    rows = np.delete(np.arange(copy.rows.start, copy.rows.stop, dtype=np.int32), copy.left_out)
    corners = geometry.vertices[geometry.primitives[rows, :3]]
    tree = build_bvh(corners.min(axis=1), corners.max(axis=1))
    return tree._replace(order=rows[tree.order])


def _plant_forest(geometry: SceneGeometry, hidden: Hidden) -> tuple[Bvh, Array, Array]:
    """`Trees.forest`, `Trees.instances` and `Trees.copies`."""
    parts, trees = geometry.parts(hidden), []
    copies: list[Copy] = []
    for part in parts:
        tree = geometry.shared(_part_tree, part.identity, part)
        trees.append(tree._replace(order=np.where(tree.order < 0, tree.order - len(copies), tree.order)))
        copies += part.copies
    meshes = {copy.identity: copy for copy in copies}
    forest, roots = join_trees([*trees, *(_mesh_tree(geometry, copy) for copy in meshes.values())])
    instances = [(part.part, root, part.casts_shadow) for part, root in zip(parts, roots[: len(parts)], strict=True)]
    mesh_roots = dict(zip(meshes, roots[len(parts) :], strict=True))
    placed = [(copy.geom, mesh_roots[copy.identity]) for copy in copies]
    return forest, np.array(instances, np.int32).reshape(-1, 3), np.array(placed, np.int32).reshape(-1, 2)
