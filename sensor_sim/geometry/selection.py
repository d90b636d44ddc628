"""Which geoms a sensor sees."""

from typing import Literal, NamedTuple

import mujoco
import numpy as np

from sensor_sim.compute.spatial import Array

GeomSet = Literal["visual", "collision"]

_LAST_VISUAL_GROUP = 2


class Hidden(NamedTuple):
    """What one sensor sees through."""

    geoms: frozenset[int] = frozenset()
    triangles: frozenset[int] = frozenset()  # primitives of the geoms that are hidden only in part


NOTHING_HIDDEN = Hidden()


def select_geoms(model: mujoco.MjModel, geom_set: GeomSet) -> Array:
    """The ids of the colliding geoms, or of the visual ones and the colliding ones of bodies that have none."""
    collides = (model.geom_contype | model.geom_conaffinity) != 0
    collides[model.pair_geom1] = collides[model.pair_geom2] = True
    if geom_set == "collision":
        return np.flatnonzero(collides)
    is_visual = model.geom_group <= _LAST_VISUAL_GROUP
    body_has_visual = np.isin(model.geom_bodyid, model.geom_bodyid[is_visual])
    is_opaque = geom_colors(model)[: model.ngeom, 3] > 0
    return np.flatnonzero((is_visual & is_opaque) | (collides & ~body_has_visual))


def select_flexes(model: mujoco.MjModel, geom_set: GeomSet) -> Array:
    """The ids of the flexes in a set."""
    collides = (model.flex_contype | model.flex_conaffinity) != 0
    is_visual = (model.flex_group <= _LAST_VISUAL_GROUP) & (geom_colors(model)[model.ngeom :, 3] > 0)
    return np.flatnonzero(collides if geom_set == "collision" else is_visual)


def geom_materials(model: mujoco.MjModel) -> Array:
    """The material of each geom and then of each flex's first element, or -1."""
    return np.concatenate([model.geom_matid, model.flex_matid[model.flex_elemadr]])


def geom_colors(model: mujoco.MjModel) -> Array:
    """The RGBA of each geom and then each flex: its material's, unless it sets one of its own."""
    colors, materials = np.vstack([model.geom_rgba, model.flex_rgba]), geom_materials(model)
    inherits = (materials >= 0) & (colors == (0.5, 0.5, 0.5, 1.0)).all(axis=1)
    colors[inherits] = model.mat_rgba[materials[inherits]]
    return colors


def carrier_bodies(model: mujoco.MjModel) -> Array:
    """For each body, the nearest one at or above it that can move; 0 for all that is fixed to the world."""
    carriers = np.arange(model.nbody)
    for body in range(1, model.nbody):
        if model.body_jntnum[body] == 0 and model.body_mocapid[body] < 0:
            carriers[body] = carriers[model.body_parentid[body]]
    return carriers


def rest_state(model: mujoco.MjModel) -> mujoco.MjData:
    """The poses of the model's bodies and geoms in its reference configuration."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    return data
