"""How our programs end: exit statuses, one-line errors, and Ctrl-C or SIGTERM."""

import contextlib
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from types import FrameType

from sensor_sim.base.errors import ConfigError, SimulationError

_BAD_INPUT = 2
_FAILED_RUN = 1
_REPEAT_PERIOD = 0.2  # So often is a program interrupted again, if it has gone on after a stop signal [s].
_CHILD_PATIENCE = 3.0  # This is in seconds, and less than the 5 that `ros2 launch` gives us to end.


class _StopSignal:
    """Ctrl-C or SIGTERM. It interrupts the program, except within `deferred`, where it only sets `received`."""

    def __init__(self) -> None:
        self.received = False
        self._is_deferred = False

    def install(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._handle)
        # A closed terminal stops the run too, except under nohup.
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(signal.SIGHUP, self._handle)

    def ignore(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        signal.setitimer(signal.ITIMER_REAL, 0)

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        self._is_deferred = True
        signal.setitimer(signal.ITIMER_REAL, 0)
        try:
            yield
        finally:
            self._is_deferred = False

    def _handle(self, _number: int, _frame: FrameType | None) -> None:
        # Under `ros2 launch` Ctrl-C arrives twice, and the second must not interrupt the cleaning up.
        is_first, self.received = not self.received, True
        if is_first and not self._is_deferred:
            signal.signal(signal.SIGALRM, self._insist)
            signal.setitimer(signal.ITIMER_REAL, _REPEAT_PERIOD, _REPEAT_PERIOD)
            raise KeyboardInterrupt

    def _insist(self, _number: int, _frame: FrameType | None) -> None:
        """An import, a finaliser or a callback from C can swallow an interrupt. If none has, it is being handled."""
        if sys.exception() is None:
            raise KeyboardInterrupt


stop_signal = _StopSignal()


def run_child(command: Sequence[str]) -> int:
    """Its exit status. At a stop signal it is asked to end, then made to, and is never left behind."""
    child = subprocess.Popen(command)
    try:
        return child.wait()
    finally:
        child.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_CHILD_PATIENCE)
        child.kill()
        child.wait()


@contextlib.contextmanager
def as_program() -> Iterator[None]:
    """Exit with 0 after a stop signal, 2 for bad input and 1 for a failed run, with a message and no traceback."""
    stop_signal.install()
    try:
        try:
            yield
        finally:
            stop_signal.ignore()  # Python takes half a second to unload, and the exit status is settled.
    except (ConfigError, SimulationError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(_BAD_INPUT if isinstance(error, ConfigError) else _FAILED_RUN)
    except MemoryError:
        print("error: out of memory: make the sensors smaller, or lower memory_limit to learn which", file=sys.stderr)
        sys.exit(_FAILED_RUN)
    except BaseException:
        # An interrupted import or compilation raises all sorts of things in place of KeyboardInterrupt.
        if not stop_signal.received:
            raise
