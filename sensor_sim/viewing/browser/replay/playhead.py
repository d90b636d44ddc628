"""The time of a bag that is to be shown."""

import threading
import time

_LONGEST_FRAME = 1.0  # A longer wait than this many seconds is not made up, as after a time with no browser.


class Playhead:
    """It plays from the start, and starts over at the end."""

    def __init__(self, start_ns: int, end_ns: int) -> None:
        self.start_ns, self.end_ns = start_ns, end_ns
        self.is_playing, self.speed = True, 1.0
        self._time_ns = start_ns
        self._wall: float | None = None
        self._lock = threading.Lock()

    def play(self, is_playing: bool) -> None:
        with self._lock:
            self.is_playing, self._wall = is_playing, None

    def seek(self, time_ns: int) -> None:
        with self._lock:
            self._time_ns, self._wall = min(max(time_ns, self.start_ns), self.end_ns), None

    def now_ns(self) -> int:
        with self._lock:
            last, self._wall = self._wall, time.monotonic()
            if self.is_playing and last is not None:
                played_ns = round(1e9 * self.speed * min(self._wall - last, _LONGEST_FRAME))
                is_over = self._time_ns == self.end_ns
                self._time_ns = self.start_ns if is_over else min(self._time_ns + played_ns, self.end_ns)
            return self._time_ns
