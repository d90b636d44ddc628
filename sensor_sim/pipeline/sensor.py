"""One named sensor: the handle in `Simulation.sensors`."""

from collections.abc import Callable, Container, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from sensor_sim import messages
from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array
from sensor_sim.messages.markers import Marker
from sensor_sim.model.names import Envs, env_indices
from sensor_sim.pipeline.delivery import Ledger
from sensor_sim.pipeline.group import Group
from sensor_sim.pipeline.guard import Guard
from sensor_sim.pipeline.outputs import Encoder, Frame, Topic
from sensor_sim.pipeline.reading import History, Reading
from sensor_sim.pipeline.samples import Sample


class Counts(NamedTuple):
    """Samples so far, each as (envs,). The first is the sum of the others."""

    scheduled: torch.Tensor
    delivered: torch.Tensor
    pending: torch.Tensor
    dropped: torch.Tensor
    discarded: torch.Tensor
    """By a reset."""
    skipped: torch.Tensor
    """For want of a reader."""


class Sensor:
    def __init__(self, name: str, reconfigure: Callable[[dict[str, Any]], None], guard: Guard) -> None:
        self.name, self._reconfigure, self._guard = name, reconfigure, guard
        self.wanted = True
        """Set to False while nobody reads a camera or LiDAR, and it is not rendered. No later value changes."""

    def _join(self, group: Group, seed: int) -> None:
        self._group, self._world, self._column = group, group.model.world, group.model.names.index(self.name)
        self._encoder = Encoder(self.name, group.model, self._column)
        self._ledger = Ledger(self.name, group, self._column, seed)
        self._all_envs = np.arange(self._world.n_envs)

    @property
    def options(self) -> Any:
        return self._group.model.options[self._column]

    @property
    def model(self) -> Any:
        """The SensorModel object, which other sensors of the type may share."""
        return self._group.model

    @property
    def rate(self) -> float:
        """[Hz]; 0 if it samples only on demand."""
        period_ns = self._group.kind.schedule.period_ns
        return float(1_000_000_000 / period_ns) if period_ns else 0.0

    @property
    def span_ns(self) -> int:
        return self._group.kind.span_ns

    @property
    def robot(self) -> str:
        """The robot that carries it, or "world"."""
        return self._world.names.robots[self.model.bodies[self._column]]

    @property
    def cost(self) -> float:
        """Wall-clock seconds spent computing its samples: an equal share of its model's."""
        return self._group.cost / len(self.model.names)

    def read(self, envs: Envs = None) -> Reading:
        """The last delivered sample, held."""
        return self._reading(self._ledger.delivered, envs, None)

    def read_truth(self, envs: Envs = None) -> Reading:
        """The last captured sample, with no error, delay or loss."""
        return self._reading(self._ledger.truth, envs, None)

    def read_history(self, envs: Envs = None) -> Reading:
        """The last `history` delivered samples, along a second axis, newest first."""
        if not self.options.history:
            raise ConfigError(f"sensors.{self.name}.history is 0, so none is kept")
        return self._reading(self._ledger.delivered, envs, self.options.history)

    def capture(self, envs: Envs = None, truth: bool = False) -> Reading:
        """A fresh, undelayed sample of the present state, taken in an instant. It changes no scheduled sample."""
        env_indices(envs, self._world.n_envs)  # refused before the capture counts as a sample
        fresh = History(1, self._world.n_envs, self._ledger.truth_sample if truth else self._ledger.sample)
        with self._guard:
            fresh.add(self._ledger.capture_now(), self._world.time_ns)
        return self._reading(fresh, envs, None)

    def _reading(self, history: History, envs: Envs, depth: int | None) -> Reading:
        self._guard.check_process()
        indices: Array = self._all_envs if envs is None else env_indices(envs, self._world.n_envs)
        return Reading(history, self._group.kind.returned, indices, self._world.time_ns, depth)

    def counts(self) -> Counts:
        return Counts(*map(torch.from_numpy, self._ledger.counts()))

    def configure(self, **changes: Any) -> None:
        """Change the mount, error keys, `delay` or the type's `live_keys`, for the captures from now on.

        A section is merged, as in `configure(gyroscope={"noise": 0.01})`. If any key is refused, nothing changes.
        """
        with self._guard:
            self._reconfigure({self.name: changes})

    def markers(self, env: int = 0) -> list[Marker]:
        """The debug markers of the last capture, in the world frame; of a fresh one if the state was set since."""
        env_indices(env, self._world.n_envs)
        held = list(self._ledger.truth)
        if self._group.is_stale or not held:
            if not self.rate or self.model.shows_markers:  # a capture would count as a sample, or need these markers
                return []
            with self._guard:
                capture = self._ledger.capture_now()
        else:
            capture = held[0][0]
        outgoing = self._encoder.outgoing(self._ledger.sample(capture, 0), env)
        return [marker.moved(outgoing.pose) for marker in self.model.markers(outgoing)]

    @property
    def frame_id(self) -> str:
        return self._encoder.frame_id

    @property
    def frames(self) -> list[Frame]:
        """Its static TF frames."""
        return self._encoder.frames(self.options)

    @property
    def topics(self) -> dict[str, Topic]:
        """By output, such as "data", "truth/data" and "timing"."""
        return self._encoder.topics

    def encode(
        self, sample: Sample, outputs: Container[str] | None = None, env: int = 0
    ) -> Iterator[tuple[Topic, bytes]]:
        """One environment's messages as CDR, for all `topics` or some of them. A lost sample has none."""
        if sample._lost is not None and sample._lost[env]:
            return iter(())
        return self._encoder.encode(sample, env, self.topics if outputs is None else outputs)

    def latched(self) -> list[tuple[Topic, bytes]]:
        """The messages that are published once."""
        kept = self.model.latched(self._column)
        return [(self.topics[output], messages.serialize(message)) for output, message in kept.items()]

    def cleared_markers(self) -> list[tuple[Topic, bytes]]:
        """The message that takes its markers off the screen, once the state has been set."""
        if "markers" not in self.topics:
            return []
        return [(self.topics["markers"], self._encoder.encode_markers([], self._world.time_ns))]
