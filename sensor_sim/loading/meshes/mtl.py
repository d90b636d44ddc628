"""The looks in an OBJ file's MTL. trimesh reads its colours and main texture, and hands on the other lines as words."""

import re
from pathlib import Path
from typing import Any

from sensor_sim.loading.meshes.look import Look, alpha_of, read_texture, uv_transform

_OPTION = r"-(?:[ost](?:[ \t]+[-+.\d][-+.\de]*(?=\s)){1,3}|mm[ \t]+\S+[ \t]+\S+|[a-z]+[ \t]+\S+)[ \t]+"
_MAP_WITH_OPTIONS = re.compile(rf"^[ \t]*(map_kd|map_d)[ \t]+((?:{_OPTION})+)".encode(), re.IGNORECASE | re.MULTILINE)
_UNSHOWN = {
    "normal and bump maps": ("bump", "map_bump", "norm", "map_kn"),
    "displacement maps": ("disp", "map_disp"),
    "specular maps": ("map_ks", "map_ns"),
    "metallic and roughness maps": ("map_pm", "map_pr"),
    "emission maps": ("map_ke",),
    "reflection maps": ("refl", "map_refl"),
    "decals": ("decal",),
}
_UNSHOWN_LEVELS = {"ps": "sheen", "pc": "clear coat", "aniso": "anisotropy"}


def with_options_apart(content: bytes) -> bytes:
    """Puts a map's options on a line of their own, since trimesh would take them for part of its file's name."""
    return _MAP_WITH_OPTIONS.sub(rb"\1_options \2\n\1 ", content)


def mtl_look(material: Any, folder: Path) -> Look:
    lines = material.kwargs
    look = Look((*material.diffuse[:3] / 255, 1.0) if "kd" in lines else None, material.image)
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
    if "map_d" in lines and (image := read_texture(folder / " ".join(lines["map_d"]).replace("\\", "/"))):
        alpha = alpha_of(image)
        is_the_texture = material.image and material.image.info.get("file_path", "").split() == lines["map_d"]
        look.blend_by(alpha if is_the_texture or alpha.getextrema()[0] != 255 else image.convert("L"))
    _place_texture(look, " ".join(lines.get("map_kd_options") or lines.get("map_d_options", ())))
    return look


def _place_texture(look: Look, options: str) -> None:
    said = {name: words.split() for name, words in re.findall(r"-([a-z]+)((?: (?!-[a-z])\S+)+)", options.lower())}
    scale, offset = ([*map(float, said.get(name, ())), usual, usual] for name, usual in (("s", 1.0), ("o", 0.0)))
    look.uv_transform = uv_transform(scale, offset)
    if said.get("clamp") == ["on"]:
        look.wrap = "clamp", "clamp"
    look.unshown |= {f"the texture option -{name}" for name in said.keys() & {"mm", "t"}}
