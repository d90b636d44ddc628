"""Every use of what rosbags does not document. pyproject.toml bounds its version."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, cast

from rosbags.interfaces import Nodetype, Qos
from rosbags.typesys.store import Typestore

if TYPE_CHECKING:  # The part of rosbags that writes is slow to import, and building a message does not need it.
    from rosbags.rosbag2 import Writer
    from rosbags.rosbag2.storage_mcap import McapWriter


class MessageField(NamedTuple):
    name: str
    item_type: str
    """Such as `float64`, `string` or `std_msgs/msg/Header`."""
    length: int | None
    """None if it is no array, and 0 for an array whose length varies."""


def message_fields(store: Typestore, type_name: str) -> Iterator[MessageField]:
    """A type's fields in order. A type that the store does not know has none."""
    for name, description in store.fielddefs.get(type_name, ((), []))[1]:
        node, detail = cast(tuple[Nodetype, Any], description)
        length = None
        if node in (Nodetype.ARRAY, Nodetype.SEQUENCE):
            length = detail[1] if node == Nodetype.ARRAY else 0
            node, detail = detail[0]
        yield MessageField(name, detail if node == Nodetype.NAME else detail[0], length)


def open_file(writer: "Writer") -> BinaryIO:
    """The MCAP file of a writer that is open."""
    return cast("McapWriter", writer.storage).bio


def flush(writer: "Writer") -> None:
    """Hand everything to the operating system. rosbags would hold back up to a megabyte for any length of time."""
    storage = cast("McapWriter", writer.storage)
    if storage.chunk.msgs:
        storage.close_chunk()
    storage.bio.flush()


def messages_written(writer: "Writer") -> int:
    return sum(writer.counts.values())


def parse_qos(text: str) -> list[Qos]:
    """The profiles in the `offered_qos_profiles` of an MCAP channel."""
    from rosbags.rosbag2 import metadata

    return metadata.parse_qos(text)
