"""A bag that is being exported: its topics, what made it, and passes over its messages."""

import collections
import dataclasses
import logging
import struct
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from rich.progress import Progress
from rosbags.highlevel import AnyReader

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import Message
from sensor_sim.recording.bag_files import METADATA_FILE
from sensor_sim.recording.contents import BagContents
from sensor_sim.recording.reading import stamp_ns

_log = logging.getLogger(__name__)

NONE = "none"
"""In place of a topic, it leaves that kind of sensor out."""


@dataclasses.dataclass(frozen=True)
class Choices:
    """What the user has picked among the bag's contents. Each is named as its option of the command."""

    camera: Sequence[str] = ()
    depth: str | None = None
    imu: str | None = None
    lidar: str | None = None
    truth: str | None = None
    truth_frame: str | None = None
    label: Sequence[str] = ()


class Clock(NamedTuple):
    """A sensor's own clock, by the manual's equation."""

    offset: float = 0.0
    drift: float = 0.0
    start_ns: int = 0

    def true_ns(self, stamps_ns: Array) -> Array:
        ahead = (self.offset * 1e9 + self.drift * (stamps_ns - self.start_ns)) / (1 + self.drift)
        return stamps_ns - np.rint(ahead).astype(np.int64)

    def stamps_ns(self, true_ns: Array) -> Array:
        return true_ns + np.rint(self.offset * 1e9 + self.drift * (true_ns - self.start_ns)).astype(np.int64)


class ExportedBag(BagContents):
    def __init__(self, folder: Path, reader: AnyReader, choices: Choices, progress: Progress) -> None:
        super().__init__(reader)
        self.folder, self.choices, self._progress = folder, choices, progress
        self.parameters = _parameters(folder)
        """The simulator's settings. Another recorder's bag has none."""
        self.stamps: dict[str, Array] = {}
        """For each surveyed topic: in order, and each once."""
        if "clock_" in str([self.parameters.get(key) for key in ("faults", "randomize")]):
            _log.warning("a fault or a draw changes a sensor's clock, which the ground truth does not allow for")

    def named(self, option: str, name: str, types: Sequence[str]) -> str:
        """The topic that an option names."""
        if (topic := "/" + name.lstrip("/")) not in self.topics(*types):
            raise ConfigError(f"--{option}: {unknown_name('topic', topic, self.topics(*types))}")
        return topic

    def one(self, option: str, types: Sequence[str], suits: Callable[[str], bool] = bool) -> str | None:
        """The topic that the option names, or else the only one that suits."""
        if name := getattr(self.choices, option):
            return None if name == NONE else self.named(option, name, types)
        found = [topic for topic in self.topics(*types) if not is_truth(topic) and suits(topic)]
        if len(found) > 1:
            raise ConfigError(f"choose one of {', '.join(found)} with --{option}")
        return found[0] if found else None

    def survey(self, stamped: Iterable[str], *listeners: Mapping[str, Callable[[Message], None]]) -> None:
        """The first pass. It notes the stamps of some topics, and hands the messages of others to their listeners."""
        stamps = {topic: array("q") for topic in stamped}
        for topic, data in self._read(set(stamps).union(*listeners), "Reading"):
            if topic in stamps:  # A header comes first, after CDR's four bytes that give the byte order.
                seconds, nanoseconds = struct.unpack_from("<iI" if data[1] else ">iI", data, 4)
                stamps[topic].append(seconds * 10**9 + nanoseconds)
            if waiting := [each[topic] for each in listeners if topic in each]:
                message = self.reader.deserialize(data, self.types[topic])
                for listener in waiting:
                    listener(message)
        for topic, found in stamps.items():
            self.stamps[topic] = np.unique(found)
            if len(found) > 1 and len(self.stamps[topic]) == 1:
                raise ConfigError(f"all messages of {topic} have the same stamp: have its driver stamp them")
            if repeats := len(found) - len(self.stamps[topic]):
                _log.warning("%d messages of %s repeat an earlier stamp, and are left out", repeats, topic)

    def messages(self, topics: Iterable[str]) -> Iterator[tuple[str, int, Message]]:
        """The second pass: topic, stamp and message, in the bag's order. Of those with one stamp, only the first."""
        seen = collections.defaultdict[str, set[int]](set)
        for topic, data in self._read(set(topics), "Writing"):
            message = self.reader.deserialize(data, self.types[topic])
            if (stamp := stamp_ns(message)) not in seen[topic]:
                seen[topic].add(stamp)
                yield topic, stamp, message

    def rate(self, topic: str) -> float:
        """[Hz], whatever was lost in between; 0 for a single message."""
        periods = np.diff(self.stamps[topic])
        return round(1e9 / float(np.median(periods)), 3) if len(periods) else 0.0

    def sensor(self, topic: str) -> Mapping[str, Any]:
        """The keys of the simulated sensor that published a topic. If that was remapped, its frame tells."""
        frame = f"/{self.frame(topic)}"

        def evidence(name: str, keys: Mapping[str, Any]) -> tuple[int, bool, bool]:
            given = [each.lstrip("/~") for each in keys.get("topics", {}).values()]
            own = keys.get("frame_id") or name
            frames = (own, *(keys.get(f"{each}_frame_id") or f"{own}_{each}" for each in ("optical", "depth_optical")))
            matched = max((len(each) for each in given if topic.endswith(f"/{each}")), default=0)
            return matched, any(frame.endswith(f"/{each}") for each in frames), f"/{name}/" in topic

        sensors = self.parameters.get("sensors") or {}
        best = max(sensors.items(), key=lambda item: evidence(*item), default=None)
        return dict(best[1]) if best and any(evidence(*best)) else {}

    def clock(self, topic: str) -> Clock:
        keys = {} if is_truth(topic) else self.sensor(topic)
        start_ns = round(self.parameters.get("start_time", 0) * 1e9)
        return Clock(keys.get("clock_offset", 0.0), keys.get("clock_drift", 0.0), start_ns)

    def true_ns(self, topic: str) -> Array:
        """When each of a surveyed topic's messages was captured."""
        return self.clock(topic).true_ns(self.stamps[topic])

    def _read(self, topics: set[str], activity: str) -> Iterator[tuple[str, bytes]]:
        if connections := [each for each in self.connections if each.topic in topics]:  # None would mean all.
            task = self._progress.add_task(f"{activity} {self.folder.name}", total=sum(c.msgcount for c in connections))
            for connection, _, data in self.reader.messages(connections):
                yield connection.topic, data
                self._progress.advance(task)
            self._progress.remove_task(task)


def is_truth(topic: str) -> bool:
    """Whether it is the error-free twin of a sensor's topic."""
    return "/truth/" in topic


def nearest(sorted_ns: Array, wanted_ns: Array) -> Array:
    """The index of the nearest time, for each that is wanted."""
    return np.searchsorted(sorted_ns[:-1] + np.diff(sorted_ns) // 2, wanted_ns)


def _parameters(folder: Path) -> dict[str, Any]:
    metadata = yaml.load((folder / METADATA_FILE).read_bytes(), yaml.CSafeLoader)["rosbag2_bagfile_information"]
    facts = metadata.get("custom_data") or {}
    return (
        dict(yaml.load(facts["config"], yaml.CSafeLoader)["/**"]["ros__parameters"])
        if "sensor_sim_version" in facts
        else {}
    )
