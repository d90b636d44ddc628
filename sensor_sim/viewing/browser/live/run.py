"""What steps a simulation that a browser watches."""

from collections.abc import Callable
from typing import Protocol

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.process import stop_signal
from sensor_sim.stream import Message, Stream
from sensor_sim.stream.pacer import Pacer
from sensor_sim.stream.requests import Action, Requests

_IDLE_WAIT = 0.1  # s


class Run(Protocol):
    """The node's loop is one. Other threads than the stepping one touch it only through `requests`."""

    stream: Stream
    requests: Requests
    pacer: Pacer
    is_paused: bool

    def step(self, count: int) -> None:
        """Take that many steps while paused."""

    def reset(self, rewind: bool) -> None:
        """Put the world back as it started."""


class LocalRun:
    """Pauses and paces a loop that is not the node's. That loop calls `before_step`."""

    def __init__(self, stream: Stream, real_time_factor: float, deliver: Callable[[list[Message]], None]) -> None:
        self.stream, self.requests, self.is_paused = stream, Requests(), False
        self.pacer = Pacer(real_time_factor, self.requests.is_pressing)
        self._deliver, self._steps_left = deliver, 0

    def before_step(self, may_stay_paused: Callable[[], bool] = lambda: True) -> None:
        """Returns when the next step is due."""
        while not stop_signal.received:
            self.requests.serve(self._perform)
            if self.is_paused and not self._steps_left and may_stay_paused():
                self.idle()
            elif self.pacer.wait_until(self.stream.simulation.time_ns):
                break
        self._steps_left = max(self._steps_left - 1, 0) if self.is_paused else 0

    def idle(self) -> None:
        """Serve requests for a moment, with the clock standing still."""
        self.requests.wait(_IDLE_WAIT)
        self.requests.serve(self._perform)
        self.pacer.restart()

    def _perform(self, action: Action) -> None:
        action()
        self._deliver(self.stream.changes())

    def step(self, count: int) -> None:
        self._steps_left += count

    def reset(self, rewind: bool) -> None:
        if rewind:
            raise ConfigError("only the program that steps this simulation can rewind it")
        self.stream.simulation.reset(envs=[self.stream.env])
