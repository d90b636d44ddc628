"""Drawing a cluster of triangles on a block: a lane for each triangle, then for each tile, and then for each pixel.

A ray is inside a triangle where it passes all three edges on the same side. Each side is a linear function of its
slopes, and so is the reciprocal of its depth. So nothing is clipped or snapped to a grid, and the depth is exact.
"""

import math
from typing import Any

import numpy as np

from sensor_sim.compute.kernel import stack_allocator
from sensor_sim.compute.lane_memory import load, save
from sensor_sim.compute.lanes import LANES, Floats, Mask, Vectors, lane_bits, lowest_bit, splat, where
from sensor_sim.compute.spatial import Array, cross, dot, scale, subtract
from sensor_sim.geometry.affine import Frame, turn_to_local
from sensor_sim.render.raster.canvas import Block, keep_nearer, taxicab
from sensor_sim.render.rays import load_vectors, save_vectors
from sensor_sim.render.shader import shader

_OVERLAP = 8e-8  # of a triangle's distance, by which its edges move out, so that rounding lets no ray slip between two
_DOUBT = 256 * _OVERLAP  # A triangle that looks thinner is left to the engine, since rounding decides where it is hit.
_SLOPE_MARGIN = 1e-5

new_triangles = stack_allocator(
    np.dtype(
        [
            ("sides", "f4", (3, 3, LANES)),  # for the edge opposite each corner, the normal of its plane with the eye
            ("edges", "f4", (3, 3, LANES)),
            ("play", "f4", (3, LANES)),  # how much the camera's drift can add to each side
            ("normal", "f4", (3, LANES)),  # away from the eye
            ("slopes", "f4", (2, 2, LANES)),  # the least and the greatest, along x and y
            *((name, "f4", LANES) for name in ("offset", "offset_play", "nearest", "least_facing")),
        ]
    )
)


@shader
def draw_cluster(
    canvas: Any, block: Block, work: Any, cluster: Any, frame: Frame, tiles: int, first: int, is_hidden: Array
) -> bool:
    """On the `tiles`, a bit for each; False if that left the canvas as it was.

    `frame` is the block's in the mesh's, whose first primitive is `first`.
    """
    axes, drift = splat(frame), block.drift
    a = b = c = axes[3]
    for corner in range(3):  # A loop, so that a vertex gets the very same place in all its triangles.
        a, b, c = b, c, turn_to_local(axes, subtract(load_vectors(cluster.corners[corner]), axes[3]))
    nearest = min(a[2], b[2], c[2])
    is_near = (load(cluster.face) >= 0) & (max(a[2], b[2], c[2]) > -drift)
    per_depth = 1.0 / a[2], 1.0 / b[2], 1.0 / c[2]
    margin = where(nearest > 0.0, _SLOPE_MARGIN + drift * max(per_depth[0], per_depth[1], per_depth[2]), math.inf)
    is_near = is_near & _bound(work.slopes[0], (a[0], b[0], c[0]), per_depth, margin, block.spread[0])
    is_near = is_near & _bound(work.slopes[1], (a[1], b[1], c[1]), per_depth, margin, block.spread[1])
    if not lane_bits(is_near):
        return False
    edges = subtract(c, b), subtract(a, c), subtract(b, a)
    normal, reach = cross(edges[1], edges[2]), max(taxicab(a), taxicab(b), taxicab(c))
    least_facing = _DOUBT * reach * max(taxicab(edges[0]), taxicab(edges[1]), taxicab(edges[2]))
    offset, offset_play = dot(normal, a), drift * taxicab(normal) + _OVERLAP * reach * taxicab(normal)
    save(work.nearest, nearest - drift)
    save(work.least_facing, least_facing)
    save(work.offset_play, offset_play)
    has_drawn, squared_reach = False, max(dot(a, a), dot(b, b), dot(c, c))
    # Those that face the camera go first, since they mostly hide the others. One that is seen edge on may do both.
    for sign in (np.float32(-1.0), np.float32(1.0)):
        is_drawn = is_near & (offset * sign > -offset_play)
        if not lane_bits(is_drawn):
            continue
        is_drawn = is_drawn & _set_edge(work, 0, block, b, scale(edges[0], sign), squared_reach)
        is_drawn = is_drawn & _set_edge(work, 1, block, c, scale(edges[1], sign), squared_reach)
        is_drawn = is_drawn & _set_edge(work, 2, block, a, scale(edges[2], sign), squared_reach)
        save_vectors(work.normal, scale(normal, sign))
        save(work.offset, offset * sign)
        pending = lane_bits(is_drawn)
        while pending:
            index, pending = np.uint32(lowest_bit(pending)), pending & (pending - 1)
            face, covered = np.uint32(cluster.face[index]), tiles & lane_bits(_may_cover(canvas, work, index))
            if len(is_hidden) and is_hidden[face]:
                continue
            while covered:
                tile, covered = np.uint32(lowest_bit(covered)), covered & (covered - 1)
                _draw_on_tile(canvas, tile, work, index, np.int32(first + face), drift > 0.0)
                has_drawn = True
    return has_drawn


@shader
def _bound(slopes: Array, corners: Vectors, per_depth: Vectors, margin: Floats, spread: float) -> Mask:
    """Store the range of the corners' slopes along one axis, and tell whether it meets the block's."""
    a, b, c = corners[0] * per_depth[0], corners[1] * per_depth[1], corners[2] * per_depth[2]
    least, most = where(margin < math.inf, (min(a, b, c) - margin, max(a, b, c) + margin), (-math.inf, math.inf))
    save(slopes[0], least)
    save(slopes[1], most)
    return (least <= spread) & (most >= -spread)


@shader
def _set_edge(work: Any, number: int, block: Block, start: Vectors, edge: Vectors, squared_reach: Floats) -> Mask:
    """Store an edge, and tell whether any of the block lies on its inner side."""
    (x, y, z), play = cross(start, edge), block.drift * taxicab(edge)
    z = z + _OVERLAP * math.sqrt(squared_reach * dot(edge, edge))  # Taxicab lengths would widen outlines threefold.
    save_vectors(work.sides[number], (x, y, z))
    save_vectors(work.edges[number], edge)
    save(work.play[number], play)
    return abs(x) * block.spread[0] + abs(y) * block.spread[1] + z + play >= 0.0


@shader
def _may_cover(canvas: Any, work: Any, index: int) -> Mask:
    """The tiles in which a triangle may be seen."""
    middle, spread = (load(canvas.middle[0]), load(canvas.middle[1])), (load(canvas.spread[0]), load(canvas.spread[1]))
    farthest, least = load(canvas.farthest), splat(math.inf)
    for edge in range(3):
        least = min(least, _greatest_within(_column(work.sides[edge], index), middle, spread) + work.play[edge, index])
    for axis in range(2):
        lowest, highest = work.slopes[axis, 0, index], work.slopes[axis, 1, index]
        least = min(least, highest - (middle[axis] - spread[axis]), middle[axis] + spread[axis] - lowest)
    facing = _greatest_within(_column(work.normal, index), middle, spread) + work.least_facing[index]
    is_in_front = (work.nearest[index] < farthest) & (work.offset[index] - work.offset_play[index] < farthest * facing)
    return (least >= 0.0) & is_in_front


@shader
def _greatest_within(plane: Vectors, middle: Any, spread: Any) -> Floats:
    return _at(plane, middle[0], middle[1]) + abs(plane[0]) * spread[0] + abs(plane[1]) * spread[1]


@shader
def _draw_on_tile(canvas: Any, tile: int, work: Any, index: int, primitive: int, drifts: bool) -> None:
    x, y, normal = load(canvas.slope[tile, 0]), load(canvas.slope[tile, 1]), _column(work.normal, index)
    a = _at(_column(work.sides[0], index), x, y)
    b = _at(_column(work.sides[1], index), x, y)
    c = _at(_column(work.sides[2], index), x, y)
    offset, facing = splat(work.offset[index]), _at(normal, x, y)
    if drifts:
        origin = load_vectors(canvas.offset[tile])
        moment, offset = cross(origin, (x, y, splat(1.0))), offset - dot(normal, origin)
        a = a + dot(_column(work.edges[0], index), moment)
        b = b + dot(_column(work.edges[1], index), moment)
        c = c + dot(_column(work.edges[2], index), moment)
    is_inside, is_sure, per_facing = min(a, b, c) >= 0.0, facing > work.least_facing[index], 1.0 / facing
    if lane_bits(is_inside & (facing <= work.least_facing[index])):
        canvas.unknown_from[tile] = min(canvas.unknown_from[tile], max(work.nearest[index], np.float32(0.0)))
    keep_nearer(canvas, tile, is_inside & is_sure, offset * per_facing, primitive, b * per_facing, c * per_facing)


@shader
def _column(rows: Array, index: int) -> Vectors:
    return splat((rows[0, index], rows[1, index], rows[2, index]))


@shader
def _at(plane: Vectors, x: Floats, y: Floats) -> Floats:
    return plane[0] * x + (plane[1] * y + plane[2])
