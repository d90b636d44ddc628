"""The picture of a gel that nothing touches: a photograph of the user's own, or a sum of soft pools of light."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from sensor_sim.compute.spatial import Array
from sensor_sim.plugin import ConfigError

GLOW_LENGTH = 7
"""A glow's numbers: its centre and its standard deviations, as shares of the width and height, and its colour."""
_MOST_STRETCH = 1.02


def draw_glows(glows: tuple[float, ...], width: int, height: int) -> Array:
    """(height, width, 3) levels."""
    across, down = (np.arange(width) + 0.5) / width, (np.arange(height)[:, None] + 0.5) / height
    levels = np.zeros((height, width, 3), np.float32)
    for x, y, sigma_x, sigma_y, *color in np.reshape(glows, (-1, GLOW_LENGTH)):
        levels += np.exp(-0.5 * (((across - x) / sigma_x) ** 2 + ((down - y) / sigma_y) ** 2))[..., None] * color
    return levels


def read_background(path: Path, width: int, height: int) -> Array:
    """(height, width, 3) levels. The file may have any size with those proportions."""
    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ConfigError(f"{path} is no image that can be read, such as a PNG or a JPEG: {error}") from None
    if image.mode.startswith(("I", "F")):
        raise ConfigError(f"{path} has more than 8 bits of grey: save it in 8-bit colour")
    if not 1 / _MOST_STRETCH <= image.width * height / (image.height * width) <= _MOST_STRETCH:
        raise ConfigError(
            f"{path} is {image.width} wide and {image.height} high, but the sensor's width and height are {width} and "
            f"{height}: turn or crop it, or change those keys and gel_size"
        )
    return np.array(image.convert("RGB").resize((width, height), Image.Resampling.BICUBIC), np.float32)
