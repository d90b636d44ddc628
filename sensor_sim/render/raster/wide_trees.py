"""Trees of boxes in which a node has a child for each lane, so that all its children are tested at once."""

from typing import Any

import numpy as np

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.lanes import LANES
from sensor_sim.compute.spatial import Array
from sensor_sim.geometry.bvh import COUNT, FIRST, PARENT, build_bvh

NODE = np.dtype(
    [
        ("centre", "f4", (3, LANES)),
        ("half", "f4", (3, LANES)),
        ("link", "i4", LANES),  # a later node; or -1 - n for leaf n; or one of the names below
        ("grain", "f4", LANES),  # the first three: the area of the node's box across each axis, for each item [m²]
    ]
)
EMPTY, SOLID, ENGINE = (np.iinfo(np.int32).min + step for step in range(3))
"""Links to nothing, to a primitive shape, and to what only the ray engine meets."""

_MARGIN, _MARGIN_PER_METRE = 2e-5, 2e-6  # around a box, for rounding


def build_wide_tree(lower: Array, upper: Array, leaf_size: int) -> tuple[Array, Array]:
    """The nodes over boxes with these (items, 3) corners, and the (leaves, leaf_size) items, filled up with -1."""
    tree = build_bvh(lower, upper, leaf_size)
    sides = tree.bounds[:, 3:] - tree.bounds[:, :3]
    areas, counts = sides[:, [1, 2, 0]] * sides[:, [2, 0, 1]], tree.links[:, COUNT].copy()
    heads, children = np.zeros(len(counts), np.int32), np.empty((len(counts) // 2 + 1, LANES), np.int32)
    children = children[: _gather_children(tree.links, areas.sum(axis=1), counts, heads, children)]
    nodes, heads = np.zeros(len(children), NODE), heads[: len(children)]
    centres, halves = padded_box(tree.bounds[children, :3], tree.bounds[children, 3:])
    nodes["centre"], nodes["half"] = centres.swapaxes(1, 2), halves.swapaxes(1, 2)
    nodes["grain"][:, :3] = areas[heads] / counts[heads, None]
    is_leaf = (children >= 0) & (tree.links[children, COUNT] > 0)
    is_node, leaves = (children >= 0) & ~is_leaf, tree.links[children[is_leaf]]
    nodes["link"] = EMPTY
    nodes["link"][is_node], nodes["link"][is_leaf] = np.arange(1, len(nodes)), -1 - np.arange(len(leaves))
    items = tree.order.take(leaves[:, [FIRST]] + np.arange(leaf_size), mode="clip")
    return nodes, np.where(np.arange(leaf_size) < leaves[:, [COUNT]], items, -1)


def padded_box(lower: Any, upper: Any) -> tuple[Any, Any]:
    """The centre and the half size of a box that holds these corners for certain."""
    return (upper + lower) / 2, (upper - lower) / 2 + _MARGIN + _MARGIN_PER_METRE * (abs(lower) + abs(upper))


def moved_links(links: Array, first_node: int, first_leaf: int) -> Array:
    """Those of a tree that comes after others."""
    return np.where(links >= 0, links + first_node, links - first_leaf * (links > ENGINE))


@kernel(_nrt=False)
def _gather_children(links: Array, areas: Array, counts: Array, heads: Array, children: Array) -> int:
    """Open the largest of each wide node's children until it is full, and return the number of wide nodes.

    `heads` and `children` get nodes of the binary tree, and `counts` the number of items below each of those.
    """
    for node in range(len(links) - 1, 0, -1):
        counts[links[node, PARENT]] += counts[node]
    row, rows = 0, 1
    while row < rows:
        own = children[row]
        own[0] = heads[row]
        for free in range(1, LANES):
            largest, own[free] = -1, -1
            for slot in range(free):
                is_inner = own[slot] >= 0 and links[own[slot], COUNT] == 0
                if is_inner and (largest < 0 or areas[own[slot]] > areas[own[largest]]):
                    largest = slot
            if largest >= 0:
                first = links[own[largest], FIRST]
                own[largest], own[free] = first, first + 1
        for child in own:
            if child >= 0 and links[child, COUNT] == 0:
                heads[rows], rows = child, rows + 1
        row += 1
    return rows
