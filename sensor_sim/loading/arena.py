"""Compiling a model with enough room in MuJoCo's arena, the memory in which a step does its work."""

import mujoco

_BYTES_PER_BODY_SQUARED = 4  # The search for collisions reserves room for every pair of bodies.
_LARGEST_SHARE_FOR_PAIRS = 0.25


def compile_with_room(spec: mujoco.MjSpec) -> mujoco.MjModel:
    """MuJoCo's own guess at the arena overlooks the number of bodies, and is too small for about 1 800 of them."""
    model = spec.compile()
    for_pairs = _BYTES_PER_BODY_SQUARED * (model.nbody + model.nflex) ** 2
    if for_pairs <= _LARGEST_SHARE_FOR_PAIRS * model.narena:
        return model
    asked, spec.memory = spec.memory, model.narena + for_pairs
    del model  # Two models need not be in memory at once.
    try:
        return spec.compile()
    finally:
        spec.memory = asked
