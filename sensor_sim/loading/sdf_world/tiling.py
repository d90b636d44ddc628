"""Which convex tiles in a plane touch, and whether they leave an opening. No grid is used, so size plays no part."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import trimesh
from scipy.spatial import ConvexHull

from sensor_sim.compute.spatial import Array
from sensor_sim.loading.sdf_world.neighbours import touching_pairs

_HAIR = 1e-6  # m
_PARALLEL = 1e-12  # m by which an edge nears a side, if it does not


class TiledFloor(NamedTuple):
    members: Array
    areas: Array
    """Of each member."""
    outline: Array
    """Convex, around them all."""
    is_whole: bool
    """Whether they fill that outline."""


def tiled_floors(tiles: Sequence[Array], gap: float) -> Iterator[TiledFloor]:
    """Each set of two or more tiles that touch. A tile is the hull of its points, and `gap` counts as no opening.

    Any opening lies along some tile's edge. So a floor is whole if the line just outside each edge runs on other tiles.
    """
    if len(tiles) < 2:
        return
    origin = tiles[0][0]
    hulls = [ConvexHull(points - origin) for points in tiles]
    low, high = np.array([(hull.min_bound, hull.max_bound) for hull in hulls]).swapaxes(0, 1)
    near: list[list[int]] = [[index] for index in range(len(hulls))]
    for first, second in touching_pairs(low - gap, high + gap).tolist():
        near[first].append(second)
        near[second].append(first)
    lines = [hull.points[hull.simplices] + (gap / 2 + _HAIR) * hull.equations[:, None, :2] for hull in hulls]
    covers = [
        _stretches(own, [hulls[index] for index in others], gap / 2) for own, others in zip(lines, near, strict=True)
    ]
    pairs = [
        (others[0], others[place])
        for others, (starts, ends) in zip(near, covers, strict=True)
        for place in np.flatnonzero((starts < ends).any(axis=0))
    ]
    for members in trimesh.graph.connected_components(np.reshape(pairs, (-1, 2)), min_len=2, engine="scipy"):
        whole = ConvexHull(np.concatenate([hulls[index].points for index in members]))
        is_whole = all(_is_covered(*_stretches(lines[index], [whole], -gap), *covers[index]) for index in members)
        areas = np.array([hulls[index].volume for index in members])
        yield TiledFloor(members, areas, whole.points[whole.vertices] + origin, is_whole)


def _stretches(lines: Array, hulls: list[ConvexHull], growth: float) -> tuple[Array, Array]:
    """(lines, hulls) each: where a line enters and leaves a grown hull, from 0 to 1. If it misses, it leaves first."""
    sides = np.concatenate([hull.equations for hull in hulls])
    firsts = np.cumsum([0, *(len(hull.equations) for hull in hulls[:-1])])
    rates = (lines[:, 1] - lines[:, 0]) @ sides[:, :2].T
    rates[np.abs(rates) < _PARALLEL] = _PARALLEL
    crossings = (growth - sides[:, 2] - lines[:, 0] @ sides[:, :2].T) / rates
    starts = np.maximum.reduceat(np.where(rates < 0, crossings, 0), firsts, axis=1)
    ends = np.minimum.reduceat(np.where(rates > 0, crossings, 1), firsts, axis=1)
    return starts.clip(min=0), ends.clip(max=1)


def _is_covered(first: Array, last: Array, starts: Array, ends: Array) -> bool:
    """Whether each line's stretches leave nothing bare between its `first` and its `last`."""
    starts = np.hstack([np.where(starts < ends, starts, np.inf), np.full_like(first, np.inf)])
    order = starts.argsort(axis=1)
    ends = np.take_along_axis(np.hstack([ends, first]), order[:, :-1], axis=1)
    reached = np.maximum.accumulate(np.hstack([first, ends]), axis=1)
    starts = np.take_along_axis(starts, order, axis=1)
    return not ((starts > reached) & (reached < last)).any()
