"""The scheduled faults that a bag tells of, over the arrivals of the messages that they affect."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from rosbags.highlevel import AnyReader

from sensor_sim.analysis.report.clock import BagClock
from sensor_sim.analysis.report.panel import FAULT_COLOR, Card, figure_address, new_figure
from sensor_sim.analysis.report.timing import TopicTimes
from sensor_sim.recording.reading import stamp_ns
from sensor_sim.stream.fault_events import FAULT_EVENT

_MOST_ROWS = 40


class RecordedFault(NamedTuple):
    """Its times are seconds after the bag's start, and lie within the bag."""

    name: str
    sensor: str
    type: str
    topics: list[str]
    start: float
    end: float


def read_faults(reader: AnyReader, clock: BagClock) -> list[RecordedFault]:
    connections = [each for each in reader.connections if each.msgtype == FAULT_EVENT]
    faults, places = list[RecordedFault](), dict[tuple[str, str], int]()
    for connection, _, data in reader.messages(connections) if connections else ():
        event: Any = reader.deserialize(data, FAULT_EVENT)
        time, key = max(stamp_ns(event) - clock.start_ns, 0) / 1e9, (connection.topic, event.name)
        if event.active:
            places[key] = len(faults)
            faults.append(
                RecordedFault(event.name, event.sensor, event.type, event.topics, time, clock.duration_ns / 1e9)
            )
        elif key in places:
            faults[places[key]] = faults[places[key]]._replace(end=time)
    return [fault for fault in faults if fault.end > 0]


def fault_chart(faults: Sequence[RecordedFault], topics: Sequence[TopicTimes], clock: BagClock) -> Iterator[Card]:
    if not (shown := faults[:_MOST_ROWS]):
        return
    figure = new_figure(0.8 + 0.36 * len(shown))
    axes = figure.add_subplot(xlabel="time [s]", xlim=(0, clock.duration_ns / 1e9), ylim=(len(shown) - 0.5, -0.5))
    for row, fault in enumerate(shown):
        axes.barh(row, fault.end - fault.start, 0.8, fault.start, color=FAULT_COLOR, alpha=0.3)
        if topic := next((each for each in topics if each.name in fault.topics and each.is_stamped), None):
            arrivals = (topic.pairs_ns[:, 1] - clock.start_ns) / 1e9
            axes.plot(arrivals, np.full(len(arrivals), row), "|", color="#343a40", markersize=7, markeredgewidth=0.5)
    axes.set_yticks(range(len(shown)), [f"{fault.name}: {fault.type} of {fault.sensor}" for fault in shown])
    axes.grid(False, axis="y")
    spans = "; ".join(f"{fault.name} from {fault.start:.3f} to {fault.end:.3f} s" for fault in shown)
    more = f", and {len(faults) - len(shown)} more" if len(faults) > len(shown) else ""
    yield Card("Scheduled faults", f"{spans}{more}. Each tick is the arrival of a sample.", [figure_address(figure)])
