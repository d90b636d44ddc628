"""Floors of several collisions that are level with each other, made into one. `meshes/floors.py` says why."""

from collections.abc import Callable
from typing import Any, NamedTuple

import mujoco
import numpy as np
import trimesh
from scipy.spatial import ConvexHull

from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.loading.meshes.assets import COLLISION, Assets
from sensor_sim.loading.meshes.concave import SKIN
from sensor_sim.loading.meshes.floors import BURIAL, LEVEL, level_floors
from sensor_sim.loading.meshes.part import fan
from sensor_sim.loading.sdf_world.neighbours import touching_pairs

_NARROWEST = 0.3  # m; what is narrower is the top of a wall
_WIDEST_GAP = 0.002  # m
_HIGHEST_GROUND_FLOOR = 0.5  # m
_LEAST_GROUND_FLOOR, _LEAST_UPPER_FLOOR = 4.0, 25.0  # m²; less than the latter may be a row of tables
_JOINED = "the seams between floors that are level with each other (contacts name the largest)"
_LEFT = "the smoothing of floors that meet with an opening, an inward corner or two frictions (wheels jolt)"


class _Tile(NamedTuple):
    geom: mujoco.MjsGeom
    body: mujoco.MjsBody
    body_pose: Array
    top: Array
    """The points of its level top, in the world."""
    thickness: float

    @property
    def grip(self) -> dict[str, Any]:
        return {"priority": self.geom.priority, "condim": self.geom.condim, "friction": tuple(self.geom.friction)}

    def bury(self) -> None:
        self.geom.pos = self.geom.pos - BURIAL * rotation_matrices(self.body_pose[3:])[2]


class Seams:
    def __init__(self, ground: float | None) -> None:
        """`ground` is the height of the world's ground plane, if it has one."""
        self._ground = ground
        self._ground_grips: list[dict[str, Any]] = []
        self._tiles: list[_Tile] = []

    def add(self, geom: mujoco.MjsGeom, body: mujoco.MjsBody, body_pose: Array, pose: Array, points: Array) -> None:
        """A fixed geom that is the hull of `points`, which are in the frame at `pose`. Both poses are in the world."""
        points = points @ rotation_matrices(pose[3:]).T + pose[:3]
        heights = points[:, 2]
        top = points[heights > heights.max() - LEVEL]
        tile = _Tile(geom, body, body_pose, top, max(float(np.ptp(heights)), SKIN))
        if geom.type == mujoco.mjtGeom.mjGEOM_PLANE:
            if len(top) == len(points) and self._is_at_ground(tile):
                self._ground_grips.append(tile.grip)
        elif len(top) > 2 and np.ptp(top[:, :2], axis=0).min() >= _NARROWEST and not self._is_below_ground(tile):
            self._tiles.append(tile)

    def close(self, assets: Assets, note_no_effect: Callable[[str], None]) -> None:
        """Lower the floors that the ground can stand in for, and put one slab over those that are convex together."""
        tiles = []
        for tile in self._tiles:
            if self._is_at_ground(tile) and tile.grip in self._ground_grips:
                tile.bury()
                note_no_effect(_JOINED)
            else:
                tiles.append(tile)
        if len(tiles) > 1:
            margin = np.array([_WIDEST_GAP, _WIDEST_GAP, LEVEL]) / 2
            low, high = np.array([(tile.top.min(axis=0), tile.top.max(axis=0)) for tile in tiles]).swapaxes(0, 1)
            pairs = touching_pairs(low - margin, high + margin)
            for group in trimesh.graph.connected_components(pairs, min_len=2, engine="scipy"):
                self._join([tiles[index] for index in group], assets, note_no_effect)

    def _is_at_ground(self, tile: _Tile) -> bool:
        return self._ground is not None and abs(tile.top[0, 2] - self._ground) < LEVEL

    def _is_below_ground(self, tile: _Tile) -> bool:
        return self._ground is not None and tile.top[0, 2] <= self._ground - LEVEL

    def _join(self, tiles: list[_Tile], assets: Assets, note_no_effect: Callable[[str], None]) -> None:
        """The boxes around these tiles touch, though the tiles themselves may not."""
        height = max(float(tile.top[0, 2]) for tile in tiles)
        is_low = height < max(self._ground or 0.0, 0.0) + _HIGHEST_GROUND_FLOOR
        least = _LEAST_GROUND_FLOOR if is_low else _LEAST_UPPER_FLOOR
        if sum(np.ptp(tile.top[:, :2], axis=0).prod() for tile in tiles) < least:
            return
        fillings = [_filling(tile.top, height) for tile in tiles]
        areas = np.array([trimesh.triangles.area(each).sum() for each in fillings])
        if areas.sum() < least:
            return
        owners, triangles = np.repeat(np.arange(len(tiles)), [len(each) for each in fillings]), np.concatenate(fillings)
        for faces, outline, is_whole in level_floors(triangles, np.ones(len(triangles), bool)):
            members = np.unique(owners[faces])
            if len(members) < 2 or areas[members].sum() < least:
                continue
            largest = tiles[members[areas[members].argmax()]]
            if is_whole and all(tiles[index].grip == largest.grip for index in members):
                bottom = height - min(tiles[index].thickness for index in members)
                corners = np.array([(*corner, z) for z in (height, bottom) for corner in outline])
                mesh = assets.convex_hull((corners - largest.body_pose[:3]) @ rotation_matrices(largest.body_pose[3:]))
                shape = {"type": mujoco.mjtGeom.mjGEOM_MESH, "meshname": mesh, "mass": 0, **COLLISION}
                largest.body.add_geom(name=f"{largest.geom.name}_joined", **shape, **largest.grip)
                for index in members:
                    tiles[index].bury()
                note_no_effect(_JOINED)
            elif is_low:  # Any higher one is as likely to be a roof.
                note_no_effect(_LEFT)


def _filling(points: Array, height: float) -> Array:
    """Triangles that face up and fill the points' outline, grown to close the gaps. A narrow outline has none."""
    flat = points[:, :2] - points[0, :2]
    if np.ptp(flat @ np.linalg.eigh(np.cov(flat.T))[1][:, 0]) < _NARROWEST:
        return np.empty((0, 3, 3))
    outline = points[ConvexHull(flat).vertices] * (1, 1, 0)
    outline += _WIDEST_GAP * np.sign(outline - outline.mean(axis=0)) + (0, 0, height)
    return fan(outline)
