"""Driving a robot for as long as a button or an arrow key is held."""

import functools
import threading
import time
from typing import Any

import numpy as np
import viser

from sensor_sim.viewing.browser.live.remote import Client, RemoteControl
from sensor_sim.viewing.browser.live.report import RunReport
from sensor_sim.viewing.browser.panels import markup

# Each has its signs of the forward speed, the turn rate and the speed to the left. head.html finds them by label.
_BUTTONS = {
    "Left": ((0, 1, 0), viser.Icon.ARROW_LEFT),
    "Forward": ((1, 0, 0), viser.Icon.ARROW_UP),
    "Right": ((0, -1, 0), viser.Icon.ARROW_RIGHT),
    "Back": ((-1, 0, 0), viser.Icon.ARROW_DOWN),
    "Slide left": ((0, 0, 1), None),
    "Slide right": ((0, 0, -1), None),
}
_REPEATS = 10.0  # A page says this often [Hz] that a button is still held.
_HOLD = 0.3  # A button counts as let go after this many seconds with no such word, so a lost page stops the robot.


class DrivePad:
    def __init__(self, gui: viser.GuiApi, remote: RemoteControl) -> None:
        self._remote = remote
        self._held_until: dict[str, float] = {}
        self._driven: str | None = None
        self._lock = threading.Lock()
        self._buttons: dict[str, viser.GuiButtonHandle] = {}
        self.folder = gui.add_folder("Drive", visible=False, order=20)
        with self.folder:
            gui.add_html(markup.columns("pad"))
            for label, (_, icon) in _BUTTONS.items():
                self._buttons[label] = button = gui.add_button(label, icon=icon, color="gray")
                button.on_hold(callback_hz=_REPEATS)(functools.partial(self._hold, label))
            gui.add_html(markup.note("Hold a button, or the arrow keys."))
            self._robot = gui.add_dropdown("Robot", [""], visible=False)
            self._speeds = gui.add_vector2("m/s, rad/s", (0.5, 1.0), min=(0.0, 0.0), step=0.1)

    def _hold(self, label: str, event: viser.GuiEvent[Any]) -> None:
        self._held_until[label] = time.monotonic() + _HOLD
        self._command(event.client)
        check = threading.Timer(1.05 * _HOLD, self._stop_if_let_go)
        check.daemon = True
        check.start()

    def _stop_if_let_go(self) -> None:
        if self._driven is not None and time.monotonic() > max(self._held_until.values()):
            self._command(None)

    def _command(self, client: Client) -> None:
        with self._lock:
            held = [_BUTTONS[label][0] for label, end in list(self._held_until.items()) if time.monotonic() < end]
            robot = self._robot.value if held else None
            if self._driven not in (None, robot):
                self._remote.drive(None, self._driven or "", 0.0, 0.0, 0.0)
            if robot is not None:
                speed, turn_rate = self._speeds.value
                self._remote.drive(client, robot, *(np.sum(held, axis=0) * (speed, turn_rate, speed)).tolist())
            self._driven = robot

    def update(self, report: RunReport) -> None:
        self.folder.visible, self._robot.visible = bool(report.drives), len(report.drives) > 1
        if report.drives and tuple(report.drives) != self._robot.options:
            self._robot.options = tuple(report.drives)
        for label, ((_, _, slides), _) in _BUTTONS.items():
            self._buttons[label].visible = not slides or report.drives.get(self._robot.value, False)
