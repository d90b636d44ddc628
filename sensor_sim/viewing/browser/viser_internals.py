"""viser's server, on our socket and behind our checks. It has no setting for either, so this steps into its start."""

import asyncio
import contextlib
import logging
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import rich
import viser
import websockets.asyncio.server

from sensor_sim.viewing.browser.access import LOOPBACK, Doorman, listen

_ITS_PAGE = Path(viser.__file__).parent / "client" / "build" / "index.html"
_ITS_TITLE = b"<title>Viser</title>"
_STARTING = threading.Lock()
# A refused or lost connection is the browser's affair, and no news for the terminal.
_CONNECTION_LOG = logging.Logger("connections", logging.CRITICAL)


class GuardedServer(viser.ViserServer):
    def __init__(self, host: str, port: int) -> None:
        page = _ITS_PAGE.read_bytes().replace(_ITS_TITLE, Path(__file__).with_name("head.html").read_bytes(), 1)
        listener, serve, is_guarded = listen(host, port), websockets.asyncio.server.serve, threading.Event()
        doorman = Doorman(host, listener, page)
        self.address = doorman.address

        def serve_guarded(handler: Any, *_address: Any, **options: Any) -> Any:
            is_guarded.set()
            options |= {"sock": listener, "process_request": doorman.answer, "logger": _CONNECTION_LOG}
            # A browser that is busy for a while loses frames, but keeps its connection.
            return serve(handler, ping_timeout=None, close_timeout=0.5, **options)

        with _STARTING, _without_banner():
            setattr(websockets.asyncio.server, "serve", serve_guarded)  # noqa: B010 - mypy refuses to assign a class
            try:
                super().__init__(LOOPBACK, 0, verbose=False)
            finally:
                setattr(websockets.asyncio.server, "serve", serve)  # noqa: B010
        if not is_guarded.is_set():
            self.stop()
            listener.close()
            raise RuntimeError(f"viser {viser.__version__} starts its server in a way that the view cannot guard")
        _wake_only_from_loop(self._websock_server)
        self._websock_server.on_client_connect(_wake_only_from_loop)

    @property
    def messages_sent(self) -> int:
        """To all browsers alike."""
        return self._websock_server._broadcast_buffer.message_counter  # noqa: SLF001

    def request_share_url(self, verbose: bool = True) -> None:
        """Never, since that would open the controls to the internet."""

    def stop(self) -> None:
        with _without_banner():
            super().stop()


def _wake_only_from_loop(sender: Any) -> None:
    """viser sets an asyncio event from any thread that sends, which fails if its loop is using the event just then.

    It also asks the loop to set the event, and that is enough.
    """
    buffer = sender.get_message_buffer()
    loop, event = buffer.event_loop, buffer.message_event

    def set_from_loop() -> None:
        with contextlib.suppress(RuntimeError):  # This thread has no loop.
            if asyncio.get_running_loop() is loop:
                asyncio.Event.set(event)

    event.set = set_from_loop


@contextlib.contextmanager
def _without_banner() -> Iterator[None]:
    console = rich.get_console()
    was_quiet, console.quiet = console.quiet, True
    try:
        yield
    finally:
        console.quiet = was_quiet
