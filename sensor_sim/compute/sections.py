"""Level cuts through triangles, and the cells of a grid that their outlines run round."""

import numpy as np

from sensor_sim.compute.spatial import Array


def polygon_edges(polygons: Array) -> Array:
    """(edges, 2 ends, axes) of (polygons, corners, axes)."""
    return np.stack([polygons, np.roll(polygons, -1, axis=1)], axis=2).reshape(-1, 2, polygons.shape[2])


def section(triangles: Array, height: float) -> Array:
    """(edges, 2 ends, xy): where the mesh meets a height, running anticlockwise round what is solid."""
    edges = polygon_edges(triangles)
    is_above = edges[..., 2] > height
    ends = []
    for crosses in (is_above[:, 0] & ~is_above[:, 1], ~is_above[:, 0] & is_above[:, 1]):
        first, second = edges[crosses, 0], edges[crosses, 1]
        ends.append(first + (second - first) * ((height - first[:, 2]) / (second - first)[:, 2])[:, None])
    return np.stack(ends, axis=1)[..., :2]


def spans(starts: Array, ends: Array) -> tuple[Array, Array]:
    """All the whole numbers from each start up to its end, and for each of them which span it is of."""
    counts = ends - starts
    owners = np.repeat(np.arange(len(counts)), counts)
    return np.arange(len(owners)) + (ends - counts.cumsum())[owners], owners


def windings(edges: Array, shape: tuple[int, ...]) -> Array:
    """How often the edges, given in cells, run anticlockwise round each cell's centre.

    There is one more column, beyond all edges. It is 0 in every row that meets only closed outlines.
    """
    rows, owners = spans(*np.sort(np.ceil(edges[..., 1] - 0.5).clip(0, shape[0]).astype(int), axis=1).T)
    (x0, y0), (x1, y1) = edges[owners].transpose(1, 2, 0)
    columns = np.ceil(x0 + (x1 - x0) * (rows + 0.5 - y0) / (y1 - y0) - 0.5 + 1e-6).clip(0, shape[1]).astype(int)
    crossings = np.zeros((shape[0], shape[1] + 1), np.int32)
    np.add.at(crossings, (rows, columns), np.where(y1 < y0, 1, -1))
    return crossings.cumsum(axis=1, out=crossings)
