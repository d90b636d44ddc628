"""Every use of what the mcap library does not document. pyproject.toml bounds its version.

Its own reader cannot tell a record that is cut short from one that is damaged within, so `repair` parses the records
one by one with the reader's parts.
"""

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO

from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, McapRecord, Message, Schema
from mcap.stream_reader import breakup_chunk
from mcap.writer import MCAP0_MAGIC

_RECORD_HEAD = struct.Struct("<BQ")  # A record starts with its opcode and its length.
_LONGEST_RECORD = 1 << 32


def has_ending(file: BinaryIO) -> bool:
    """Whether the file ends with the bytes that a writer puts last."""
    file.seek(max(file.seek(0, io.SEEK_END) - len(MCAP0_MAGIC), 0))
    return file.read() == MCAP0_MAGIC


def whole_records(file: BinaryIO) -> Iterator[McapRecord]:
    """A file's schemas, channels and messages, up to where it is cut short. Any other damage raises an exception."""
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
