"""MuJoCo's callbacks, which belong to the whole process."""

import ctypes

import mujoco

from sensor_sim.base.errors import SimulationError

_CALLBACKS = ("act_bias", "act_dyn", "act_gain", "contactfilter", "control", "passive", "sensor")
_C_FUNCTION = ctypes.CFUNCTYPE(None).__mro__[1]


def refuse_python_callbacks() -> None:
    """MuJoCo cannot call one from its batch, where it has no Python objects for the model and the data."""
    for name in _CALLBACKS:
        callback = getattr(mujoco, f"get_mjcb_{name}")()
        if callback is not None and not isinstance(callback, _C_FUNCTION):
            raise SimulationError(
                f"mujoco.set_mjcb_{name} was given a Python function, which the compiled steps cannot call:"
                " use Simulation.before_step, or a C function"
            )
