"""The world as several captures of one stretch see it, for a model that `stacks_captures`."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from sensor_sim.compute.arrays import BodyStates, BodyStatesInTime, Coordinates
from sensor_sim.compute.spatial import Array
from sensor_sim.physics.forces import StepForces
from sensor_sim.plugin.state import Random, State, Vantage


class StackedState(State):
    """The first axis has the environments of one capture after those of the capture before.

    The captures are scheduled ones in a row, with no span, and no state was set within their lookback.
    """

    def __init__(self, view: Vantage, seeds: Array, first_index: int, times_ns: list[int], dt: float) -> None:
        self._times_ns = np.array(times_ns)
        self._later_ns = self._times_ns - times_ns[0]
        super().__init__(view, seeds, first_index, times_ns[0], 0, dt)

    def _find_forces(self) -> StepForces | None:
        forces = self._view.world.forces
        return forces.of_steps(self._view.world.row_of(self._times_ns)) if forces else None

    @property
    def bodies(self) -> BodyStates:
        if self._bodies is None:
            self._bodies = np.concatenate(self._motion.bodies_at(self._times_ns).swapaxes(0, 1))
        return self._bodies

    def bodies_at(self, offsets_ns: ArrayLike) -> BodyStatesInTime:
        offsets = self._times_at(offsets_ns) - self.time_ns
        return np.concatenate([self._motion.bodies_at(time_ns + offsets) for time_ns in self._times_ns])

    def mounts_at(self, offset_ns: int) -> BodyStates:
        time_ns, view = int(self._times_at(offset_ns)), self._view
        return self._motion.mounts_at(time_ns, view.links, view.mounts_in_links, self._later_ns)

    @cached_property
    def joints(self) -> tuple[Coordinates, Coordinates]:
        qpos, qvel = zip(*map(self._motion.joints_at, self._times_ns.tolist()), strict=True)
        return np.concatenate(qpos), np.concatenate(qvel)

    def flex_vertices_at(self, offset_ns: int = 0) -> Array:
        return np.concatenate([self._motion.flex_vertices_at(each + offset_ns) for each in self._times_ns.tolist()])

    @property
    def contact_age(self) -> Array:
        return self._contact_age(self._times_ns[:, None]).ravel()

    @cached_property
    def random(self) -> Random:
        (occasion, first), count = self._occasion(), len(self._times_ns)
        counters = np.arange(first, first + count).repeat(len(self._seeds))
        return Random(np.tile(self._seeds, (count, 1)), occasion, counters, self._view.dtype)
