"""One sensor's samples from capture to delivery, with the count of what became of each."""

import collections
import dataclasses
from typing import Any

import numpy as np

from sensor_sim.compute.spatial import Array
from sensor_sim.pipeline.group import Group
from sensor_sim.pipeline.reading import History
from sensor_sim.pipeline.samples import Capture, Sample
from sensor_sim.pipeline.schedule import Latency

_DELIVERED, _DROPPED, _DISCARDED, _SKIPPED = range(4)


@dataclasses.dataclass(slots=True)
class Pending:
    """A sample on its way. A lost or skipped one waits its time too, so that its worker is waited for."""

    capture: Capture
    available_ns: int
    dropped: Array | None
    discarded: Array | None
    is_skipped: bool


class Ledger:
    def __init__(self, name: str, group: Group, column: int, seed: int) -> None:
        self._name, self._group, self._column, self._world = name, group, column, group.model.world
        self._latency = Latency(seed, name, self._world.n_envs, self._world.start_ns)
        self.configure()
        self.rewind()

    def configure(self) -> None:
        options = self._group.model.options[self._column]
        self._latency.configure(options)
        self._stamps_at_end = self._group.model.stamps_at_end(options)

    def rewind(self) -> None:
        n_envs = self._world.n_envs
        self.pending = collections.deque[Pending]()
        self.delivered = History(max(1, self._group.model.options[self._column].history), n_envs, self.sample)
        self.truth = History(1, n_envs, self.truth_sample)
        self._latency.last_available_ns = self._world.start_ns
        self._tally = np.zeros((4, n_envs), np.int64)
        self._delivered_everywhere = 0  # counted apart, since an array operation at every step would show
        self._on_demand_count = 0

    def sample(self, capture: Capture, available_ns: int) -> Sample:
        stamp_ns = self._latency.stamp_ns(capture.time_ns + capture.span_ns * self._stamps_at_end)
        return Sample(self._name, capture, self._column, stamp_ns, available_ns, False)

    def truth_sample(self, capture: Capture, available_ns: int) -> Sample:
        stamp_ns = capture.time_ns + capture.span_ns * self._stamps_at_end
        return Sample(self._name, capture, self._column, stamp_ns, available_ns, True)

    def accept(self, capture: Capture, is_skipped: bool) -> int:
        """Queue a scheduled capture. Returns its availability time."""
        end_ns = capture.time_ns + capture.span_ns
        available_ns, dropped = self._latency.fate(capture.index, end_ns)
        discarded = None
        if capture.span_ns or self._world.failures:
            is_void = self._world.reset_ns > capture.time_ns
            is_void[list(self._world.failures)] = True
            if is_void.any():
                discarded = is_void
                self._tally[_DISCARDED] += discarded
        self.pending.append(Pending(capture, available_ns, dropped, discarded, is_skipped))
        if not is_skipped:
            self.truth.add(capture, end_ns, discarded)
        return available_ns

    def accepted_truth(self) -> Sample | None:
        """The truth of the capture just accepted, unless no environment gets it."""
        entry = self.pending[-1]
        if entry.is_skipped or (entry.discarded is not None and entry.discarded.all()):
            return None
        sample = self.truth_sample(entry.capture, entry.capture.time_ns + entry.capture.span_ns)
        sample._lost = entry.discarded
        return sample

    def deliver(self) -> Sample | None:
        """Take the oldest pending sample. Returns it, unless no environment gets it."""
        entry = self.pending.popleft()
        if entry.capture.job is not None:
            entry.capture.wait()
        sample = self.sample(entry.capture, entry.available_ns)
        if entry.dropped is None and entry.discarded is None and not entry.is_skipped:
            self._delivered_everywhere += 1
        else:
            arrives = np.ones(self._world.n_envs, np.bool_) if entry.discarded is None else ~entry.discarded
            if entry.dropped is not None:
                self._tally[_DROPPED] += arrives & entry.dropped
                arrives &= ~entry.dropped
            self._tally[_SKIPPED if entry.is_skipped else _DELIVERED] += arrives
            if entry.is_skipped or not arrives.any():
                return None
            sample._lost = None if arrives.all() else ~arrives
        self.delivered.add(entry.capture, entry.available_ns, sample._lost)
        return sample

    def capture_now(self) -> Capture:
        capture = self._group.capture_now()
        if self._group.kind.schedule.period_ns is None and not any(held is capture for held, _, _ in self.truth):
            self.truth.add(capture, capture.time_ns)
            self.delivered.add(capture, capture.time_ns)
            self._on_demand_count += 1
            self._delivered_everywhere += 1
        return capture

    def reset(self, envs: Array) -> None:
        """`envs` is a mask."""
        for entry in self.pending:
            self._tally[_DISCARDED] += envs if entry.discarded is None else envs & ~entry.discarded
            entry.discarded = envs if entry.discarded is None else envs | entry.discarded
        self.delivered.forget(envs)
        self.truth.forget(envs)

    def counts(self) -> list[Array]:
        """Scheduled, delivered, pending, dropped, discarded and skipped."""
        schedule, n_envs = self._group.kind.schedule, self._world.n_envs
        started = schedule.count_until(self._world.time_ns)
        pending = np.zeros(n_envs, np.int64)
        delivered, dropped, discarded, skipped = self._tally.copy()
        for entry in self.pending:
            pending += True if entry.discarded is None else ~entry.discarded
        for index in range(self._group.next_index, started):  # sweeps under way
            is_discarded = self._world.reset_ns > schedule.capture_ns(index)
            discarded += is_discarded
            pending += ~is_discarded
        scheduled = np.full(n_envs, started + self._on_demand_count)
        return [scheduled, delivered + self._delivered_everywhere, pending, dropped, discarded, skipped]

    def snapshot(self) -> dict[str, Any]:
        """With the captures themselves in it, which never change."""
        return {
            "pending": [[getattr(entry, field) for field in Pending.__slots__] for entry in self.pending],
            "delivered": list(self.delivered),
            "truth": list(self.truth),
            "tally": self._tally.copy(),
            "progress": [self._latency.last_available_ns, self._delivered_everywhere, self._on_demand_count],
        }

    def restore(self, saved: dict[str, Any]) -> None:
        self.pending = collections.deque(Pending(*entry) for entry in saved["pending"])
        self.delivered.restore(saved["delivered"])
        self.truth.restore(saved["truth"])
        self._tally = saved["tally"].copy()
        self._latency.last_available_ns, self._delivered_everywhere, self._on_demand_count = saved["progress"]
