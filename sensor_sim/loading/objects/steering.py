"""What lets an object keep to its path whatever it meets, though physics integrates it as any other body.

So it has true velocities, for sensors and for friction. Its steered joints get an inertia so large that no contact
matters to them. Against what is fixed even that would give way, so it collides only with what can yield.
"""

from collections.abc import Collection

import mujoco
import numpy as np

_STEERED_INERTIA = 1e6  # kg, or kg m²
_PUSHES = 1 << 30  # The collision bit of what is on a path, to which all that can yield is made to answer.
_MEETS_NOTHING = 1 << 29  # No geom answers to this bit, but sensors that see only colliding geoms see one that has it.


def _geoms_below(top: mujoco.MjsBody) -> list[mujoco.MjsGeom]:
    return top.find_all(mujoco.mjtObj.mjOBJ_GEOM)


def make_weightless(body: mujoco.MjsBody) -> None:
    """Give a body that is steered the token mass that MuJoCo asks of whatever moves."""
    body.explicitinertial, body.mass, body.ipos, body.inertia = True, 1e-3, np.zeros(3), np.full(3, 1e-6)


def make_steerable(top: mujoco.MjsBody, with_joints_below: bool) -> None:
    make_weightless(top)
    top.add_freejoint()
    for joint in top.find_all(mujoco.mjtObj.mjOBJ_JOINT) if with_joints_below else top.joints:
        joint.armature = _STEERED_INERTIA


def let_pass_through(top: mujoco.MjsBody) -> None:
    for geom in _geoms_below(top):
        geom.contype, geom.conaffinity = _MEETS_NOTHING, 0


def let_push(spec: mujoco.MjSpec, pushers: Collection[str]) -> None:
    """Make the objects with these names collide with all that can yield, and with nothing else."""
    waiting = [(body, False) for body in spec.worldbody.bodies]
    for body, has_joint_above in waiting:
        if body.name in pushers:
            for geom in _geoms_below(body):
                geom.contype, geom.conaffinity = _PUSHES * bool(geom.contype or geom.conaffinity), 0
            continue
        can_yield = has_joint_above or bool(body.joints)
        for geom in body.geoms if can_yield else ():
            if geom.contype != _MEETS_NOTHING and (geom.contype or geom.conaffinity):
                geom.conaffinity |= _PUSHES
        waiting += [(child, can_yield) for child in body.bodies]


def steered_geoms(model: mujoco.MjModel) -> np.ndarray:
    """Whether each geom belongs to an object on a path. The model itself does not say where that is."""
    tops = model.body_rootid[model.dof_bodyid[model.dof_armature == _STEERED_INERTIA]]
    return np.isin(model.body_rootid[model.geom_bodyid], tops)


def discount_steered_inertia(model: mujoco.MjModel) -> None:
    """MuJoCo's solver stops at an error in proportion to the mean inertia, which must not count the steered joints."""
    is_steered = model.dof_armature == _STEERED_INERTIA
    if is_steered.any():
        model.stat.meaninertia = 1.0 if is_steered.all() else model.dof_M0[~is_steered].mean()
