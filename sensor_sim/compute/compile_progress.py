"""Says on standard error that kernels are being compiled, so that a first run does not seem to hang."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

_QUIET_START, _PERIOD = 1.0, 4.0  # s


class _Progress:
    """It hears only of the kernels that were not in the cache. Numba compiles on one thread at a time."""

    def __init__(self) -> None:
        self._compiled = self._depth = 0
        self._seconds = self._last_event = 0.0
        self._last_report: float | None = None
        self._is_quiet = False
        self._on_slow: list[Callable[[], None]] = []

    def keep_quiet(self) -> None:
        self._is_quiet = True

    def when_slow(self, callback: Callable[[], None]) -> None:
        """Have it called once, with the first report."""
        self._on_slow.append(callback)

    @contextlib.contextmanager
    def compiling(self, function: Callable[..., Any]) -> Iterator[None]:
        if not str(function.__module__).startswith("sensor_sim."):
            yield
            return
        self._report()
        self._depth += 1
        try:
            yield
        finally:
            self._compiled += 1
            self._report()
            self._depth -= 1

    def _report(self) -> None:
        now = time.monotonic()
        self._seconds += (now - self._last_event) * (self._depth > 0)
        self._last_event = now
        if self._seconds >= (_QUIET_START if self._last_report is None else self._last_report + _PERIOD):
            self._last_report = self._seconds
            text = f"Compiling kernels, which later runs reuse: {self._compiled} done in {self._seconds:.0f} s"
            if not self._is_quiet:
                print(text, file=sys.stderr, flush=True)
            while self._on_slow:
                self._on_slow.pop()()


_progress = _Progress()
keep_quiet, when_slow = _progress.keep_quiet, _progress.when_slow
showing_progress = _progress.compiling
"""The context in which a kernel is compiled."""
