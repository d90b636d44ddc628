"""Points spread evenly over a link's surface."""

import numpy as np
from scipy.spatial import KDTree

from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.plugin import Blueprint
from sensor_sim.plugin.kernels import tessellate

_GOLDEN_RATIO = (1 + 5**0.5) / 2


def link_triangles(blueprint: Blueprint, geoms: Array) -> Array:
    """The (triangles, 3, 3) corners of one link's geoms, in its frame."""
    triangles = []
    for geom in geoms:
        mesh, rotation = tessellate(blueprint, geom), rotation_matrices(blueprint.geoms.pose[geom, 3:])
        triangles.append(mesh.vertices[mesh.faces] @ rotation.T + blueprint.geoms.pose[geom, :3])
    return np.concatenate(triangles)


def spread_points(triangles: Array, count: int) -> Array:
    """Points that each stand for the same area. They are part of a sensor's geometry, so no seed changes them.

    The triangles are lined up so that neighbours follow one another, and a Fibonacci lattice is laid over their area.
    """
    triangles = triangles[KDTree(triangles.mean(axis=1), leafsize=1).indices]
    areas = np.linalg.norm(np.cross(*np.diff(triangles, axis=1).swapaxes(0, 1)), axis=1) / 2
    ends, numbers = np.cumsum(areas), np.arange(count) + 0.5
    swept = numbers / count * ends[-1]
    chosen = np.searchsorted(ends, swept)
    outward, sideways = np.sqrt((ends[chosen] - swept) / areas[chosen]), numbers * _GOLDEN_RATIO % 1
    weights = np.column_stack([1 - outward, outward * (1 - sideways), outward * sideways])
    return np.einsum("pc,pcx->px", weights, triangles[chosen])
