"""Where a mesh world's ground lies, and its level floors as surfaces with no seams.

A wheel sinks a little into what carries it, so it strikes the edge of each convex piece that it rolls onto, even a
flush one. Overlapping pieces and height fields jolt it too, by changing the number of its contacts. Only the ground's
plane and a single convex slab are smooth.
"""

import logging
from collections.abc import Iterator

import numpy as np
import scipy.ndimage
import trimesh
from scipy.spatial import ConvexHull

from sensor_sim.compute.sections import polygon_edges, section, windings
from sensor_sim.compute.spatial import Array
from sensor_sim.loading.meshes.concave import SKIN

_log = logging.getLogger(__name__)

LEVEL = 5e-4  # m by which the heights of one level may differ
_LEAST_FLOOR = 1.0  # m²
_LEAST_FLOOR_TO_WARN_OF = 4.0  # m²
_THICKEST_FLOOR = 0.5  # m
_MOST_LEVELS = 16
_SAMPLES = 1024  # along each side of a level
BURIAL = 0.001  # m by which what lies under a slab is lowered, out of the wheels' reach


def ground_height(triangles: Array) -> float:
    """z = 0, unless that would hide the mesh's own floor, or anything else that can be seen from above."""
    heights, areas = triangles[..., 2], _areas_from_above(triangles)
    if (lowest := heights.min()) > -LEVEL:
        return 0.0
    is_low = heights.min(axis=1) < LEVEL
    # A face that is drawn from both sides may be the underside of a wall.
    _, twins, counts = np.unique(triangles.sum(axis=1).round(6), axis=0, return_inverse=True, return_counts=True)
    faces_up = (areas > 0.5 * trimesh.triangles.area(triangles)) & (counts[twins.ravel()] == 1)
    is_top = is_low & faces_up
    points = triangles[..., :2].reshape(-1, 2)
    half_footprint = ConvexHull(np.vstack([points, points[0] + LEVEL * np.eye(2)]) - points[0]).volume / 2
    if areas[is_top].sum() > half_footprint:
        floor = heights[is_top].min()
        return float(floor) if floor < -LEVEL else 0.0
    # An underside that wide may be the floor of a room that is seen from within.
    has_wide_underside = -areas[is_low & (areas < 0)].sum() > half_footprint
    is_hidden = is_top & (heights.max(axis=1) < -LEVEL)
    if not has_wide_underside and is_hidden.any() and areas[faces_up].sum() > half_footprint:  # a pit in a raised floor
        return float(heights[is_hidden].min())
    would_hide = areas[is_hidden].sum() > 0.02 * half_footprint
    return float(lowest) if has_wide_underside or would_hide or heights.max() < LEVEL else 0.0


def floor_slabs(triangles: Array, ground: float) -> tuple[list[tuple[Array, Array]], Array, Array]:
    """One slab for each floor above the ground that one slab can be.

    Returns each slab's faces and corners, the triangles with what meets a slab lowered, and which need no piece.
    """
    covered = triangles[..., 2].max(axis=1) < ground + LEVEL
    slabs, buried, split_floors = [], triangles.copy(), []
    for faces, outline, is_whole in level_floors(triangles, ~covered):
        height = float(np.median(triangles[faces, :, 2]))
        if is_whole:
            slabs.append((faces, np.array([(*corner, z) for z in (height, height - SKIN) for corner in outline])))
            covered[faces] = True
            buried[..., 2] -= BURIAL * _is_corner_of(triangles, triangles[faces])
        elif _areas_from_above(triangles[faces]).sum() > _LEAST_FLOOR_TO_WARN_OF:
            split_floors.append(height)
    # Any higher one is as likely to be a roof.
    if split_floors and min(split_floors) < max(0.0, triangles[..., 2].min()) + _THICKEST_FLOOR:
        _log.warning(
            "the floor at z = %(z).4f m has openings or inward corners above the ground, so it collides in pieces, "
            "and a wheel jolts where two meet. If nothing has to fall off it, set world.mesh.ground_height: %(z).4f",
            {"z": min(split_floors)},
        )
    return slabs, buried, covered


def _areas_from_above(triangles: Array) -> Array:
    """Negative for those that face down."""
    return trimesh.triangles.cross(triangles)[:, 2] / 2


def _is_corner_of(triangles: Array, others: Array) -> Array:
    points = np.concatenate([triangles, others]).reshape(-1, 3)
    ids = trimesh.grouping.unique_rows(points, digits=7)[1].reshape(-1, 3)
    return np.isin(ids[: len(triangles)], ids[len(triangles) :])


def _levels(triangles: Array, candidates: Array) -> list[Array]:
    """The faces of the widest sets of level triangles that face up and share one height."""
    heights, areas = triangles[..., 2], _areas_from_above(triangles)
    is_level = (np.ptp(heights, axis=1) < LEVEL) & (areas > 0.999 * trimesh.triangles.area(triangles))
    faces = np.flatnonzero(candidates & is_level)
    faces = faces[heights[faces, 0].argsort()]
    levels = np.split(faces, 1 + np.flatnonzero(np.diff(heights[faces, 0]) > LEVEL))
    levels = [level for level in levels if areas[level].sum() > _LEAST_FLOOR and np.ptp(heights[level]) < LEVEL]
    return sorted(levels, key=lambda level: -areas[level].sum())[:_MOST_LEVELS]


def level_floors(triangles: Array, candidates: Array) -> Iterator[tuple[Array, Array, bool]]:
    """For each connected floor: its faces, its convex outline, and whether floor and walls fill all of that."""
    for level in _levels(triangles, candidates):
        corners, areas = triangles[level, :, :2], _areas_from_above(triangles[level])
        start, cell = corners.min(axis=(0, 1)), np.ptp(corners, axis=(0, 1)) / _SAMPLES
        walls = section(triangles, triangles[level, :, 2].max() + 2 * LEVEL)
        is_filled = _inside(polygon_edges((corners - start) / cell)) | _inside((walls - start) / cell)
        columns, rows = ((corners.mean(axis=1) - start) / cell).astype(int).clip(0, _SAMPLES - 1).T
        regions = scipy.ndimage.label(scipy.ndimage.binary_dilation(is_filled))[0][rows, columns]
        for members in trimesh.grouping.group(regions):
            if areas[members].sum() > _LEAST_FLOOR:
                points = corners[members].reshape(-1, 2)
                outline = points[ConvexHull(points - start).vertices]
                within = scipy.ndimage.binary_erosion(_inside(polygon_edges((outline[None] - start) / cell)))
                yield level[members], outline, bool(is_filled[within].all())


def _inside(edges: Array) -> Array:
    """Which cells' centres the edges, given in cells, run round anticlockwise. Open outlines enclose nothing."""
    turns = windings(edges, (_SAMPLES, _SAMPLES))
    return (turns[:, :-1] > 0) & (turns[:, -1:] == 0)
