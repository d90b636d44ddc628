"""The switches of what is shown."""

from typing import Any

import viser

from sensor_sim.viewing.browser.displays.gallery import Gallery
from sensor_sim.viewing.browser.world.stage import WorldStage

_NOTHING = "(nothing)"


class Switches:
    def __init__(self, gui: viser.GuiApi, stage: WorldStage, gallery: Gallery) -> None:
        self._gui, self._stage, self._gallery = gui, stage, gallery
        self.truth = gui.add_checkbox("Truth", False, hint="Also show each sensor with no error or delay", order=10)
        self._folder = gui.add_folder("View", expand_by_default=False, order=100)
        with self._folder:
            self._follow: Any = gui.add_dropdown("Follow", [_NOTHING])
            self._cutaway = gui.add_checkbox("Cut away", True, hint="Hide the walls and ceilings that are in the way")
            self._shadows = gui.add_checkbox("Shadows", True)
        self._topics: dict[str, viser.GuiCheckboxHandle] = {}
        self._followed: str | None = None

    def update(self) -> None:
        stage, gallery = self._stage, self._gallery
        gallery.shows_truth, stage.hides_screens = self.truth.value, self._cutaway.value
        stage.sun.cast_shadow = self._shadows.value
        if (options := (*stage.look.subjects, _NOTHING)) != self._follow.options or stage.followed != self._followed:
            self._follow.options, self._follow.value = options, stage.followed or _NOTHING
        elif self._follow.value != (stage.followed or _NOTHING):
            stage.follow(None if self._follow.value == _NOTHING else self._follow.value)
        self._followed = stage.followed
        for gone in self._topics.keys() - gallery.is_on.keys():
            self._topics.pop(gone).remove()
        for name, is_on in gallery.is_on.items():
            if name not in self._topics:
                with self._folder:
                    self._topics[name] = self._gui.add_checkbox(name.lstrip("/"), is_on)
            gallery.is_on[name] = self._topics[name].value
