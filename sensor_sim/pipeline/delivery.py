"""Samples on their way: which is due next, when each arrives, and what became of it.

    available_k = max(capture_k + span + delay + jitter_k, available_(k-1))
    stamp_k     = capture_k + clock_offset + clock_drift * (capture_k - start)

With `rate: 20`, `capture_offset: 0.01` and `delay: 0.02`:

    k           0      1      2
    capture     0.01   0.06   0.11 s
    available   0.03   0.08   0.13 s    so a read at 0.07 s gives the sample of 0.01 s
"""

import collections
import copy
import dataclasses
import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from heapq import heappop, heappush, heapreplace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sensor_sim.compute import keyed_random
from sensor_sim.compute.arrays import EnvMask, PoseTensor, ValidTensor
from sensor_sim.compute.spatial import POSE_SIZE, Array
from sensor_sim.compute.tensors import torch
from sensor_sim.pipeline.group import Capture, Group
from sensor_sim.pipeline.history import History
from sensor_sim.pipeline.schedule import NEVER_NS, to_ns
from sensor_sim.world import World

if TYPE_CHECKING:
    from sensor_sim.pipeline.faults.course import FaultCourse
    from sensor_sim.pipeline.sensor import Sensor

_AVAILABILITY, _FIRST = operator.attrgetter("available_ns"), operator.itemgetter(0)
_FATES = ("delivered", "dropped", "discarded", "skipped")


class Sample:
    """One sensor's sample in every environment. Its tensors are the caller's own copies.

    The same object waits in the queue, is returned by `step`, and is then held for `read`.
    """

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
        # The rest is the pipeline's own. Each mask of environments is None while it would name none.
        self.capture, self.column = capture, column
        self.dropped: EnvMask | None = None
        self.discarded: EnvMask | None = None
        self.lost: EnvMask | None = None
        self.is_skipped = self.is_duplicate = False
        self._data: Any = None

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
        if (data := self._data) is None:
            capture, column = self.capture, self.column
            if capture.job is not None:
                capture.wait()
            layout, no_hit_value = capture.layout, capture.options[column].no_hit_value
            if self.lost is None and no_hit_value is None and layout.gpu is None:
                select = _column_taker(column)
            else:
                select = functools.partial(_copy_of_column, column, self.lost, no_hit_value)
            data = self._data = layout.tensors(capture.truth if self.is_truth else capture.measured, select)
        return data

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


@functools.cache
def _column_taker(column: int) -> Callable[[Any], Any]:
    return operator.methodcaller("take", column, 1)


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
        self.options = options
        self._clock_offset_ns = to_ns(options.clock_offset)
        self._has_faulty_clock = bool(options.clock_offset or options.clock_drift or self._drift_correction_ns)
        self._stamps_at_end = self._group.model.stamps_at_end(options)
        self._usual_handling = to_ns(options.delay), to_ns(options.jitter), options.drop_probability
        self._handle(*self._usual_handling)

    def _handle(self, delay_ns: int, jitter_ns: int, drop_probability: float) -> None:
        span_ns = self._group.schedule.span_ns
        self._latency_ns, self._jitter_ns, self._drop_probability = span_ns + delay_ns, jitter_ns, drop_probability
        self._has_more_to_note = bool(span_ns or drop_probability or self._has_faulty_clock or self._needs_every_truth)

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
    def truth(self) -> History:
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
        truths = []
        is_eventful = is_skipped or self._has_more_to_note or self._world.failures
        for capture in captures:
            # A lost sample takes its turn too, so that a loss moves no other.
            available_ns = capture.time_ns + self._latency_ns
            if self._jitter_ns:
                available_ns += round(keyed_random.uniform(self._jitter_seed, capture.index) * self._jitter_ns)
            if available_ns > self._last_available_ns:
                self._last_available_ns = available_ns
            self.pending.append(Sample(self._name, capture, self._column, capture.time_ns, self._last_available_ns))
            if not is_eventful:
                self._unheld_truth = capture
            elif (truth := self._note_more(self.pending[-1], is_skipped)) is not None:
                truths.append(truth)
        return truths

    def _note_more(self, sample: Sample, is_skipped: bool) -> Sample | None:
        """Give a new sample its own clock's stamp and its losses. Returns its truth, if that is needed at once."""
        capture, world = sample.capture, self._world
        end_ns = capture.time_ns + capture.span_ns
        stamp_ns = end_ns if self._stamps_at_end else capture.time_ns
        sample.stamp_ns = self._on_own_clock(stamp_ns) if self._has_faulty_clock else stamp_ns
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
            truth = Sample(self._name, capture, self._column, stamp_ns, end_ns, True)
            truth.lost = sample.discarded
            self.truth.add(truth)
            return truth
        return None

    def accept_faulty(self, capture: Capture, is_skipped: bool, handling: Handling) -> list[Sample]:
        """As `accept`, near a fault."""
        # A sample that is to be overtaken waits at the end of the queue, with no time, until the next is captured.
        overtaken: list[Sample] = []
        while self.pending and self.pending[-1].available_ns == NEVER_NS:
            overtaken.insert(0, self.pending.pop())
        self._handle(handling.delay_ns, handling.jitter_ns, handling.drop_probability)
        self._last_available_ns = max(self._last_available_ns, handling.not_before_ns)
        truths, available_ns = self.accept([capture], is_skipped), self._last_available_ns
        self._handle(*self._usual_handling)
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
            sample = pending.popleft()
            if sample.available_ns > until_ns:
                pending.appendleft(sample)
                return sample.available_ns
            if sample.capture.job is not None:
                sample.capture.wait()
            if sample.dropped is None and sample.discarded is None and not sample.is_skipped:
                self._delivered_everywhere += 1
                self.delivered.add_unlost(sample)
                arrived.append(sample)
            elif self._reaches_any(sample):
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


@dataclasses.dataclass(slots=True)
class _GroupTimes:
    group: Group
    members: list[tuple[int, int, "Sensor"]]
    """Its sensors, each with its column and its rank among all."""
    span_ns: int
    is_skippable: bool
    course: "FaultCourse | None"
    later_ends_ns: Iterator[int]
    end_ns: int
    """Of its next capture."""


class Timetable:
    """Two queues by time: of the groups' next captures, and of the sensors' next deliveries.

    Whatever the stretches, samples come in one order: by their times, then the truths by their groups, and then the
    measured ones by their sensors.
    """

    def __init__(
        self,
        world: World,
        groups: Iterable[Group],
        sensors: Mapping[str, "Sensor"],
        course_of: Callable[[Group], "FaultCourse | None"],
    ) -> None:
        self._world, self._ranked = world, list(sensors.values())
        ranks = {name: rank for rank, name in enumerate(sensors)}
        self._plans: list[_GroupTimes] = []
        # A debug view goes last, to show the markers of its own instant.
        for group in sorted(groups, key=lambda group: group.model.shows_markers):
            if not group.schedule.is_on_demand:
                members = [(column, ranks[name], sensors[name]) for column, name in enumerate(group.model.names)]
                ends_ns = group.schedule.ends_ns(group.next_index)
                traits = group.schedule.span_ns, group.model.skippable
                self._plans.append(_GroupTimes(group, members, *traits, course_of(group), ends_ns, next(ends_ns)))
        self._views = [plan for plan in self._plans if plan.group.model.shows_markers]
        self._captures = sorted((plan.end_ns, order) for order, plan in enumerate(self._plans))
        self._due_ns = [
            each.delivery.pending[0].available_ns if each.delivery.pending else NEVER_NS for each in self._ranked
        ]
        self._deliveries = sorted((due_ns, rank) for rank, due_ns in enumerate(self._due_ns) if due_ns != NEVER_NS)
        self._arrivals: list[int] = []
        """The ranks of sensors whose delivery was due as soon as it was queued, and so needs no place in the queue."""
        self._truths: list[tuple[int, list[Sample]]] = []

    def steps_until_due(self, most: int, sees_all: bool) -> int:
        """How many steps physics can take by itself, from 1 to `most`.

        It stops where a capture ends or a sample arrives: any if the caller `sees_all`, or else one that cannot wait.
        """
        due_ns = NEVER_NS
        for plan in self._plans:
            if sees_all or not plan.group.stacks:
                due_ns = min(due_ns, plan.end_ns, *[self._due_ns[rank] for _, rank, _ in plan.members])
        return max(min(most, -((self._world.time_ns - due_ns) // self._world.step_ns)), 1)

    def capture(self, with_truth: bool) -> None:
        """After a stretch: start the captures that have ended in it."""
        now_ns, captures = self._world.time_ns, self._captures
        while captures and captures[0][0] <= now_ns:
            order = captures[0][1]
            plan = self._plans[order]
            time_ns = plan.end_ns - plan.span_ns
            plan.end_ns = next(plan.later_ends_ns)
            # A debug camera may be reading the markers of a sensor that nobody else wants.
            wanted = [each.wanted or each.options.draw_debug for *_, each in plan.members] if plan.is_skippable else ()
            taken = None
            if plan.course is not None and time_ns >= plan.course.next_ns:
                faulty_truths = plan.course.capture(time_ns, wanted)
            elif plan.end_ns <= now_ns and plan.group.stacks:
                taken = self._capture_stack(plan, time_ns)
            else:
                taken = [plan.group.capture_next(time_ns, wanted)]
            heapreplace(captures, (plan.end_ns, order))
            for column, rank, sensor in plan.members:
                delivery, is_skipped = sensor.delivery, not wanted[column] if wanted else False
                truths = delivery.accept(taken, is_skipped) if taken else faulty_truths[column]
                if truths and with_truth and delivery.options.truth:
                    self._truths.append((order, truths))
                if (due_ns := delivery.pending[0].available_ns) < self._due_ns[rank]:
                    self._due_ns[rank] = due_ns
                    if due_ns <= now_ns:
                        self._arrivals.append(rank)
                    else:
                        heappush(self._deliveries, (due_ns, rank))

    def _capture_stack(self, plan: _GroupTimes, first_ns: int) -> list[Capture]:
        """That capture and the later ones of the stretch, up to a fault or to the instant that a debug view shows."""
        times_ns, last_ns = [first_ns], min([self._world.time_ns, *[view.end_ns for view in self._views]])
        if plan.course is not None:
            last_ns = min(last_ns, plan.course.next_ns - 1)
        while plan.end_ns <= last_ns:
            times_ns.append(plan.end_ns)
            plan.end_ns = next(plan.later_ends_ns)
        return plan.group.capture_stack(times_ns)

    def deliver(self, until_ns: int) -> list[Sample]:
        """The samples that have arrived by then."""
        deliveries, ranks = self._deliveries, self._arrivals
        samples: list[Sample] = []
        if self._truths:
            by_group, self._truths = sorted(self._truths, key=_FIRST), []
            samples = [truth for _, truths in by_group for truth in truths if truth.available_ns <= until_ns]
        while deliveries and deliveries[0][0] <= until_ns:
            ranks.append(heappop(deliveries)[1])
        ranks.sort()
        for rank in ranks:
            due_ns = self._due_ns[rank] = self._ranked[rank].delivery.deliver(until_ns, samples)
            if due_ns != NEVER_NS:
                heappush(deliveries, (due_ns, rank))
        ranks.clear()
        samples.sort(key=_AVAILABILITY)
        return samples
