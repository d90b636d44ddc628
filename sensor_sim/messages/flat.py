"""The messages that may come on every step, packed straight from their numbers.

Building and serialising them as objects would cost more than physics and sensors together. In CDR each number lies at a
multiple of its size, counted from after the four opening bytes; a sequence or a string starts with its length.
"""

import functools
import struct
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sensor_sim.messages.cdr import array_fields

_OPENING = bytes([0, sys.byteorder == "little", 0, 0])
_STAMP, _LENGTH, _GRID, _POSE, _CLOCK = map(struct.Struct, ("=iI", "=I", "=II", "=7d", "=4siI"))
_NS_PER_S = 1_000_000_000


def clock(time_ns: int) -> bytes:
    """rosgraph_msgs/Clock."""
    return _CLOCK.pack(_OPENING, time_ns // _NS_PER_S, time_ns % _NS_PER_S)


def stamped_doubles(stamp_ns: int, frame_id: str, values: Sequence[float]) -> bytes:
    """Any message of a header and then only float64 numbers, such as an Imu or a WrenchStamped."""
    return b"".join((_OPENING, _stamp(stamp_ns), _names(8, 8, frame_id), struct.pack(f"={len(values)}d", *values)))


def stamped_rows(stamps_ns: Sequence[int], frame_id: str, *fields: NDArray[Any]) -> list[bytes]:
    """`stamped_doubles` for each stamp. A field is (stamps, numbers), or (numbers,) if all messages share it."""
    rows, end = np.empty((len(stamps_ns), sum([field.shape[-1] for field in fields]))), 0
    for field in fields:
        rows[:, end : (end := end + field.shape[-1])] = field
    names, numbers = _names(8, 8, frame_id), rows.view(f"V{8 * end}").ravel().tolist()
    pack = _CLOCK.pack
    return [
        pack(_OPENING, stamp_ns // _NS_PER_S, stamp_ns % _NS_PER_S) + names + row
        for stamp_ns, row in zip(stamps_ns, numbers, strict=True)
    ]


def joint_state(stamp_ns: int, names: tuple[str, ...], values: NDArray[np.float64]) -> bytes:
    """sensor_msgs/JointState in no frame, from (3, joints) positions, velocities and efforts. It has a joint."""
    opening, length = _joint_names(names)
    position, velocity, effort = values
    parts = _OPENING, _stamp(stamp_ns), opening, position.tobytes(), length, velocity.tobytes(), length
    return b"".join((*parts, effort.tobytes()))


@functools.cache
def _joint_names(names: tuple[str, ...]) -> tuple[bytes, bytes]:
    """What lies between the stamp and the positions, and what comes before each further array."""
    count = _LENGTH.pack(len(names))
    packed = _names(8, 4, "") + count + _names(20, 4, *names) + count
    return packed + bytes(-len(packed) % 8), count + bytes(4)


def stamped_grid(
    type_name: str, stamp_ns: int, frame_id: str, shape: tuple[int, int], arrays: Mapping[str, ArrayLike]
) -> bytes:
    """A message of a header, `rows`, `columns` and then sequences of float32, of which the last may be of bool."""
    parts = [_OPENING, _stamp(stamp_ns), _names(8, 4, frame_id), _GRID.pack(*shape)]
    for name, dtype in array_fields(type_name):
        values = np.ascontiguousarray(arrays[name], dtype)
        parts += _LENGTH.pack(values.size), values.tobytes()
    return b"".join(parts)


def transforms(stamp_ns: int, frames: Iterable[tuple[str, str, Iterable[float]]]) -> bytes:
    """tf2_msgs/TFMessage, from each parent's name, its child's, and the child's pose."""
    stamp, parts = _stamp(stamp_ns), list[bytes]()
    for parent, child, pose in frames:
        parts.append(stamp + _names(8 if parts else 12, 8, parent, child) + _POSE.pack(*pose))
    return b"".join((_OPENING, _LENGTH.pack(len(parts)), *parts))


def _stamp(time_ns: int) -> bytes:
    return _STAMP.pack(*divmod(time_ns, _NS_PER_S))


@functools.cache
def _names(offset: int, next_size: int, *names: str) -> bytes:
    """Strings that start at an offset, with the padding for a number of `next_size` bytes after them."""
    packed = b""
    for name in map(str.encode, names):
        packed += bytes(-len(packed) % 4) + _LENGTH.pack(len(name) + 1) + name + b"\0"
    return packed + bytes(-(offset + len(packed)) % next_size)
