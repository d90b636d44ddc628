"""The scene as rviz2 draws it best: its meshes in files, its walls faint, and its ceilings apart.

rviz2 builds a frame-locked triangle list anew on every frame, but reads a mesh file once, and shows its texture.
"""

import collections
import dataclasses
import hashlib
import io
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from sensor_sim.base.whole_file import whole_file
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import shapes
from sensor_sim.messages.shapes import Kind, Shape
from sensor_sim.viewing import cutaway
from sensor_sim.viewing.cutaway import SceneryPart
from sensor_sim.viewing.frame_tree import WORLD, HeardFrames
from sensor_sim.viewing.survey import Survey

CEILINGS = "ceilings (cut away)"
"""The namespace of the markers that a layout hides."""
_WALL_OPACITY = 0.3
_OTHER_STOREY = 1.0  # m: the scenery is cut anew once the robot is this much higher or lower
_BOX_OF_NO_ROBOT = np.array([(0, 0, 0.1), (0, 0, 1.0)])
_LARGEST_HOLE = 0.1  # of a surface's area; a link is often open where the next one covers it
_ROUND = (Kind.SPHERE, Kind.CYLINDER)


class MeshScene:
    def __init__(self, folder: Path, survey: Survey) -> None:
        """It writes its files in `folder`. The scenery is cut for the first robot that is in it."""
        self._folder, self._bases, self._fixed_frame = folder, list(survey.bases), survey.fixed_frame
        # The scene can come before the robot's first transform, and is then cut for where the robot starts.
        self._box = self._box_of_robot(survey.scene, survey.tree.joined(survey.anchors), _BOX_OF_NO_ROBOT)
        self._shapes: list[Shape] = []
        self._markers: list[Shape] = []
        self._made_for: dict[str, bool] | None = None
        self._ever_sent: set[tuple[str, int]] = set()
        self._unread_materials: set[Path] = set()
        self._read_materials: set[Path] = set()

    def replace(self, scene: list[Shape]) -> None:
        self._shapes, self._made_for = scene, None

    def message(self, tree: HeardFrames) -> bytes:
        """A small MarkerArray that may be repeated: rviz2 keeps the markers that it has, and forgets their errors.

        It leaves out what is not connected to the fixed frame, and deletes all that earlier ones had and it has not.
        """
        self._retire_textures()
        box = self._box_of_robot(self._shapes, tree, self._box)
        frames = {shape.frame for shape in self._shapes}
        are_fixed = {frame: tree.is_fixed(frame) for frame in frames if tree.are_connected(frame, self._fixed_frame)}
        if abs(box[0, 2] - self._box[0, 2]) > _OTHER_STOREY:
            self._box, self._made_for = box, None
        if are_fixed != self._made_for:
            connected = [shape for shape in self._shapes if shape.frame in are_fixed]
            self._markers, self._made_for = list(self._convert(connected, tree)), are_fixed
        names = {(marker.namespace, marker.id) for marker in self._markers}
        self._ever_sent |= names
        return shapes.pack(self._markers, sorted(self._ever_sent - names))

    def _box_of_robot(self, scene: list[Shape], tree: HeardFrames, otherwise: Array) -> Array:
        base = next((each for each in self._bases if tree.are_connected(each, WORLD)), None)
        return cutaway.bounds(scene, [base], tree, WORLD) if base else otherwise

    def _retire_textures(self) -> None:
        """After Reset rviz2 reads the files again into the materials that it has kept, and so lays each texture twice.

        That would darken it. So a material file stops naming its texture, one message after it was seen to be read.
        """
        for path in self._read_materials:
            with whole_file(path) as partial:
                partial.write_text(path.read_text(encoding="ascii").partition("map_Kd")[0], encoding="ascii")
        self._read_materials = {path for path in self._unread_materials if path.stat().st_atime}
        self._unread_materials -= self._read_materials

    def _convert(self, scene: list[Shape], tree: HeardFrames) -> Iterator[Shape]:
        fixed = cutaway.scenery(scene, self._bases, tree)
        storey = cutaway.storey_around(self._box, fixed)
        # A link's surface is often cut into a shape for each colour, so its shapes are judged together.
        links = collections.defaultdict(list)
        for shape in (each for each in scene if each not in fixed):
            links[shape.frame].append(cutaway.placed(shape, tree, shape.frame))
        closed_links = {frame for frame, pieces in links.items() if _is_closed(np.concatenate(pieces))}
        for shape in scene:
            is_closed = _is_closed(fixed[shape]) if shape in fixed else shape.frame in closed_links
            count = len(cutaway.triangles_of(shape))
            parts = (
                cutaway.parts_of(shape, fixed[shape], storey) if shape in fixed else np.full(count, SceneryPart.SOLID)
            )
            for part in np.unique(parts).tolist():
                yield self._marker(shape, part, parts == part, is_closed)

    def _marker(self, shape: Shape, part: int, chosen: Array, is_closed: bool) -> Shape:
        opacity = shape.color[3] * (_WALL_OPACITY if part == SceneryPart.WALL else 1.0)
        marker = Shape(
            frame=shape.frame,
            namespace=CEILINGS if part == SceneryPart.CEILING else shape.namespace,
            id=len(SceneryPart) * shape.id + part,
            kind=shape.kind,
            pose=shape.pose,
            scale=shape.scale,
            color=(*shape.color[:3], opacity),
        )
        if shape.kind in _ROUND or (chosen.all() and not len(shape.triangles)):
            return marker
        triangles, texcoords = cutaway.triangles_of(shape)[chosen], shape.texcoords[chosen] if shape.image else None
        if not is_closed:  # rviz2 draws only the front of a file's triangles, and sensors see both sides.
            triangles = np.concatenate([triangles, triangles[:, ::-1]])
            texcoords = None if texcoords is None else np.concatenate([texcoords, texcoords[:, ::-1]])
        return dataclasses.replace(
            marker,
            kind=Kind.MESH_RESOURCE,
            scale=(1.0, 1.0, 1.0),
            # Any other colour than all zeros is painted over a file's own materials.
            color=(0.0, 0.0, 0.0, 0.0) if shape.image and opacity == 1 else marker.color,
            mesh_resource=self._write(shape, triangles, texcoords).as_uri(),
            uses_mesh_materials=bool(shape.image),
        )

    def _write(self, shape: Shape, triangles: Array, texcoords: Array | None) -> Path:
        """An OBJ file, named after what it holds, so that equal shapes share it and a spawn leaves it as it is."""
        looks = b"" if texcoords is None else texcoords.tobytes() + shape.image + repr(shape.color).encode()
        name = hashlib.sha256(triangles.tobytes() + looks).hexdigest()[:20]
        path = self._folder / f"{name}.obj"
        if not path.exists():
            text = _lines("v %.7g %.7g %.7g", triangles)
            corners = np.arange(1, 3 * len(triangles) + 1)
            if texcoords is None:
                text += _lines("f %d %d %d", corners)
            else:
                self._write_material(path.with_suffix(".mtl"), shape)
                text += _lines("vt %.6g %.6g", texcoords * (1, -1) + (0, 1))  # An OBJ file's v runs upwards.
                text = f"mtllib {name}.mtl\n{text}usemtl own\n" + _lines("f %d/%d %d/%d %d/%d", corners.repeat(2))
            path.write_text(text, encoding="ascii")
        return path

    def _write_material(self, path: Path, shape: Shape) -> None:
        image = self._folder / f"{hashlib.sha256(shape.image).hexdigest()[:20]}.jpg"
        image.write_bytes(shape.image)
        mean = np.asarray(Image.open(io.BytesIO(shape.image)).convert("RGB")).mean(axis=(0, 1)) / 255
        tint = " ".join(f"{each:.3f}" for each in np.minimum(shape.color[:3] / np.maximum(mean, 1e-3), 1))
        path.write_text(f"newmtl own\nKa {tint}\nKd {tint}\nKs 0 0 0\nmap_Kd {image.name}\n", encoding="ascii")
        os.utime(path, (0, path.stat().st_mtime))
        self._unread_materials.add(path)


def _lines(pattern: str, numbers: Array) -> str:
    return f"{pattern}\n" * (numbers.size // pattern.count("%")) % tuple(numbers.ravel().tolist())


def _is_closed(triangles: Array) -> bool:
    """Whether they enclose a volume and face outwards, so that their backs are hardly seen."""
    centred = triangles - triangles.mean(axis=(0, 1))
    areas = np.cross(centred[:, 1] - centred[:, 0], centred[:, 2] - centred[:, 0])
    is_nearly_whole = np.linalg.norm(areas.sum(axis=0)) < _LARGEST_HOLE * np.linalg.norm(areas, axis=1).sum()
    return bool(is_nearly_whole and np.sum(areas * centred[:, 0]) > 0)
