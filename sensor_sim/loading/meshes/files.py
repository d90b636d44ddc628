"""STL, OBJ, DAE and glTF files as triangles with colours and textures."""

import codecs
import contextlib
import dataclasses
import io
import logging
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

import collada
import numpy as np
import trimesh
from PIL import Image

from sensor_sim.base.errors import ConfigError, did_you_mean
from sensor_sim.base.xml_files import parse_xml, well_formed
from sensor_sim.compute.spatial import Array

_log = logging.getLogger(__name__)

_LEAST_AREA = 1e-12  # m²; MuJoCo refuses a mesh with less
FURTHEST = 1e7  # m that any shape may reach
_MATERIAL_FAILURE = re.compile(r"(unable|failed) to (load|convert) (image|material|color)|textures are unsupported")


@dataclasses.dataclass
class MeshPart:
    """The triangles of a file that share one material."""

    triangles: Array  # (faces, 3 corners, 3), in metres
    uv: Array | None = None  # (faces, 3 corners, 2), from the texture's bottom left
    rgba: tuple[float, ...] | None = None
    texture: Image.Image | None = None

    def transformed(self, matrix: Array) -> "MeshPart":
        """This part under a 4x4 transform. A mirrored triangle is turned over, so that it still faces out."""
        order = slice(None, None, -1 if np.linalg.det(matrix) < 0 else 1)
        triangles = (self.triangles @ matrix[:3, :3].T + matrix[:3, 3])[:, order]
        return dataclasses.replace(self, triangles=triangles, uv=None if self.uv is None else self.uv[:, order])


def read_mesh(path: Path) -> list[MeshPart]:
    """Every part of a mesh file. A broken material costs its colour, with a warning, and never its triangles."""
    if not os.path.isfile(path):
        neighbors = os.listdir(path.parent) if os.path.isdir(path.parent) else ()
        raise ConfigError(f"there is no mesh file {str(path)!r}.{did_you_mean(path.name, neighbors)}")
    try:
        parts = _read_collada(path) if path.suffix.lower() == ".dae" else _read_scene(path)
    except Exception as error:  # the parsers raise anything at all on a damaged file
        raise ConfigError(f"cannot read the mesh {str(path)!r}: {error}") from None
    for part in parts:
        if broken := np.count_nonzero(~np.isfinite(part.triangles).all(axis=(1, 2))):
            _log.warning("%d triangles of %r are left out: their corners are not numbers", broken, str(path))
        keep = _areas(part) > 0  # false for NaN too
        part.triangles, part.uv = part.triangles[keep], None if part.uv is None else part.uv[keep]
    parts = [part for part in parts if len(part.triangles)]
    if not parts:
        raise ConfigError(f"the mesh {str(path)!r} has no triangles: it is empty or damaged")
    return parts


def transformed_parts(path: Path, parts: list[MeshPart], matrix: Array) -> list[MeshPart]:
    """The file's parts under a 4x4 transform, without the specks that are too small to be a mesh."""
    with np.errstate(all="ignore"):
        moved = [part.transformed(matrix) for part in parts]
    reach = np.max([np.abs(part.triangles).max() for part in moved])
    if not (kept := [part for part in moved if reach < FURTHEST and _areas(part).sum() > _LEAST_AREA]):
        raise ConfigError(f"the mesh {str(path)!r} is too small or too large, reaching {reach:g} m: check its scale")
    return kept


@np.errstate(all="ignore")
def _areas(part: MeshPart) -> Array:
    return trimesh.triangles.area(part.triangles)


def read_texture(path: Path) -> Image.Image | None:
    try:
        with Image.open(path) as image:
            return image.convert("RGB")
    except Exception as error:  # as with meshes
        _log.warning("the texture %r is left out: %s", str(path), error)
        return None


class _Resolver(trimesh.resolvers.FilePathResolver):
    """Finds files outside the mesh's folder too, and with Windows' separators. Its errors name the file."""

    def get(self, name: str) -> bytes:
        path = Path(self.parent, name.strip().replace("\\", "/"))
        content = path.read_bytes()
        if path.suffix.lower() == ".mtl" and b"newmtl" not in content.lower():
            raise ValueError(f"{str(path)!r} defines no material")
        if path.suffix.lower() in Image.registered_extensions():
            try:
                Image.open(io.BytesIO(content)).load()
            except Exception:
                raise ValueError(f"{str(path)!r} is empty or damaged") from None
        return content.removeprefix(codecs.BOM_UTF8) if path.suffix.lower() == ".mtl" else content


@contextlib.contextmanager
def _material_failures_named(path: Path) -> Iterator[None]:
    """trimesh drops what it cannot read of a material, and says so only in its debugging log."""

    def report(record: logging.LogRecord) -> bool:
        if _MATERIAL_FAILURE.search(record.getMessage()):
            _warn_of_material(path, sys.exception() or record.getMessage())
        return record.levelno >= logging.WARNING

    log, level = trimesh.util.log, trimesh.util.log.level
    log.setLevel(logging.DEBUG)
    log.addFilter(report)
    try:
        yield
    finally:
        log.removeFilter(report)
        log.setLevel(level)


def _warn_of_material(path: Path, cause: object) -> None:
    _log.warning("a material or texture of %r is left out: %s", str(path), cause)


def _tidied(path: Path) -> io.BytesIO:
    """The file, without what editors and exporters add and trimesh stumbles on."""
    content = path.read_bytes()
    if path.suffix.lower() == ".obj":
        content = content.removeprefix(codecs.BOM_UTF8).replace(b"\t", b" ")
    elif path.suffix.lower() == ".stl" and (count := int.from_bytes(content[80:84], "little")):
        content = content[: 84 + 50 * count]  # read as a count, the letters of an ASCII file reach beyond its end
    file = io.BytesIO(content)
    file.name = str(path)
    return file


def _read_scene(path: Path) -> list[MeshPart]:
    with _material_failures_named(path):
        file, kind, resolver = _tidied(path), path.suffix[1:].lower(), _Resolver(str(path))
        scene: Any = trimesh.load(file, kind, force="scene", process=False, resolver=resolver, split_objects=True)
    parts = []
    for node in sorted(scene.graph.nodes_geometry, key=lambda node: scene.graph[node][1]):
        transform, name = scene.graph[node]
        mesh = scene.geometry[name]
        if isinstance(mesh, trimesh.Trimesh) and len(mesh.faces):
            parts.append(part := _part_of(mesh).transformed(transform))
            try:
                if part.texture:  # one within the file has not been decoded yet
                    part.texture.load()
            except (OSError, SyntaxError, ValueError) as error:
                part.texture = None
                _warn_of_material(path, error)
    return parts


def _part_of(mesh: Any) -> MeshPart:
    part = MeshPart(np.array(mesh.triangles))
    if mesh.visual.kind in ("vertex", "face"):
        part.rgba = tuple(mesh.visual.main_color / 255)
    elif mesh.visual.kind == "texture":
        material = mesh.visual.material
        if mesh.visual.uv is not None:
            part.uv = np.asarray(mesh.visual.uv)[mesh.faces]
        if isinstance(material, trimesh.visual.material.PBRMaterial):
            color, part.texture = material.baseColorFactor, material.baseColorTexture
        elif material.kwargs:  # empty in the stand-in that trimesh makes for an OBJ with no material
            color, part.texture = (material.diffuse if "kd" in material.kwargs else None), material.image
        else:
            color = None
        part.rgba = None if color is None else tuple(color / 255)
    return part


def _read_collada(path: Path) -> list[MeshPart]:
    source = well_formed(path.read_bytes())
    document = collada.Collada(io.BytesIO(source), ignore=[collada.DaeError])
    if document.errors:
        _log.warning("part of %r is left out: %s", str(path), document.errors[0])
        # pycollada drops a whole node whose material is broken, so unbind those materials and read it again.
        root = parse_xml(source, most_levels=500)
        root.set("xmlns", collada.xmlutil.COLLADA_NS)
        for bindings in root.iterfind(".//{*}bind_material/{*}technique_common"):
            bindings[:] = [each for each in bindings if each.get("target", "")[1:] in document.materials]
        document = collada.Collada(io.BytesIO(ElementTree.tostring(root)), ignore=[collada.DaeError])
    # As in rviz2 and Gazebo, the file's unit counts and its up axis does not.
    to_metres = np.diag([*[document.assetInfo.unitmeter or 1.0] * 3, 1.0])
    textures: dict[str, Image.Image | None] = {}
    parts = []
    for geometry in (document.scene or document.scenes[0]).objects("geometry"):
        for bound in geometry.primitives():
            if isinstance(bound, collada.lineset.BoundLineSet) or not len(bound):
                continue
            faces = bound.original if hasattr(bound.original, "ntriangles") else bound.original.triangleset()
            part = MeshPart(faces.vertex[faces.vertex_index].astype(np.float64))
            if faces.texcoordset:
                part.uv = faces.texcoordset[0][faces.texcoord_indexset[0]]
            diffuse = bound.material and bound.material.effect.diffuse
            if isinstance(diffuse, collada.material.Map):
                name = unquote(diffuse.sampler.surface.image.path).removeprefix("file://")
                if name not in textures:
                    textures[name] = read_texture(_find_texture(path.parent, name))
                part.texture = textures[name]
            elif diffuse:
                part.rgba = (*diffuse[:3], 1.0)
            parts.append(part.transformed(to_metres @ geometry.matrix))
    return parts


def _find_texture(directory: Path, name: str) -> Path:
    """Gazebo's models name only the file, and keep it in materials/textures."""
    in_model = directory.parent / "materials" / "textures" / name
    return in_model if in_model.is_file() and not (directory / name).is_file() else directory / name
