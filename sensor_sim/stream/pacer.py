"""Holding simulated time to the wall clock."""

import time

from sensor_sim.base.process import stop_signal

_MOST_MADE_UP = 0.25  # Lateness beyond this many seconds is let go, since making it up would flood the subscribers.
_LONGEST_SLEEP = 0.1  # The stop signal is looked at this often [s].


class Pacer:
    def __init__(self, real_time_factor: float) -> None:
        self.real_time_factor = real_time_factor
        """0 is as fast as possible. Call `restart` after changing it."""
        self._origin: tuple[int, float] | None = None

    def restart(self) -> None:
        """The next time asked for is now."""
        self._origin = None

    def wait_until(self, time_ns: int) -> None:
        if not self.real_time_factor:
            return
        now = time.monotonic()
        origin_ns, origin_wall = self._origin = self._origin or (time_ns, now)
        due = origin_wall + (time_ns - origin_ns) / 1e9 / self.real_time_factor
        if now - due > _MOST_MADE_UP:
            self._origin = (origin_ns, origin_wall + now - due - _MOST_MADE_UP)
        while now < due and not stop_signal.received:
            time.sleep(min(due - now, _LONGEST_SLEEP))
            now = time.monotonic()
