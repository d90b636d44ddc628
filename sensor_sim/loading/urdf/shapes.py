"""A link's visual and collision shapes, as MuJoCo's geoms."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.base.options import resolve_path
from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.loading.gazebo.extensions import link_extensions
from sensor_sim.loading.meshes.assets import COLLISION, VISUAL, Assets
from sensor_sim.loading.meshes.files import FURTHEST, MeshPart, read_mesh, transformed_parts
from sensor_sim.loading.surface_notes import RETRO_TAGS, read_note, retro_note
from sensor_sim.loading.urdf.elements import child, number, numbers, origin, placement
from sensor_sim.loading.urdf.materials import Materials
from sensor_sim.loading.urdf.surfaces import contact_settings

if TYPE_CHECKING:
    from sensor_sim.loading.urdf.sdf_parts import SdfParts

_GEOM = mujoco.mjtGeom
_SHAPES = ("box", "capsule", "cylinder", "mesh", "sphere")
_Y_UP_TO_Z_UP = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
_MOST_HULLS = 32  # A file in more parts than this is a drawing, not a convex decomposition.
_LEAST_SIZE = 1e-6  # m; URDFs use empty shapes as placeholders, which MuJoCo refuses

MeshUse = tuple[str, str | None]
"""A mesh's file and scale, as the URDF writes them."""
Cut = Callable[[Array], list[Array]]
"""From a mesh's triangles to the points of its convex pieces."""


class Shapes:
    def __init__(
        self, robot: Element, assets: Assets, gltf_is_y_up: bool, cut: Cut | None, sdf: "SdfParts | None" = None
    ) -> None:
        """With no `cut`, its meshes collide as their convex hulls."""
        self._robot, self._assets, self._gltf_is_y_up, self._cut = robot, assets, gltf_is_y_up, cut
        self._sdf = sdf
        self._materials, self._read_mesh = Materials(robot), functools.cache(read_mesh)
        # A mesh that is placed again is not prepared again.
        self._parts: dict[MeshUse, list[MeshPart]] = {}
        self._hull_geoms: dict[MeshUse, list[dict[str, Any]]] = {}

    def add(self, body: mujoco.MjsBody, link: Element) -> Array | None:
        """Add the link's geoms to the body. Returns the lowest and highest corner of them all, if there are any."""
        name, corners = link.attrib["name"], []
        extensions = link_extensions(self._robot, name)
        of_link = retro_note(tag for each in extensions for path in RETRO_TAGS for tag in each.iterfind(path))
        for role in ("visual", "collision"):
            count = 0
            for place, element in enumerate(link.iterfind(f"{role}[geometry]")):
                pose, shape = origin(element), next(iter(child(element, "geometry")), Element("nothing"))
                if self._sdf and (original := self._sdf.shape(element)):
                    geoms, points, pose = original.geoms, original.corners, original.pose
                elif shape.tag == "mesh":
                    use = shape.attrib["filename"], shape.get("scale")
                    parts = self._parts[use] = self._parts.get(use) or self._mesh_parts(shape)
                    points = np.concatenate([part.triangles for part in parts]).reshape(-1, 3)
                    if role == "visual":
                        geoms = self._visual_meshes(parts, element, name)
                    else:
                        geoms = self._hull_geoms[use] = self._hull_geoms.get(use) or self._hulls(parts)
                else:
                    geom, half_sides = _primitive(shape)
                    points, geoms = half_sides * (2 * np.argwhere(np.ones((2, 2, 2))) - 1), [geom]
                    if role == "visual":
                        geom["material"] = self._assets.material(*self._materials.appearance(element, name), wraps=True)
                corners += [points @ rotation_matrices(pose[3:]).T + pose[:3]] * bool(len(points))
                settings = VISUAL if role == "visual" else COLLISION | contact_settings(self._robot, name, element)
                named = of_link._replace(name=child(element, "material").get("name", ""))
                note = read_note(element.get("info", "")).or_else(named)
                for piece, geom in enumerate(geoms):
                    # A contact sensor finds the hulls of one <collision> by the name that they share.
                    label = count if role == "visual" else f"{place}.{piece}" if piece else place
                    body.add_geom(
                        name=f"{name}_{role}_{label}",
                        mass=0,
                        **placement(pose),
                        **note.as_attributes(),
                        **(settings | geom if role == "visual" else geom | settings),
                    )
                    count += 1
        return np.quantile(np.concatenate(corners), [0, 1], axis=0) if corners else None

    def _mesh_parts(self, mesh: Element) -> list[MeshPart]:
        path = resolve_path(mesh.attrib["filename"], None)
        scale = numbers(mesh, "scale", 1 if len(mesh.get("scale", "").split()) == 1 else 3, "1 1 1")
        if not all(scale):
            raise ConfigError(f"the scale of the mesh {str(path)!r} is {mesh.get('scale')!r}, which flattens it")
        matrix = np.diag([*np.broadcast_to(scale, 3), 1.0])
        if self._gltf_is_y_up and path.suffix.lower() in (".glb", ".gltf"):
            matrix = matrix @ _Y_UP_TO_Z_UP
        return transformed_parts(path, self._read_mesh(path), matrix)

    def _visual_meshes(self, parts: list[MeshPart], visual: Element, link: str) -> list[dict[str, Any]]:
        """As in rviz2, a file's own materials come before the URDF's."""
        is_painted = all(part.rgba or part.texture for part in parts)
        appearance = (None, None) if is_painted else self._materials.appearance(visual, link)
        return [self._assets.visual_geom(part, *appearance) for part in parts]

    def _hulls(self, parts: list[MeshPart]) -> list[dict[str, Any]]:
        pieces = [part.triangles for part in parts]
        if self._cut:
            names = [self._assets.convex_hull(points) for points in self._cut(np.concatenate(pieces))]
        else:
            pieces = pieces if len(pieces) <= _MOST_HULLS else [np.concatenate(pieces)]
            names = [self._assets.collision_mesh(triangles) for triangles in pieces]
        return [{"type": _GEOM.mjGEOM_MESH, "meshname": name} for name in names]


def _primitive(shape: Element) -> tuple[dict[str, Any], Array]:
    """The geom's type and size, and the half sides of its bounding box."""
    if shape.tag not in _SHAPES:
        raise ConfigError(unknown_name("shape", shape.tag, _SHAPES))
    if shape.tag == "box":
        size = half_sides = np.divide(numbers(shape, "size", 3), 2)
    elif shape.tag == "sphere":
        size = half_sides = np.full(3, number(shape, "radius"))
    else:
        radius, half_length = number(shape, "radius"), number(shape, "length") / 2
        size = np.array([radius, half_length, 0])
        half_sides = np.array([radius, radius, half_length + radius * (shape.tag == "capsule")])
    if size.min() < 0 or size.max() > FURTHEST:
        raise ConfigError(f"<{shape.tag}> has a negative or absurd size: {shape.attrib}")
    return {"type": getattr(_GEOM, f"mjGEOM_{shape.tag.upper()}"), "size": np.maximum(size, _LEAST_SIZE)}, half_sides
