"""What an open bag holds: its topics, and the first message of each."""

import collections
from typing import Any

from sensor_sim.base.errors import ConfigError
from sensor_sim.messages import Message
from sensor_sim.recording.bag_files import METADATA_FILE


class BagContents:
    def __init__(self, reader: Any) -> None:
        """`reader` is rosbags' `AnyReader`, or a `Ros1Reader`."""
        self.reader = reader
        self.connections = [each for each in reader.connections if each.msgcount]
        self.types: dict[str, str] = {each.topic: each.msgtype for each in self.connections}
        """Of the topics that have messages."""
        self.counts = collections.Counter[str]()
        for each in self.connections:
            self.counts[each.topic] += each.msgcount
        self._first: dict[str, Message] = {}

    def topics(self, *types: str) -> list[str]:
        return sorted(topic for topic, kind in self.types.items() if kind in types)

    def first(self, topic: str) -> Message:
        if topic not in self._first:
            connections = [
                each for each in self.connections if (each.topic, each.msgtype) == (topic, self.types[topic])
            ]
            for connection, _, data in self.reader.messages(connections):
                return self._first.setdefault(topic, self.reader.deserialize(data, connection.msgtype))
            raise ConfigError(f"{topic} has no messages, though {METADATA_FILE} counts some: run `sensor_sim repair`")
        return self._first[topic]

    def frame(self, topic: str) -> str:
        return str(self.first(topic).header.frame_id.lstrip("/"))
