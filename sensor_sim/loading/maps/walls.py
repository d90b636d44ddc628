"""A map's occupied cells as walls: boxes to collide with, and one mesh to see."""

import logging
from pathlib import Path

import mujoco
import numpy as np

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array
from sensor_sim.loading.maps.files import OCCUPIED, OccupancyMap, read_map
from sensor_sim.loading.meshes.assets import COLLISION, VISUAL
from sensor_sim.loading.meshes.world import FURTHEST_EXACT
from sensor_sim.loading.shared_solids import add_frame_for
from sensor_sim.model.map_options import MapOptions

_log = logging.getLogger(__name__)

_MOST_BOXES = 200_000
_WALL_RGBA = (0.85, 0.82, 0.76, 1.0)
_NORMALS = np.array([(0, -1, 0), (0, 1, 0), (-1, 0, 0), (1, 0, 0), (0, 0, 1)])
_SWAP_AXES = [1, 0, 3, 2]


def add_map_world(spec: mujoco.MjSpec, path: Path, options: MapOptions) -> None:
    """Stand the map's walls on the open ground that `spec` holds, as the scenery `walls`."""
    occupancy = read_map(path)
    is_wall = occupancy.cells == OCCUPIED
    rectangles = _rectangles(is_wall) * occupancy.resolution
    if not len(rectangles):
        _log.warning("the map %r has no occupied cell, so the world has no walls", str(path))
        return
    if len(rectangles) > _MOST_BOXES:
        raise ConfigError(
            f"{path}: its walls make {len(rectangles)} boxes, and the limit is {_MOST_BOXES}: "
            "clear the image of specks, crop it, or raise occupied_thresh"
        )
    if is_wall.mean() > 0.5:
        _log.warning("%.0f%% of the map %r is wall: is its `negate` right?", 100 * is_wall.mean(), str(path))
    _spread_ground(spec, path, occupancy)

    x, y, yaw = occupancy.origin
    walls = spec.worldbody.add_body(name="walls", pos=(x, y, 0), quat=(np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)))
    _add_surface(spec, _quads(is_wall, occupancy.resolution, rectangles, options.height))
    material = spec.add_material(name="map_walls", rgba=_WALL_RGBA, specular=0).name
    walls.add_geom(name="walls", type=mujoco.mjtGeom.mjGEOM_MESH, meshname="map_walls", material=material, **VISUAL)
    # MuJoCo searches the boxes of the world's own body ten times as fast as those of another.
    frame, half_height = add_frame_for(spec, walls), options.height / 2
    for number, (left, near, right, far) in enumerate((rectangles / 2).tolist()):
        box = frame.add_geom()  # Keywords would take several times as long.
        box.name, box.type, box.group = f"walls_{number}", mujoco.mjtGeom.mjGEOM_BOX, COLLISION["group"]
        box.pos, box.size = (left + right, near + far, half_height), (right - left, far - near, half_height)


def _spread_ground(spec: mujoco.MjSpec, path: Path, occupancy: OccupancyMap) -> None:
    """The ground collides without end, but is seen only as far as its size."""
    corners = np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * occupancy.cells.shape[::-1] * occupancy.resolution
    reach = np.abs(corners @ occupancy.rotation.T + occupancy.origin[:2]).max()
    floor = spec.geom("floor")
    growth = np.ceil(reach / floor.size[0])
    floor.size[:2] *= growth
    spec.material(floor.material).texrepeat *= growth
    if reach > FURTHEST_EXACT:
        _log.warning(
            "the map %r reaches %.0f km from the world's origin, where cameras and LiDARs are off by %.1f mm or more. "
            "Bring its `origin` nearer",
            str(path),
            reach / 1000,
            np.spacing(np.float32(reach)) * 500,
        )


def _runs(mask: Array) -> tuple[Array, Array, Array]:
    """The row, the first column and the end of each unbroken stretch of a row."""
    rows, columns = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    return rows[::2], columns[::2], columns[1::2]


def _run_lengths(mask: Array) -> Array:
    """For each set cell, the length of its stretch of the row."""
    _, starts, ends = _runs(mask)
    lengths = np.zeros(mask.shape, np.int32)
    lengths[mask] = np.repeat((ends - starts).astype(np.int32), ends - starts)
    return lengths


def _stacked_runs(mask: Array) -> Array:
    """Rectangles of the equal stretches of rows that follow each other."""
    rows, starts, ends = runs = np.array(_runs(mask))
    rows, starts, ends = runs[:, np.lexsort((rows, ends, starts))]
    is_first = np.ones(len(rows), bool)
    is_first[1:] = (np.diff(rows) != 1) | (np.diff(starts) != 0) | (np.diff(ends) != 0)
    return np.column_stack([starts[is_first], rows[is_first], ends[is_first], rows[np.roll(is_first, -1)] + 1])


def _rectangles(mask: Array) -> Array:
    """(rectangles, 4): the least column and row and the greatest. Together they cover each set cell once."""
    # A ragged wall makes few rectangles only if it is cut along its length.
    lies_along_row = mask & (_run_lengths(mask) >= _run_lengths(mask.T).T)
    by_length = np.vstack([_stacked_runs(lies_along_row), _stacked_runs((mask & ~lies_along_row).T)[:, _SWAP_AXES]])
    return min(by_length, _stacked_runs(mask), key=len)


def _quads(is_wall: Array, resolution: float, rectangles: Array, height: float) -> list[Array]:
    """For each of `_NORMALS`, the (faces, 4 corners, 3) that look that way, anticlockwise from outside."""
    quads = []
    for is_swapped in (False, True):
        padded = np.pad(is_wall.T if is_swapped else is_wall, [(1, 1), (0, 0)])
        for looks_up_the_axis, is_side in enumerate((padded[1:] & ~padded[:-1], padded[:-1] & ~padded[1:])):
            across, start, end = np.array(_runs(is_side)) * resolution
            low, high = np.zeros_like(across), np.full_like(across, height)
            corners = np.array([(start, across, low), (end, across, low), (end, across, high), (start, across, high)])
            corners = corners[:, [1, 0, 2]] if is_swapped else corners
            quads.append((corners[::-1] if looks_up_the_axis != is_swapped else corners).transpose(2, 0, 1))
    tops = rectangles[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    return [*quads, np.pad(tops, [(0, 0), (0, 0), (0, 1)], constant_values=height)]


def _add_surface(spec: mujoco.MjSpec, quads: list[Array]) -> None:
    corners = np.concatenate(quads).reshape(-1, 3)
    mesh = spec.add_mesh(name="map_walls", inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL)
    mesh.uservert, mesh.usernormal = corners.ravel().tolist(), _NORMALS.ravel().tolist()
    mesh.userface = np.arange(len(corners)).reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].ravel().tolist()
    mesh.userfacenormal = np.repeat(np.arange(len(quads)), [6 * len(each) for each in quads]).tolist()
