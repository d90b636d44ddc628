"""Textures for the scene's markers: small copies of the images, and where triangles lie in them."""

import io
import zlib
from typing import NamedTuple

import numpy as np
from PIL import Image

from sensor_sim.compute.arrays import Ids
from sensor_sim.compute.spatial import Array
from sensor_sim.model.blueprint import Blueprint
from sensor_sim.model.blueprint_looks import Texture
from sensor_sim.render import materials

_LONGEST_SIDE = 512  # pixels
_JPEG_QUALITY = 80


class Thumbnail(NamedTuple):
    mean: tuple[float, ...]
    """Red, green and blue, from 0 to 1."""
    jpeg: bytes
    """Empty for a cube's texture."""


_LAST_THUMBNAILS: dict[tuple[object, ...], Thumbnail] = {}
"""Those of the last scene, by their textures' contents, since the scene after a spawn needs nearly the same."""


def thumbnails(blueprint: Blueprint, material_ids: Ids) -> dict[int, Thumbnail]:
    """For those of the materials that have a texture."""
    textures = {each: int(blueprint.materials.opaque_texture[each]) for each in set(material_ids.tolist()) - {-1}}
    keys = {texture: _fingerprint(blueprint.textures[texture]) for texture in set(textures.values()) - {-1}}
    made = {key: _LAST_THUMBNAILS.get(key) or _thumbnail(blueprint.textures[texture]) for texture, key in keys.items()}
    _LAST_THUMBNAILS.clear()
    _LAST_THUMBNAILS.update(made)
    return {material: made[keys[texture]] for material, texture in textures.items() if texture in keys}


def _fingerprint(texture: Texture) -> tuple[object, ...]:
    return texture.kind, texture.pixels.shape, zlib.crc32(texture.pixels.data)


def _thumbnail(texture: Texture) -> Thumbnail:
    pixels = texture.pixels
    image = Image.fromarray(pixels if pixels.shape[2] >= 3 else pixels[..., 0])
    image = image.reduce(tuple(-(-side // _LONGEST_SIDE) for side in image.size)).convert("RGB")  # type: ignore[arg-type]
    counts = np.reshape(image.histogram(), (3, 256))
    file = io.BytesIO()
    if texture.kind == "flat":
        image.save(file, "jpeg", quality=_JPEG_QUALITY)
    return Thumbnail(tuple(counts @ np.linspace(0, 1, 256) / counts.sum(axis=1)), file.getvalue())


def texture_coordinates(blueprint: Blueprint, geom: int, triangles: Array) -> Array | None:
    """(triangles, 3, 2) as cameras have them, for the geom's whole surface; None for a round shape."""
    material = np.zeros(1, materials.MATERIAL)[0]
    materials.lay_texture(blueprint, geom, blueprint.geoms.material[geom], material)
    if material["mapping"] == materials.PER_VERTEX:
        mesh = blueprint.meshes[blueprint.geoms.asset[geom]]
        assert mesh.texcoords is not None
        places = mesh.texcoords.take(mesh.face_texcoords, axis=0)
    elif material["mapping"] in (materials.PLANAR, materials.BOXED):
        x, y, z = np.moveaxis(triangles * material["to_unit"], -1, 0)
        if material["mapping"] == materials.BOXED:
            facing = np.ptp(triangles, axis=1).argmin(axis=1)[:, None]
            x, y = np.where(facing == 0, y, x), np.where(facing == 2, y, z)
        places = np.stack([0.5 + 0.5 * x, 0.5 - 0.5 * y], axis=-1)
    else:
        return None
    if (material["repeat"] == 1).all() and not material["offset"].any():
        return places
    return places * material["repeat"] + material["offset"]
