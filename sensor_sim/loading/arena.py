"""Compiling a model with enough room in MuJoCo's arena, the memory in which a step does its work."""

import mujoco

from sensor_sim.model.c_structures import address_of, structure

_BYTES_PER_BODY_SQUARED = 4  # The search for collisions reserves room for every pair of bodies.
_BYTES_PER_MOVING_GEOM = 16 << 10  # for its contacts: each piece of a concave object's underside has some
_LARGEST_SHARE = 0.25
_BYTES_FOR_A_CROWD = 2 << 30


def compile_with_room(spec: mujoco.MjSpec) -> mujoco.MjModel:
    """MuJoCo's own guess at the arena overlooks how many bodies and geoms there are, and is too small for thousands."""
    try:
        model = spec.compile()
    except ValueError as error:
        if spec.memory >= 0 or "allocate memory" not in str(error):
            raise
        # Its guess also grows with the square of the loose bodies' number, to 36 GB for 5 000, little of which is used.
        spec.memory = _BYTES_FOR_A_CROWD
        model = spec.compile()
    overlooked = _BYTES_PER_BODY_SQUARED * (model.nbody + model.nflex) ** 2
    if spec.memory < 0:  # A size that the file gives is meant to hold its contacts.
        overlooked += _BYTES_PER_MOVING_GEOM * int(model.body_geomnum[model.body_weldid > 0].sum())
    if overlooked > _LARGEST_SHARE * model.narena:
        # It only sizes each new `MjData`. Python cannot set it, and `spec.memory` would take a second compile.
        structure("mjModel", last_field="narena").from_address(address_of(model)).narena += overlooked
    return model
