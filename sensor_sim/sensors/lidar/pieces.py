"""The bodies' motion during a sweep, in pieces over which it is continuous."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sensor_sim.compute.spatial import Array
from sensor_sim.plugin import ReadOnlyWorld, State
from sensor_sim.plugin.kernels import MOST_KNOTS


class Piece(NamedTuple):
    """A run of columns in some environments."""

    envs: Array
    knots: Array  # (len(envs), knots, bodies, 13), evenly spaced in time
    times: Array  # (columns,): from 0 at the first knot to 1 at the last
    first: int
    end: int


class SweepPieces:
    """A sweep is one piece, except where an environment's state was set during it: there each step is a piece."""

    def __init__(self, state: State, world: ReadOnlyWorld) -> None:
        span_ns, step_ns = state.span_ns, world.step_ns
        has_jumped = (state.jump_ns > state.time_ns) & (span_ns > 0)
        self._span_ns, self._smooth, self._jumped = span_ns, np.flatnonzero(~has_jumped), np.flatnonzero(has_jumped)
        intervals = min(-(-span_ns // step_ns), MOST_KNOTS - 1)
        self._knots = state.bodies_at(np.linspace(0, span_ns, intervals + 1).round())
        self._steps = []
        if len(self._jumped):
            self._knots, first_ns = self._knots[self._smooth], (world.start_ns - state.time_ns) % step_ns
            for start_ns, end_ns in itertools.pairwise(sorted({0, *range(first_ns, span_ns, step_ns), span_ns})):
                self._steps.append((start_ns, end_ns, state.bodies_at([start_ns, end_ns - 1])[self._jumped]))

    def of(self, phases: Array) -> Iterator[Piece]:
        """For columns that fire at these fractions of the span."""
        if len(self._smooth):
            yield Piece(self._smooth, self._knots, phases, 0, len(phases))
        offsets_ns = np.round(phases * self._span_ns).clip(max=self._span_ns - 1)
        for start_ns, end_ns, knots in self._steps:
            first, end = np.searchsorted(offsets_ns, (start_ns, end_ns)).tolist()
            if first < end:
                yield Piece(self._jumped, knots, (offsets_ns - start_ns) / (end_ns - start_ns), first, end)
