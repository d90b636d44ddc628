"""MuJoCo's state of every environment: in its batch or, where there is one, in an `MjData` that is stepped in place."""

import abc
import copy
import ctypes
import functools
import os
import weakref
from collections.abc import Callable

import mujoco
import numpy as np
from mujoco.batch import Batch
from mujoco.batch import SimulationError as BatchError

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.arrays import EnvIndices
from sensor_sim.compute.spatial import Array
from sensor_sim.model.drive import ROLLER_GROUP
from sensor_sim.physics.merging import SteppedModel

_WHOLE_STATE = mujoco.mjtState.mjSTATE_INTEGRATION.value
_STATE_PARTS = {  # They lie in this order in the whole state.
    "time": mujoco.mjtState.mjSTATE_TIME,
    "qpos": mujoco.mjtState.mjSTATE_QPOS,
    "qvel": mujoco.mjtState.mjSTATE_QVEL,
    "act": mujoco.mjtState.mjSTATE_ACT,
    "history": mujoco.mjtState.mjSTATE_HISTORY,
    "qacc_warmstart": mujoco.mjtState.mjSTATE_WARMSTART,
    "ctrl": mujoco.mjtState.mjSTATE_CTRL,
    "qfrc_applied": mujoco.mjtState.mjSTATE_QFRC_APPLIED,
    "xfrc_applied": mujoco.mjtState.mjSTATE_XFRC_APPLIED,
    "eq_active": mujoco.mjtState.mjSTATE_EQ_ACTIVE,
    "mocap_pos": mujoco.mjtState.mjSTATE_MOCAP_POS,
    "mocap_quat": mujoco.mjtState.mjSTATE_MOCAP_QUAT,
    "userdata": mujoco.mjtState.mjSTATE_USERDATA,
    "plugin_state": mujoco.mjtState.mjSTATE_PLUGIN,
    "plastic": mujoco.mjtState.mjSTATE_PLASTIC,
}
_POSES_AND_VELOCITIES = mujoco.mjtStage.mjSTAGE_VEL.value
_BYTES_OF_ANY_DATA = 200_000  # These hold the solver's statistics and the first pages of the arena.


class Physics(abc.ABC):
    """Steps a copy of `stepped.model`, which stands for `model`, and whose ids the bodies and geoms of `MjData` have.

    Arrays have a leading environment axis, and `envs` are rising indices, or None.
    """

    def __init__(self, model: mujoco.MjModel, stepped: SteppedModel, n_envs: int) -> None:
        self.model, self.stepped, self.n_envs = model, stepped, n_envs
        self._data = mujoco.MjData(stepped.model)
        self.failures: dict[int, str] = {}
        """MuJoCo's error in each environment that has had one. The others have done all that was asked."""
        self.has_threads = False
        self._rollers = model.jnt_qposadr[model.jnt_group == ROLLER_GROUP]

    @abc.abstractmethod
    def bind(self, field: str) -> Array:
        """A live view of a field of `MjData`."""

    @abc.abstractmethod
    def expand(self, field: str) -> Array:
        """A field of the copy of the model, to be written at once. It may differ between environments."""

    @abc.abstractmethod
    def work_out_constants(self, envs: EnvIndices) -> None:
        """Bring up to date what MuJoCo derives from the expanded fields."""

    @abc.abstractmethod
    def data(self, env: int) -> mujoco.MjData:
        """Always the same object, good until the next call. Whoever writes to its state must put that back."""

    @abc.abstractmethod
    def state(self) -> Array:
        """A copy of all that the next step depends on."""

    @abc.abstractmethod
    def set_state(self, state: Array) -> None: ...

    def named_state(self) -> dict[str, Array]:
        """`state`, by the names of its parts in `MjData`, as the whole model would have them."""
        sizes = [mujoco.mj_stateSize(self.stepped.model, part.value) for part in _STATE_PARTS.values()]
        parts = dict(zip(_STATE_PARTS, np.split(self.state(), np.cumsum(sizes)[:-1], axis=1), strict=True))
        applied = np.zeros((self.n_envs, self.model.nbody, 6))
        applied[:, self.stepped.bodies] = parts["xfrc_applied"].reshape(self.n_envs, -1, 6)
        return parts | {"xfrc_applied": applied.reshape(self.n_envs, -1)}

    def set_named_state(self, parts: dict[str, Array]) -> None:
        applied = parts["xfrc_applied"].reshape(self.n_envs, -1, 6)[:, self.stepped.bodies]
        parts = parts | {"xfrc_applied": applied.reshape(self.n_envs, -1)}
        self.set_state(np.hstack([parts[name] for name in _STATE_PARTS]))

    @abc.abstractmethod
    def reset(self, envs: EnvIndices, keyframe: int) -> None:
        """To a keyframe, or with -1 to the model's initial state."""

    def step(self, envs: EnvIndices | None, count: int) -> None:
        """Leaves the poses, contacts and forces of the last step's start."""
        if not len(self._rollers):
            self._step(envs, count)
            return
        for _ in range(count):  # Each step brings a fresh roller to the floor: see `loading/drives/rollers.py`.
            self._step(envs, 1)
            self.bind("qpos")[:, self._rollers] = 0.0

    @abc.abstractmethod
    def _step(self, envs: EnvIndices | None, count: int) -> None: ...

    @abc.abstractmethod
    def forward(self, envs: EnvIndices | None) -> None:
        """Work out the present poses and velocities. The next step carries on from them, so this costs nothing."""

    def step_forward(self, envs: EnvIndices | None, count: int) -> None:
        self.step(envs, count)
        self.forward(envs)


def open_physics(model: mujoco.MjModel, stepped: SteppedModel, n_envs: int, threads: int) -> Physics:
    """Either gives the bits of `mj_step`. Models whose step may not split in two halves are left to the batch."""
    is_plain = not (model.opt.enableflags or model.nflex or model.nplugin or model.nhistory)
    if n_envs == 1 and is_plain and model.opt.integrator != mujoco.mjtIntegrator.mjINT_RK4.value:
        return _InPlace(model, stepped)
    return _Batched(model, stepped, n_envs, threads)


@functools.cache
def _threaded_batches() -> weakref.WeakSet[Batch]:
    """A forked child never frees these, since it would wait for ever for threads that it does not have."""
    batches = weakref.WeakSet[Batch]()
    os.register_at_fork(after_in_child=lambda: [ctypes.pythonapi.Py_IncRef(ctypes.py_object(each)) for each in batches])
    return batches


class _Batched(Physics):
    def __init__(self, model: mujoco.MjModel, stepped: SteppedModel, n_envs: int, threads: int) -> None:
        super().__init__(model, stepped, n_envs)
        needed = n_envs * (self._data.nbuffer + _BYTES_OF_ANY_DATA)
        refusal = f"n_envs is {n_envs}, and their physics alone needs about {needed / 1e9:.3g} GB"
        if needed > (present := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")):
            raise ConfigError(f"{refusal}, but this machine has {present / 1e9:.3g} GB")
        try:
            self._batch = Batch(stepped.model, n_envs, min(threads, n_envs), persistent=True)
        except (MemoryError, RuntimeError, mujoco.FatalError) as error:
            raise ConfigError(f"{refusal}, which this process cannot get: {error}") from None
        self.has_threads = self._batch.nthread > 1
        if self.has_threads:
            _threaded_batches().add(self._batch)

    def bind(self, field: str) -> Array:
        return self._batch.bind(field)

    def expand(self, field: str) -> Array:
        return self._batch.expand(field)

    def work_out_constants(self, envs: EnvIndices) -> None:
        self._batch.set_const(envs)

    def data(self, env: int) -> mujoco.MjData:
        return self._batch.get_data(env, self._data)

    def state(self) -> Array:
        return self._batch.state.copy()

    def set_state(self, state: Array) -> None:
        self._batch.state[:] = state

    def reset(self, envs: EnvIndices, keyframe: int) -> None:
        self._batch.reset(envs, keyframe, mujoco.mjtStage.mjSTAGE_NONE.value)

    def _step(self, envs: EnvIndices | None, count: int) -> None:
        self._run(self._batch.step, envs, count)

    def forward(self, envs: EnvIndices | None) -> None:
        self._run(self._batch.forward, envs, _POSES_AND_VELOCITIES)

    def step_forward(self, envs: EnvIndices | None, count: int) -> None:
        if len(self._rollers):
            super().step_forward(envs, count)
        else:  # One call wakes the threads once.
            self._run(self._batch.step, envs, count, _POSES_AND_VELOCITIES)

    def _run(self, call: Callable[..., None], *arguments: object) -> None:
        try:
            call(*arguments)
        except BatchError as error:
            self.failures = {int(env): self._batch.error(env) for env in error.ids} | self.failures


class _InPlace(Physics):
    """The batch shows contacts only in a copy of an `MjData`, and that copy costs half as much as a small step."""

    def __init__(self, model: mujoco.MjModel, stepped: SteppedModel) -> None:
        super().__init__(model, stepped, 1)
        self._model, self._qpos, self._qvel = copy.copy(stepped.model), self._data.qpos, self._data.qvel
        self._forwarded: bytes | None = None
        """The positions and velocities at which the first half of the next step has been taken."""

    def bind(self, field: str) -> Array:
        return getattr(self._data, field)[None]

    def expand(self, field: str) -> Array:
        self._forwarded = None  # The caller is about to change the model.
        return getattr(self._model, field)[None]

    def work_out_constants(self, envs: EnvIndices) -> None:
        mujoco.mj_setConst(self._model, mujoco.MjData(self._model))

    def data(self, env: int) -> mujoco.MjData:
        return self._data

    def state(self) -> Array:
        state = np.empty((1, mujoco.mj_stateSize(self._model, _WHOLE_STATE)))
        mujoco.mj_getState(self._model, self._data, state[0], _WHOLE_STATE)
        return state

    def set_state(self, state: Array) -> None:
        self._forwarded = None
        mujoco.mj_setState(self._model, self._data, state[0], _WHOLE_STATE)

    def reset(self, envs: EnvIndices, keyframe: int) -> None:
        if len(envs):
            self._forwarded = None
            mujoco.mj_resetDataKeyframe(self._model, self._data, keyframe)

    def _step(self, envs: EnvIndices | None, count: int) -> None:
        carries_on, self._forwarded = self._forwarded == self._qpos.tobytes() + self._qvel.tobytes(), None
        try:
            if carries_on:
                mujoco.mj_step2(self._model, self._data)
            if count > carries_on:
                mujoco.mj_step(self._model, self._data, count - carries_on)
        except mujoco.FatalError as error:
            self._fail(error)

    def forward(self, envs: EnvIndices | None) -> None:
        try:
            mujoco.mj_step1(self._model, self._data)
        except mujoco.FatalError as error:
            self._fail(error)
        else:
            self._forwarded = self._qpos.tobytes() + self._qvel.tobytes()

    def _fail(self, error: Exception) -> None:
        state = self.state()
        mujoco.mj_resetData(self._model, self._data)  # This frees the stack that the failed call held.
        self.set_state(state)
        self.failures.setdefault(0, str(error))
