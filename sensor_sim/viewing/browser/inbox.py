"""Where messages wait for the next frame. Old ones fall out, so whoever adds them never waits for a browser."""

import collections
import threading
from collections.abc import Iterable
from typing import NamedTuple

from sensor_sim.stream import Message

_NEWEST_ONLY = {f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage", "PointCloud2", "LaserScan")}
_MOST_MESSAGES, _MOST_BYTES = 4096, 8_000_000  # These are of each other topic.

Arrival = tuple[int, bytes]
"""When a message was delivered [ns], and its bytes."""


class Mail(NamedTuple):
    """What has come since the last frame."""

    time_ns: int
    by_topic: dict[str, collections.deque[Arrival]]
    follows_jump: bool
    """Whether the clock was set meanwhile, so that all earlier messages are void."""


class Inbox:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_topic: dict[str, collections.deque[Arrival]] = {}
        self._time_ns, self._has_jumped = 0, False

    def add(self, messages: Iterable[Message], now_ns: int, follows_jump: bool = False) -> None:
        with self._lock:
            self._time_ns = now_ns
            if follows_jump:
                self._by_topic, self._has_jumped = {}, True
            for time_ns, topic, data in messages:
                if (queue := self._by_topic.get(topic.name)) is None:
                    depth = 1 if topic.type in _NEWEST_ONLY else min(1 + _MOST_BYTES // (1 + len(data)), _MOST_MESSAGES)
                    queue = self._by_topic[topic.name] = collections.deque(maxlen=depth)
                queue.append((time_ns, data))

    def take(self) -> Mail:
        with self._lock:
            mail = Mail(self._time_ns, self._by_topic, self._has_jumped)
            self._by_topic, self._has_jumped = {}, False
        return mail
