"""The two files of a rosbag2 folder. rosbags could write them, but with no checksums and under another name."""

import collections
import fcntl
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from mcap.writer import CompressionType, Writer
from rosbags.interfaces import Qos

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.rosbags_internals import dump_qos
from sensor_sim.recording.mcap_internals import add_messages

METADATA_FILE = "metadata.yaml"
LATEST_VERSION = 9
# These are rosbag2's names, within the MCAP file, for its copy of the metadata and for what it notes of a channel.
METADATA_RECORD, METADATA_ENTRY = "rosbag2", "serialized_metadata"
QOS_ENTRY, HASH_ENTRY = "offered_qos_profiles", "topic_type_hash"


class BagTopic(NamedTuple):
    name: str
    type: str
    definition: bytes
    type_hash: str
    offered: Sequence[Qos]
    definition_format: str = "ros2msg"
    message_format: str = "cdr"


class BagFiles:
    """A new bag. `ros2 bag reindex` finds only a file whose name ends in a number, so that is `NAME_0.mcap`.

    `compression` is that of MCAP's own chunks, which every reader of MCAP undoes. The metadata's `compression_format`
    means another kind, of whole files or single messages, and so stays empty.
    """

    def __init__(
        self,
        path: Path,
        custom_data: Mapping[str, str],
        version: int = LATEST_VERSION,
        file_name: str = "",
        compression: str = "none",
    ) -> None:
        # The metadata names the file, and YAML holds nothing but Unicode.
        self.mcap_path = path / (file_name or f"{path.name}_0.mcap".encode(errors="replace").decode())
        try:
            path.mkdir(parents=True)
            self._file = self.mcap_path.open("xb")
            fcntl.flock(self._file, fcntl.LOCK_EX)  # Even on another machine, this tells `repair` that we are alive.
        except OSError as error:
            raise ConfigError(f"cannot create the bag {path}: {error}") from None
        self._custom_data, self._version = dict(custom_data), version
        self._schemas: dict[tuple[str, str, bytes], int] = {}
        self._topics: dict[int, BagTopic] = {}
        self.counts = collections.Counter[int]()
        """How many messages each channel has."""
        self.message_compression = ""
        """The format in which another recorder has compressed each of the messages that `repair` copies."""
        self._first_ns, self._last_ns = 2**63 - 1, 0
        self._writer = Writer(self._file, compression=CompressionType[compression.upper()])
        self._writer.start(profile="ros2")
        self._is_described = False

    def add_topic(self, topic: BagTopic) -> int:
        """Returns its channel."""
        if not self._is_described:  # What made the bag is then known even if it is never closed.
            self._describe()
        schema = topic.type, topic.definition_format, topic.definition
        if schema not in self._schemas:
            self._schemas[schema] = self._writer.register_schema(*schema)
        offered = dump_qos(topic.offered, self._version)
        notes = {QOS_ENTRY: offered if isinstance(offered, str) else _dump(offered), HASH_ENTRY: topic.type_hash}
        channel = self._writer.register_channel(topic.name, topic.message_format, self._schemas[schema], notes)
        self._topics[channel] = topic
        return channel

    def write(self, channel: int, time_ns: int, data: bytes, publish_ns: int | None = None) -> None:
        self.write_all([(channel, time_ns, data, time_ns if publish_ns is None else publish_ns)])

    def write_all(self, messages: Sequence[tuple[int, int, bytes, int]]) -> None:
        """Each has its channel, its time, its bytes and the time at which it was published. There is at least one."""
        add_messages(self._writer, messages)
        channels, times_ns, _, _ = zip(*messages, strict=True)
        self.counts.update(channels)
        self._first_ns, self._last_ns = min(self._first_ns, *times_ns), max(self._last_ns, *times_ns)

    def flush(self) -> None:
        """End the chunk, and hand it to the operating system."""
        self._writer.flush()

    def close(self) -> None:
        """Write the index, and then metadata.yaml, which marks the bag as whole."""
        with self._file:
            self.flush()
            metadata = self._describe()
            self._writer.finish()
        partial = self.mcap_path.with_name(f"{METADATA_FILE}.tmp")
        partial.write_text(_dump({"rosbag2_bagfile_information": metadata}), encoding="utf-8")
        partial.replace(partial.with_name(METADATA_FILE))

    def abandon(self) -> None:
        self._file.close()

    def _describe(self) -> dict[str, Any]:
        """The metadata so far, which this also puts into the MCAP file. A reader takes the last one there."""
        extent = {
            "starting_time": {"nanoseconds_since_epoch": self._first_ns},
            "duration": {"nanoseconds": max(self._last_ns - self._first_ns, 0)},
            "message_count": self.counts.total(),
        }
        topics = [
            {
                "topic_metadata": {
                    "name": topic.name,
                    "type": topic.type,
                    "serialization_format": topic.message_format,
                    QOS_ENTRY: dump_qos(topic.offered, self._version),
                    "type_description_hash": topic.type_hash,
                },
                "message_count": self.counts[channel],
            }
            for channel, topic in self._topics.items()
        ]
        metadata = {
            "version": self._version,
            "storage_identifier": "mcap",
            **extent,
            "topics_with_message_count": topics,
            "compression_format": self.message_compression,
            "compression_mode": "MESSAGE" if self.message_compression else "",
            "relative_file_paths": [self.mcap_path.name],
            "files": [{"path": self.mcap_path.name, **extent}],
            "custom_data": self._custom_data,
            "ros_distro": "",
        }
        self._writer.add_metadata(METADATA_RECORD, {METADATA_ENTRY: _dump(metadata)})
        self._is_described = True
        return metadata


class _PlainDumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _dump(value: Any) -> str:
    return yaml.dump(value, Dumper=_PlainDumper, sort_keys=False, allow_unicode=True)
