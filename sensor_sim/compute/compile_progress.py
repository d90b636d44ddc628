"""Says on standard error that kernels are being compiled, which takes up to a minute on a first run."""

import sys
import time

from numba.core import event

_QUIET_START, _PERIOD = 1.0, 4.0  # s


class _Progress(event.Listener):
    """Numba tells it only of the kernels that it did not find in its cache."""

    def __init__(self) -> None:
        self._compiled = self._depth = 0
        self._seconds, self._next_report = 0.0, _QUIET_START
        self._last_event = 0.0

    def on_start(self, started: event.Event) -> None:
        if _is_ours(started):
            self._report()
            self._depth += 1

    def on_end(self, ended: event.Event) -> None:
        if _is_ours(ended):
            self._compiled += 1
            self._report()
            self._depth -= 1

    def _report(self) -> None:
        now = time.monotonic()
        self._seconds += (now - self._last_event) * (self._depth > 0)
        self._last_event = now
        if self._seconds >= self._next_report:
            self._next_report = self._seconds + _PERIOD
            text = f"Compiling kernels, which later runs reuse: {self._compiled} done in {self._seconds:.0f} s"
            print(text, file=sys.stderr, flush=True)


def _is_ours(compilation: event.Event) -> bool:
    return str(compilation.data["dispatcher"].py_func.__module__).startswith("sensor_sim.")


def show_compile_progress() -> None:
    event.register("numba:compile", _Progress())
