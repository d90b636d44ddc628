"""The model's visible geoms as markers, each locked to its link's frame, so that one message lasts a whole run."""

import collections
import logging

import numpy as np

from sensor_sim import messages
from sensor_sim.compute.arrays import Ids
from sensor_sim.compute.spatial import Array
from sensor_sim.geometry import tessellation
from sensor_sim.geometry.selection import select_geoms
from sensor_sim.loading.meshes.coarse import coarsened
from sensor_sim.model.blueprint import Blueprint, GeomKind
from sensor_sim.world import World

_log = logging.getLogger(__name__)

_MARKER = "visualization_msgs/msg/Marker"
_SHAPES = {
    GeomKind.BOX: "CUBE",
    GeomKind.PLANE: "CUBE",
    GeomKind.SPHERE: "SPHERE",
    GeomKind.ELLIPSOID: "SPHERE",
    GeomKind.CYLINDER: "CYLINDER",
}
_LARGEST_PLANE, _PLANE_THICKNESS = 100.0, 1e-3  # m
_CAPSULE_SEGMENTS = 16
# The further copies of a mesh share as many triangles as this many whole ones have, or the number below if it is more.
_WHOLE_COPIES, _TRIANGLES_FOR_COPIES = 7, 50_000


def scene_markers(world: World) -> messages.Message:
    """A MarkerArray with a namespace for each entity. Its stamp of zero tells tf2 to use the latest transforms."""
    blueprint, geoms = world.blueprint, world.blueprint.geoms
    seen, tints, markers = select_geoms(blueprint, "visual"), _mean_texture_colors(blueprint), []
    corners = _triangle_corners(blueprint, seen)
    for geom in seen.tolist():
        rgba = geoms.color[geom] * (*tints[geoms.material[geom]], 1.0)
        marker = messages.build(
            _MARKER,
            header=messages.header(0, world.names.links[geoms.body[geom]]),
            ns=world.names.robots[geoms.body[geom]],
            id=geom,
            pose=messages.pose(geoms.pose[geom]),
            color=messages.build("std_msgs/msg/ColorRGBA", **dict(zip("rgba", rgba.tolist(), strict=True))),
            frame_locked=True,
        )
        if geom in corners:
            marker.type, marker.points = marker.TRIANGLE_LIST, corners[geom]
            marker.scale = messages.vector((1.0, 1.0, 1.0))
        else:
            size = 2 * tessellation.geom_half_sizes(blueprint, geom)
            if (kind := GeomKind(geoms.kind[geom])) == GeomKind.PLANE:
                size = size.clip(_PLANE_THICKNESS, _LARGEST_PLANE)
            marker.type, marker.scale = getattr(marker, _SHAPES[kind]), messages.vector(size)
        markers.append(marker)
    return messages.build("visualization_msgs/msg/MarkerArray", markers=markers)


def _triangle_corners(blueprint: Blueprint, seen: Ids) -> dict[int, list[messages.Message]]:
    """The points of each geom that a marker has no shape for. They travel in the message, so a bag needs no files.

    rviz2 can share a mesh between markers only by reading it from a file: it ignores a marker's `mesh_file`. So a mesh
    that is placed very often is whole in its first place, and coarser in the others.
    """
    geoms, alike = blueprint.geoms, collections.defaultdict(list)
    for geom in seen.tolist():
        if (kind := int(geoms.kind[geom])) not in _SHAPES:
            alike[kind, geoms.asset[geom], *geoms.size[geom]].append(geom)
    corners, coarse_count = {}, 0
    for (kind, *_), (first, *copies) in alike.items():
        mesh = tessellation.tessellate(blueprint, first, _CAPSULE_SEGMENTS)
        vertices = [messages.point(vertex) for vertex in mesh.vertices.tolist()]
        corners[first] = in_copies = [vertices[index] for index in mesh.faces.ravel().tolist()]
        allowed = max(_WHOLE_COPIES * len(mesh.faces), _TRIANGLES_FOR_COPIES)
        if kind == GeomKind.MESH and len(copies) * len(mesh.faces) > allowed:
            faces = coarsened(mesh.vertices, mesh.faces, allowed // len(copies))
            if 0 < len(faces) < len(mesh.faces):
                in_copies = [vertices[index] for index in faces.ravel().tolist()]
                coarse_count += len(copies)
        corners |= dict.fromkeys(copies, in_copies)
    if coarse_count:
        _log.warning("~/scene shows %d copies of meshes with fewer triangles. Sensors see them whole", coarse_count)
    return corners


def _mean_texture_colors(blueprint: Blueprint) -> Array:
    """(materials + 1, 3). The last row is white, and serves a geom with no material, whose index is -1."""
    used = blueprint.materials.opaque_texture.tolist()
    means = {-1: np.ones(3)}
    for texture in set(used) - {-1}:
        pixels = blueprint.textures[texture].pixels
        means[texture] = np.resize(pixels.reshape(-1, pixels.shape[-1]).mean(axis=0) / 255, 3)
    return np.array([means[texture] for texture in [*used, -1]])
