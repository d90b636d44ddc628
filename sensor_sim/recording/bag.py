"""Writes a stream's messages as a rosbag2 directory (MCAP)."""

import atexit
import contextlib
import logging
import os
import shlex
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Self

from rosbags.interfaces import Qos as BagQos
from rosbags.interfaces import QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime

from sensor_sim.base.errors import ConfigError, SimulationError
from sensor_sim.config.outputs import Qos
from sensor_sim.messages import typestore
from sensor_sim.recording.bag_files import LATEST_VERSION, BagFiles, BagTopic
from sensor_sim.stream.topics import Message, Topic

_log = logging.getLogger(__name__)

_WAKE_PERIOD = 0.02  # s
_FLUSH_PERIOD = 0.4  # A killed process loses at most this many seconds.
_MOST_BYTES_WAITING = 64 << 20
_FOREVER = QosTime(9223372036, 854775807)  # This is how ROS writes an infinite duration.


def refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise ConfigError(f"{path} exists already, and a bag is never overwritten: choose a new folder")


def unused_path(path: Path) -> Path:
    """`path`, or else the first of `path_2`, `path_3`, ... that does not exist."""
    candidate, number = path, 1
    while os.path.lexists(candidate):
        number += 1
        candidate = path.with_name(f"{path.name}_{number}")
    return candidate


class BagWriter:
    """Writes on a thread of its own, so that a slow disk does not delay a delivery. Log time is availability time."""

    def __init__(
        self, path: Path, custom_data: Mapping[str, str], version: int = LATEST_VERSION, compression: str = "none"
    ) -> None:
        refuse_existing(path)
        self.path, self._process = path, os.getpid()
        self._files = BagFiles(path, custom_data, version, compression=compression)
        self._channels: dict[tuple[str, str], int] = {}
        self._waiting: deque[tuple[Sequence[Message], int]] = deque()
        self._bytes_accepted = self._bytes_written = 0  # Each is changed by one thread only.
        self._failure: Exception | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._write_until_closed, name="bag", daemon=True)
        self._thread.start()
        atexit.register(self.close)  # A program that ends without closing still leaves a whole bag.

    def write(self, messages: Sequence[Message]) -> None:
        """A topic enters the bag with its first message, whenever that comes."""
        if os.getpid() != self._process:
            raise SimulationError(f"this process was forked, and the writer of {self.path} stayed in its parent")
        if messages:
            size = sum(map(len, map(itemgetter(2), messages)))
            self._waiting.append((tuple(messages), size))
            self._bytes_accepted += size
        while self._bytes_accepted - self._bytes_written > _MOST_BYTES_WAITING and self._failure is None:
            time.sleep(_WAKE_PERIOD / 10)
        if self._failure is not None:
            self.close()

    def close(self) -> None:
        """Write what is waiting, the index and metadata.yaml."""
        self._closing.set()
        self._thread.join()
        atexit.unregister(self.close)
        if self._failure is not None:
            raise SimulationError(
                f"cannot write the bag {self.path}: {self._failure}. What was recorded is kept: "
                f"make room, then run `sensor_sim repair {shlex.quote(str(self.path))}`"
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _write_until_closed(self) -> None:
        flushed_at = time.monotonic()
        try:
            while True:
                is_last_round = self._closing.wait(_WAKE_PERIOD)
                for _ in range(len(self._waiting)):
                    messages, size = self._waiting.popleft()
                    self._write_now(messages)
                    self._bytes_written += size
                if is_last_round:
                    self._files.close()
                    return
                if time.monotonic() - flushed_at > _FLUSH_PERIOD:
                    self._files.flush()
                    flushed_at = time.monotonic()
        except Exception as error:
            self._failure = error
            with contextlib.suppress(OSError):
                self._files.abandon()

    def _write_now(self, messages: Sequence[Message]) -> None:
        channels = {topic: self._channel(topic) for topic in dict.fromkeys(map(itemgetter(1), messages))}
        self._files.write_all([(channels[topic], time_ns, data, time_ns) for time_ns, topic, data in messages])

    def _channel(self, topic: Topic) -> int:
        """A topic that comes back with the same name and type goes on where it ended, with its first QoS."""
        identity = topic.name, topic.type
        if identity not in self._channels:
            if any(name == topic.name for name, _ in self._channels):
                _log.warning(
                    "%s has come back as a %s. The bag %s keeps both types, but `ros2 bag play` cannot play that topic",
                    *identity,
                    self.path,
                )
            definition = typestore().generate_msgdef(topic.type, ros_version=2)[0].encode()
            described = BagTopic(*identity, definition, typestore().hash_rihs01(topic.type), [_offered(topic.qos)])
            self._channels[identity] = self._files.add_topic(described)
        return self._channels[identity]


def _offered(qos: Qos) -> BagQos:
    return BagQos(
        history=QosHistory[qos.history.upper()],
        depth=qos.depth,
        reliability=QosReliability[qos.reliability.upper()],
        durability=QosDurability[qos.durability.upper()],
        deadline=_FOREVER,
        lifespan=_FOREVER,
        liveliness=QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=_FOREVER,
        avoid_ros_namespace_conventions=False,
    )
