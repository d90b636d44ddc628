"""Every use of what the mcap library does not document. pyproject.toml bounds its version.

Its own reader stops at the first damage, so `repair` parses the records one by one with the reader's parts. Its writer
spends more on a small message than physics does on a step, so we put many into its chunk at once.
"""

import io
import struct
from collections.abc import Iterable
from typing import Any

from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.records import Attachment, Channel, Chunk, Header, MessageIndex, Metadata, Schema
from mcap.stream_reader import get_chunk_data_stream
from mcap.writer import MCAP0_MAGIC

__all__ = ["MCAP0_MAGIC", "PARSED", "Opcode", "add_messages", "chunk_content", "parse"]

PARSED: dict[int, Any] = {
    Opcode.HEADER: Header,
    Opcode.SCHEMA: Schema,
    Opcode.CHANNEL: Channel,
    Opcode.CHUNK: Chunk,
    Opcode.MESSAGE_INDEX: MessageIndex,
    Opcode.ATTACHMENT: Attachment,
    Opcode.METADATA: Metadata,
}
_MESSAGE_HEAD = struct.Struct("<BQHIQQ")  # The opcode, the length, the channel, the sequence number and two times.
_BEFORE_CONTENT = struct.calcsize("<BQ")


def add_messages(writer: Any, messages: Iterable[tuple[int, int, bytes, int]]) -> None:
    """The same as `writer.add_message(*message)` for each."""
    chunk, largest, waiting = writer._Writer__chunk_builder, writer._Writer__chunk_size, iter(messages)
    indices, pack, opcode, head = chunk.message_indices, _MESSAGE_HEAD.pack, Opcode.MESSAGE.value, _MESSAGE_HEAD.size
    while True:
        parts, times_ns, end, edge = list[bytes](), [], chunk.count, None
        known = {channel: len(index.records) for channel, index in indices.items()}
        for channel, log_ns, data, publish_ns in waiting:
            size = head + len(data)
            if channel not in indices or end + size > largest:  # The writer itself begins an index, and ends a chunk.
                edge = channel, log_ns, data, publish_ns
                break
            indices[channel].records.append((log_ns, end))
            parts += pack(opcode, size - _BEFORE_CONTENT, channel, 0, log_ns, publish_ns), data
            times_ns.append(log_ns)
            end += size
        if times_ns:
            chunk.record_writer.write(b"".join(parts))
            chunk.num_messages += len(times_ns)
            statistics, first_ns, last_ns = writer._Writer__statistics, min(times_ns), max(times_ns)
            statistics.message_count += len(times_ns)
            for channel, count in known.items():
                statistics.channel_message_counts[channel] += len(indices[channel].records) - count
            for extent in (chunk, statistics):
                extent.message_start_time = min(extent.message_start_time, first_ns)
                extent.message_end_time = max(extent.message_end_time, last_ns)
        if edge is None:
            return
        writer.add_message(*edge)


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
