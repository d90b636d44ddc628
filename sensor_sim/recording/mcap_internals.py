"""Every use of what the mcap library does not document. pyproject.toml bounds its version.

Its own reader stops at the first damage, so `repair` parses the records one by one with the reader's parts.
"""

import io
from typing import Any

from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.records import Attachment, Channel, Chunk, Header, MessageIndex, Metadata, Schema
from mcap.stream_reader import get_chunk_data_stream
from mcap.writer import MCAP0_MAGIC

__all__ = ["MCAP0_MAGIC", "PARSED", "Opcode", "chunk_content", "parse"]

PARSED: dict[int, Any] = {
    Opcode.HEADER: Header,
    Opcode.SCHEMA: Schema,
    Opcode.CHANNEL: Channel,
    Opcode.CHUNK: Chunk,
    Opcode.MESSAGE_INDEX: MessageIndex,
    Opcode.ATTACHMENT: Attachment,
    Opcode.METADATA: Metadata,
}


def parse(opcode: int, content: bytes) -> Any:
    """The record whose fields are exactly these bytes. On others, this raises anything at all."""
    stream = ReadDataStream(io.BytesIO(content))
    record = PARSED[opcode].read(stream)
    if stream.count != len(content):
        raise ValueError("a record that holds more than it says")
    return record


def chunk_content(chunk: Chunk) -> bytes:
    """Its records, decompressed. Raises an exception if they do not have its checksum."""
    stream, size = get_chunk_data_stream(chunk, validate_crc=True)
    if size != chunk.uncompressed_size:
        raise ValueError("a chunk of another size than it says")
    return stream.read(size)
