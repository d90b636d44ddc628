"""MuJoCo's options for friction and gravity: our defaults, and `world.physics` over them."""

import functools

import mujoco

from sensor_sim.model.options import PhysicsOptions

_CONES = {"elliptic": mujoco.mjtCone.mjCONE_ELLIPTIC, "pyramidal": mujoco.mjtCone.mjCONE_PYRAMIDAL}
_FIRM_IMPRATIO = 100.0  # as in the worlds that we ship


def default_to_firm_friction(spec: mujoco.MjSpec) -> None:
    """Under MuJoCo's own defaults a held object creeps, and friction depends on the direction of sliding."""
    if not spec.authored.option & _friction_choices():
        spec.option.cone, spec.option.impratio = _CONES["elliptic"], _FIRM_IMPRATIO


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
