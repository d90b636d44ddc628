"""Bounding volume hierarchies, built by the binned surface area heuristic."""

from typing import NamedTuple

import numpy as np

from sensor_sim.compute.kernel import INNER, kernel
from sensor_sim.compute.spatial import Array

FIRST, COUNT, PARENT = 0, 1, 2  # the columns of `Bvh.links`
_BINS = 12
_SAMPLES = 128  # of the items of a large node, by which its plane is chosen
_FARTHEST = 1e18  # m. Areas then stay finite, and so do the numbers of bins, which nothing checks.
_BALANCED_BELOW = 32  # deeper nodes are halved, so that no tree is as deep as a 64-bit trail is long


class Bvh(NamedTuple):
    """A binary tree with its root at 0.

    A node with a COUNT is a leaf that holds `order[FIRST : FIRST + COUNT]`; any other has the children FIRST and
    FIRST + 1.
    """

    bounds: Array  # (nodes, 6) float32: the lower corner, then the upper
    links: Array  # (nodes, 3) int32
    order: Array  # (items,) int32


def build_bvh(lower: Array, upper: Array, leaf_size: int = 4) -> Bvh:
    """The tree over one or more boxes, given by their (items, 3) corners."""
    boxes = np.nan_to_num(np.hstack([lower, upper])).clip(-_FARTHEST, _FARTHEST).astype(np.float32)
    boxes = np.nextafter(boxes, np.repeat(np.array([-np.inf, np.inf], np.float32), 3))  # rounding must not shrink them
    bounds, links = np.empty((2 * len(boxes), 6), np.float32), np.zeros((2 * len(boxes), 3), np.int32)
    order = np.arange(len(boxes), dtype=np.int32)
    scratch = np.zeros(len(links), np.int32), np.empty((_BINS + 1, 6), np.float32), np.empty((2, _BINS))
    nodes = _grow(boxes, leaf_size, bounds, links, order, *scratch)
    return Bvh(bounds[:nodes].copy(), links[:nodes].copy(), order)


def join_trees(trees: list[Bvh]) -> tuple[Bvh, list[int]]:
    """The trees end to end, and where each one's root is. The values of `order` stay as they are."""
    joined = [Bvh(np.empty((0, 6), np.float32), np.empty((0, 3), np.int32), np.empty(0, np.int32))]
    roots, nodes, items = [], 0, 0
    for tree in trees:
        links = tree.links.copy()
        links[:, FIRST] += np.where(links[:, COUNT] > 0, items, nodes)
        links[1:, PARENT] += nodes
        joined.append(tree._replace(links=links))
        roots.append(nodes)
        nodes, items = nodes + len(links), items + len(tree.order)
    return Bvh(*(np.concatenate(arrays) for arrays in zip(*joined, strict=True))), roots


@kernel(_nrt=False)
def _grow(
    boxes: Array, leaf_size: int, bounds: Array, links: Array, order: Array, depths: Array, bins: Array, sums: Array
) -> int:
    """Split each node in the order in which they were made, and return their number."""
    links[0, COUNT], links[0, PARENT] = len(order), -1
    node, nodes = 0, 1
    while node < nodes:
        first, count = links[node, FIRST], links[node, COUNT]
        items = order[first : first + count]
        _clear(bounds[node])
        for item in items:
            _include(bounds[node], boxes[item])
        if count > leaf_size:
            left = _partition(boxes, items, bins, sums) if depths[node] < _BALANCED_BELOW else count // 2
            links[node, FIRST], links[node, COUNT] = nodes, 0
            links[nodes, FIRST], links[nodes, COUNT] = first, left
            links[nodes + 1, FIRST], links[nodes + 1, COUNT] = first + left, count - left
            for child in (nodes, nodes + 1):
                links[child, PARENT], depths[child] = node, depths[node] + 1
            nodes += 2
        node += 1
    return nodes


@kernel(**INNER)
def _partition(boxes: Array, items: Array, bins: Array, sums: Array) -> int:
    """Move the items on the near side of the cheapest plane to the front, and return their number."""
    counts, costs, running = sums[0], sums[1], bins[_BINS]
    best_cost, best, some = np.inf, (0, 0.0, 0.0, 0), items[:: max(1, len(items) // _SAMPLES)]
    for axis in range(3):
        low, high = np.inf, -np.inf
        for item in some:
            centre = _centre(boxes[item], axis)
            low, high = min(low, centre), max(high, centre)
        if not high > low:
            continue
        density = 0.999 * _BINS / (high - low)
        for index in range(_BINS):
            _clear(bins[index])
            counts[index] = costs[index] = 0.0
        for item in some:
            index = int((_centre(boxes[item], axis) - low) * density)
            _include(bins[index], boxes[item])
            counts[index] += 1.0
        for is_far_side in range(2):  # costs[plane] sums both sides of the plane before that bin
            _clear(running)
            inside = 0.0
            for step in range(_BINS - 1):
                index = _BINS - 1 - step if is_far_side else step
                _include(running, bins[index])
                inside += counts[index]
                costs[index + 1 - is_far_side] += inside * _half_area(running)
        for plane in range(1, _BINS):
            if costs[plane] < best_cost:
                best_cost, best = costs[plane], (axis, low, density, plane)
    if best_cost == np.inf:
        return len(items) // 2
    axis, low, density, plane = best
    left = 0
    for index in range(len(items)):
        if int((_centre(boxes[items[index]], axis) - low) * density) < plane:
            items[left], items[index] = items[index], items[left]
            left += 1
    return left


@kernel(**INNER)
def _centre(box: Array, axis: int) -> float:
    return 0.5 * box[axis] + 0.5 * box[axis + 3]


@kernel(**INNER)
def _clear(box: Array) -> None:
    for axis in range(3):
        box[axis], box[axis + 3] = np.inf, -np.inf


@kernel(**INNER)
def _include(box: Array, other: Array) -> None:
    for axis in range(3):
        box[axis], box[axis + 3] = min(box[axis], other[axis]), max(box[axis + 3], other[axis + 3])


@kernel(**INNER)
def _half_area(box: Array) -> float:
    x, y, z = box[3] - box[0], box[4] - box[1], box[5] - box[2]
    return x * y + y * z + z * x
