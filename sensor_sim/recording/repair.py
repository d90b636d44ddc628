"""Makes a whole bag of one whose writer was killed or ran out of disk."""

import contextlib
import fcntl
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

from mcap.records import Channel, McapRecord, Message, Schema
from rosbags.interfaces import Connection
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from sensor_sim.base.errors import ConfigError, SimulationError
from sensor_sim.base.rosbags_internals import messages_written, parse_qos
from sensor_sim.recording.bag import open_writer, unused_path
from sensor_sim.recording.mcap_internals import has_ending, whole_records
from sensor_sim.recording.reading import bag_folder, open_reader

_log = logging.getLogger(__name__)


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
            if (count := messages_written(writer)) == 0:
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
        if not has_ending(file):
            return False
    with contextlib.suppress(ConfigError), open_reader(source):
        return True
    return False


def _copy_messages(source: Path, writer: Writer) -> bool:
    """Copy up to the first damage. Returns whether the file's end is all that was damaged."""
    with source.open("rb") as file:
        try:
            _copy_records(whole_records(file), writer)
        except OSError:
            raise
        except Exception:  # The parsers raise anything at all on damaged bytes.
            return False
    return True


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
