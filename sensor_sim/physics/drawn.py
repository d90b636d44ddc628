"""Giving each environment's physics the masses, friction and starting poses drawn for it."""

from collections.abc import Sequence

import mujoco
import numpy as np

from sensor_sim.compute.arrays import EnvIndices, Ids, Mask
from sensor_sim.compute.spatial import Array
from sensor_sim.physics.engine import Physics


def set_masses(physics: Physics, envs: EnvIndices, changes: Sequence[tuple[Ids, Array]]) -> None:
    """Each change has bodies, and their mass together in each environment. Their inertia grows with it."""
    stepped = physics.stepped
    for bodies, masses in changes:
        factors = masses / physics.model.body_mass[bodies].sum()
        columns = stepped.columns[bodies]
        columns = columns[columns >= 0]
        physics.expand("body_mass")[envs[:, None], columns] = factors[:, None] * stepped.model.body_mass[columns]
        inertias = factors[:, None, None] * stepped.model.body_inertia[columns]
        physics.expand("body_inertia")[envs[:, None], columns] = inertias
    if changes:
        physics.work_out_constants(envs)


def set_friction(physics: Physics, envs: EnvIndices, changes: Sequence[tuple[Mask, Array]]) -> None:
    """MuJoCo takes the larger friction of two geoms of one priority, so a drawn one gets half a rank more."""
    stepped = physics.stepped
    is_drawn = np.zeros(len(stepped.geoms), np.bool_)
    for geoms, frictions in changes:
        is_drawn |= geoms[stepped.geoms]
        physics.expand("geom_friction")[envs[:, None], np.flatnonzero(geoms[stepped.geoms]), 0] = frictions[:, None]
    if changes:
        physics.expand("geom_priority")[envs] = 2 * stepped.model.geom_priority + is_drawn


def pose_views(physics: Physics, body: int) -> tuple[Array, Array] | None:
    """The (envs, 3) positions and (envs, 4) quaternions, w first, of a body that floats or is placed from outside."""
    model = physics.model
    if (mocap := model.body_mocapid[body]) >= 0:
        return physics.bind("mocap_pos")[:, mocap], physics.bind("mocap_quat")[:, mocap]
    if model.body_jntnum[body] and model.jnt_type[model.body_jntadr[body]] == mujoco.mjtJoint.mjJNT_FREE.value:
        start, qpos = model.jnt_qposadr[model.body_jntadr[body]], physics.bind("qpos")
        return qpos[:, start : start + 3], qpos[:, start + 3 : start + 7]
    return None
