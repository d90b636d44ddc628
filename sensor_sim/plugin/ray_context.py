"""The geometry that all of a simulation's sensors that cast rays share."""

import logging
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from sensor_sim.base.errors import errors_about
from sensor_sim.compute.arrays import Mask, Points, Pose
from sensor_sim.compute.spatial import rotation_matrices
from sensor_sim.geometry.rays.blockage import blocking_body
from sensor_sim.geometry.rays.housing import HOUSING_SIZE, MOST_RAYS_TRIED, Sight, even_sample, find_housing
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.selection import GeomSet, Hidden
from sensor_sim.plugin.context import Context
from sensor_sim.plugin.world import ReadOnlyWorld

_log = logging.getLogger(__name__)

_T = TypeVar("_T")


def range_finder_sight(body: int, mount: Pose, directions: Points, min_range: float) -> Sight:
    """The sight of a sensor with these rays in the mount's frame, whose `min_range` counts in their lengths.

    Only so much of that range hides the robot as a housing could fill. It may span the whole robot, whose masts and
    decks block a real device's rays.
    """
    directions = directions[even_sample(len(directions), MOST_RAYS_TRIED)]
    lengths = np.linalg.norm(directions, axis=1)
    in_link = directions / lengths[:, None] @ rotation_matrices(mount[3:]).T
    return Sight(body, mount[:3], in_link, np.minimum(min_range * lengths, HOUSING_SIZE))


class _Preparation(Generic[_T]):
    """It lets go of its function when done or closed. That refers to a sensor model, and would keep a world alive."""

    _result: _T

    def __init__(self, prepare: Callable[[], _T]) -> None:
        self.prepare: Callable[[], _T] | None = prepare

    def __call__(self) -> _T:
        if (prepare := self.prepare) is not None:
            self._result, self.prepare = prepare(), None
        return self._result


class RayContext(Context):
    """It holds only what never changes. Each capture poses a `RayScene` of its own."""

    def __init__(self, world: ReadOnlyWorld) -> None:
        super().__init__(world)
        self._geometries: dict[GeomSet, SceneGeometry] = {}
        self._blocked_sensors: set[str] = set()
        self._preparations = weakref.WeakSet[_Preparation[Any]]()
        self._lock = threading.Lock()  # a threaded model's query follows a moved mount on that model's thread
        # What each sensor last asked and was told, since most live keys move no ray.
        self._last_answers: dict[SceneGeometry, dict[str, tuple[object, Hidden]]] = {}

    def geometry(self, geom_set: GeomSet = "visual") -> SceneGeometry:
        """Built on first use."""
        with self._lock:
            if geom_set not in self._geometries:
                self._geometries[geom_set] = SceneGeometry(self.world.blueprint, geom_set)
            return self._geometries[geom_set]

    def prepared(self, sensor: str, ignore_links: Sequence[str], prepare: Callable[[], _T]) -> Callable[[], _T]:
        """Gives what `prepare` returns. That is called once: now or, after a spawn, when the sensor next needs it.

        So many spawns in a row build the scene only once. A new sensor is not put off, since it may be refused.
        """
        self._preparations.add(once := _Preparation(prepare))
        if sensor in self.world.carried_sensors:
            self._ignored(ignore_links)
        else:
            once()
        return once

    def _ignored(self, links: Sequence[str]) -> Mask:
        with errors_about("ignore_links"):
            return self.world.names.body_mask(links)

    def hidden(
        self, sensor: str, geometry: SceneGeometry, sights: Sequence[Sight], ignore_links: Sequence[str], far: float
    ) -> Hidden:
        """What a sensor sees through: the links that it ignores, and the housing of each of its eyes.

        It warns if the sensor's robot still blocks it within `far`.
        """
        with self._lock:
            return self._find_hidden(sensor, geometry, sights, ignore_links, far)

    def _find_hidden(
        self, sensor: str, geometry: SceneGeometry, sights: Sequence[Sight], ignore_links: Sequence[str], far: float
    ) -> Hidden:
        question = tuple(ignore_links), [np.asarray(each).tobytes() for sight in sights for each in sight]
        answers = self._last_answers.setdefault(geometry, {})
        last = answers.get(sensor)
        if last and last[0] == question:
            return last[1]
        is_ignored = self._ignored(ignore_links)
        blueprint, housing = self.world.blueprint, np.empty(0, int)
        for sight in sights:
            housing = np.union1d(housing, find_housing(blueprint, geometry, sight))
        hidden = geometry.hide(np.flatnonzero(is_ignored[blueprint.geoms.body]), housing)
        for sight in sights:
            if sensor not in self._blocked_sensors:
                self._warn_if_blocked(
                    sensor, blocking_body(blueprint, geometry, hidden, sight, self.world.qpos[0], far)
                )
        answers[sensor] = question, hidden
        if last:
            geometry.forget(last[1], (answer for _, answer in answers.values()))
        return hidden

    def _warn_if_blocked(self, sensor: str, body: int | None) -> None:
        if body is not None:
            self._blocked_sensors.add(sensor)
            self.world.warn_once(
                _log,
                f"sensor {sensor!r} sees little but its own robot: the link {self.world.names.links[body]!r} blocks its"
                " rays. Check its mount, or name that link in its ignore_links",
            )

    def close(self) -> None:
        for preparation in self._preparations:
            preparation.prepare = None
        self._geometries.clear()
        self._last_answers.clear()
