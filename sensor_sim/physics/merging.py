"""The model that physics steps: the world's own or, where many bodies are fixed, a copy in which those are merged.

MuJoCo spends time on every body in every step, even on one that cannot move. In the copy such a body is gone, and its
colliding geoms belong to the world body, where a tree of bounding boxes finds the few that are near anything. All
outside this layer keeps the ids of the whole model. Joints and actuators have the same ids in both.
"""

import copy
import dataclasses
import logging
from collections.abc import Collection

import mujoco
import numpy as np

from sensor_sim.compute.arrays import Ids
from sensor_sim.compute.spatial import ORIENTATION, POSE_SIZE, STATE_SIZE, Array, compose
from sensor_sim.loading.mujoco_log import caught_warnings
from sensor_sim.model.edits import field_names, model_arrays
from sensor_sim.physics.merged_spec import compile_merged, excluded_bodies, mergeable_bodies

_log = logging.getLogger(__name__)

FEWEST_MERGED_BODIES = 100
"""Fewer than these cost little, and a world that is stepped as it is gives exactly the bits of `mj_step`."""

_FEWEST_SKIPPED_GEOMS = 500  # of the world's own body, such as a map's walls; fewer are not worth a copy of the model
_OF_LOOKS = (
    "cam_",
    "light_",
    "mat_",
    "skin_",
    "tex_",
    "mesh_texcoord",
    "mesh_normal",
    "flex_matid",
    "flex_rgba",
    "geom_matid",
    "geom_group",
    "geom_castshadow",
    "site_matid",
    "site_group",
    "tendon_matid",
)
_OF_SHAPES = ("mesh_", "bvh_", "oct_")
_PLAIN_INTEGERS = ("geom_condim", "geom_priority")
_WORKED_OUT_ANEW = ("_sameframe", "bvh_aabb")


@dataclasses.dataclass(frozen=True)
class SteppedModel:
    model: mujoco.MjModel
    bodies: Ids
    """For each of its bodies, the id in the whole model."""
    geoms: Ids
    """For each of its geoms, the id in the whole model."""
    columns: Ids
    """For each body of the whole model, its id here, or -1 if it is merged."""
    fixed_states: Array
    """(bodies of the whole model, 13): the lasting state of each merged body. It has no rows if none is merged."""

    @classmethod
    def whole(cls, model: mujoco.MjModel) -> "SteppedModel":
        if model.body_geomnum[0] >= _FEWEST_SKIPPED_GEOMS:
            _skip_fixed_geoms(model := copy.copy(model))
        bodies = np.arange(model.nbody)
        return cls(model, bodies, np.arange(model.ngeom), bodies, np.empty((0, STATE_SIZE)))

    @property
    def is_merged(self) -> bool:
        return len(self.bodies) < len(self.columns)


def stepped_model(spec: mujoco.MjSpec, model: mujoco.MjModel, edited: Collection[str] = ()) -> SteppedModel:
    """`model` was compiled from `spec`, and the `edited` fields of it have been changed by the user since."""
    is_merged = mergeable_bodies(model)
    if is_merged.sum() < FEWEST_MERGED_BODIES:
        return SteppedModel.whole(model)
    if lost := [name for name in model_arrays(model) if name in edited and not _survives_merging(model, name)]:
        return _unmerged(model, f"{lost[0]} was edited")
    if 0 in excluded_bodies(model):
        return _unmerged(model, "an <exclude> names the world, and would then hold for them too")
    rest = mujoco.MjData(model)
    mujoco.mj_kinematics(model, rest)
    try:
        with caught_warnings():  # The whole model has given them already.
            merged, bodies, geoms, sites = compile_merged(spec.copy(), model, rest.geom_xpos, is_merged)
    except ValueError as error:
        return _unmerged(model, f"MuJoCo says: {str(error).strip()}")
    if not np.array_equal(bodies[merged.jnt_bodyid], model.jnt_bodyid):
        return _unmerged(model, "that would change the order of the joints")

    columns = np.full(model.nbody, -1)
    columns[bodies] = np.arange(merged.nbody)
    fixed_states = np.zeros((model.nbody, STATE_SIZE))
    fixed_states[:, :POSE_SIZE] = np.hstack([rest.xpos, np.roll(rest.xquat, -1, axis=1)])
    _copy_values(model, merged, {"body": bodies, "geom": geoms, "site": sites})
    for kind, owners in (
        ("body", model.body_parentid[bodies]),
        ("geom", model.geom_bodyid[geoms]),
        ("site", model.site_bodyid[sites]),
    ):
        _move_to_world(merged, kind, np.flatnonzero(columns[owners] < 0), fixed_states[owners, :POSE_SIZE])
    mujoco.mj_setConst(merged, mujoco.MjData(merged))  # This also fits the bounding boxes to where the geoms are now.
    _skip_fixed_geoms(merged)
    return SteppedModel(merged, bodies, geoms, columns, fixed_states)


def _unmerged(model: mujoco.MjModel, reason: str) -> SteppedModel:
    _log.warning("physics is slower than it could be, because the fixed bodies cannot be merged: %s", reason)
    return SteppedModel.whole(model)


def _is_copied(model: mujoco.MjModel, name: str) -> bool:
    """Other whole numbers are ids and addresses, which differ between the two models, as their meshes may."""
    is_value = getattr(model, name).dtype.kind in "fb" or name.endswith(_PLAIN_INTEGERS)
    return is_value and not name.startswith(_OF_LOOKS + _OF_SHAPES)


def _survives_merging(model: mujoco.MjModel, name: str) -> bool:
    return _is_copied(model, name) or name.startswith(_OF_LOOKS) or name.endswith(_WORKED_OUT_ANEW)


def _copy_values(model: mujoco.MjModel, merged: mujoco.MjModel, rows: dict[str, Ids]) -> None:
    """The spec lacks all that was set after compiling: servo gains, the step, and the user's edits."""
    for name, values in model_arrays(model).items():
        if _is_copied(model, name):
            getattr(merged, name)[:] = values[rows.get(name.partition("_")[0], slice(None))]
    for name in field_names(mujoco.MjOption):
        setattr(merged.opt, name, getattr(model.opt, name))
    merged.stat.meaninertia = model.stat.meaninertia  # The solver scales its tolerance by this.


def _move_to_world(merged: mujoco.MjModel, kind: str, chosen: Ids, owner_poses: Array) -> None:
    """Express in the world's frame the poses of the chosen bodies, geoms or sites, whose owners were merged."""
    positions, quaternions = getattr(merged, f"{kind}_pos"), getattr(merged, f"{kind}_quat")
    in_owners = np.hstack([positions, np.roll(quaternions, -1, axis=1)])
    poses = np.array([compose(owner_poses[index], in_owners[index]) for index in chosen]).reshape(-1, POSE_SIZE)
    positions[chosen], quaternions[chosen] = poses[:, :ORIENTATION], np.roll(poses[:, ORIENTATION:], 1, axis=1)


def _skip_fixed_geoms(model: mujoco.MjModel) -> None:
    """MuJoCo places the world's geoms in every step unless sleeping is on. So turn it on, and let nothing sleep."""
    sleeping = mujoco.mjtEnableBit.mjENBL_SLEEP.value
    is_supported = not (
        model.nflex
        or model.nplugin
        or model.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4.value
        or model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_ISLAND.value
        or mujoco.mjtEq.mjEQ_TENDON.value in model.eq_type
    )
    if is_supported and not model.opt.enableflags & sleeping:
        model.opt.enableflags |= sleeping
        model.tree_sleep_policy[:] = mujoco.mjtSleepPolicy.mjSLEEP_NEVER.value
