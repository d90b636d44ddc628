"""A material's maps, as mesh files and SDF store them, in the one form that the renderers read."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageStat

LAID_OTHERWISE = "maps that are laid otherwise than the colour"
"""In words for a warning."""


def holds_normals(image: Image.Image) -> bool:
    """Whether it is mostly the pale blue of normals in the surface's own frame. Files call heights a bump map too."""
    red, green, blue = ImageStat.Stat(image.convert("RGB")).mean
    return blue > 176 and abs(red - 128) < 40 and abs(green - 128) < 40


def steepened(normals: Image.Image, strength: float) -> Image.Image:
    """A normal map whose slopes are `strength` times as steep."""
    if strength == 1:
        return normals
    vectors = (np.asarray(normals.convert("RGB"), np.float32) - 128) * np.array([strength, strength, 1], np.float32)
    vectors *= 127 / np.linalg.norm(vectors, axis=2, keepdims=True).clip(1e-6)
    return Image.fromarray(np.rint(np.nan_to_num(vectors) + 128).astype(np.uint8))


def tinted(image: Image.Image, color: Sequence[float]) -> Image.Image:
    """Multiplied by a colour, as far as 8 bits reach."""
    factors = np.resize(color[:3], 3)
    if (factors == 1).all():
        return image
    return image.convert("RGB").point(
        np.rint(np.outer(factors, np.arange(256))).clip(0, 255).astype(int).ravel().tolist()
    )


def with_mirror_image(image: Image.Image, axis: int, are_normals: bool = False) -> Image.Image:
    """Twice as long along u or v, the second half mirrored."""
    rows_upwards = np.asarray(image.convert("RGB"))[::-1]
    mirrored = np.flip(rows_upwards, 1 - axis).copy()
    if are_normals:  # A slope that is mirrored falls the other way.
        mirrored[..., axis] = 255 - (mirrored[..., axis].clip(1) - 1)
    return Image.fromarray(np.concatenate([rows_upwards, mirrored], axis=1 - axis)[::-1])
