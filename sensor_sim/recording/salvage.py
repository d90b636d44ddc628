"""Finding all that is intact in an MCAP file, on both sides of any damage."""

import collections
import contextlib
import mmap
import re
import struct
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from mcap.records import Channel, Chunk, Message, MessageIndex, Metadata, Schema

from sensor_sim.recording.mcap_internals import MCAP0_MAGIC, PARSED, Opcode, chunk_content, parse

Content = bytes | mmap.mmap

_HEAD = struct.Struct("<BQ")  # A record starts with its opcode and its length.
_PLAIN_CHUNK_HEAD = struct.Struct("<BQQQQIIQ")  # These are the fields of `_CHUNK_START`, with no compression.
_MESSAGE_FIELDS = struct.Struct("<HIQQ")  # These are the channel, a sequence number, and the two times.
_FOOTER_FIELDS = struct.Struct("<QQI")  # These are where the summary and its offsets start, and its checksum.
_LONGEST_RECORD = 1 << 32
_LONGEST_DEFINITION = 1 << 24
_OPCODES = frozenset(Opcode)
# A chunk has its length, two times, a size and a checksum, and then the name of its compression.
_CHUNK_START = rb"\x06.{4}\0{4}.{20}\0{4}.{4}(?:\0{4}|\x03\0{3}lz4|\x04\0{3}zstd).{4}\0{4}"
_DEFINITION_START = rb"[\x03\x04\x0c].{3}\0{5}"
_MESSAGE_START = rb"\x05.{4}\0{4}"


class Damage(NamedTuple):
    is_cut: bool
    """Whether the file merely ends within this record."""


class Found(NamedTuple):
    record: Any
    is_checked: bool = False
    """Whether a checksum vouches for it."""
    compression: str = ""
    """That of its chunk, by MCAP's name."""


def has_ending(content: Content) -> bool:
    """Whether the file ends with the bytes that a writer puts last."""
    return len(content) > len(MCAP0_MAGIC) and content[-len(MCAP0_MAGIC) :] == MCAP0_MAGIC


def salvage(content: Content) -> Iterator[Found | Damage]:
    """The intact records in order, and one Damage for each stretch that is not.

    Nothing tells which message of a damaged chunk is wrong, so all of them are lost. Only the schemas and channels
    in it are taken, if they are still whole, since later chunks need them.
    """
    end = len(content) - len(MCAP0_MAGIC) * has_ending(content)
    position, is_in_step = len(MCAP0_MAGIC), content[: len(MCAP0_MAGIC)] == MCAP0_MAGIC
    if not is_in_step:
        yield Damage(is_cut=False)
    is_chunked = _has_chunks(content, end)
    starts = [_CHUNK_START, _DEFINITION_START] + [_MESSAGE_START] * (not is_chunked)
    restart = re.compile(b"|".join(starts), re.DOTALL)
    offsets: dict[int, list[tuple[int, int]]] = {}
    while position < end:
        try:
            opcode, after = _extent(content, position, end)
            if not is_in_step and opcode == Opcode.MESSAGE and is_chunked:
                raise ValueError("a message of a damaged chunk")
            found = _read(content, opcode, position, after, offsets)
        except Exception as error:  # The parsers raise anything at all on damaged bytes.
            if is_in_step:
                if is_cut := isinstance(error, EOFError) and not has_ending(content):
                    yield from _before_cut(content, position)
                yield Damage(is_cut)
            position, is_in_step = match.start() if (match := restart.search(content, position + 1)) else end, False
        else:
            yield from found
            position, is_in_step = after, is_in_step or opcode in (Opcode.CHUNK, Opcode.MESSAGE)


def _before_cut(content: Content, position: int) -> Iterator[Found]:
    """The whole records of a plain chunk that the file ends in. A killed `ros2 bag record` often leaves one.

    A chunk that has a checksum gives none, since that could not be checked.
    """
    with contextlib.suppress(Exception):  # This ends at the cut, or at any damage before it.
        opcode, length, _, _, size, checksum, name_length, stored = _PLAIN_CHUNK_HEAD.unpack_from(content, position)
        whole_length = _PLAIN_CHUNK_HEAD.size - _HEAD.size + size
        if (opcode, length, checksum, name_length, stored) != (Opcode.CHUNK, whole_length, 0, 0, size):
            return
        position += _PLAIN_CHUNK_HEAD.size
        while True:
            opcode, after = _extent(content, position, len(content))
            _check_next(content, after)
            yield Found(_in_chunk(content, opcode, position, after))
            position = after


def _extent(content: Content, position: int, end: int) -> tuple[int, int]:
    """The opcode of the record that starts here, and where it ends. Raises EOFError if that is beyond `end`."""
    if end - position < _HEAD.size:
        raise EOFError
    opcode, length = _HEAD.unpack_from(content, position)
    if opcode not in _OPCODES or not 0 < length < _LONGEST_RECORD:
        raise ValueError("no record")
    if (after := position + _HEAD.size + length) > end:
        raise EOFError
    return opcode, after


def _has_chunks(content: Content, end: int) -> bool:
    """A file that has none, as with the preset `fastwrite`, has its messages between the other records."""
    position = len(MCAP0_MAGIC)
    with contextlib.suppress(EOFError, ValueError):
        while content[position : position + 1] not in (bytes([Opcode.CHUNK]), bytes([Opcode.MESSAGE])):
            position = _extent(content, position, end)[1]
        return content[position] == Opcode.CHUNK
    # The damage comes before the first message, so look for any chunk whose lengths agree.
    for match in re.finditer(_CHUNK_START, content, re.DOTALL):
        with contextlib.suppress(Exception):
            parse(Opcode.CHUNK, content[match.start() + _HEAD.size : _extent(content, match.start(), end)[1]])
            return True
    return False


def _read(
    content: Content, opcode: int, position: int, after: int, offsets: dict[int, list[tuple[int, int]]]
) -> list[Found]:
    """What a record holds. `offsets` has the last chunk's messages by channel, as its indexes must list them."""
    start = position + _HEAD.size
    if opcode == Opcode.MESSAGE:
        _check_next(content, after)
        return [Found(_message(content, start, after))]
    if opcode == Opcode.FOOTER:
        summary_start, _, checksum = _FOOTER_FIELDS.unpack(content[start:after])
        if checksum and checksum != zlib.crc32(content[summary_start or position : after - 4]):
            raise ValueError("a damaged summary")
    if opcode not in PARSED:  # The reader checks the rest of the summary by using it.
        return []
    if opcode in (Opcode.SCHEMA, Opcode.CHANNEL, Opcode.METADATA):
        return [Found(_definition(content, opcode, start, after))]
    record = parse(opcode, content[start:after])
    if isinstance(record, Chunk):
        if not record.uncompressed_crc:
            _check_next(content, after)
        return _open_chunk(record, offsets)
    if isinstance(record, MessageIndex) and sorted(record.records) != sorted(offsets.get(record.channel_id, [])):
        raise ValueError("an index that is not that of its chunk")
    return [Found(record)]


def _check_next(content: Content, position: int) -> None:
    """With no checksum, damage to the start of the next record is the only sign that this one's end may be hit too."""
    with contextlib.suppress(EOFError):
        _extent(content, position, len(content))


def _open_chunk(chunk: Chunk, offsets: dict[int, list[tuple[int, int]]]) -> list[Found]:
    content, position = chunk_content(chunk), 0
    records, own_offsets = [], collections.defaultdict(list)
    while position < len(content):
        try:
            opcode, after = _extent(content, position, len(content))
        except EOFError:
            raise ValueError("a record that is longer than its chunk") from None
        records.append(record := _in_chunk(content, opcode, position, after))
        if isinstance(record, Message):
            own_offsets[record.channel_id].append((record.log_time, position))
            if not chunk.message_start_time <= record.log_time <= chunk.message_end_time:
                raise ValueError("a message from outside its chunk's time")
        position = after
    offsets.clear()
    offsets.update(own_offsets)
    return [Found(record, bool(chunk.uncompressed_crc), chunk.compression) for record in records]


def _in_chunk(content: Content, opcode: int, position: int, after: int) -> Any:
    start = position + _HEAD.size
    return _message(content, start, after) if opcode == Opcode.MESSAGE else _definition(content, opcode, start, after)


def _message(content: Content, start: int, after: int) -> Message:
    channel, sequence, log_ns, publish_ns = _MESSAGE_FIELDS.unpack_from(content, start)
    if after <= start + _MESSAGE_FIELDS.size or log_ns >= 2**63:
        raise ValueError("no message")
    data = content[start + _MESSAGE_FIELDS.size : after]
    return Message(channel_id=channel, sequence=sequence, log_time=log_ns, publish_time=publish_ns, data=data)


def _definition(content: Content, opcode: int, start: int, after: int) -> Any:
    """A schema, a channel or metadata. They are all text, in which damage shows."""
    record = parse(opcode, content[start : min(after, start + _LONGEST_DEFINITION)])
    if isinstance(record, Schema):
        texts = [record.name, record.encoding, record.data.decode()]
    elif isinstance(record, Channel):
        texts = [record.topic, record.message_encoding, *record.metadata, *record.metadata.values()]
    elif isinstance(record, Metadata):
        texts = [record.name, *record.metadata, *record.metadata.values()]
    else:
        raise ValueError("a record that does not belong in a chunk")
    if not texts[0] or any("\0" in text for text in texts):
        raise ValueError("no text")
    return record
