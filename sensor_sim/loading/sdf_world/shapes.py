"""A <visual> or <collision> as MuJoCo's geoms. What is placed again is not prepared again."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, tostring

import mujoco
import numpy as np

from sensor_sim.base.errors import ConfigError, errors_about
from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.loading.meshes.assets import COLLISION, VISUAL, Assets
from sensor_sim.loading.meshes.look import Look
from sensor_sim.loading.meshes.part import MeshPart, bounding_box
from sensor_sim.loading.sdf import SdfDocument, SdfModel
from sensor_sim.loading.sdf.values import NO_OFFSET, is_true, numbers_of, text_of
from sensor_sim.loading.sdf_world import solids
from sensor_sim.loading.sdf_world.geometry import PRIMITIVES, convex_solids, lengths, plane_turn, primitive
from sensor_sim.loading.sdf_world.height_maps import read_heights, terrain_look
from sensor_sim.loading.sdf_world.layers import Flat, both_sides, flats_of, primitive_flats
from sensor_sim.loading.sdf_world.limits import Totals
from sensor_sim.loading.sdf_world.materials import SdfMaterials
from sensor_sim.loading.sdf_world.sources import MeshChoice, Sources, mesh_choice

_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))
_MESH = mujoco.mjtGeom.mjGEOM_MESH
_TERRAIN_BASE = 1e-3  # m of solid below a height map's lowest point, as it is seen
_SOLID_TERRAIN_BASE = 1.0  # m of solid below both that point and the map's origin, as it collides


class SdfShape(NamedTuple):
    geoms: list[dict[str, Any]]
    """The attributes of each, but for its pose."""
    corners: Array
    """Of the box around them all."""
    pose: Array = NO_OFFSET
    """Of them all, in the visual or collision."""
    slabs: Sequence[Array] = ()
    """For each of the first geoms, if they collide and may be a floor, the points whose hull it is."""
    flats: Sequence[list[Flat]] = ()
    """Those of each geom, if it is seen and fixed."""


_NOTHING = SdfShape([], np.empty((0, 3)))


class SdfShapes:
    def __init__(
        self, spec: mujoco.MjSpec, document: SdfDocument, label: str, object_contact: dict[str, Any] | None = None
    ) -> None:
        """A model under `objects` gives the attributes of its meshes' pieces, and even a detailed one is cut up."""
        self._spec, self._document, self._label, self._sources = spec, document, label, Sources()
        self._assets = Assets(spec, label, document.note_no_effect)
        self._materials = SdfMaterials(document, self._sources.image)
        self._looks: dict[tuple[bytes, Path | None], Look | None] = {}
        self._repainted: dict[tuple[int, int], MeshPart] = {}
        self._flats: dict[int, list[Flat]] = {}
        self.is_crowded = False
        """Whether small fixed meshes are simplified too."""
        self._object_contact = object_contact or {}
        self.visual, self._collision = functools.cache(self._visual), functools.cache(self._new_collision)
        self._hulls, self._has_floor = functools.cache(self._new_hulls), functools.cache(self._find_floor)
        self._heights, self._field = functools.cache(read_heights), functools.cache(self._new_field)

    def close(self) -> None:
        """Free the images and meshes before the model is compiled. These caches refer to the object that holds them."""
        del self.visual, self._collision, self._hulls, self._has_floor, self._field

    def read_looks(self, models: Sequence[SdfModel]) -> None:
        """Of all the models that will be added, since they share the limits and one budget of texels."""
        links = {
            part.element: (model.name, link.name)
            for model in models
            for link in model.links
            for part in link.visuals + link.collisions
        }
        declared = Totals(self._sources.digest)
        for element, (model_name, link_name) in links.items():
            with errors_about(f"model {model_name!r}: link {link_name!r}"):
                self._add_declared(element, declared)
        for element, (model_name, _) in links.items():
            if element.tag == "visual":
                with errors_about(f"model {model_name!r}"):
                    self._read_visual(element)
        self._fit_textures()

    def count_triangles(self, collision: Element) -> int:
        """Of its mesh, which is read for this; 0 for any other shape."""
        choice = self._choice(collision.find("geometry/mesh"))
        return sum(len(part.triangles) for part in self._sources.parts(choice, is_seen=False)) if choice else 0

    def collision(self, element: Element, stance: solids.Stance | None) -> SdfShape:
        """`stance` is None for what can move."""
        choice = self._choice(element.find("geometry/mesh"))
        has_floor = choice and stance and self._has_floor(choice, solids.Stance(stance.up))
        return self._collision(element, stance is None, stance if has_floor else None)

    def _add_declared(self, part: Element, totals: Totals) -> None:
        """Count what the files of a visual or collision say that they hold."""
        is_seen = part.tag == "visual"
        if choice := self._choice(part.find("geometry/mesh")):
            path, scale, submesh, _ = choice
            totals.add_declared(path, None if submesh else scale, is_seen)
        if is_seen and (terrain := part.find("geometry/heightmap")) is not None and (heights := self._file(terrain)):
            totals.add_height_map(terrain, heights)
        for image in self._materials.image_paths(part) if is_seen else ():
            totals.add_image(image)

    def _read_visual(self, element: Element) -> None:
        self._look(element.find("material"))
        if choice := self._choice(element.find("geometry/mesh")):
            self._sources.parts(choice, is_seen=True)
        if self._sources.should_fit:
            self._fit_textures()

    def _fit_textures(self) -> None:
        if self._sources.fit_textures(filter(None, self._looks.values())):
            self._document.note_no_effect("the finest detail of the largest textures")

    def _visual(self, element: Element, can_move: bool) -> SdfShape:
        geometry, shape = self._geometry(element)
        look = self._look(element.find("material"))
        if shape.tag in PRIMITIVES:
            found = self._primitive(shape, can_move)
            found.geoms[0]["material"] = self._material(look or Look())
            found = found._replace(flats=[] if can_move else [primitive_flats(shape.tag, tuple(found.corners[-1]))])
        elif shape.tag == "heightmap":
            found = self._terrain(shape, is_seen=True)
        elif choice := self._choice(shape):
            found = self._seen_parts(self._sources.parts(choice, is_seen=True), look, can_move)
        elif shape.tag in ("cone", "polyline"):
            triangles = np.concatenate(convex_solids(geometry))
            from_above = (triangles[..., :2] - triangles.min(axis=(0, 1))[:2]) / np.ptp(triangles, axis=(0, 1))[:2]
            found = self._seen_parts([MeshPart(triangles, from_above)], look, can_move)
        else:
            return _NOTHING
        (transparency,) = numbers_of(element, "transparency", 0)
        for geom in found.geoms:
            geom |= VISUAL | {"castshadow": is_true(text_of(element, "cast_shadows") or "true")}
            if transparency > 0:
                geom["rgba"] = self._spec.material(geom["material"]).rgba * (1, 1, 1, max(1 - transparency, 0))
        if transparency > 0 or (look and look.rgba and look.rgba[3] < 1):  # Its far faces show too.
            return found._replace(flats=[both_sides(flats) for flats in found.flats])
        return found

    def _new_collision(self, element: Element, can_move: bool, stance: solids.Stance | None) -> SdfShape:
        geometry, shape = self._geometry(element)
        if text_of(element, "surface/contact/collide_bitmask").lower().removeprefix("0x") in ("0", "00", "0000"):
            return _NOTHING
        if is_true(text_of(element, "surface/contact/collide_without_contact")):
            return _NOTHING
        if shape.tag in PRIMITIVES:
            found = self._primitive(shape, can_move)
            found = found._replace(slabs=[found.corners] * (shape.tag in ("box", "plane")))
        elif shape.tag == "heightmap":
            found = self._terrain(shape, is_seen=False)
        elif choice := self._choice(shape):
            found = self._hulls(choice, can_move, stance)
        elif shape.tag in ("cone", "polyline"):
            pieces = convex_solids(geometry)
            geoms = [{"type": _MESH, "meshname": self._assets.collision_mesh(piece)} for piece in pieces]
            found = SdfShape(
                geoms, _box_around(np.concatenate(pieces)), slabs=[piece.reshape(-1, 3) for piece in pieces]
            )
        else:
            return _NOTHING
        self._note_surface(element)
        settings = COLLISION | solids.contact_of(element, self._spec)
        return found._replace(geoms=[geom | settings for geom in found.geoms])

    def _note_surface(self, collision: Element) -> None:
        if numbers_of(collision, "surface/bounce/restitution_coefficient", 0)[0] > 0:
            self._document.note_no_effect("<bounce>")
        if text_of(collision, "surface/contact/collide_bitmask").lower() not in ("", "1", "255", "65535", "0xffff"):
            self._document.note_no_effect("a <collide_bitmask> other than 0")

    def _geometry(self, owner: Element) -> tuple[Element, Element]:
        geometry = next(owner.iterfind("geometry"), Element("geometry"))
        known = (*PRIMITIVES, "cone", "empty", "heightmap", "mesh", "polyline")
        shape = next((each for each in geometry if each.tag in known), Element("empty"))
        if len(geometry) and shape not in geometry:
            self._document.note_no_effect(f"the geometry <{geometry[0].tag}>")
        return geometry, shape

    def _choice(self, shape: Element | None) -> MeshChoice | None:
        if shape is None or shape.tag != "mesh":
            return None
        path = self._file(shape)
        return mesh_choice(path, shape) if path else None

    def _file(self, shape: Element) -> Path | None:
        if text_of(shape, "uri") in ("", "__default__"):
            self._document.note_no_effect(f"a <{shape.tag}> with no <uri>")
            return None
        return self._document.path(shape.findall("uri")[0])

    def _primitive(self, shape: Element, can_move: bool) -> SdfShape:
        geom, half_sides = primitive(shape, can_move)
        return SdfShape([geom], half_sides * _CORNERS, plane_turn(shape) if shape.tag == "plane" else NO_OFFSET)

    def _look(self, material: Element | None) -> Look | None:
        if material is None:
            return None
        written = tostring(material).strip(), self._document.files.directory(material)
        if written not in self._looks:
            self._looks[written] = self._materials.look(material)
        return self._looks[written]

    def _material(self, look: Look) -> str:
        """For a shape that is no mesh."""
        for words in sorted(look.unshown) + ["cut-outs in the textures of simple shapes"] * (look.mask is not None):
            self._document.note_no_effect(words)
        return self._assets.material(look.rgba, look.texture, finish=look.finish, maps=look.maps)

    def _seen_parts(self, parts: list[MeshPart], look: Look | None, can_move: bool) -> SdfShape:
        """As in Gazebo, the visual's material comes before the file's own."""
        if look:
            for part in parts:
                painted = dataclasses.replace(part, look=look, siblings=[look] * len(parts), colors=None)
                self._repainted.setdefault((id(part.triangles), id(look)), painted)
            parts = [self._repainted[id(part.triangles), id(look)] for part in parts]
        geoms = [self._assets.visual_geom(part) for part in parts]
        for part in parts:
            if not can_move and id(part.triangles) not in self._flats:
                self._flats[id(part.triangles)] = flats_of(part.triangles)  # The assets keep the part, and so its id.
        flats = [] if can_move else [self._flats[id(part.triangles)] for part in parts]
        return SdfShape(geoms, _box_around(np.concatenate([part.triangles for part in parts])), flats=flats)

    def _triangles(self, choice: MeshChoice) -> Array:
        return np.concatenate([part.triangles for part in self._sources.parts(choice, is_seen=False)])

    def _find_floor(self, choice: MeshChoice, stance: solids.Stance) -> bool:
        return solids.has_floor(self._triangles(choice), stance)

    def _new_hulls(self, choice: MeshChoice, can_move: bool, stance: solids.Stance | None) -> SdfShape:
        triangles = self._triangles(choice)
        note = self._document.note_no_effect
        if can_move:
            solid = solids.moving_solid(triangles, keeps_hollows=bool(self._object_contact))
        else:
            solid = solids.fixed_solid(triangles, stance, note, self.is_crowded)
        if solid is None:
            note("the hollows of detailed meshes that move (a model under `objects` keeps them)")
            return SdfShape(
                [{"type": _MESH, "meshname": self._assets.collision_mesh(triangles)}], _box_around(triangles)
            )
        geoms = [{"type": _MESH, "meshname": self._assets.convex_hull(points)} for points in solid.pieces]
        if len(geoms) > 1:
            geoms = [geom | self._object_contact for geom in geoms]
        if solid.terrain:
            geoms.append(solid.terrain.geom(self._spec, self._field_name()))
            del geoms[-1]["pos"]  # The solid's pose holds it.
        corners = _box_around((triangles - solid.pose[:3]) @ rotation_matrices(solid.pose[3:]))
        return SdfShape(geoms, corners, solid.pose, solid.pieces[: 1 if len(geoms) == 1 else solid.slab_count])

    def _field_name(self) -> str:
        return f"{self._label}_terrain_{len(self._spec.hfields)}"

    def _terrain(self, shape: Element, is_seen: bool) -> SdfShape:
        if (path := self._file(shape)) is None:
            return _NOTHING
        size, (levels, elevation) = lengths(shape, "size", 1, 1, 1), self._heights(path)
        if elevation is not None and not text_of(shape, "size"):
            raise ConfigError(f"the DEM {path} needs a <size>: its width, its length and the range of its heights")
        heights = levels * size[2]
        lowest = heights.min() + (elevation or 0)
        name = self._field(path, tuple(size), _TERRAIN_BASE if is_seen else _SOLID_TERRAIN_BASE + max(lowest, 0))
        geom = {"type": mujoco.mjtGeom.mjGEOM_HFIELD, "hfieldname": name}
        if is_seen:
            self._sources.totals.add_height_map(shape, path)
            geom["material"] = self._material(terrain_look(shape, heights, size.tolist(), self._materials))
        position = np.add(numbers_of(shape, "pos", 0, 0, 0), (0, 0, lowest))
        return SdfShape([geom], np.add(_CORNERS, (0, 0, 1)) * size / 2, np.concatenate([position, NO_OFFSET[3:]]))

    def _new_field(self, path: Path, size: tuple[float, ...], base: float) -> str:
        """MuJoCo puts the lowest sample at 0, and the highest at the field's height."""
        heights = self._heights(path).levels
        return self._spec.add_hfield(
            name=self._field_name(),
            nrow=heights.shape[0],
            ncol=heights.shape[1],
            size=(size[0] / 2, size[1] / 2, max(np.ptp(heights) * size[2], _TERRAIN_BASE), base),
            userdata=heights.ravel().tolist(),
        ).name


def _box_around(triangles: Array) -> Array:
    return np.where(_CORNERS < 0, *bounding_box(triangles))
