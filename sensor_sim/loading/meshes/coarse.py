"""Stand-ins with fewer triangles, for a mesh that the scene shows many times or that is too fine to collide."""

import numpy as np

from sensor_sim.compute.spatial import Array

_FINEST_GRID = 1024  # This many cells lie along each side of the mesh's bounding box.


def coarsened(vertices: Array, faces: Array, most_faces: int) -> Array:
    """Faces over the same vertices, from the finest grid that leaves few enough, or else from one of eight cells."""
    best, low, high = _on_grid(vertices, faces, 2), 2, _FINEST_GRID
    while high - low > 1:
        cells = round((low * high) ** 0.5) if high > 2 * low else (low + high) // 2
        if len(tried := _on_grid(vertices, faces, cells)) <= most_faces:
            best, low = tried, cells
        else:
            high = cells
    return best


def _on_grid(vertices: Array, faces: Array, cells: int) -> Array:
    """Join the vertices in each cell. The outermost one stands for them all, so that the shape does not shrink."""
    in_box = (vertices - vertices.min(axis=0)) / np.maximum(np.ptp(vertices, axis=0), 1e-12)
    cell = np.minimum(in_box * cells, cells - 1).astype(np.int64) @ (1, cells, cells**2)
    outermost_first = np.argsort(-np.square(in_box - 0.5).sum(axis=1), kind="stable")
    occupied, first = np.unique(cell[outermost_first], return_index=True)
    joined = outermost_first[first][np.searchsorted(occupied, cell)][faces]
    joined = joined[(joined != np.roll(joined, 1, axis=1)).all(axis=1)]
    # Start each face at its lowest vertex, so that equal faces look alike and keep their winding.
    return np.unique(np.take_along_axis(joined, (joined.argmin(axis=1)[:, None] + np.arange(3)) % 3, axis=1), axis=0)
