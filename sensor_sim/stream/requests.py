"""Work that the threads of services, subscriptions and browsers hand to the stepping thread."""

import collections
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

from sensor_sim.base.errors import ConfigError

Action = Callable[[], Any]

_UNDISTURBED = 0.5  # No call is interrupted in its first so many seconds, so that short ones keep their order.
_INTERRUPTION_POLL = 0.05  # s


class Requests:
    """Actions are done between two steps, in the order they were handed in."""

    def __init__(self, listen: Callable[[], None] = lambda: None) -> None:
        """A long `ask` calls `listen` again and again. Whatever that asks in turn interrupts the action under way."""
        self._listen = listen
        self._asking = threading.local()
        self._is_serving = self._is_interrupted = False
        self._waiting = collections.deque[tuple[Action, Future[None]]]()
        self._changed = threading.Condition()
        self._is_closed = False

    def tell(self, action: Action) -> Future[None]:
        future = Future[None]()
        with self._changed:
            self._waiting.append((action, future))
            self._changed.notify()
            if self._is_closed:
                self.close()
        return future

    def ask(self, action: Action) -> None:
        """The same, and wait until it is done. Its ConfigError is raised here."""
        future = self.tell(action)
        if getattr(self._asking, "is_listening", False):
            self._is_interrupted = True
        elif not wait([future], _UNDISTURBED).done:
            self._listen_until_done(future)
        future.result()

    def _listen_until_done(self, future: Future[None]) -> None:
        self._asking.is_listening = True
        try:
            while not wait([future], _INTERRUPTION_POLL).done:
                self._listen()
        finally:
            self._asking.is_listening = self._is_interrupted = False

    def is_pressing(self) -> bool:
        """Whether the stepping thread should stop what it does: for any request or, within one, for an interruption."""
        return self._is_interrupted if self._is_serving else bool(self._waiting)

    def wait(self, timeout: float) -> bool:
        """Whether a request has come within the time."""
        with self._changed:
            return bool(self._changed.wait_for(lambda: self._waiting, timeout))

    def serve(self, perform: Callable[[Action], None]) -> None:
        """Give each waiting action to `perform`. Any error but a ConfigError is the run's, and is raised here."""
        for _ in range(len(self._waiting)):
            action, future = self._waiting[0]  # It stays in the queue meanwhile, for `close` to answer.
            self._is_serving = True
            try:
                perform(action)
            except ConfigError as error:
                future.set_exception(error)
            else:
                future.set_result(None)
            self._is_serving = False
            self._waiting.popleft()

    def close(self) -> None:
        """Refuse the requests that wait, and all later ones."""
        with self._changed:
            self._is_closed = True
            while self._waiting:
                self._waiting.popleft()[1].set_exception(ConfigError("the simulation has ended"))
