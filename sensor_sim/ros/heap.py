"""Memory for the node's messages, made ready before the clock runs.

The first use of a page costs a fault. In a virtual machine, those of one image can take longer than several steps.
"""

import ctypes
from collections.abc import Mapping

from sensor_sim.stream import Topic

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # These are settings of glibc's `mallopt`.
_NEVER = -1
_MAPPED_FROM = 32 << 20  # A block of this many bytes gets new pages every time. glibc documents no higher limit.
_MOST_RESERVED = 64 << 20  # bytes
# A message exists this often at once: our copy, rclpy's, and those that DDS keeps until they are acknowledged.
_COPIES = 4


def reserve_heap(message_sizes: Mapping[Topic, int]) -> None:
    """Touch room for messages of these many bytes, and have the whole process keep the heap that it frees."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, _MAPPED_FROM)
    mallopt(_M_TRIM_THRESHOLD, _NEVER)
    # Blocks of the messages' own sizes fall into the same gaps of the heap as they will.
    blocks, room = [], _MOST_RESERVED
    periodic = [size for topic, size in message_sizes.items() if not topic.is_latched]
    for size in [*message_sizes.values(), *periodic * (_COPIES - 1)]:
        if size < min(room, _MAPPED_FROM):
            blocks.append(b"x" * size)  # Zeros would not touch the pages.
            room -= size
