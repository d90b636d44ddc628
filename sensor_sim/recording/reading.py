"""Reading a bag, ours or another recorder's, and writing what is made of it."""

import contextlib
import os
import shlex
import struct
from collections.abc import Iterator
from pathlib import Path

from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.rosbag2 import ReaderError
from rosbags.serde import SerdeError

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.whole_file import whole_file
from sensor_sim.messages import Message, typestore


def bag_folder(bag: Path) -> Path:
    """From the folder itself, or one of its files."""
    return bag.parent if bag.suffix in (".mcap", ".db3") and bag.is_file() else bag


@contextlib.contextmanager
def open_reader(bag: Path) -> Iterator[AnyReader]:
    """Damage that is met while reading is reported as bad input too."""
    folder = bag_folder(bag)
    repair = f"If its recording was cut short, run `sensor_sim repair {shlex.quote(str(folder))}`"
    if not (folder / "metadata.yaml").is_file():
        hint = f". {repair}" if folder.is_dir() and any(folder.glob("*.mcap")) else ""
        raise ConfigError(f"{bag} is not a bag: there is no {folder / 'metadata.yaml'}{hint}")
    try:
        with AnyReader([folder], default_typestore=typestore()) as reader:
            yield reader
    except (AnyReaderError, ReaderError, SerdeError, struct.error, OverflowError, UnicodeError) as error:
        raise ConfigError(f"cannot read the bag {bag}: {error}. {repair}") from None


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
