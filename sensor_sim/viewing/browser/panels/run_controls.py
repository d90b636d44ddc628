"""The side panel of a running simulation."""

import time
from collections.abc import Callable
from typing import Any

import viser

from sensor_sim.viewing.browser.inbox import Mail
from sensor_sim.viewing.browser.live.remote import RemoteControl
from sensor_sim.viewing.browser.live.report import RunReport, SensorFigures
from sensor_sim.viewing.browser.panels import markup
from sensor_sim.viewing.browser.panels.drive_pad import DrivePad
from sensor_sim.viewing.browser.panels.joint_sliders import JointSliders
from sensor_sim.viewing.browser.panels.sensor_form import SensorForm

_LONGEST_STANDSTILL = 2.0  # s
_TITLES = ("sensor", "rate", "delay", "drops", "cost")


class RunControls:
    def __init__(
        self,
        gui: viser.GuiApi,
        remote: RemoteControl,
        read: Callable[[], RunReport],
        n_envs: int,
        choose_env: Callable[[int], None] | None,
    ) -> None:
        """`read` gives the newest report."""
        self._read, self._remote, self._choose_env = read, remote, choose_env
        self._report = report = read()
        self._time_ns, self._moved_at = -1, time.monotonic()
        self._top = gui.add_folder(None, order=0)
        with self._top:
            gui.add_html(markup.columns("buttons"))
            self._clock = gui.add_html("")
            self._pause = gui.add_button("Pause", icon=viser.Icon.PLAYER_PAUSE)
            step = gui.add_button("Step", icon=viser.Icon.PLAYER_SKIP_FORWARD, color="gray")
            reset = gui.add_button("Reset", icon=viser.Icon.REFRESH, color="gray")
            hint = "The real-time factor to aim for. 0 is as fast as possible"
            self._factor: Any = gui.add_number("Speed", float(report.asked_factor), min=0.0, step=0.05, hint=hint)
            self._stride = gui.add_number("Step [ms]", 20.0, min=0.0, max=1000.0, step=1.0)
            self._env: Any = gui.add_number("Environment", report.env, min=0, max=n_envs - 1, step=1)
            self._env.visible = n_envs > 1
            self._table = gui.add_html("")
        self._pause.on_click(lambda event: remote.pause(event.client, self._pause.label == "Pause"))
        step.on_click(lambda event: remote.step(event.client, min(self._stride.value, 1000.0) / 1000))
        reset.on_click(lambda event: remote.reset(event.client))
        self._factor.on_update(self._set_factor)
        self._env.on_update(self._set_env)
        self._sections = DrivePad(gui, remote), JointSliders(gui, remote), SensorForm(gui, remote)

    def _set_factor(self, event: viser.GuiEvent[Any]) -> None:
        if event.client and self._factor.value >= 0:
            self._remote.set_parameters(event.client, {"real_time_factor": self._factor.value})

    def _set_env(self, event: viser.GuiEvent[Any]) -> None:
        if event.client and (choose := self._choose_env):
            self._remote.tell(event.client, lambda: choose(self._env.value))

    def update(self, mail: Mail) -> None:
        last, report = self._report, self._read()
        if mail.time_ns != self._time_ns or report.is_paused:
            self._moved_at = time.monotonic()
        self._report, self._time_ns = report, mail.time_ns
        if (label := "Resume" if report.is_paused else "Pause") != self._pause.label:
            self._pause.label = label
            self._pause.icon = viser.Icon.PLAYER_PLAY if report.is_paused else viser.Icon.PLAYER_PAUSE
        # A field is set only when the run has changed, so that it does not fight the hand that types in it.
        if report.asked_factor != last.asked_factor:
            self._factor.value = float(report.asked_factor)
        if report.env != last.env:
            self._env.value = report.env
        self._table.content = markup.figures(_TITLES, (_row(name, each) for name, each in report.sensors.items()))
        for section in self._sections:
            section.update(report)
        self._clock.content = markup.clock(mail.time_ns, _state(report, time.monotonic() - self._moved_at))

    def remove(self) -> None:
        for folder in (self._top, *(section.folder for section in self._sections)):
            folder.remove()


def _state(report: RunReport, standstill: float) -> str:
    if standstill > _LONGEST_STANDSTILL:
        return "not being stepped"
    if report.is_paused:
        return "paused"
    return "running" if report.reached_factor is None else f"{report.reached_factor:.2f} × real time"


def _row(name: str, figures: SensorFigures) -> tuple[str, ...]:
    return (
        name,
        markup.hertz(figures.rate),
        markup.milliseconds(figures.delay_ns),
        str(figures.dropped),
        "–" if figures.cost is None else f"{figures.cost:.0%}" if figures.cost >= 0.1 else f"{figures.cost:.1%}",
    )
