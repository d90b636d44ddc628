"""What keeps a simulation whole: Ctrl-C waits for a change to finish, and one that was cut short stops the run."""

import _signal  # `signal.getsignal` converts to an enumeration, which would add a tenth to a small step.
import ctypes
import functools
import os
import threading
from collections.abc import Callable
from types import FrameType, TracebackType
from typing import Any

from sensor_sim.base.errors import SimulationError

_SIGACTION_BYTES = 256  # more than any platform's struct


class _PatientHandler:
    """Stands before the program's handler of Ctrl-C, and passes it on: at once, or when the change under way is whole.

    It stays from a simulation's first change until one is closed, since two system calls would slow a step by a tenth.
    """

    def __init__(self, usual: Callable[[int, FrameType | None], Any]) -> None:
        self.usual, self.changes_under_way, self.is_waiting = usual, 0, False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        # A second Ctrl-C does not wait, since a first step may be long in compiling.
        self.is_waiting = self.changes_under_way > 0 and not self.is_waiting
        if not self.is_waiting:
            self.usual(number, frame)


def _set_handler(handler: Callable[[int, FrameType | None], Any]) -> None:
    """Change only Python's handler. rclpy puts one of its own before Python's, which `signal` would throw away."""
    sigaction, below_python = ctypes.CDLL(None).sigaction, ctypes.create_string_buffer(_SIGACTION_BYTES)
    sigaction(_signal.SIGINT, None, below_python)
    _signal.signal(_signal.SIGINT, handler)
    sigaction(_signal.SIGINT, below_python, None)


@functools.cache
def _forks() -> list[None]:
    """Gains an item in each forked child. Asking for the process's id at every step would be a system call too."""
    forks: list[None] = []
    os.register_at_fork(after_in_child=lambda: forks.append(None))
    return forks


class Guard:
    """Every call that changes a simulation runs within `with guard:`."""

    def __init__(self, has_threads: Callable[[], bool]) -> None:
        self.is_closed = False
        self.failure: str | None = None
        """Why the run cannot go on, until it is rewound or restored."""
        self._has_threads, self._forks = has_threads, _forks()
        self._known_forks, self._main_thread = len(self._forks), threading.main_thread().ident
        self._handlers: list[_PatientHandler | None] = []
        """One for each `with` that is open."""

    @property
    def has_lost_threads(self) -> bool:
        """Whether this process is a fork of the one in which the simulation's threads run."""
        if len(self._forks) != self._known_forks:
            if self._has_threads():
                return True
            self._known_forks, self._main_thread = len(self._forks), threading.main_thread().ident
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
        if len(self._forks) != self._known_forks:
            self.check_process()
        # Only the main thread is ever interrupted.
        handler = _signal.getsignal(_signal.SIGINT) if threading.get_ident() == self._main_thread else None
        if type(handler) is not _PatientHandler:
            if not callable(handler):
                self._handlers.append(None)
                return
            _set_handler(handler := _PatientHandler(handler))
        handler.changes_under_way += 1
        self._handlers.append(handler)

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is not None and not isinstance(error, Exception):
            self.failure = f"a call was cut short by {error!r}"
        if (handler := self._handlers.pop()) is not None:
            handler.changes_under_way -= 1
            if handler.is_waiting and not handler.changes_under_way:
                handler(_signal.SIGINT, None)

    def close(self) -> None:
        self.is_closed, self.failure = True, "it is closed"
        handler = _signal.getsignal(_signal.SIGINT)
        if isinstance(handler, _PatientHandler) and threading.current_thread() is threading.main_thread():
            _set_handler(handler.usual)
