"""How many triangles a mesh file holds and which images it names, found in a small part of the time to read it."""

import base64
import collections
import contextlib
import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from pugixml import pugi

from sensor_sim.base.xml_files import parse_xml
from sensor_sim.loading.meshes import dae, gltf, mtl
from sensor_sim.loading.meshes.files import STL_HEADER, STL_TRIANGLE, binary_stl_size, named_file

_BLOCK = 1 << 22  # bytes of a text that are looked at together
_MOST_HEADER_BYTES = 1 << 16
_LEAST_FACE_BYTES = 4  # A count that a file has no room for is a mistake.
_TRIANGLES, _TRIANGLE_STRIP = 4, 5  # glTF's modes


class MeshContents(NamedTuple):
    triangles: int = 0
    """With each copy that the file places. A polygon of a PLY file counts as one."""
    images: Sequence[Path | bytes] = ()
    """Their files, or the content of those that are within the mesh's file."""


def declared_contents(path: Path) -> MeshContents:
    """A damaged file declares nothing, and reading it names the fault."""
    surveys = {".stl": _stl, ".ply": _ply, ".obj": _obj, ".dae": _dae, ".gltf": _gltf, ".glb": _gltf}
    with contextlib.suppress(Exception):
        return surveys[path.suffix.lower()](path)
    return MeshContents()


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_MOST_HEADER_BYTES)


def _blocks_of_lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            yield block + file.readline()


def _stl(path: Path) -> MeshContents:
    if (size := binary_stl_size(_start_of(path))) <= path.stat().st_size:
        return MeshContents((size - STL_HEADER) // STL_TRIANGLE)
    return MeshContents(sum(block.lower().count(b"endfacet") for block in _blocks_of_lines(path)))


def _ply(path: Path) -> MeshContents:
    header = _start_of(path).partition(b"end_header")[0]
    names = re.findall(rb"(?i)TextureFile +(.*\S)", header)
    faces = sum(map(int, re.findall(rb"\nelement +face +(\d+)", header)))
    return MeshContents(min(faces, path.stat().st_size // _LEAST_FACE_BYTES), _beside(path, names))


def _obj(path: Path) -> MeshContents:
    triangles, names = 0, list[bytes]()
    for block in _blocks_of_lines(path):
        letters = np.frombuffer(b"\n" + block + b"\n", np.uint8)
        is_blank = letters <= ord(" ")
        starts = np.flatnonzero(letters[:-1] == ord("\n"))
        words = np.add.reduceat(is_blank[:-1] & ~is_blank[1:], starts, dtype=np.int32)
        is_face = (letters[starts + 1] == ord("f")) & (words > 3)
        triangles += int((words[is_face] - 3).sum())  # Its `f` and its first two corners make no triangle.
        names += re.findall(rb"mtllib[ \t]+(.*\S)", block)
    if names and (library := _beside(path, names)[0]).is_file():  # The reader too takes only the first.
        return MeshContents(triangles, _beside(path, mtl.image_names(library.read_bytes())))
    return MeshContents(triangles)


def _beside(path: Path, names: list[bytes]) -> list[Path]:
    return [named_file(path.parent, name.decode(errors="replace")) for name in names]


def _dae(path: Path) -> MeshContents:
    source = path.read_bytes()
    if not (source.isascii() and b"<COLLADA" in source):  # It may have another encoding, or prefixes on its tags.
        source = ElementTree.tostring(parse_xml(source, dae.MOST_LEVELS))
    document = pugi.XMLDocument()  # It is several times as fast as the parser that reads the file in earnest.
    document.load_buffer(source, len(source))

    def select(owner: Any, query: str) -> list[Any]:
        return [each.node() for each in owner.select_nodes(query)]

    by_address = {
        (each.name(), f"#{each.attribute('id').value()}"): each
        for each in select(document, "//geometry | //node | //visual_scene")
    }

    def placed_by(instance: Any) -> int:
        return triangles_in(instance.name().removeprefix("instance_"), instance.attribute("url").value())

    @functools.cache  # Nodes that place nodes can multiply a few lines into billions of triangles.
    def triangles_in(kind: str, address: str) -> int:
        if (owner := by_address.get((kind, address))) is None:
            return 0
        instances = select(owner, ".//instance_geometry | .//instance_node")
        return sum(map(_dae_triangles, select(owner, "mesh/*"))) + sum(map(placed_by, instances))

    chosen = map(placed_by, select(document, "*/scene/instance_visual_scene"))
    first = (triangles_in(kind, address) for kind, address in by_address if kind == "visual_scene")
    names = [each.child_value().strip() for each in select(document, "//image/init_from")]
    return MeshContents(next(chosen, 0) or next(first, 0), [dae.find_image(path.parent, name) for name in names])


def _dae_triangles(primitive: Any) -> int:
    if primitive.name() == "polylist":
        return int((np.fromstring(primitive.child_value("vcount"), int, sep=" ") - 2).clip(0).sum())
    if primitive.name() in ("polygons", "tristrips", "trifans"):
        per_corner = 1 + max(each.attribute("offset").as_int() for each in primitive.children("input"))
        return sum(max(len(each.child_value().split()) // per_corner - 2, 0) for each in primitive.children("p"))
    if primitive.name() == "triangles":
        return min(primitive.attribute("count").as_llong(), len(primitive.child_value("p")) // _LEAST_FACE_BYTES)
    return 0


def _gltf(path: Path) -> MeshContents:
    header = gltf.gltf_header(path)
    nodes, placed = header["nodes"], collections.Counter[int]()
    waiting = list(header["scenes"][header.get("scene", 0)]["nodes"])
    seen = set(waiting)
    for node in map(nodes.__getitem__, waiting):
        if "mesh" in node:
            placed[node["mesh"]] += 1
        waiting += set(node.get("children", ())) - seen
        seen.update(node.get("children", ()))
    triangles = 0
    for mesh, copies in placed.items():
        for primitive in header["meshes"][mesh]["primitives"]:
            corners = header["accessors"][primitive.get("indices", primitive["attributes"]["POSITION"])]["count"]
            by_mode = {_TRIANGLES: corners // 3, _TRIANGLE_STRIP: corners - 2}
            triangles += copies * by_mode.get(primitive.get("mode", _TRIANGLES), 0)
    return MeshContents(triangles, _gltf_images(path, header))


def _gltf_images(path: Path, header: dict[str, Any]) -> list[Path | bytes]:
    def at(address: str) -> Path | bytes:
        is_within = address.startswith("data:")
        return base64.b64decode(address.partition(",")[2]) if is_within else named_file(path.parent, address)

    @functools.cache
    def buffer(index: int) -> bytes:
        if (address := header["buffers"][index].get("uri")) is None:
            return gltf.binary_chunk(path.read_bytes())
        return found.read_bytes() if isinstance(found := at(address), Path) else found

    images: list[Path | bytes] = []
    for image in header.get("images", ()):
        if "uri" in image:
            images.append(at(image["uri"]))
        elif "bufferView" in image:
            view = header["bufferViews"][image["bufferView"]]
            start = view.get("byteOffset", 0)
            images.append(buffer(view["buffer"])[start : start + view["byteLength"]])
    return images
