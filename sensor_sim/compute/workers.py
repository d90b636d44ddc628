"""Spreading one job's kernels over the cores."""

import itertools
import os
from collections.abc import Callable

from sensor_sim.compute.scheduling import background_pool


class Workers:
    """A pool that joins a calling thread in its work; `threads` counts the caller, and 0 means one per core."""

    def __init__(self, threads: int = 0) -> None:
        self.threads = threads or len(os.sched_getaffinity(0))
        self._pool = background_pool(max(1, self.threads - 1), "sensor_sim worker")

    def parallel(self, function: Callable[[int], object], count: int) -> None:
        """Call `function(0)` to `function(count - 1)`, in any order and on any thread, and wait for all of them."""
        indices = itertools.count()

        def work() -> None:
            while (index := next(indices)) < count:
                function(index)

        helpers = [self._pool.submit(work) for _ in range(min(self.threads, count) - 1)]
        try:
            work()
        finally:
            for helper in helpers:
                if not helper.cancel():  # one still queued behind another job has nothing left to do
                    helper.result()

    def close(self) -> None:
        self._pool.shutdown()
