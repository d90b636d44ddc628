"""Outlines that are drawn out upwards into a solid. An outline inside another is a hole."""

import itertools

import numpy as np

from sensor_sim.compute.spatial import Array

_NARROWEST = 1e-7  # m


def trapezoids(outlines: list[Array]) -> list[Array]:
    """Convex pieces that fill what the outlines enclose, each as four corners (x, y) that run anticlockwise."""
    edges = np.concatenate([np.stack([points, np.roll(points, -1, axis=0)], axis=1) for points in outlines])
    edges = np.take_along_axis(edges, edges[..., :1].argsort(axis=1), axis=1)
    # Between two neighbouring x of the corners, the edges from the bottom up enter and leave the solid in turn.
    spans: dict[tuple[int, int], list[float]] = {}
    for left, right in itertools.pairwise(np.unique(edges[..., 0])):
        crossing = np.flatnonzero((edges[:, 0, 0] <= left) & (edges[:, 1, 0] >= right))
        crossing = crossing[_y_at(edges[crossing], (left + right) / 2).argsort()]
        for lower, upper in crossing.reshape(-1, 2).tolist():
            pair = (lower, upper)
            if pair in spans and spans[pair][-1] == left:
                spans[pair][-1] = right
            else:
                spans.setdefault(pair, []).extend([left, right])
    pieces = []
    for pair, ends in spans.items():
        for left, right in zip(ends[::2], ends[1::2], strict=True):
            (y0, y3), (y1, y2) = _y_at(edges[list(pair)], left), _y_at(edges[list(pair)], right)
            if min(right - left, max(y3 - y0, y2 - y1)) > _NARROWEST:
                pieces.append(np.array([(left, y0), (right, y1), (right, y2), (left, y3)]))
    return pieces


def _y_at(edges: Array, x: float) -> Array:
    (x0, y0), (x1, y1) = edges.transpose(1, 2, 0)
    return y0 + (y1 - y0) * (x - x0) / (x1 - x0)


def prism(corners: Array, height: float) -> Array:
    """The outward-facing triangles of a convex outline that runs anticlockwise, drawn out from z = 0 to `height`."""
    bottom, top = (np.column_stack([corners, np.full(len(corners), z)]) for z in sorted((0.0, height)))
    fan = np.array([(0, index, index + 1) for index in range(1, len(corners) - 1)])
    next_bottom, next_top = np.roll(bottom, -1, axis=0), np.roll(top, -1, axis=0)
    sides = np.stack([bottom, next_bottom, next_top], axis=1), np.stack([bottom, next_top, top], axis=1)
    triangles = np.concatenate([top[fan], bottom[fan[:, ::-1]], *sides])
    spans = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    return triangles[np.linalg.norm(spans, axis=1) > _NARROWEST**2]
