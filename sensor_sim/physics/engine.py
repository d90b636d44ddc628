"""MuJoCo's state of every environment, and the operations that step it."""

import contextlib
import ctypes
import functools
import os
import weakref
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.arrays import EnvIndices
from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.pinned import Flags1, Floats2, Integers1, Ints1, Pinned, unpinner
from sensor_sim.compute.spatial import Array
from sensor_sim.model.c_structures import address_of
from sensor_sim.model.drive import ROLLER_GROUP
from sensor_sim.physics.c_api import BatchConfig, address_at, batch_forward, batch_step, library, view
from sensor_sim.physics.callbacks import POINTER_ADDRESSES, PythonSteps, callback_pointers, python_callback
from sensor_sim.physics.merging import SteppedModel
from sensor_sim.physics.routine import Operation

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
_NOTHING, _POSES_AND_VELOCITIES = mujoco.mjtStage.mjSTAGE_NONE.value, mujoco.mjtStage.mjSTAGE_VEL.value
_BYTES_OF_ANY_DATA = 200_000  # These hold the solver's statistics and the first pages of the arena.


class BatchCall(NamedTuple):
    """What a kernel needs to call the batch."""

    batch: int
    envs: Ints1
    """The first `env_count[0]` of these take part."""
    env_count: Ints1
    has_failed: Flags1


class _Integration(NamedTuple):
    call: BatchCall
    substeps: int
    stage: int
    """How far to work out the new state. The next step carries on from there, so this costs nothing."""
    qpos: Floats2
    rollers: Ints1
    callback_addresses: Integers1
    c_callbacks: Integers1
    """The kernel leaves its work to Python unless MuJoCo's callbacks are these, which the batch can call."""
    is_left_to_python: Flags1


class _BatchOwner:
    """Frees a batch once no array points into it."""

    def __init__(self, address: int) -> None:
        weakref.finalize(self, _free, address, os.getpid()).atexit = False


def _free(address: int, process: int) -> None:
    if process == os.getpid():  # A forked child would wait for ever for threads that it does not have.
        library.mjb_deleteBatch(address)


class Physics:
    """Steps a copy of `stepped.model`, which stands for `model`, and whose ids the bodies and geoms of `MjData` have.

    It gives the bits of `mj_step`. Arrays have a leading environment axis, and `envs` are rising indices, or None.
    """

    def __init__(self, model: mujoco.MjModel, stepped: SteppedModel, n_envs: int, threads: int) -> None:
        self.model, self.stepped, self.n_envs = model, stepped, n_envs
        self._data = mujoco.MjData(stepped.model)
        self._batch = batch = _make_batch(stepped.model, n_envs, min(threads, n_envs), self._data.nbuffer)
        self._owner = _BatchOwner(batch)
        self.has_threads = min(threads, n_envs) > 1
        self.failures: dict[int, str] = {}
        """MuJoCo's error in each environment that has had one. The others have done all that was asked."""
        ends = np.cumsum([mujoco.mj_stateSize(stepped.model, part.value) for part in _STATE_PARTS.values()])
        self._state = view(self._owner, library.mjb_state(batch), (n_envs, ends[-1]), np.float64)
        self._parts = dict(zip(_STATE_PARTS, np.split(self._state, ends[:-1], axis=1), strict=True))
        self._outputs: dict[str, Array] = {}
        self._status = view(self._owner, library.mjb_status(batch), (n_envs,), np.int32)
        self._rollers = model.jnt_qposadr[model.jnt_group == ROLLER_GROUP]
        counted = np.arange(n_envs, dtype=np.int32), np.array([n_envs], np.int32)
        self.call = BatchCall(batch, *counted, np.zeros(n_envs, np.bool_))
        self._c_callbacks, self._is_left_to_python = np.zeros_like(POINTER_ADDRESSES), np.zeros(1, np.bool_)
        self._python_steps: PythonSteps | None = None

    def bind(self, field: str) -> Array:
        """A live view of a field of `MjData`. Only the parts of the state may be written to."""
        like = getattr(self._data, field)
        if field in self._parts:
            return self._parts[field].reshape(self.n_envs, *like.shape)
        address = library.mjb_output(self._batch, field.encode(), None, None)
        self._outputs[field] = view(self._owner, address, (self.n_envs, *like.shape), like.dtype)
        return self._outputs[field]

    def expand(self, field: str) -> Array:
        """A field of the copy of the model, to be written at once. It may differ between environments."""
        self._python_steps = None
        like, address = getattr(self.stepped.model, field), library.mjb_expand(self._batch, field.encode(), None, None)
        return view(self._owner, address, (self.n_envs, *like.shape), like.dtype)

    def work_out_constants(self, envs: EnvIndices) -> None:
        """Bring up to date what MuJoCo derives from the expanded fields."""
        self._python_steps = None
        if library.mjb_setConst(self._batch, *_ids(envs)):
            self.note_failures()

    def data(self, env: int) -> mujoco.MjData:
        """A copy of one environment's, good until the next call."""
        library.mjb_getData(self._batch, range(self.n_envs)[env], address_of(self._data))
        return self._data

    def state(self) -> Array:
        """A copy of all that the next step depends on."""
        return self._state.copy()

    def set_state(self, state: Array) -> None:
        self._state[:] = state

    def named_state(self) -> dict[str, Array]:
        """`state`, by the names of its parts in `MjData`, as the whole model would have them."""
        parts = {name: part.copy() for name, part in self._parts.items()}
        applied = np.zeros((self.n_envs, self.model.nbody, 6))
        applied[:, self.stepped.bodies] = parts["xfrc_applied"].reshape(self.n_envs, -1, 6)
        return parts | {"xfrc_applied": applied.reshape(self.n_envs, -1)}

    def set_named_state(self, parts: dict[str, Array]) -> None:
        applied = parts["xfrc_applied"].reshape(self.n_envs, -1, 6)[:, self.stepped.bodies]
        parts = parts | {"xfrc_applied": applied.reshape(self.n_envs, -1)}
        self.set_state(np.hstack([parts[name] for name in _STATE_PARTS]))

    def reset(self, envs: EnvIndices, keyframe: int) -> None:
        """To a keyframe, or with -1 to the model's initial state."""
        keyframes = np.full(len(envs), keyframe, np.int32)
        if len(envs) and library.mjb_reset(self._batch, *_ids(envs), keyframes.ctypes, _NOTHING):
            self.note_failures()

    def forward(self, envs: EnvIndices | None) -> None:
        """Work out the present poses and velocities."""
        ids = _ids(np.arange(self.n_envs) if envs is None else envs)
        if not ids[1]:
            return
        if python_callback():
            self._advance_in_python(0, _POSES_AND_VELOCITIES)
        elif library.mjb_forward(self._batch, *ids, _POSES_AND_VELOCITIES):
            self.note_failures()

    def _attend_to_integration(self, substeps: int, stage: int) -> bool:
        """Returns whether the kernel must run again."""
        if not self._is_left_to_python[0]:
            self.note_failures()
        elif python_callback():
            self._advance_in_python(substeps, stage)
            if substeps:
                self._parts["qpos"][:, self._rollers] = 0.0
        else:
            self._c_callbacks[:], self._python_steps = callback_pointers(), None
            return True
        return False

    def _advance_in_python(self, substeps: int, stage: int) -> None:
        steps = self._python_steps or PythonSteps(self._batch, self.stepped.model, self._state)
        self._python_steps = None  # An exception leaves its data in the middle of a step.
        try:
            steps.advance(substeps, works_out_poses=stage != _NOTHING)
        except mujoco.FatalError as error:
            self.failures.setdefault(0, str(error))
            self.call.has_failed[0] = True
        else:
            self._python_steps = steps
            for field, output in self._outputs.items():
                output[0] = getattr(steps.data, field)

    def note_failures(self) -> None:
        """After a call of the batch in which MuJoCo has raised an error."""
        for env in np.flatnonzero(self._status).tolist():
            if error := library.mjb_error(self._batch, env):
                self.failures.setdefault(env, error.decode(errors="replace"))
                self.call.has_failed[env] = True

    def take_failures(self) -> dict[int, str]:
        failures, self.failures, self.call.has_failed[:] = self.failures, {}, False
        return failures

    @contextlib.contextmanager
    def stepping_only(self, envs: EnvIndices) -> Iterator[None]:
        self.call.envs[: len(envs)], self.call.env_count[0] = envs, len(envs)
        try:
            yield
        finally:
            self.call.envs[:], self.call.env_count[0] = np.arange(self.n_envs), self.n_envs

    def operations(self, substeps: int, before: Sequence[Operation], after: Sequence[Operation]) -> list[Operation]:
        """Those of one step. The given ones come around its last substep: after it, `MjData` still has its forces."""

        def integration(count: int, stage: int = _NOTHING) -> Operation:
            callbacks = POINTER_ADDRESSES, self._c_callbacks, self._is_left_to_python
            data = Pinned(_Integration(self.call, count, stage, self.bind("qpos"), self._rollers, *callbacks))
            return Operation(_integrate, data, functools.partial(self._attend_to_integration, count, stage))

        if not (before or after or len(self._rollers)):  # One call wakes the threads once.
            return [integration(substeps, _POSES_AND_VELOCITIES)]
        counts = [1] * (substeps - 1) if len(self._rollers) else [substeps - 1]
        earlier = [integration(count) for count in counts if count]
        return [*earlier, *before, integration(1), *after, integration(0, _POSES_AND_VELOCITIES)]


def _make_batch(model: mujoco.MjModel, n_envs: int, threads: int, data_bytes: int) -> int:
    needed = n_envs * (data_bytes + _BYTES_OF_ANY_DATA)
    refusal = f"n_envs is {n_envs}, and their physics alone needs about {needed / 1e9:.3g} GB"
    if needed > (present := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")):
        raise ConfigError(f"{refusal}, but this machine has {present / 1e9:.3g} GB")
    config, error = BatchConfig(threads, persistent=True), ctypes.create_string_buffer(1000)
    if not (batch := library.mjb_makeBatch(address_of(model), n_envs, ctypes.byref(config), error, len(error))):
        raise ConfigError(f"{refusal}, which this process cannot get: {error.value.decode(errors='replace')}")
    return batch


def _ids(envs: EnvIndices) -> tuple[object, int]:
    return np.ascontiguousarray(envs, np.int32).ctypes, len(envs)


_integration_at = unpinner(_Integration)


@kernel(_nrt=False)
def _integrate(address: int, _time_ns: int, _row: int) -> bool:
    call, substeps, stage, qpos, rollers, callback_addresses, c_callbacks, is_left_to_python = _integration_at(address)
    batch, envs, env_count, _ = call
    for index in range(len(c_callbacks)):
        is_left_to_python[0] = address_at(callback_addresses[index]) != c_callbacks[index]
        if is_left_to_python[0]:
            return True
    if not substeps:
        return batch_forward(batch, envs.ctypes.data, env_count[0], stage) > 0
    failures = batch_step(batch, envs.ctypes.data, env_count[0], substeps, stage)
    for env in range(len(qpos)):  # Each substep brings a fresh roller to the floor: see `loading/drives/rollers.py`.
        for roller in rollers:
            qpos[env, roller] = 0.0
    return failures > 0
