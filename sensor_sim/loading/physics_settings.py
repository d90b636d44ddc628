"""MuJoCo's options for friction and gravity: our defaults, and `world.physics` over them."""

import functools
from typing import Any

import mujoco

from sensor_sim.model.options import PhysicsOptions

_CONES = {"elliptic": mujoco.mjtCone.mjCONE_ELLIPTIC, "pyramidal": mujoco.mjtCone.mjCONE_PYRAMIDAL}
_FIRM_IMPRATIO = 100.0  # as in the worlds that we ship
_FRICTIONLESS = 0.01
_HAS_SLIPPERY = "has_slippery_surfaces"
_SLIPPERY_PRIORITY, _PRIORITY_STEPS = 1_000_000, 1000


def default_to_firm_friction(spec: mujoco.MjSpec) -> None:
    """Under MuJoCo's own defaults a held object creeps, and friction depends on the direction of sliding."""
    if not spec.authored.option & _friction_choices():
        spec.option.cone, spec.option.impratio = _CONES["elliptic"], _FIRM_IMPRATIO


def slippery_contact(spec: mujoco.MjSpec, friction: float) -> dict[str, Any]:
    """The attributes of a geom with a friction below 1, such that the lesser of two surfaces' counts, as in Gazebo.

    MuJoCo takes that of the geom with the higher priority, and otherwise the greater.
    """
    if spec.numeric(_HAS_SLIPPERY) is None:  # Worlds with no such mark keep the priorities of their files.
        spec.add_numeric(name=_HAS_SLIPPERY, size=1, data=[1])
    condim = 1 if friction < _FRICTIONLESS else 3
    return {"priority": _priority(friction), "friction": (friction, 0.005, 0.0001), "condim": condim}


def _priority(friction: float) -> int:
    return _SLIPPERY_PRIORITY + round((1 - friction) * _PRIORITY_STEPS)


def prepare_to_join(part: mujoco.MjSpec, whole: mujoco.MjSpec) -> None:
    """MuJoCo refuses to attach a spec that has the same mark as the other."""
    if whole.numeric(_HAS_SLIPPERY) is not None and (mark := part.numeric(_HAS_SLIPPERY)) is not None:
        part.delete(mark)


def rank_by_friction(model: mujoco.MjModel) -> None:
    """A link whose own friction is lower than a slippery surface's, such as a caster, must outrank it."""
    if mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_NUMERIC, _HAS_SLIPPERY) >= 0:
        frictions = model.geom_friction[:, 0] * (model.geom_condim > 1)
        ranked = (model.geom_priority > 0) & (frictions < 1)
        model.geom_priority[ranked] = list(map(_priority, frictions[ranked].tolist()))


def apply_physics(spec: mujoco.MjSpec, options: PhysicsOptions) -> None:
    if options.cone:
        if options.cone == "pyramidal" and spec.option.cone != _CONES["pyramidal"]:
            spec.option.impratio = 1.0  # in a pyramid, a high ratio also hardens the contact across its surface
        spec.option.cone = _CONES[options.cone]
    if options.impratio is not None:
        spec.option.impratio = options.impratio
    if options.noslip_iterations is not None:
        spec.option.noslip_iterations = options.noslip_iterations
    if options.gravity is not None:
        spec.option.gravity = options.gravity
        spec.option.disableflags &= ~mujoco.mjtDisableBit.mjDSBL_GRAVITY.value


@functools.cache
def _friction_choices() -> int:
    """The bits by which MuJoCo notes that a file has written `cone` or `impratio`, even with its default value."""
    spec = mujoco.MjSpec.from_string('<mujoco><option cone="pyramidal" impratio="1"/></mujoco>')
    return spec.authored.option
