"""Finding the floor below a point, and what is in the way of a robot that starts there."""

import contextlib
import logging
from collections.abc import Callable, Iterator

import mujoco
import numpy as np

from sensor_sim.compute.spatial import Array

_log = logging.getLogger(__name__)

_STUCK = 0.01  # m of overlap
_ONLY_GROUP_0 = np.array([1, 0, 0, 0, 0, 0], np.uint8)
_DOWN = np.array([0.0, 0.0, -1.0])


@contextlib.contextmanager
def floor_probe(
    model: mujoco.MjModel, data: mujoco.MjData, is_floor: Array
) -> Iterator[Callable[[Array, float], float]]:
    """Gives a function of x and y, and a z: the height of the first of these geoms below that point, or NaN."""

    def floor(place: Array, start: float) -> float:
        distance = mujoco.mj_ray(model, data, np.array([*place, start]), _DOWN, _ONLY_GROUP_0, True, -1, None)
        return start - distance if distance >= 0 else np.nan

    # MuJoCo's rays choose by group, and pass through what is clear.
    usual = model.geom_group.copy(), model.geom_matid.copy(), model.geom_rgba.copy()
    model.geom_group[:], model.geom_matid[:], model.geom_rgba[:] = ~is_floor, -1, 1
    try:
        yield floor
    finally:
        model.geom_group[:], model.geom_matid[:], model.geom_rgba[:] = usual


def fixed_floor(model: mujoco.MjModel, data: mujoco.MjData, point: Array, minds_terrain: bool) -> float:
    """The height of the first fixed solid below a point, or NaN. A terrain is solid below, and so may be above it."""
    is_floor = ((model.geom_contype | model.geom_conaffinity) != 0) & (model.body_weldid[model.geom_bodyid] == 0)
    is_terrain, start = is_floor & (model.geom_type == mujoco.mjtGeom.mjGEOM_HFIELD.value), point[2]
    if minds_terrain and is_terrain.any():
        with floor_probe(model, data, is_terrain) as terrain_below:
            above_all = (data.geom_xpos[is_terrain, 2] + model.geom_rbound[is_terrain]).max() + _STUCK
            start = np.fmax(start, terrain_below(point[:2], above_all) + _STUCK)
    with floor_probe(model, data, is_floor) as floor_below:
        return floor_below(point[:2], start)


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
