"""A few convex pieces that stay within a tolerance of a detailed surface.

The surface is cut in two, again and again, until the hull of each part lies near it everywhere. A hull holds all of its
part, so nothing is lost: hollows narrower than the tolerance are filled, and wider ones stay open.
"""

import numpy as np
import scipy.ndimage
import trimesh
from scipy.spatial import ConvexHull, KDTree

from sensor_sim.compute.sections import spans
from sensor_sim.compute.spatial import Array
from sensor_sim.loading.meshes.cutting import split
from sensor_sim.loading.meshes.part import bounding_box

TOLERANCE = 0.02  # m
_MOST_SAMPLES = 2_000_000
_WIDEST_FILLED = 1.0  # m; a wider hull may be a closed room
_MOST_CELLS = 4_000_000
_FIRST_PROBES = 256
_SAMPLES_FOR_A_CUT = 1000
_UNRELATED = np.array([1.0, np.e, np.pi])  # Only equal points have equal sums with these weights.
_STEPS = np.array([0.7548776662, 0.5698402910])  # Their multiples spread evenly, and never repeat.


def tolerance_for(triangles: Array) -> float:
    """[m]. It is `TOLERANCE`, or more for a surface too large to be sampled that finely."""
    return max(TOLERANCE, round(2 * float(np.sqrt(trimesh.triangles.area(triangles).sum() / _MOST_SAMPLES)), 3))


def rough_pieces(triangles: Array, others: Array, tolerance: float, thickness: float, most: int) -> list[Array] | None:
    """Sets of points, whose hulls are at least `thickness` thick; None if more than `most` are needed.

    The `others` are the rest of the mesh. They need no piece, but a piece may lie along them.
    """
    samples = _scattered(triangles, tolerance / 2)
    corners = triangles.reshape(-1, 3)
    landmarks = corners[trimesh.grouping.unique_rows((corners / (tolerance / 2)).round().astype(np.int64))[0]]
    allowed = _scattered(others, tolerance / 2, _MOST_SAMPLES), _enclosed(np.vstack([triangles, others]), tolerance)
    surface = KDTree(np.vstack([samples, landmarks, *allowed]), balanced_tree=False, compact_nodes=False)
    pieces: list[Array] = []
    parts = [(triangles, samples)]
    while parts:
        if len(pieces) + len(parts) > most:
            return None
        part, own_samples = parts.pop()
        points, width = _thickened(part, thickness)
        low, high = bounding_box(part)
        if width < _WIDEST_FILLED:
            points = points[_first_of_each(points)]
            hull = ConvexHull(points - low, qhull_options="QJ")
            if (high - low).max() < tolerance or _is_near(points[hull.simplices], surface, tolerance):
                pieces.append(points[hull.vertices])
                continue
        axis, at = _cut(own_samples, low, high, tolerance)
        halves, _, is_below = split(part[..., [0, 1, 2, axis]], 0, at)
        for side in (True, False):
            if len(half := halves[is_below == side, :, :3]):
                parts.append((half, own_samples[(own_samples[:, axis] < at) == side]))
    return pieces


def _first_of_each(points: Array) -> Array:
    """Most corners are there six times, and each would cost the hull as much as another point."""
    return np.unique(points @ _UNRELATED, return_index=True)[1]


def _scattered(triangles: Array, spacing: float, most: float = np.inf) -> Array:
    """Points spread evenly over the triangles."""
    running = np.concatenate([[0], trimesh.triangles.area(triangles).cumsum()])
    ends = np.ceil(running * min(spacing**-2, most / max(running[-1], spacing**2))).astype(int)
    numbers, owners = spans(ends[:-1], ends[1:])
    weights = (numbers[:, None] + 0.5) * _STEPS % 1
    weights = np.where(weights.sum(axis=1, keepdims=True) > 1, 1 - weights, weights)
    first, second, third = triangles[owners].transpose(1, 0, 2)
    return first + (second - first) * weights[:, :1] + (third - first) * weights[:, 1:]


def _enclosed(triangles: Array, cell: float) -> Array:
    """Points within the mesh's narrow solids, through which a hull may pass freely. They save hulls."""
    lowest, high = bounding_box(triangles)
    low = lowest - 1.5 * cell
    shape = ((high - low) / cell).astype(int) + 2
    spacing = cell / 4  # No cell of the surface may be missed, or the outside leaks in.
    if shape.prod(dtype=float) > _MOST_CELLS or trimesh.triangles.area(triangles).sum() > _MOST_SAMPLES * spacing**2:
        return np.empty((0, 3))
    is_open = np.ones(shape, bool)
    is_open[tuple(((_scattered(triangles, spacing) - low) / cell).astype(int).T)] = False
    regions = scipy.ndimage.label(is_open)[0]
    widths = [min(side.stop - side.start for side in sides) * cell for sides in scipy.ndimage.find_objects(regions)]
    is_filled = np.array([np.inf, *widths]) < _WIDEST_FILLED
    is_filled[regions[0, 0, 0]] = False
    return low + (np.argwhere(is_filled[regions]) + 0.5) * cell


def _is_near(triangles: Array, surface: KDTree, tolerance: float) -> bool:
    """Most hulls are far off, which a few probes show."""
    for most in (_FIRST_PROBES, np.inf):
        probes = _scattered(triangles, tolerance / 2, most)
        if np.isinf(surface.query(probes, distance_upper_bound=tolerance)[0]).any():
            return False
        if len(probes) < _FIRST_PROBES:
            break
    return True


def _thickened(triangles: Array, thickness: float) -> tuple[Array, float]:
    """The corners, with copies behind the faces where they are too flat for a hull, and their least width."""
    points = triangles.reshape(-1, 3)
    axes = np.linalg.eigh(np.cov(points.T))[1].T
    widths = np.ptp(axes @ points.T, axis=1)
    for axis in axes[widths < thickness / 2]:
        faces_along = trimesh.triangles.cross(triangles).sum(axis=0) @ axis > 0
        points = np.vstack([points, points + (-thickness if faces_along else thickness) * axis])
    return points, float(widths.min())


def _cut(samples: Array, low: Array, high: Array, tolerance: float) -> tuple[int, float]:
    """The axis and place that leave the least room in the halves' boxes, or else the middle of the longest side."""
    best = int((high - low).argmax()), float((low + high)[(high - low).argmax()] / 2)
    if len(samples := samples[:: 1 + len(samples) // _SAMPLES_FOR_A_CUT]) < 2:
        return best
    least = 0.8 * np.prod(np.ptp(samples, axis=0) + tolerance)
    for axis in range(3):
        ordered = samples[samples[:, axis].argsort()]
        before, after = (
            np.prod(np.maximum.accumulate(each) - np.minimum.accumulate(each) + tolerance, axis=1)
            for each in (ordered, ordered[::-1])
        )
        places = (ordered[:-1, axis] + ordered[1:, axis]) / 2
        is_inner = (places > low[axis] + tolerance / 4) & (places < high[axis] - tolerance / 4)
        volumes = np.where(is_inner, before[:-1] + after[-2::-1], np.inf)
        if volumes.min() < least:
            least, best = volumes.min(), (axis, float(places[volumes.argmin()]))
    return best
