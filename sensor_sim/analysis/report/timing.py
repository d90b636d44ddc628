"""When each topic's messages were captured and delivered."""

import dataclasses
import math
import struct
from collections.abc import Sequence

import numpy as np
from matplotlib.collections import LineCollection

from sensor_sim.analysis.report.panel import Card, figure_address, new_figure

_WINDOW_NS = 300_000_000
_MOST_ROWS = 40
_CAPTURE, _DELIVERY = "#1c6fd6", "#e8590c"


@dataclasses.dataclass
class TopicTimes:
    name: str
    type: str
    is_stamped: bool
    window_ns: int
    """Where the chart starts."""
    count: int = 0
    first_ns: int = 0
    last_ns: int = 0
    least_delay_ns: float = math.inf
    most_delay_ns: float = -math.inf
    total_delay_ns: int = 0
    charted: list[tuple[int, int]] = dataclasses.field(default_factory=list)

    def add(self, delivery_ns: int, data: bytes) -> None:
        capture_ns = delivery_ns
        if self.is_stamped:  # The stamp follows CDR's four bytes, the second of which gives the byte order.
            seconds, nanoseconds = struct.unpack_from("<iI" if data[1] & 1 else ">iI", data, 4)
            capture_ns = seconds * 10**9 + nanoseconds
            delay_ns = delivery_ns - capture_ns
            self.least_delay_ns, self.most_delay_ns = (
                min(self.least_delay_ns, delay_ns),
                max(self.most_delay_ns, delay_ns),
            )
            self.total_delay_ns += delay_ns
            if 0 <= capture_ns - self.window_ns < _WINDOW_NS:
                self.charted.append((capture_ns, delivery_ns))
        self.first_ns, self.last_ns = self.first_ns if self.count else capture_ns, capture_ns
        self.count += 1

    @property
    def rate(self) -> float | None:
        """[Hz]"""
        span_ns = self.last_ns - self.first_ns
        return (self.count - 1) * 1e9 / span_ns if self.is_stamped and span_ns > 0 else None

    @property
    def delays(self) -> list[float]:
        """The least, the mean and the most [ms]; none without stamps."""
        if not (self.is_stamped and self.count):
            return []
        return [self.least_delay_ns / 1e6, self.total_delay_ns / self.count / 1e6, self.most_delay_ns / 1e6]


def timing_chart(topics: Sequence[TopicTimes], start_ns: int) -> Card | None:
    rows = [topic for topic in topics if topic.charted and topic.type != "sensor_msgs/msg/CameraInfo"][:_MOST_ROWS]
    if not rows:
        return None
    figure = new_figure(1 + 0.42 * len(rows))
    axes = figure.add_subplot(xlabel="time [s]", ylim=(len(rows) - 0.4, -0.6))
    for row, topic in enumerate(rows):
        times = (np.array(topic.charted) - start_ns) / 1e9
        ends = np.stack([times, np.broadcast_to([row - 0.28, row + 0.28], times.shape)], axis=-1)
        axes.add_collection(LineCollection(list(ends), colors="#adb5bd", linewidths=0.7))
        for end, (label, color) in enumerate((("capture: the stamp", _CAPTURE), ("delivery", _DELIVERY))):
            size = 4.5 if len(times) < 40 else 2.2
            axes.plot(*ends[:, end].T, "o", color=color, markersize=size, label=None if row else label)
    axes.set_yticks(range(len(rows)), [topic.name for topic in rows])
    axes.grid(False, axis="y")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2)
    caption = "Each line joins a message's stamp to its time in the bag, which is when a subscriber gets it."
    return Card("Capture against delivery", caption, [figure_address(figure)])
