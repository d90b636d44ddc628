"""Holding simulated time to the wall clock."""

import time
from collections.abc import Callable

from sensor_sim.base.process import stop_signal

_MOST_MADE_UP = 0.25  # Lateness beyond this many seconds is let go, since making it up would flood the subscribers.
_LONGEST_SLEEP = 0.1  # The stop signal and the requests are looked at this often [s].


class Pacer:
    def __init__(self, real_time_factor: float, is_needed: Callable[[], bool] = lambda: False) -> None:
        """`is_needed` tells whether the thread has other work, for which a long wait is given up."""
        self._is_needed = is_needed
        self.real_time_factor = real_time_factor
        """0 is as fast as possible. Call `restart` after changing it."""
        self._origin: tuple[int, float] | None = None

    def restart(self) -> None:
        """The next time asked for is now."""
        self._origin = None

    def wait_until(self, time_ns: int) -> bool:
        """Whether the time has come. A wait that is given up moves no later time, so the pace is kept."""
        if not self.real_time_factor:
            return True
        now = time.monotonic()
        origin_ns, origin_wall = self._origin = self._origin or (time_ns, now)
        due = origin_wall + (time_ns - origin_ns) / 1e9 / self.real_time_factor
        if now - due > _MOST_MADE_UP:
            self._origin = (origin_ns, origin_wall + now - due - _MOST_MADE_UP)
        while now < due:
            if stop_signal.received or (due - now > _LONGEST_SLEEP and self._is_needed()):
                return False
            time.sleep(min(due - now, _LONGEST_SLEEP))
            now = time.monotonic()
        return True
