"""What keeps a simulation whole: Ctrl-C waits for a change to finish, and one that was cut short stops the run."""

import _signal  # `signal.signal` converts to and from enumerations, which would add a tenth to a small step
import os
from collections.abc import Callable
from types import FrameType, TracebackType
from typing import Any

from sensor_sim.base.errors import SimulationError


class Guard:
    """Every call that changes a simulation runs within `with guard:`."""

    def __init__(self, has_threads: Callable[[], bool]) -> None:
        self.is_closed = False
        self.failure: str | None = None
        """Why the run cannot go on, until it is rewound or restored."""
        self._has_threads, self._process = has_threads, os.getpid()
        self._usual_handler: Any = None
        self._is_interrupted, self._depth = False, 0

    @property
    def has_lost_threads(self) -> bool:
        """Whether this process is a fork of the one in which the simulation's threads run."""
        if self._process != os.getpid():
            if self._has_threads():
                return True
            self._process = os.getpid()
        return False

    def check_process(self) -> None:
        if self.has_lost_threads:
            raise SimulationError(
                "this process was forked, and the simulation's threads stayed in its parent: make the simulation in"
                " the child, or start the child with multiprocessing's 'spawn' method"
            )

    def __enter__(self) -> None:
        if self.is_closed:
            raise SimulationError("the simulation has stopped: it is closed")
        self.check_process()
        self._depth += 1
        if self._depth > 1:
            return
        self._usual_handler = _signal.getsignal(_signal.SIGINT)
        try:
            if callable(self._usual_handler):
                _signal.signal(_signal.SIGINT, self._hold_back)
        except ValueError:  # only the main thread is ever interrupted
            self._usual_handler = None

    def _hold_back(self, number: int, frame: FrameType | None) -> None:
        """A second Ctrl-C does not wait, since a first step may compile for a minute."""
        self._is_interrupted = not self._is_interrupted
        if not self._is_interrupted:
            self._usual_handler(number, frame)

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is not None and not isinstance(error, Exception):
            self.failure = f"a call was cut short by {error!r}"
        self._depth -= 1
        if not self._depth and callable(self._usual_handler):
            _signal.signal(_signal.SIGINT, self._usual_handler)
            if self._is_interrupted:
                self._is_interrupted = False
                self._usual_handler(_signal.SIGINT, None)
