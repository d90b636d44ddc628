"""Which cells of a level grid a world's shapes take up."""

import numpy as np
import scipy.ndimage
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from sensor_sim.compute.arrays import Ids
from sensor_sim.compute.sections import section, spans, windings
from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.geometry.tessellation import tessellate
from sensor_sim.model.blueprint import Blueprint, GeomKind, WorldPoses

_GAP = 1e-4  # m by which two edges may miss each other and still be joined
_GRAZE = 0.01  # of a cell, by which a solid may reach into it and leave it free


def outlines(blueprint: Blueprint, geoms: Ids, bodies: WorldPoses, height: float) -> Array:
    """(edges, 2 ends, xy): where the geoms meet a height, running anticlockwise round what is solid."""
    table, edges = blueprint.geoms, [np.empty((0, 2, 2))]
    carriers = bodies.rotations[table.body[geoms]]
    rotations = carriers @ rotation_matrices(table.pose[geoms, 3:])
    positions = bodies.positions[table.body[geoms]] + np.einsum("gij,gj->gi", carriers, table.pose[geoms, :3])
    may_reach = (np.abs(positions[:, 2] - height) <= table.radius[geoms]) | (table.kind[geoms] == GeomKind.PLANE)
    for geom, rotation, position in zip(geoms[may_reach], rotations[may_reach], positions[may_reach], strict=True):
        mesh = tessellate(blueprint, geom)
        edges.append(section((mesh.vertices @ rotation.T + position)[mesh.faces], height))
    return np.concatenate(edges)


def occupied_cells(edges: Array, resolution: float, shape: tuple[int, ...]) -> Array:
    """The cells that any edge passes through, or that a closed outline runs round. The edges are given in cells."""
    edges = edges[(edges[:, 0] != edges[:, 1]).any(axis=1)]
    if not len(edges):
        return np.zeros(shape, bool)
    turns = windings(edges[_is_closed(edges * resolution)], shape)[:, :-1]
    if (is_room := turns < 0).any():  # Walls with only an inner face count against the solids that stand within them.
        turns += scipy.ndimage.binary_fill_holes(is_room)
    is_occupied = turns > 0
    columns, rows = _crossed_cells(edges).T
    is_within = (columns >= 0) & (columns < shape[1]) & (rows >= 0) & (rows < shape[0])
    is_occupied[rows[is_within], columns[is_within]] = True
    return is_occupied


def _groups(pairs: Array, count: int) -> Array:
    """A label for each of `count` things, which is the same for those that the pairs link."""
    links = sparse.coo_array((np.ones(len(pairs), bool), pairs.T), shape=(count, count))
    return connected_components(links, directed=False)[1]


def _is_closed(edges: Array) -> Array:
    """Whether each edge is part of an outline in which as many edges leave each corner as arrive there."""
    points = edges.reshape(-1, 2)
    corners = _groups(KDTree(points).query_pairs(_GAP, output_type="ndarray"), len(points)).reshape(-1, 2)
    count = corners.max() + 1
    is_loose = np.bincount(corners[:, 0], minlength=count) != np.bincount(corners[:, 1], minlength=count)
    outline = _groups(corners, count)
    return ~np.isin(outline[corners[:, 0]], outline[is_loose])


def _crossed_cells(edges: Array) -> Array:
    """(cells, 2): columns and rows. An edge that lies between two cells counts for the one on its solid side."""
    along = edges[:, 1] - edges[:, 0]
    lengths = np.linalg.norm(along, axis=1, keepdims=True)
    is_long = lengths[:, 0] > 2 * _GRAZE
    # A short edge cannot be drawn in from its ends, so it counts only where it is well within a cell.
    middles = edges[~is_long].mean(axis=1)
    points = [middles[(np.abs(middles - middles.round()) > _GRAZE).all(axis=1)]]
    step = _GRAZE * along[is_long] / lengths[is_long]
    inwards = step[:, ::-1] * (-1, 1)
    starts, ends = edges[is_long, 0] + inwards + step, edges[is_long, 1] + inwards - step
    points += [starts, ends]
    for axis in (0, 1):
        lines, owners = spans(*np.sort(np.floor([starts[:, axis], ends[:, axis]]).astype(int) + 1, axis=0))
        start, travel = starts[owners], (ends - starts)[owners]
        crossings = start + travel * ((lines - start[:, axis]) / travel[:, axis])[:, None]
        points += [crossings + side * np.eye(2)[axis] for side in (-0.5, 0.5)]
    return np.floor(np.concatenate(points)).astype(int)
