"""Where a frame was, from the TF messages read so far."""

import collections
from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from sensor_sim.compute.spatial import Array
from sensor_sim.messages import Message
from sensor_sim.recording.reading import stamp_ns

_MOST_KEPT = 20_000
_MARGIN_NS = 250_000_000

_History = dict[str, tuple[str, dict[int, tuple[float, ...]]]]
"""By child frame: its parent, and its poses there by stamp."""


class Transforms:
    """Keeps the recent messages as bytes, since few of them are ever needed."""

    def __init__(self, deserialize: Callable[[bytes], Message]) -> None:
        self._deserialize = deserialize
        self._static: _History = {}
        self._recent = collections.deque[bytes](maxlen=_MOST_KEPT)

    def add(self, data: bytes, is_static: bool) -> None:
        if is_static:
            latest: _History = {}
            _enter(self._deserialize(data), latest)
            self._static |= latest
        else:
            self._recent.append(data)

    def to_root(self, frame: str, start_ns: int, offsets: Array, points: Array) -> tuple[str, Array]:
        """The top of the frame's tree, and the points in it, each from its own time: `offsets` [s] after the start."""
        history: _History = {}
        oldest_ns = start_ns + round(offsets.min() * 1e9) - _MARGIN_NS
        for data in reversed(self._recent):
            if _enter(self._deserialize(data), history) < oldest_ns:
                break
        history = self._static | history  # A frame that once was fixed can come back as one that moves.
        while frame in history:
            frame, by_stamp = history.pop(frame)
            stamps = sorted(by_stamp)
            times, poses = (np.array(stamps) - start_ns) / 1e9, np.array([by_stamp[stamp] for stamp in stamps])
            turns = Rotation.from_quat(poses[:, 3:])
            turn = Slerp(times, turns)(offsets.clip(times[0], times[-1])) if len(times) > 1 else turns[0]
            points = turn.apply(points) + np.transpose([np.interp(offsets, times, axis) for axis in poses[:, :3].T])
        return frame, points


def _enter(message: Message, history: _History) -> float:
    """Returns the message's latest stamp."""
    for each in message.transforms:
        shift, turn = each.transform.translation, each.transform.rotation
        pose = (shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w)
        history.setdefault(each.child_frame_id, (each.header.frame_id, {}))[1][stamp_ns(each)] = pose
    return max(map(stamp_ns, message.transforms), default=np.inf)
