"""Watching a simulation that a Python program steps."""

import contextlib
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Self

import numpy as np

from sensor_sim.base.errors import ConfigError, SimulationError
from sensor_sim.pipeline.delivery import Sample
from sensor_sim.simulation import Simulation
from sensor_sim.stream import Message, Stream
from sensor_sim.viewing.browser.live.feed import LiveFeed
from sensor_sim.viewing.browser.live.run import LocalRun
from sensor_sim.viewing.browser.page import BrowserPage

_log = logging.getLogger(__name__)


class BrowserView:
    """Shows one environment of a simulation in a browser, until it is closed, while the program steps as usual.

    The page is brought up to date, and its commands are carried out, within `step` and `wait`. A pause holds the
    program in `step`, but only for as long as a browser is connected.
    """

    def __init__(
        self,
        simulation: Simulation,
        env: int = 0,
        *,
        real_time_factor: float = 0.0,
        host: str = "127.0.0.1",
        port: int = 8080,
    ) -> None:
        """Start serving, on `port` or the next free one. A `real_time_factor` above 0 holds the steps to that pace."""
        simulation.check_running()
        if not isinstance(real_time_factor, int | float) or not 0 <= real_time_factor < math.inf:
            raise ConfigError(f"real_time_factor is {real_time_factor!r}: give a number from 0, which sets no pace")
        self._follower = _ProgramFollower(simulation, env, real_time_factor)
        self._page = BrowserPage(host, port)
        self._page.show(self._follower.feed)
        if real_time_factor:
            self._follower.step_in()
        self.address: str = self._page.address
        """Where a browser finds it."""

    @property
    def env(self) -> int:
        """The environment that is shown and commanded. The page can choose another, and so can `show`."""
        return self._follower.run.stream.env

    def show(self, env: int) -> None:
        """Change to another environment."""
        self._follower.choose_env(env)

    def wait(self) -> None:
        """Serve the page until Ctrl-C, and take no step. Call this where the program would otherwise end."""
        with contextlib.suppress(KeyboardInterrupt):
            while True:
                self._follower.idle()

    def close(self) -> None:
        """Stop serving. The end of a `with` block does this."""
        self._follower.close()
        self._page.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _ProgramFollower:
    """It is a callback and a listener of the simulation only while a browser watches, and so costs nothing else."""

    def __init__(self, simulation: Simulation, env: int, real_time_factor: float) -> None:
        self._simulation, self._own_factor = simulation, real_time_factor
        self.run = LocalRun(self._stream_of(env), real_time_factor, self._deliver)
        self.feed = LiveFeed(self.run, choose_env=self.choose_env, on_poll=self.step_in)
        self._step_out: Callable[[], None] | None = None
        self._has_ended = False

    def _stream_of(self, env: int) -> Stream:
        if not isinstance(env, int | np.integer) or not 0 <= env < self._simulation.n_envs:
            raise ConfigError(f"env is {env!r}: give a whole number from 0 to {self._simulation.n_envs - 1}")
        return Stream(self._simulation, env=int(env))

    def choose_env(self, env: int) -> None:
        self.run.stream = self._stream_of(env)

    def step_in(self) -> None:
        """The page's thread calls this. Adding a callback is the one change that is safe during another's step."""
        if self._step_out is None and not self._has_ended:
            self._step_out = self._simulation.before_step(self._before_step)

    def _before_step(self, _simulation: Simulation) -> None:
        self._follow_watchers()
        self.run.before_step(lambda: self.feed.is_watched and not self._has_ended)

    def idle(self) -> None:
        self._follow_watchers()
        self.run.idle()

    def _follow_watchers(self) -> None:
        simulation = self._simulation
        if not self.feed.is_watched or self._has_ended:
            self._stop_listening()
        elif self not in simulation.listeners:
            simulation.listeners += (self,)
            self.after_clock_set()  # The last stream has missed steps.

    def _stop_listening(self) -> None:
        if self in self._simulation.listeners:
            self._simulation.listeners = tuple(each for each in self._simulation.listeners if each is not self)
            self.run.is_paused, self.run.pacer.real_time_factor = False, self._own_factor
            self.run.pacer.restart()
        if self._step_out is not None and (self._has_ended or not self._own_factor):
            step_out, self._step_out = self._step_out, None
            step_out()

    def _deliver(self, delivered: list[Message]) -> None:
        self.feed.add(delivered)

    def before_change(self) -> None:
        self._pass_on(Stream.changes)

    def after_steps(self, samples: Sequence[Sample]) -> None:
        self._pass_on(lambda stream: stream.after_steps(samples))

    def _pass_on(self, messages_of: Callable[[Stream], list[Message]]) -> None:
        with self._sparing_the_run():
            self.feed.add(messages_of(self.run.stream))

    def after_clock_set(self) -> None:
        with self._sparing_the_run():
            self.choose_env(self.run.stream.env)
        self.run.pacer.restart()

    @contextlib.contextmanager
    def _sparing_the_run(self) -> Iterator[None]:
        """The program itself needs no messages. So it goes on if one cannot be made, or if two topics have one name."""
        try:
            yield
        except (ConfigError, SimulationError) as error:
            _log.warning("the view no longer follows the run: %s", error)
            self.close()

    def close(self) -> None:
        self._has_ended = True
        self._stop_listening()
        self.run.requests.close()
