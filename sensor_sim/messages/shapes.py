"""The scene's MarkerArray, to and from NumPy arrays. An object for each corner would take seconds in a furnished house.

A marker's `texture` holds its image, and its `text` a name for that image. Only the first marker with a name has
the image's bytes. `texture_resource` stays empty, or rviz2 would decode a frame-locked marker's image on every frame.
"""

import dataclasses
import enum
import hashlib
import struct
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from sensor_sim.compute.arrays import Pose

MARKER_ARRAY = "visualization_msgs/msg/MarkerArray"
_ADD, _DELETE, _DELETE_ALL = 0, 2, 3
_OPENING = bytes([0, sys.byteorder == "little", 0, 0])


class Kind(enum.IntEnum):
    """The types of marker that a scene has."""

    CUBE = 1
    SPHERE = 2
    CYLINDER = 3
    MESH_RESOURCE = 10
    TRIANGLE_LIST = 11


@dataclasses.dataclass(frozen=True, eq=False)
class Shape:
    """One marker, which is locked to its frame."""

    frame: str
    namespace: str
    id: int
    kind: int = Kind.CUBE
    pose: Pose = dataclasses.field(default_factory=lambda: np.array([0, 0, 0, 0, 0, 0, 1.0]))
    scale: tuple[float, ...] = (1.0, 1.0, 1.0)
    color: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)
    """With opacity. It is the mean over the surface, so the image's tint is this divided by the image's mean."""
    triangles: Any = dataclasses.field(default_factory=lambda: np.empty((0, 3, 3)))
    """(triangles, 3, 3) [m]. A cube has them only to carry a texture, and `scale` does not apply to them."""
    texcoords: Any = dataclasses.field(default_factory=lambda: np.empty((0, 3, 2), np.float32))
    """(triangles, 3, 2), from the image's top left corner; empty with no image."""
    image: bytes = b""
    """A JPEG file."""
    mesh_resource: str = ""
    uses_mesh_materials: bool = False


def pack(shapes: Iterable[Shape], deleted: Iterable[tuple[str, int]] | None = None) -> bytes:
    """A message that first deletes the markers of these namespaces and ids, or by default all markers."""
    if deleted is None:
        markers = [(Shape("world", "", 0), _DELETE_ALL)]
    else:
        markers = [(Shape("world", namespace, number), _DELETE) for namespace, number in deleted]
    markers += [(shape, _ADD) for shape in shapes]
    out, image_names = _Writer(), dict[bytes, str]()
    out.numbers("I", len(markers))
    for shape, action in markers:
        is_new_image = bool(shape.image) and shape.image not in image_names
        if is_new_image:
            image_names[shape.image] = hashlib.sha256(shape.image).hexdigest()[:16]
        out.header(shape.frame)
        out.text(shape.namespace)
        out.numbers("i", shape.id, shape.kind, action)
        out.numbers("d", *shape.pose, *shape.scale)
        out.numbers("f", *shape.color)
        out.numbers("i", 0, 0)  # It lasts for ever.
        out.numbers("?", True)
        out.sequence(shape.triangles, np.float64, 3)
        out.numbers("I", 0)  # Its corners have no colours of their own.
        out.text("")
        out.header("")
        out.text("jpeg" if shape.image else "")
        out.sequence(np.frombuffer(shape.image if is_new_image else b"", np.uint8), np.uint8, 1)
        out.sequence(shape.texcoords, np.float32, 2)
        for text in (image_names.get(shape.image, ""), shape.mesh_resource, ""):  # The last names a `mesh_file`.
            out.text(text)
        out.numbers("I", 0)
        out.numbers("?", shape.uses_mesh_materials)
    return b"".join([_OPENING, *out.parts])


def unpack(data: bytes) -> list[Shape]:
    """The markers that a scene's message adds. Their arrays are views of `data`."""
    source, shapes, images = _Reader(data), [], dict[str, bytes]()
    for _ in range(source.numbers("I")[0]):
        frame, namespace = source.header(), source.text()
        number, kind, action = source.numbers("i", 3)
        pose, scale, color = np.array(source.numbers("d", 7)), source.numbers("d", 3), source.numbers("f", 4)
        source.numbers("i", 2)
        source.numbers("?")
        triangles = source.sequence("d", 3).reshape(-1, 3, 3)
        source.sequence("f", 4)
        source.text()
        source.header()
        source.text()
        image = source.sequence("B", 1).tobytes()
        texcoords = source.sequence("f", 2).reshape(-1, 3, 2)
        image_name, resource, _ = source.text(), source.text(), source.text()
        image = images.setdefault(image_name, image)
        source.sequence("B", 1)
        (uses_materials,) = source.numbers("?")
        if action == _ADD:
            looks = color, triangles, texcoords, image, resource, uses_materials
            shapes.append(Shape(frame, namespace, number, kind, pose, scale, *looks))
    return shapes


class _Writer:
    def __init__(self) -> None:
        self.parts: list[Any] = []
        self._size = 0

    def _add(self, part: Any, alignment: int) -> None:
        padding = bytes(-self._size % alignment)
        self.parts += padding, part
        self._size += len(padding) + len(part)

    def numbers(self, code: str, *values: Any) -> None:
        self._add(struct.pack(f"={len(values)}{code}", *values), struct.calcsize(code))

    def text(self, text: str) -> None:
        encoded = text.encode() + b"\0"
        self._add(struct.pack("=I", len(encoded)) + encoded, 4)

    def header(self, frame: str) -> None:
        """Its stamp of zero tells tf2 to use the latest transforms."""
        self.numbers("i", 0, 0)
        self.text(frame)

    def sequence(self, values: Any, dtype: type[np.generic], numbers_per_item: int) -> None:
        array = np.ascontiguousarray(values, dtype).reshape(-1)
        self.numbers("I", array.size // numbers_per_item)
        if array.size:
            self._add(array.view(np.uint8).data, array.itemsize)


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._order, self._data, self._offset = "<" if data[1] else ">", memoryview(data)[len(_OPENING) :], 0

    def _take(self, code: str, count: int) -> memoryview:
        size = struct.calcsize(code)
        start = self._offset + (-self._offset % size if count else 0)
        self._offset = start + size * count
        if self._offset > len(self._data):
            raise struct.error("the scene's message is cut short")
        return self._data[start : self._offset]

    def numbers(self, code: str, count: int = 1) -> tuple[Any, ...]:
        return struct.unpack(f"{self._order}{count}{code}", self._take(code, count))

    def text(self) -> str:
        return str(self._take("B", self.numbers("I")[0])[:-1], "utf-8")

    def header(self) -> str:
        self.numbers("i", 2)
        return self.text()

    def sequence(self, code: str, numbers_per_item: int) -> Any:
        return np.frombuffer(self._take(code, self.numbers("I")[0] * numbers_per_item), self._order + code)
