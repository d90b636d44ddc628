"""The looks in an OBJ file's MTL. trimesh reads its colours and main texture, and hands on the other lines as words."""

import re
from pathlib import Path
from typing import Any

from PIL import Image

from sensor_sim.loading.meshes.look import Look, alpha_of, read_texture, uv_transform
from sensor_sim.loading.meshes.maps import LAID_OTHERWISE

_OPTION = r"-(?:[ost](?:[ \t]+[-+.\d][-+.\de]*(?=\s)){1,3}|mm[ \t]+\S+[ \t]+\S+|[a-z]+[ \t]+\S+)[ \t]+"
_MAPS = {
    "normal": ("norm", "map_kn", "map_bump", "bump"),
    "roughness": ("map_pr",),
    "metallic": ("map_pm",),
    "emissive": ("map_ke",),
}
_LAID = ("map_kd", "map_d", *(key for keys in _MAPS.values() for key in keys))  # The first that is there says how.
_MAP_WITH_OPTIONS = re.compile(
    rf"^[ \t]*({'|'.join(_LAID)})[ \t]+((?:{_OPTION})+)".encode(), re.IGNORECASE | re.MULTILINE
)
_MAP_FILE = re.compile(
    rf"^[ \t]*(?:{'|'.join(_LAID)})[ \t]+(?:{_OPTION})*(.*\S)".encode(), re.IGNORECASE | re.MULTILINE
)
_UNSHOWN = {
    "displacement maps": ("disp", "map_disp"),
    "specular maps": ("map_ks", "map_ns"),
    "reflection maps": ("refl", "map_refl"),
    "decals": ("decal",),
}
_UNSHOWN_LEVELS = {"ps": "sheen", "pc": "clear coat", "aniso": "anisotropy"}


def with_options_apart(content: bytes) -> bytes:
    """Puts a map's options on a line of their own, since trimesh would take them for part of its file's name."""
    return _MAP_WITH_OPTIONS.sub(rb"\1_options \2\n\1 ", content)


def image_names(content: bytes) -> list[bytes]:
    """Of the maps that are shown."""
    return _MAP_FILE.findall(content)


def mtl_look(material: Any, folder: Path) -> Look:
    lines = material.kwargs
    look = Look((*material.diffuse[:3] / 255, 1.0) if "kd" in lines else None, material.image, name=material.name)
    look.unshown |= {words for words, keys in _UNSHOWN.items() if lines.keys() & keys}
    look.unshown |= {words for key, words in _UNSHOWN_LEVELS.items() if key in lines and float(lines[key][0])}
    look.set_highlight(material.specular / 255 if "ks" in lines else None, lines.get("ns"))
    look.finish |= {
        name: float(lines[key][0]) for key, name in (("pm", "metallic"), ("pr", "roughness")) if key in lines
    }
    if "ke" in lines and "map_ke" not in lines:
        look.set_emission([float(word) for word in lines["ke"]])
    if "d" in lines or "tr" in lines:
        look.set_doubtful_opacity(float(lines["d"][-1]) if "d" in lines else 1 - float(lines["tr"][-1]))
    if "map_d" in lines and (image := _image(lines["map_d"], folder)):
        alpha = alpha_of(image)
        is_the_texture = material.image and material.image.info.get("file_path", "").split() == lines["map_d"]
        look.blend_by(alpha if is_the_texture or alpha.getextrema()[0] != 255 else image.convert("L"))
    # trimesh takes the line of the main texture for itself.
    first = "map_kd" if material.image else next(filter(lines.__contains__, _LAID), "")
    placement = _options(lines, first) or _options(lines, "map_d")
    _place_texture(look, placement)
    _add_maps(look, lines, folder, placement)
    return look


def _image(words: list[str], folder: Path) -> Image.Image | None:
    return read_texture(folder / " ".join(words).replace("\\", "/"))


def _options(lines: dict[str, Any], key: str) -> dict[str, list[str]]:
    options = " ".join(lines.get(f"{key}_options", ())).lower()
    return {name: words.split() for name, words in re.findall(r"-([a-z]+)((?: (?!-[a-z])\S+)+)", options)}


def _add_maps(look: Look, lines: dict[str, Any], folder: Path, placement: dict[str, list[str]]) -> None:
    """A map stands in place of the number that the file gives for the same thing."""
    for role, keys in _MAPS.items():
        if not (key := next(filter(lines.__contains__, keys), None)):
            continue
        said = _options(lines, key)
        if any(said.get(name) != placement.get(name) for name in "so"):
            look.unshown.add(LAID_OTHERWISE)
        elif role == "normal":
            look.set_bump_map(_image(lines[key], folder), float(said.get("bm", [1])[0]))
        elif role == "emissive":
            look.set_emission_map(_image(lines[key], folder), [float(word) for word in lines.get("ke", [0])])
        elif image := _image(lines[key], folder):
            look.maps[role], look.finish[role] = image, 1.0


def _place_texture(look: Look, said: dict[str, list[str]]) -> None:
    scale, offset = ([*map(float, said.get(name, ())), usual, usual] for name, usual in (("s", 1.0), ("o", 0.0)))
    look.uv_transform = uv_transform(scale, offset)
    if said.get("clamp") == ["on"]:
        look.wrap = "clamp", "clamp"
    look.unshown |= {f"the texture option -{name}" for name in said.keys() & {"mm", "t"}}
