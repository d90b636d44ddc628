"""The page, and the thread that draws its frames. With no browser connected, that thread sleeps."""

import atexit
import contextlib
import logging
import threading
import time
from typing import Self

import viser

from sensor_sim.compute.scheduling import stop_preempting
from sensor_sim.stream.frames import TF_MESSAGE
from sensor_sim.viewing.browser.displays.display import Easel
from sensor_sim.viewing.browser.displays.gallery import Gallery
from sensor_sim.viewing.browser.panels import markup
from sensor_sim.viewing.browser.panels.switches import Switches
from sensor_sim.viewing.browser.source import Controls, Offer, Source
from sensor_sim.viewing.browser.viser_internals import GuardedServer
from sensor_sim.viewing.browser.world.stage import WorldStage

_log = logging.getLogger(__name__)

_SHORTEST_FRAME = 1 / 30  # s
_REST_PER_WORK = 4  # Drawing takes at most a fifth of a core, and of Python's lock, away from the run.
_LONGEST_REST = 0.5  # s
_LONGEST_SILENCE = 5.0  # If no browser has asked for a frame in this many seconds, no message is made for one.
_TILES_WIDTH, _SIDE_WIDTH = 400, 310  # pixels


class BrowserPage:
    """It outlives its sources, so that a run can be followed by its bag at the same address."""

    def __init__(self, host: str, port: int) -> None:
        self._server = server = GuardedServer(host, port)
        self.address = server.address
        self._source: Source | None = None
        self._shown: Source | None = None
        self._offer: Offer | None = None
        self._wanted: frozenset[str] | None = None
        self._is_closed, self._is_asked_for = threading.Event(), threading.Event()
        server.gui.configure_theme(dark_mode=True, show_logo=False, show_share_button=False, brand_color=(240, 110, 30))
        server.gui.set_panel_label("sensor_sim")
        server.gui.main_panel.dock_right()
        server.gui.main_panel.set_width(_SIDE_WIDTH)
        panel = server.gui.add_panel()
        with panel.add_tab("Sensors, as delivered") as tiles:
            self._columns = server.gui.add_html("", order=-1)
        panel.dock_left()
        panel.set_width(_TILES_WIDTH)
        self._notes = server.gui.add_html(
            markup.note("Starting. The first start compiles, which takes minutes."), order=9
        )
        self._stage = WorldStage(server)
        self._gallery = Gallery(Easel(self._stage, server.gui, tiles, self._decode))
        self._switches = Switches(server.gui, self._stage, self._gallery)
        self._controls: Controls | None = None
        server.on_client_connect(self._greet)
        # Its threads are daemons, so that a program which never closes its view still ends.
        self._painter = threading.Thread(target=self._paint_until_closed, name="view", daemon=True)
        self._painter.start()
        atexit.register(self.close)

    def show(self, source: Source) -> None:
        self._source = source
        self._is_asked_for.set()

    def close(self) -> None:
        if not self._is_closed.is_set():
            self._is_closed.set()
            self._is_asked_for.set()
            atexit.unregister(self.close)
            self._painter.join()
            self._server.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _decode(self, data: bytes, type_name: str) -> object:
        return self._shown and self._shown.decode(data, type_name)

    def _greet(self, client: viser.ClientHandle) -> None:
        threading.Thread(target=self._ask_for_frames, args=[client], name="view's browser", daemon=True).start()

    def _ask_for_frames(self, client: viser.ClientHandle) -> None:
        """A page answers a question only when it has drawn what came before, so a slow one gets fewer frames."""
        confirmed = -1
        while not self._is_closed.wait(_SHORTEST_FRAME / 2) and client.client_id in self._server.get_clients():
            self._is_asked_for.set()
            if (sent := self._server.messages_sent) != confirmed:  # A page that is asked nothing can rest.
                confirmed = sent
                with contextlib.suppress(RuntimeError):  # It has gone, or has answered that it stores nothing.
                    client.local_storage.get_item("frame")
        self._is_asked_for.set()

    def _paint_until_closed(self) -> None:
        stop_preempting()
        while not self._is_closed.is_set():
            if not self._is_asked_for.wait(_LONGEST_SILENCE if self._wanted else None):
                self._watch(frozenset())
                continue
            self._is_asked_for.clear()
            started, used = time.monotonic(), time.thread_time()
            try:
                self._paint()
            except Exception as error:  # The run goes on, whatever becomes of its view.
                _log.exception("the view has stopped")
                self._notes.content = markup.note(f"The view has stopped: {error}", is_warning=True)
                self._source = None
                self._watch(None)
            rest = max(_REST_PER_WORK * (time.thread_time() - used), started + _SHORTEST_FRAME - time.monotonic())
            self._is_closed.wait(min(rest, _LONGEST_REST))
        self._watch(None)

    def _watch(self, topics: frozenset[str] | None) -> None:
        if self._shown is not None and topics != self._wanted:
            self._shown.watch(topics)
        self._wanted = topics

    def _paint(self) -> None:
        source, stage, gallery = self._source, self._stage, self._gallery
        if source is None or self._is_closed.is_set() or not self._server.get_clients():
            return self._watch(None)
        if source is not self._shown:
            self._take_up(source)
        offer = source.poll()
        if offer is not self._offer:
            self._offer = offer
            gallery.set_topics(offer.topics)
        transforms = [topic for topic in offer.topics if topic.type == TF_MESSAGE]
        self._watch(wanted := frozenset(gallery.wanted | {topic.name for topic in transforms}))
        mail = source.inbox.take()
        if mail.follows_jump:
            stage.poses.clear()
        for topic in transforms:
            for _, data in mail.by_topic.get(topic.name, ()):
                stage.poses.add(source.decode(data, TF_MESSAGE), topic.frame_prefix, topic.name.endswith("_static"))
        with self._server.atomic():
            if offer.world is not stage.look:
                stage.set_look(offer.world)
            self._switches.update()
            stage.update()
            gallery.draw(mail, wanted)
            self._switches.truth.disabled = not any(topic.truth for topic in offer.topics)
            self._columns.content = markup.columns("tiles" if gallery.shows_truth else "tiles with-lead")
            self._notes.content = "".join(markup.note(text, True) for text in (*offer.warnings, *gallery.warnings))
            if self._controls:
                self._controls.update(mail)

    def _take_up(self, source: Source) -> None:
        self._watch(None)
        if self._controls:
            self._controls.remove()
        self._shown, self._stage.move_object = source, None
        self._offer = None
        self._controls = source.add_controls(self._server.gui, self._stage)
