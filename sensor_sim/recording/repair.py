"""Makes a whole bag of one whose writer was killed or ran out of disk, or whose file is damaged."""

import contextlib
import dataclasses
import logging
import mmap
import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from mcap.records import Attachment, Channel, Message, Metadata, Schema
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore

from sensor_sim.base.errors import ConfigError, SimulationError
from sensor_sim.base.rosbags_internals import parse_qos
from sensor_sim.recording import bag_files
from sensor_sim.recording.bag import unused_path
from sensor_sim.recording.bag_files import METADATA_FILE, BagFiles, BagTopic
from sensor_sim.recording.open_files import refuse_open
from sensor_sim.recording.reading import bag_folder, refuse_unfinished
from sensor_sim.recording.salvage import Content, Damage, Found, has_ending, salvage

_log = logging.getLogger(__name__)

_MOST_GAPS_NAMED = 10


@dataclasses.dataclass
class _Survey:
    """What one pass over a file has found."""

    has_ending: bool
    count: int = 0
    unchecked_count: int = 0
    """The messages that no checksum vouches for."""
    is_damaged: bool = False
    """Other than by being cut short."""
    has_extras: bool = False
    """Whether it has records that a repaired bag does not take over."""
    gaps: list[tuple[int | None, int | None]] = dataclasses.field(default_factory=list)
    """The times of the messages before and after each damage."""
    schemas: dict[int, Found] = dataclasses.field(default_factory=dict)
    channels: dict[int, Found] = dataclasses.field(default_factory=dict)
    metadata: str = ""
    compression: str = "none"


class _Description(NamedTuple):
    """What a repaired bag takes over from the metadata."""

    custom_data: dict[str, str]
    version: int
    message_compression: str


def repair(bag: Path) -> int | None:
    """Rewrite the bag from its intact messages and return their number, or None if it was whole already."""
    bag = bag_folder(bag)
    refuse_unfinished(bag)
    source = _only_file(bag)
    try:
        state = _state(source)
        survey = _survey(source)
        if survey.unchecked_count:  # A rewritten bag has checksums, but they vouch only for the copy.
            _log.warning("%s has no checksums, so damage that lies wholly within a message would not show", bag)
        if survey.has_ending and not survey.is_damaged and _is_readable(bag, survey.count):
            return None
        return _rewrite(source, survey, state)
    except OSError as error:
        raise SimulationError(f"cannot repair {bag}, which takes room for a copy of it: {error}") from None


def _only_file(bag: Path) -> Path:
    """The new metadata.yaml names one file, so any other part, compressed or not, would drop out of the bag."""
    files, compressed = list(bag.glob("*.mcap")), list(bag.glob("*.mcap.zstd"))
    if len(files) == 1 and not compressed:
        return files[0]
    if not files and not compressed:
        raise ConfigError(f"{bag} is not a bag that sensor_sim recorded: that is a folder with one .mcap file")
    raise ConfigError(
        f"{bag} is split or compressed, and `repair` takes a folder with one .mcap file. "
        + "Unpack the .zstd files with `unzstd --rm`. " * bool(compressed)
        + "Move each file to check into a folder of its own, repair that, and move the file back. "
        f"After a kill, only the last one needs this. Then run `ros2 bag reindex {shlex.quote(str(bag))}`"
    )


def _rewrite(source: Path, survey: _Survey, state: tuple[int, ...]) -> int:
    bag = source.parent
    replaced = [path for path in (source, bag / METADATA_FILE) if path.exists()]
    refuse_open(replaced)
    with tempfile.TemporaryDirectory(dir=bag) as scratch:
        described = _description(bag, survey.metadata)
        copy = BagFiles(Path(scratch, "bag"), described.custom_data, described.version, source.name, survey.compression)
        copy.message_compression = described.message_compression
        with contextlib.closing(copy):
            _copy_messages(source, survey, copy)
        if (count := copy.counts.total()) == 0:
            raise ConfigError(f"{source} holds no intact message, and was left as it is")
        shutil.copymode(source, copy.mcap_path)
        with copy.mcap_path.open("rb") as file:
            os.fsync(file.fileno())  # The damaged file goes only once its replacement is on the disk.
        is_surely_closed = refuse_open(replaced)
        if _state(source) != state:
            raise ConfigError(f"{source} has changed meanwhile, so it is still being recorded: stop that first")
        if reasons := _reasons_to_keep(survey, count, is_surely_closed):
            # `ros2 bag reindex` would take a name with one suffix for a part of the bag.
            kept = source.replace(unused_path(source.with_name(f"{source.name}.damaged")))
            _log.warning("%s: %s. So the original is kept as %s", source, "; ".join(reasons), kept.name)
        for name in (source.name, METADATA_FILE):
            copy.mcap_path.with_name(name).replace(bag / name)
    return count


def _state(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


@contextlib.contextmanager
def _content(path: Path) -> Iterator[Content]:
    with path.open("rb") as file:
        if path.stat().st_size:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                yield content
        else:  # An empty file cannot be mapped.
            yield b""


def _survey(source: Path) -> _Survey:
    with _content(source) as content:
        survey, last_ns = _Survey(has_ending(content)), None
        damage: Damage | None = None  # This is the first since the last message.
        for found in salvage(content):
            if isinstance(found, Damage):
                damage = damage or found
            elif isinstance(record := found.record, Message):
                if damage is not None:
                    survey.gaps.append((last_ns, record.log_time))
                damage, last_ns = None, record.log_time
                survey.count += 1
                survey.unchecked_count += not found.is_checked
                survey.compression = found.compression or "none"
            elif isinstance(record, Schema | Channel):
                known = survey.schemas if isinstance(record, Schema) else survey.channels
                if record.id not in known or not known[record.id].is_checked:
                    known[record.id] = found
            elif isinstance(record, Metadata) and record.name == bag_files.METADATA_RECORD:
                survey.metadata = record.metadata.get(bag_files.METADATA_ENTRY, survey.metadata)
            elif isinstance(record, Metadata | Attachment):
                survey.has_extras = True
    if damage is not None and not damage.is_cut:
        survey.gaps.append((last_ns, None))
    survey.is_damaged = bool(survey.gaps)
    return survey


def _is_readable(bag: Path, count: int) -> bool:
    """Whether metadata.yaml and the file's index lead to just the messages that the file holds."""
    with contextlib.suppress(Exception), Reader(bag) as reader:  # It raises anything at all on damaged bytes.
        return reader.message_count == count == sum(1 for _ in reader.messages())
    return False


def _description(bag: Path, copy_in_file: str) -> _Description:
    """From metadata.yaml and the MCAP file's own copy of it. Either may be lost, and the first may have been edited."""
    found, custom_data = dict[str, Any](), dict[str, str]()
    for read in (
        lambda: yaml.load(copy_in_file, yaml.BaseLoader),
        lambda: yaml.load((bag / METADATA_FILE).read_bytes(), yaml.BaseLoader)["rosbag2_bagfile_information"],
    ):
        with contextlib.suppress(FileNotFoundError, yaml.YAMLError, KeyError, TypeError, ValueError):
            found |= read()
            custom_data |= found.get("custom_data") or {}
    is_compressed = str(found.get("compression_mode")).lower() == "message"
    return _Description(
        custom_data,
        8 if found.get("version") in list(map(str, range(9))) else bag_files.LATEST_VERSION,
        found.get("compression_format", "") if is_compressed else "",
    )


def _copy_messages(source: Path, survey: _Survey, copy: BagFiles) -> None:
    channels = {}
    for number, (channel, *_) in sorted(survey.channels.items()):
        if channel.schema_id in survey.schemas:
            channels[number] = copy.add_topic(_topic(channel, survey.schemas[channel.schema_id].record))
    with _content(source) as content:
        for found in salvage(content):
            message = found.record if isinstance(found, Found) else None
            if isinstance(message, Message) and message.channel_id in channels:
                copy.write(channels[message.channel_id], message.log_time, message.data, message.publish_time)


def _topic(channel: Channel, schema: Schema) -> BagTopic:
    type_hash = channel.metadata.get(bag_files.HASH_ENTRY, "")
    if not type_hash and schema.encoding == "ros2msg":
        with contextlib.suppress(TypesysError, KeyError):
            types = get_typestore(Stores.EMPTY)
            types.register(get_types_from_msg(schema.data.decode(), schema.name))
            type_hash = types.hash_rihs01(schema.name)
    try:
        offered = parse_qos(channel.metadata.get(bag_files.QOS_ENTRY, ""))
    except Exception:  # It raises anything at all on damaged text.
        _log.warning("the QoS of %s cannot be read, so it will be played with the default one", channel.topic)
        offered = []
    return BagTopic(
        channel.topic, schema.name, schema.data, type_hash, offered, schema.encoding, channel.message_encoding
    )


def _reasons_to_keep(survey: _Survey, count: int, is_surely_closed: bool) -> list[str]:
    """Why the original may hold more than the repaired bag."""
    reasons = [
        f"it is damaged between {_when(before_ns, 'its start')} and {_when(after_ns, 'its end')}"
        for before_ns, after_ns in survey.gaps[:_MOST_GAPS_NAMED]
    ]
    if len(survey.gaps) > _MOST_GAPS_NAMED:
        reasons.append(f"there is more damage in {len(survey.gaps) - _MOST_GAPS_NAMED} later places")
    if count < survey.count:
        reasons.append(f"{survey.count - count} messages are of topics whose name or type is lost")
    if survey.has_extras:
        reasons.append("it has attachments or metadata that are not copied")
    if not is_surely_closed:
        reasons.append("the system does not tell whether another user's program has it open")
    return reasons


def _when(time_ns: int | None, otherwise: str) -> str:
    return otherwise if time_ns is None else f"{time_ns / 1e9:.3f} s"
