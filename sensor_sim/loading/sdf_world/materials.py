"""A <visual>'s material as a look: from its colours, its <pbr> maps or a script."""

import functools
from collections.abc import Callable
from pathlib import Path
from xml.etree.ElementTree import Element

from PIL import Image

from sensor_sim.loading.meshes.look import Look, alpha_of
from sensor_sim.loading.sdf import SdfDocument
from sensor_sim.loading.sdf.values import is_true, numbers_of, text_of
from sensor_sim.loading.sdf_world.colors import color_of
from sensor_sim.loading.sdf_world.scripts import ScriptMaterial, read_script, stock_material

_SHOWN_MAPS = ("albedo_map", "emissive_map", "normal_map", "roughness_map", "metalness_map")
_UNSHOWN_MAPS = ("light", "environment", "ambient_occlusion", "specular", "glossiness")
_CLASSIC_MEDIA = "file://media/"


class SdfMaterials:
    def __init__(self, document: SdfDocument, read_image: Callable[[Path], Image.Image | None]) -> None:
        self._document, self._read_image = document, read_image
        self._scripts_in = functools.cache(_scripts_in)

    def look(self, material: Element) -> Look | None:
        """None if the material says nothing that can be shown, so that a mesh keeps its own."""
        look, script = Look(), self._script(material)
        workflow = _workflow(material)
        colors = {} if script is None else dict(script.colors)
        if script:
            path = self._script_texture(material, script)
            look.texture, look.finish["texrepeat"] = self._read_image(path) if path else None, script.repeats
        look.texture = self.image(workflow.find("albedo_map")) or look.texture
        # Gazebo saves a black colour of each kind beside a script, and does not use it.
        for tag in ("ambient", "diffuse", "specular", "emissive"):
            if (color := color_of(material, tag)) and (script is None or any(color[:3])):
                colors[tag] = color
        color = colors.get("diffuse") or (None if look.texture else colors.get("ambient"))
        glow = colors.get("emissive", (0, 0, 0))
        look.set_emission_map(self.image(workflow.find("emissive_map")), glow)
        if not (color or look.images or any(glow[:3])):
            if any(text_of(workflow, f"{kind}_map") for kind in ("normal", "roughness", "metalness")):
                self._document.note_no_effect("the maps of a material that has no colour")
            return None
        look.rgba = (*(color or (1.0,) * 3)[:3], 1.0)
        if script:
            look.set_opacity(script.opacity * (look.rgba, color or look.rgba)[script.uses_alpha][3])
        look.set_highlight(colors.get("specular", (0, 0, 0)), numbers_of(material, "shininess", 0)[0] or None)
        if "emissive" not in look.maps:
            look.set_emission(glow)
        if not is_true(text_of(material, "lighting") or "true"):
            look.finish["emission"] = 1.0
        if look.texture and look.texture.mode == "RGBA" and (script is None or script.uses_alpha):
            look.blend_by(alpha_of(look.texture))
        self._add_finish(look, workflow)
        return look

    def image_paths(self, visual: Element) -> list[Path]:
        """Of the images that it names for what can be shown. One that is missing is noted only when it is needed."""
        files, addresses = self._document.files, visual.findall("geometry/heightmap/texture/diffuse")
        paths = []
        if (material := visual.find("material")) is not None:
            addresses += [each for each in _workflow(material) if each.tag in _SHOWN_MAPS]
            if script := self._script(material):
                paths.append(self._script_texture(material, script))
        paths += [files.find((each.text or "").strip(), files.directory(each)) for each in addresses]
        return [path for path in paths if path]

    def image(self, address: Element | None) -> Image.Image | None:
        path = None if address is None else self._document.path(address)
        return self._read_image(path) if path else None

    def _add_finish(self, look: Look, workflow: Element) -> None:
        for tag, attribute in (("metalness", "metallic"), ("roughness", "roughness")):
            if image := self.image(workflow.find(f"{tag}_map")):
                look.maps[attribute], look.finish[attribute] = image, 1.0
            elif text_of(workflow, tag):
                look.finish[attribute] = min(max(numbers_of(workflow, tag, 0)[0], 0.0), 1.0)
        if workflow.find("normal_map[@type='object']") is None:
            look.set_map("normal", self.image(workflow.find("normal_map")))
        elif text_of(workflow, "normal_map"):
            look.unshown.add("normal maps in the object's frame")
        look.unshown |= {f"{kind.replace('_', ' ')} maps" for kind in _UNSHOWN_MAPS if text_of(workflow, f"{kind}_map")}

    def _script(self, material: Element) -> ScriptMaterial | None:
        if (name := text_of(material, "script/name")) in ("", "__default__"):
            return None
        own = (self._scripts_in(path).get(name) for path in self._script_paths(material))
        script = next(filter(None, own), None) or stock_material(name)
        if script is None:
            self._document.note_no_effect(f"the unknown material {name}")
        elif script.stands_in_for_image:
            self._document.note_no_effect("the images of Classic's own materials")
        elif script.has_shader:
            self._document.note_no_effect("the shaders of material scripts")
        return script

    def _script_paths(self, material: Element) -> list[Path]:
        addresses = [uri for uri in material.iterfind("script/uri") if _CLASSIC_MEDIA not in (uri.text or "")]
        paths = [self._document.path(uri) for uri in addresses if (uri.text or "").strip() != "__default__"]
        # A world may have a `media` folder of its own. Classic's is not missed, since its materials are built in.
        for uri in material.iterfind("script/uri"):
            if uri not in addresses:
                paths.append(self._document.files.find((uri.text or "").strip(), self._document.files.directory(uri)))
        return [path for path in paths if path]

    def _script_texture(self, material: Element, script: ScriptMaterial) -> Path | None:
        if not script.texture:
            return None
        folders = [path if path.is_dir() else path.parent for path in self._script_paths(material)]
        places = [each / script.texture for folder in folders for each in (folder, folder.parent / "textures")]
        return next(filter(Path.is_file, places), None) or self._document.path(material, script.texture)


def _workflow(material: Element) -> Element:
    return next((each for each in material.iterfind("pbr/*") if len(each)), Element("metal"))


def _scripts_in(path: Path) -> dict[str, ScriptMaterial]:
    files = sorted(path.glob("*.material")) if path.is_dir() else [path]
    return read_script("\n".join(file.read_text("utf-8-sig", "replace") for file in files if file.is_file()))
