"""MuJoCo's callbacks, such as `mjcb_passive`, which belong to the whole process.

MuJoCo can call a Python function only for a model and data that are Python's own objects, and those of its batch are
not. So while one is set, a lone environment is stepped aside, in Python, and each result is copied into the batch.
"""

import copy
import ctypes

import mujoco
import numpy as np

from sensor_sim.base.errors import SimulationError
from sensor_sim.compute.spatial import Array
from sensor_sim.model.c_structures import address_of
from sensor_sim.physics.c_api import library

_NAMES = ("act_bias", "act_dyn", "act_gain", "contactfilter", "control", "passive", "sensor")
_POINTERS = [ctypes.c_int64.in_dll(library, f"mjcb_{name}") for name in _NAMES]
POINTER_ADDRESSES = np.array([ctypes.addressof(pointer) for pointer in _POINTERS])
_C_FUNCTION = ctypes.CFUNCTYPE(None).__mro__[1]
_WHOLE_STATE = mujoco.mjtState.mjSTATE_INTEGRATION.value


def callback_pointers() -> list[int]:
    return [pointer.value for pointer in _POINTERS]


def python_callback() -> str | None:
    """The name of a callback that is a Python function, if there is one."""
    for name, pointer in zip(_NAMES, _POINTERS, strict=True):
        if pointer and not isinstance(getattr(mujoco, f"get_mjcb_{name}")(), _C_FUNCTION | None):
            return f"mjcb_{name}"
    return None


def refuse_python_callback(limit: str = "cannot be set while a model is compiled: set it afterwards") -> None:
    if name := python_callback():
        raise SimulationError(f"MuJoCo's {name} is a Python function, which {limit}")


@ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
def _copy_into_batch(model: int, data: int, _env: int, source: int) -> None:
    library.mj_copyData(data, model, source)


class PythonSteps:
    """Steps a batch as its model is now. `state` is the batch's own."""

    def __init__(self, batch: int, model: mujoco.MjModel, state: Array) -> None:
        has_more = model.opt.enableflags or model.nflex or model.nplugin or model.nhistory
        if len(state) > 1 or has_more or model.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4.value:
            refuse_python_callback(
                "needs one environment, and a model with no RK4, flexes, plug-ins, history or enable flags:"
                " use Simulation.before_step, or a C function"
            )
        self._batch, self._state, self._model = batch, state[0], copy.copy(model)
        library.mjb_getModel(batch, 0, address_of(self._model))
        self.data = mujoco.MjData(self._model)
        self._half_stepped_at: bytes | None = None

    def advance(self, substeps: int, works_out_poses: bool) -> None:
        """Each callback is called as often as `mj_step` would call it."""
        model, data = self._model, self.data
        mujoco.mj_setState(model, data, self._state, _WHOLE_STATE)
        carries_on = substeps > 0 and self._half_stepped_at == self._configuration()
        if carries_on:
            mujoco.mj_step2(model, data)
        if substeps > carries_on:
            mujoco.mj_step(model, data, substeps - carries_on)
        if works_out_poses:
            mujoco.mj_step1(model, data)
        self._half_stepped_at = self._configuration() if works_out_poses else None
        library.mjb_apply(self._batch, None, 1, _copy_into_batch, address_of(data), True)

    def _configuration(self) -> bytes:
        data = self.data
        return b"".join(part.tobytes() for part in (data.qpos, data.qvel, data.mocap_pos, data.mocap_quat))
