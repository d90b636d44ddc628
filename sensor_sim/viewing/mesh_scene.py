"""The scene as rviz2 draws it best: its meshes in files, its walls faint, and its ceilings apart.

rviz2 builds a frame-locked triangle list anew on every frame, but reads a mesh file once, and shows its texture.
"""

import dataclasses
import hashlib
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from sensor_sim.compute.spatial import Array
from sensor_sim.messages import shapes
from sensor_sim.messages.shapes import Kind, Shape
from sensor_sim.viewing import cutaway
from sensor_sim.viewing.cutaway import SceneryPart
from sensor_sim.viewing.frame_tree import WORLD, HeardFrames

CEILINGS = "ceilings (cut away)"
"""The namespace of the markers that a layout hides."""
_WALL_OPACITY = 0.35
_OTHER_STOREY = 1.0  # m: the scenery is cut anew once the robot is this much higher or lower
_ROUND = (Kind.SPHERE, Kind.CYLINDER)


class MeshScene:
    def __init__(self, folder: Path, bases: Sequence[str], fixed_frame: str) -> None:
        """It writes its files in `folder`. The scenery is cut for the first of the robots' `bases` that is in it."""
        self._folder, self._bases, self._fixed_frame = folder, bases, fixed_frame
        self._shapes: list[Shape] = []
        self._markers: list[Shape] = []
        self._made_for: tuple[object, ...] | None = None
        self._height = 0.0
        self._ever_sent: set[tuple[str, int]] = set()

    def replace(self, scene: list[Shape]) -> None:
        self._shapes, self._made_for = scene, None

    def message(self, tree: HeardFrames) -> bytes:
        """A small MarkerArray that may be repeated: rviz2 keeps the markers that it has, and forgets their errors.

        It leaves out what is not connected to the fixed frame, and deletes all that earlier ones had and it has not.
        """
        base = next((each for each in self._bases if tree.are_connected(each, WORLD)), None)
        frames = {shape.frame for shape in self._shapes}
        height = tree.pose(base, WORLD)[2, 3] if base else 0.0
        state = base, set(filter(tree.is_fixed, frames))
        if state != self._made_for or abs(height - self._height) > _OTHER_STOREY:
            self._markers, self._made_for, self._height = list(self._convert(tree, base)), state, height
        connected = {frame for frame in frames if tree.are_connected(frame, self._fixed_frame)}
        shown = [marker for marker in self._markers if marker.frame in connected]
        names = {(marker.namespace, marker.id) for marker in shown}
        self._ever_sent |= names
        return shapes.pack(shown, sorted(self._ever_sent - names))

    def _convert(self, tree: HeardFrames, base: str | None) -> Iterator[Shape]:
        fixed = cutaway.scenery(self._shapes, self._bases, tree)
        box = cutaway.bounds(self._shapes, [base], tree, WORLD) if base else np.zeros((2, 3))
        storey = cutaway.storey_around(box, fixed)
        for shape in self._shapes:
            count = len(cutaway.triangles_of(shape))
            parts = (
                cutaway.parts_of(shape, fixed[shape], storey) if shape in fixed else np.full(count, SceneryPart.SOLID)
            )
            for part in np.unique(parts).tolist():
                yield self._marker(shape, part, parts == part)

    def _marker(self, shape: Shape, part: int, chosen: Array) -> Shape:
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
        whole = cutaway.triangles_of(shape)
        triangles, texcoords = whole[chosen], shape.texcoords[chosen] if shape.image else None
        if not _is_closed(whole):  # rviz2 draws only the front of a file's triangles, and sensors see both sides.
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


def _lines(pattern: str, numbers: Array) -> str:
    return f"{pattern}\n" * (numbers.size // pattern.count("%")) % tuple(numbers.ravel().tolist())


def _is_closed(triangles: Array) -> bool:
    """Whether they enclose a volume and face outwards, so that their backs are never seen."""
    centred = triangles - triangles.mean(axis=(0, 1))
    areas = np.cross(centred[:, 1] - centred[:, 0], centred[:, 2] - centred[:, 0])
    has_no_hole = np.linalg.norm(areas.sum(axis=0)) < 1e-4 * np.linalg.norm(areas, axis=1).sum()
    return bool(has_no_hole and np.sum(areas * centred[:, 0]) > 0)
