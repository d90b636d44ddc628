"""One ray through the portable engine's trees. It needs no stack and no heap, so that it also suits a GPU."""

import math

from sensor_sim.compute.kernel import INLINE, kernel, on_gpu
from sensor_sim.compute.spatial import Array, Vector, add, cross, dot, subtract
from sensor_sim.geometry.affine import dual_of, frame_at, frame_of, turn_to_local
from sensor_sim.geometry.bvh import COUNT, FIRST, PARENT, Bvh
from sensor_sim.geometry.rays.analytic import intersect_shape
from sensor_sim.geometry.rays.scene import GEOM, MISS, Scene
from sensor_sim.geometry.rays.surface import flex_triangle, rigid_triangle
from sensor_sim.geometry.rays.trees import CASTS_SHADOW, COPY_GEOM, MESH_ROOT, PART, ROOT

Hit = tuple[float, int, float, float]
"""Distance in lengths of the direction, primitive or MISS, and the weights of a triangle's second and third corners."""

DONE = -1
_OVERLAP = 1e-9  # of a triangle's size or a box's distance, so that rounding lets no ray slip between two
on_gpu(globals(), _OVERLAP=1e-6)


@kernel(_nrt=False)
def trace(
    scene: Scene, origin: Vector, direction: Vector, near: float, far: float, time: float, is_shadow: bool
) -> Hit:
    """The nearest hit between `near` and `far`; for a shadow ray, any hit on what casts shadows."""
    trees, inverse = scene.engine, inverse_of(direction)
    hit = (far, MISS, 0.0, 0.0)
    node, trail = (0 if len(trees.top.order) else DONE), 0
    while node != DONE:
        node, trail = descend(trees.top, node, trail, origin, inverse, near, hit[0])
        if node == DONE:
            break
        item = trees.top.order[trees.top.links[node, FIRST]]
        if item >= len(trees.instances):
            primitive = trees.flex_primitives[item - len(trees.instances)]
            hit = nearer_triangle(flex_triangle(scene, primitive, time), primitive, origin, direction, near, hit)
        elif trees.instances[item, CASTS_SHADOW] or not is_shadow:
            part, root = trees.instances[item, PART], trees.instances[item, ROOT]
            frame = dual_of(frame_at(scene.frames[part], scene.knot_counts[part], time))
            start, step = turn_to_local(frame, subtract(origin, frame[3])), turn_to_local(frame, direction)
            hit = _trace_part(scene, root, start, step, near, hit, is_shadow)
        if is_shadow and hit[1] != MISS:
            break
        node, trail = backtrack(trees.top.links, node, trail)
    return hit


@kernel(**INLINE)
def _trace_part(
    scene: Scene, root: int, origin: Vector, direction: Vector, near: float, hit: Hit, any_hit: bool
) -> Hit:
    forest, inverse = scene.engine.forest, inverse_of(direction)
    node, trail = root + 0, 0
    while node != DONE:
        node, trail = descend(forest, node, trail, origin, inverse, near, hit[0])
        if node == DONE:
            break
        for index in range(forest.links[node, FIRST], forest.links[node, FIRST] + forest.links[node, COUNT]):
            primitive = forest.order[index] + 0
            if primitive < 0:
                hit = _trace_copy(scene, -1 - primitive, origin, direction, near, hit, any_hit)
            elif scene.primitives[primitive, 0] >= 0:
                hit = nearer_triangle(rigid_triangle(scene, primitive), primitive, origin, direction, near, hit)
            else:
                distance = intersect_shape(scene.shapes[scene.primitives[primitive, GEOM]], origin, direction, near)
                if distance < hit[0]:
                    hit = (distance, primitive, 0.0, 0.0)
        if any_hit and hit[1] != MISS:
            break
        node, trail = backtrack(forest.links, node, trail)
    return hit


@kernel(**INLINE)
def _trace_copy(
    scene: Scene, copy: int, origin: Vector, direction: Vector, near: float, hit: Hit, any_hit: bool
) -> Hit:
    """As `_trace_part`, whose ray it takes on into the frame of a shared mesh."""
    forest, shape = scene.engine.forest, scene.shapes[scene.engine.copies[copy, COPY_GEOM]]
    frame = frame_of(shape.frame)
    start, step = turn_to_local(frame, subtract(origin, frame[3])), turn_to_local(frame, direction)
    node, trail, inverse = scene.engine.copies[copy, MESH_ROOT] + 0, 0, inverse_of(step)
    while node != DONE:
        node, trail = descend(forest, node, trail, start, inverse, near, hit[0])
        if node == DONE:
            break
        for index in range(forest.links[node, FIRST], forest.links[node, FIRST] + forest.links[node, COUNT]):
            row = forest.order[index] + 0
            hit = nearer_triangle(rigid_triangle(scene, row), row - shape.to_row, start, step, near, hit)
        if any_hit and hit[1] != MISS:
            break
        node, trail = backtrack(forest.links, node, trail)
    return hit


@kernel(**INLINE)
def descend(
    tree: Bvh, node: int, trail: int, origin: Vector, inverse: Vector, near: float, far: float
) -> tuple[int, int]:
    """The next leaf that the ray enters, nearer children first.

    `trail` has a bit for each level above the node, set where the sibling is still to be visited.
    """
    while node != DONE and tree.links[node, COUNT] == 0:
        child = tree.links[node, FIRST] + 0
        first = _entry(tree.bounds[child], origin, inverse, near, far)
        second = _entry(tree.bounds[child + 1], origin, inverse, near, far)
        if min(first, second) == math.inf:
            node, trail = backtrack(tree.links, node, trail)
        else:
            node, trail = child + (second < first), 2 * trail + (max(first, second) < math.inf)
    return node, trail


@kernel(**INLINE)
def backtrack(links: Array, node: int, trail: int) -> tuple[int, int]:
    """The nearest sibling on the way up that is still to be visited."""
    if trail == 0:
        return DONE, 0
    while trail & 1 == 0:
        node, trail = links[node, PARENT], trail >> 1
    return 2 * links[links[node, PARENT], FIRST] + 1 - node, trail - 1


@kernel(**INLINE)
def inverse_of(direction: Vector) -> Vector:
    return 1.0 / (direction[0] + 1e-30), 1.0 / (direction[1] + 1e-30), 1.0 / (direction[2] + 1e-30)


@kernel(**INLINE)
def _entry(box: Array, origin: Vector, inverse: Vector, near: float, far: float) -> float:
    """Where the ray enters the box, or infinity."""
    x0, x1 = (box[0] - origin[0]) * inverse[0], (box[3] - origin[0]) * inverse[0]
    y0, y1 = (box[1] - origin[1]) * inverse[1], (box[4] - origin[1]) * inverse[1]
    z0, z1 = (box[2] - origin[2]) * inverse[2], (box[5] - origin[2]) * inverse[2]
    enter = max(max(min(x0, x1), min(y0, y1)), max(min(z0, z1), near))
    leave = min(min(max(x0, x1), max(y0, y1)), min(max(z0, z1), far))
    return enter if enter <= leave * (1.0 + _OVERLAP) else math.inf


@kernel(**INLINE)
def nearer_triangle(
    corners: tuple[Vector, Vector, Vector], primitive: int, origin: Vector, direction: Vector, near: float, hit: Hit
) -> Hit:
    """The Plücker test, from both sides. Two triangles get the very same number for the edge that they share."""
    a, b, c = subtract(corners[0], origin), subtract(corners[1], origin), subtract(corners[2], origin)
    edge_a, edge_b, edge_c = subtract(c, b), subtract(a, c), subtract(b, a)
    weight_a = dot(cross(edge_a, add(c, b)), direction)
    weight_b = dot(cross(edge_b, add(a, c)), direction)
    weight_c = dot(cross(edge_c, add(b, a)), direction)
    total = weight_a + weight_b + weight_c
    slack = _OVERLAP * abs(total)
    if min(min(weight_a, weight_b), weight_c) < -slack and max(max(weight_a, weight_b), weight_c) > slack:
        return hit
    normal = cross(edge_b, edge_c)
    distance = dot(a, normal) / dot(direction, normal)
    is_nearer = near < distance < hit[0] and total != 0.0
    return (distance, primitive + 0, weight_b / total, weight_c / total) if is_nearer else hit
