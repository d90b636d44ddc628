"""The side panel of a bag."""

import time
from collections.abc import Mapping
from typing import Any

import viser

from sensor_sim.viewing.browser.inbox import Mail
from sensor_sim.viewing.browser.panels import markup
from sensor_sim.viewing.browser.replay.playhead import Playhead

_LEFT_ALONE = 0.5  # For this many seconds after it was moved, the slider is not moved by the playing.


class ReplayControls:
    def __init__(
        self,
        gui: viser.GuiApi,
        playhead: Playhead,
        caption: str,
        rates: Mapping[str, float],
        delays_ns: Mapping[str, int | None],
    ) -> None:
        """`rates` and `delays_ns` are by topic. The bag keeps the second up to date."""
        self._playhead, self._rates, self._delays_ns, self._moved_at = playhead, rates, delays_ns, -_LEFT_ALONE
        self._top = gui.add_folder(None, order=0)
        with self._top:
            self._clock = gui.add_html("")
            self._play = gui.add_button("Pause", icon=viser.Icon.PLAYER_PAUSE)
            length = max(round((playhead.end_ns - playhead.start_ns) / 1e9, 3), 0.001)
            self._slider: Any = gui.add_slider("Time [s]", 0.0, length, 0.001, 0.0, marks=())
            self._speed = gui.add_number("Speed", 1.0, min=0.0, step=0.05)
            gui.add_html(markup.note(caption))
            self._table = gui.add_html("")
        self._play.on_click(lambda _: playhead.play(not playhead.is_playing))
        self._slider.on_update(self._scrub)

    async def _scrub(self, event: viser.GuiEvent[Any]) -> None:
        if event.client:
            self._moved_at = time.monotonic()
            self._playhead.seek(self._playhead.start_ns + round(self._slider.value * 1e9))

    def update(self, mail: Mail) -> None:
        playhead = self._playhead
        playhead.speed = max(self._speed.value, 0.0)
        if (label := "Pause" if playhead.is_playing else "Play") != self._play.label:
            self._play.label = label
            self._play.icon = viser.Icon.PLAYER_PAUSE if playhead.is_playing else viser.Icon.PLAYER_PLAY
        seconds = round((mail.time_ns - playhead.start_ns) / 1e9, 3)
        if time.monotonic() > self._moved_at + _LEFT_ALONE and self._slider.value != seconds:
            self._slider.value = seconds
        rows = (
            (name.lstrip("/"), markup.hertz(rate), markup.milliseconds(self._delays_ns[name]))
            for name, rate in self._rates.items()
            if name in self._delays_ns
        )
        self._table.content = markup.figures(("topic", "rate", "delay"), rows)
        self._clock.content = markup.clock(mail.time_ns, "playing a bag" if playhead.is_playing else "paused")

    def remove(self) -> None:
        self._top.remove()
