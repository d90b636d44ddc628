"""A short cut on the CPU: the rays of a packet mostly go one way, so few geoms lie in the beam that holds them all.

The primitive shapes and coarse meshes among those are met here. The ray engine is left only the rays that enter the box
of a fine mesh, or of something that moves during the frame.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.lanes import Floats, Mask, Vectors, lane_bits, lowest_bit, splat, where
from sensor_sim.compute.spatial import Array, subtract
from sensor_sim.geometry.affine import frame_of, turn_to_local
from sensor_sim.geometry.rays.analytic import box_span, intersect_shape
from sensor_sim.geometry.rays.packet import LANES
from sensor_sim.geometry.rays.scene import MISS, Scene
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.selection import Hidden
from sensor_sim.geometry.tessellation import CAPSULE
from sensor_sim.model.blueprint import Blueprint, GeomKind
from sensor_sim.render.beams import BoxTree, beam_around, in_beam, widened
from sensor_sim.render.facets import Facets, Hits, gather_facets, is_coarse, meet_facets
from sensor_sim.render.shader import shader

NO_LIGHT = -1  # in place of a light's index, for rays that are not shadow rays

_SHAPE = np.dtype(
    [
        ("frame", "f4", (4, 3)),
        ("size", "f4", 3),
        ("kind", "i4"),
        ("primitive", "i4"),
        ("casts_shadow", "i4"),
        ("rows", "i4", 2),  # the first and the end of its rows in `Facets`
    ]
)
_SHAPE_BYTES = np.dtype((np.void, _SHAPE.itemsize))
_MOST_GEOMS, _MOST_IN_A_BEAM = 4096, 48  # beyond which the engine's trees are quicker
_MARGIN = 1e-4  # m between a mesh and its box, for rounding


class Boxes(NamedTuple):
    """The geoms in the world. With none, every ray is the engine's."""

    shapes: Array  # of _SHAPE; where the primitive is MISS, a box around the geom
    tree: BoxTree
    facets: Facets
    blockers: Array  # (LANES,): for each light, a shape that shaded all of the last packet, or MISS

    def for_one_thread(self) -> "Boxes":
        return self._replace(blockers=self.blockers.copy())


class Culler:
    def __init__(self, geometry: SceneGeometry, blueprint: Blueprint, hidden: Hidden) -> None:
        rows: list[tuple[Any, ...]] = []
        parts, coarse = [], {}
        for part in geometry.parts(hidden):
            geoms, starts = np.unique(geometry.geoms_of(part.primitives), return_index=True)
            for geom, primitives in zip(geoms, np.split(part.primitives, starts)[1:], strict=True):
                frame, *_, primitive = outline = _outline(geometry, geom, primitives)
                if primitive == MISS and is_coarse(len(primitives)):
                    coarse[len(rows)] = frame, primitives
                rows.append((*outline, part.casts_shadow, 0))
                parts.append(part.part)
            for frame, half_size in zip(*geometry.copy_boxes(part.copies), strict=True):
                rows.append((frame, half_size + _MARGIN, GeomKind.MESH, MISS, part.casts_shadow, 0))
                parts.append(part.part)
        count = 0 if len(rows) > _MOST_GEOMS or len(geometry.flex_primitives) else len(rows)
        shapes, in_parts, rest = np.array(rows[:count], _SHAPE), np.array(parts[:count], int), blueprint.bodies.rest
        meshes = {index: _in_frame(geometry, *mesh) for index, mesh in coarse.items() if index < count}
        facets, shapes["rows"][list(meshes)] = gather_facets(list(meshes.values()))
        frames = np.concatenate([rest.rotations.swapaxes(1, 2), rest.positions[:, None]], axis=1)
        _, corners = _placed(shapes, frames[geometry.part_bodies[in_parts], None])
        order = _neighbours_together(corners, np.arange(count))
        shapes, in_parts = shapes[order], in_parts[order]
        self.movable = np.flatnonzero(geometry.part_bodies[in_parts])
        """Which of the boxes' shapes are not fixed to the world. Only these are placed anew for each frame."""
        self._movable_shapes, self._movable_parts = shapes[self.movable], in_parts[self.movable]
        placed, corners = _placed(shapes, np.eye(4, 3, dtype=np.float32)[None, None])
        shapes["frame"] = placed[:, 0]
        self._fixed = Boxes(shapes, BoxTree.of(corners), facets, np.full(LANES, MISS))

    def boxes(self, scene: Scene) -> Boxes:
        if not len(self.movable):
            return self._fixed
        own = self._movable_shapes.copy()
        frames, corners = _placed(own, scene.frames[self._movable_parts])
        own["frame"], moves = frames[:, 0], scene.knot_counts[self._movable_parts] > 1
        if moves.any():
            lower, upper = corners[moves, :3], corners[moves, 3:]
            own["frame"][moves, :3], own["frame"][moves, 3] = np.eye(3), (lower + upper) / 2
            own["size"][moves], own["primitive"][moves], own["rows"][moves] = (upper - lower) / 2, MISS, 0
        shapes = self._fixed.shapes.view(_SHAPE_BYTES).copy()  # NumPy would copy records one field at a time
        shapes[self.movable] = own.view(_SHAPE_BYTES)
        return self._fixed._replace(shapes=shapes.view(_SHAPE), tree=self._fixed.tree.moved(self.movable, corners))


def _placed(shapes: Array, parts: Array) -> tuple[Array, Array]:
    """For the (shapes, knots, 4, 3) frames of their parts: their own, and the corners of the boxes they sweep."""
    frames = shapes["frame"][:, None] @ parts[:, :, :3]
    frames[:, :, 3] += parts[:, :, 3]
    half_sizes = shapes["size"].copy()
    half_sizes[:, 2] += half_sizes[:, 0] * (shapes["kind"] == CAPSULE)
    reach = (half_sizes[:, None, None] @ np.abs(frames[:, :, :3]))[:, :, 0]
    return frames, widened((frames[:, :, 3] - reach).min(axis=1), (frames[:, :, 3] + reach).max(axis=1))


def _outline(geometry: SceneGeometry, geom: int, primitives: Array) -> tuple[Array, Array, int, int]:
    """The frame, size, kind and primitive of a geom, or of a box around its triangles."""
    shape, corners = geometry.shapes[geom], geometry.primitives[primitives, :3]
    if corners[0, 0] < 0:
        return shape["frame"], shape["size"], shape["kind"], primitives[0]
    axes = shape["frame"][:3]
    points = geometry.vertices[corners.min() : corners.max() + 1] @ axes.T
    lower, upper = points.min(axis=0) - _MARGIN, points.max(axis=0) + _MARGIN
    return np.vstack([axes, (lower + upper) / 2 @ axes]), (upper - lower) / 2, shape["kind"], MISS


def _in_frame(geometry: SceneGeometry, frame: Array, primitives: Array) -> tuple[Array, Array]:
    """The corners of triangles, in a frame within their part's; and their primitives."""
    return (geometry.corners(primitives) - frame[3]) @ frame[:3].T, primitives


def _neighbours_together(corners: Array, indices: Array) -> Array:
    """An order in which each run of LANES boxes is compact."""
    if len(indices) <= LANES:
        return indices
    lower, upper = corners[indices, :3], corners[indices, 3:]
    orders = [indices[np.argsort(measure, kind="stable")] for measure in (*(lower + upper).T, *(upper - lower).T)]
    splits = (np.split(order, [at]) for order in orders for at in _split_places(len(indices)))
    halves = min(splits, key=lambda halves: sum(_area(corners[half]) * -(-len(half) // LANES) for half in halves))
    return np.concatenate([_neighbours_together(corners, half) for half in halves])


def _split_places(count: int) -> set[int]:
    """Near the middle, or so as to set a group of outliers apart."""
    groups = -(-count // LANES)
    return {LANES * (groups // 2), *((LANES, LANES * (groups - 1)) if groups <= LANES else ())}


def _area(corners: Array) -> float:
    x, y, z = (corners[:, 3:].max(axis=0) - corners[:, :3].min(axis=0)).tolist()
    return x * y + y * z + z * x


@shader
def meet_shapes(
    boxes: Boxes, origin: Vectors, direction: Vectors, near: Floats, far: Floats, light: int
) -> tuple[Hits, Mask]:
    """The nearest hits, at `far` where there is none; and whether the engine might find nearer ones."""
    is_active, is_shadow, slot = far > 0.0, light != NO_LIGHT, light % LANES
    hits = Hits(far, splat(MISS), splat(0.0), splat(0.0))
    if is_shadow and boxes.blockers[slot] != MISS:
        shape = boxes.shapes[boxes.blockers[slot]]
        if not lane_bits(is_active & (intersect_shape(shape, origin, direction, near) >= far)):
            return Hits(far, splat(shape.primitive), hits.u, hits.v), splat(False)
        boxes.blockers[slot] = MISS
    tree, beam = boxes.tree, beam_around(origin, direction, far, is_active)
    unknown_from, count = splat(math.inf if len(boxes.shapes) else 0.0), 0
    for row in range(len(tree.group_bounds)):
        groups = in_beam(tree.group_bounds[row], beam)
        while groups:
            group, groups = np.uint32(row * LANES + lowest_bit(groups)), groups & (groups - 1)
            members = in_beam(tree.bounds[group], beam)
            while members:
                index, members = np.uint32(group * LANES + lowest_bit(members)), members & (members - 1)
                shape, count = boxes.shapes[index], count + 1
                if count > _MOST_IN_A_BEAM:
                    return hits, is_active
                if is_shadow and not shape.casts_shadow:
                    continue
                if shape.primitive == MISS:
                    is_open = is_active & (hits.primitive == MISS) if is_shadow else is_active
                    hits, entry = _meet_mesh(boxes.facets, shape, origin, direction, near, is_open, hits)
                    unknown_from = min(unknown_from, entry)
                else:
                    distance = intersect_shape(shape, origin, direction, near)
                    hits = where(distance < hits.distance, Hits(distance, splat(shape.primitive), hits.u, hits.v), hits)
                if is_shadow and not lane_bits(is_active & (hits.primitive == MISS)):
                    boxes.blockers[slot] = MISS if shape.primitive == MISS else index
                    return hits, splat(False)
    return hits, is_active & (unknown_from < hits.distance)


@shader
def _meet_mesh(
    facets: Facets, box: Any, origin: Vectors, direction: Vectors, near: Floats, is_active: Mask, hits: Hits
) -> tuple[Hits, Floats]:
    """The nearer hits, and from where on the rays are left to the engine, or infinity."""
    frame = frame_of(box.frame)
    start, step = turn_to_local(frame, subtract(origin, frame[3])), turn_to_local(frame, direction)
    enter, leave = box_span(box.size, start, step)
    is_active, is_known = is_active & (max(enter, 0.0) <= min(leave, hits.distance)), False
    if lane_bits(is_active) and box.rows[0] < box.rows[1]:
        hits, is_known = meet_facets(facets, box.rows, start, step, near, is_active, hits)
    return hits, where(is_active & (not is_known), enter, math.inf)
