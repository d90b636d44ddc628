"""Where frames were during a whole bag, from its TF and its ground truth.

A pose is a 4×4 matrix that takes a frame's points into its parent. It is NaN where the bag does not tell.
"""

import functools
import logging
from array import array
from collections.abc import Callable, Iterable

import numpy as np
from scipy.spatial.transform import Rotation

from sensor_sim.analysis.export.source import ExportedBag, is_truth
from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import Message
from sensor_sim.recording.reading import stamp_ns
from sensor_sim.stream.frames import TF_MESSAGE, tree_namespace

_log = logging.getLogger(__name__)

_ODOMETRY = "nav_msgs/msg/Odometry"
POSE_TYPES = (
    _ODOMETRY,
    *(f"geometry_msgs/msg/{name}Stamped" for name in ("Pose", "PoseWithCovariance", "Transform")),
)
_LONGEST_GAP = 5  # Across more than this many of a track's usual periods, nothing is interpolated.
_SPARE_POSES = 1000  # So many are kept of a frame that nothing needs so far, in case a later message links it.
_RIGID_WITHIN = 1e-4  # [m] and [rad]


class Track:
    """A frame's poses in its parent. A static one holds each pose until the next."""

    def __init__(self, parent: str, is_static: bool = False) -> None:
        self.parent, self.is_static = parent, is_static
        self._stamps, self._values = array("q"), array("d")

    def add(self, message: Message) -> None:
        """From any of the `POSE_TYPES`."""
        if hasattr(message, "transform"):
            shift, turn = message.transform.translation, message.transform.rotation
        else:
            pose = getattr(message.pose, "pose", message.pose)
            shift, turn = pose.position, pose.orientation
        values = (shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w)
        if any(values[3:]) and abs(sum(values)) < np.inf:  # A tracker that has lost its target sends zeros or NaN.
            self._stamps.append(stamp_ns(message))
            self._values.extend(values)

    def keep_last(self, count: int) -> None:
        del self._stamps[:-count], self._values[: -7 * count]

    @functools.cached_property
    def samples(self) -> tuple[Array, Array]:
        """The stamps in order, and for each the last position and quaternion that came with it."""
        stamps, rows = np.unique(np.array(self._stamps)[::-1], return_index=True)
        return stamps, np.array(self._values).reshape(-1, 7)[::-1][rows]

    @functools.cached_property
    def _longest_gap_ns(self) -> float:
        return _LONGEST_GAP * float(np.median(np.diff(self.samples[0]))) if len(self.samples[0]) > 1 else 0.0

    def at(self, times_ns: Array) -> Array:
        stamps, values = self.samples
        if not len(stamps):
            return np.full((len(times_ns), 4, 4), np.nan)
        before = (np.searchsorted(stamps, times_ns, "right") - 1).clip(0)
        if self.is_static:
            return matrices(values[before, :3], Rotation.from_quat(values[before, 3:]))
        after = np.minimum(before + 1, len(stamps) - 1)
        elapsed, gap = times_ns - stamps[before], stamps[after] - stamps[before]
        share = (elapsed / np.maximum(gap, 1)).clip(0, 1)[:, None]
        first, second = Rotation.from_quat(values[before, 3:]), Rotation.from_quat(values[after, 3:])
        turns = first * Rotation.from_rotvec(share * (first.inv() * second).as_rotvec())
        poses = matrices((1 - share) * values[before, :3] + share * values[after, :3], turns)
        poses[(elapsed != 0) & ((elapsed < 0) | (elapsed > gap) | (gap > self._longest_gap_ns))] = np.nan
        return poses


class PoseHistory:
    """The TF tree that a topic's frame is in, and the ground truth. `listeners` fill it during the survey."""

    def __init__(self, source: ExportedBag, topic: str, frames: Iterable[str]) -> None:
        """Only `frames`, and those that they hang from, can be asked for."""
        self._source, self._frames, self._count = source, set(frames), 0
        self._tracks: dict[str, Track] = {}
        tf_topics = [each for each in source.topics(TF_MESSAGE) if each.endswith(("/tf", "/tf_static"))]
        self.listeners: dict[str, Callable[[Message], None]] = {
            each: functools.partial(self._add, is_static=each.endswith("_static"))
            for each in tf_topics
            if each.rpartition("/")[0] == tree_namespace(topic, tf_topics)
        }
        self._truths: list[tuple[str, Track]] = []
        """Each candidate from a topic: the frame that it places, and its poses."""
        self._world = self._choose_truth()
        """The TF frame in which poses count as true."""

    def between(self, parent: str, frame: str, times_ns: Array) -> Array:
        up, down = self._chain(frame), self._chain(parent)
        if up[-1] != down[-1]:
            raise ConfigError(f"TF does not link the frames {parent!r} and {frame!r}: record /tf_static and /tf too")
        common = next(each for each in up if each in down)
        return inverse(self._along(down[: down.index(common)], times_ns)) @ self._along(
            up[: up.index(common)], times_ns
        )

    def fixed(self, parent: str, frame: str, times_ns: Array) -> Array:
        """The one pose that a calibration can state."""
        poses = self.between(parent, frame, times_ns)
        if not len(poses := poses[is_known(poses)]):
            raise ConfigError(f"TF has no pose of {frame!r} in {parent!r} at their messages' stamps")
        if np.abs(poses - poses[0]).max() > _RIGID_WITHIN:
            raise ConfigError(
                f"{frame!r} moves against {parent!r}, which this format cannot say: "
                "choose sensors that are fixed to each other, with --camera, --imu or --lidar. "
                "`none` in place of a topic leaves one out"
            )
        return np.array(poses[0])

    def has_truth(self, frame: str) -> bool:
        return self._truth_of(frame) is not None

    def expect_truth(self, frame: str) -> bool:
        """As `has_truth`, but it says what to do if there is none."""
        if self.has_truth(frame):
            return True
        if (name := self._source.choices.truth) and self._truths:
            raise ConfigError(f"--truth {name} places {self._truths[0][0]!r}, which TF does not link to {frame!r}")
        if name:
            choices = [*self._source.topics(*POSE_TYPES), *self._chain(frame)[1:]]
            raise ConfigError(f"--truth: {unknown_name('topic of poses or TF frame', name, choices)}")
        _log.warning(
            "there is no ground truth of %r. Record with `tf.base: truth` or an `odometry` sensor with `truth: true`, "
            "or give --truth a topic of poses or a fixed TF frame",
            frame,
        )
        return False

    def truth(self, frame: str, times_ns: Array) -> Array:
        found = self._truth_of(frame)
        assert found is not None
        placed, track = found
        poses = self.between(placed, frame, times_ns)
        return poses if track is None else track.at(times_ns) @ poses

    def trajectory(self, frame: str, otherwise_ns: Array) -> tuple[Array, Array]:
        """The truth at its own times. That of a frame which never moves is given at the others."""
        found = self._truth_of(frame)
        assert found is not None
        chain = self._chain(frame)
        tracks = [found[1]] if found[1] else [self._tracks[each] for each in chain[: chain.index(found[0])]]
        times_ns = max((each.samples[0] for each in tracks if not each.is_static), key=len, default=otherwise_ns)
        poses = self.truth(frame, times_ns)
        if not is_known(poses).any():
            raise ConfigError(f"TF does not place {frame!r} at any time of the ground truth: are they on one clock?")
        return times_ns[is_known(poses)], poses[is_known(poses)]

    def _choose_truth(self) -> str | None:
        source, (name, frame) = self._source, (self._source.choices.truth, self._source.choices.truth_frame)
        is_topic = name is not None and "/" + name.lstrip("/") in source.types
        if frame and not is_topic:
            raise ConfigError("--truth-frame does nothing unless --truth names a topic")
        if name and not is_topic:
            return name.lstrip("/")
        twins = [each for each in source.topics(_ODOMETRY) if is_truth(each) and source.parameters]
        for topic in [source.named("truth", name, POSE_TYPES)] if name else twins:
            if not (placed := (frame or getattr(source.first(topic), "child_frame_id", "")).lstrip("/")):
                raise ConfigError(f"{topic} does not say whose poses it has: give that TF frame with --truth-frame")
            self._truths.append((placed, track := Track(source.frame(topic))))
            self._frames.add(placed)
            self.listeners[topic] = track.add
        return None if name else "world"

    def _truth_of(self, frame: str) -> tuple[str, Track | None] | None:
        chain = self._chain(frame)
        if self._world in chain:
            return self._world, None
        return next((each for each in self._truths if self._chain(each[0])[-1] == chain[-1]), None)

    def _add(self, message: Message, is_static: bool) -> None:
        for transform in message.transforms:
            parent, child = transform.header.frame_id.lstrip("/"), transform.child_frame_id.lstrip("/")
            track = self._tracks.get(child)
            if track is None or (track.parent, track.is_static) != (parent, is_static):
                if track is not None and child in self._needed():
                    raise ConfigError(f"the frame {child!r} changes its parent in TF, or is on both /tf and /tf_static")
                track = self._tracks[child] = Track(parent, is_static)
            track.add(transform)
        self._count += 1
        if self._count % _SPARE_POSES == 0:
            for child in self._tracks.keys() - self._needed():
                self._tracks[child].keep_last(_SPARE_POSES)

    def _needed(self) -> set[str]:
        return {each for frame in self._frames for each in self._chain(frame)}

    def _chain(self, frame: str) -> list[str]:
        """From the frame to the top of its tree."""
        chain = dict.fromkeys([frame])
        while frame in self._tracks and (frame := self._tracks[frame].parent) not in chain:
            chain[frame] = None
        return list(chain)

    def _along(self, frames: list[str], times_ns: Array) -> Array:
        poses = np.tile(np.eye(4), (len(times_ns), 1, 1))
        for frame in frames:
            poses = self._tracks[frame].at(times_ns) @ poses
        return poses


def matrices(positions: Array, turns: Rotation) -> Array:
    poses = np.zeros((*np.shape(positions)[:-1], 4, 4))
    poses[..., :3, :3], poses[..., :3, 3], poses[..., 3, 3] = turns.as_matrix(), positions, 1
    return poses


def inverse(poses: Array) -> Array:
    inverted = poses.copy()
    inverted[..., :3, :3] = np.swapaxes(poses[..., :3, :3], -1, -2)
    inverted[..., :3, 3:] = -inverted[..., :3, :3] @ poses[..., :3, 3:]
    return inverted


def is_known(poses: Array) -> Array:
    return np.asarray(np.isfinite(poses).all(axis=(-2, -1)))


def quaternions(poses: Array) -> Array:
    """(x, y, z, w), with no change of sign from one to the next."""
    values = Rotation.from_matrix(poses[:, :3, :3]).as_quat()
    values[1:] *= np.cumprod(np.where((values[1:] * values[:-1]).sum(axis=1) < 0, -1, 1))[:, None]
    return np.array(values)
