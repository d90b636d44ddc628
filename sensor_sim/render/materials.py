"""How each geom looks, as tables for the shading kernels."""

import logging
import weakref
from typing import NamedTuple

import numpy as np

from sensor_sim.compute.spatial import Array
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.selection import geom_colors, geom_materials
from sensor_sim.geometry.tessellation import BOX, CAPSULE, CYLINDER, ELLIPSOID, PLANE, SPHERE
from sensor_sim.model.blueprint import Blueprint, GeomKind
from sensor_sim.render.textures import Textures, is_flat, load_textures

_log = logging.getLogger(__name__)

NO_TEXTURE, PLANAR, BOXED, ROUND, PER_VERTEX, CUBE = range(6)
"""The ways in which a texture is laid on a geom."""
NO_SKY = NO_LAYER = -1
COLOR, NORMAL, ROUGHNESS, METAL, GLOW = range(5)
"""A material's layers: its colour texture, and then its maps in the order of `MaterialTable.maps`."""

MATERIAL = np.dtype(
    [
        ("color", "f4", 3),
        ("opacity", "f4"),
        ("emission", "f4"),
        ("specular", "f4"),
        ("shininess", "f4"),  # Phong's exponent
        ("reflectance", "f4"),
        ("metallic", "f4"),
        ("roughness", "f4"),
        ("mapping", "i4"),  # of its colour texture
        ("texture", "i4"),
        ("layout", "i4"),  # the mapping of all its layers, which it may have without a colour texture
        ("layers", "i4", GLOW + 1),  # the texture of each, or NO_LAYER
        ("map_gains", "f4", 2),  # of its roughness and metal maps
        ("layer_count", "i4"),  # up to the last that it has
        ("to_unit", "f4", 3),  # scales a point in the geom's frame to where the mapping takes it
        ("repeat", "f4", 2),
        ("offset", "f4", 2),
    ],
    align=True,
)

_SOLIDS = (SPHERE, CAPSULE, ELLIPSOID, CYLINDER, BOX)
_DEFAULT_SPECULAR = _DEFAULT_SHININESS = 0.5
_FULL_SHININESS = 128


class Appearance(NamedTuple):
    materials: Array  # of MATERIAL: for each geom, then each flex
    textures: Textures
    sky: int  # the skybox's texture, or NO_SKY


_APPEARANCES = weakref.WeakKeyDictionary[Blueprint, Appearance]()


def appearance_of(geometry: SceneGeometry, blueprint: Blueprint) -> Appearance:
    """Made once for each blueprint. Environments that look different have their own, and share the geometry."""
    if blueprint not in _APPEARANCES:
        _APPEARANCES[blueprint] = load_appearance(geometry, blueprint)
    return _APPEARANCES[blueprint]


def load_appearance(_geometry: SceneGeometry, blueprint: Blueprint) -> Appearance:
    materials = np.zeros(len(blueprint.geoms) + len(blueprint.flexes), MATERIAL)
    colors = geom_colors(blueprint)
    materials["color"], materials["opacity"] = colors[:, :3], colors[:, 3]
    materials["specular"], materials["shininess"] = _DEFAULT_SPECULAR, _DEFAULT_SHININESS
    materials["metallic"] = materials["roughness"] = -1
    ids = geom_materials(blueprint)
    for name in ("emission", "specular", "shininess", "reflectance", "metallic", "roughness", "map_gains"):
        materials[name][ids >= 0] = getattr(blueprint.materials, name)[ids[ids >= 0]]
    materials["shininess"] = np.maximum(1, materials["shininess"] * _FULL_SHININESS)
    materials["layers"] = NO_LAYER
    for geom in np.flatnonzero(ids >= 0).tolist():
        lay_texture(blueprint, geom, ids[geom], materials[geom])
    materials["metallic"] = materials["metallic"].clip(0, 1)
    as_glossy = (2 / (materials["shininess"] + 2)) ** 0.25  # the microfacet roughness with a like highlight
    materials["roughness"] = np.where(materials["roughness"] < 0, as_glossy, materials["roughness"])
    sky = next((index for index, texture in enumerate(blueprint.textures) if texture.kind == "sky"), NO_SKY)
    return Appearance(materials, load_textures(blueprint), sky)


def lay_texture(blueprint: Blueprint, geom: int, material_id: int, material: np.void) -> None:
    """Fill in the mapping that MuJoCo's own renderer uses."""
    layers = [blueprint.materials.texture[material_id], *blueprint.materials.maps[material_id]]
    if max(layers) < 0:
        return
    texture = next(layer for layer in layers if layer >= 0)
    if unlike := {layer for layer in layers if layer >= 0 and is_flat(blueprint, layer) != is_flat(blueprint, texture)}:
        _log.warning("a material has both 2d and cube textures; those unlike its first are left out")
    material["layers"] = [NO_LAYER if layer in unlike else layer for layer in layers]
    material["layer_count"] = np.flatnonzero(material["layers"] != NO_LAYER)[-1] + 1
    is_flex, is_metric = geom >= len(blueprint.geoms), blueprint.materials.repeats_per_metre[material_id]
    kind = None if is_flex else blueprint.geoms.kind[geom]
    size = np.ones(3) if is_flex else blueprint.geoms.size[geom]
    is_endless, size = size[:2] <= 0, np.where(size > 0, size, 1.0)
    repeat = np.where(blueprint.materials.repeat[material_id] > 0, blueprint.materials.repeat[material_id], 1.0)
    material["texture"], material["to_unit"] = texture, 1 / size
    material["repeat"] = repeat * size[:2] if is_metric else repeat
    if not is_flat(blueprint, texture):
        material["layout"] = CUBE
        material["to_unit"] = (1 / size if kind in _SOLIDS else 1.0) * (size if is_metric else 1.0)
    elif _has_texcoords(blueprint, geom):
        material["layout"] = PER_VERTEX
    elif kind in _SOLIDS:
        material["layout"] = BOXED if kind == BOX else ROUND
    else:
        # A finite plane's texture starts at its corner; any other is centred on the origin.
        from_corner = (kind == PLANE) & ~is_endless
        material["layout"] = PLANAR
        material["offset"] = -0.5 * (not from_corner.all()) - 0.5 * material["repeat"] * ~from_corner
    material["mapping"] = material["layout"] if layers[COLOR] >= 0 else NO_TEXTURE


def _has_texcoords(blueprint: Blueprint, geom: int) -> bool:
    if geom >= len(blueprint.geoms):
        return blueprint.flexes.texcoords[geom - len(blueprint.geoms)] is not None
    return (
        blueprint.geoms.kind[geom] == GeomKind.MESH
        and blueprint.meshes[blueprint.geoms.asset[geom]].texcoords is not None
    )
