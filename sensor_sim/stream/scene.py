"""The model's visible geoms as markers, each locked to its link's frame, so that one message lasts a whole run."""

import mujoco
import numpy as np

from sensor_sim import messages
from sensor_sim.compute.spatial import Array
from sensor_sim.geometry import tessellation
from sensor_sim.geometry.selection import geom_colors, select_geoms
from sensor_sim.model.blueprint import Blueprint
from sensor_sim.world import World

_MARKER = "visualization_msgs/msg/Marker"
_SHAPES = {
    tessellation.BOX: "CUBE",
    tessellation.PLANE: "CUBE",
    tessellation.SPHERE: "SPHERE",
    tessellation.ELLIPSOID: "SPHERE",
    tessellation.CYLINDER: "CYLINDER",
}
_LARGEST_PLANE, _PLANE_THICKNESS = 100.0, 1e-3  # m
_CAPSULE_SEGMENTS = 16


def scene_markers(world: World) -> messages.Message:
    """A MarkerArray with a namespace for each robot. Its stamp of zero tells tf2 to use the latest transforms."""
    model, colors = world.model, geom_colors(world.blueprint)
    markers = []
    for geom in select_geoms(world.blueprint, "visual").tolist():
        body = model.geom_bodyid[geom]
        rgba = colors[geom] * (*_mean_texture_color(model, model.geom_matid[geom]), 1.0)
        marker = messages.build(
            _MARKER,
            header=messages.header(0, world.names.links[body]),
            ns=world.names.robots[body],
            id=geom,
            pose=messages.pose(np.concatenate([model.geom_pos[geom], np.roll(model.geom_quat[geom], -1)])),
            color=messages.build("std_msgs/msg/ColorRGBA", **dict(zip("rgba", rgba.tolist(), strict=True))),
            frame_locked=True,
        )
        _shape(marker, world.blueprint, geom)
        markers.append(marker)
    return messages.build("visualization_msgs/msg/MarkerArray", markers=markers)


def _shape(marker: messages.Message, model: Blueprint, geom: int) -> None:
    kind = int(model.geoms.kind[geom])
    if kind in _SHAPES:
        size = 2 * tessellation.geom_half_sizes(model, geom)
        if kind == tessellation.PLANE:
            size = size.clip(_PLANE_THICKNESS, _LARGEST_PLANE)
        marker.type, marker.scale = getattr(marker, _SHAPES[kind]), messages.vector(size)
    else:  # triangles travel in the message, so that a bag needs no mesh files
        mesh = tessellation.tessellate(model, geom, _CAPSULE_SEGMENTS)
        vertices = [messages.point(vertex) for vertex in mesh.vertices.tolist()]
        marker.type, marker.scale = marker.TRIANGLE_LIST, messages.vector((1.0, 1.0, 1.0))
        marker.points = [vertices[index] for index in mesh.faces.ravel().tolist()]


def _mean_texture_color(model: mujoco.MjModel, material: int) -> Array:
    texture = model.mat_texid[material, mujoco.mjtTextureRole.mjTEXROLE_RGB] if material >= 0 else -1
    if texture < 0:
        return np.ones(3)
    channels, texels = model.tex_nchannel[texture], model.tex_width[texture] * model.tex_height[texture]
    values = model.tex_data[model.tex_adr[texture] :][: texels * channels].reshape(texels, channels)
    return np.resize(values.mean(axis=0) / 255, 3)
