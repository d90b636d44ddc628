"""How each geom looks, as tables for the shading kernels."""

from typing import NamedTuple

import mujoco
import numpy as np

from sensor_sim.compute.spatial import Array
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.selection import geom_colors, geom_materials
from sensor_sim.geometry.tessellation import BOX, CAPSULE, CYLINDER, ELLIPSOID, PLANE, SPHERE, geom_half_sizes
from sensor_sim.render.textures import Textures, is_flat, load_textures

NO_TEXTURE, PLANAR, BOXED, ROUND, PER_VERTEX, CUBE = range(6)
"""The ways in which a texture is laid on a geom."""
NO_SKY = -1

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
        ("mapping", "i4"),
        ("texture", "i4"),
        ("to_unit", "f4", 3),  # scales a point in the geom's frame to where the mapping takes it
        ("repeat", "f4", 2),
        ("offset", "f4", 2),
    ],
    align=True,
)

_SOLIDS = (SPHERE, CAPSULE, ELLIPSOID, CYLINDER, BOX)
_COLOR_ROLES = [mujoco.mjtTextureRole.mjTEXROLE_RGB.value, mujoco.mjtTextureRole.mjTEXROLE_RGBA.value]
_DEFAULT_SPECULAR = _DEFAULT_SHININESS = 0.5
_FULL_SHININESS = 128


class Appearance(NamedTuple):
    materials: Array  # of MATERIAL: for each geom, then each flex
    textures: Textures
    sky: int  # the skybox's texture, or NO_SKY


def load_appearance(_geometry: SceneGeometry, model: mujoco.MjModel) -> Appearance:
    materials = np.zeros(model.ngeom + model.nflex, MATERIAL)
    colors = geom_colors(model)
    materials["color"], materials["opacity"] = colors[:, :3], colors[:, 3]
    materials["specular"], materials["shininess"] = _DEFAULT_SPECULAR, _DEFAULT_SHININESS
    materials["metallic"] = materials["roughness"] = -1
    ids = geom_materials(model)
    for name in ("emission", "specular", "shininess", "reflectance", "metallic", "roughness"):
        materials[name][ids >= 0] = getattr(model, f"mat_{name}")[ids[ids >= 0]]
    materials["shininess"] = np.maximum(1, materials["shininess"] * _FULL_SHININESS)
    materials["metallic"] = materials["metallic"].clip(0, 1)
    as_glossy = (2 / (materials["shininess"] + 2)) ** 0.25  # the microfacet roughness with a like highlight
    materials["roughness"] = np.where(materials["roughness"] < 0, as_glossy, materials["roughness"])
    for geom in np.flatnonzero(ids >= 0).tolist():
        _lay_texture(model, geom, ids[geom], materials[geom])
    skies = np.flatnonzero(model.tex_type == mujoco.mjtTexture.mjTEXTURE_SKYBOX.value)
    sky = int(skies[0]) if len(skies) else NO_SKY
    return Appearance(materials, load_textures(model), sky)


def _lay_texture(model: mujoco.MjModel, geom: int, material_id: int, material: np.void) -> None:
    """Fill in the mapping that MuJoCo's own renderer uses."""
    texture = max(model.mat_texid[material_id, _COLOR_ROLES])
    if texture < 0:
        return
    is_flex, is_metric = geom >= model.ngeom, model.mat_texuniform[material_id]
    kind = None if is_flex else model.geom_type[geom]
    size = np.ones(3) if is_flex else geom_half_sizes(model, geom) if kind in _SOLIDS else model.geom_size[geom]
    is_endless, size = size[:2] <= 0, np.where(size > 0, size, 1.0)
    repeat = np.where(model.mat_texrepeat[material_id] > 0, model.mat_texrepeat[material_id], 1.0)
    material["texture"], material["to_unit"] = texture, 1 / size
    material["repeat"] = repeat * size[:2] if is_metric else repeat
    if not is_flat(model, texture):
        material["mapping"] = CUBE
        material["to_unit"] = (1 / size if kind in _SOLIDS else 1.0) * (size if is_metric else 1.0)
    elif _has_texcoords(model, geom):
        material["mapping"] = PER_VERTEX
    elif kind in _SOLIDS:
        material["mapping"] = BOXED if kind == BOX else ROUND
    else:
        # A finite plane's texture starts at its corner; any other is centred on the origin.
        from_corner = (kind == PLANE) & ~is_endless
        material["mapping"] = PLANAR
        material["offset"] = -0.5 * (not from_corner.all()) - 0.5 * material["repeat"] * ~from_corner


def _has_texcoords(model: mujoco.MjModel, geom: int) -> bool:
    if geom >= model.ngeom:
        return bool(model.flex_texcoordadr[geom - model.ngeom] >= 0)
    has_mesh = model.geom_type[geom] in (mujoco.mjtGeom.mjGEOM_MESH.value, mujoco.mjtGeom.mjGEOM_SDF.value)
    return bool(has_mesh and model.mesh_texcoordadr[model.geom_dataid[geom]] >= 0)
