"""Runs of equal ids along the rows of an image, which are mostly long."""

import numpy as np

from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.spatial import Array

_BLOCK = 16  # ids that are compared at once


@kernel(**INLINE)
def run_end(ids: Array, start: int) -> int:
    """The first place after `start` that has another id, or the length of the row."""
    first, end = ids[start], start + 1
    while end + _BLOCK <= len(ids):
        differences = 0
        for offset in range(_BLOCK):
            differences |= ids[np.uint64(end + offset)] ^ first
        if differences:
            break
        end += _BLOCK
    while end < len(ids) and ids[np.uint64(end)] == first:
        end += 1
    return end


@kernel(_nrt=False)
def look_up_ids(table: Array, ids: Array, out: Array) -> None:
    """Set `out` to each id's entry in the table."""
    end = 0
    while end < len(ids):
        start, end = end, run_end(ids, end)
        out[start:end] = table[ids[start]]
