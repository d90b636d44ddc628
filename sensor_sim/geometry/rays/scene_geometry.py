"""All that never changes of a world's surfaces, shared by every sensor, job and environment."""

import collections
import importlib.util
import threading
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.arrays import Ids, Mask
from sensor_sim.compute.spatial import Array
from sensor_sim.geometry.flex import FlexSurfaces
from sensor_sim.geometry.rays.analytic import ANALYTIC_KINDS, SHAPE
from sensor_sim.geometry.rays.scene import BLOCK_BITS, FLEX_PART, GEOM, Copy, Part
from sensor_sim.geometry.selection import GeomSet, Hidden, select_flexes, select_geoms
from sensor_sim.geometry.tessellation import CAPSULE, Mesh, geom_half_sizes, tessellate
from sensor_sim.model.blueprint import Blueprint, GeomKind

Engine = Literal["embree", "numba"]

# A ray meets a copy more slowly than a mesh that is merged into its part, so a mesh is shared only where that saves
# much: it has many triangles, and is placed so often that the repeats would take some tens of megabytes.
FEWEST_COPIES, FEWEST_SHARED_TRIANGLES, FEWEST_SAVED_TRIANGLES = 16, 1 << BLOCK_BITS, 1 << 17

_ANALYTIC_PLACEHOLDER = Mesh(np.empty((0, 3)), np.full((1, 3), -1, np.int32), np.zeros((1, 3, 3), np.float32))
_MOST_PRIMITIVES = np.iinfo(np.int32).max
_NO_GEOM = -1  # in the rows of a shared mesh


def default_engine() -> Engine:
    """Embree where it is installed, else the portable engine."""
    return "embree" if importlib.util.find_spec("embreex") else "numba"


class SceneGeometry:
    """The tables of `Scene`, with the geoms that move as one merged into a part, and each part's tree."""

    def __init__(self, blueprint: Blueprint, geom_set: GeomSet = "visual", engine: Engine | None = None) -> None:
        self.engine = engine or default_engine()
        self.flexes = FlexSurfaces(blueprint)
        geoms, first_flex = select_geoms(blueprint, geom_set), len(blueprint.geoms)
        self._place_geoms(blueprint, geoms)
        copies_by_mesh = _copies_by_mesh(blueprint, geoms)
        merged = np.setdiff1d(geoms, [geom for copies in copies_by_mesh for geom in copies])
        meshes = self._meshes_in_parts(blueprint, merged)
        meshes |= {first_flex + flex: self.flexes.meshes[flex] for flex in select_flexes(blueprint, geom_set).tolist()}
        shared = [tessellate(blueprint, copies[0]) for copies in copies_by_mesh]
        edges = self._fill_tables([*meshes.items(), *((_NO_GEOM, mesh) for mesh in shared)])
        self.shapes["first"][list(meshes)] = edges[: len(meshes)]
        self.shapes["end"][list(meshes)] = edges[1 : len(meshes) + 1]
        self._number_copies(copies_by_mesh, shared, edges[len(meshes) : -1])
        self.flex_primitives = np.flatnonzero(self.primitives[:, GEOM] >= first_flex).astype(np.int32)
        self._part_geoms: list[list[int]] = [[] for _ in self.part_bodies]
        for geom in geoms.tolist():
            self._part_geoms[self.shapes["part"][geom]].append(geom)
        self._built: dict[Any, Any] = {}
        self._lock = threading.RLock()
        self.part_radii = np.array([self._radius(part) for part in self.parts(Hidden())])

    @property
    def tables(self) -> tuple[Array, ...]:
        """The first fields of `Scene`."""
        return self.primitives, self.vertices, self.normals, self.texcoords, self.shapes, self.copy_geoms

    def parts(self, hidden: Hidden) -> list[Part]:
        """What is left of each part without the `hidden` surfaces."""
        parts, triangles = [], np.sort(np.fromiter(hidden.triangles, np.int32))
        owners = self.geoms_of(triangles)
        for part, all_geoms in enumerate(self._part_geoms):
            if geoms := tuple(geom for geom in all_geoms if geom not in hidden.geoms):
                primitives = self.primitives_of(geom for geom in geoms if geom not in self._mesh_rows)
                copies = tuple(
                    Copy(geom, self._mesh_rows[geom], triangles[owners == geom] - self.shapes["first"][geom])
                    for geom in geoms
                    if geom in self._mesh_rows
                )
                kept, left_out = primitives[~np.isin(primitives, triangles)], triangles[np.isin(owners, geoms)]
                parts.append(Part(part, geoms, kept, copies, bool(self._part_casts_shadow[part]), left_out))
        return parts

    def hide(self, geoms: Ids, primitives: Ids) -> Hidden:
        """These geoms and these primitives, with each geom that has none left counted as hidden whole."""
        owners = self.geoms_of(primitives)
        touched, counts = np.unique(owners, return_counts=True)
        whole = np.union1d(geoms, touched[counts == self.shapes["end"][touched] - self.shapes["first"][touched]])
        return Hidden(frozenset(whole.tolist()), frozenset(primitives[~np.isin(owners, whole)].tolist()))

    def primitives_of(self, geoms: Iterable[int]) -> Array:
        """In the geoms' order. A geom that is not in the set has none."""
        shapes = self.shapes[np.fromiter(geoms, int)]
        counts = shapes["end"] - shapes["first"]
        offsets = shapes["end"] - np.cumsum(counts, dtype=np.int32)
        return np.arange(counts.sum(), dtype=np.int32) + offsets.repeat(counts)

    def geoms_of(self, primitives: Array) -> Array:
        beyond = primitives - len(self.primitives)
        geoms = self.primitives[primitives.clip(max=len(self.primitives) - 1), GEOM]
        geoms[beyond >= 0] = self.copy_geoms[beyond[beyond >= 0] >> BLOCK_BITS]
        return geoms

    def are_analytic(self, primitives: Array) -> Mask:
        """Which are whole planes, boxes and round shapes, and not triangles."""
        return self.primitives[self._rows(primitives), 0] < 0

    def corners(self, triangles: Array) -> Array:
        """The (triangles, 3, 3) corners of rigid triangles, in their parts' frames."""
        corners = self.vertices[self.primitives[self._rows(triangles), :3]]
        of_copy = triangles >= len(self.primitives)
        frames = self.shapes["frame"][self.geoms_of(triangles[of_copy])]
        corners[of_copy] = corners[of_copy] @ frames[:, :3] + frames[:, 3:]
        return corners

    def indexed_corners(self, triangles: Array) -> tuple[Array, Array]:
        """The same as points, and (triangles, 3) indices into them. Only a copy repeats the points that it shares."""
        is_own, places = triangles < len(self.primitives), np.empty((len(triangles), 3), int)
        vertices, own_places = np.unique(self.primitives[triangles[is_own], :3], return_inverse=True)
        placed = self.corners(triangles[~is_own]).reshape(-1, 3)
        places[is_own] = own_places.reshape(-1, 3)
        places[~is_own] = len(vertices) + np.arange(len(placed)).reshape(-1, 3)
        return np.vstack([self.vertices[vertices], placed]), places

    def bounds(self, primitives: Array) -> tuple[Array, Array]:
        """The lower and upper corners of rigid primitives, in their parts' frames."""
        corners, is_analytic = self.corners(primitives), self.are_analytic(primitives)
        lower, upper = corners.min(axis=1), corners.max(axis=1)
        shapes = self.shapes[self.geoms_of(primitives[is_analytic])]
        half = shapes["size"] + np.outer((shapes["kind"] == CAPSULE) * shapes["size"][:, 0], (0, 0, 1))
        lower[is_analytic], upper[is_analytic] = _around(shapes["frame"], half)
        return lower, upper

    def copy_boxes(self, copies: Sequence[Copy]) -> tuple[Array, Array]:
        """The (copies, 4, 3) frames in their parts, and the half sizes, of boxes that fit around whole copies."""
        boxes = np.array([self._mesh_boxes[copy.rows] for copy in copies]).reshape(-1, 2, 3)
        frames = self.shapes["frame"][[copy.geom for copy in copies]]
        frames[:, 3] += np.einsum("na,nax->nx", boxes[:, 0], frames[:, :3])
        return frames, boxes[:, 1]

    def copy_bounds(self, copies: Sequence[Copy]) -> tuple[Array, Array]:
        """The lower and upper corners of whole copies, in their parts' frames."""
        lower, upper = _around(*self.copy_boxes(copies))
        return np.nextafter(lower.astype(np.float32), -np.inf), np.nextafter(upper.astype(np.float32), np.inf)

    def shared(self, build: Any, identity: Any, *arguments: Any) -> Any:
        """`build(self, *arguments)`, made once for each `identity`."""
        with self._lock:
            if (build, identity) not in self._built:
                self._built[build, identity] = build(self, *arguments)
            return self._built[build, identity]

    def forget(self, hidden: Hidden, in_use: Iterable[Hidden]) -> None:
        """Stop sharing what was built for `hidden` alone, lest a sensor that is moved often fill the memory."""
        if hidden in (others := set(in_use)):
            return
        unused = {hidden, *(part.identity for part in self.parts(hidden))}
        unused -= {part.identity for other in others for part in self.parts(other)}
        with self._lock:
            for build, identity in list(self._built):
                is_on_gpu = isinstance(identity, tuple) and hidden in identity
                if identity in unused or is_on_gpu:
                    del self._built[build, identity]

    def _rows(self, primitives: Array) -> Array:
        return primitives + self.shapes["to_row"][self.geoms_of(primitives)] if self._mesh_rows else primitives

    def _place_geoms(self, blueprint: Blueprint, geoms: Ids) -> None:
        """Group the geoms into parts. Those that cast no shadow get parts of their own, which shadow rays skip."""
        rest, table = blueprint.bodies.rest, blueprint.geoms
        carriers = blueprint.bodies.carrier[table.body[geoms]]
        kinds, parts = np.unique(2 * carriers + table.casts_shadow[geoms], return_inverse=True)
        self.part_bodies, self._part_casts_shadow = np.divmod(kinds, 2)
        self.shapes = np.zeros(len(table) + len(blueprint.flexes), SHAPE)
        self.shapes["frame"], self.shapes["part"] = np.eye(4, 3), FLEX_PART
        self.shapes["kind"][geoms], self.shapes["part"][geoms] = table.kind[geoms], parts
        for geom, carrier in zip(geoms.tolist(), carriers, strict=True):
            in_world = np.vstack([table.rest_rotations[geom].T, table.rest_positions[geom] - rest.positions[carrier]])
            self.shapes["frame"][geom] = in_world @ rest.rotations[carrier]
            self.shapes["size"][geom] = geom_half_sizes(blueprint, geom)

    def _meshes_in_parts(self, blueprint: Blueprint, geoms: Ids) -> dict[int, Mesh]:
        meshes, table = dict.fromkeys(geoms.tolist(), _ANALYTIC_PLACEHOLDER), blueprint.geoms
        by_asset = collections.defaultdict(list)
        for geom in geoms[~np.isin(table.kind[geoms], ANALYTIC_KINDS)].tolist():
            by_asset[table.kind[geom], table.asset[geom]].append(geom)
        for alike in by_asset.values():
            mesh = tessellate(blueprint, alike[0])
            for geom, frame in zip(alike, self.shapes["frame"][alike], strict=True):
                normals = (mesh.normals.reshape(-1, 3) @ frame[:3].astype(np.float32)).reshape(-1, 3, 3)
                meshes[geom] = mesh._replace(vertices=mesh.vertices @ frame[:3] + frame[3], normals=normals)
        return meshes

    def _fill_tables(self, meshes: list[tuple[int, Mesh]]) -> list[int]:
        """From pairs of a geom and its mesh. Return the first row of each, and then the number of rows."""
        count = sum(len(mesh.faces) for _, mesh in meshes)
        self.primitives = np.empty((count, 4), np.int32)
        self.normals, self.texcoords = np.empty((count, 3, 3), np.float32), np.zeros((count, 3, 2), np.float32)
        # Embree reads 16 bytes at each vertex, so one more follows the last.
        self.vertices = np.vstack([*(mesh.vertices for _, mesh in meshes), np.zeros(3)], dtype=np.float32)
        edges, first_vertex = [0], 0
        for geom, mesh in meshes:
            rows = slice(edges[-1], edges[-1] + len(mesh.faces))
            self.primitives[rows, :3] = mesh.faces + (first_vertex if len(mesh.vertices) else 0)
            self.primitives[rows, GEOM], self.normals[rows] = geom, mesh.normals
            if mesh.texcoords is not None:
                self.texcoords[rows] = mesh.texcoords
            edges.append(rows.stop)
            first_vertex += len(mesh.vertices)
        return edges

    def _number_copies(self, copies_by_mesh: list[list[int]], meshes: list[Mesh], first_rows: list[int]) -> None:
        """Give each copy whole blocks of the numbers after the last row."""
        self._mesh_rows: dict[int, range] = {}  # of each copy
        self._mesh_boxes: dict[range, Array] = {}  # the centre and the half sizes of each shared mesh
        owners, first = [np.empty(0, np.int32)], len(self.primitives)
        for copies, mesh, first_row in zip(copies_by_mesh, meshes, first_rows, strict=True):
            rows, blocks = range(first_row, first_row + len(mesh.faces)), -(-len(mesh.faces) >> BLOCK_BITS)
            firsts = first + (blocks << BLOCK_BITS) * np.arange(len(copies))
            first += (blocks << BLOCK_BITS) * len(copies)
            if first > _MOST_PRIMITIVES:
                raise ConfigError(
                    f"the world shows more than {_MOST_PRIMITIVES} triangles, which rays cannot tell apart: "
                    f"simplify the mesh of {len(rows)} triangles that is placed {len(copies)} times"
                )
            self.shapes["first"][copies], self.shapes["end"][copies] = firsts, firsts + len(rows)
            self.shapes["to_row"][copies] = first_row - firsts
            self._mesh_rows |= dict.fromkeys(copies, rows)
            lower, upper = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
            self._mesh_boxes[rows] = np.array([upper + lower, upper - lower]) / 2
            owners.append(np.repeat(np.array(copies, np.int32), blocks))
        self.copy_geoms = np.concatenate(owners)

    def _radius(self, part: Part) -> float:
        corners = np.vstack([*self.bounds(part.primitives), *self.copy_bounds(part.copies)])
        return float(np.linalg.norm(np.abs(corners).max(axis=0)))


def _copies_by_mesh(blueprint: Blueprint, geoms: Ids) -> list[list[int]]:
    """For each mesh that is worth sharing, the geoms that place it."""
    placing = geoms[blueprint.geoms.kind[geoms] == GeomKind.MESH]
    assets = blueprint.geoms.asset[placing]
    meshes, counts = np.unique(assets, return_counts=True)
    sizes = np.array([len(blueprint.meshes[mesh].faces) for mesh in meshes], int)
    is_often = (counts >= FEWEST_COPIES) & ((counts - 1) * sizes >= FEWEST_SAVED_TRIANGLES)
    return [placing[assets == mesh].tolist() for mesh in meshes[is_often & (sizes >= FEWEST_SHARED_TRIANGLES)]]


def _around(frames: Array, half_sizes: Array) -> tuple[Array, Array]:
    """The lower and upper corners that hold turned boxes for certain."""
    reach = np.einsum("na,nax->nx", half_sizes, np.abs(frames[:, :3])) * (1 + 1e-6) + 1e-5
    return frames[:, 3] - reach, frames[:, 3] + reach
