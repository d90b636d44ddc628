"""The sensors that one model object serves, and running that model's hooks for a capture."""

import dataclasses
import functools
import operator
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sensor_sim.base.errors import SimulationError
from sensor_sim.compute import keyed_random
from sensor_sim.compute.arrays import BodyStates, EnvIndices, Seeds
from sensor_sim.compute.scheduling import background_pool
from sensor_sim.compute.spatial import Array
from sensor_sim.compute.workers import Workers
from sensor_sim.messages.markers import Marker
from sensor_sim.model.correspondence import Correspondence
from sensor_sim.pipeline import hook_checks
from sensor_sim.pipeline.contexts import Contexts
from sensor_sim.pipeline.schedule import NS_PER_S
from sensor_sim.plugin.branch import Branch
from sensor_sim.plugin.context import Context
from sensor_sim.plugin.layout import Fields, Layout, float_dtype
from sensor_sim.plugin.memory import Memory
from sensor_sim.plugin.model import Change, SensorModel
from sensor_sim.plugin.options import SensorOptions
from sensor_sim.plugin.readout import Readout
from sensor_sim.plugin.registry import is_skipped, overrides
from sensor_sim.plugin.stacked_state import StackedState
from sensor_sim.plugin.state import Random, State, Vantage
from sensor_sim.world import World

if TYPE_CHECKING:
    from sensor_sim.pipeline.sensor import Sensor
    from sensor_sim.pipeline.variety.parts import Parts

_Buffer = tuple[str, tuple[int, ...], Any]
"""The name of an array that a hook fills, its shape after the first axis, and its dtype."""
_SMALL_BYTES, _SPARES = 1000, 32


class EnvOptions(list[SensorOptions]):
    """The options that a group's environments share, where each also has its own."""

    def __init__(self, shared: Sequence[SensorOptions], by_env: Sequence[list[SensorOptions]]) -> None:
        super().__init__(shared)
        self.by_env = by_env


class Capture:
    """A group's (envs, sensors, ...) results. Nothing in it changes once its job is done."""

    __slots__ = ("extras", "index", "job", "layout", "measured", "mounts", "options", "span_ns", "time_ns", "truth")
    truth: Fields
    measured: Fields
    stack: "Capture | None" = None
    """If it was taken with others: what holds them all, and has this one's environments from `first_row` on."""
    first_row = 0

    def __init__(
        self, layout: Layout, options: list[SensorOptions], index: int, time_ns: int, span_ns: int, mounts: BodyStates
    ) -> None:
        self.layout, self.options, self.mounts = layout, options, mounts
        self.index, self.time_ns, self.span_ns = index, time_ns, span_ns
        self.job: Future[None] | None = None
        self.extras: Mapping[str, Array] = State.extras

    def wait(self) -> None:
        """Wait for the group's thread, whose exception is raised here."""
        if self.job is not None:
            self.job.result()
            self.job = None

    def fields(self, is_truth: bool) -> Fields:
        if self.job is not None:
            self.wait()
        return self.truth if is_truth else self.measured

    def options_in(self, env: int) -> list[SensorOptions]:
        return self.options.by_env[env] if isinstance(self.options, EnvOptions) else self.options

    def of_sensors(self, columns: list[int]) -> "Capture":
        """The same capture, for a group that has only these of the sensors."""
        if columns == list(range(len(self.options))):
            return self
        self.wait()
        options = [self.options[column] for column in columns]
        if isinstance(self.options, EnvOptions):
            options = EnvOptions(options, [[own[column] for column in columns] for own in self.options.by_env])
        part = Capture(self.layout, options, self.index, self.time_ns, self.span_ns, self.mounts[:, columns])
        part.extras = {name: values[:, columns] for name, values in self.extras.items()}
        if hasattr(self, "truth"):  # A skipped one has no values.
            part.truth = part.measured = {name: values[:, columns] for name, values in self.truth.items()}
            if self.measured is not self.truth:
                part.measured = {name: values[:, columns] for name, values in self.measured.items()}
        return part


class StackedCapture(Capture):
    """One of several captures that were taken together. Its arrays are cut out of theirs when first asked for."""

    __slots__ = ("first_row", "n_envs", "stack")
    stack: Capture

    def __init__(self, stack: Capture, first_row: int, n_envs: int, index: int, time_ns: int) -> None:
        self.stack, self.first_row, self.n_envs, self.index, self.time_ns = stack, first_row, n_envs, index, time_ns
        self.layout, self.options, self.span_ns, self.job = stack.layout, stack.options, 0, None

    def __getattr__(self, name: str) -> Any:
        if name not in ("mounts", "extras", "truth", "measured"):
            raise AttributeError(name)
        stack, rows = self.stack, slice(self.first_row, self.first_row + self.n_envs)
        if name == "mounts":
            value: Any = stack.mounts[rows]
        elif name == "truth" and stack.truth is stack.measured:
            value = self.measured
        else:
            value = {field: array[rows] for field, array in getattr(stack, name).items()}
        setattr(self, name, value)
        return value


class Ingredients(NamedTuple):
    """What a group is made from. The members are alike in type, schedule and layout."""

    members: Sequence["Sensor"]
    options_by_sensor: Mapping[str, SensorOptions]
    world: World
    workers: Workers
    contexts: Contexts
    seed: int
    episodes: Array
    """How often each environment has been reset."""
    markers: Callable[[int], list[Marker]]


class Share(NamedTuple):
    """What the group of one environment has of the whole group."""

    rows: slice
    seeds: Seeds
    memory: Memory
    thread: ThreadPoolExecutor | None


class Group:
    def __init__(self, ingredients: Ingredients, share: Share | None = None) -> None:
        members, options_by_sensor, world, workers, contexts, seed, episodes, markers = ingredients
        first, names = members[0], [member.name for member in members]
        options, model_type = [options_by_sensor[name] for name in names], first.model_type
        self.schedule, self.layout, self._internal = first.schedule, first.layout, first.internal_layout
        self._world, self._workers, self._contexts = world, workers, contexts
        self._episodes, self._markers = episodes, markers
        self._bodies = np.array([world.names.body(values.link) for values in options])
        self._seeds = share.seeds if share else keyed_random.env_seeds(seed, names, world.n_envs)
        self._rows = share.rows if share else slice(None)
        self._dtype = float_dtype(model_type)
        self._lookback_ns = max(map(first.lookback_ns, options))
        self._view = Vantage(world, workers, self._bodies, _mounts(options), self._dtype, self._lookback_ns)
        self.context_types: list[type[Context]] = []
        self.reach_ns = self.schedule.span_ns + self._lookback_ns
        self.parts: Parts | None = None
        """While its environments differ: a group for each, which take the captures in its place."""
        self.damages: Sequence[Callable[[Fields, slice], None]] = ()
        """What faults do to the measured values after `readout`. They take effect with a `restore`."""
        self.faulty_keys: Mapping[str, frozenset[str]] = {}
        """By sensor: the keys that faults have set, which replace an environment's own values."""

        self._memory, period = share.memory if share else Memory(world.n_envs, len(names)), self.schedule.period
        self._errors = Readout(self._internal, model_type.error_sections, self._memory, period)
        self._errors.configure(names, options, self._episode())
        self.model: SensorModel[Any] = model_type(
            names, options, self._bodies, period, world, workers, self._errors, self._memory,
            functools.partial(_context, contexts, self.context_types), options_by_sensor,
        )  # fmt: skip
        self.model.build()
        self._prepare_stages()

        self._uses_forces = model_type.needs_forces or model_type.needs_wrenches
        if self._uses_forces:
            world.track_forces(model_type.needs_wrenches)
        world.motion.keep(self.reach_ns, world.steps)
        self._thread = share.thread if share else None
        if model_type.threaded and not share:
            self._thread = background_pool(1, f"sensor_sim {names[0]}")
        self._last_job: Future[None] | None = None
        self.has_used_thread = False
        self.is_stale = True
        """Whether there has been no capture since the state was last set."""
        self.cost = 0.0
        """Wall-clock seconds spent in the hooks."""
        self._fresh: Capture | None = None
        self.stand_in: Callable[..., Capture] | None = None
        """What takes the place of `capture_next` while a capture is under way that began in an earlier world."""
        self.rewind()
        self.reset(np.arange(world.n_envs))

    def share(self, env: int) -> Share:
        """Its `memory` is that of all environments."""
        return Share(slice(env, env + 1), self._seeds[env : env + 1], self._memory, self._thread)

    def split(self, parts: "Parts | None", envs: EnvIndices | None = None) -> None:
        """Run as these parts, which take up what has changed in `envs`; or, with None, as a whole."""
        self.settle()
        former, self.parts = self.parts, parts
        if parts is not None:
            parts.follow(envs if parts is former else None)
        elif former is not None:
            former.close()
            self._choose_stages()
        self._fresh = None

    def model_in(self, env: int) -> SensorModel[Any]:
        return self.model if self.parts is None else self.parts.groups[env].model

    def _episode(self) -> Random:
        return Random(self._seeds, "reset", self._episodes, self._dtype)

    def _prepare_stages(self) -> None:
        model, internal, returned = self.model, self._internal, self.layout
        leading = (len(self._bodies),)
        passes_through = set(internal.fields) if internal.container and returned.container else set()
        self._buffers = [(name, leading + shape, dtype) for name, shape, dtype in internal.fields]
        projected = (field for field in returned.fields if field not in passes_through)
        self._projected_buffers = [(name, leading + shape, dtype) for name, shape, dtype in projected]
        self._for_hook, self._for_projection = (
            (_as_namespace if layout.container else operator.itemgetter("data")) if model.uses_numpy else layout.tensors
            for layout in (internal, returned)
        )
        self._gpu = internal.gpu
        self._empty = self._gpu.empty if self._gpu else np.empty
        self._is_checking = self._gpu is None
        size = self._world.n_envs * len(self._bodies) * internal.nbytes
        is_small = size <= _SMALL_BYTES and model.uses_numpy and not (self._gpu or model.checks_every_capture)
        self._rows_of_spares = self._world.n_envs if is_small else None
        self._choose_stages()

    def _choose_stages(self) -> None:
        """Work out which stages do anything with the model's present options and memory."""
        model = self.model
        self._one_pass, self._disturbs, self._responds, self._reads_out, self._projects = (
            overrides(type(model), SensorModel, stage) and not is_skipped(model, stage)
            for stage in ("measure_both", "disturb", "respond", "readout", "project")
        )
        self._reads_out |= not self._errors.is_idle or bool(self.damages)
        has_more = self._disturbs or self._responds or self._reads_out or self._projects
        self._only_measures = not (has_more or self._gpu or self.layout.lengths)
        length = model.timeline_length if self._responds else 0
        self._truth, self._measured = (Branch(side, self._internal, self._memory, length) for side in (True, False))
        self._shows_markers, self._spares = model.shows_markers, list[tuple[Fields, Any]]()
        is_plain = not (length or self._gpu or self.context_types or self.schedule.span_ns or model.shows_markers)
        self._can_stack = model.stacks_captures and is_plain and not (model.threaded or model.skippable)
        if self.parts is not None:
            self.parts.follow()

    @property
    def stacks(self) -> bool:
        """Whether its captures and deliveries can wait for the end of a stretch."""
        return self._can_stack and self.parts is None

    def capture_stack(self, times_ns: list[int]) -> list[Capture]:
        """Take the next scheduled captures, of the last stretch, in one pass of the stages."""
        world, captures = self._world, list[Capture]()
        while times_ns and (len(times_ns) == 1 or times_ns[0] - self._lookback_ns < world.last_jump_ns):
            captures.append(self.capture_next(times_ns[0], ()))  # Each looks back at a jump in a way of its own.
            times_ns = times_ns[1:]
        if not times_ns:
            return captures
        first, n_envs = self.next_index, world.n_envs
        state = StackedState(self._view, self._seeds, first, times_ns, self.schedule.period)
        self._run(state, stack := Capture(self.layout, self.model.options, first, times_ns[0], 0, state.mounts))
        self.next_index += len(times_ns)
        self._last_capture_ns, self.is_stale = times_ns[-1], False
        return captures + [
            StackedCapture(stack, place * n_envs, n_envs, first + place, time_ns)
            for place, time_ns in enumerate(times_ns)
        ]

    def capture_next(self, time_ns: int, wanted: Sequence[bool]) -> Capture:
        """Start the next scheduled capture. `wanted` is empty, or says for each sensor whether it has a reader."""
        if self.stand_in is not None:
            return self.stand_in(self, time_ns, wanted)
        schedule = self.schedule
        capture = self._start(self._seeds, self.next_index, time_ns, schedule.span_ns, schedule.period, wanted)
        self.next_index += 1
        self._last_capture_ns, self.is_stale = time_ns, False
        return capture

    def capture_now(self) -> Capture:
        """A capture of the present state, made once. It leaves no trace, unless this is the group's only sampling."""
        world = self._world
        if self._fresh is None or self._fresh.time_ns != world.time_ns:
            self.settle()
            world.preview()
            dt = max(world.time_ns - self._last_capture_ns, world.step_ns) / NS_PER_S
            remembered = self._memory.snapshot()
            seeds = keyed_random.derive_all(self._seeds, keyed_random.text_seed("state"), self._changes)
            try:
                capture = self._start(seeds, None, world.time_ns, 0, dt, ())
                capture.wait()
            finally:
                if not self.schedule.is_on_demand:
                    self._memory.restore(remembered)
            if self.schedule.is_on_demand:
                self.next_index += 1
                self._last_capture_ns, self.is_stale = world.time_ns, False
            self._fresh = capture
        return self._fresh

    def _start(
        self, seeds: Seeds, index: int | None, time_ns: int, span_ns: int, dt: float, wanted: Sequence[bool]
    ) -> Capture:
        if self.parts is not None:
            capture, join = self.parts.start(seeds, index, time_ns, span_ns, dt, wanted)
            if self._thread is None:
                join()
            else:
                self.has_used_thread = True
                capture.job = self._last_job = self._thread.submit(join)
            return capture
        state = State(self._view, seeds, index, time_ns, span_ns, dt)
        if wanted:
            state.wanted = wanted
        capture = Capture(self.layout, self.model.options, self.next_index, time_ns, span_ns, state.mounts)
        if self.context_types:
            state.contexts = {each: self._contexts.updated(each, time_ns + span_ns) for each in self.context_types}
        if self._shows_markers:
            state.markers = [self._markers(env) for env in range(self._world.n_envs)]
        if self._thread is None:
            self._run(state, capture)
        else:
            state.detach(self._uses_forces)
            self.has_used_thread = True
            capture.job = self._last_job = self._thread.submit(self._run, state, capture)
        return capture

    def _run(self, state: State, capture: Capture) -> None:
        started = time.perf_counter()
        if state.wanted and not any(state.wanted):
            self._errors.advance(state)
        else:
            capture.truth, capture.measured = self._run_stages(state)
            capture.extras = state.extras
        self.cost += time.perf_counter() - started

    def _run_stages(self, state: State) -> tuple[Fields, Fields]:
        """The truth and the measured value, in new arrays; the very same ones if the two cannot differ."""
        if self._spares and len(state.mounts) == self._rows_of_spares:
            truth, out = self._spares.pop()
        else:
            truth, out = self._new_output(state)
        measured = truth
        if self._one_pass:
            measured = self._allocate(self._buffers, state)
            self._call("measure_both", state, out, self._for_hook(measured))
            self._check_written("measure_both", state, self._internal, truth, measured)
        else:
            self._call("measure", state, out)
            if self._is_checking or self._internal.lengths:
                self._check_written("measure", state, self._internal, truth)
            elif self._only_measures:
                return truth, truth
            if self._disturbs or self._responds or self._reads_out:
                measured = {name: array.clone() if self._gpu else array.copy() for name, array in truth.items()}
        if self._disturbs:
            self._call("disturb", state, self._for_hook(measured))
        if self._responds:
            for value, branch in ((truth, self._truth), (measured, self._measured)):
                branch.note_input(value)
                self._call("respond", state, self._for_hook(value), branch)
                branch.note_output(value)
        if self._reads_out:
            self._call("readout", state, self._for_hook(measured))
            if self.damages:
                for damage in self.damages:
                    damage(measured, self._rows)
        if self._projects:
            is_one = measured is truth and not self._memory
            truth = self._project(state, truth, self._measured if is_one else self._truth)
            measured = truth if is_one else self._project(state, measured, self._measured)
        if self.layout.lengths:  # errors have reached the rows that are not in use
            self._check_written("readout", state, self.layout, truth, measured)
        if self._gpu is None:
            self._is_checking = self.model.checks_every_capture
        else:
            self._gpu.finish()
        return truth, measured

    def _project(self, state: State, value: Fields, branch: Branch) -> Fields:
        written = self._allocate(self._projected_buffers, state)
        out = {name: written[name] if name in written else value[name] for name, _, _ in self.layout.fields}
        self._call("project", state, self._for_hook(value), self._for_projection(out), branch)
        self._check_written("project", state, self.layout, out if self.layout.lengths else written)
        return out

    def _new_output(self, state: State) -> tuple[Fields, Any]:
        """Arrays for `measure`, and how it is handed them. Small ones are cheaper by the dozen, so spares are made."""
        if len(state.mounts) == self._rows_of_spares and not self._is_checking:
            blocks = [np.empty((_SPARES, len(state.mounts), *shape), dtype) for _, shape, dtype in self._buffers]
            names = [name for name, _, _ in self._buffers]
            sets = [dict(zip(names, views, strict=True)) for views in zip(*blocks, strict=True)]
            self._spares = list(zip(sets, map(self._for_hook, sets), strict=True))
            return self._spares.pop()
        arrays = self._allocate(self._buffers, state)
        return arrays, self._for_hook(arrays)

    def _allocate(self, buffers: list[_Buffer], state: State) -> Fields:
        empty, rows = self._empty, state.mounts.shape[:1]
        arrays: Fields = {}
        for name, shape, dtype in buffers:  # A comprehension is a further call in Python 3.11.
            arrays[name] = empty(rows + shape, dtype)
        if self._is_checking:
            hook_checks.mark_unwritten(arrays)
        return arrays

    def _call(self, hook: str, state: State, *values: Any) -> None:
        outlines = [hook_checks.outline(value) for value in values] if self._is_checking else ()
        try:
            result = getattr(self.model, hook)(state, *values)
        except Exception as error:
            raise self._fault(hook, f"raised {type(error).__name__}: {error}") from error
        if (result is not None or outlines) and (fault := hook_checks.misuse(values, outlines, result)):
            raise self._fault(hook, fault)

    def _check_written(self, hook: str, state: State, layout: Layout, *outputs: Fields) -> None:
        """Rows beyond the length of a varying field need not be written, and are cleared."""
        for arrays in outputs:
            fault = layout.clear_unused_rows(arrays, state.wanted) if layout.lengths else None
            if fault := fault or (self._is_checking and hook_checks.unwritten_output(arrays, state.wanted)) or None:
                raise self._fault(hook, fault)

    def _fault(self, hook: str, what: str) -> SimulationError:
        model = self.model
        shapes = ", ".join(f"{name} {(model.n_envs, *shape)}" for name, shape, _ in self._buffers)
        return SimulationError(f"{type(model).__name__}.{hook} {what} (sensors: {', '.join(model.names)}; {shapes})")

    def settle(self) -> None:
        """Wait for the group's thread, before touching the model from the stepping thread."""
        job, self._last_job = self._last_job, None
        if job is not None:
            job.result()

    def configure(self, options: list[SensorOptions]) -> None:
        self.settle()
        self._errors.configure(self.model.names, options, self._episode())
        self.model.options = options
        self._view = dataclasses.replace(self._view, mounts_in_links=_mounts(options))
        self.model.reconfigure()
        self._choose_stages()
        self._fresh = None

    def rewind(self) -> None:
        """Go back to the start of the schedule. A `reset` of all environments must follow."""
        self.next_index, self._last_capture_ns = 0, self._world.start_ns
        # How often each environment's state was set: two states at one instant must not get the same noise.
        self._changes = np.zeros(self._world.n_envs, np.int64)

    def reset(self, envs: EnvIndices) -> None:
        self.settle()
        self._memory.reset(envs)
        self._errors.redraw(self._episode())
        self.model.reset(envs, self._episode())
        if self.parts is not None:
            self.parts.reset(envs)
        self._outdate(envs)

    def invalidate(self, envs: EnvIndices, change: Change) -> None:
        if change & self.model.concerns:
            self.settle()
            (self.parts or self.model).invalidate(envs, change)
            self._outdate(envs)

    def _outdate(self, envs: EnvIndices) -> None:
        self._changes[envs] += 1
        self._fresh, self.is_stale = None, True

    def snapshot(self) -> dict[str, Any]:
        self.settle()
        return {
            "sensors": self.model.names,
            "next_index": self.next_index,
            "last_capture_ns": self._last_capture_ns,
            "is_stale": self.is_stale,
            "state_changes": self._changes.copy(),
            "memory": self._memory.snapshot(),
            "fresh_capture": self._fresh,
        }

    def restore(self, saved: dict[str, Any] | None) -> None:
        """The saved options must be in force, and the model reset. With None, it starts with the next capture due."""
        if saved is None:
            self.next_index, self._last_capture_ns = self.schedule.count_until(self._world.time_ns), self._world.time_ns
            return
        self.next_index, self._last_capture_ns = saved["next_index"], saved["last_capture_ns"]
        self.is_stale, self._changes[:], self._fresh = saved["is_stale"], saved["state_changes"], saved["fresh_capture"]
        self._memory.restore(saved["memory"])
        self._choose_stages()

    def take_over(self, other: "Group", match: Correspondence) -> list[int]:
        """Go on where a group in another world has got to. Returns the column that each sensor had there.

        A sensor that the other lacks is one that a reset brings back. It gets the first column, until that reset.
        """
        saved, names = other.snapshot(), other.model.names
        columns = [names.index(name) if name in names else 0 for name in self.model.names]
        self.next_index, self._last_capture_ns = saved["next_index"], saved["last_capture_ns"]
        self.is_stale, self._changes[:], self._fresh = saved["is_stale"], saved["state_changes"], None
        self._memory.take_over(saved["memory"], columns, match)
        self._choose_stages()
        self.cost = other.cost * len(columns) / len(names)
        return columns

    def close(self) -> None:
        if self.parts is not None:
            self.parts.close()
        if self._thread is None:
            self.model.close()
        else:
            closing = self._thread.submit(self.model.close)
            self._thread.shutdown()
            closing.result()


def _context(contexts: Contexts, in_use: list[type[Context]], context_type: type[Context]) -> Any:
    """Not a method, which would tie a group and its model in a cycle."""
    if context_type not in in_use:
        in_use.append(context_type)
    return contexts.get(context_type)


def _mounts(options: Sequence[SensorOptions]) -> Array:
    return np.array([values.mount() for values in options])


def _as_namespace(arrays: Fields) -> SimpleNamespace:
    return SimpleNamespace(**arrays)
