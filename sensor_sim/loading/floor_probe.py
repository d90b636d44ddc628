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
    """Gives a function of x and y, and a z: the height of the first of these geoms below that point, or NaN.

    A point within a height field is first raised out of it. Any other solid that holds the point is passed over.
    """
    terrains = np.flatnonzero(is_floor & (model.geom_type == mujoco.mjtGeom.mjGEOM_HFIELD.value)).tolist()
    met, normal = np.zeros(1, np.int32), np.zeros(3)

    def first_top(point: Array) -> float:
        if (distance := mujoco.mj_ray(model, data, point, _DOWN, _ONLY_GROUP_0, True, -1, met, normal)) < 0:
            return np.nan
        if normal[2] >= 0:
            return float(point[2] - distance)
        model.geom_group[around := int(met[0])] = 1
        height = first_top(point)
        model.geom_group[around] = 0
        return height

    def floor(place: Array, start: float) -> float:
        point = np.array([*place, start])
        for terrain in terrains:
            point[2] = max(point[2], _surface_above(model, data, terrain, point) + _STUCK)
        return first_top(point)

    # MuJoCo's rays choose by group, pass through what is clear, and meet a plane only where it is drawn.
    changed = model.geom_group, model.geom_matid, model.geom_rgba, model.geom_size
    usual = [values.copy() for values in changed]
    model.geom_group[:], model.geom_matid[:], model.geom_rgba[:] = ~is_floor, -1, 1
    model.geom_size[model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE.value, :2] = 0
    try:
        yield floor
    finally:
        for values, former in zip(changed, usual, strict=True):
            values[:] = former


def _surface_above(model: mujoco.MjModel, data: mujoco.MjData, terrain: int, point: Array) -> float:
    """The height of a height field at a point that is between its base and its peak, and otherwise -inf."""
    _, _, peak, base = model.hfield_size[model.geom_dataid[terrain]]
    if not -base <= (point - data.geom_xpos[terrain]) @ data.geom_xmat[terrain, 2::3] <= peak:
        return -np.inf
    above = np.array([*point[:2], data.geom_xpos[terrain, 2] + 2 * model.geom_rbound[terrain]])
    distance = mujoco.mj_rayHfield(model, data, terrain, above, _DOWN)
    return float(above[2] - distance) if distance >= 0 else -np.inf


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
