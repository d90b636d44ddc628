"""Gazebo Classic's materials: its stock ones, and those in a model's own Ogre scripts."""

import contextlib
import dataclasses
import re

from sensor_sim.base.errors import ConfigError
from sensor_sim.loading.sdf_world.colors import parse_color
from sensor_sim.loading.urdf.elements import parse_numbers

_STOCK_COLORS = {
    "Grey Gray EditorPlane": (0.7, 0.7, 0.7),
    "DarkGrey DarkGray": (0.175, 0.175, 0.175),
    "White Editor": (1.0, 1.0, 1.0),
    "FlatBlack": (0.1, 0.1, 0.1),
    "Black": (0.0, 0.0, 0.0),
    "Red LightOff": (1.0, 0.0, 0.0),
    "RedBright": (0.87, 0.26, 0.07),
    "Green LightOn": (0.0, 1.0, 0.0),
    "Blue": (0.0, 0.0, 1.0),
    "SkyBlue": (0.13, 0.44, 0.7),
    "Yellow": (1.0, 1.0, 0.0),
    "ZincYellow": (0.9725, 0.9529, 0.2078),
    "DarkYellow": (0.7, 0.7, 0.0),
    "Purple": (1.0, 0.0, 1.0),
    "DarkMagenta": (0.6, 0.0, 0.6),
    "Turquoise": (0.0, 1.0, 1.0),
    "Orange": (1.0, 0.5088, 0.0468),
    "DarkOrange": (0.6, 0.305, 0.028),
    "Indigo": (0.33, 0.0, 0.5),
    "Gold": (0.8, 0.6487, 0.1208),
}
# These are images that come with Classic. A plain colour of the thing stands in for each.
_STOCK_IMAGES = {
    "Wood WoodFloor WoodPallet": (0.66, 0.47, 0.28),
    "Bricks": (0.6, 0.32, 0.25),
    "Grass": (0.3, 0.45, 0.18),
    "CeilingTiled PaintedWall BuildingFrame": (0.85, 0.85, 0.82),
    "Road Residential Tertiary Secondary Primary Trunk Motorway Runway Lane_1 Lanes_2 Lanes_4 Lanes_6": (0.3, 0.3, 0.3),
    "Pedestrian Footway Steps": (0.6, 0.6, 0.58),
}
_STOCK_NAME = re.compile(r"Gazebo/(\w+?)(Glow|Transparent|TransparentOverlay)?")
_STOCK_OPACITY = 0.5
_RELIEF = re.compile("normal|bump", re.IGNORECASE)  # A shader's textures need not be colours.
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_WORD = re.compile(r'"([^"]*)"|([^\s"]+)')


@dataclasses.dataclass
class ScriptMaterial:
    colors: dict[str, tuple[float, ...]] = dataclasses.field(default_factory=dict)
    """By `ambient`, `diffuse`, `specular` and `emissive`."""
    texture: str = ""
    """The name of an image file."""
    repeats: tuple[float, ...] = (1.0, 1.0)
    opacity: float = 1.0
    uses_alpha: bool = False
    """Whether the alpha of the texture and of the diffuse colour counts."""
    stands_in_for_image: bool = False
    has_shader: bool = False


def stock_material(name: str) -> ScriptMaterial | None:
    if match := _STOCK_NAME.fullmatch(name):
        for names, color in (_STOCK_COLORS | _STOCK_IMAGES).items():
            if match[1] in names.split():
                uses = ("diffuse", "emissive") if match[2] == "Glow" else ("diffuse",)
                return ScriptMaterial(
                    dict.fromkeys(uses, (*color, 1.0)),
                    opacity=1.0 if match[2] in (None, "Glow") else _STOCK_OPACITY,
                    stands_in_for_image=names in _STOCK_IMAGES,
                )
    return None


def read_script(text: str) -> dict[str, ScriptMaterial]:
    """The materials of a script by name, each with its first texture and the first colour of each kind."""
    materials: dict[str, ScriptMaterial] = {}
    material, seen, texture_units = ScriptMaterial(), set[str](), 0
    for line in re.split(r"[\n{}]", _COMMENT.sub("", text)):
        word, *values = [quoted or bare for quoted, bare in _WORD.findall(line)] or [""]
        if word == "material" and values:
            name, _, parent = (each.strip() for each in " ".join(values).partition(" :"))
            inherited = materials.get(parent) or stock_material(parent) or ScriptMaterial()
            material = materials[name] = dataclasses.replace(inherited, colors=dict(inherited.colors))
            seen, texture_units = set(), 0
        elif word == "texture_unit":
            texture_units += 1
        elif word == "fragment_program_ref":
            material.has_shader = True
        elif word == "texture" and material.has_shader and _RELIEF.search(" ".join(values)):
            texture_units -= 1
        elif values and word not in seen and not (word == "scale" and texture_units > 1):
            seen.add(word)
            with contextlib.suppress(ConfigError):  # Ogre also takes words in place of numbers, such as `vertexcolour`.
                _set(material, word, values)
    return materials


def _set(material: ScriptMaterial, word: str, values: list[str]) -> None:
    if word in ("ambient", "diffuse", "emissive"):
        material.colors[word] = parse_color(values, word)
    elif word == "specular":
        material.colors[word] = parse_color(values[:3], word)
    elif word == "texture":
        material.texture, material.stands_in_for_image = values[0], False
    elif word == "scale" and all(scales := parse_numbers(" ".join(values), 2, word)):
        material.repeats = tuple(1 / abs(scale) for scale in scales)
    elif word == "alpha_rejection" or (word == "scene_blend" and "alpha" in values[0]):
        material.uses_alpha = True
    elif word == "alpha_op_ex" and values[:2] == ["source1", "src_manual"]:
        (material.opacity,) = parse_numbers(values[-1], 1, word)
