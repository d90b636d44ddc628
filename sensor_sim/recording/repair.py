"""Makes a whole bag of one whose writer was killed or ran out of disk."""

import contextlib
import fcntl
import io
import logging
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, McapRecord, Message, Schema
from mcap.stream_reader import breakup_chunk
from mcap.writer import MCAP0_MAGIC
from rosbags.interfaces import Connection
from rosbags.rosbag2 import Writer
from rosbags.rosbag2.metadata import parse_qos
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from sensor_sim.base.errors import ConfigError, SimulationError
from sensor_sim.recording.bag import open_writer, unused_path
from sensor_sim.recording.reading import bag_folder, open_reader

_log = logging.getLogger(__name__)

_RECORD_HEAD = struct.Struct("<BQ")  # its opcode and length
_LONGEST_RECORD = 1 << 32


def repair(bag: Path) -> int | None:
    """Rewrite the bag from its intact messages and return their number, or None if it was whole already."""
    bag = bag_folder(bag)
    files = list(bag.glob("*.mcap"))
    if len(files) != 1:
        raise ConfigError(f"{bag} is not a bag that sensor_sim recorded: that is a folder with one .mcap file")
    try:
        if _was_closed(files[0]):
            return None
        with tempfile.TemporaryDirectory(dir=bag) as scratch:
            writer = open_writer(Path(scratch, files[0].stem))
            was_only_cut = _copy_messages(files[0], writer)
            writer.close()
            if (count := sum(writer.counts.values())) == 0:
                raise ConfigError(f"{files[0]} holds no intact message, and was left as it is")
            if not was_only_cut:
                kept = files[0].replace(unused_path(files[0].with_suffix(".damaged")))
                _log.warning("not all of %s could be read, so the original is kept as %s", files[0], kept.name)
            # The damaged file goes only once its replacement is complete.
            for name in (files[0].name, "metadata.yaml"):
                (writer.path / name).replace(bag / name)
    except OSError as error:
        raise SimulationError(f"cannot repair {bag}, which takes room for a copy of it: {error}") from None
    return count


def _was_closed(source: Path) -> bool:
    """Whether the writer got to the end of both its files. Raises ConfigError if it is still at work."""
    with source.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConfigError(f"{source.parent} is still being recorded: stop that run first") from None
        file.seek(max(source.stat().st_size - len(MCAP0_MAGIC), 0))
        if file.read() != MCAP0_MAGIC:
            return False
    with contextlib.suppress(ConfigError), open_reader(source):
        return True
    return False


def _copy_messages(source: Path, writer: Writer) -> bool:
    """Up to the first damage. Returns whether the file's end is all that was damaged."""
    with source.open("rb") as file:
        try:
            _copy_records(_whole_records(file), writer)
        except OSError:
            raise
        except Exception:  # the parsers raise anything at all on damaged bytes
            return False
    return True


def _whole_records(file: BinaryIO) -> Iterator[McapRecord]:
    """The library's own reader cannot tell a record that is cut short from one that is damaged within."""
    file.seek(len(MCAP0_MAGIC))
    while len(head := file.read(_RECORD_HEAD.size)) == _RECORD_HEAD.size:
        code, length = _RECORD_HEAD.unpack(head)
        opcode = Opcode(code)
        if length > _LONGEST_RECORD:
            raise ValueError(f"a record of {length} bytes")
        if len(content := file.read(length)) < length or opcode == Opcode.DATA_END:
            return
        stream = ReadDataStream(io.BytesIO(content))
        if opcode == Opcode.CHUNK:
            chunk = Chunk.read(stream)
            if stream.count < length:
                raise ValueError("a chunk that holds more than it says")
            yield from breakup_chunk(chunk)
        elif opcode == Opcode.MESSAGE:
            yield Message.read(stream, length)
        elif opcode in (Opcode.SCHEMA, Opcode.CHANNEL):
            yield (Schema if opcode == Opcode.SCHEMA else Channel).read(stream)


def _copy_records(records: Iterator[McapRecord], writer: Writer) -> None:
    schemas: dict[int, Schema] = {}
    connections: dict[int, Connection] = {}
    for record in records:
        if isinstance(record, Schema):
            schemas[record.id] = record
        elif isinstance(record, Channel) and record.id not in connections:
            schema = schemas[record.schema_id]
            types = get_typestore(Stores.EMPTY)
            types.register(get_types_from_msg(schema.data.decode(), schema.name))
            qos = parse_qos(record.metadata["offered_qos_profiles"])
            connections[record.id] = writer.add_connection(
                record.topic, schema.name, typestore=types, offered_qos_profiles=qos
            )
        elif isinstance(record, Message):
            writer.write(connections[record.channel_id], record.log_time, record.data)
