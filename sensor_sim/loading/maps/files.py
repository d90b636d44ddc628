"""A map's YAML file and its image, with the meaning that nav2's map server gives them."""

import dataclasses
import warnings
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import yaml
from PIL import Image
from pydantic import BeforeValidator

from sensor_sim.base.errors import ConfigError, errors_about
from sensor_sim.base.options import ExistingFile, Options, Positive, Probability, Vector3, paths_relative_to, validate
from sensor_sim.base.yaml_text import read_yaml
from sensor_sim.compute.spatial import Array

MOST_CELLS = 150_000_000
FREE, OCCUPIED, UNKNOWN = 254, 0, 205
"""The shades in which nav2 saves cells."""
_CERTAIN = 100  # the occupancy of a wall, in per cent


@dataclasses.dataclass(frozen=True, eq=False)
class OccupancyMap:
    cells: Array
    """(rows, columns) of `FREE`, `OCCUPIED` and `UNKNOWN`. Rows run along the map's y, and columns along its x."""
    resolution: float
    """The side of a cell [m]."""
    origin: Vector3
    """Where the outer corner of the first cell is in the world, as x and y [m], and the map's yaw there [rad]."""

    @property
    def rotation(self) -> Array:
        """Turns x and y from the map's frame into the world's."""
        cosine, sine = np.cos(self.origin[2]), np.sin(self.origin[2])
        return np.array([[cosine, -sine], [sine, cosine]])

    def in_cells(self, points: Array) -> Array:
        """The world's x and y as columns and rows, with fractions."""
        return (points - self.origin[:2]) @ self.rotation / self.resolution


class _MapKeys(Options):
    image: ExistingFile
    resolution: Positive
    origin: Vector3
    negate: Annotated[bool, BeforeValidator(lambda value: bool(value) if isinstance(value, int) else value)]
    occupied_thresh: Probability
    free_thresh: Probability
    mode: Annotated[
        Literal["trinary", "scale", "raw"],
        BeforeValidator(lambda name: name.lower() if isinstance(name, str) else name),
    ] = "trinary"


def read_map(path: Path) -> OccupancyMap:
    with errors_about(str(path)):
        values = read_yaml(path)
        if not isinstance(values, dict) or values.keys().isdisjoint(_MapKeys.model_fields):
            raise ConfigError("it is no nav2 map, which has the keys image, resolution and origin")
        with paths_relative_to(path.parent):  # Like nav2, we pass over the keys that other programs add.
            keys = validate(_MapKeys, {key: value for key, value in values.items() if key in _MapKeys.model_fields})
        shades, is_opaque = _read_image(keys.image)
    cells = _meanings(keys)[shades]
    if keys.mode != "raw":
        cells[~is_opaque] = UNKNOWN
    return OccupancyMap(cells[::-1], keys.resolution, keys.origin)


def write_map(occupancy: OccupancyMap, description: Path, image: Path, image_name: str) -> None:
    """`image_name` is the name by which the description will find the image."""
    Image.fromarray(occupancy.cells[::-1]).save(image, "PPM")
    keys = {"image": image_name, "mode": "trinary", "resolution": occupancy.resolution}
    keys |= {"origin": list(occupancy.origin), "negate": 0, "occupied_thresh": 0.65, "free_thresh": 0.196}
    description.write_text(yaml.safe_dump(keys, sort_keys=False, default_flow_style=None, allow_unicode=True), "utf-8")


def _read_image(path: Path) -> tuple[Array, Array]:
    """Each pixel's shade from 0 to 255, and whether it is opaque."""
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path) as file,
        ):
            if file.width * file.height > MOST_CELLS:
                raise ValueError(f"it has more than {MOST_CELLS} pixels")
            if file.mode == "F":
                raise ValueError("its pixels are floating-point numbers, of unknown range: save it with 8 bits")
            if file.mode.startswith("I"):  # Pillow would clip 16 bits to 8, where they have to be scaled.
                return np.rint(np.asarray(file) / 257).astype(np.uint8), np.ones(file.size[::-1], bool)
            pixels = np.asarray(file.convert("RGBA").convert("LA") if file.mode != "L" else file.convert("LA"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ConfigError(f"cannot read the image {str(path)!r}: {error}") from None
    return pixels[..., 0], pixels[..., 1] == 255


def _meanings(keys: _MapKeys) -> Array:
    """What a pixel of each shade stands for."""
    shades = np.arange(256)
    if keys.mode == "raw":
        is_free = shades / _CERTAIN <= keys.free_thresh
        is_occupied = (shades / _CERTAIN >= keys.occupied_thresh) & (shades <= _CERTAIN)
    else:  # nav2 compares in single precision, which decides for a shade that lies on a threshold.
        brightness = shades.astype(np.float32) / np.float32(255)
        occupancy = brightness if keys.negate else 1 - brightness
        is_free, is_occupied = occupancy <= np.float32(keys.free_thresh), occupancy >= np.float32(keys.occupied_thresh)
    return np.select([is_free, is_occupied], [FREE, OCCUPIED], UNKNOWN).astype(np.uint8)
