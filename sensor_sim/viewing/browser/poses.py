"""Where each frame is in the world, now or a moment ago, from TF messages."""

import bisect
import collections
from collections.abc import Collection, Iterator, Mapping
from operator import itemgetter

import numpy as np

from sensor_sim.compute.arrays import Pose
from sensor_sim.compute.spatial import compose
from sensor_sim.messages import Message
from sensor_sim.recording.reading import stamp_ns

WORLD = "world"
IDENTITY = np.array([0, 0, 0, 0, 0, 0, 1.0])
_MOST_KEPT = 1000  # This is for each frame, and lasts 10 s at the usual rate.
_LEEWAY_NS = 25_000_000  # A frame's first pose also stands for this long before it.

Placement = tuple[str, Pose]
"""A frame's parent, and its pose there."""


class PoseTree:
    """All robots' trees as one. Frames are named with their robots' prefixes."""

    def __init__(self) -> None:
        self.rest: Mapping[str, Placement] = {}
        """Where the links are for which no message has come."""
        self.still: Collection[str] = ()
        """Those of them that cannot move, whatever an earlier link of the same name did."""
        self.clear()

    def clear(self) -> None:
        self._fixed: dict[str, Placement] = {}
        self._moving: dict[str, collections.deque[tuple[int, str, Pose]]] = {}
        self._on_shared_topic: set[str] = set()
        self._parents = {WORLD}

    def add(self, message: Message, prefix: str, is_static: bool) -> None:
        """A frame that is both on `/tf` and in a robot's own tree follows `/tf`, which has its true pose."""
        for each in message.transforms:
            parent, child = (_named(name, prefix) for name in (each.header.frame_id, each.child_frame_id))
            if not prefix:
                self._on_shared_topic.add(child)
            elif child in self._on_shared_topic:
                continue
            shift, turn = each.transform.translation, each.transform.rotation
            pose = np.array([shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w])
            self._parents.add(parent)
            if is_static:
                self._fixed[child] = parent, pose
                continue
            if child not in self._moving:
                self._moving[child] = collections.deque(maxlen=_MOST_KEPT)
            self._moving[child].append((stamp_ns(each), parent, pose))

    def pose(self, frame: str, time_ns: int | None = None, prefix: str = "") -> Pose | None:
        """At that time, or the newest; None if unknown. A tree that is not joined to the world stands at its origin."""
        if prefix and (self._placement(_named(frame, prefix), None) or _named(frame, prefix) in self._parents):
            frame = _named(frame, prefix)
        if time_ns is not None and any(self._begins_after(each, time_ns) for each in self.ancestors(frame)):
            return None
        steps = [pose for _, pose in self._upward(frame, time_ns)]
        if not steps:
            return IDENTITY if frame in self._parents else None
        pose = steps[0]
        for outer in steps[1:]:
            pose = compose(outer, pose)
        return pose

    def _begins_after(self, frame: str, time_ns: int) -> bool:
        return frame in self._moving and self._moving[frame][0][0] > time_ns + _LEEWAY_NS

    def ancestors(self, frame: str) -> list[str]:
        """The frame itself, then its parent, and so on to the top."""
        return [frame, *(parent for parent, _ in self._upward(frame, None))]

    def carrier(self, frame: str) -> Placement:
        """The nearest frame at or above it that is not fixed to its parent, and its pose in that."""
        top, pose = frame, IDENTITY
        for parent, step in self._upward(frame, None):
            if top not in self._fixed:
                break
            top, pose = parent, compose(step, pose)
        return top, pose

    @property
    def frames(self) -> list[str]:
        """Those that a message has placed."""
        return [*self._moving, *self._fixed]

    def _upward(self, frame: str, time_ns: int | None) -> Iterator[Placement]:
        seen = set()  # Another recorder's bag may have a loop.
        while frame not in seen and (placement := self._placement(frame, time_ns)):
            seen.add(frame)
            yield placement
            frame = placement[0]

    def _placement(self, frame: str, time_ns: int | None) -> Placement | None:
        if frame in self.still or not (history := self._moving.get(frame)):
            return self._fixed.get(frame) or self.rest.get(frame)
        after = len(history) if time_ns is None else bisect.bisect(history, time_ns, key=itemgetter(0))
        if time_ns is None or after in (0, len(history)):
            return history[max(after - 1, 0)][1:]
        (start_ns, _, first), (end_ns, parent, second) = history[after - 1], history[after]
        return parent, blend(first, second, np.array([(time_ns - start_ns) / max(end_ns - start_ns, 1)]))[0]


def blend(first: Pose, second: Pose, shares: np.ndarray) -> np.ndarray:
    """(shares, 7) poses on the way from one to another that is near."""
    if first[3:] @ second[3:] < 0:
        second = second * (1, 1, 1, -1, -1, -1, -1)
    poses = first + shares[:, None] * (second - first)
    poses[:, 3:] /= np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)
    return poses


def _named(frame: str, prefix: str) -> str:
    return frame if frame == WORLD or frame.startswith(prefix) else prefix + frame
