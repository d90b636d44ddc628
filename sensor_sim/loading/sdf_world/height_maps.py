"""A <heightmap>'s heights, and its textures blended by height."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from PIL import Image
from PIL.TiffImagePlugin import BITSPERSAMPLE, COMPRESSION, SAMPLEFORMAT, TiffImageFile

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array
from sensor_sim.loading.meshes.look import Look
from sensor_sim.loading.sdf.values import numbers_of
from sensor_sim.loading.sdf_world.materials import SdfMaterials

MOST_SAMPLES = 2049  # along a side
_BLENDED_SIDE = 1024  # texels
_NO_DATA_TAG, _USUAL_NO_DATA = 42113, -9999  # GDAL's
_VOID = -32767  # m; surveys mark gaps with this or less, often with no tag that says so
_UNSIGNED, _UNCOMPRESSED = (1,), 1  # TIFF's codes
_CONVERSION = "Convert a DEM with `gdal_translate -ot Float32 IN OUT.tif`"


class HeightMap(NamedTuple):
    levels: Array
    """From 0 to 1, with the row of least y first."""
    elevation: float | None = None
    """The height of level 0, if the file is a DEM, which holds metres."""


def read_heights(path: Path) -> HeightMap:
    """As in Gazebo, an image's brightest pixel has level 1, however dark it is."""
    try:
        with Image.open(path, formats=("PNG", "JPEG", "BMP", "PPM", "TIFF")) as image:
            if not 2 <= min(image.size) <= max(image.size) <= MOST_SAMPLES:
                raise ValueError(
                    f"it has {image.width} × {image.height} pixels, but a side may have 2 to {MOST_SAMPLES}"
                )
            if isinstance(image, TiffImageFile):
                return _read_dem(image)
            levels = np.asarray(
                image if image.mode.startswith("I") else image.convert("RGB").getchannel("R"), np.float32
            )
    except Image.UnidentifiedImageError:
        raise ConfigError(
            f"the height map {path} is no PNG or JPEG image, and no GeoTIFF of up to 32 bits. {_CONVERSION}"
        ) from None
    except Exception as error:  # The decoders raise anything at all on a damaged file.
        raise ConfigError(f"cannot read the height map {path}: {error}") from None
    return HeightMap(levels[::-1] / max(levels.max(), 1))


def _read_dem(image: TiffImageFile) -> HeightMap:
    """As in Gazebo, it is made square to the east or south, and is at its lowest there and where it has no data."""
    if len(image.getbands()) > 1:
        raise ValueError(f"it has {len(image.getbands())} bands, but a DEM has one")
    tags = image.tag_v2
    if tags.get(SAMPLEFORMAT, _UNSIGNED) != _UNSIGNED:  # Pillow gives wrong numbers for these two kinds.
        if tags.get(BITSPERSAMPLE) == (8,):
            raise ValueError(f"it has signed numbers of 8 bits. {_CONVERSION}")
        if tags.prefix == b"MM" and tags.get(COMPRESSION, _UNCOMPRESSED) != _UNCOMPRESSED:
            raise ValueError(f"it is both big-endian and compressed. {_CONVERSION}")
    metres = np.asarray(image, np.float32)
    no_data = np.float32(tags.get(_NO_DATA_TAG, _USUAL_NO_DATA))
    if not (is_known := np.isfinite(metres) & (metres != no_data) & (metres > _VOID)).any():
        raise ValueError("all of its heights are marked as missing")
    lowest = float(metres[is_known].min())
    rises = np.pad(np.where(is_known, metres - lowest, 0), [(0, max(metres.shape) - side) for side in metres.shape])
    return HeightMap(rises[::-1] / (rises.max() or 1), lowest)


def terrain_look(shape: Element, heights: Array, size: Sequence[float], materials: SdfMaterials) -> Look:
    """`heights` are in metres. Each texture after the first fades in above the height of its <blend>."""
    look, layers = Look(finish={"specular": 0.0}), []
    for texture, blend in zip(shape.iterfind("texture"), [None, *shape.iterfind("blend")], strict=False):
        if image := materials.image(texture.find("diffuse")):
            (tile,) = numbers_of(texture, "size", 10)
            if tile <= 0:
                raise ConfigError(f"the <size> of a height map's texture is {tile:g}, but must be positive")
            layers.append((image, np.divide(size[:2], tile), blend))
    if all(image is layers[0][0] for image, _, _ in layers):
        if layers:
            look.texture, look.finish["texrepeat"] = layers[0][0], tuple(layers[0][1])
        return look
    fine = np.asarray(Image.fromarray(heights[::-1].astype(np.float32)).resize((_BLENDED_SIDE,) * 2))[..., None]
    pixels = _tiled(*layers[0][:2])
    for image, repeats, blend in layers[1:]:
        assert blend is not None
        (start,), (fade,) = numbers_of(blend, "min_height", 0), numbers_of(blend, "fade_dist", 0)
        pixels += (_tiled(image, repeats) - pixels) * np.clip((fine - start) / max(fade, 1e-6), 0, 1)
    look.texture = Image.fromarray(pixels.round().astype(np.uint8))
    return look


def _tiled(image: Image.Image, repeats: Array) -> Array:
    width, height = np.ceil(_BLENDED_SIDE / repeats).clip(1, _BLENDED_SIDE).astype(int).tolist()
    tile = np.asarray(image.convert("RGB").resize((width, height), Image.Resampling.BOX), np.float32)
    across, down = repeats[:, None] * (np.arange(_BLENDED_SIDE) + 0.5) / _BLENDED_SIDE % 1
    return tile[(down * height).astype(int)][:, (across * width).astype(int)]
