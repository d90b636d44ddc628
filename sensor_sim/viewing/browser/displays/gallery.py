"""Chooses the displays for a source's topics, and hands them each frame's messages."""

import logging
from collections.abc import Collection, Mapping, Sequence

from sensor_sim.analysis.pictures import IMAGE_TYPES
from sensor_sim.analysis.report.ranging import RANGE
from sensor_sim.messages.detections import DETECTIONS_2D, DETECTIONS_3D
from sensor_sim.messages.events import EVENT_PACKET
from sensor_sim.messages.radar import RADAR_SCAN
from sensor_sim.stream.fault_events import FAULT_EVENT
from sensor_sim.viewing.browser.displays.clouds import CloudDots
from sensor_sim.viewing.browser.displays.cones import RangeCone
from sensor_sim.viewing.browser.displays.curves import CurvePlots
from sensor_sim.viewing.browser.displays.display import Display, Easel
from sensor_sim.viewing.browser.displays.images import EventTile, FrustumOutline, ImageTile
from sensor_sim.viewing.browser.displays.pads import PAD_READINGS, PadMap
from sensor_sim.viewing.browser.displays.wrenches import WrenchArrows
from sensor_sim.viewing.browser.inbox import Mail
from sensor_sim.viewing.browser.source import OfferedTopic

_log = logging.getLogger(__name__)

_CLOUD, _INFO = "sensor_msgs/msg/PointCloud2", "sensor_msgs/msg/CameraInfo"
_DISPLAYS: dict[str, tuple[type[Display], ...]] = {
    **dict.fromkeys(IMAGE_TYPES, (ImageTile,)),
    **dict.fromkeys(PAD_READINGS, (PadMap, CurvePlots)),
    _CLOUD: (CloudDots,),
    _INFO: (FrustumOutline,),
    RANGE: (RangeCone, CurvePlots),
    EVENT_PACKET: (EventTile,),
    "sensor_msgs/msg/LaserScan": (CloudDots,),
    "geometry_msgs/msg/WrenchStamped": (WrenchArrows, CurvePlots),
    **dict.fromkeys(("tf2_msgs/msg/TFMessage", "visualization_msgs/msg/MarkerArray", "sensor_sim/msg/Timing"), ()),
    **dict.fromkeys((DETECTIONS_2D, DETECTIONS_3D, FAULT_EVENT, RADAR_SCAN), ()),
}
_MOST_ON_AT_FIRST = 24  # topics
_LEAST_PATIENCE = 2.0  # What has been silent for this many seconds, and for three periods, leaves the scene.
_LEAST_SILENCE = 0.5  # After this many seconds, and three periods, a note says that what is shown is old.


class Gallery:
    def __init__(self, easel: Easel) -> None:
        self._easel = easel
        self._displays: dict[OfferedTopic, list[Display]] = {}
        self._heard_ns: dict[str, int] = {}
        self._now_ns = 0
        self.is_on: dict[str, bool] = {}
        """For each topic that can be shown, whether it is."""
        self.shows_truth = False
        self.failures: dict[str, str] = {}
        """Why a topic cannot be shown."""

    def set_topics(self, topics: Sequence[OfferedTopic]) -> None:
        shown = [topic for topic in topics if _DISPLAYS.get(topic.type) != ()]
        for gone in self._displays.keys() - set(shown):
            for display in self._displays.pop(gone):
                display.remove()
        types, is_on = {topic.name: topic.type for topic in shown}, dict[str, bool]()
        for place, topic in enumerate(shown):
            has_room = sum(is_on.values()) < _MOST_ON_AT_FIRST
            is_on[topic.name] = self.is_on.get(topic.name, has_room and not _repeats_another(topic, types))
            if topic not in self._displays:
                kinds = _DISPLAYS.get(topic.type, (CurvePlots,))
                self._displays[topic] = [kind(topic, self._easel, place) for kind in kinds]
        self.is_on, self.failures = is_on, {name: why for name, why in self.failures.items() if name in is_on}

    @property
    def wanted(self) -> set[str]:
        chosen = [each for each in self._displays if self.is_on[each.name] and each.name not in self.failures]
        return {each.name for each in chosen} | {each.truth for each in chosen if each.truth and self.shows_truth}

    @property
    def warnings(self) -> list[str]:
        chosen = [
            display for topic, displays in self._displays.items() if self.is_on[topic.name] for display in displays
        ]
        unplaced = [
            f"{display.topic.name} is not in the 3D view, since {display.why_unplaced}"
            for display in chosen
            if display.why_unplaced
        ]
        silent = [
            f"{topic.name} has sent nothing since {self._heard_ns[topic.name] / 1e9:.3f} s"
            for topic in self._displays
            if self.is_on[topic.name] and self._is_silent(topic.name, topic.period, _LEAST_SILENCE)
        ]
        return [*self.failures.values(), *unplaced, *silent]

    def _is_silent(self, name: str, period: float, least: float) -> bool:
        """For three periods, and for at least that many seconds, since it was last heard."""
        return period > 0 and self._now_ns - self._heard_ns.get(name, self._now_ns) > 1e9 * max(least, 3 * period)

    def draw(self, mail: Mail, wanted: Collection[str]) -> None:
        if mail.follows_jump:
            self._heard_ns.clear()
        newest = {name: arrivals[-1][0] for name, arrivals in mail.by_topic.items()}
        self._heard_ns = {name: time_ns for name, time_ns in (self._heard_ns | newest).items() if name in wanted}
        self._now_ns = mail.time_ns
        for topic, displays in self._displays.items():
            try:
                for display in displays:
                    self._feed(display, mail)
            except Exception as error:  # Another recorder's bag, or a plug-in, may hold anything.
                self.failures[topic.name] = f"{topic.name} is not shown: {error}"
                _log.warning("%s", self.failures[topic.name])
                for display in displays:
                    display.forget()
                    display.remove()

    def _feed(self, display: Display, mail: Mail) -> None:
        topic = display.topic
        if mail.follows_jump:
            display.why_unplaced = ""
            display.forget()
        for name, is_truth in ((topic.name, False), (topic.truth or "", True)):
            if name not in self._heard_ns:
                display.hide(is_truth)
            elif name in mail.by_topic:
                display.add(mail.by_topic[name], is_truth)
            elif display.is_in_scene and self._is_silent(name, topic.period, _LEAST_PATIENCE):
                display.hide(is_truth)
        display.finish_frame(mail.time_ns)


def _repeats_another(topic: OfferedTopic, types: Mapping[str, str]) -> bool:
    """Whether it only shows again what a neighbouring topic does, and so starts switched off."""
    folder, _, last = topic.name.rpartition("/")
    beside = {name: kind for name, kind in types.items() if name.startswith(f"{folder}/") and name != topic.name}
    if topic.type == _CLOUD:  # A camera's cloud is its depth image.
        return bool(folder) and _INFO in beside.values()
    if last in ("heatmap", "wrench"):
        return bool(folder) and not PAD_READINGS.keys().isdisjoint(beside.values())
    if last == "image_raw" and beside.get(f"{folder}/events") == EVENT_PACKET:
        return True
    twins = {"compressed": folder, "image": f"{folder}/image_raw", "image_raw": f"{folder}/image_color"}
    return twins.get(last.removesuffix("Depth")) in types
