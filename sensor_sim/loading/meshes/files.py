"""STL, OBJ, PLY, DAE and glTF files as triangles with their looks."""

import codecs
import contextlib
import functools
import io
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import trimesh
from PIL import Image

from sensor_sim.base.errors import ConfigError, did_you_mean
from sensor_sim.compute.spatial import Array
from sensor_sim.loading.meshes import gltf, mtl
from sensor_sim.loading.meshes.dae import read_collada
from sensor_sim.loading.meshes.look import Look, read_texture, warn_of_material
from sensor_sim.loading.meshes.part import MeshPart

_log = logging.getLogger(__name__)

_LEAST_AREA = 1e-12  # m²; MuJoCo refuses a mesh with less
FURTHEST = 1e7  # m that any shape may reach
STL_HEADER, STL_TRIANGLE = 84, 50  # bytes
# The images that trimesh's materials may have.
_IMAGES = ("image", "baseColorTexture", "emissiveTexture", "metallicRoughnessTexture", "normalTexture")
_MATERIAL_FAILURE = re.compile(r"(unable|failed) to (load|convert) (image|material|color)|textures are unsupported")


def read_mesh(path: Path, read_image: Callable[[Path], Image.Image | None] = read_texture) -> list[MeshPart]:
    """Every part of a mesh file. A broken material costs its colour, with a warning, and never its triangles.

    `read_image` reads the textures of a DAE file, so that a caller can share them between files.
    """
    if not os.path.isfile(path):
        neighbors = os.listdir(path.parent) if os.path.isdir(path.parent) else ()
        raise ConfigError(f"there is no mesh file {str(path)!r}.{did_you_mean(path.name, neighbors)}")
    try:
        parts = read_collada(path, read_image) if path.suffix.lower() == ".dae" else _read_scene(path)
    except Exception as error:  # the parsers raise anything at all on a damaged file
        raise ConfigError(f"cannot read the mesh {str(path)!r}: {error}") from None
    for part in parts:
        if broken := np.count_nonzero(~np.isfinite(part.triangles).all(axis=(1, 2))):
            _log.warning("%d triangles of %r are left out: their corners are not numbers", broken, str(path))
    looks = [part.look for part in parts]
    for part in parts:
        part.path, part.siblings = path, looks
    parts = [part.indexed(_areas(part) > 0) for part in parts]  # false for NaN too
    parts = [part for part in parts if len(part.triangles)]
    if not parts:
        raise ConfigError(f"the mesh {str(path)!r} has no triangles: it is empty or damaged")
    return parts


def binary_stl_size(content: bytes) -> int:
    """Read as a count, the letters of an ASCII file reach far beyond its end."""
    return STL_HEADER + STL_TRIANGLE * int.from_bytes(content[STL_HEADER - 4 : STL_HEADER], "little")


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


def named_file(folder: Path, name: str) -> Path:
    """A mesh may name it with Windows' separators and, as glTF asks and not every exporter does, with `%20`."""
    name = name.strip().replace("\\", "/")
    return folder / name if os.path.exists(folder / name) else folder / unquote(name)


class _Resolver(trimesh.resolvers.FilePathResolver):
    """Finds files outside the mesh's folder too. Its errors name the file."""

    def get(self, name: str) -> bytes:
        path = named_file(Path(self.parent), name)
        content = path.read_bytes()
        if path.suffix.lower() == ".mtl" and b"newmtl" not in content.lower():
            raise ValueError(f"{str(path)!r} defines no material")
        if path.suffix.lower() in Image.registered_extensions():
            try:
                Image.open(io.BytesIO(content)).load()
            except Exception:
                raise ValueError(f"{str(path)!r} is empty or damaged") from None
        is_mtl = path.suffix.lower() == ".mtl"
        return mtl.with_options_apart(content.removeprefix(codecs.BOM_UTF8)) if is_mtl else content


@contextlib.contextmanager
def _material_failures_named(path: Path) -> Iterator[None]:
    """trimesh drops what it cannot read of a material, and says so only in its debugging log."""

    def report(record: logging.LogRecord) -> bool:
        if _MATERIAL_FAILURE.search(record.getMessage()):
            warn_of_material(path, sys.exception() or record.getMessage())
        return record.levelno >= logging.WARNING

    log, level = trimesh.util.log, trimesh.util.log.level
    log.setLevel(logging.DEBUG)
    log.addFilter(report)
    try:
        yield
    finally:
        log.removeFilter(report)
        log.setLevel(level)


def _tidied(content: bytes, kind: str) -> bytes:
    """The file, without what editors and exporters add and trimesh stumbles on."""
    if kind == "obj":
        return re.sub(rb"\n +", b"\n", content.removeprefix(codecs.BOM_UTF8).replace(b"\t", b" "))
    if kind == "stl" and (size := binary_stl_size(content)) > STL_HEADER:
        return content[:size]
    return content


def _read_scene(path: Path) -> list[MeshPart]:
    content, kind = path.read_bytes(), path.suffix[1:].lower()
    header = gltf.Gltf(content, is_binary=kind == "glb") if kind in ("glb", "gltf") else None
    file = io.BytesIO(header.content if header else _tidied(content, kind))
    file.name = str(path)
    with _material_failures_named(path):
        resolver = _Resolver(str(path))
        scene: Any = trimesh.load(file, kind, force="scene", process=False, resolver=resolver, split_objects=True)
    describe = header.look if header else functools.partial(_simple_look, folder=path.parent)
    looks: dict[int, Look] = {}
    parts, plain = [], Look()
    for node in sorted(scene.graph.nodes_geometry, key=lambda node: scene.graph[node][1]):
        transform, name = scene.graph[node]
        mesh = scene.geometry[name]
        if isinstance(mesh, trimesh.Trimesh) and len(mesh.faces):
            part = MeshPart(np.array(mesh.triangles), _uv(mesh, bool(header)), _colors(mesh), plain, name=str(node))
            if (material := getattr(mesh.visual, "material", None)) is not None:
                if id(material) not in looks:
                    looks[id(material)] = _look(path, material, describe)
                part.look = looks[id(material)]
            parts.append(part.transformed(transform))
    if parts and header:
        parts[0].look.unshown |= header.unshown
    if parts and kind == "obj" and len(set(re.findall(rb"\nmtllib +(.*\S)", b"\n" + content))) > 1:
        parts[0].look.unshown.add("the materials of every mtllib but the first")
    return parts


def _look(path: Path, material: Any, describe: Callable[[Any], Look]) -> Look:
    for name in _IMAGES:
        try:
            if image := getattr(material, name, None):  # one within the file has not been decoded yet
                image.load()
        except (OSError, SyntaxError, ValueError) as error:
            setattr(material, name, None)
            warn_of_material(path, error)
    try:
        return describe(material)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        warn_of_material(path, error)
        return Look()


def _simple_look(material: Any, folder: Path) -> Look:
    if material.kwargs:
        return mtl.mtl_look(material, folder)
    # An image with no format is the stand-in that trimesh makes where the file names none.
    return Look(texture=material.image if material.image and material.image.format else None)


def _uv(mesh: Any, is_gltf: bool) -> Array | None:
    if is_gltf:
        stored = mesh.vertex_attributes.get(gltf.UV)
        return None if stored is None else gltf.from_bottom_left(_fractions(stored))[mesh.faces]
    uv = getattr(mesh.visual, "uv", None)
    return None if uv is None else np.asarray(uv)[mesh.faces][..., :2]


def _colors(mesh: Any) -> Array | None:
    if mesh.visual.kind == "face":
        return np.repeat(_fractions(mesh.visual.face_colors)[:, None], 3, axis=1)
    colors = mesh.vertex_attributes.get(gltf.COLORS, mesh.vertex_attributes.get("color"))
    if colors is None and mesh.visual.kind == "vertex":
        colors = mesh.visual.vertex_colors
    return None if colors is None or len(colors) != len(mesh.vertices) else _fractions(colors)[mesh.faces]


def _fractions(values: Array) -> Array:
    """Whole numbers are stored as shares of their type's greatest."""
    values = np.asarray(values)
    return values / np.iinfo(values.dtype).max if values.dtype.kind in "iu" else values
