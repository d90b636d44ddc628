"""The geometry that all cameras and LiDARs of a simulation share."""

import logging
from collections.abc import Sequence

import numpy as np

from sensor_sim.base.errors import ConfigError
from sensor_sim.geometry.rays.blockage import blocking_body
from sensor_sim.geometry.rays.housing import Sight, find_housing
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.selection import GeomSet, Hidden
from sensor_sim.plugin.context import Context
from sensor_sim.world import World

_log = logging.getLogger(__name__)


class RayContext(Context):
    """It holds only what never changes. Each job poses a `RayScene` of its own."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._geometries: dict[GeomSet, SceneGeometry] = {}
        self._blocked_sensors: set[str] = set()
        # What each sensor last asked and was told, since most live keys move no ray.
        self._last_answers: dict[SceneGeometry, dict[str, tuple[object, Hidden]]] = {}

    def geometry(self, geom_set: GeomSet = "visual") -> SceneGeometry:
        """Built on first use; call it from the stepping thread."""
        if geom_set not in self._geometries:
            self._geometries[geom_set] = SceneGeometry(self.world.blueprint, geom_set)
        return self._geometries[geom_set]

    def hidden(
        self, sensor: str, geometry: SceneGeometry, sights: Sequence[Sight], ignore_links: Sequence[str], far: float
    ) -> Hidden:
        """What a sensor sees through: the links that it ignores, and the housing of each of its eyes.

        It warns if the sensor's robot still blocks it within `far`.
        """
        question = tuple(ignore_links), [np.asarray(each).tobytes() for sight in sights for each in sight]
        answers = self._last_answers.setdefault(geometry, {})
        last = answers.get(sensor)
        if last and last[0] == question:
            return last[1]
        try:
            is_ignored = self.world.names.body_mask(ignore_links)
        except ConfigError as error:
            raise ConfigError(f"ignore_links: {error}") from None
        model, housing = self.world.blueprint, np.empty(0, int)
        for sight in sights:
            housing = np.union1d(housing, find_housing(model, geometry, sight))
        hidden = geometry.hide(np.flatnonzero(is_ignored[model.geoms.body]), housing)
        for sight in sights:
            if sensor not in self._blocked_sensors:
                self._warn_if_blocked(sensor, blocking_body(model, geometry, hidden, sight, self.world.qpos[0], far))
        answers[sensor] = question, hidden
        if last:
            geometry.forget(last[1], (answer for _, answer in answers.values()))
        return hidden

    def _warn_if_blocked(self, sensor: str, body: int | None) -> None:
        if body is not None:
            self._blocked_sensors.add(sensor)
            _log.warning(
                "sensor %r sees little but its own robot: the link %r blocks its rays. "
                "Check its mount, or name that link in its ignore_links",
                sensor,
                self.world.names.links[body],
            )

    def close(self) -> None:
        self._geometries.clear()
        self._last_answers.clear()
