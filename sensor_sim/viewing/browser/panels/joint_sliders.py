"""A slider for each joint that takes a position."""

import functools
import time
from typing import Any

import viser

from sensor_sim.viewing.browser.live.remote import RemoteControl
from sensor_sim.viewing.browser.live.report import RunReport

_LEFT_ALONE = 2.0  # For this many seconds after it was moved, a slider shows the target. Else it shows the joint.
_DIGITS = 3


class JointSliders:
    def __init__(self, gui: viser.GuiApi, remote: RemoteControl) -> None:
        self._gui, self._remote = gui, remote
        self._sliders: dict[str, Any] = {}
        self._moved_at: dict[str, float] = {}
        self.folder = gui.add_folder("Joints", visible=False, order=30)

    async def _move(self, joint: str, event: viser.GuiEvent[Any]) -> None:
        if event.client:
            self._moved_at[joint] = time.monotonic()
            self._remote.move_joint(event.client, joint, event.target.value)

    def update(self, report: RunReport) -> None:
        self.folder.visible = bool(report.joints)
        for gone in self._sliders.keys() - report.joints.keys():
            self._sliders.pop(gone).remove()
        for joint, figures in report.joints.items():
            position, low, high = (round(value, _DIGITS) + 0.0 for value in figures)
            if joint not in self._sliders and low < high:
                with self.folder:
                    slider: Any = self._gui.add_slider(joint, low, high, 10.0**-_DIGITS, low, marks=())
                slider.on_update(functools.partial(self._move, joint))
                self._sliders[joint] = slider
            if joint in self._sliders and time.monotonic() > self._moved_at.get(joint, -_LEFT_ALONE) + _LEFT_ALONE:
                slider = self._sliders[joint]
                slider.min, slider.max = low, high
                if slider.value != position:
                    slider.value = position
