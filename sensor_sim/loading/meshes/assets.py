"""Meshes, materials and textures added to a MuJoCo model from memory."""

import hashlib
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import scipy.sparse
import trimesh
from PIL import Image

from sensor_sim.compute.spatial import Array
from sensor_sim.loading.meshes.look import LARGEST_TEXTURE
from sensor_sim.loading.meshes.part import MeshPart
from sensor_sim.loading.meshes.showing import showable

_log = logging.getLogger(__name__)

VISUAL: dict[str, Any] = {"group": 2, "contype": 0, "conaffinity": 0}
COLLISION: dict[str, Any] = {"group": 3}
_DEFAULT_RGBA = (0.7, 0.7, 0.7, 1.0)

_SMOOTH_COSINE = np.cos(np.radians(35))  # faces that meet at a sharper angle keep a visible edge
_MOST_SMOOTHED = 128  # faces at one vertex; comparing each with every other costs their number squared
_THINNEST_HULL = 1e-4  # m


class Assets:
    """Adds assets under names of its own; equal materials and the same texture are stored once."""

    def __init__(self, spec: mujoco.MjSpec, label: str, note_unshown: Callable[[str], None] | None = None) -> None:
        """`note_unshown` is told what cannot be shown of a mesh, in place of a warning for each file."""
        self._spec = spec
        self._note_unshown = note_unshown
        self._label = label
        self._count = 0
        self._materials: dict[tuple[Any, ...], str] = {}
        self._named_unshown: set[tuple[Path, str]] = set()
        self._textures: dict[tuple[int, bool, bool], tuple[str, Image.Image]] = {}  # The image keeps its id taken.
        self._visual_meshes: dict[int, tuple[MeshPart, MeshPart, str]] = {}
        """By the id of a part: that part, what can be shown of it, and the name of its mesh."""

    def material(
        self,
        rgba: Sequence[float] | None,
        texture: Image.Image | None = None,
        wraps: bool = False,
        finish: Mapping[str, Any] | None = None,
        maps: Mapping[str, Image.Image] | None = None,
        name_in_file: str = "",
    ) -> str:
        """A material's name. With `wraps`, the texture covers a primitive's six sides and needs no coordinates."""
        color = tuple(rgba or (_DEFAULT_RGBA if texture is None else (1.0,) * 4))
        attributes: dict[str, Any] = {"specular": 0.2, **(finish or {})}
        layers = {**({} if texture is None else {"rgb": texture}), **(maps or {})}
        look = (color, wraps, name_in_file, *((role, id(image)) for role, image in layers.items()), *attributes.items())
        if look not in self._materials:
            name = self._new_name() + "".join(filter(str.isprintable, name_in_file and f":{name_in_file}"))
            material = self._spec.add_material(name=name, rgba=color, **attributes)
            for role, image in layers.items():
                place = getattr(mujoco.mjtTextureRole, f"mjTEXROLE_{role.upper()}")
                material.textures[place] = self._texture(image, wraps, is_grey=role in ("roughness", "metallic"))
            self._materials[look] = material.name
        return self._materials[look]

    def visual_geom(
        self, part: MeshPart, rgba: Sequence[float] | None = None, texture: Image.Image | None = None
    ) -> dict[str, Any]:
        """The type, mesh and material of a geom that shows the part; `rgba` and `texture` serve if it has neither."""
        if id(part) not in self._visual_meshes:
            self._warn_of_unshown(shown := showable(part))
            self._visual_meshes[id(part)] = part, shown, self._visual_mesh(shown)
        _, part, mesh = self._visual_meshes[id(part)]
        if part.rgba or part.texture:
            rgba, texture = part.rgba, part.texture
        look, texture = part.look, None if part.uv is None else texture
        material = self.material(rgba, texture, finish=look.finish, maps=look.maps, name_in_file=look.name)
        return {"type": mujoco.mjtGeom.mjGEOM_MESH, "meshname": mesh, "material": material}

    def collision_mesh(self, triangles: Array) -> str:
        """A mesh that collides as its convex hull."""
        points = triangles.reshape(-1, 3)
        thinnest = np.linalg.eigh(np.cov(points.T))[1][:, 0]
        if np.ptp(points @ thinnest) < _THINNEST_HULL:  # A flat shape has no hull.
            triangles = np.concatenate([triangles, triangles[:, ::-1] - _THINNEST_HULL * thinnest])
        return self._mesh(*_welded(triangles)).name

    def convex_hull(self, points: Array) -> str:
        return self._mesh(points, np.empty((0, 3))).name

    def _warn_of_unshown(self, part: MeshPart) -> None:
        """Once for each file, as far as that is known at its first part."""
        is_first = (part.path, "") not in self._named_unshown
        unshown = part.look.unshown.union(*(look.unshown for look in (part.siblings if is_first else ())))
        new = sorted(words for words in unshown if (part.path, words) not in self._named_unshown)
        if self._note_unshown:
            for words in new:
                self._note_unshown(words)
        elif new:
            _log.warning("the mesh %r is shown without: %s", str(part.path), "; ".join(new))
        self._named_unshown |= {(part.path, words) for words in ("", *new)}

    def _visual_mesh(self, part: MeshPart) -> str:
        vertices, faces = _welded(part.triangles)
        mesh, corners = self._mesh(vertices, faces), list(range(faces.size))
        # MuJoCo's bindings take lists several times as quickly as arrays.
        mesh.usernormal, mesh.userfacenormal = _corner_normals(part.triangles, faces).ravel().tolist(), corners
        if part.uv is not None:
            mesh.usertexcoord, mesh.userfacetexcoord = (part.uv * (1, -1) + (0, 1)).ravel().tolist(), corners
        return mesh.name

    def _mesh(self, vertices: Array, faces: Array) -> mujoco.MjsMesh:
        """It is a file in memory, since MuJoCo keeps what it makes of files and a spawn compiles all again."""
        offsets = (vertices - vertices[0]).astype(np.float32)  # From one of their own, since this is single precision.
        header = np.array([len(vertices), 0, 0, len(faces)], np.int32)
        content = header.tobytes() + offsets.tobytes() + faces.astype(np.int32).tobytes()
        # MuJoCo would put the model's folder before a relative path, and then search through all files for its name.
        self._spec.assets[file := f"/{hashlib.sha256(content).hexdigest()}.msh"] = content
        return self._spec.add_mesh(
            name=self._new_name(), file=file, refpos=-vertices[0], inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
        )

    def _texture(self, image: Image.Image, wraps: bool, is_grey: bool) -> str:
        if (key := (id(image), wraps, is_grey)) not in self._textures:
            pixels = image.convert("RGB").getchannel("R") if is_grey else image.convert("RGB")
            pixels.thumbnail((LARGEST_TEXTURE, LARGEST_TEXTURE))
            if wraps:
                pixels = pixels.resize((max(pixels.size),) * 2)
            kind = mujoco.mjtTexture.mjTEXTURE_CUBE if wraps else mujoco.mjtTexture.mjTEXTURE_2D
            texture = self._spec.add_texture(
                name=self._new_name(), type=kind, width=pixels.width, height=pixels.height, nchannel=1 if is_grey else 3
            )
            texture.data = pixels.tobytes()
            self._textures[key] = texture.name, image
        return self._textures[key][0]

    def _new_name(self) -> str:
        self._count += 1
        return f"{self._label}_asset_{self._count}"


def given_name(material: str) -> str:
    """What a material of the model is called in its file. It is empty if `Assets` made it of one with no name."""
    own = re.search(r"_asset_\d+(:|$)", material)
    return material[own.end() :] if own else material


def _welded(triangles: Array) -> tuple[Array, Array]:
    """The vertices, and each face's indices of them."""
    points = triangles.reshape(-1, 3)
    first, corners = trimesh.grouping.unique_rows(points, digits=7)
    return np.resize(points[first], (max(len(first), 4), 3)), corners.reshape(-1, 3)  # MuJoCo accepts no fewer.


def _corner_normals(triangles: Array, faces: Array) -> Array:
    """At each corner of each face, the mean normal of the faces that meet it smoothly there."""
    weighted = trimesh.triangles.cross(triangles)
    unit = trimesh.unitize(weighted).astype(np.float32)
    own_face = np.arange(faces.size) // 3
    is_hub = np.bincount(faces.ravel())[faces] > _MOST_SMOOTHED
    faces = np.where(is_hub, faces.max() + is_hub.cumsum().reshape(-1, 3), faces)
    faces_at_vertex = scipy.sparse.csr_array((np.ones(faces.size, np.float32), (faces.ravel(), own_face)))
    neighbors = faces_at_vertex[faces.ravel()].tocoo()
    neighbors.data *= (
        np.einsum("ij,ij->i", unit.take(neighbors.row // 3, 0), unit.take(neighbors.col, 0)) > _SMOOTH_COSINE
    )
    return trimesh.unitize(neighbors @ (weighted / np.abs(weighted).max()))
