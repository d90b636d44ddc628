"""The clock that a bag's stamps are on, which need not be the one that its messages were logged by."""

import array
import bisect
import contextlib
from collections.abc import Generator

from rosbags.highlevel import AnyReader

_CLOCK = "rosgraph_msgs/msg/Clock"
_LONGEST_LAG_NS = 10**9  # A recorder on simulated time logs a tick at about the time that it tells.
_LONGEST_DELAY_NS = 86_400 * 10**9


def is_on_another_clock(delay_ns: float) -> bool:
    return abs(delay_ns) > _LONGEST_DELAY_NS


class BagClock:
    """Without `--use-sim-time`, `ros2 bag record` logs by the wall clock. The bag's `/clock` then gives the time."""

    def __init__(self, reader: AnyReader) -> None:
        self._logged_ns, self._told_ns = array.array("q"), array.array("q")
        with contextlib.closing(_ticks(reader)) as ticks:
            for logged_ns, told_ns in ticks:
                if not self._told_ns and abs(logged_ns - told_ns) < _LONGEST_LAG_NS:
                    break
                self._logged_ns.append(logged_ns)
                self._told_ns.append(told_ns)
        self.is_converted = bool(self._told_ns)
        self.start_ns = min(self._told_ns, default=reader.start_time)
        self.duration_ns = max(self._told_ns, default=reader.end_time) - self.start_ns

    def time_ns(self, logged_ns: int) -> int:
        """What a node on simulated time would have read then: the last tick, or else the first."""
        if not self.is_converted:
            return logged_ns
        return self._told_ns[max(bisect.bisect_right(self._logged_ns, logged_ns) - 1, 0)]


def _ticks(reader: AnyReader) -> Generator[tuple[int, int], None, None]:
    if connections := [each for each in reader.connections if (each.topic, each.msgtype) == ("/clock", _CLOCK)]:
        for _, logged_ns, data in reader.messages(connections):
            told = reader.deserialize(data, _CLOCK).clock  # type: ignore[attr-defined]
            yield logged_ns, told.sec * 10**9 + told.nanosec
