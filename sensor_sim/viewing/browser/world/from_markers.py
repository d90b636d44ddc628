"""The shapes in a scene's MarkerArray, which is all that a bag has of its world."""

import functools
import io
import zlib
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import trimesh
from PIL import Image, ImageStat

from sensor_sim.compute.spatial import Array, compose, rotation_matrices
from sensor_sim.geometry.tessellation import vertex_normals
from sensor_sim.messages.shapes import Kind, Shape
from sensor_sim.viewing.browser.poses import PoseTree
from sensor_sim.viewing.browser.world.look import Patch, RigidShape, SurfaceFinish

_PLAIN_GREY = (0.7, 0.7, 0.7, 1.0)
_CREASE_COSINE = 0.9  # A corner whose smooth normal is further than this from its face's lies on a sharp edge.
_NO_TRIANGLES = np.zeros((0, 3, 3))


def shapes_of_markers(markers: Iterable[Shape], frames: PoseTree) -> tuple[list[RigidShape], int]:
    """The shapes, and how many markers have none: they are of another kind, or their mesh's file is gone."""
    shapes, left_out = [], 0
    read_file, mean_color = functools.cache(_file_triangles), functools.cache(_mean_color)
    for marker in markers:
        if marker.kind == Kind.CUBE and len(marker.triangles):
            corners = marker.triangles
        elif marker.kind == Kind.TRIANGLE_LIST:
            corners = marker.triangles * marker.scale
        else:
            is_file = marker.kind == Kind.MESH_RESOURCE
            corners = (read_file(marker.mesh_resource) if is_file else _unit_shape(marker.kind)) * marker.scale
        if not len(corners):
            left_out += 1
            continue
        color = np.array(marker.color if marker.color[3] else _PLAIN_GREY)
        if marker.image:
            color[:3] /= mean_color(marker.image)
        shapes.append(
            _shape(marker, corners, SurfaceFinish(tuple(color.tolist()), texture=marker.image or None), frames)
        )
    return shapes, left_out


def _shape(marker: Shape, corners: Array, finish: SurfaceFinish, frames: PoseTree) -> RigidShape:
    def patches() -> list[Patch]:
        texcoords = marker.texcoords if marker.image else np.zeros((len(corners), 3, 2))
        return [Patch(finish, corners, _normals(corners), texcoords)]

    frame, outer = frames.carrier(marker.frame)
    pose = compose(outer, marker.pose)
    low, high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
    likeness = finish, zlib.crc32(corners.tobytes()), zlib.crc32(marker.texcoords.tobytes())
    box = (high + low) / 2, (high - low) / 2
    return RigidShape(frame, rotation_matrices(pose[3:]), pose[:3], *box, likeness, patches)


def _normals(corners: Array) -> Array:
    """Markers have none."""
    points = corners.reshape(-1, 3)
    kept, faces = trimesh.grouping.unique_rows(points, digits=5)
    smooth = vertex_normals(points[kept], faces.reshape(-1, 3))[faces].reshape(-1, 3, 3)
    flat = trimesh.unitize(trimesh.triangles.cross(corners))[:, None]
    return np.where((smooth * flat).sum(axis=2, keepdims=True) < _CREASE_COSINE, flat, smooth)


def _mean_color(image: bytes) -> Array:
    return np.maximum(ImageStat.Stat(Image.open(io.BytesIO(image)).convert("RGB")).mean, 1) / 255


@functools.cache
def _unit_shape(kind: int) -> Array:
    if kind == Kind.CUBE:
        return trimesh.creation.box().triangles
    if kind == Kind.SPHERE:
        return trimesh.creation.icosphere(3, 0.5).triangles
    return trimesh.creation.cylinder(0.5, 1.0, 48).triangles if kind == Kind.CYLINDER else _NO_TRIANGLES


def _file_triangles(address: str) -> Array:
    """An older bag names its meshes' files."""
    path = Path(unquote(address.removeprefix("file://")))
    if not (address.startswith("file://") and path.is_file()):
        return _NO_TRIANGLES
    try:
        return trimesh.load_mesh(path, skip_materials=True).triangles
    except Exception:  # Each of trimesh's readers has errors of its own.
        return _NO_TRIANGLES
