"""One camera's lights, with what is worked out once about them and the fixed scenery."""

import threading
import weakref
from typing import Any

import numpy as np

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.lanes import LANES
from sensor_sim.compute.spatial import Array, add, norm, scale, subtract, to_parent, vector_at
from sensor_sim.geometry.rays.scene import Part
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.selection import Hidden
from sensor_sim.model.blueprint import Blueprint
from sensor_sim.render.bounce_grid import NO_BOUNCES
from sensor_sim.render.indirect import indirect_light
from sensor_sim.render.light_buffer import NO_BUFFERS, build_light_buffers
from sensor_sim.render.lights import GAMMA, GLOWS, Lighting, Lights, linear_lights
from sensor_sim.render.radiosity import Bounces, Recipe
from sensor_sim.render.renderer import Parallel, Settings, Shot

PIXELS_BEFORE_BUFFERS = 200_000
"""And one more for each primitive. By then tracing all shadows has cost about as much as building the buffers will."""

_MOST_PRIMITIVES, _MOST_MOVERS = 2_000_000, 2048  # beyond which all shadows are traced
_MOST_BUFFER_BYTES = 256 << 20  # of all a world's, whose environments may each have their lights elsewhere
_BALL_MARGIN = 1e-3  # m, for rounding
_NOWHERE = 1e15  # m: the centre of the balls that fill up a packet

_BOUNCES = weakref.WeakKeyDictionary[Blueprint, dict[object, Bounces]]()


class _Sight:
    """What a camera sees of a geometry, sorted into what is fixed to the world and what moves."""

    def __init__(self, geometry: SceneGeometry, hidden: Hidden) -> None:
        parts, shapes = geometry.parts(hidden), geometry.shapes
        self.fixed = [part for part in parts if not geometry.part_bodies[part.part]]
        self.identity = tuple(part.identity for part in self.fixed)
        self.blockers = [part for part in self.fixed if part.casts_shadow]
        movers = [
            geom for part in parts if part.casts_shadow and geometry.part_bodies[part.part] for geom in part.geoms
        ]
        primitives = sum(int((shapes["end"] - shapes["first"])[list(part.geoms)].sum()) for part in self.blockers)
        is_small = len(movers) <= _MOST_MOVERS and primitives <= _MOST_PRIMITIVES
        self.suits_buffers = is_small and not len(geometry.flex_primitives)
        self.mover_bodies = geometry.part_bodies[shapes["part"][movers]]
        self.mover_balls = _balls(geometry, movers if self.suits_buffers else [])


class _Shadows:
    """The light buffers of some lights, whose rows in `lights` say where they are in them."""

    def __init__(self, geometry: SceneGeometry, parts: list[Part], lights: Array, chosen: Array) -> None:
        self.lights = lights.copy()
        self.buffers = build_light_buffers(geometry, parts, self.lights, chosen)

    def mark(self, table: Array) -> None:
        table["first_cell"], table["square"] = self.lights["first_cell"], self.lights["square"]


class _SharedShadows:
    """Those of one geometry, for as long as any camera uses them, and the latest in any case."""

    def __init__(self, _geometry: SceneGeometry) -> None:
        self.built, self.lock = weakref.WeakValueDictionary[object, _Shadows](), threading.Lock()
        self.latest: _Shadows | None = None

    def has_room(self) -> bool:
        return sum(table.nbytes for each in self.built.values() for table in each.buffers) < _MOST_BUFFER_BYTES


class Illumination:
    def __init__(
        self, blueprint: Blueprint, geometry: SceneGeometry, hidden: Hidden, settings: Settings, traces_paths: bool
    ) -> None:
        """Paths aim all over a bulb and bounce by themselves, so nothing is worked out ahead for them."""
        self._blueprint, self._geometry, self._hidden, self._settings = blueprint, geometry, hidden, settings
        self._lights = Lights(blueprint, settings.shadows)
        self.ambient = self._lights.table["ambient"].sum(axis=0).astype(float) ** GAMMA
        """As linear light."""
        self._wants_bounces = settings.indirect_light and not traces_paths
        if traces_paths or settings.indirect_light:
            self._lights.table = linear_lights(self._lights.table, GAMMA)
            self._lights.table["ambient"] = 0
        self.casts_shadows = bool(self._lights.table["casts_shadow"].any())
        self._at_rest = self._lights.placed(blueprint.bodies.rest.poses[None], np.eye(3)[:1])[0]
        self._buffered = np.flatnonzero(self._lights.is_fixed & self._at_rest["casts_shadow"] & (not traces_paths))
        self._pixels = 0
        self._shadows: _Shadows | None = None
        self._buffers, self._bounces = NO_BUFFERS, NO_BOUNCES
        self._mover_bodies, self._mover_balls = np.empty(0, int), np.empty((0, 4))

    def for_shot(self, shot: Shot, has_color: bool, parallel: Parallel) -> Lighting:
        """With a leading environment axis on the table and the movers, which `lighting_of` takes off."""
        if has_color:
            self._prepare(len(shot.frames) * shot.lens.width * shot.lens.height, parallel)
        table = self._lights.placed(shot.bodies[:, shot.stamp_knot], shot.frames[:, shot.stamp_knot, 2])
        movers = np.empty((len(table), 4, -(-len(self._mover_bodies) // LANES) * LANES), np.float32)
        if movers.size:
            _place_balls(np.ascontiguousarray(shot.bodies), self._mover_bodies, self._mover_balls, movers)
        return Lighting(table, movers, self._buffers, self._bounces)

    def _prepare(self, pixels: int, parallel: Parallel) -> None:
        self._pixels += pixels
        if len(self._buffered):
            self._use_buffers(
                self._wants_bounces or self._pixels >= PIXELS_BEFORE_BUFFERS + len(self._geometry.primitives)
            )
        if self._wants_bounces:
            grid, dimming = self._find_bounces(parallel)
            self._bounces, self._wants_bounces = self._on_device(grid), False
            for name in GLOWS:
                self._lights.table[name] *= dimming

    def _on_device(self, tables: Any) -> Any:
        return self._settings.gpu.upload(tables) if self._settings.gpu else tables

    def _use_buffers(self, may_build: bool) -> None:
        """Those that are there already serve at once, since a live key makes a camera's renderer anew."""
        geometry, chosen = self._geometry, self._buffered
        shared = geometry.shared(_SharedShadows, None)
        if not (may_build or shared.latest):
            return
        sight = geometry.shared(_Sight, self._hidden, self._hidden)
        places = (self._at_rest[name][chosen].tobytes() for name in ("position", "direction", "is_directional"))
        key = chosen.tobytes(), *places, sight.identity
        with shared.lock:
            shadows = shared.built.get(key) if sight.suits_buffers else None
            if shadows is None and may_build and sight.suits_buffers and shared.has_room():
                shadows = shared.latest = shared.built[key] = _Shadows(geometry, sight.blockers, self._at_rest, chosen)
        if shadows or may_build:
            self._buffered = chosen[:0]
        if shadows:
            self._shadows, self._buffers = shadows, self._on_device(shadows.buffers)
            self._mover_bodies, self._mover_balls = sight.mover_bodies, sight.mover_balls
            shadows.mark(self._lights.table)
            shadows.mark(self._at_rest)

    def _find_bounces(self, parallel: Parallel) -> Bounces:
        blueprint, geometry, settings = self._blueprint, self._geometry, self._settings
        sight, known = geometry.shared(_Sight, self._hidden, self._hidden), _BOUNCES.setdefault(blueprint, {})
        key = sight.identity, settings.indirect_spacing, settings.bounces, settings.shadows
        if key not in known:
            buffers, no_movers = self._shadows.buffers if self._shadows else NO_BUFFERS, np.empty((4, 0), np.float32)
            lighting = Lighting(self._at_rest[self._lights.is_fixed], no_movers, buffers, NO_BOUNCES)
            recipe = Recipe(settings.indirect_spacing, settings.bounces, self.ambient)
            known[key] = indirect_light(blueprint, geometry, sight.fixed, lighting, recipe, parallel)
        return known[key]


def _balls(geometry: SceneGeometry, geoms: list[int]) -> Array:
    """(geoms, 4): the centre, in its part's frame, and the radius of a ball around each."""
    balls = np.empty((len(geoms), 4))
    for ball, geom in zip(balls, geoms, strict=True):
        lower, upper = geometry.bounds(geometry.primitives_of([geom]))
        lower, upper = lower.min(axis=0), upper.max(axis=0)
        ball[:] = *(lower + upper) / 2, np.linalg.norm(upper - lower) / 2
    return balls


@kernel(_nrt=False)
def _place_balls(poses: Array, bodies: Array, balls: Array, placed: Array) -> None:
    """Fill (envs, 4, movers or more) with balls in the world that hold these at all the knots."""
    placed[:, :3], placed[:, 3] = _NOWHERE, 0.0
    for env in range(len(poses)):
        for mover in range(len(bodies)):
            path, local = poses[env, :, bodies[mover]], vector_at(balls[mover], 0)
            centre, sway = scale(add(to_parent(path[0], local), to_parent(path[-1], local)), 0.5), 0.0
            for knot in range(len(path)):
                sway = max(sway, norm(subtract(to_parent(path[knot], local), centre)))
            placed[env, 0, mover], placed[env, 1, mover], placed[env, 2, mover] = centre
            placed[env, 3, mover] = balls[mover, 3] + sway + _BALL_MARGIN + 1e-5 * norm(centre)
