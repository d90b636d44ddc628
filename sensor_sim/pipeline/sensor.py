"""One named sensor: the handle in `Simulation.sensors`."""

from collections.abc import Callable, Container, Iterator
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.arrays import CountTensor, EnvIndices
from sensor_sim.compute.gpu import Gpu
from sensor_sim.compute.tensors import torch
from sensor_sim.messages.markers import Marker
from sensor_sim.model.names import Envs, env_indices
from sensor_sim.pipeline.delivery import Delivery, Sample
from sensor_sim.pipeline.frames import Frame
from sensor_sim.pipeline.group import Group
from sensor_sim.pipeline.guard import Guard
from sensor_sim.pipeline.history import Place
from sensor_sim.pipeline.outputs import Encoder, Output
from sensor_sim.pipeline.reading import Reading
from sensor_sim.pipeline.schedule import NS_PER_S, Schedule
from sensor_sim.plugin.layout import Layout, declared_dtypes
from sensor_sim.plugin.model import SensorModel
from sensor_sim.plugin.options import SensorOptions
from sensor_sim.world import World


class Counts(NamedTuple):
    """Samples so far, each as (envs,). The first is the sum of the others."""

    scheduled: CountTensor
    """All whose capture has begun."""
    delivered: CountTensor
    """Those that have arrived."""
    pending: CountTensor
    """Those that are on their way."""
    dropped: CountTensor
    """Those lost to `drop_probability` or an outage."""
    discarded: CountTensor
    """Those lost to a reset."""
    skipped: CountTensor
    """Those that were not computed, for want of a reader or because the sensor had not been spawned yet."""


class Sensor:
    """One sensor of a simulation."""

    def __init__(
        self,
        name: str,
        model_type: type[SensorModel[Any]],
        options: SensorOptions,
        world: World,
        gpu: Gpu | None,
        guard: Guard,
        reconfigure: Callable[[dict[str, Any], Envs], None],
        owner: object = None,
    ) -> None:
        """This lays the sensor out, which costs nothing. It runs once it has joined a group."""
        self.name: str = name
        """Its name in `Simulation.sensors`."""
        self.model_type, self._world, self._guard, self._reconfigure = model_type, world, guard, reconfigure
        self.owner = owner
        """The spawned robot that it came with, if it did."""
        self.is_deleted = False
        """Whether it has gone with a deleted entity. It can then no longer be read."""
        self.wanted = True
        """Set to False while nobody reads a camera or LiDAR, and it is not rendered. No later value changes."""
        self.schedule = Schedule.of(model_type, options, world.start_ns, world.step_ns)
        gpu, lengths = gpu if model_type.suits_gpu(options) else None, model_type.length_fields
        try:
            dtype, internal_dtype = declared_dtypes(model_type)
            self.layout = Layout.of(model_type.shape(options), dtype, gpu).with_lengths(lengths)
            internal = Layout.of(model_type.internal_shape(options), internal_dtype, gpu)
            self.internal_layout = internal.with_lengths(lengths, may_lack_fields=True)
        except TypeError as error:
            raise ConfigError(f"{model_type.__name__}.shape: {error}") from error
        self._all_envs = np.arange(world.n_envs)

    @property
    def likeness(self) -> tuple[Any, ...]:
        """Equal for sensors that can share a model. One that samples on demand shares its times with no other."""
        sole_name = self.name if self.schedule.is_on_demand else None
        return self.model_type, self.schedule, self.internal_layout, self.layout, sole_name, self.owner

    def lookback_ns(self, options: SensorOptions) -> int:
        return round(self.model_type.lookback(options, self.schedule.period) * NS_PER_S)

    def join(self, group: Group, seed: int) -> None:
        self.group, self._column = group, group.model.names.index(self.name)
        self.encoder = Encoder(self.name, group, self._world)
        self.delivery = Delivery(self.name, group, self._world, seed)

    def become(self, other: "Sensor") -> None:
        """A program's handle stays good in another world: it goes on as the sensor of its name there."""
        vars(self).update(vars(other), wanted=self.wanted)

    def _check_present(self) -> None:
        if self.is_deleted:
            raise ConfigError(f"the sensor {self.name!r} has been deleted")

    @property
    def options(self) -> Any:
        """Its settings, as they are now."""
        return self.delivery.options

    def options_in(self, env: int) -> Any:
        """Its settings in one environment: `options`, with what was drawn or configured for that one."""
        env_indices(env, self._world.n_envs)
        return self.group.model_in(env).options[self._column]

    @property
    def model(self) -> Any:
        """The SensorModel object, which other sensors of the type may share."""
        return self.group.model

    @property
    def rate(self) -> float:
        """[Hz]; 0 if it samples only on demand."""
        return 0.0 if self.schedule.is_on_demand else float(NS_PER_S / self.schedule.period_ns)

    @property
    def span_ns(self) -> int:
        """How long a capture lasts."""
        return self.schedule.span_ns

    @property
    def robot(self) -> str:
        """The robot that carries it, or "world"."""
        return self._world.names.robots[self._world.names.body(self.options.link)]

    @property
    def cost(self) -> float:
        """Wall-clock seconds spent computing its samples: an equal share of its model's."""
        return self.group.cost / len(self.model.names)

    def read(self, envs: Envs = None) -> Reading:
        """The last delivered sample, held."""
        return self._reading(self.delivery.delivered.places, envs, None)

    def read_truth(self, envs: Envs = None) -> Reading:
        """The last captured sample, with no error, delay or loss."""
        return self._reading(self.delivery.truth.places, envs, None)

    def read_history(self, envs: Envs = None, truth: bool = False) -> Reading:
        """The last `history` delivered samples, along a second axis, newest first.

        With `truth`, the last `history` captured ones, with no error, delay or loss.
        """
        if not self.options.history:
            raise ConfigError(f"sensors.{self.name}.history is 0, so none is kept")
        history = self.delivery.truth if truth else self.delivery.delivered
        return self._reading(history.places, envs, self.options.history)

    def capture(self, envs: Envs = None, truth: bool = False) -> Reading:
        """A fresh, undelayed sample of the present state, taken in an instant. It changes no scheduled sample."""

        def places(_envs: EnvIndices, _depth: int) -> list[Place]:
            with self._guard:
                return [(self.delivery.sample(self.delivery.capture_now(), self._world.time_ns, truth), slice(None), 0)]

        return self._reading(places, envs, None)

    def _reading(self, places: Callable[[EnvIndices, int], list[Place]], envs: Envs, depth: int | None) -> Reading:
        self._guard.check_process()
        self._check_present()
        indices = self._all_envs if envs is None else env_indices(envs, self._world.n_envs)
        return Reading(places(indices, depth or 1), self.layout, indices, self._world.time_ns, depth)

    def counts(self) -> Counts:
        """What has become of its samples so far."""
        return Counts(**{fate: torch.from_numpy(counts) for fate, counts in self.delivery.counts().items()})

    def configure(self, *, envs: Envs = None, **changes: Any) -> None:
        """Change the mount, error keys, delay, loss, clock or the type's `live_keys`, for the captures from now on.

        A section is merged, as in `configure(gyroscope={"noise": 0.01})`. If any key is refused, nothing changes.
        With `envs` only those environments change. Delay, loss and clock are the same in all.
        """
        self._check_present()
        with self._guard:
            self._reconfigure({self.name: changes}, envs)

    def markers(self, env: int = 0) -> list[Marker]:
        """The debug markers of the last capture, in the world frame; of a fresh one if the state was set since."""
        self._check_present()
        env_indices(env, self._world.n_envs)
        capture = self.delivery.truth.newest_capture()
        if self.group.is_stale or capture is None:
            if not self.rate or self.model.shows_markers:  # a capture would count as a sample, or need these markers
                return []
            with self._guard:
                capture = self.delivery.capture_now()
        outgoing = self.encoder.outgoing(self.delivery.sample(capture, 0), env)
        return [marker.moved(outgoing.pose) for marker in self.group.model_in(env).markers(outgoing)]

    @property
    def frame_id(self) -> str:
        """The TF frame of its mount."""
        return self.encoder.frames.named(self.options).frame_id

    @property
    def frames(self) -> list[Frame]:
        """Its static TF frames."""
        return list(self.encoder.frames.named(self.options).frames)

    def frames_in(self, env: int) -> list[Frame]:
        """Its static TF frames in one environment."""
        return list(self.encoder.frames.named(self.options_in(env)).frames)

    @property
    def topics(self) -> dict[str, Output]:
        """The name and type of each of its topics, by output, such as "data", "truth/data" and "timing"."""
        return self.encoder.outputs

    def encode(
        self, sample: Sample, outputs: Container[str] | None = None, env: int = 0
    ) -> Iterator[tuple[Output, bytes]]:
        """One environment's messages as CDR, for all `topics` or some of them. A lost sample has none."""
        return self.encoder.encode(sample, env, self.topics if outputs is None else outputs)
