"""Every use of what rosbags does not document. pyproject.toml bounds its version."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

from rosbags.interfaces import Nodetype, Qos
from rosbags.typesys.store import Typestore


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


def parse_qos(text: str) -> list[Qos]:
    """The profiles in the `offered_qos_profiles` of an MCAP channel."""
    from rosbags.rosbag2 import metadata  # It is slow to import, and building a message does not need it.

    return metadata.parse_qos(text)


def dump_qos(profiles: Sequence[Qos], version: int) -> str | list[Any]:
    """As a bag's metadata has them: before version 9 as text, with numbers for the policies."""
    from rosbags.rosbag2 import metadata

    return (metadata.dump_qos_v9 if version >= 9 else metadata.dump_qos_v8)(list(profiles))
