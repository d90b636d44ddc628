"""The colour and texture of a <visual>. A broken one is named in a warning, and never costs the shape."""

import contextlib
import functools
import logging
from xml.etree.ElementTree import Element

from PIL import Image

from sensor_sim.base.errors import ConfigError, did_you_mean
from sensor_sim.base.options import resolve_path
from sensor_sim.loading.gazebo import extensions as gazebo
from sensor_sim.loading.meshes.look import read_texture
from sensor_sim.loading.urdf.elements import child, numbers

_log = logging.getLogger(__name__)

Appearance = tuple[tuple[float, ...] | None, Image.Image | None]


class Materials:
    def __init__(self, robot: Element) -> None:
        self._robot = robot
        self._defined = {material.get("name", ""): material for material in robot.iter("material") if len(material)}
        self._read_texture = functools.cache(read_texture)
        self._warn_once = functools.cache(functools.partial(_log.warning, "material %r: %s"))

    def appearance(self, visual: Element, link: str) -> Appearance:
        material = child(visual, "material")
        if not len(material):
            material = self._defined.get(material.get("name", ""), material)
        rgba, texture = self._color(material), self._texture(material)
        if rgba is None and texture is None:
            rgba = next(filter(None, map(gazebo.named_color, gazebo.link_extensions(self._robot, link))), None)
        if rgba is None and not len(material) and (name := material.get("name")):
            self._warn_once(name, f"it is defined nowhere.{did_you_mean(name, self._defined)}")
        return rgba, texture

    def _color(self, material: Element) -> tuple[float, ...] | None:
        if (color := material.find("color[@rgba]")) is None:
            return None
        with contextlib.suppress(ConfigError):
            if all(0 <= level <= 1 for level in numbers(color, "rgba", 4)):
                return numbers(color, "rgba", 4)
        self._warn_once(material.get("name"), f"rgba is {color.get('rgba')!r}, but must be 4 numbers from 0 to 1")
        return None

    def _texture(self, material: Element) -> Image.Image | None:
        if not (address := child(material, "texture").get("filename", "").strip()):
            return None
        try:
            return self._read_texture(resolve_path(address, None))
        except ConfigError as error:
            self._warn_once(material.get("name"), f"the texture {address!r} is left out: {error}")
            return None
