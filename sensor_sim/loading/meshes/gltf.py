"""The looks of a glTF file. trimesh reads its images and arrays, and drops much of what its header says of them."""

import contextlib
import json
import struct
from pathlib import Path
from typing import Any

import numpy as np

from sensor_sim.compute.spatial import Array
from sensor_sim.loading.meshes.look import Look, alpha_of, uv_transform
from sensor_sim.loading.meshes.maps import LAID_OTHERWISE, steepened

UV, COLORS = "_UV", "_COLORS"
"""The vertex attributes under which trimesh hands on those arrays as they are stored."""

_WRAPS = {33071: "clamp", 33648: "mirror"}
_TRIANGLE_FAN = 6
_SPECULAR_GLOSSINESS, _EMISSIVE_STRENGTH = "KHR_materials_pbrSpecularGlossiness", "KHR_materials_emissive_strength"
_UNSHOWN_MAPS = {"occlusionTexture": "occlusion maps"}
_FLIP_V = np.array([(1, 0, 0), (0, -1, 1), (0, 0, 1)])  # glTF counts rows from the top


class Gltf:
    def __init__(self, content: bytes, is_binary: bool) -> None:
        """`content` becomes the file for trimesh to read, in which each material is named by its index."""
        if is_binary and content[:8] != b"glTF\2\0\0\0":
            raise ValueError("it does not start as a GLB file of version 2 does")
        self._header = header = _header_of(content, is_binary)
        self.unshown = {"skins"} if header.get("skins") else set()
        self._material_names: list[str] = []
        for index, material in enumerate(header.get("materials", ())):
            self._material_names.append(str(material.get("name") or ""))
            material["name"] = str(index)
        for mesh in header.get("meshes", ()):
            for primitive in mesh["primitives"]:
                self._add_attributes(primitive)
        self.content = json.dumps(header).encode()
        if is_binary:
            text, end = self.content + b" " * (-len(self.content) % 4), _header_end(content)
            sizes = struct.pack("<II", 20 + len(text) + len(content) - end, len(text))
            self.content = content[:8] + sizes + content[16:20] + text + content[end:]

    def _add_attributes(self, primitive: dict[str, Any]) -> None:
        attributes, coordinates = primitive["attributes"], 0
        if "material" in primitive:
            with contextlib.suppress(AttributeError):  # `look` meets the same damage, and it is named then
                reference = _color_reference(self._header["materials"][primitive["material"]])
                coordinates = _transform(reference).get("texCoord", reference.get("texCoord", 0))
        for name, own_name in ((f"TEXCOORD_{coordinates}", UV), ("COLOR_0", COLORS)):
            if name in attributes:
                attributes[own_name] = attributes[name]
        if primitive.get("mode") == _TRIANGLE_FAN:
            self.unshown.add("triangle fans")
        if primitive.get("targets"):
            self.unshown.add("morph targets")

    def look(self, material: Any) -> Look:
        """From trimesh's material, and from the header's."""
        described = self._header["materials"][int(material.name)]
        factor = material.baseColorFactor
        look = Look(None if factor is None else (*factor[:3] / 255, 1.0), material.baseColorTexture)
        look.name, extensions = self._material_names[int(material.name)], described.get("extensions", {})
        look.unshown |= {words for key, words in _UNSHOWN_MAPS.items() if key in described}
        look.unshown |= extensions.keys() - {_SPECULAR_GLOSSINESS, _EMISSIVE_STRENGTH}

        gloss = [1.0 if level is None else level for level in (material.roughnessFactor, material.metallicFactor)]
        look.finish["roughness"], look.finish["metallic"] = np.clip(gloss, 0, 1).tolist()
        look.set_map("orm", material.metallicRoughnessTexture)
        if material.normalTexture:
            look.set_map("normal", steepened(material.normalTexture, described["normalTexture"].get("scale", 1.0)))

        strength = extensions.get(_EMISSIVE_STRENGTH, {}).get("emissiveStrength", 1.0)
        glow = [strength * level for level in described.get("emissiveFactor", (0, 0, 0))]
        if look.texture is None and material.emissiveTexture and look.rgba and not any(look.rgba[:3]):
            look.texture = material.emissiveTexture  # as scans and screens are stored
        if material.emissiveTexture is None or material.emissiveTexture is look.texture:
            look.set_emission(glow)
        elif any(glow):
            look.set_emission_map(material.emissiveTexture, glow)
        for role, own in _map_references(described).items():
            if role in look.maps and _placement(own) != _placement(_color_reference(described)):
                del look.maps[role]
                look.unshown.add(LAID_OTHERWISE)
        if look.maps and look.rgba is None:
            look.rgba = (1.0,) * 4

        if reference := _color_reference(described):
            self._place_texture(look, reference)
        opacity = 1.0 if factor is None else factor[3] / 255
        if described.get("alphaMode") == "BLEND":
            look.set_opacity(opacity)
            if look.texture:
                look.blend_by(alpha_of(look.texture))
        elif described.get("alphaMode") == "MASK":
            cutoff = described.get("alphaCutoff", 0.5)
            if opacity < cutoff:
                look.set_opacity(0.0)
            elif look.texture and cutoff > 0:
                look.cut_below(alpha_of(look.texture), cutoff / opacity)
        return look

    def _place_texture(self, look: Look, reference: dict[str, Any]) -> None:
        said = _transform(reference)
        from_top = uv_transform(said.get("scale", (1, 1)), said.get("offset", (0, 0)), -said.get("rotation", 0.0))
        look.uv_transform = _FLIP_V @ from_top @ _FLIP_V
        if (index := self._header["textures"][reference["index"]].get("sampler")) is not None:
            sampler = self._header["samplers"][index]
            look.wrap = _WRAPS.get(sampler.get("wrapS"), "repeat"), _WRAPS.get(sampler.get("wrapT"), "repeat")


def gltf_header(path: Path) -> dict[str, Any]:
    """It is empty for a file of any other format."""
    kind = path.suffix.lower()
    return _header_of(path.read_bytes(), kind == ".glb") if kind in (".glb", ".gltf") else {}


def binary_chunk(content: bytes) -> bytes:
    """Of a GLB file, without the 8 bytes of its length and type."""
    return content[_header_end(content) + 8 :]


def _header_of(content: bytes, is_binary: bool) -> dict[str, Any]:
    text = content[20 : _header_end(content)] if is_binary else content
    return json.loads(text.decode("utf-8-sig", errors="replace"))


def _header_end(content: bytes) -> int:
    return 20 + int.from_bytes(content[12:16], "little")


def from_bottom_left(uv: Array) -> Array:
    return uv * (1, -1) + (0, 1)


def _color_reference(material: dict[str, Any]) -> dict[str, Any]:
    """What the material says of the texture that gives it its colour, or else of its first map."""
    return (
        material.get("extensions", {}).get(_SPECULAR_GLOSSINESS, {}).get("diffuseTexture")
        or material.get("pbrMetallicRoughness", {}).get("baseColorTexture")
        or next(filter(None, _map_references(material).values()), {})
    )


def _map_references(material: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {
        "emissive": material.get("emissiveTexture", {}),
        "normal": material.get("normalTexture", {}),
        "orm": material.get("pbrMetallicRoughness", {}).get("metallicRoughnessTexture", {}),
    }


def _placement(reference: dict[str, Any]) -> dict[str, Any]:
    usual = {"scale": [1, 1], "offset": [0, 0], "rotation": 0, "texCoord": reference.get("texCoord", 0)}
    return usual | _transform(reference)


def _transform(reference: dict[str, Any]) -> dict[str, Any]:
    return reference.get("extensions", {}).get("KHR_texture_transform", {})
