"""A process's memory, and whether it grows."""

import mmap
import statistics
from collections.abc import Sequence
from pathlib import Path


def allocated_mb(process: int | str = "self") -> float:
    """Resident, less the pages of files: the system may drop those at any time, which would hide a leak."""
    _, resident_pages, file_pages, *_ = map(int, Path(f"/proc/{process}/statm").read_text().split())
    return (resident_pages - file_pages) * mmap.PAGESIZE / 2**20


def early_and_late(readings: Sequence[float], parts: int) -> tuple[float, float]:
    """The medians of the second of a run's equal `parts`, by when its buffers have filled, and of the last."""
    length = max(len(readings) // parts, 1)
    return statistics.median(readings[length : 2 * length]), statistics.median(readings[-length:])
