"""Reading a bag, ours or another recorder's, and writing what is made of it."""

import contextlib
import os
import re
import shlex
import struct
from collections.abc import Iterator
from pathlib import Path

import yaml
from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.rosbag2 import ReaderError
from rosbags.serde import SerdeError

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.whole_file import whole_file
from sensor_sim.messages import Message, typestore
from sensor_sim.recording.bag_files import METADATA_FILE
from sensor_sim.recording.open_files import refuse_open
from sensor_sim.recording.ros1_bag import Ros1Reader

_DAMAGE = (AnyReaderError, ReaderError, SerdeError, struct.error, OverflowError, UnicodeError)


def bag_folder(bag: Path) -> Path:
    """From the folder itself, or one of its files."""
    return bag.parent if bag.suffix in (".mcap", ".db3") and bag.is_file() else bag


def refuse_unfinished(folder: Path) -> None:
    """Raises ConfigError for a bag that is still being recorded. A recorder writes metadata.yaml last."""
    if not (folder / METADATA_FILE).is_file():
        refuse_open([*folder.glob("*.mcap"), *folder.glob("*.db3")])


@contextlib.contextmanager
def _reading(bag: Path) -> Iterator[Path]:
    """The bag's folder. Damage that is met while reading it is reported as bad input."""
    folder = bag_folder(bag)
    refuse_unfinished(folder)
    repair = f"If it was cut short or is damaged, run `sensor_sim repair {shlex.quote(str(folder))}`"
    if not (folder / METADATA_FILE).is_file():
        hint = f". {repair}" if any(folder.glob("*.mcap")) else ""
        raise ConfigError(f"{bag} is not a bag: there is no {folder / METADATA_FILE}{hint}")
    try:
        yield folder
    except _DAMAGE as error:
        raise ConfigError(f"cannot read the bag {bag}: {str(error).rstrip('.')}. {repair}") from None


@contextlib.contextmanager
def open_reader(bag: Path) -> Iterator[AnyReader]:
    with _reading(bag) as folder, AnyReader([folder], default_typestore=typestore()) as reader:
        yield reader


@contextlib.contextmanager
def open_any_reader(bag: Path) -> Iterator[AnyReader | Ros1Reader]:
    """It also opens a lone MCAP or SQLite file, and a ROS 1 bag or a folder of its parts, whose bytes are not CDR."""
    parts = [bag] if bag.suffix == ".bag" and bag.is_file() else sorted(bag.glob("*.bag"), key=_part_number)
    is_lone = bag_folder(bag) != bag and not _is_listed(bag)
    if not is_lone and (not parts or (bag / METADATA_FILE).is_file()):
        with open_reader(bag) as reader:
            yield reader
        return
    refuse_open([bag] if is_lone else parts)
    try:
        if is_lone:
            with AnyReader([bag], default_typestore=typestore()) as reader:
                yield reader
        else:
            yield Ros1Reader(parts)
    except _DAMAGE as error:
        raise ConfigError(f"cannot read the bag {bag}: {str(error).rstrip('.')}") from None


def _part_number(path: Path) -> list[str]:
    """So `run_10.bag` comes after `run_9.bag`."""
    return [each.zfill(20) for each in re.split(r"(\d+)", path.name)]


def _is_listed(file: Path) -> bool:
    """Whether a metadata.yaml beside the file names it."""
    metadata = file.with_name(METADATA_FILE)
    return metadata.is_file() and os.fsencode(file.name) in metadata.read_bytes()


def bag_topics(bag: Path) -> set[str]:
    """The topics that have messages. Only metadata.yaml is read, so the bag may be of any format and compression."""
    with _reading(bag) as folder:
        try:
            metadata = yaml.safe_load((folder / METADATA_FILE).read_bytes())["rosbag2_bagfile_information"]
            entries = metadata["topics_with_message_count"]
            return {entry["topic_metadata"]["name"] for entry in entries if entry["message_count"]}
        except (OSError, yaml.YAMLError, KeyError, TypeError):
            raise ReaderError(f"its {METADATA_FILE} lists no topics") from None


@contextlib.contextmanager
def new_file(chosen: Path | None, default: Path) -> Iterator[Path]:
    """A path to write to, which takes its final name only once it is whole. Only the default is ever replaced."""
    final = (chosen or default).expanduser()
    if chosen is not None and os.path.lexists(final):
        raise ConfigError(f"{chosen} exists already: choose a new name")
    try:
        with whole_file(final) as partial:
            yield partial
    except OSError as error:
        raise ConfigError(f"cannot write {final}: {error.strerror}. Choose another place with --output") from None


def stamp_ns(message: Message) -> int:
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
