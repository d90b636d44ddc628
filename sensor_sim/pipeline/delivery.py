"""Samples on their way: when each arrives, what became of it, and which are still held.

    available_k = max(capture_k + span + delay + jitter_k, available_(k-1))
    stamp_k     = capture_k + clock_offset + clock_drift * (capture_k - start)

With `rate: 20`, `capture_offset: 0.01` and `delay: 0.02`:

    k           0      1      2
    capture     0.01   0.06   0.11 s
    available   0.03   0.08   0.13 s    so a read at 0.07 s gives the sample of 0.01 s
"""

import collections
import copy
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute import keyed_random
from sensor_sim.compute.arrays import EnvIndices, EnvMask, PoseTensor, ValidTensor
from sensor_sim.compute.spatial import POSE_SIZE, Array
from sensor_sim.compute.tensors import torch
from sensor_sim.pipeline.group import Capture, Group
from sensor_sim.pipeline.schedule import NEVER_NS, to_ns
from sensor_sim.world import World

_FATES = ("delivered", "dropped", "discarded", "skipped")


class Sample:
    """One sensor's sample in every environment. Its tensors are the caller's own copies.

    The same object waits in the queue, is returned by `step`, and is then held for `read`.
    """

    # These are the pipeline's own. Each mask of environments is None while it would name none.
    dropped: EnvMask | None = None
    discarded: EnvMask | None = None
    lost: EnvMask | None = None
    is_skipped = is_duplicate = False
    _data: Any = None

    def __init__(
        self, sensor: str, capture: Capture, column: int, stamp_ns: int, available_ns: int, is_truth: bool = False
    ) -> None:
        self.sensor: str = sensor
        """The sensor's name."""
        self.stamp_ns: int = stamp_ns
        """The stamp on its messages: the capture time, unless the sensor's clock is faulty or it stamps the end."""
        self.available_ns: int = available_ns
        """When it is delivered."""
        self.is_truth: bool = is_truth
        """Whether it is free of errors, delay and loss."""
        self.capture, self.column = capture, column

    @property
    def capture_ns(self) -> int:
        """When it was captured."""
        return self.capture.time_ns

    @property
    def index(self) -> int:
        """Its number in the schedule, from 0."""
        return self.capture.index

    @property
    def data(self) -> Any:
        """A tensor or a record of tensors, each (envs, ...); zero where not `valid`."""
        if self._data is None:
            capture, column = self.capture, self.column
            select = functools.partial(_copy_of_column, column, self.lost, capture.options[column].no_hit_value)
            self._data = capture.layout.tensors(capture.fields(self.is_truth), select)
        return self._data

    @property
    def valid(self) -> ValidTensor:
        """(envs,): false for an environment that dropped it, or was reset since its capture."""
        return torch.from_numpy(np.ones(len(self.capture.mounts), np.bool_) if self.lost is None else ~self.lost)

    @property
    def pose(self) -> PoseTensor:
        """(envs, 7): the mount in the world at capture, as x, y, z, qx, qy, qz, qw."""
        return torch.from_numpy(self.capture.mounts[:, self.column, :POSE_SIZE].copy())

    def __repr__(self) -> str:
        return f"Sample({self.sensor!r}, capture_ns={self.capture_ns}, available_ns={self.available_ns})"


def _copy_of_column(column: int, lost: EnvMask | None, no_hit_value: float | None, array: Any) -> Any:
    """Not a method, which would tie a sample and its record in a cycle."""
    values = array.take(column, 1) if isinstance(array, np.ndarray) else array[:, column].clone()
    if lost is not None:
        values[lost] = 0
    return values if no_hit_value is None else made_finite(values, no_hit_value)


def made_finite(values: Any, no_hit_value: float | None) -> Any:
    """The array or tensor itself, with 0 where something was too near and `no_hit_value` where nothing was measured."""
    if no_hit_value is not None:
        torch.as_tensor(values).nan_to_num_(no_hit_value, no_hit_value, 0.0)
    return values


Place = tuple[Sample, Array | slice, Array | int]
"""A held sample, the rows of a reading that show it, and how far back it lies in each."""


class Handling(NamedTuple):
    """What faults make of one sample on its way."""

    shown: Capture
    """Has its measured values."""
    delay_ns: int
    jitter_ns: int
    drop_probability: float
    stamp_shift_ns: int
    not_before_ns: int
    is_duplicated: bool
    is_overtaken: bool


class Delivery:
    def __init__(self, name: str, group: Group, world: World, seed: int) -> None:
        self._name, self._group, self._world, self._column = name, group, world, group.model.names.index(name)
        self._jitter_seed = keyed_random.text_seed(seed, name, "jitter")
        self._drop_seeds = keyed_random.env_seeds(seed, [name], world.n_envs)
        self.n_envs, self.options = world.n_envs, group.model.options[self._column]
        self.rewind()
        self.configure()

    def configure(self) -> None:
        """Take up the sensor's present options."""
        before, options = self.options, self._group.model.options[self._column]
        # A clock whose drift changes goes on from what it reads now.
        run_ns = self._world.time_ns - self._world.start_ns
        self._drift_correction_ns += round(before.clock_drift * run_ns) - round(options.clock_drift * run_ns)
        self.options, self._drop_probability = options, options.drop_probability
        self._delay_ns, self._jitter_ns = to_ns(options.delay), to_ns(options.jitter)
        self._clock_offset_ns = to_ns(options.clock_offset)
        self._has_faulty_clock = bool(options.clock_offset or options.clock_drift or self._drift_correction_ns)
        self._stamps_at_end = self._group.model.stamps_at_end(options)

    def rewind(self) -> None:
        n_envs, depth = self._world.n_envs, max(1, self.options.history)
        self.pending = collections.deque[Sample]()
        """A lost or skipped sample waits its time too, so that its group's thread is waited for."""
        self.delivered, self._truth = History(depth, n_envs), History(depth, n_envs)
        self._needs_every_truth = self.options.truth or depth > 1
        self._unheld_truth: Capture | None = None
        """The newest capture, if it is not in `_truth` yet. Most are replaced before anyone asks for them."""
        self._last_available_ns = self._world.start_ns
        self._tally = {fate: np.zeros(n_envs, np.int64) for fate in _FATES}
        self._delivered_everywhere = 0  # counted apart, since an array operation at every step would show
        self._on_demand_count = self._drift_correction_ns = 0
        self.last_shown: Capture | None = None
        """Near a fault: what the last sample showed, for a freeze to repeat."""
        self.faulty_memory: dict[str, Any] = {}
        """During a `set`: what the faulty model remembers. Its arrays never change."""

    @property
    def truth(self) -> "History":
        if (capture := self._unheld_truth) is not None:
            self._unheld_truth = None
            self._truth.add(self.sample(capture, capture.time_ns + capture.span_ns, is_truth=True))
        return self._truth

    def sample(self, capture: Capture, available_ns: int, is_truth: bool = False) -> Sample:
        stamp_ns = capture.time_ns + capture.span_ns * self._stamps_at_end
        stamp_ns = stamp_ns if is_truth else self._on_own_clock(stamp_ns)
        return Sample(self._name, capture, self._column, stamp_ns, available_ns, is_truth)

    def _on_own_clock(self, time_ns: int) -> int:
        gained_ns = round(self.options.clock_drift * (time_ns - self._world.start_ns)) + self._drift_correction_ns
        return time_ns + self._clock_offset_ns + gained_ns

    def accept(self, captures: Iterable[Capture], is_skipped: bool) -> list[Sample]:
        """Queue scheduled captures. Returns the truths that were made of them."""
        truths, world = [], self._world
        for capture in captures:
            end_ns = capture.time_ns + capture.span_ns
            # A lost sample takes its turn too, so that a loss moves no other.
            available_ns = end_ns + self._delay_ns
            if self._jitter_ns:
                available_ns += round(keyed_random.uniform(self._jitter_seed, capture.index) * self._jitter_ns)
            if available_ns > self._last_available_ns:
                self._last_available_ns = available_ns
            stamp_ns = end_ns if self._stamps_at_end else capture.time_ns
            on_own_clock_ns = self._on_own_clock(stamp_ns) if self._has_faulty_clock else stamp_ns
            sample = Sample(self._name, capture, self._column, on_own_clock_ns, self._last_available_ns)
            self.pending.append(sample)
            if self._drop_probability:
                sample.dropped = self._dropped(capture.index)
            if capture.span_ns or world.failures:
                is_void = world.reset_ns > capture.time_ns
                is_void[list(world.failures)] |= world.has_failed_by(end_ns)
                if is_void.any():
                    self._discard(sample, is_void)
            if is_skipped:
                sample.is_skipped = True
            elif sample.discarded is None and not self._needs_every_truth:
                self._unheld_truth = capture
            elif sample.discarded is None or not sample.discarded.all():
                truths.append(truth := Sample(self._name, capture, self._column, stamp_ns, end_ns, True))
                truth.lost = sample.discarded
                self.truth.add(truth)
        return truths

    def accept_faulty(self, capture: Capture, is_skipped: bool, handling: Handling) -> list[Sample]:
        """As `accept`, near a fault."""
        # A sample that is to be overtaken waits at the end of the queue, with no time, until the next is captured.
        overtaken: list[Sample] = []
        while self.pending and self.pending[-1].available_ns == NEVER_NS:
            overtaken.insert(0, self.pending.pop())
        usual = self._delay_ns, self._jitter_ns, self._drop_probability
        self._delay_ns, self._jitter_ns = handling.delay_ns, handling.jitter_ns
        self._drop_probability = handling.drop_probability
        self._last_available_ns = max(self._last_available_ns, handling.not_before_ns)
        truths, available_ns = self.accept([capture], is_skipped), self._last_available_ns
        self._delay_ns, self._jitter_ns, self._drop_probability = usual
        samples = [self.pending.pop()]
        samples[0].capture = handling.shown
        samples[0].stamp_ns += handling.stamp_shift_ns
        if handling.is_duplicated:
            samples.append(duplicate := copy.copy(samples[0]))
            duplicate.is_duplicate = True
            if duplicate.dropped is None:  # With no mask at all, `deliver` would count it.
                duplicate.dropped = np.zeros(self.n_envs, np.bool_)
        waits = handling.is_overtaken and not overtaken
        for sample in samples + overtaken:
            sample.available_ns = NEVER_NS if waits else available_ns
            self.pending.append(sample)
        return truths

    def _dropped(self, index: int) -> EnvMask:
        counters = np.full(len(self._drop_seeds), index)
        seeds = keyed_random.derive_all(self._drop_seeds, keyed_random.text_seed("drop"), counters)
        return keyed_random.draw(seeds, 1, False)[:, 0, 0] < self._drop_probability

    def _discard(self, sample: Sample, envs: EnvMask) -> None:
        self._count("discarded", sample, envs if sample.discarded is None else envs & ~sample.discarded)
        sample.discarded = envs if sample.discarded is None else envs | sample.discarded

    def _count(self, fate: str, sample: Sample, envs: EnvMask) -> None:
        if not sample.is_duplicate:
            self._tally[fate] += envs

    def deliver(self, until_ns: int, arrived: list[Sample]) -> int:
        """Add to `arrived` what some environment gets by then. Returns when the next sample is due."""
        pending = self.pending
        while pending:
            if pending[0].available_ns > until_ns:
                return pending[0].available_ns
            sample = pending.popleft()
            if sample.capture.job is not None:
                sample.capture.wait()
            if sample.dropped is None and sample.discarded is None and not sample.is_skipped:
                self._delivered_everywhere += 1
            elif not self._reaches_any(sample):
                continue
            self.delivered.add(sample)
            arrived.append(sample)
        return NEVER_NS

    def _reaches_any(self, sample: Sample) -> bool:
        """Count a sample's fate in each environment, and note in it where it is lost."""
        arrives = np.ones(self._world.n_envs, np.bool_) if sample.discarded is None else ~sample.discarded
        if sample.dropped is not None:
            self._count("dropped", sample, arrives & sample.dropped)
            arrives &= ~sample.dropped
        self._count("skipped" if sample.is_skipped else "delivered", sample, arrives)
        if sample.is_skipped or not arrives.any():
            return False
        sample.lost = None if arrives.all() else ~arrives
        return True

    def capture_now(self) -> Capture:
        """A capture of the present state. It counts as a sample only for a sensor that has no others."""
        capture = self._group.capture_now()
        if self._group.schedule.is_on_demand and capture is not self.truth.newest_capture():
            self.truth.add(self.sample(capture, capture.time_ns, is_truth=True))
            self.delivered.add(self.sample(capture, capture.time_ns))
            self._on_demand_count += 1
            self._delivered_everywhere += 1
        return capture

    def standing_sample(self, env: int) -> Sample | None:
        """The last delivered one. Before the first it is one of the present, unless that would count as a sample."""
        if places := self.delivered.places(np.array([env]), 1):
            return places[0][0]
        return None if self._group.schedule.is_on_demand else self.sample(self.capture_now(), self._world.time_ns)

    def reset(self, envs: EnvMask) -> None:
        for sample in self.pending:
            self._discard(sample, envs)
        self.delivered.forget(envs)
        self.truth.forget(envs)
        for name, entry in self.faulty_memory.items():
            faulty = entry["faulty"].copy()
            faulty[envs] = entry["usual"][envs]
            self.faulty_memory[name] = {"faulty": faulty, "usual": entry["usual"]}

    def counts(self) -> dict[str, Array]:
        """How many samples have been scheduled in each environment, are pending, and have met each fate."""
        schedule, n_envs = self._group.schedule, self._world.n_envs
        started = schedule.count_until(self._world.time_ns)
        counts = self._fates() | {"pending": np.zeros(n_envs, np.int64)}
        for sample in self.pending:
            if not sample.is_duplicate:
                counts["pending"] += True if sample.discarded is None else ~sample.discarded
        for index in range(self._group.next_index, started):  # these sweeps are under way
            is_discarded = self._world.reset_ns > schedule.capture_ns(index)
            counts["discarded"] += is_discarded
            counts["pending"] += ~is_discarded
        return counts | {"scheduled": np.full(n_envs, started + self._on_demand_count)}

    def _fates(self) -> dict[str, Array]:
        fates = {fate: tally.copy() for fate, tally in self._tally.items()}
        fates["delivered"] += self._delivered_everywhere
        return fates

    def snapshot(self) -> dict[str, Any]:
        """The captures themselves are in it, since they never change."""
        keys = ("capture", "stamp_ns", "available_ns", "dropped", "discarded", "is_skipped", "is_duplicate")
        return {
            "pending": [{key: getattr(sample, key) for key in keys} for sample in self.pending],
            "delivered": list(self.delivered.snapshot()),
            "truth": list(self.truth.snapshot()),
            "counts": self._fates(),
            "last_available_ns": self._last_available_ns,
            "on_demand_count": self._on_demand_count,
            "drift_correction_ns": self._drift_correction_ns,
            "last_shown": self.last_shown,
            "faulty_memory": dict(self.faulty_memory),
        }

    def restore(self, saved: dict[str, Any] | None) -> None:
        """With None, all that was captured before the group's next capture counts as skipped."""
        self.rewind()
        if saved is None:
            self._tally["skipped"] += self._group.next_index
            return
        for entry in saved["pending"]:
            self.pending.append(sample := self._restored(entry, is_truth=False))
            sample.dropped, sample.discarded = entry["dropped"], entry["discarded"]
            sample.is_skipped, sample.is_duplicate = entry["is_skipped"], entry.get("is_duplicate", False)
        for history, is_truth in ((self.delivered, False), (self.truth, True)):
            for entry in reversed(saved["truth" if is_truth else "delivered"]):
                sample = self._restored(entry, is_truth)
                sample.lost = entry["lost"]
                history.add(sample)
        self._tally = {fate: saved["counts"][fate].copy() for fate in _FATES}
        self._last_available_ns, self._on_demand_count = saved["last_available_ns"], saved["on_demand_count"]
        # The snapshots of an earlier release lack these.
        self.last_shown, self.faulty_memory = saved.get("last_shown"), dict(saved.get("faulty_memory", {}))
        self._drift_correction_ns = saved.get("drift_correction_ns", 0)
        self.configure()

    def _restored(self, entry: dict[str, Any], is_truth: bool) -> Sample:
        sample = self.sample(entry["capture"], entry["available_ns"], is_truth)
        sample.stamp_ns = entry.get("stamp_ns", sample.stamp_ns)
        return sample

    def take_over(self, other: "Delivery", adapted: Callable[[Capture], Capture]) -> None:
        """Go on where the same sensor in another world has got to. `adapted` fits its captures to this group."""
        saved = other.snapshot()
        for entry in (*saved["pending"], *saved["delivered"], *saved["truth"]):
            entry["capture"] = adapted(entry["capture"])
        saved["last_shown"] = saved["last_shown"] and adapted(saved["last_shown"])
        self.restore(saved)


class History:
    """Each environment's last `depth` samples. Drops and resets make them differ, but no step costs more for it."""

    def __init__(self, depth: int, n_envs: int) -> None:
        self._depth, self._n_envs = depth, n_envs
        self._held = collections.deque[Sample]()
        """Newest first."""
        self._counts: Array | None = None
        """How many of the held samples each environment has; None while all have all."""
        self._added, self._added_at_reset = 0, np.zeros(n_envs, np.int64)

    def add(self, sample: Sample) -> None:
        held = self._held
        self._added += 1
        if sample.lost is None and self._counts is None:
            if len(held) == self._depth:
                held.pop()
            held.appendleft(sample)
        else:
            self._counts = self._present_counts() + (1 if sample.lost is None else ~sample.lost)
            held.appendleft(sample)
            self._drop_unneeded(self._counts)

    def forget(self, envs: EnvMask) -> None:
        self._counts = np.where(envs, 0, self._present_counts())
        self._added_at_reset[envs] = self._added
        self._drop_unneeded(self._counts)

    def _present_counts(self) -> Array:
        return np.full(self._n_envs, len(self._held)) if self._counts is None else self._counts

    def _drop_unneeded(self, counts: Array) -> None:
        while self._held:
            has_oldest = ~self._lacking(self._held[-1], len(self._held) - 1)
            if (counts[has_oldest] <= self._depth).any():
                break
            self._held.pop()
            counts -= has_oldest
        if (counts == len(self._held)).all():
            self._counts = None

    def _lacking(self, sample: Sample, age: int) -> EnvMask:
        """The environments that lack a sample which `age` others have followed."""
        is_before_reset = self._added - age <= self._added_at_reset
        return is_before_reset if sample.lost is None else is_before_reset | sample.lost

    def newest_capture(self) -> Capture | None:
        return self._held[0].capture if self._held else None

    def places(self, envs: EnvIndices, depth: int) -> list[Place]:
        """Where the newest `depth` samples of those environments go in a reading."""
        if self._counts is None:
            return [(sample, slice(None), age) for age, sample in enumerate(itertools.islice(self._held, depth))]
        filled, due, places = np.zeros(len(envs), np.int64), np.minimum(self._counts[envs], depth), list[Place]()
        for age, sample in enumerate(self._held):
            if not (is_short := filled < due).any():
                break
            if len(rows := np.flatnonzero(is_short & ~self._lacking(sample, age)[envs])):
                places.append((sample, rows, filled[rows]))
                filled[rows] += 1
        return places

    def snapshot(self) -> Iterator[dict[str, Any]]:
        for age, sample in enumerate(self._held):
            lost = None if self._counts is None else self._lacking(sample, age)
            yield {
                "capture": sample.capture,
                "stamp_ns": sample.stamp_ns,
                "available_ns": sample.available_ns,
                "lost": lost,
            }
