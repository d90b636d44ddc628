"""Reads a bag's messages into the inbox, as a playhead passes them or jumps among them."""

import bisect
import collections
import contextlib
import time
from collections.abc import Collection, Iterator
from operator import itemgetter
from pathlib import Path

import viser
from rosbags.highlevel import AnyReader

from sensor_sim import messages
from sensor_sim.base.errors import ConfigError
from sensor_sim.config.outputs import Qos
from sensor_sim.recording.reading import bag_folder, open_reader
from sensor_sim.stream import Message, Topic
from sensor_sim.stream.frames import TF_MESSAGE
from sensor_sim.viewing.browser.displays.curves import WINDOW_NS
from sensor_sim.viewing.browser.displays.display import delay_ns
from sensor_sim.viewing.browser.inbox import Inbox
from sensor_sim.viewing.browser.panels.replay_controls import ReplayControls
from sensor_sim.viewing.browser.poses import PoseTree
from sensor_sim.viewing.browser.replay.bag_topics import SCENE, latched_role, offered_topics
from sensor_sim.viewing.browser.replay.bag_world import look_of_bag
from sensor_sim.viewing.browser.replay.playhead import Playhead
from sensor_sim.viewing.browser.source import Offer
from sensor_sim.viewing.browser.world.stage import WorldStage

_GLANCE_NS = 400_000_000  # After a jump this much is read at once. The plots' whole window follows, if it is paused.
_FARTHEST_READ_NS = 2_000_000_000  # To go further ahead than this, it jumps.
_SETTLING = 0.4  # The slider counts as let go after this many seconds.
_LARGE_TYPES = {f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage", "PointCloud2")}


@contextlib.contextmanager
def open_player(bag: Path, caption: str = "") -> Iterator["BagPlayer"]:
    with open_reader(bag) as reader:
        if not reader.message_count:
            raise ConfigError(f"the bag {bag} has no messages")
        yield BagPlayer(reader, caption or bag_folder(bag).resolve().name)


class BagPlayer:
    def __init__(self, reader: AnyReader, caption: str) -> None:
        self.inbox, self.playhead = Inbox(), Playhead(reader.start_time, reader.end_time - 1)
        self._reader, self._caption = reader, caption
        self._infos = {name: info for name, info in reader.topics.items() if info.msgcount and info.msgtype}
        self._topics = {name: Topic(name, info.msgtype or "", Qos()) for name, info in self._infos.items()}
        seconds = max(reader.duration / 1e9, 1e-3)
        self._rates = {name: info.msgcount / seconds for name, info in self._infos.items()}
        self._delays_ns: dict[str, int | None] = {}
        self._latched = collections.defaultdict[str, list[Message]](list)
        """By role, all of the messages that hold from their time on."""
        self._roles = {name: role for name, topic in self._topics.items() if (role := latched_role(topic))}
        for message in self._read(self._roles.keys(), None, None):
            self._latched[self._roles[message[1].name]].append(message)
        self._wanted: frozenset[str] = frozenset()
        self._shown_ns = reader.start_time
        self._jumped_at: float | None = None
        self._ahead: Iterator[Message] = iter(())
        self._next: Message | None = None
        self._offered = offered_topics(list(self._topics.values()), self._rates)
        self._scene: Message | None = None
        self._present: Offer | None = None

    def _read(self, names: Collection[str], after_ns: int | None, until_ns: int | None) -> Iterator[Message]:
        if connections := [each for name in names for each in self._infos[name].connections]:
            start, stop = (None if time_ns is None else max(time_ns + 1, 0) for time_ns in (after_ns, until_ns))
            for connection, time_ns, data in self._reader.messages(connections, start, stop):
                yield time_ns, self._topics[connection.topic], data

    def decode(self, data: bytes, type_name: str) -> messages.Message:
        return self._reader.deserialize(data, type_name)

    def watch(self, topics: frozenset[str] | None) -> None:
        self._wanted = topics or frozenset()
        if topics is not None:
            self._jump(self._shown_ns, _GLANCE_NS)

    def poll(self) -> Offer:
        now_ns = self.playhead.now_ns() if self._wanted else self._shown_ns
        if not 0 <= now_ns - self._shown_ns <= (_FARTHEST_READ_NS if self.playhead.is_playing else 0):
            self._jump(now_ns, _GLANCE_NS)
        elif self.playhead.is_playing:
            self._deliver(list(self._read_on(now_ns)), now_ns, has_jumped=False)
        elif self._jumped_at is not None and time.monotonic() > self._jumped_at + _SETTLING:
            self._jump(now_ns, WINDOW_NS)
        return self._offer()

    def _read_on(self, until_ns: int) -> Iterator[Message]:
        while (message := self._next or next(self._ahead, None)) and message[0] <= until_ns:
            self._next = None
            yield message
        self._next = message

    def _jump(self, now_ns: int, span_ns: int) -> None:
        periodic = self._wanted - self._roles.keys()
        large = {name for name in periodic if self._topics[name].type in _LARGE_TYPES}
        found = [message for message in self._latched[TF_MESSAGE] if message[0] <= now_ns]
        found += self._read(periodic - large, now_ns - span_ns, now_ns)
        found += {each[1]: each for each in self._read(large, now_ns - _GLANCE_NS, now_ns)}.values()
        for name in periodic - {topic.name for _, topic, _ in found}:  # These are slow, or have fallen silent.
            reach_ns = round(2e9 / self._rates[name])
            if reach_ns > _GLANCE_NS:
                found += collections.deque(self._read([name], now_ns - reach_ns, now_ns), maxlen=1)
        self._ahead, self._next = self._read(self._wanted, now_ns, None), None
        self._delays_ns.clear()
        self._deliver(found, now_ns, has_jumped=True)
        self._jumped_at = time.monotonic() if span_ns < WINDOW_NS else None

    def _deliver(self, delivered: list[Message], now_ns: int, has_jumped: bool) -> None:
        self._shown_ns = now_ns
        self.inbox.add(delivered, now_ns, has_jumped)
        for topic, (time_ns, _, data) in {message[1]: message for message in delivered}.items():
            if topic.type not in (TF_MESSAGE, "sensor_msgs/msg/CameraInfo") and "/truth/" not in topic.name:
                with contextlib.suppress(Exception):  # It has no stamp, or is damaged, which its display reports.
                    self._delays_ns[topic.name] = delay_ns(self.decode(data, topic.type), time_ns)

    def _offer(self) -> Offer:
        """With the last scene up to now or, before the first of them, that one."""
        scenes = self._latched[SCENE]
        scene = scenes[max(bisect.bisect(scenes, self._shown_ns, key=itemgetter(0)) - 1, 0)] if scenes else None
        if self._present is None or scene is not self._scene:
            time_ns, data = (scene[0], scene[2]) if scene else (self.playhead.start_ns, None)
            self._scene, self._present = scene, Offer(self._offered, *look_of_bag(data, self._frames_at(time_ns)))
        return self._present

    def _frames_at(self, time_ns: int) -> PoseTree:
        frames, until_ns = PoseTree(), time_ns + _GLANCE_NS
        prefixes = {topic.name: topic.frame_prefix for topic in self._offered if topic.type == TF_MESSAGE}
        fixed = [message for message in self._latched[TF_MESSAGE] if message[0] <= until_ns]
        for _, topic, data in (*fixed, *self._read(prefixes.keys() - self._roles.keys(), time_ns - 1, until_ns)):
            frames.add(self.decode(data, TF_MESSAGE), prefixes[topic.name], topic.name in self._roles)
        return frames

    def add_controls(self, gui: viser.GuiApi, stage: WorldStage) -> ReplayControls:
        return ReplayControls(gui, self.playhead, self._caption, self._rates, self._delays_ns)
