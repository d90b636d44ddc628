"""What the page needs of a run or a bag."""

import dataclasses
from typing import Protocol

import viser

from sensor_sim.messages import Message
from sensor_sim.viewing.browser.inbox import Inbox, Mail
from sensor_sim.viewing.browser.world.look import WorldLook
from sensor_sim.viewing.browser.world.stage import WorldStage


@dataclasses.dataclass(frozen=True)
class OfferedTopic:
    name: str
    type: str
    frame_prefix: str = ""
    """What its messages may leave out of their frames' names, as with `tf.per_robot`."""
    truth: str | None = None
    """The topic that has its messages with no error or delay."""
    period: float = 0.0
    """[s]; 0 if it has none."""


@dataclasses.dataclass(frozen=True, eq=False)
class Offer:
    """All that a source can show. It makes a new one when robots, sensors or topics come or go."""

    topics: tuple[OfferedTopic, ...]
    world: WorldLook
    warnings: tuple[str, ...] = ()
    """What cannot be shown as it should be."""


class Controls(Protocol):
    """A source's own part of the side panel."""

    def update(self, mail: Mail) -> None:
        """A frame is being drawn."""

    def remove(self) -> None:
        """Another source takes the page over."""


class Source(Protocol):
    """The page calls all of this on its own thread."""

    inbox: Inbox

    def poll(self) -> Offer:
        """A frame is about to be drawn."""

    def watch(self, topics: frozenset[str] | None) -> None:
        """Add the present messages of these topics to the inbox, and then each new one. None means no browser."""

    def decode(self, data: bytes, type_name: str) -> Message:
        """The message in these bytes."""

    def add_controls(self, gui: viser.GuiApi, stage: WorldStage) -> Controls:
        """Put its controls in the side panel."""
