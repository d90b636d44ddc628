"""When each topic's messages were captured and delivered."""

import array
import struct
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.collections import LineCollection

from sensor_sim.analysis.report.clock import is_on_another_clock
from sensor_sim.analysis.report.panel import Card, figure_address, is_absence, new_figure
from sensor_sim.compute.spatial import Array

_WINDOW_NS = 300_000_000
_MOST_ROWS, _MOST_CHARTS = 40, 4
_NOT_CHARTED = ("sensor_msgs/msg/CameraInfo", "sensor_sim/msg/FaultEvent")
_CAPTURE, _DELIVERY = "#1c6fd6", "#e8590c"


class TopicTimes:
    def __init__(self, name: str, type_name: str, is_stamped: bool) -> None:
        self.name, self.type, self.is_stamped = name, type_name, is_stamped
        self.count = self.first_ns = self.last_ns = 0
        """The times are those in the bag."""
        self._pairs_ns = array.array("q")

    def add(self, delivery_ns: int, data: bytes) -> None:
        if self.is_stamped:  # The stamp follows CDR's four bytes, the second of which gives the byte order.
            seconds, nanoseconds = struct.unpack_from("<iI" if data[1] & 1 else ">iI", data, 4)
            self._pairs_ns.extend((seconds * 10**9 + nanoseconds, delivery_ns))
        self.first_ns, self.last_ns = self.first_ns if self.count else delivery_ns, delivery_ns
        self.count += 1

    @property
    def pairs_ns(self) -> Array:
        """(messages, 2): each stamp and its delivery. There are none without stamps."""
        return np.reshape(self._pairs_ns, (-1, 2))

    @property
    def rate(self) -> float | None:
        """While the topic was there [Hz]."""
        intervals = np.diff(self.pairs_ns[:, 0]) / 1e9
        intervals = intervals[~is_absence(np.abs(intervals))]  # A clock that jumps may jump back.
        return len(intervals) / intervals.sum() if intervals.sum() > 0 else None

    @property
    def has_other_clock(self) -> bool:
        """Whether its stamps are on another clock than its times in the bag, so that its delay is unknown."""
        return self.is_stamped and is_on_another_clock(np.abs(np.diff(self.pairs_ns)).max(initial=0))

    @property
    def delays(self) -> list[float]:
        """The least, the mean and the most [ms], if they are known."""
        delays = np.diff(self.pairs_ns) / 1e6
        return [delays.min(), delays.mean(), delays.max()] if len(delays) and not self.has_other_clock else []

    def window(self, start_ns: int) -> Array:
        """The pairs that a chart from that time shows."""
        pairs = self.pairs_ns
        return pairs[(start_ns <= pairs[:, 0]) & (pairs[:, 0] < start_ns + _WINDOW_NS)]


def timing_charts(topics: Sequence[TopicTimes], start_ns: int, duration_ns: int) -> Iterator[Card]:
    """The first is a third of the way into the bag. Further ones show the topics that had no message then."""
    left = [topic for topic in topics if topic.rate and topic.delays and topic.type not in _NOT_CHARTED]
    window_ns = start_ns + duration_ns // 3
    for _ in range(_MOST_CHARTS):
        if shown := [topic for topic in left if len(topic.window(window_ns))]:
            yield _chart(shown[:_MOST_ROWS], window_ns, start_ns)
        if not (left := [topic for topic in left if topic not in shown]):
            return
        window_ns = left[0].pairs_ns[left[0].count // 3, 0]


def _chart(rows: Sequence[TopicTimes], window_ns: int, start_ns: int) -> Card:
    figure = new_figure(1 + 0.42 * len(rows))
    axes = figure.add_subplot(xlabel="time [s]", ylim=(len(rows) - 0.4, -0.6))
    for row, topic in enumerate(rows):
        times = (topic.window(window_ns) - start_ns) / 1e9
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
