"""What all displays share."""

import dataclasses
import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import viser

from sensor_sim.compute.arrays import Pose
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import Message
from sensor_sim.recording.reading import stamp_ns
from sensor_sim.viewing.browser.inbox import Arrival
from sensor_sim.viewing.browser.poses import IDENTITY
from sensor_sim.viewing.browser.source import OfferedTopic
from sensor_sim.viewing.browser.world.stage import WorldStage

TRUTH_COLOR = (105, 240, 174)
_LONGEST_DELAY_NS = 3600 * 10**9


def delay_ns(message: Message, time_ns: int) -> int | None:
    """From its stamp to that time. None if they are of two clocks, as when a simulation is recorded in wall time."""
    late_ns = time_ns - stamp_ns(message)
    return late_ns if abs(late_ns) < _LONGEST_DELAY_NS else None


@dataclasses.dataclass(frozen=True)
class Easel:
    """What a display draws on."""

    stage: WorldStage
    gui: viser.GuiApi
    tiles: viser.GuiTabHandle
    decode: Callable[[bytes, str], Message]


class Display:
    """Draws one topic as it was delivered and, while that is asked for, its truth."""

    rank: ClassVar[int] = 0
    """Tiles are sorted by this, and then by their topics' order."""
    is_in_scene: ClassVar[bool] = False
    """Whether it is part of the 3D view, from which it goes when its topic falls silent."""
    why_unplaced = ""
    """Why its last message is not in the 3D view."""

    def __init__(self, topic: OfferedTopic, easel: Easel, place: int) -> None:
        self.topic, self._easel, self._order = topic, easel, 1e6 * self.rank + 100 * place
        self._title = re.sub(r"(?<=.)[/_]image(_raw)?$", "", topic.name.lstrip("/"))
        self._handles: dict[tuple[str, bool], Any] = {}
        """What it has put on the page, by a word for the part and by whether that shows the truth."""

    def add(self, arrivals: Sequence[Arrival], is_truth: bool) -> None:
        """Most displays need only the newest message."""
        time_ns, data = arrivals[-1]
        self._draw(self._easel.decode(data, self.topic.type), time_ns, is_truth)

    def _draw(self, message: Message, time_ns: int, is_truth: bool) -> None:
        raise NotImplementedError

    def finish_frame(self, now_ns: int) -> None:
        """All of a frame's messages have been added."""

    def forget(self) -> None:
        """The clock has been set."""

    def hide(self, is_truth: bool) -> None:
        """Until its next message."""
        for (_, shows_truth), handle in self._handles.items():
            if shows_truth == is_truth:
                handle.visible = False

    def remove(self) -> None:
        while self._handles:
            self._handles.popitem()[1].remove()

    def _pose_at_stamp(self, message: Message, offset_s: float = 0.0) -> Pose | None:
        time_ns = stamp_ns(message) + round(offset_s * 1e9)
        poses, frame = self._easel.stage.poses, message.header.frame_id
        pose = poses.pose(frame, time_ns, self.topic.frame_prefix)
        if pose is None and not (poses.frames or poses.rest):  # A bag may have one sensor's topics, and nothing else.
            pose = IDENTITY
        self.why_unplaced = "" if pose is not None else f"there is no pose of {frame!r} for its stamp"
        return pose

    def _put(self, part: str, is_truth: bool, add: Callable[..., Any], **changing: Any) -> Any:
        """Have `add` make the part with those properties if it is new, and else set them."""
        if (handle := self._handles.get((part, is_truth))) is None:
            handle = self._handles[part, is_truth] = add(**changing)
        else:
            for name, value in changing.items():
                setattr(handle, name, value)
        handle.visible = True
        return handle

    def _put_tile(self, picture: Array, caption: str, is_truth: bool, is_photo: bool) -> None:
        def add(**changing: Any) -> viser.GuiImageHandle:
            with self._easel.tiles:
                kind: Any = "jpeg" if is_photo else "png"
                return self._easel.gui.add_image(format=kind, order=self._order + is_truth, **changing)

        label = " · ".join(filter(None, [self._title, "truth" * is_truth, caption]))
        self._put("tile", is_truth, add, image=picture, label=label)
