"""Taking a capture twice: as usual, and once more with faults in the sensor models.

The first gives the truth, and leaves the models' memory as it would be with no fault. So a fault changes no truth, no
sample after its end and no other sensor of the group, whatever a type computes or remembers.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.pipeline.group import Capture, Group
from sensor_sim.plugin.layout import Fields
from sensor_sim.plugin.options import SensorOptions

Damage = Callable[[Fields, slice], None]
"""It is given measured values, and which of the environments those are."""


class Defect(NamedTuple):
    """What is wrong with one sensor's model at one capture."""

    options: SensorOptions
    keys: frozenset[str]
    """Those that faults have set, dotted."""
    damages: list[Damage]
    memory: dict[str, Any]
    """Where the faulty model's memory differs from the usual one: for each name, both. The retake updates it."""


def take_twice(group: Group, time_ns: int, wanted: Sequence[bool], defects: Mapping[int, Defect]) -> list[Capture]:
    """The usual capture and the faulty one. `defects` are by column."""
    faulty: list[Capture] = []

    def take(taker: Group, time_ns: int, wanted: Sequence[bool]) -> Capture:
        before = taker.snapshot()
        usual = taker.capture_next(time_ns, wanted)
        faulty.append(_retake(taker, before, time_ns, wanted, defects))
        return usual

    # A sweep that began before a spawn is taken by a group of the earlier world.
    usual = group.stand_in(group, time_ns, wanted, take) if group.stand_in else take(group, time_ns, wanted)
    return [usual, *faulty]


def _retake(
    group: Group, before: dict[str, Any], time_ns: int, wanted: Sequence[bool], defects: Mapping[int, Defect]
) -> Capture:
    after, usual_options = group.snapshot(), group.model.options
    options = [defects[column].options if column in defects else each for column, each in enumerate(usual_options)]
    is_reconfigured = any(one is not other for one, other in zip(options, usual_options, strict=True))
    for column, defect in defects.items():
        _recall(defect.memory, column, before["memory"])
    try:
        group.faulty_keys = {group.model.names[column]: defect.keys for column, defect in defects.items()}
        if is_reconfigured:
            group.configure(options)
        group.damages = [damage for defect in defects.values() for damage in defect.damages]
        group.restore(before)
        capture = group.capture_next(time_ns, wanted)
        faulty_memory = group.snapshot()["memory"]
    finally:
        group.damages, group.faulty_keys = (), {}
        if is_reconfigured:
            group.configure(usual_options)
        group.restore(after)
    usual_memory = group.snapshot()["memory"]
    for column, defect in defects.items():
        defect.memory.clear()
        for name, entry in faulty_memory.items():
            own, usual = entry["values"][:, column], usual_memory[name]["values"][:, column]
            if not np.array_equal(own, usual):
                defect.memory[name] = {"faulty": own, "usual": usual}
    capture.wait()
    return capture


def _recall(remembered: Mapping[str, Any], column: int, memory: Mapping[str, Any]) -> None:
    """Put what the faulty model remembers into a copy of the usual memory, but for what a jump or spawn has changed."""
    for name, entry in remembered.items():
        if name in memory and (values := memory[name]["values"][:, column]).shape == entry["usual"].shape:
            np.copyto(values, entry["faulty"], where=values == entry["usual"])
