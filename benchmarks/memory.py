"""A process's memory, and whether it grows."""

import mmap
import statistics
from collections.abc import Sequence
from pathlib import Path


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 2**20


def early_and_late(readings: Sequence[float]) -> tuple[float, float]:
    """The medians of the second fifth of a run, by when its buffers have filled, and of the last."""
    fifth = max(len(readings) // 5, 1)
    return statistics.median(readings[fifth : 2 * fifth]), statistics.median(readings[-fifth:])
