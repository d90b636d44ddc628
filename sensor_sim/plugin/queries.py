"""Rays and closest points, asked of the world as it is at any time in a capture."""

import functools
import logging
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.options import NonNegative, OneOrMany
from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import (
    ORIENTATION,
    POSITION,
    Array,
    add,
    point_velocity,
    quaternion_at,
    rotate,
    scale,
    store,
    vector_at,
)
from sensor_sim.compute.tensors import is_tensor, torch
from sensor_sim.geometry.distance.seen_solids import seen_solids
from sensor_sim.geometry.distance.solids import UNSIGNED, Nearest, Solids, find_nearest
from sensor_sim.geometry.rays.bundles import cast_bundle
from sensor_sim.geometry.rays.ray_scene import RayScene
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.selection import GeomSet, Hidden
from sensor_sim.model.blueprint import Blueprint
from sensor_sim.plugin.model import SensorModel
from sensor_sim.plugin.options import SensorOptions
from sensor_sim.plugin.ray_context import RayContext, range_finder_sight
from sensor_sim.plugin.state import State

_log = logging.getLogger(__name__)

_DIRECTIONS_AROUND = 400


class QueryOptions(SensorOptions):
    """The keys of a sensor type that uses a `SceneQuery`. A subclass may give them other defaults."""

    min_range: NonNegative = 0.0
    """What is nearer, and is not the sensor's housing, reads -inf [m]."""
    max_range: Annotated[float, Field(ge=1e-3, le=1e6)] = 100.0
    """What is further reads +inf [m]."""
    geometry: GeomSet = "visual"
    """Which of the model's geoms the sensor sees."""
    ignore_links: OneOrMany[str] = ()
    """Links that the sensor sees through."""

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if self.min_range >= self.max_range:
            raise ValueError(f"min_range is {self.min_range}: it must be below max_range, {self.max_range}")
        return self


class SurfaceHits(NamedTuple):
    """What each ray or point found. The fields are tensors, or NumPy arrays for a model that `uses_numpy`.

    Their leading axes are (envs, sensors, rays or points), and vectors are in the world frame. Where nothing was found,
    vectors are NaN and ids are -1.
    """

    distance: Any
    """+inf with nothing within `max_range`, and -inf for a surface that is nearer than `min_range` [m]."""
    point: Any
    """On the surface [m]."""
    normal: Any
    """Of unit length, on the side that the ray or the point is on."""
    velocity: Any
    """Of the surface at that point [m/s]; NaN on a flex."""
    body: Any
    """The id of the surface's body; -1 for a flex."""
    geom: Any
    """The id of its geom. Flexes are numbered after the geoms."""


class _Outlook:
    """The surfaces that some sensors see, which is the same for all of them."""

    def __init__(self, blueprint: Blueprint, geometry: SceneGeometry, hidden: Hidden) -> None:
        self._blueprint, self._geometry, self._hidden = blueprint, geometry, hidden
        self._idle_scenes: list[RayScene] = []
        self.sensors: list[int] = []

    def borrow_scene(self) -> RayScene:
        """Each thread needs a scene of its own to pose."""
        try:
            return self._idle_scenes.pop()
        except IndexError:
            return RayScene(self._geometry, self._hidden)

    def return_scene(self, scene: RayScene) -> None:
        self._idle_scenes.append(scene)

    @functools.cached_property
    def solids(self) -> list[tuple[Solids, Array]]:
        if len(self._geometry.flex_primitives):
            _log.warning("the world has deformable bodies (flexes), which `closest_points` does not find")
        return seen_solids(self._blueprint, self._geometry, self._hidden)


class SceneQuery:
    """Asks the world for all of a model's sensors and environments at once. Make it in `build`, and use it in a stage.

    The model's options must be `QueryOptions`. `directions` are the sensors' typical rays in the mount's frame, as
    (rays, 3) or (sensors, rays, 3), from which their housings are found. Without them a sensor looks all around.
    """

    def __init__(self, model: SensorModel[Any], directions: ArrayLike | None = None) -> None:
        if not issubclass(model.options_type, QueryOptions):
            raise TypeError(f"a SceneQuery needs {model.options_type.__name__} to derive from QueryOptions")
        self._model, self._context = model, model.context(RayContext)
        self._has_directions = directions is not None
        typical = _all_around() if directions is None else directions
        self._directions = _unit_vectors(_vectors("directions", typical, (len(model.options),)))
        # The ids of flexes find a body of -1 in this table.
        blueprint = model.world.blueprint
        self._geom_bodies = np.concatenate([blueprint.geoms.body, np.full(len(blueprint.flexes), -1)])
        self._take_up_options()

    def _take_up_options(self) -> None:
        model, outlooks = self._model, dict[tuple[SceneGeometry, Hidden], _Outlook]()
        for sensor, (name, options) in enumerate(zip(model.names, model.options, strict=True)):
            geometry = self._context.geometry(options.geometry)
            body = int(model.bodies[sensor])
            sight = range_finder_sight(body, options.mount(), self._directions[sensor], options.min_range)
            blocked_within = options.max_range if self._has_directions else 0.0
            try:
                hidden = self._context.hidden(name, geometry, [sight], options.ignore_links, blocked_within)
            except ConfigError as error:
                raise ConfigError(f"sensors.{name}.{error}") from None
            outlook = outlooks.setdefault((geometry, hidden), _Outlook(model.world.blueprint, geometry, hidden))
            outlook.sensors.append(sensor)
        self._outlooks, self._options = list(outlooks.values()), model.options
        self._min_ranges = np.array([options.min_range for options in model.options])

    def _wanted(self, state: State) -> list[tuple[_Outlook, list[int]]]:
        """The sensors that someone reads, by what they see with their present mounts."""
        if self._options is not self._model.options:
            self._take_up_options()
        chosen = (
            [sensor for sensor in each.sensors if not state.wanted or state.wanted[sensor]] for each in self._outlooks
        )
        return [(outlook, sensors) for outlook, sensors in zip(self._outlooks, chosen, strict=True) if sensors]

    def cast_rays(
        self,
        state: State,
        directions: ArrayLike | None = None,
        origins: ArrayLike = ((0.0, 0.0, 0.0),),
        offsets_ns: ArrayLike = 0,
    ) -> SurfaceHits:
        """The first surface along each ray.

        `directions` and `origins` are in the mount's frame at the ray's time, as (rays, 3), (sensors, rays, 3) or
        (envs, sensors, rays, 3). By default the rays are those that the query was made with. `offsets_ns` is the time
        after the capture time, one for all rays or one for each.
        """
        if directions is None and not self._has_directions:
            raise TypeError("give `directions`, here or when the SceneQuery is made")
        leading = state.mounts.shape[:2]
        directions = self._directions if directions is None else directions
        directions, origins = np.broadcast_arrays(
            _unit_vectors(_vectors("directions", directions, leading)), _vectors("origins", origins, leading)
        )
        offsets = np.asarray(offsets_ns, np.int64)
        if offsets.shape not in ((), directions.shape[2:3]):
            raise ValueError(f"offsets_ns has shape {offsets.shape}: give one number, or {directions.shape[2]}")
        if not offsets.ndim:
            return self._for_model(self._cast_at(state, int(offsets), directions, origins))
        hits = _no_hits(directions.shape[:3])
        for offset_ns in np.unique(offsets).tolist():
            rays = np.flatnonzero(offsets == offset_ns)
            found = self._cast_at(state, offset_ns, directions[:, :, rays], origins[:, :, rays])
            for field, values in zip(hits, found, strict=True):
                field[:, :, rays] = values
        return self._for_model(hits)

    def _cast_at(self, state: State, offset_ns: int, directions: Array, origins: Array) -> SurfaceHits:
        bodies, mounts = state.bodies_at([offset_ns]), state.mounts_at(offset_ns)
        directions, origins = _turned(mounts, directions), _placed(mounts, origins)
        hits, wanted = _no_hits(directions.shape[:3]), self._wanted(state)

        def cast(task: int) -> None:
            env, place = divmod(task, len(wanted))
            outlook, sensors = wanted[place]
            ray_scene = outlook.borrow_scene()
            scene = ray_scene.pose(bodies[env])
            for sensor in sensors:
                at, far = (env, sensor), float(self._options[sensor].max_range)
                cast_bundle(scene, origins[at], directions[at], far, hits.distance[at], hits.normal[at], hits.geom[at])
            outlook.return_scene(ray_scene)

        state.parallel(cast, len(mounts) * len(wanted))
        return self._completed(hits, origins, directions, bodies[:, 0])

    def closest_points(self, state: State, points: ArrayLike = ((0.0, 0.0, 0.0),), offset_ns: int = 0) -> SurfaceHits:
        """The surface that is nearest to each point, whether the point is outside its solid or inside.

        `points` are in the mount's frame at `offset_ns` after the capture time, as (points, 3), (sensors, points, 3) or
        (envs, sensors, points, 3). By default there is one, at the mount.
        """
        bodies, mounts = state.bodies_at([offset_ns])[:, 0], state.mounts_at(offset_ns)
        in_mounts = _vectors("points", points, mounts.shape[:2])
        hits = _no_hits(in_mounts.shape[:3])
        searches = [(each.solids, sensor) for each, sensors in self._wanted(state) for sensor in sensors]
        # One search serves all environments, unless each has points of its own.
        batches = [slice(env, env + 1) for env in range(len(mounts))] if in_mounts.strides[0] else [slice(None)]

        def search(task: int) -> None:
            (solids, sensor), envs = searches[task // len(batches)], batches[task % len(batches)]
            reach = self._options[sensor].max_range
            nearest = _nearest(solids, bodies[envs], mounts[envs, sensor], in_mounts[envs, sensor][0], reach)
            hits.distance[envs, sensor], hits.normal[envs, sensor], hits.geom[envs, sensor] = nearest

        if in_mounts.size:
            state.parallel(search, len(searches) * len(batches))
        hits = hits._replace(normal=_turned(mounts, hits.normal))
        return self._for_model(self._completed(hits, _placed(mounts, in_mounts), -hits.normal, bodies))

    def _completed(self, hits: SurfaceHits, origins: Array, directions: Array, bodies: Array) -> SurfaceHits:
        """Work out the other fields from `distance`, `normal` and `geom`."""
        _complete(hits, origins, directions, np.array(bodies, order="C"), self._geom_bodies, self._min_ranges)
        return hits

    def _for_model(self, hits: SurfaceHits) -> SurfaceHits:
        return hits if self._model.uses_numpy else SurfaceHits(*map(torch.from_numpy, hits))


def _nearest(
    sets: Sequence[tuple[Solids, Array]], bodies: Array, mounts: Array, points: Array, reach: float
) -> tuple[Array, Array, Array]:
    """(envs, points) distances, normals in the mount's frame and geoms, for one sensor's (points, 3)."""
    probes = np.column_stack([points, np.zeros_like(points), np.full(len(points), reach)])
    lower, upper = points.min(axis=0) - reach, points.max(axis=0) + reach
    box, metric = np.array([[upper + lower, upper - lower]]) / 2, np.array([UNSIGNED])
    best, found = _no_hits((len(mounts), len(points))), Nearest.empty(len(mounts), 1, len(points))
    for solids, is_searched in sets:
        find_nearest(solids, bodies, mounts[:, None].copy(), is_searched[None], probes[None], box, metric, found)
        is_nearer = (found.geom[:, 0] >= 0) & (found.distance[:, 0] < best.distance)
        for kept, new in ((best.distance, found.distance), (best.normal, found.normal), (best.geom, found.geom)):
            kept[is_nearer] = new[:, 0][is_nearer]
    return best.distance, best.normal, best.geom


def _no_hits(shape: tuple[int, ...]) -> SurfaceHits:
    point, normal, velocity = np.full((3, *shape, 3), np.nan)
    body, geom = np.full((2, *shape), -1, np.int64)
    return SurfaceHits(np.full(shape, np.inf), point, normal, velocity, body, geom)


def _vectors(label: str, values: Any, leading: tuple[int, ...]) -> Array:
    """A caller's vectors as a (*leading, count, 3) array, repeated along the axes that they lack."""
    array = np.asarray(values.cpu() if is_tensor(values) else values, np.float64)
    given = array.shape[:-2]
    fits = len(given) <= len(leading) and all(
        size in (1, full) for size, full in zip(given[::-1], leading[::-1], strict=False)
    )
    if array.ndim < 2 or array.shape[-1] != 3 or not fits:
        raise ValueError(f"{label} has shape {array.shape}: give (count, 3), with any last part of {leading} before it")
    if not np.isfinite(array).all():
        raise ValueError(f"{label} holds a number that is not finite")
    return np.broadcast_to(array, leading + array.shape[-2:])


def _unit_vectors(vectors: Array) -> Array:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    if not lengths.all():
        raise ValueError("directions holds a vector of length 0")
    return vectors / lengths


def _turned(mounts: Array, vectors: Array) -> Array:
    """(envs, sensors, count, 3) vectors, from the mounts' frames to the world's."""
    turned = np.array(vectors, order="C")
    _turn(np.array(mounts, order="C"), turned)
    return turned


@kernel
def _turn(mounts: Array, vectors: Array) -> None:
    for env, sensor, index in np.ndindex(vectors.shape[:3]):
        vector = vectors[env, sensor, index]
        store(vector, 0, rotate(quaternion_at(mounts[env, sensor], ORIENTATION), vector_at(vector, 0)))


@kernel
def _complete(
    hits: SurfaceHits, origins: Array, directions: Array, bodies: Array, geom_bodies: Array, min_ranges: Array
) -> None:
    for env, sensor, index in np.ndindex(hits.geom.shape):
        at = env, sensor, index
        if hits.geom[at] >= 0:
            point = add(vector_at(origins[at], 0), scale(vector_at(directions[at], 0), hits.distance[at]))
            store(hits.point[at], 0, point)
            hits.body[at] = geom_bodies[hits.geom[at]]
            if hits.body[at] >= 0:
                store(hits.velocity[at], 0, point_velocity(bodies[env, hits.body[at]], point))
            if hits.distance[at] < min_ranges[sensor]:
                hits.distance[at] = -np.inf


def _placed(mounts: Array, points: Array) -> Array:
    return _turned(mounts, points) + mounts[..., None, POSITION:ORIENTATION]


def _all_around() -> Array:
    """Directions that are spread evenly over the sphere, on a spiral that turns by the golden angle."""
    heights = np.linspace(-1, 1, _DIRECTIONS_AROUND)
    turns, radii = np.arange(_DIRECTIONS_AROUND) * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - heights**2)
    return np.column_stack([radii * np.cos(turns), radii * np.sin(turns), heights])
