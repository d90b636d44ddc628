"""A group's captures near its faults: which faults act on each sample, and what they make of it."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from sensor_sim.compute import keyed_random
from sensor_sim.compute.arrays import EnvMask
from sensor_sim.pipeline.delivery import Handling, Sample
from sensor_sim.pipeline.faults import damage
from sensor_sim.pipeline.faults.fault import Fault, Key, values_of, with_values
from sensor_sim.pipeline.faults.retake import Damage, Defect, take_twice
from sensor_sim.pipeline.group import Capture, Group
from sensor_sim.pipeline.schedule import NEVER_NS, to_ns

if TYPE_CHECKING:
    from sensor_sim.pipeline.sensor import Sensor

_DELIVERY_KEYS: set[Key] = {("delay",), ("jitter",), ("drop_probability",), ("clock_offset",), ("clock_drift",)}


class FaultCourse:
    """It remembers nothing itself: that is in each `Delivery`, where resets, snapshots and spawns reach it."""

    def __init__(self, group: Group, sensors: Sequence["Sensor"], faults: Sequence[list[Fault]], seed: int) -> None:
        self._group, self._sensors, self._faults, self._seed = group, sensors, faults, seed
        # A freeze needs the sample before its start, and a reordering the one after its end.
        self._margin_ns = int(group.schedule.period_ns) + 1
        self.next_ns = 0
        """The captures before this time are none of its business."""

    def capture(self, time_ns: int, wanted: Sequence[bool]) -> list[list[Sample]]:
        """Take and queue the group's next capture. Returns each sensor's truth, as `Delivery.accept` does."""
        near = [[fault for fault in faults if time_ns < fault.end_ns + self._margin_ns] for faults in self._faults]
        self.next_ns = min((each.start_ns - self._margin_ns for faults in near for each in faults), default=NEVER_NS)
        active = [[fault for fault in faults if fault.start_ns <= time_ns < fault.end_ns] for faults in near]
        if wanted:  # What a freeze shows must not depend on when a subscriber came.
            wanted = [is_wanted or self._freezes(time_ns, each) for is_wanted, each in zip(wanted, near, strict=True)]
        defects = {column: each for column, faults in enumerate(active) if (each := self._defect(column, faults))}
        if defects:
            usual, faulty = take_twice(self._group, time_ns, wanted, defects)
        else:
            usual = faulty = self._group.capture_next(time_ns, wanted)
        queued = []
        for column, (sensor, faults) in enumerate(zip(self._sensors, active, strict=True)):
            is_skipped = bool(wanted) and not wanted[column]
            shown = usual if is_skipped else self._shown(sensor, faults, usual, faulty if column in defects else usual)
            sensor.delivery.last_shown = None if is_skipped or self.next_ns > time_ns else shown
            queued.append(sensor.delivery.accept_faulty(usual, is_skipped, self._handling(sensor, faults, shown)))
        return queued

    def _freezes(self, time_ns: int, faults: list[Fault]) -> bool:
        return any(each.options.type == "freeze" and each.start_ns - self._margin_ns <= time_ns for each in faults)

    def _defect(self, column: int, faults: list[Fault]) -> Defect | None:
        sensor, index = self._sensors[column], self._group.next_index
        values = values_of(faults, sensor.schedule.capture_ns(index), sensor.options)
        values = {key: value for key, value in values.items() if key not in _DELIVERY_KEYS}
        if not values:
            sensor.delivery.faulty_memory = {}
        damages: list[Damage] = []
        for fault in faults:
            if fault.options.type == "blocked":
                damages.append(functools.partial(damage.block, fault.options, sensor, column))
            elif fault.options.type == "spike" and (envs := self._hits(fault, index, sensor.delivery.n_envs)).any():
                damages.append(functools.partial(damage.spike, fault.options, sensor, column, envs))
        if not (values or damages):
            return None
        memory = sensor.delivery.faulty_memory if values else {}
        keys = frozenset(map(".".join, values))
        return Defect(with_values(sensor.name, sensor.options, values), keys, damages, memory)

    def _hits(self, fault: Fault, index: int, n_envs: int) -> EnvMask:
        """Whether a sample is hit, for each environment."""
        seeds = keyed_random.env_seeds(self._seed, [f"fault {fault.name}"], n_envs)
        seeds = keyed_random.derive_all(seeds, keyed_random.text_seed("hit"), np.full(n_envs, index))
        return keyed_random.draw(seeds, 1, False)[:, 0, 0] < fault.options.chance

    def _shown(self, sensor: "Sensor", faults: list[Fault], usual: Capture, source: Capture) -> Capture:
        """The capture whose measured values the sample has. Its options stay the usual ones, as a driver's would."""
        mounts = source.mounts
        if any(fault.options.type == "freeze" for fault in faults):
            earlier = (sensor.delivery.last_shown, sensor.delivery.truth.newest_capture())
            source = next((each for each in earlier if each and each.index == usual.index - 1), source)
        if source is usual:
            return usual
        shown = Capture(usual.layout, usual.options, usual.index, usual.time_ns, usual.span_ns, mounts)
        shown.truth = shown.measured = source.fields(is_truth=False)
        shown.extras = source.extras
        return shown

    def _handling(self, sensor: "Sensor", faults: list[Fault], shown: Capture) -> Handling:
        usual, time_ns = sensor.options, shown.time_ns
        values = {key: each for key, each in values_of(faults, time_ns, usual).items() if key in _DELIVERY_KEYS}
        options = with_values(sensor.name, usual, values)
        stamp_ns = time_ns + shown.span_ns * sensor.model_type.stamps_at_end(usual)
        gained_ns = sum(
            (float(fault.values["clock_drift",]) - usual.clock_drift) * fault.lasted_ns(stamp_ns)
            for fault in faults
            if ("clock_drift",) in fault.values
        )

        def strikes(kind: str) -> bool:
            """All environments share one schedule, so the first one's draw counts."""
            return any(self._hits(each, shown.index, 1)[0] for each in faults if each.options.type == kind)

        return Handling(
            shown,
            to_ns(options.delay),
            to_ns(options.jitter),
            1.0 if any(fault.options.type == "outage" for fault in faults) else options.drop_probability,
            to_ns(options.clock_offset) - to_ns(usual.clock_offset) + round(gained_ns),
            max((fault.end_ns for fault in faults if fault.options.type == "stall"), default=0),
            strikes("duplicate"),
            strikes("reorder"),
        )
