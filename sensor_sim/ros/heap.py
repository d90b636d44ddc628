"""Memory for the node's messages, made ready before the clock runs.

The first use of a page costs a fault. In a virtual machine, those of one image can take longer than several steps.
"""

import ctypes
from collections.abc import Mapping

from sensor_sim.stream import Topic

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # glibc's `mallopt` settings
_NEVER = -1
_MAPPED_FROM = 32 << 20  # bytes; the most that glibc documents. Such a block gets new pages every time
_MOST_RESERVED = 64 << 20  # bytes
_COPIES = 4  # of a message at one time: ours, rclpy's, and those that DDS keeps until they are acknowledged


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
            blocks.append(b"x" * size)  # not zeros, which need not be written
            room -= size
