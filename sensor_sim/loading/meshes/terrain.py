"""A mesh's terrain as a height field, which costs the same however many triangles it has."""

from typing import Any, NamedTuple

import mujoco
import numpy as np
import trimesh

from sensor_sim.compute.sections import spans
from sensor_sim.compute.spatial import Array
from sensor_sim.loading.meshes.rough_pieces import TOLERANCE

_FEWEST_FACES = 2000
_MOST_NODES = 5_000_000
_FINEST_CELL = 0.04  # m; MuJoCo tests every cell that lies under a shape
_LEAST_SHARE_THAT_FITS = 0.95
_NODES_AT_ONCE = 500_000
_BASE = 1.0  # m


class Terrain(NamedTuple):
    heights: Array
    """(rows along y, columns along x) [m]."""
    low: Array
    high: Array
    """The x and y of the first node and of the last [m]."""
    faces: Array
    """Marks the mesh's triangles that it stands for."""
    error: float
    """How far it is from them [m]."""

    def geom(self, spec: mujoco.MjSpec, name: str) -> dict[str, Any]:
        """Add it to the model's assets, and return the attributes of its geom."""
        (rows, columns), rise = self.heights.shape, max(np.ptp(self.heights), 1e-6)
        field = spec.add_hfield(name=name, nrow=rows, ncol=columns, size=(*(self.high - self.low) / 2, rise, _BASE))
        field.userdata = (self.heights - self.heights.min()).ravel().tolist()
        position = np.array([*(self.low + self.high) / 2, self.heights.min()])
        return {"type": mujoco.mjtGeom.mjGEOM_HFIELD, "hfieldname": name, "pos": position}


def find_terrain(triangles: Array, ground: float) -> Terrain | None:
    """The widest connected surface that faces up, if it is detailed, has nothing under it, and fits a grid."""
    areas = trimesh.triangles.cross(triangles)[:, 2] / 2
    upward = np.flatnonzero(areas > 0.1 * trimesh.triangles.area(triangles))
    if len(upward) < _FEWEST_FACES:
        return None
    welded = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles[upward]))
    surface_of = trimesh.graph.connected_component_labels(welded.face_adjacency, node_count=len(upward))
    faces = upward[surface_of == np.bincount(surface_of, areas[upward]).argmax()]
    if len(faces) < _FEWEST_FACES:
        return None
    top = triangles[faces]
    low, high = top[..., :2].min(axis=(0, 1)), top[..., :2].max(axis=(0, 1))
    # A mesh that was made from a grid gets that grid back.
    cells = np.maximum(1, np.round((high - low) / np.median(np.ptp(top[..., :2], axis=1), axis=0).clip(_FINEST_CELL)))
    best = None
    while (cells + 1).prod() <= _MOST_NODES:
        scale, offset = np.array([*cells / (high - low), 1]), np.array([*low, 0])
        in_cells = (top - offset) * scale
        heights = _sampled(in_cells, cells.astype(int))
        errors = _errors(heights, in_cells) * areas[faces] / trimesh.triangles.area(top)
        best = heights, errors, (triangles - offset) * scale
        cells = 2 * cells
        if not (errors > TOLERANCE).any() or ((high - low) / cells).min() < _FINEST_CELL:
            break
    if best is None:
        return None
    heights, errors, in_cells = best
    if (errors > TOLERANCE).mean() > 1 - _LEAST_SHARE_THAT_FITS:
        return None
    # A field is solid all the way down, so it would bury a room under a roof, or a road under a bridge.
    others = np.setdiff1d(upward, faces)
    centres = in_cells[others].mean(axis=1)
    if areas[others][_heights_at(heights, centres) > centres[:, 2] + _BASE].sum() > 0.05 * areas[faces].sum():
        return None
    if triangles[..., 2].min() < ground + _BASE < np.nanmin(heights):  # It is a roof over the open ground.
        return None
    is_used = np.zeros(len(triangles), bool)
    is_used[faces[np.isfinite(errors)]] = True
    # At a ragged rim, and round a hole, the field drops out of reach and the triangles collide themselves.
    heights = np.nan_to_num(heights, nan=min(ground, np.nanmin(heights)) - _BASE)
    return Terrain(heights, low, high, is_used, float(np.nanmax(errors)))


def _sampled(triangles: Array, cells: Array) -> Array:
    """The surface's height at each node of the grid, or NaN. The triangles' x and y are in cells."""
    heights = np.full(cells[::-1] + 1, np.nan)
    first = np.ceil(triangles[..., :2].min(axis=1) - 0.01).astype(int).clip(0)
    counts = (np.floor(triangles[..., :2].max(axis=1) + 0.01).astype(int).clip(max=cells) + 1 - first).clip(0)
    totals = counts.prod(axis=1)
    for batch in np.array_split(np.arange(len(triangles)), 1 + totals.sum() // _NODES_AT_ONCE):
        numbers, owners = spans(np.zeros(len(batch), int), totals[batch])
        owners = batch[owners]
        rows, columns = np.divmod(numbers, counts[owners, 0]) + first[owners].T[::-1]
        x, y = triangles[owners, :, 0].T - columns, triangles[owners, :, 1].T - rows
        weights = x[[1, 2, 0]] * y[[2, 0, 1]] - x[[2, 0, 1]] * y[[1, 2, 0]]
        weights /= weights.sum(axis=0)
        within = (weights > -0.01).all(axis=0)
        np.fmax.at(heights, (rows[within], columns[within]), (weights * triangles[owners, :, 2].T).sum(axis=0)[within])
    return heights


def _heights_at(heights: Array, points: Array) -> Array:
    """As MuJoCo has them: each cell is two triangles, which meet from its first node to its last. NaN off the grid."""
    size = np.array(heights.shape[::-1]) - 1
    corner = points[:, :2].astype(int).clip(0, size - 1)
    (columns, rows), (x, y) = corner.T, (points[:, :2] - corner).T
    beside = np.where(x > y, heights[rows, columns + 1], heights[rows + 1, columns])
    found = (1 - np.maximum(x, y)) * heights[rows, columns] + np.abs(x - y) * beside
    found += np.minimum(x, y) * heights[rows + 1, columns + 1]
    return np.where((np.abs([x - 0.5, y - 0.5]) < 0.51).all(axis=0), found, np.nan)


def _errors(heights: Array, triangles: Array) -> Array:
    """For each triangle, the field's greatest height above or below its corners, its edges' middles and its centre."""
    middles = (triangles + np.roll(triangles, 1, axis=1)) / 2
    points = np.concatenate([triangles, middles, triangles.mean(axis=1, keepdims=True)], axis=1).reshape(-1, 3)
    return np.abs(_heights_at(heights, points) - points[:, 2]).reshape(len(triangles), -1).max(axis=1)
