"""viser's server, as the view's painting thread uses it."""

import asyncio
import threading

from sensor_sim.viewing.browser.access import LOOPBACK
from sensor_sim.viewing.browser.viser_internals import GuardedServer


def test_a_message_from_another_thread_wakes_the_sender_only_within_its_loop(monkeypatch):
    setters, set_event = set(), asyncio.Event.set
    server = GuardedServer(LOOPBACK, 0)
    try:
        loop = server.get_event_loop()
        asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result()  # The start's own messages have passed.
        monkeypatch.setattr(asyncio.Event, "set", lambda event: setters.add(threading.get_ident()) or set_event(event))
        server.scene.add_frame("/frame")
        asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result()
        assert len(setters) == 1 and threading.get_ident() not in setters
    finally:
        server.stop()
