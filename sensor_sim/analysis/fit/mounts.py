"""Where a bag's frames are on the robot, by TF."""

import dataclasses
import re
import warnings

import numpy as np
from scipy.spatial.transform import Rotation

from sensor_sim.analysis.export.poses import matrices
from sensor_sim.analysis.fit.findings import Excerpts
from sensor_sim.compute.spatial import OPTICAL_IN_MOUNT, Array
from sensor_sim.messages import Message

OPTICAL = matrices(np.zeros(3), Rotation.from_quat(OPTICAL_IN_MOUNT[3:]))
_STILL_FRAME = re.compile(r"(.*/)?(world|map|earth|utm|odom\w*)")
_FIXED_WITHIN = 1e-6


@dataclasses.dataclass
class RecordedJoint:
    parent: str
    pose: Array
    """(4, 4), in the parent."""
    origin: str
    """Where the pose comes from: `static`; `constant` or `moving`, on /tf; or `unknown`."""


class RecordedFrames:
    excerpts = Excerpts(100, 20)
    """Of /tf. A run holds messages of all its publishers."""

    def __init__(self) -> None:
        self.joints: dict[str, RecordedJoint] = {}
        """By child frame."""
        self.moved: set[str] = set()
        """The frames that /tf_static places anew. The last pose counts, as in tf2."""

    def add(self, message: Message, is_static: bool) -> None:
        for each in message.transforms:
            parent, child = each.header.frame_id.lstrip("/"), each.child_frame_id.lstrip("/")
            shift, turn, known = each.transform.translation, each.transform.rotation, self.joints.get(child)
            values = np.array([shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w])
            if known and not is_static and known.origin != "constant":
                continue
            if not (is_frame_name(parent) and is_frame_name(child) and np.isfinite(values).all() and values[3:].any()):
                continue
            if child == "world" or child in self.chain(parent) or (not is_static and _STILL_FRAME.fullmatch(parent)):
                continue  # The robot's place in the world is no mount, even if it never drove.
            pose = matrices(values[:3], Rotation.from_quat(values[3:]))
            differs = known and (known.parent != parent or np.abs(known.pose - pose).max() > _FIXED_WITHIN)
            if is_static or not known:
                self.joints[child] = RecordedJoint(parent, pose, "static" if is_static else "constant")
                self.moved |= {child} if differs else set()
            elif differs:
                known.origin = "moving"

    def chain(self, frame: str) -> list[str]:
        """From the frame to the top of its tree."""
        chain = [frame]
        while chain[-1] in self.joints:
            chain.append(self.joints[chain[-1]].parent)
        return chain

    def mount(self, frame: str) -> tuple[str, Array, list[str]]:
        """The link that carries a frame, the frame's pose in it, and the frames on the way up to it."""
        pose, passed = np.eye(4), list[str]()
        while frame in self.joints and frame.rpartition("/")[2] != "base_link":
            joint = self.joints[frame]
            if joint.origin in ("moving", "unknown") or (passed and _STILL_FRAME.fullmatch(joint.parent)):
                break
            pose, frame, passed = joint.pose @ pose, joint.parent, [*passed, frame]
        return frame, pose, passed


def is_frame_name(name: str) -> bool:
    return bool(re.fullmatch(r"[^/\s]\S*", name)) and name.isprintable()


def position_and_angles(pose: Array) -> tuple[list[float], list[float]]:
    """`xyz` and `rpy`, to a micrometre and a microradian."""
    with warnings.catch_warnings(action="ignore"):  # At a pitch of 90° any roll and yaw with the right sum serve.
        angles = Rotation.from_matrix(pose[:3, :3]).as_euler("xyz")
    return (pose[:3, 3].round(6) + 0.0).tolist(), (angles.round(6) + 0.0).tolist()
