"""The starts and ends of faults, as messages."""

import collections
from collections.abc import Mapping

from sensor_sim import messages
from sensor_sim.pipeline.faults.fault import Fault
from sensor_sim.pipeline.schedule import NEVER_NS
from sensor_sim.simulation import Simulation
from sensor_sim.stream.topics import Topic

FAULT_EVENT = "sensor_sim/msg/FaultEvent"


class FaultEvents:
    """A stream that begins within a run first tells of the faults that are under way."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._first_ns = simulation.time_ns
        self._told_until_ns = -1
        self._waiting = collections.deque[tuple[int, bool, str, Fault]]()
        self.next_ns = NEVER_NS
        """When the next one is due."""
        self.follow()

    def follow(self) -> None:
        """Take up the simulation's present faults."""
        faults = [fault for fault in self._simulation.timeline.faults.values() if fault.end_ns > self._first_ns]
        events = [(fault.start_ns, True, fault.name, fault) for fault in faults]
        events += [(fault.end_ns, False, fault.name, fault) for fault in faults]
        self._waiting = collections.deque(sorted(each for each in events if each[0] > self._told_until_ns))
        self.next_ns = self._waiting[0][0] if self._waiting else NEVER_NS

    def due(self, now_ns: int, outputs: Mapping[str, Mapping[str, Topic]]) -> list[tuple[int, bytes]]:
        """The times and messages until now. `outputs` has each sensor's topics."""
        due = []
        while self._waiting and self._waiting[0][0] <= now_ns:
            time_ns, is_start, name, fault = self._waiting.popleft()
            topics = [
                topic.name
                for output, topic in outputs.get(fault.options.sensor, {}).items()
                if not (output.startswith("truth/") or topic.is_latched)
            ]
            fields = {"sensor": fault.options.sensor, "type": fault.options.type, "active": is_start, "topics": topics}
            event = messages.build(FAULT_EVENT, header=messages.header(time_ns, ""), name=name, **fields)
            due.append((max(time_ns, self._first_ns), messages.serialize(event)))
        self._told_until_ns, self.next_ns = now_ns, self._waiting[0][0] if self._waiting else NEVER_NS
        return due
