"""Changing a sensor's delay and noise, and saving the result as a parameter file."""

from collections.abc import Mapping
from typing import Any

import viser

from sensor_sim.viewing.browser.live.remote import RemoteControl, refuse
from sensor_sim.viewing.browser.live.report import RunReport


class SensorForm:
    """The fields are text, since a key may have a number for each axis, and of any magnitude."""

    def __init__(self, gui: viser.GuiApi, remote: RemoteControl) -> None:
        self._gui, self._remote = gui, remote
        self._shown: tuple[str, Mapping[str, tuple[float, ...]]] = "", {}
        self._fields: dict[str, viser.GuiTextHandle] = {}
        self.folder = gui.add_form("Delay and noise", expand_by_default=False, visible=False, order=40)
        with self.folder:
            self._sensor = gui.add_dropdown("Sensor", [""], order=0)
            gui.add_button("Apply", order=1000).on_click(self._apply)
            self._save = gui.add_button("Save parameter file", icon=viser.Icon.DOWNLOAD, color="gray", order=1001)
        self.folder.on_submit(self._apply)
        self._save.on_click(lambda event: remote.download_parameters(event.client) if event.client else None)

    def _apply(self, event: viser.GuiEvent[Any]) -> None:
        (sensor, settings), changes = self._shown, dict[str, Any]()
        for key, field in self._fields.items():
            try:
                # A comma with no space after it may be a decimal one, and so does not part two numbers.
                values = [float(word.removesuffix(",")) for word in field.value.strip("[] ").split()]
            except ValueError:
                values = []
            if not values:
                return refuse(
                    event.client, f"{key} is {field.value!r}: give a number such as 0.05, or one for each axis"
                )
            if tuple(values) != settings[key]:
                changes[f"sensors.{sensor}.{key}"] = values[0] if len(values) == 1 else values
        if changes:
            self._remote.set_parameters(event.client, changes)

    def update(self, report: RunReport) -> None:
        self.folder.visible = bool(report.sensors)
        if not report.sensors:
            return
        if tuple(report.sensors) != self._sensor.options:
            self._sensor.options = tuple(report.sensors)
        sensor = self._sensor.value
        if (shown := (sensor, report.sensors[sensor].settings)) == self._shown:
            return
        for field in self._fields.values():
            field.remove()
        with self.folder:
            fields = {
                key: self._gui.add_text(key + " [s]" * (key == "delay"), ", ".join(map(repr, values)), order=1 + place)
                for place, (key, values) in enumerate(shown[1].items())
            }
        self._shown, self._fields = shown, fields
