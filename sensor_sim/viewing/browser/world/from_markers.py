"""The shapes in a MarkerArray, for a bag whose world's files are not at hand."""

import functools
import zlib
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import trimesh

from sensor_sim.compute.spatial import Array, compose, rotation_matrices
from sensor_sim.messages import Message
from sensor_sim.viewing.browser.poses import PoseTree
from sensor_sim.viewing.browser.world.look import Finish, Patch, RigidShape

_CUBE, _SPHERE, _CYLINDER, _MESH_RESOURCE, _TRIANGLE_LIST = 1, 2, 3, 10, 11
_PLAIN_GREY = (0.7, 0.7, 0.7, 1.0)


def shapes_of_markers(markers: Iterable[Message], fixed_frames: PoseTree) -> tuple[list[RigidShape], int]:
    """The shapes, and how many markers have none: they are of another kind, or their mesh's file is gone."""
    shapes, left_out = [], 0
    read_file = functools.cache(_file_triangles)
    for marker in markers:
        if marker.action != marker.ADD:
            continue
        if marker.type == _TRIANGLE_LIST:
            points = marker.points[: len(marker.points) // 3 * 3]
            corners = np.array([(point.x, point.y, point.z) for point in points]).reshape(-1, 3, 3)
        else:
            corners = read_file(marker.mesh_resource) if marker.type == _MESH_RESOURCE else _unit_shape(marker.type)
        if len(corners):
            shapes.append(_shape(marker, corners * (marker.scale.x, marker.scale.y, marker.scale.z), fixed_frames))
        else:
            left_out += 1
    return shapes, left_out


def _shape(marker: Message, corners: Array, fixed_frames: PoseTree) -> RigidShape:
    at, turn, tint = marker.pose.position, marker.pose.orientation, marker.color
    frame, outer = fixed_frames.carrier(marker.header.frame_id)
    pose = compose(outer, np.array([at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w]))
    finish = Finish((tint.r, tint.g, tint.b, tint.a) if tint.a else _PLAIN_GREY)
    normals = trimesh.util.unitize(trimesh.triangles.cross(corners))[:, None].repeat(3, axis=1)
    patch = Patch(finish, corners, normals, np.zeros((len(corners), 3, 2)))
    low, high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
    likeness = finish, zlib.crc32(corners.tobytes())
    box = (high + low) / 2, (high - low) / 2
    return RigidShape(frame, rotation_matrices(pose[3:]), pose[:3], *box, likeness, lambda: [patch])


@functools.cache
def _unit_shape(kind: int) -> Array:
    if kind == _CUBE:
        return trimesh.creation.box().triangles
    if kind == _SPHERE:
        return trimesh.creation.icosphere(2, 0.5).triangles
    return trimesh.creation.cylinder(0.5, 1.0).triangles if kind == _CYLINDER else np.zeros((0, 3, 3))


def _file_triangles(address: str) -> Array:
    path = Path(unquote(address.removeprefix("file://")))
    if not (address.startswith("file://") and path.is_file()):
        return np.zeros((0, 3, 3))
    return trimesh.load(path, force="mesh", skip_materials=True).triangles  # type: ignore[attr-defined]
