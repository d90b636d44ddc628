"""Finding the floor below a point, and what is in the way of a robot that starts there."""

import contextlib
import logging
from collections.abc import Callable, Iterator

import mujoco
import numpy as np

from sensor_sim.compute.spatial import Array

_log = logging.getLogger(__name__)

_STUCK = 0.01  # m of overlap
_FLOOR_GROUP, _TERRAIN_GROUP, _OTHER_GROUP = range(3)
_DOWN = np.array([0.0, 0.0, -1.0])


@contextlib.contextmanager
def floor_probe(
    model: mujoco.MjModel, data: mujoco.MjData, is_floor: Array
) -> Iterator[Callable[[Array, float], float]]:
    """Gives a function of x and y, and a z: the height of the first of these geoms below that point, or NaN.

    Nothing stands under a height field, so a point that is there is first raised out of it.
    """
    is_terrain = is_floor & (model.geom_type == mujoco.mjtGeom.mjGEOM_HFIELD.value)
    above_terrains = (data.geom_xpos[:, 2] + model.geom_rbound)[is_terrain].max(initial=0.0) + 1.0

    def first_below(place: Array, start: float, *groups: int) -> float:
        chosen = np.bincount(groups, minlength=mujoco.mjNGROUP).astype(np.uint8)
        distance = mujoco.mj_ray(model, data, np.array([*place, start]), _DOWN, chosen, True, -1, None)
        return start - distance if distance >= 0 else np.nan

    def floor(place: Array, start: float) -> float:
        if is_terrain.any() and (terrain := first_below(place, above_terrains, _TERRAIN_GROUP)) > start:
            start = terrain + _STUCK
        return first_below(place, start, _FLOOR_GROUP, _TERRAIN_GROUP)

    # MuJoCo's rays choose by group, and pass through what is clear.
    usual = model.geom_group.copy(), model.geom_matid.copy(), model.geom_rgba.copy()
    model.geom_group[:] = np.select([is_terrain, is_floor], [_TERRAIN_GROUP, _FLOOR_GROUP], _OTHER_GROUP)
    model.geom_matid[:], model.geom_rgba[:] = -1, 1
    try:
        yield floor
    finally:
        model.geom_group[:], model.geom_matid[:], model.geom_rgba[:] = usual


def warn_if_stuck(model: mujoco.MjModel, data: mujoco.MjData, root: int) -> None:
    """Many worlds have a wall at their origin, where a robot with no place of its own would only fail to move."""
    data.qpos = model.qpos0
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    pairs = model.geom_bodyid[data.contact.geom[data.contact.dist < -_STUCK]]
    others = pairs[(model.body_rootid[pairs] == root).any(axis=1)].ravel()
    if len(fixed := others[model.body_weldid[others] == 0]):
        _log.warning(
            "the robot whose base is %r starts inside %r: give it an `xyz`, which `sensor_sim init --world` can choose",
            model.body(root).name,
            model.body(fixed[0]).name,
        )
