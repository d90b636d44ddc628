"""The bodies and joints of a blueprint."""

import dataclasses
import enum

import mujoco
import numpy as np

from sensor_sim.compute.arrays import Ids, Mask, Points, Poses
from sensor_sim.model.blueprint_arrays import Numbers, Rotations, copied, copied_ids, copied_poses, read_names


@dataclasses.dataclass(frozen=True, eq=False)
class WorldPoses:
    """Where some frames are in the world."""

    poses: Poses
    rotations: Rotations
    """The same orientations as matrices, which turn a vector from the frame into the world."""

    @property
    def positions(self) -> Points:
        return self.poses[:, :3]


@dataclasses.dataclass(frozen=True, eq=False)
class Bodies:
    """A row for each body. Body 0 is the world, and all that hangs from a body is numbered straight after it."""

    parent: Ids
    root: Ids
    """The top of its tree, which is a child of the world. The world's is 0."""
    assembly: Ids
    """The top one of the bodies that physics treats as one rigid piece with it."""
    carrier: Ids
    """The nearest body at or above it that can move, or 0 if it is fixed to the world."""
    has_joint: Mask
    is_placed: Mask
    """Whether its pose is set from outside and not by physics, as a rig's is. MuJoCo calls that a mocap body."""
    pose: Poses
    """In its parent's frame, at rest."""
    rest: WorldPoses
    mass: Numbers
    """[kg]"""
    centre_of_mass: Points
    """In its own frame [m]."""

    def __len__(self) -> int:
        return len(self.parent)

    def subtree(self, top: int) -> slice:
        """The ids of a body and of all that hangs from it."""
        outside = np.flatnonzero(self.parent[top + 1 :] < top)
        return slice(top, top + 1 + int(outside[0]) if len(outside) else len(self))


class JointKind(enum.IntEnum):
    FREE = mujoco.mjtJoint.mjJNT_FREE.value
    BALL = mujoco.mjtJoint.mjJNT_BALL.value
    SLIDE = mujoco.mjtJoint.mjJNT_SLIDE.value
    HINGE = mujoco.mjtJoint.mjJNT_HINGE.value


@dataclasses.dataclass(frozen=True, eq=False)
class Joints:
    """A row for each joint. `Names.joint` finds a row by name."""

    kind: Ids
    """Of `JointKind`."""
    body: Ids
    """The body that it lets move."""
    position_column: Ids
    """Its first column in `World.qpos`."""
    velocity_column: Ids
    """Its first column in `World.qvel` and in the efforts."""
    is_limited: Mask
    is_actuated: Mask
    """Whether one of the model's actuators drives it directly."""
    rest_anchor: Points
    """A point on its axis, in the world [m]."""
    rest_axis: Points
    """In the world."""
    position_count: int
    """The columns of `World.qpos`."""
    velocity_count: int
    """The columns of `World.qvel`."""
    names: tuple[str, ...]
    """Empty where the model gives none."""

    def __len__(self) -> int:
        return len(self.kind)


def read_body_poses(data: mujoco.MjData) -> WorldPoses:
    return WorldPoses(copied_poses(data.xpos, data.xquat), copied(data.xmat.reshape(-1, 3, 3)))


def read_bodies(model: mujoco.MjModel, rest: mujoco.MjData) -> Bodies:
    has_joint, is_placed = model.body_jntnum > 0, model.body_mocapid >= 0
    # Each round doubles how far up the tree a body that cannot move has looked.
    carrier = np.where(has_joint | is_placed, np.arange(model.nbody), model.body_parentid)
    while (carrier[carrier] != carrier).any():
        carrier = carrier[carrier]
    return Bodies(
        parent=copied_ids(model.body_parentid),
        root=copied_ids(model.body_rootid),
        assembly=copied_ids(model.body_weldid),
        carrier=copied_ids(carrier),
        has_joint=copied(has_joint),
        is_placed=copied(is_placed),
        pose=copied_poses(model.body_pos, model.body_quat),
        rest=read_body_poses(rest),
        mass=copied(model.body_mass),
        centre_of_mass=copied(model.body_ipos),
    )


def read_joints(model: mujoco.MjModel, rest: mujoco.MjData) -> Joints:
    on_joints = mujoco.mjtTrn.mjTRN_JOINT.value, mujoco.mjtTrn.mjTRN_JOINTINPARENT.value
    actuated = model.actuator_trnid[np.isin(model.actuator_trntype, on_joints), 0]
    return Joints(
        kind=copied_ids(model.jnt_type),
        body=copied_ids(model.jnt_bodyid),
        position_column=copied_ids(model.jnt_qposadr),
        velocity_column=copied_ids(model.jnt_dofadr),
        is_limited=copied(model.jnt_limited, bool),
        is_actuated=copied(np.isin(np.arange(model.njnt), actuated)),
        rest_anchor=copied(rest.xanchor),
        rest_axis=copied(rest.xaxis),
        position_count=model.nq,
        velocity_count=model.nv,
        names=read_names(model, model.name_jntadr),
    )
