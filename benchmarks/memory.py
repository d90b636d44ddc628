"""A process's memory, and whether it grows."""

import mmap
import statistics
from collections.abc import Sequence
from pathlib import Path


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 2**20


def early_and_late(readings: Sequence[float], parts: int) -> tuple[float, float]:
    """The medians of the second of a run's equal `parts`, by when its buffers have filled, and of the last."""
    length = max(len(readings) // parts, 1)
    return statistics.median(readings[length : 2 * length]), statistics.median(readings[-length:])
