"""The indirect light of a world's fixed scenery, which is worked out again only when what it depends on changes."""

import collections
import functools
import hashlib
import logging
import threading
from typing import Any

import numpy as np

from sensor_sim.compute.spatial import Array
from sensor_sim.geometry.rays.ray_scene import RayScene
from sensor_sim.geometry.rays.scene import Part
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.selection import Hidden
from sensor_sim.geometry.tessellation import BOX, PLANE
from sensor_sim.model.blueprint import Blueprint
from sensor_sim.render.light_buffer import seen_primitives
from sensor_sim.render.lights import Lighting
from sensor_sim.render.materials import appearance_of
from sensor_sim.render.radiosity import Bounces, Recipe, Scenery, bounce_light
from sensor_sim.render.renderer import Parallel

_log = logging.getLogger(__name__)

_WIDEST_PLANE = 10.0  # m from a plane's middle, as far as the grid reaches for its sake
_WIDEST_SLAB = 20.0  # m. A flat box that reaches further both ways counts as a plane, lest it thin out the grid.
_FARTHEST = 1e12  # m: keeps the grid finite
_NOTABLY_WIDER = 2.0  # times the spacing that was asked for
_KEPT_GRIDS = 2

_GRIDS = collections.OrderedDict[bytes, Bounces]()  # the latest by their digests, so that they outlive a spawn
_LOCK = threading.Lock()


def indirect_light(
    blueprint: Blueprint,
    geometry: SceneGeometry,
    parts: list[Part],
    lighting: Lighting,
    recipe: Recipe,
    parallel: Parallel,
) -> Bounces:
    """Between `parts` that are fixed to the world, from the fixed lights in `lighting`."""
    geoms, primitives = [geom for part in parts for geom in part.geoms], seen_primitives(geometry, parts)
    key = _digest(blueprint, geometry, geoms, primitives, lighting.table, recipe)
    with _LOCK:
        if key not in _GRIDS:
            left_out = frozenset(triangle for part in parts for triangle in part.left_out.tolist())
            hidden = Hidden(frozenset(range(len(blueprint.geoms))) - frozenset(geoms), left_out)
            ray_scene = RayScene(geometry, hidden)
            scene = ray_scene.pose(blueprint.bodies.rest.poses[None])
            scenery = Scenery(scene, appearance_of(geometry, blueprint), lighting, len(blueprint.geoms))
            bounds = _bounds(geometry, primitives)
            _GRIDS[key] = bounce_light(scenery, bounds, recipe, parallel)
            spacing = 1 / _GRIDS[key].grid.layout[0]["per_metre"]
            if spacing > _NOTABLY_WIDER * recipe.spacing:
                _warn_once(
                    f"indirect_spacing is widened from {recipe.spacing:g} to {spacing:.3g} m, since the fixed scenery "
                    f"spans {np.ptp(bounds, axis=0).max():.0f} m. Closed rooms under about {6 * spacing:.3g} m across "
                    "get no indirect light of their own"
                )
        _GRIDS.move_to_end(key)
        while len(_GRIDS) > _KEPT_GRIDS:
            _GRIDS.popitem(last=False)
        return _GRIDS[key]


@functools.cache
def _warn_once(text: str) -> None:
    _log.warning("%s", text)


def _bounds(geometry: SceneGeometry, primitives: Array) -> Array:
    """The lower and upper corner of the scenery."""
    geoms, shapes = geometry.geoms_of(primitives), geometry.shapes
    least, middle, _ = np.sort(shapes["size"]).T
    is_slab = (shapes["kind"] == BOX) & (middle > _WIDEST_SLAB) & (least <= _WIDEST_PLANE)
    is_plane = (is_slab | (shapes["kind"] == PLANE))[geoms]
    planes = shapes[geoms[is_plane]]
    halves = planes["size"].clip(max=_WIDEST_PLANE)
    reach, middles = np.einsum("na,nax->nx", halves, np.abs(planes["frame"][:, :3])), planes["frame"][:, 3]
    corners = np.vstack([*geometry.bounds(primitives[~is_plane]), middles - reach, middles + reach], dtype=float)
    corners = np.nan_to_num(corners).clip(-_FARTHEST, _FARTHEST)
    return np.array([corners.min(axis=0), corners.max(axis=0)]) if len(corners) else np.zeros((2, 3))


def _digest(
    blueprint: Blueprint, geometry: SceneGeometry, geoms: list[int], primitives: Array, lights: Array, recipe: Recipe
) -> bytes:
    """Of all that the light depends on, but for the numbers of geoms and textures, which a spawn may change."""
    appearance, rest = appearance_of(geometry, blueprint), blueprint.bodies.rest.poses[None]
    materials, shapes = appearance.materials[geoms], geometry.shapes[geoms]
    textures, places = np.unique([*materials["layers"].ravel(), appearance.sky, -1], return_inverse=True)
    rows = primitives + geometry.shapes["to_row"][geometry.geoms_of(primitives)]
    tables: list[Any] = [
        np.array([recipe.spacing, recipe.bounces, *recipe.ambient]),
        *(lights[name] for name in lights.dtype.names or () if name not in ("first_cell", "square")),
        *(materials[name] for name in materials.dtype.names or () if name not in ("texture", "layers")),
        *(shapes["frame"], shapes["size"], shapes["kind"], shapes["end"] - shapes["first"]),
        *(blueprint.geoms.casts_shadow[geoms], geometry.normals[rows], geometry.texcoords[rows]),
        geometry.corners(primitives[~geometry.are_analytic(primitives)]),
        *(places, *(blueprint.textures[texture].pixels for texture in textures[1:])),
        *([geometry.flexes.vertices_between(rest, 0)] if len(geometry.flex_primitives) else []),
    ]
    digest = hashlib.sha256(geometry.engine.encode())
    for table in tables:
        digest.update(repr(table.shape).encode() + table.tobytes())
    return digest.digest()
