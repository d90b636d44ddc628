"""All that never changes of a model's surfaces, shared by every sensor, job and environment."""

import importlib.util
import threading
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from sensor_sim.compute.spatial import Array
from sensor_sim.geometry.flex import FlexSurfaces
from sensor_sim.geometry.rays.analytic import ANALYTIC_KINDS, SHAPE
from sensor_sim.geometry.rays.scene import FLEX_PART, GEOM, Part
from sensor_sim.geometry.selection import GeomSet, Hidden, select_flexes, select_geoms
from sensor_sim.geometry.tessellation import CAPSULE, Mesh, geom_half_sizes, tessellate
from sensor_sim.model.blueprint import Blueprint

Engine = Literal["embree", "numba"]

_ANALYTIC_PLACEHOLDER = Mesh(np.empty((0, 3)), np.full((1, 3), -1, np.int32), np.zeros((1, 3, 3), np.float32))


def default_engine() -> Engine:
    """Embree where it is installed, else the portable engine."""
    return "embree" if importlib.util.find_spec("embreex") else "numba"


class SceneGeometry:
    """The tables of `Scene`, with the geoms that move as one merged into a part, and each part's tree."""

    def __init__(self, blueprint: Blueprint, geom_set: GeomSet = "visual", engine: Engine | None = None) -> None:
        self.engine = engine or default_engine()
        self.flexes = FlexSurfaces(blueprint)
        geoms = select_geoms(blueprint, geom_set)
        self._place_geoms(blueprint, geoms)
        meshes = {geom: self._mesh_in_part(blueprint, geom) for geom in geoms.tolist()}
        meshes |= {
            len(blueprint.geoms) + flex: self.flexes.meshes[flex]
            for flex in select_flexes(blueprint, geom_set).tolist()
        }
        self._fill_tables(meshes)
        self.flex_primitives = np.flatnonzero(self.primitives[:, GEOM] >= len(blueprint.geoms)).astype(np.int32)
        self._part_geoms: list[list[int]] = [[] for _ in self.part_bodies]
        for geom in geoms.tolist():
            self._part_geoms[self.shapes["part"][geom]].append(geom)
        self.part_radii = np.array([self._radius(self.primitives_of(geoms)) for geoms in self._part_geoms])
        self._built: dict[Any, Any] = {}
        self._lock = threading.RLock()

    def parts(self, hidden: Hidden) -> list[Part]:
        """What is left of each part without the `hidden` surfaces."""
        parts, triangles = [], np.fromiter(hidden.triangles, np.int32)
        for part, all_geoms in enumerate(self._part_geoms):
            if geoms := tuple(geom for geom in all_geoms if geom not in hidden.geoms):
                primitives, casts_shadow = self.primitives_of(geoms), bool(self._part_casts_shadow[part])
                is_hidden = np.isin(primitives, triangles)
                parts.append(Part(part, geoms, primitives[~is_hidden], casts_shadow, primitives[is_hidden]))
        return parts

    def hide(self, geoms: Array, primitives: Array) -> Hidden:
        """These geoms and these primitives, with each geom that has none left counted as hidden whole."""
        owners = self.primitives[primitives, GEOM]
        touched, counts = np.unique(owners, return_counts=True)
        whole = np.union1d(geoms, touched[counts == [len(self._geom_primitives[geom]) for geom in touched]])
        return Hidden(frozenset(whole.tolist()), frozenset(primitives[~np.isin(owners, whole)].tolist()))

    def primitives_of(self, geoms: Iterable[int]) -> Array:
        """In the geoms' order. A geom that is not in the set has none."""
        none = np.empty(0, np.int32)
        return np.concatenate([none, *(self._geom_primitives.get(geom, none) for geom in geoms)])

    def shared(self, build: Any, key: Any, *arguments: Any) -> Any:
        """`build(self, *arguments)`, made once for each `key`."""
        with self._lock:
            if (build, key) not in self._built:
                self._built[build, key] = build(self, *arguments)
            return self._built[build, key]

    def forget(self, hidden: Hidden, in_use: Iterable[Hidden]) -> None:
        """Stop sharing what was built for `hidden` alone, lest a sensor that is moved often fill the memory."""
        if hidden in (others := set(in_use)):
            return
        unused = {hidden, *(part.key for part in self.parts(hidden))}
        unused -= {part.key for other in others for part in self.parts(other)}
        with self._lock:
            for build, key in list(self._built):
                if key in unused or (isinstance(key, tuple) and hidden in key):  # a GPU's trees are keyed with it
                    del self._built[build, key]

    def bounds(self, primitives: Array) -> tuple[Array, Array]:
        """The lower and upper corners of rigid primitives, in their parts' frames."""
        rows = self.primitives[primitives]
        corners, is_analytic = self.vertices[rows[:, :3]], rows[:, 0] < 0
        lower, upper = corners.min(axis=1), corners.max(axis=1)
        shapes = self.shapes[rows[is_analytic, GEOM]]
        half = shapes["size"] + np.outer((shapes["kind"] == CAPSULE) * shapes["size"][:, 0], (0, 0, 1))
        reach = np.einsum("na,nax->nx", half, np.abs(shapes["frame"][:, :3])) * (1 + 1e-6) + 1e-5
        lower[is_analytic], upper[is_analytic] = shapes["frame"][:, 3] - reach, shapes["frame"][:, 3] + reach
        return lower, upper

    def _place_geoms(self, blueprint: Blueprint, geoms: Array) -> None:
        """Group the geoms into parts. Those that cast no shadow get parts of their own, which shadow rays skip."""
        rest, table = blueprint.bodies.rest, blueprint.geoms
        carriers = blueprint.bodies.carrier[table.body[geoms]]
        kinds, parts = np.unique(2 * carriers + table.casts_shadow[geoms], return_inverse=True)
        self.part_bodies, self._part_casts_shadow = np.divmod(kinds, 2)
        self.shapes = np.zeros(len(blueprint.geoms) + len(blueprint.flexes), SHAPE)
        self.shapes["frame"], self.shapes["part"] = np.eye(4, 3), FLEX_PART
        for geom, carrier, part in zip(geoms, carriers, parts, strict=True):
            in_world = np.vstack([table.rest_rotations[geom].T, table.rest_positions[geom] - rest.positions[carrier]])
            frame = in_world @ rest.rotations[carrier]
            self.shapes[geom] = frame, geom_half_sizes(blueprint, geom), blueprint.geoms.kind[geom], part

    def _mesh_in_part(self, blueprint: Blueprint, geom: int) -> Mesh:
        if blueprint.geoms.kind[geom] in ANALYTIC_KINDS:
            return _ANALYTIC_PLACEHOLDER
        mesh, frame = tessellate(blueprint, geom), self.shapes["frame"][geom]
        normals = (mesh.normals.reshape(-1, 3) @ frame[:3].astype(np.float32)).reshape(-1, 3, 3)
        return mesh._replace(vertices=mesh.vertices @ frame[:3] + frame[3], normals=normals)

    def _fill_tables(self, meshes: dict[int, Mesh]) -> None:
        count = sum(len(mesh.faces) for mesh in meshes.values())
        self.primitives = np.empty((count, 4), np.int32)
        self.normals, self.texcoords = np.empty((count, 3, 3), np.float32), np.zeros((count, 3, 2), np.float32)
        # Embree reads 16 bytes at each vertex, so one more follows the last.
        self.vertices = np.vstack([*(mesh.vertices for mesh in meshes.values()), np.zeros(3)], dtype=np.float32)
        self._geom_primitives: dict[int, Array] = {}
        first_row = first_vertex = 0
        for geom, mesh in meshes.items():
            rows = slice(first_row, first_row + len(mesh.faces))
            self.primitives[rows, :3] = mesh.faces + (first_vertex if len(mesh.vertices) else 0)
            self.primitives[rows, GEOM], self.normals[rows] = geom, mesh.normals
            if mesh.texcoords is not None:
                self.texcoords[rows] = mesh.texcoords
            self._geom_primitives[geom] = np.arange(rows.start, rows.stop, dtype=np.int32)
            first_row, first_vertex = rows.stop, first_vertex + len(mesh.vertices)

    def _radius(self, primitives: Array) -> float:
        return float(np.linalg.norm(np.abs(self.bounds(primitives)).max(axis=(0, 1))))
