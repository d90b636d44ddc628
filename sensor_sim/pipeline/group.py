"""The sensors that one model object serves."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np
import torch

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute import keyed_random
from sensor_sim.compute.gpu import Gpu
from sensor_sim.compute.scheduling import background_pool
from sensor_sim.compute.spatial import Array
from sensor_sim.compute.workers import Workers
from sensor_sim.messages.markers import Marker
from sensor_sim.pipeline.samples import Capture
from sensor_sim.pipeline.schedule import NS_PER_S, Schedule
from sensor_sim.pipeline.stages import Stages
from sensor_sim.plugin.context import Context, Contexts
from sensor_sim.plugin.layout import Layout
from sensor_sim.plugin.memory import Memory
from sensor_sim.plugin.model import Change, SensorModel, Services
from sensor_sim.plugin.options import SensorOptions
from sensor_sim.plugin.readout import Readout
from sensor_sim.plugin.state import Placement, State
from sensor_sim.plugin.streams import Streams
from sensor_sim.world import World


class Kind(NamedTuple):
    """What sensors must have in common to share a model."""

    model_type: type[SensorModel[Any]]
    schedule: Schedule
    period: float
    span_ns: int
    internal: Layout
    returned: Layout
    sole_sensor: str | None
    """The name of a sensor that samples on demand, which shares its capture times with no other."""

    @classmethod
    def of(
        cls, model_type: type[SensorModel[Any]], name: str, options: SensorOptions, world: World, gpu: Gpu | None
    ) -> "Kind":
        gpu = gpu if model_type.suits_gpu(options) else None
        schedule = Schedule.of(options, model_type.default_rate, world.start_ns, world.step_ns)
        period = float((schedule.period_ns or world.step_ns) / NS_PER_S)
        span_ns = round(model_type.span(options, period) * NS_PER_S) if schedule.period_ns else 0
        try:
            returned = Layout.of(model_type.shape(options), model_type.dtype, gpu)
            internal = Layout.of(model_type.internal_shape(options), model_type.internal_dtype or model_type.dtype, gpu)
        except TypeError as error:
            raise ConfigError(f"{model_type.__name__}.shape: {error}") from error
        return cls(model_type, schedule, period, span_ns, internal, returned, None if schedule.period_ns else name)

    def lookback_ns(self, options: Sequence[SensorOptions]) -> int:
        return round(max(self.model_type.lookback(values, self.period) for values in options) * NS_PER_S)


@dataclasses.dataclass
class Surroundings:
    """What all groups of a simulation share."""

    world: World
    workers: Workers
    contexts: Contexts
    seed: int
    rig: dict[str, SensorOptions]
    episodes: Array
    """How often each environment has been reset."""
    markers: Callable[[int], list[Marker]]


class Group:
    def __init__(self, kind: Kind, options: dict[str, SensorOptions], surroundings: Surroundings) -> None:
        self.kind, self._surroundings, self._world = kind, surroundings, surroundings.world
        world, names, model_type = self._world, list(options), kind.model_type
        self._placement = Placement(
            world,
            surroundings.workers,
            np.array([world.names.body(values.link) for values in options.values()]),
            np.array([values.mount() for values in options.values()]),
            keyed_random.env_keys(surroundings.seed, names, world.n_envs),
            torch.float64 if (model_type.internal_dtype or model_type.dtype) is torch.float64 else torch.float32,
            kind.lookback_ns(list(options.values())),
        )
        self._memory = Memory(world.n_envs, len(names))
        self._context_types: list[type[Context]] = []
        readout = Readout(kind.internal, model_type.error_sections, self._memory, kind.period)
        readout.configure(names, list(options.values()), self._episode())
        services = Services(
            world, surroundings.workers, surroundings.rig, self._context, self._memory, readout, kind.internal
        )
        self.model = model_type(names, list(options.values()), self._placement.bodies, kind.period, services)
        self.model.build()
        self._stages = Stages(self.model, kind.internal, kind.returned, self._memory)
        self._uses_forces = model_type.needs_forces or model_type.needs_wrenches
        if self._uses_forces:
            world.track_forces(model_type.needs_wrenches)
        world.motion.keep(kind.span_ns + self._placement.lookback_ns)
        self._thread = background_pool(1, f"sensor_sim {names[0]}") if model_type.threaded else None
        self._last_job: Future[None] | None = None
        self.has_thread = False
        self.rewind()
        self.is_stale = True
        """Whether there has been no capture since the state was last set."""
        self.cost = 0.0
        """Wall-clock seconds spent in the stages."""
        self._fresh: Capture | None = None
        self.reset(np.arange(world.n_envs))

    def rewind(self) -> None:
        """Before a `reset` of all environments."""
        self.next_index, self.last_capture_ns = 0, self._world.start_ns
        # How often each environment's state was set: two states at one instant must not get the same noise.
        self._changes = np.zeros(self._world.n_envs, np.int64)

    def _context(self, context_type: type[Context]) -> Any:
        if context_type not in self._context_types:
            self._context_types.append(context_type)
        return self._surroundings.contexts.get(context_type)

    def _episode(self) -> Streams:
        return Streams(self._placement.sensor_keys, "reset", self._surroundings.episodes, self._placement.dtype)

    def capture_next(self, time_ns: int, wanted: Sequence[bool]) -> Capture:
        """Start the next scheduled capture. `wanted` is empty, or says for each sensor whether it has a reader."""
        state = State(self._placement, self.next_index, time_ns, self.kind.span_ns, self.kind.period)
        state.wanted = wanted
        capture = self._start(state, self.next_index)
        self.next_index += 1
        self.last_capture_ns, self.is_stale = time_ns, False
        return capture

    def capture_now(self) -> Capture:
        """A capture of the present state, made once. It leaves no trace, unless this is the group's only sampling."""
        world = self._world
        if self._fresh is None or self._fresh.time_ns != world.time_ns:
            self.settle()
            world.preview()
            dt = max(world.time_ns - self.last_capture_ns, world.step_ns) / NS_PER_S
            is_scheduled, remembered = self.kind.schedule.period_ns is not None, self._memory.snapshot()
            keys = keyed_random.derive_all(self._placement.sensor_keys, keyed_random.text_key("state"), self._changes)
            state = State(dataclasses.replace(self._placement, sensor_keys=keys), None, world.time_ns, 0, dt)
            try:
                capture = self._start(state, self.next_index)
                capture.wait()
            finally:
                if is_scheduled:
                    self._memory.restore(remembered)
            if not is_scheduled:
                self.next_index += 1
                self.last_capture_ns, self.is_stale = world.time_ns, False
            self._fresh = capture
        return self._fresh

    def _start(self, state: State, index: int) -> Capture:
        capture = Capture(self.kind.returned, self.model.options, index, state.time_ns, state.span_ns, state.mounts)
        if self._context_types:
            contexts, end_ns = self._surroundings.contexts, state.time_ns + state.span_ns
            state._shared = {
                context_type: contexts.updated(context_type, end_ns) for context_type in self._context_types
            }
        if self.model.shows_markers:
            state.markers = [self._surroundings.markers(env) for env in range(self._world.n_envs)]
        if self._thread is None:
            self._run(state, capture)
        else:
            state._detach(self._uses_forces)
            self.has_thread = True
            capture.job = self._last_job = self._thread.submit(self._run, state, capture)
        return capture

    def _run(self, state: State, capture: Capture) -> None:
        started = time.perf_counter()
        if state.wanted and not any(state.wanted):
            self.model.errors.advance(state)
        else:
            capture.truth, capture.measured = self._stages.run(state)
        self.cost += time.perf_counter() - started

    def settle(self) -> None:
        """Wait for the worker, before touching the model from the stepping thread."""
        job, self._last_job = self._last_job, None
        if job is not None:
            job.result()

    def configure(self, options: list[SensorOptions]) -> None:
        self.settle()
        self.model.errors.configure(self.model.names, options, self._episode())
        self.model.options = options
        self._placement.poses_in_body = np.array([values.mount() for values in options])
        self.model.reconfigure()
        self._stages.plan()
        self._fresh = None

    def reset(self, envs: Array) -> None:
        self.settle()
        self._memory.reset(envs)
        self.model.errors.redraw(self._episode())
        self.model.reset(envs, self._episode())
        self._outdate(envs)

    def invalidate(self, envs: Array, change: Change) -> None:
        if change & self.model.concerns:
            self.settle()
            self.model.invalidate(envs, change)
            self._outdate(envs)

    def _outdate(self, envs: Array) -> None:
        self._changes[envs] += 1
        self._fresh, self.is_stale = None, True

    def snapshot(self) -> dict[str, Any]:
        self.settle()
        progress = [self.next_index, self.last_capture_ns, self.is_stale, self._changes.copy()]
        return {"progress": progress, "memory": self._memory.snapshot(), "fresh": self._fresh}

    def restore(self, saved: dict[str, Any]) -> None:
        """After `configure`, with the saved options."""
        self.next_index, self.last_capture_ns, self.is_stale, self._changes[:] = saved["progress"]
        self._memory.restore(saved["memory"])
        self._stages.plan()  # what a model skips may depend on its memory
        self._fresh = saved["fresh"]

    def close(self) -> None:
        if self._thread is None:
            self.model.close()
        else:
            closing = self._thread.submit(self.model.close)
            self._thread.shutdown()
            closing.result()
