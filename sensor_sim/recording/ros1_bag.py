"""Reading ROS 1 bags one chunk at a time. The rosbags library would first load an index of every message."""

import bz2
import collections
import io
import struct
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import lz4.frame
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from sensor_sim.base.errors import ConfigError
from sensor_sim.messages import Message

_MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _BAG_HEADER, _INDEX, _CHUNK, _CHUNK_INFO, _CONNECTION = (bytes([code]) for code in range(2, 8))
_INDEX_ENTRY_SIZE = 12  # bytes
_DECOMPRESSORS = {b"none": bytes, b"bz2": bz2.decompress, b"lz4": lz4.frame.decompress}
_CAMERA_INFO = "sensor_msgs/msg/CameraInfo"


class Ros1Connection(NamedTuple):
    path: Path
    number: bytes
    topic: str
    msgtype: str
    msgcount: int


class Ros1Reader:
    """It has the members of rosbags' `AnyReader` that a pass over a bag needs. The files are the parts of one bag."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._store = get_typestore(Stores.ROS1_NOETIC)
        self._definitions: dict[str, str] = {}
        self._ends_ns: list[int] = []
        self.connections = [connection for path in paths for connection in self._connections_of(path)]
        self.duration = max(self._ends_ns, default=0) - min(self._ends_ns, default=0)
        """[ns]"""

    def messages(self, connections: Collection[Ros1Connection]) -> Iterator[tuple[Ros1Connection, int, bytes]]:
        """In the order in which they were written, with their log times."""
        for path in dict.fromkeys(each.path for each in connections):
            wanted = {each.number: each for each in connections if each.path == path}
            for chunk in _chunks(path, wanted):
                for fields, size in _records(chunk):
                    if fields[b"op"] == _MESSAGE and fields[b"conn"] in wanted:
                        yield wanted[fields[b"conn"]], _time_ns(fields[b"time"]), chunk.read(size)

    def deserialize(self, data: bytes, type_name: str) -> Message:
        if type_name not in self._store.types:
            types = get_types_from_msg(self._definitions[type_name], type_name)
            self._store.register({name: each for name, each in types.items() if name not in self._store.types})
        message: Message = self._store.deserialize_ros1(data, type_name)
        if type_name == _CAMERA_INFO:  # ROS 2 writes these four in lower case.
            message.d, message.k, message.r, message.p = message.D, message.K, message.R, message.P
        return message

    def _connections_of(self, path: Path) -> Iterator[Ros1Connection]:
        counts, found = collections.Counter[bytes](), 0
        expected = None
        with path.open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise ConfigError(f"{path} is no ROS 1 bag of version 2.0. `rosbag fix` converts older ones")
            for fields, size in _records(file):
                if fields[b"op"] == _BAG_HEADER and any(fields[b"index_pos"]):
                    expected = int.from_bytes(fields[b"conn_count"], "little")
                elif fields[b"op"] == _INDEX:
                    counts[fields[b"conn"]] += int.from_bytes(fields[b"count"], "little")
                elif fields[b"op"] == _CHUNK_INFO:
                    ends_ns = [*self._ends_ns, _time_ns(fields[b"start_time"]), _time_ns(fields[b"end_time"])]
                    self._ends_ns = [min(ends_ns), max(ends_ns)]
                elif fields[b"op"] == _CONNECTION:  # These follow the last chunk.
                    details, found = _fields(file.read(size)), found + 1
                    type_name = details[b"type"].decode().replace("/", "/msg/")
                    self._definitions[type_name] = details[b"message_definition"].decode(errors="replace")
                    topic = "/" + fields[b"topic"].decode().lstrip("/")
                    yield Ros1Connection(path, fields[b"conn"], topic, type_name, counts[fields[b"conn"]])
        if found != expected:
            raise ConfigError(f"{path} was cut short, or is still being recorded: run `rosbag reindex` on it")


def _chunks(path: Path, wanted: Collection[bytes]) -> Iterator[BinaryIO]:
    """Those that hold messages of these connections, as the index records after each tell."""
    with path.open("rb") as file:
        file.seek(len(_MAGIC))
        unread = None
        for fields, size in _records(file):
            if fields[b"op"] == _CHUNK:
                unread = file.tell(), size, fields[b"compression"]
            elif fields[b"op"] == _INDEX and unread and fields[b"conn"] in wanted:
                (start, length, compression), unread = unread, None
                file.seek(start)
                try:
                    content = _DECOMPRESSORS[compression](file.read(length))
                except (KeyError, OSError, RuntimeError, ValueError):
                    raise ConfigError(f"{path} is damaged: the chunk at byte {start} cannot be unpacked") from None
                yield io.BytesIO(content)


def _records(file: BinaryIO) -> Iterator[tuple[dict[bytes, bytes], int]]:
    """Each one's header, and the size of its data, at which the file then stands. One that is cut short ends them."""
    start, end = file.tell(), file.seek(0, io.SEEK_END)
    while start + 4 <= end:
        file.seek(start)
        header_size = int.from_bytes(file.read(4), "little")
        if start + header_size + 8 > end:
            return
        fields, size = _fields(file.read(header_size)), int.from_bytes(file.read(4), "little")
        if fields[b"op"] == _INDEX:  # Early recorders overstated this size.
            size = _INDEX_ENTRY_SIZE * int.from_bytes(fields[b"count"], "little")
        if (start := start + header_size + size + 8) <= end:
            yield fields, size


def _fields(header: bytes) -> dict[bytes, bytes]:
    """A field that is missing reads as empty."""
    fields, start = collections.defaultdict[bytes, bytes](bytes), 0
    while start < len(header):
        end = start + 4 + struct.unpack_from("<I", header, start)[0]
        name, _, value = header[start + 4 : end].partition(b"=")
        fields[name], start = value, end
    return fields


def _time_ns(field: bytes) -> int:
    seconds, nanoseconds = struct.unpack("<II", field)
    return int(seconds * 10**9 + nanoseconds)
