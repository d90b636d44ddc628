"""One material of a mesh file, in the terms that the renderers have."""

import dataclasses
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from sensor_sim.compute.spatial import Array
from sensor_sim.loading.meshes.maps import holds_normals, steepened, tinted

_log = logging.getLogger(__name__)

LARGEST_TEXTURE = 2048
_FULL_SHININESS = 128  # the Phong exponent that MuJoCo calls 1
_NOTICEABLE = 0.1  # of a level from 0 to 1


@dataclasses.dataclass
class Look:
    rgba: tuple[float, ...] | None = None
    texture: Image.Image | None = None
    finish: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Further attributes of a MuJoCo material."""
    mask: Array | None = None
    """False for each texel that is cut out, with the bottom row first."""
    uv_transform: Array = dataclasses.field(default_factory=lambda: np.eye(3))
    wrap: tuple[str, str] = ("repeat", "repeat")
    """For u and v: repeat, mirror or clamp."""
    unshown: set[str] = dataclasses.field(default_factory=set)
    """What the file asks for besides, in words for a warning."""
    maps: dict[str, Image.Image] = dataclasses.field(default_factory=dict)
    """By MuJoCo's name for the layer: normal, roughness, metallic, orm or emissive. They are laid as the texture is."""
    name: str = ""
    """In its file, by which the `materials` section finds it."""

    @property
    def images(self) -> list[Image.Image]:
        return [*([self.texture] if self.texture else []), *self.maps.values()]

    def replace_images(self, replacement: Callable[[Image.Image], Image.Image]) -> None:
        self.texture = self.texture and replacement(self.texture)
        self.maps = {role: replacement(image) for role, image in self.maps.items()}

    def set_map(self, role: str, image: Image.Image | None) -> None:
        if image:
            self.maps[role] = image

    def set_bump_map(self, image: Image.Image | None, strength: float = 1.0) -> None:
        """For formats that do not say what such a map holds."""
        if image and holds_normals(image):
            self.maps["normal"] = steepened(image, strength)
        elif image:
            self.unshown.add("bump maps that hold no normals in the surface's own frame")

    def set_emission_map(self, image: Image.Image | None, color: Sequence[float] = (0, 0, 0)) -> None:
        """Times a colour, unless that is black, which exporters write beside a map."""
        self.set_map("emissive", tinted(image, color) if image and any(color[:3]) else image)

    def set_highlight(self, color: Sequence[float] | None, exponent: float | None) -> None:
        if color is not None:
            self.finish["specular"] = float(np.clip(np.mean(color[:3]), 0, 1))
        if exponent is not None:
            self.finish["shininess"] = float(np.clip(exponent / _FULL_SHININESS, 0, 1))

    def set_emission(self, color: Sequence[float]) -> None:
        """A surface can glow only in its own colour, so a black one takes that of its glow."""
        glow, (*own, opacity) = np.resize(color[:3], 3), self.rgba or (1.0,) * 4
        if not glow.max() > 0:
            return
        if max(own) < _NOTICEABLE or (self.rgba is None and self.texture is None):
            own = list(glow / max(1.0, glow.max()))
            self.rgba = (*own, opacity)
        self.finish["emission"] = strength = float(glow @ own / np.dot(own, own))
        if np.abs(glow - strength * np.array(own)).max() > _NOTICEABLE:
            self.unshown.add("a glow in another colour than the surface's")

    def set_opacity(self, opacity: float) -> None:
        if opacity < 1:
            self.rgba = (*(self.rgba or (1.0,) * 3)[:3], max(0.0, opacity))

    def set_doubtful_opacity(self, opacity: float) -> None:
        """For formats whose exporters disagree about which end of the scale is opaque."""
        if opacity > 0:
            self.set_opacity(opacity)
        else:
            self.unshown.add("full transparency (taken for an exporter's mistake)")

    def cut_below(self, alpha: Image.Image, cutoff: float) -> None:
        """Cut out the texels of a one-channel image that are below `cutoff`, from 0 to 1."""
        is_kept = _levels(alpha) >= cutoff
        if is_kept.all():
            return
        self.mask = is_kept[::-1]
        if self.texture and is_kept.any():
            # What is cut out is often black, and filtering would darken the rest with it.
            self.texture = self.texture.convert("RGB")
            kept = np.asarray(Image.fromarray(is_kept).resize(self.texture.size))
            if kept.any():
                pixels = np.array(self.texture)
                pixels[~kept] = pixels[kept].mean(axis=0)
                self.texture = Image.fromarray(pixels)

    def blend_by(self, alpha: Image.Image) -> None:
        """A material has one opacity: an image that is mostly opaque or clear is a cut-out, and any other its mean."""
        levels = _levels(alpha)
        visible = levels[levels >= _NOTICEABLE]
        if not len(visible) or np.mean(visible > 1 - _NOTICEABLE) > 0.5:
            self.cut_below(alpha, 0.5)
            is_even = not len(visible) or np.mean(visible > 1 - _NOTICEABLE) > 0.75
        else:
            self.cut_below(alpha, _NOTICEABLE)
            self.set_opacity(visible.mean() * (self.rgba or (1.0,) * 4)[3])
            is_even = visible.std() < _NOTICEABLE / 2
        if not is_even:
            self.unshown.add("opacity that varies over a texture")


def _levels(alpha: Image.Image) -> Array:
    smaller = alpha.copy()
    smaller.thumbnail((LARGEST_TEXTURE, LARGEST_TEXTURE))
    return np.asarray(smaller) / np.float32(255)


def alpha_of(image: Image.Image) -> Image.Image:
    return (image if image.mode == "RGBA" else image.convert("RGBA")).getchannel("A")


def uv_transform(scale: Sequence[float], offset: Sequence[float], angle: float = 0.0) -> Array:
    """Scales, turns by `angle` [rad], then shifts."""
    cosine, sine = np.cos(angle), np.sin(angle)
    return np.array([(cosine, -sine, offset[0]), (sine, cosine, offset[1]), (0, 0, 1)]) @ np.diag([*scale[:2], 1.0])


def read_texture(path: Path, keeps_opaque_alpha: bool = True) -> Image.Image | None:
    try:
        with Image.open(path) as image:
            image.load()
            has_alpha = keeps_opaque_alpha or (image.has_transparency_data and alpha_of(image).getextrema()[0] != 255)
            mode = "RGBA" if has_alpha else "RGB"
            return image if image.mode == mode else image.convert(mode)
    except Exception as error:  # the decoders raise anything at all on a damaged file
        _log.warning("the texture %r is left out: %s", str(path), error)
        return None


def warn_of_material(path: Path, cause: object) -> None:
    _log.warning("a material or texture of %r is left out: %s", str(path), cause)
