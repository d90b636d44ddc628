"""Drawing the blocks of an image. Each walks the trees from near to far, and skips what is beside it or hidden.

What rays find sooner is left to the ray engine, in the tiles where it may be seen: triangles smaller than a pixel,
flexes, and whatever moves during the frame.
"""

from typing import Any

import numpy as np

from sensor_sim.compute.kernel import kernel, stack_allocator
from sensor_sim.compute.lane_memory import load, save, save_where
from sensor_sim.compute.lanes import LANES, Floats, Mask, Vectors, greatest, lane_bits, lowest_bit, splat
from sensor_sim.compute.spatial import Array, add, dot, subtract
from sensor_sim.geometry.affine import Frame, frame_of, turn_to_local, turn_to_parent
from sensor_sim.geometry.rays.analytic import box_span, intersect_in_frame
from sensor_sim.geometry.rays.scene import RAY_START, Scene
from sensor_sim.render.film import TILE, CameraView, chosen_pixels
from sensor_sim.render.raster.boxes import NONE_HIDDEN, Boxes
from sensor_sim.render.raster.canvas import (
    BLOCK,
    Block,
    find_farthest,
    finish_tile,
    keep_nearer,
    new_canvas,
    start_block,
    tile_pixels,
)
from sensor_sim.render.raster.triangles import draw_cluster, new_triangles
from sensor_sim.render.raster.wide_trees import EMPTY, ENGINE, SOLID
from sensor_sim.render.rays import Hits, load_vectors
from sensor_sim.render.shader import shader

_TILE_HITS = np.dtype([(name, "i4" if name == "primitive" else "f4", LANES) for name in Hits._fields])
_WORLD = -1  # in place of a geom, for a box of the top tree
_FINEST = 0.05  # of a tile's squared radius, which is 4.5 pixels: the least area for each triangle that is drawn
_MOST_VISITS, _MOST_WAITING = 400, 256  # boxes for one block, beyond which the engine is quicker

# The boxes that wait, with the nearest last. A place is `node * LANES + slot`.
_new_queue = stack_allocator(
    np.dtype(
        [
            ("depths", "f4", LANES),
            ("depth", "f4", _MOST_WAITING),
            *((name, "i4", _MOST_WAITING) for name in ("place", "geom")),
        ]
    )
)


def first_hits(scene: Scene, boxes: Boxes, view: CameraView, chosen: Array, samples: Array, rows: range) -> Array:
    """What the rays of the `chosen` pixels meet first, beyond RAY_START, in some rows of tiles that start a block.

    For each row, column and sample it has a record with the fields of `Hits`, which `load_hits` reads.
    """
    blocks = -(-len(rows) // BLOCK), -(-view.width // (BLOCK * TILE))
    hits = np.empty((blocks[0] * BLOCK, blocks[1] * BLOCK, len(samples)), _TILE_HITS)
    _draw_blocks(scene, boxes, view, chosen, samples, rows.start // BLOCK, hits)
    return hits


@shader
def load_hits(record: Any) -> Hits:
    return Hits(load(record.distance), load(record.primitive), load(record.u), load(record.v))


@kernel(_nrt=False)
def _draw_blocks(
    scene: Scene, boxes: Boxes, view: CameraView, chosen: Array, samples: Array, first_row: int, out: Array
) -> None:
    canvas, queue, triangles = new_canvas(), _new_queue(), new_triangles()
    for row in range(out.shape[0] // BLOCK):
        for column in range(out.shape[1] // BLOCK):
            is_wanted = not len(chosen)
            for tile in range(LANES if len(chosen) else 0):
                is_wanted |= lane_bits(chosen_pixels(chosen, tile_pixels(view, column, first_row + row, tile))) != 0
            for sample in range(len(samples) if is_wanted else 0):
                block = start_block(canvas, view, chosen, column, first_row + row, samples[sample])
                if not (block.is_narrow and _walk(scene, boxes, canvas, block, queue, triangles)):
                    save(canvas.unknown_from, splat(0.0))
                for tile in range(np.uint32(LANES)):
                    hits = finish_tile(canvas, tile, scene)
                    record = out[row * BLOCK + (tile >> 2), column * BLOCK + (tile & 3), sample]
                    save(record.distance, hits.distance)
                    save(record.primitive, hits.primitive)
                    save(record.u, hits.u)
                    save(record.v, hits.v)


@shader
def _walk(scene: Scene, boxes: Boxes, canvas: Any, block: Block, queue: Any, triangles: Any) -> bool:
    """Draw all that the block may see. False if it gave up."""
    farthest, finest = find_farthest(canvas), _FINEST * greatest(load(canvas.radius)) ** 2
    geom, frame = np.int32(_WORLD), _single(block.frame)
    waiting, visits = _open(boxes.top[0], np.int64(0), geom, frame, block, farthest, queue, np.int64(0)), 0
    while waiting:
        waiting -= 1
        depth, place, owner = queue.depth[waiting], np.uint32(queue.place[waiting]), queue.geom[waiting]
        if depth >= farthest:
            continue
        visits += 1
        if visits > _MOST_VISITS or waiting > _MOST_WAITING - LANES:
            return False
        nodes = boxes.top if owner == _WORLD else boxes.nodes
        node, slot = nodes[place // np.uint32(LANES)], place % np.uint32(LANES)
        link, centre, half = node.link[slot], _triple(node.centre[:, slot]), _triple(node.half[:, slot])
        if owner == _WORLD and ENGINE < link < 0:
            owner, nodes = np.int32(-1 - link), boxes.nodes
            outline = boxes.outlines[np.uint32(owner)]
            link, centre, half = outline.link, _triple(outline.centre), _triple(outline.half)
        if owner != geom:
            geom, frame = owner, _single(block.frame if owner == _WORLD else _in_geom(scene, owner, block.frame))
        entry, is_seen = _enter_box(canvas, block, frame, centre, half)
        if not lane_bits(is_seen):
            continue
        if link >= 0:
            grain = dot(_triple(nodes[np.uint32(link)].grain), _magnitudes(frame[2]))
            if not grain < finest * depth * depth:
                waiting = _open(nodes[np.uint32(link)], link + 0, geom, frame, block, farthest, queue, waiting)
                continue
        if link >= 0 or link == ENGINE:
            save_where(canvas.unknown_from, is_seen, entry)
        elif link == SOLID:
            _draw_solid(canvas, block, scene.shapes[np.uint32(geom)], frame, lane_bits(is_seen))
        else:
            first, first_flag = scene.shapes[np.uint32(geom)].first, boxes.outlines[np.uint32(geom)].first_flag
            flags = boxes.is_hidden[len(boxes.is_hidden) if first_flag == NONE_HIDDEN else first_flag :]
            cluster = boxes.clusters[np.uint32(-1 - link)]
            if not draw_cluster(canvas, block, triangles, cluster, frame, lane_bits(is_seen), first, flags):
                continue
        farthest = find_farthest(canvas)
    return True


@shader
def _open(node: Any, link: int, geom: int, frame: Frame, block: Block, farthest: float, queue: Any, first: int) -> int:
    """Queue those of a node's children that may be in the block, after the `first` that wait. Return how many wait."""
    axes, half = splat(frame), load_vectors(node.half)
    x, y, z = turn_to_local(axes, subtract(load_vectors(node.centre), axes[3]))
    reach = dot(_magnitudes(axes[2]), half) + block.drift
    near, far = max(z - reach, 0.0), min(z + reach, farthest)
    is_inside = (load(node.link) != EMPTY) & (near <= far)
    is_inside = is_inside & (abs(x) - dot(_magnitudes(axes[0]), half) <= far * block.spread[0] + block.drift)
    is_inside = is_inside & (abs(y) - dot(_magnitudes(axes[1]), half) <= far * block.spread[1] + block.drift)
    save(queue.depths, near)
    slots, waiting = lane_bits(is_inside), first
    while slots:
        slot, slots, at = np.uint32(lowest_bit(slots)), slots & (slots - 1), waiting
        while at > first and queue.depth[np.uint32(at - 1)] < queue.depths[slot]:
            to, source, at = np.uint32(at), np.uint32(at - 1), at - 1
            queue.depth[to], queue.place[to] = queue.depth[source], queue.place[source]
        queue.depth[np.uint32(at)], queue.place[np.uint32(at)] = queue.depths[slot], link * LANES + slot
        queue.geom[np.uint32(waiting)], waiting = geom, waiting + 1
    return waiting


@shader
def _enter_box(canvas: Any, block: Block, frame: Frame, centre: Any, half: Any) -> tuple[Floats, Mask]:
    """For each tile, a depth before which its rays are outside a box, and whether they may enter it at all."""
    start, farthest = subtract(frame[3], centre), load(canvas.farthest)
    end = min(farthest, dot(_magnitudes(frame[2]), half) - dot(frame[2], start) + block.drift)
    width = load(canvas.radius) * end + block.drift
    step = turn_to_parent(splat(frame), (load(canvas.middle[0]), load(canvas.middle[1]), splat(1.0)))
    enter, leave = box_span(add(splat(half), (width, width, width)), splat(start), step)
    enter = max(enter, 0.0)
    return enter, (enter <= leave) & (enter < end)


@shader
def _draw_solid(canvas: Any, block: Block, shape: Any, frame: Frame, tiles: int) -> None:
    axes = splat(frame)
    while tiles:
        tile, tiles, start = np.uint32(lowest_bit(tiles)), tiles & (tiles - 1), axes[3]
        if block.drift > 0.0:
            start = add(start, turn_to_parent(axes, load_vectors(canvas.offset[tile])))
        step = turn_to_parent(axes, (load(canvas.slope[tile, 0]), load(canvas.slope[tile, 1]), splat(1.0)))
        depth = intersect_in_frame(shape, start, step, splat(RAY_START))
        keep_nearer(canvas, tile, splat(True), depth, shape.first, splat(0.0), splat(0.0))


@shader
def _in_geom(scene: Scene, geom: int, frame: Frame) -> Frame:
    shape = scene.shapes[np.uint32(geom)]
    return _within(frame_of(shape.frame), _within(frame_of(scene.frames[np.uint32(shape.part), 0]), frame))


@shader
def _within(parent: Frame, frame: Frame) -> Frame:
    x, y, z = turn_to_local(parent, frame[0]), turn_to_local(parent, frame[1]), turn_to_local(parent, frame[2])
    return x, y, z, turn_to_local(parent, subtract(frame[3], parent[3]))


@shader
def _single(frame: Frame) -> Frame:
    return _triple(frame[0]), _triple(frame[1]), _triple(frame[2]), _triple(frame[3])


@shader
def _triple(values: Any) -> Any:
    return np.float32(values[0]), np.float32(values[1]), np.float32(values[2])


@shader
def _magnitudes(vector: Vectors) -> Vectors:
    return abs(vector[0]), abs(vector[1]), abs(vector[2])
