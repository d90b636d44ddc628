"""Finding which of many boxes touch."""

import numpy as np

from sensor_sim.compute.sections import spans
from sensor_sim.compute.spatial import Array


def touching_pairs(low: Array, high: Array) -> Array:
    """(pairs, 2): the rows of the boxes that touch or overlap, given their lowest and highest corners."""
    sweeps = []
    for start, end in zip(low.T, high.T, strict=True):
        order = start.argsort(kind="stable")
        sweeps.append((order, np.searchsorted(start[order], end[order], "right")))
    order, ends = min(sweeps, key=lambda sweep: sweep[1].sum())  # Along this axis the fewest pairs are to be tried.
    nexts = np.arange(1, len(order) + 1)
    pairs = order[np.column_stack(spans(nexts, np.maximum(ends, nexts)))]
    for start, end in zip(low.T, high.T, strict=True):
        first, second = pairs.T
        pairs = pairs[(start[first] <= end[second]) & (start[second] <= end[first])]
    return pairs
