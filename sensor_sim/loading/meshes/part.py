"""The triangles of a mesh file that share one material."""

import collections
import dataclasses
from pathlib import Path

import numpy as np
from PIL import Image

from sensor_sim.compute.spatial import Array
from sensor_sim.loading.meshes.look import Look


@dataclasses.dataclass
class MeshPart:
    triangles: Array  # (faces, 3 corners, 3), in metres
    uv: Array | None = None  # (faces, 3 corners, 2), from the texture's bottom left
    colors: Array | None = None  # (faces, 3 corners, 3 or 4), from 0 to 1
    look: Look = dataclasses.field(default_factory=Look)
    siblings: list[Look] = dataclasses.field(default_factory=list)
    """The looks of all the file's parts, this one's included."""
    path: Path = Path()
    name: str = ""
    """Of the node or object that it is in, by which SDF chooses a submesh."""

    @property
    def rgba(self) -> tuple[float, ...] | None:
        return self.look.rgba or (None if self.colors is None else (1.0,) * 4)

    @property
    def texture(self) -> Image.Image | None:
        return self.look.texture

    def indexed(self, index: Array | tuple[slice, slice]) -> "MeshPart":
        """With some of its faces, or with their corners in another order."""
        uv, colors = (None if values is None else values[index] for values in (self.uv, self.colors))
        return dataclasses.replace(self, triangles=self.triangles[index], uv=uv, colors=colors)

    def transformed(self, matrix: Array) -> "MeshPart":
        """This part under a 4x4 transform. A mirrored triangle is turned over, so that it still faces out."""
        moved = dataclasses.replace(self, triangles=self.triangles @ matrix[:3, :3].T + matrix[:3, 3])
        return moved.indexed(np.s_[:, ::-1]) if np.linalg.det(matrix) < 0 else moved


def joined_by_look(parts: list[MeshPart]) -> list[MeshPart]:
    """One part for all that look alike. Those with a cut-out stay apart, since each has its own budget for it."""
    alike = collections.defaultdict(list)
    for part in parts:
        channels = None if part.colors is None else part.colors.shape[2]
        alike[id(part.look if part.look.mask is None else part), part.uv is None, channels].append(part)
    return [_joined(group) for group in alike.values()]


def _joined(parts: list[MeshPart]) -> MeshPart:
    uv, colors = (
        None if values[0] is None else np.concatenate(values)
        for values in zip(*((part.uv, part.colors) for part in parts), strict=True)
    )
    triangles = np.concatenate([part.triangles for part in parts])
    return dataclasses.replace(parts[0], triangles=triangles, uv=uv, colors=colors)


def fan(outline: Array) -> Array:
    """The triangles that fill a convex outline."""
    return np.array([outline[[0, index, index + 1]] for index in range(1, len(outline) - 1)])


def bounding_box(points: Array) -> tuple[Array, Array]:
    """The lowest and highest corner of (..., 3) points. NumPy is ten times as quick along rows as across them."""
    by_axis = np.ascontiguousarray(points.reshape(-1, 3).T)
    return by_axis.min(axis=1), by_axis.max(axis=1)
