"""Floors of several collisions that are level with each other, made into one. `meshes/floors.py` says why."""

from collections.abc import Callable
from typing import Any, NamedTuple

import mujoco
import numpy as np
import trimesh
from scipy.spatial import KDTree

from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.loading.meshes.assets import COLLISION, Assets
from sensor_sim.loading.meshes.concave import SKIN
from sensor_sim.loading.meshes.floors import BURIAL, LEVEL
from sensor_sim.loading.sdf_world.neighbours import touching_pairs
from sensor_sim.loading.sdf_world.tiling import tiled_floors
from sensor_sim.loading.shared_solids import note_joined

_NARROWEST = 0.3  # m; what is narrower is the top of a wall
_WIDEST_GAP = 0.005  # m; a yaw of 1.57 leaves that much between tiles of 6 m
_HIGHEST_GROUND_FLOOR = 0.5  # m
_LEAST_GROUND_FLOOR, _LEAST_UPPER_FLOOR = 4.0, 25.0  # m²; less than the latter may be a row of tables
_JOINED = "the seams between floors that are level with each other (contacts name the largest)"
_LEFT = "the smoothing of floors that meet with an opening, an inward corner or two frictions (wheels jolt)"


class _Tile(NamedTuple):
    geom: mujoco.MjsGeom
    body: mujoco.MjsBody
    body_pose: Array
    points: Array
    """Those whose hull it is, in the world."""
    top: Array
    """Those of its level top."""

    @property
    def grip(self) -> dict[str, Any]:
        return {"priority": self.geom.priority, "condim": self.geom.condim, "friction": tuple(self.geom.friction)}

    def bury(self) -> None:
        self.geom.pos = self.geom.pos - BURIAL * rotation_matrices(self.body_pose[3:])[2]


class Seams:
    def __init__(self, spec: mujoco.MjSpec, ground: float | None) -> None:
        """`ground` is the height of the world's ground plane, if it has one."""
        self._spec, self._assets, self._ground = spec, Assets(spec, "world_floor"), ground
        self._ground_grips: list[dict[str, Any]] = []
        self._tiles: list[_Tile] = []

    def add(self, geom: mujoco.MjsGeom, body: mujoco.MjsBody, body_pose: Array, pose: Array, points: Array) -> None:
        """A fixed geom that is the hull of `points`, which are in the frame at `pose`. Both poses are in the world."""
        points = points @ rotation_matrices(pose[3:]).T + pose[:3]
        heights = points[:, 2]
        top = points[heights > heights.max() - LEVEL]
        tile = _Tile(geom, body, body_pose, points, top)
        if geom.type == mujoco.mjtGeom.mjGEOM_PLANE:
            if len(top) == len(points) and self._is_at_ground(tile):
                self._ground_grips.append(tile.grip)
        elif len(top) > 2 and np.ptp(top[:, :2], axis=0).min() >= _NARROWEST and not self._is_below_ground(tile):
            self._tiles.append(tile)

    def close(self, note_no_effect: Callable[[str], None]) -> None:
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
                self._join([tiles[index] for index in group], note_no_effect)

    def _is_at_ground(self, tile: _Tile) -> bool:
        return self._ground is not None and abs(tile.top[0, 2] - self._ground) < LEVEL

    def _is_below_ground(self, tile: _Tile) -> bool:
        return self._ground is not None and tile.top[0, 2] <= self._ground - LEVEL

    def _join(self, tiles: list[_Tile], note_no_effect: Callable[[str], None]) -> None:
        """The boxes around these tiles touch, though the tiles themselves may not."""
        is_low = tiles[0].top[0, 2] < max(self._ground or 0.0, 0.0) + _HIGHEST_GROUND_FLOOR
        least = _LEAST_GROUND_FLOOR if is_low else _LEAST_UPPER_FLOOR
        if sum(np.ptp(tile.top[:, :2], axis=0).prod() for tile in tiles) < least:
            return
        tiles = [tile for tile in tiles if _width(tile.top[:, :2]) >= _NARROWEST]
        for floor in tiled_floors([tile.top[:, :2] for tile in tiles], _WIDEST_GAP):
            if floor.areas.sum() < least:
                continue
            members = [tiles[index] for index in floor.members]
            largest, heights = members[floor.areas.argmax()], [tile.top[0, 2] for tile in members]
            if floor.is_whole and np.ptp(heights) <= LEVEL and all(tile.grip == largest.grip for tile in members):
                levels = max(heights), max(heights) - min(_thickness(tile.points, tile.top) for tile in members)
                corners = np.array([(*corner, z) for z in levels for corner in floor.outline])
                in_body = (corners - largest.body_pose[:3]) @ rotation_matrices(largest.body_pose[3:])
                shape = {"type": mujoco.mjtGeom.mjGEOM_MESH, "meshname": self._assets.convex_hull(in_body), "mass": 0}
                slab = largest.body.add_geom(name=f"{largest.geom.name}_joined", **shape, **COLLISION, **largest.grip)
                note_joined(self._spec, slab, [tile.geom for tile in members])
                for tile in members:
                    tile.bury()
                note_no_effect(_JOINED)
            elif is_low:  # Any higher one is as likely to be a roof.
                note_no_effect(_LEFT)


def _width(points: Array) -> float:
    return float(np.ptp((points - points[0]) @ np.linalg.eigh(np.cov(points.T))[1][:, 0]))


def _thickness(points: Array, top: Array) -> float:
    """How deep a hull is solid under all of its top. One that tapers, as half of an arch does, has only a skin."""
    bottom = points[points[:, 2] < points[:, 2].min() + LEVEL]
    is_upright = KDTree(bottom[:, :2]).query(top[:, :2])[0].max() < _WIDEST_GAP
    return max(float(np.ptp(points[:, 2])), SKIN) if is_upright else SKIN
