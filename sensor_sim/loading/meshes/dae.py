"""A COLLADA file's triangles and looks."""

import functools
import io
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

import collada
import numpy as np
from collada.material import Map
from PIL import Image

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.xml_files import parse_xml, well_formed
from sensor_sim.compute.spatial import Array
from sensor_sim.loading.meshes.look import Look, alpha_of, uv_transform, warn_of_material
from sensor_sim.loading.meshes.maps import LAID_OTHERWISE
from sensor_sim.loading.meshes.part import MeshPart

_log = logging.getLogger(__name__)

MOST_LEVELS = 500
_WRAPS = {"MIRROR": "mirror", "CLAMP": "clamp", "BORDER": "clamp"}
_UNSHOWN_MAPS = {"specular": "specular maps", "shininess": "specular maps", "reflective": "reflection maps"}


def read_collada(path: Path, read_file: Callable[[Path], Image.Image | None]) -> list[MeshPart]:
    document = _document(path)
    scene = document.scene or document.scenes[0]
    # As in rviz2 and Gazebo, the file's unit counts and its up axis does not.
    to_metres = np.diag([*[document.assetInfo.unitmeter or 1.0] * 3, 1.0])
    read_image, exact_data = (
        functools.cache(lambda name: read_file(find_image(path.parent, name))),
        functools.cache(_data),
    )
    looks: dict[Any, Look] = {None: Look()}
    parts = []
    for instance, matrix, name in _instances(scene.nodes, to_metres, ""):
        bindings = {binding.symbol: binding for binding in instance.materials}
        for primitive in instance.geometry.primitives:
            if isinstance(primitive, collada.lineset.LineSet) or not len(primitive):
                continue
            faces = primitive if hasattr(primitive, "ntriangles") else primitive.triangleset()
            binding = bindings.get(primitive.material)
            material: Any = binding and binding.target
            if material not in looks:
                looks[material] = Look(name=material.name or material.id or "")
                try:
                    _describe(looks[material], material.effect, read_image)
                except ConfigError:  # The caller refuses the image.
                    raise
                except (AttributeError, IndexError, TypeError, ValueError) as error:
                    warn_of_material(path, error)
            triangles = exact_data(faces.sources["VERTEX"][0][4])[faces.vertex_index]
            part = MeshPart(triangles, _uv(faces, binding), _colors(faces), looks[material], name=name)
            parts.append(part.transformed(matrix))
    if parts and len(document.controllers):
        parts[0].look.unshown.add("skinned and morphing meshes")
    return parts


def _document(path: Path) -> collada.Collada:
    source = well_formed(path.read_bytes())
    document = collada.Collada(io.BytesIO(source), ignore=[collada.DaeError])
    if not document.errors:
        return document
    _log.warning("part of %r is left out: %s", str(path), document.errors[0])
    # pycollada drops a whole node whose material is broken, so unbind those materials and read it again.
    root = parse_xml(source, MOST_LEVELS)
    root.set("xmlns", collada.xmlutil.COLLADA_NS)
    for bindings in root.iterfind(".//bind_material/technique_common"):
        bindings[:] = [each for each in bindings if each.get("target", "")[1:] in document.materials]
    return collada.Collada(io.BytesIO(ElementTree.tostring(root)), ignore=[collada.DaeError])


def _instances(nodes: list[Any], matrix: Array, name: str) -> Iterator[tuple[Any, Array, str]]:
    """Each placed geometry, its transform, and the name of the nearest node that has one.

    pycollada's transforms are in single precision, too coarse for map coordinates.
    """
    for node in nodes:
        if isinstance(node, collada.scene.GeometryNode):
            yield node, matrix, name
        elif isinstance(node, collada.scene.NodeNode):
            yield from _instances([node.node], matrix, name)
        elif isinstance(node, collada.scene.Node):
            placed = functools.reduce(np.matmul, map(_matrix, node.transforms), matrix)
            yield from _instances(node.children, placed, node.xmlnode.get("name", name))


def _matrix(transform: Any) -> Array:
    matrix = np.array(transform.matrix, np.float64)
    if isinstance(transform, collada.scene.MatrixTransform):
        matrix = np.fromstring(transform.xmlnode.text, sep=" ").reshape(4, 4)
    elif isinstance(transform, collada.scene.TranslateTransform):
        matrix[:3, 3] = np.fromstring(transform.xmlnode.text, sep=" ")
    return matrix


def _data(source: Any) -> Array:
    """A source's numbers, read again in double precision."""
    exact = np.fromstring(source.xmlnode.findtext("{*}float_array"), sep=" ")
    return np.where(np.isnan(exact), 0.0, exact).reshape(source.data.shape)


def _uv(faces: Any, binding: Any) -> Array | None:
    """The set of texture coordinates that the material's colour is bound to, or else the first."""
    if not faces.texcoordset:
        return None
    name = getattr(binding and binding.target.effect.diffuse, "texcoord", None)
    bound = [number for semantic, _, number in (binding.inputs if binding else ()) if semantic == name]
    index = next((index for index, source in enumerate(faces.sources["TEXCOORD"]) if source[3] in bound), 0)
    return faces.texcoordset[index][faces.texcoord_indexset[index]]


def _colors(faces: Any) -> Array | None:
    if not faces.sources.get("COLOR"):
        return None
    offset, *_, source = faces.sources["COLOR"][0]
    indices = faces.index[:, :, offset]
    is_usable = source.data.shape[1] >= 3 and 0 <= indices.min() <= indices.max() < len(source.data)
    return source.data[indices] if is_usable else None


def _describe(look: Look, effect: Any, read_image: Callable[[str], Image.Image | None]) -> None:
    def image_of(texture: Any) -> Image.Image | None:
        return read_image(texture.sampler.surface.image.path)

    main = effect.diffuse or effect.emission  # the `constant` shader has only the latter
    if isinstance(main, Map):
        look.texture = image_of(main)
        _place_texture(look, main)
    elif effect.diffuse:
        look.rgba = (*effect.diffuse[:3], 1.0)

    if not isinstance(effect.emission, Map):
        look.set_emission(effect.emission or (0, 0, 0))
    elif isinstance(main, Map) and effect.emission.sampler.surface.image is main.sampler.surface.image:
        look.set_emission((1, 1, 1))
    else:
        look.set_emission_map(image_of(effect.emission))
    look.set_highlight(_plain(effect.specular, tuple), _plain(effect.shininess, float))
    if (mirror := _plain(effect.reflective, tuple)) and max(mirror[:3]) * (_plain(effect.reflectivity, float) or 0) > 0:
        look.unshown.add("reflectivity")
    look.unshown |= {words for name, words in _UNSHOWN_MAPS.items() if isinstance(getattr(effect, name), Map)}
    if isinstance(effect.bumpmap, Map):
        look.set_bump_map(image_of(effect.bumpmap))
    maps = {
        role: each for role, each in (("emissive", effect.emission), ("normal", effect.bumpmap)) if role in look.maps
    }
    if maps and not isinstance(main, Map):
        _place_texture(look, next(iter(maps.values())))
    for role, each in maps.items():
        _place_texture(own := Look(), each)
        if (own.uv_transform != look.uv_transform).any():
            del look.maps[role]
            look.unshown.add(LAID_OTHERWISE)

    # As in Gazebo, a colour is transparent only if the file says how to read it, which careless exporters do not.
    element = effect.xmlnode.find(".//{*}transparent")
    mode = "" if element is None else element.get("opaque", "")
    if isinstance(effect.transparent, Map):
        if image := image_of(effect.transparent):
            look.blend_by(_opacities(image, mode))
    elif mode and effect.transparent:
        level = np.mean(effect.transparent[:3]) if mode.startswith("RGB") else effect.transparent[3]
        if effect.xmlnode.find(".//{*}transparency") is not None:
            level *= effect.transparency
        look.set_doubtful_opacity(1 - level if mode.endswith("ZERO") else level)


def _plain(value: Any, kind: type) -> Any:
    return value if isinstance(value, kind) else None


def _opacities(image: Image.Image, mode: str) -> Image.Image:
    """Exporters name an RGB mode for images that have an alpha channel too, and Gazebo goes by that channel."""
    alpha = alpha_of(image)
    if alpha.getextrema()[0] != 255 or not mode.startswith("RGB"):
        return alpha
    return image.convert("L").point(lambda level: 255 - level if mode == "RGB_ZERO" else level)


def _place_texture(look: Look, texture: Any) -> None:
    """From the sampler, and from the tags that Maya, 3ds Max and the FBX converter add."""

    def said(tag: str, usual: float) -> float:
        text = texture.xmlnode.findtext(f".//{{*}}{tag}", str(usual)).strip().upper()
        return float({"TRUE": "1", "FALSE": "0"}.get(text, text))

    wrap_u, wrap_v = (
        "mirror"
        if said(f"mirror{axis}", 0)
        else _WRAPS.get(texture.sampler.xmlnode.findtext(f".//{{*}}wrap_{letter}", "").strip(), "repeat")
        for axis, letter in ("Us", "Vt")
    )
    look.wrap = wrap_u, wrap_v
    look.uv_transform = uv_transform((said("repeatU", 1), said("repeatV", 1)), (said("offsetU", 0), said("offsetV", 0)))
    if said("rotateUV", 0):
        look.unshown.add("the rotation of a texture")


def find_image(directory: Path, address: str) -> Path:
    """Gazebo's models name only the file, and keep it in materials/textures."""
    name = unquote(address).removeprefix("file://")
    in_model = directory.parent / "materials" / "textures" / name
    return in_model if in_model.is_file() and not (directory / name).is_file() else directory / name
