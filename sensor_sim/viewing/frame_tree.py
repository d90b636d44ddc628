"""Where frames are in each other, by the latest transforms heard. A pose here is a (4, 4) matrix."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from sensor_sim import messages
from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.pipeline.schedule import NS_PER_S

TF_MESSAGE = "tf2_msgs/msg/TFMessage"
WORLD = "world"


class Edge(NamedTuple):
    parent: str
    pose: Array
    is_static: bool
    stamp_ns: int = 0


class HeardFrames:
    def __init__(self, edges: Mapping[str, Edge] | None = None) -> None:
        self.edges = dict(edges or {})
        """By child."""

    def hear(self, data: bytes, is_static: bool) -> None:
        for each in messages.deserialize(data, TF_MESSAGE).transforms:
            pose = matrix_of(each.transform.translation, each.transform.rotation)
            stamp_ns = each.header.stamp.sec * NS_PER_S + each.header.stamp.nanosec
            self.edges[each.child_frame_id] = Edge(each.header.frame_id, pose, is_static, stamp_ns)

    def path(self, frame: str) -> Iterator[str]:
        """The frame and those above it, but for its root. It ends even if the transforms form a loop."""
        passed = set()
        while frame in self.edges and frame not in passed:
            passed.add(frame)
            yield frame
            frame = self.edges[frame].parent

    def root(self, frame: str) -> str:
        return [frame, *(self.edges[each].parent for each in self.path(frame))][-1]

    def are_connected(self, first: str, second: str) -> bool:
        return self.root(first) == self.root(second)

    def pose(self, frame: str, within: str) -> Array:
        """Of a frame in one that it is connected to."""
        return np.linalg.solve(self._pose_in_root(within), self._pose_in_root(frame))

    def _pose_in_root(self, frame: str) -> Array:
        pose = np.eye(4)
        for each in self.path(frame):
            pose = self.edges[each].pose @ pose
        return pose

    def stamps_ns(self, frame: str) -> list[int]:
        """How far each of the transforms has come that move this frame."""
        return [edge.stamp_ns for each in self.path(frame) if not (edge := self.edges[each]).is_static]

    def is_fixed(self, frame: str) -> bool:
        """Whether only static transforms lead from it up to `world`."""
        for each in [*self.path(frame), self.root(frame)]:
            if each == WORLD or each not in self.edges or not self.edges[each].is_static:
                return each == WORLD
        return False

    def with_mounts(self, own: "HeardFrames", prefix: str) -> "HeardFrames":
        """With the fixed frames that only a robot's own tree has, which names them without its prefix."""
        mounts = {
            with_prefix(child, prefix): edge._replace(parent=with_prefix(edge.parent, prefix))
            for child, edge in own.edges.items()
            if edge.is_static
        }
        return HeardFrames(mounts | self.edges)

    def joined(self, anchors: Mapping[str, Array]) -> "HeardFrames":
        """With `world` above each separate tree that has an anchor, which is a frame whose pose in `world` is known.

        Only a root is given a parent, so this never contradicts a transform that was heard.
        """
        tree = HeardFrames(self.edges)
        for frame, pose in anchors.items():
            if not tree.are_connected(frame, WORLD):
                root = tree.root(frame)
                tree.edges[root] = Edge(WORLD, pose @ tree.pose(root, frame), is_static=True)
        return tree


def with_prefix(frame: str, prefix: str) -> str:
    return frame if frame == WORLD else prefix + frame


def matrix(pose: Array) -> Array:
    """From x, y, z, qx, qy, qz, qw."""
    result = np.eye(4)
    result[:3, :3], result[:3, 3] = rotation_matrices(np.asarray(pose[3:7])), pose[:3]
    return result


def matrix_of(position: messages.Message, turn: messages.Message) -> Array:
    return matrix(np.array([position.x, position.y, position.z, turn.x, turn.y, turn.z, turn.w]))


def pose_numbers(pose: Array) -> list[float]:
    """The inverse of `matrix`."""
    return [*pose[:3, 3].tolist(), *Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()]


def moved(pose: Array, points: Array) -> Array:
    """(..., 3) points in a frame, in the frame that its pose is given in."""
    return points @ pose[:3, :3].T + pose[:3, 3]
