"""The parts of the ray and distance engines that a sensor type's own `@kernel` functions use.

The cache of compiled kernels follows imports only through files that mention that decorator, as this one does.
"""

from sensor_sim.geometry.affine import Frame, frame_of, knots_around, row_at, store_frame, turn_to_local, turn_to_parent
from sensor_sim.geometry.distance.solids import (
    ALONG_NORMAL,
    SIGNED,
    UNSIGNED,
    Nearest,
    Solids,
    build_solids,
    find_nearest,
    gap_along,
    may_overlap,
    mount_in_geom,
)
from sensor_sim.geometry.rays.analytic import shape_normal
from sensor_sim.geometry.rays.casting import cast
from sensor_sim.geometry.rays.gpu_scenes import GpuScenes, scene_of
from sensor_sim.geometry.rays.housing import MOST_RAYS_TRIED, Sight
from sensor_sim.geometry.rays.packet import LANES, lane_vector, new_lanes, new_packet, set_ray, skip_ray
from sensor_sim.geometry.rays.ray_scene import MOST_KNOTS, RayScene
from sensor_sim.geometry.rays.scene import MISS, RAY_START, Scene, geom_of, is_analytic
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.rays.surface import surface_at
from sensor_sim.geometry.rays.traversal import nearer_triangle
from sensor_sim.geometry.selection import GeomSet, Hidden
from sensor_sim.geometry.tessellation import tessellate
from sensor_sim.plugin.ray_context import RayContext, range_finder_sight

__all__ = [
    "ALONG_NORMAL",
    "LANES",
    "MISS",
    "MOST_KNOTS",
    "MOST_RAYS_TRIED",
    "RAY_START",
    "SIGNED",
    "UNSIGNED",
    "Frame",
    "GeomSet",
    "GpuScenes",
    "Hidden",
    "Nearest",
    "RayContext",
    "RayScene",
    "Scene",
    "SceneGeometry",
    "Sight",
    "Solids",
    "build_solids",
    "cast",
    "find_nearest",
    "frame_of",
    "gap_along",
    "geom_of",
    "is_analytic",
    "knots_around",
    "lane_vector",
    "may_overlap",
    "mount_in_geom",
    "nearer_triangle",
    "new_lanes",
    "new_packet",
    "range_finder_sight",
    "row_at",
    "scene_of",
    "set_ray",
    "shape_normal",
    "skip_ray",
    "store_frame",
    "surface_at",
    "tessellate",
    "turn_to_local",
    "turn_to_parent",
]
