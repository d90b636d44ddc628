"""Running a model's hooks for one capture, and checking what they did."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from sensor_sim.base.errors import SimulationError
from sensor_sim.compute.spatial import Array
from sensor_sim.plugin.branch import Branch
from sensor_sim.plugin.layout import Fields, Layout, Record, copy_of
from sensor_sim.plugin.memory import Memory
from sensor_sim.plugin.model import SensorModel
from sensor_sim.plugin.registry import is_skipped, overrides
from sensor_sim.plugin.state import State

_UNWRITTEN_BYTE = 0xA5
# In a small integer every pattern is also an honest value, so each sensor's output starts with several unlikely ones.
_UNWRITTEN_START = np.array([93, 7, 118, 41, 2, 109, 66, 23])


class Stages:
    def __init__(self, model: SensorModel[Any], internal: Layout, returned: Layout, memory: Memory) -> None:
        self._model, self._internal, self._returned, self._memory = model, internal, returned, memory
        leading = (model.n_envs, len(model.options))
        self._buffers = [(name, leading + shape, dtype) for name, shape, dtype in internal.fields]
        passes_through = set(internal.fields) if internal.container and returned.container else set()
        self._projected_buffers = [
            (name, leading + shape, dtype)
            for name, shape, dtype in returned.fields
            if (name, shape, dtype) not in passes_through
        ]
        self._for_hook, self._for_projection = (
            layout.numpy if model.uses_numpy else layout.tensors for layout in (internal, returned)
        )
        self._gpu = internal.gpu
        self._is_checking = self._gpu is None
        self.plan()

    def plan(self) -> None:
        """Work out which stages do anything with the model's present options."""
        model = self._model
        self._one_pass, self._disturbs, self._responds, self._reads_out, self._projects = (
            overrides(type(model), SensorModel, stage) and not is_skipped(model, stage)
            for stage in ("measure_both", "disturb", "respond", "readout", "project")
        )
        self._reads_out |= not model.errors.is_idle
        length = model.timeline_length if self._responds else 0
        self._truth, self._measured = (Branch(side, self._internal, self._memory, length) for side in (True, False))

    def run(self, state: State) -> tuple[Fields, Fields]:
        """The truth and the measured value, in new arrays; the very same ones if the two cannot differ."""
        truth = measured = self._allocate(self._buffers)
        if self._one_pass:
            measured = self._allocate(self._buffers)
            self._call("measure_both", state, self._for_hook(truth), self._for_hook(measured))
            if self._is_checking:
                self._check_written("measure_both", state, truth, measured)
        else:
            self._call("measure", state, self._for_hook(truth))
            if self._is_checking:
                self._check_written("measure", state, truth)
            if self._disturbs or self._responds or self._reads_out:
                measured = {name: copy_of(array) for name, array in truth.items()}
        if self._disturbs:
            self._call("disturb", state, self._for_hook(measured))
        if self._responds:
            for value, branch in ((truth, self._truth), (measured, self._measured)):
                branch._begin(value)
                self._call("respond", state, self._for_hook(value), branch)
                branch._end(value)
        if self._reads_out:
            self._call("readout", state, self._for_hook(measured))
        if self._projects:
            if measured is truth and not self._memory:
                truth = measured = self._project(state, measured, self._measured)
            else:
                truth, measured = (
                    self._project(state, truth, self._truth),
                    self._project(state, measured, self._measured),
                )
        if self._gpu is None:
            self._is_checking = self._model.checks_every_capture
        else:
            self._gpu.finish()
        return truth, measured

    def _project(self, state: State, value: Fields, branch: Branch) -> Fields:
        written = self._allocate(self._projected_buffers)
        out = {name: written[name] if name in written else value[name] for name, _, _ in self._returned.fields}
        self._call("project", state, self._for_hook(value), self._for_projection(out), branch)
        if self._is_checking:
            self._check_written("project", state, written)
        return out

    def _allocate(self, buffers: list[tuple[str, tuple[int, ...], Any]]) -> Fields:
        empty = self._gpu.empty if self._gpu else np.empty
        arrays: Fields = {name: empty(shape, dtype) for name, shape, dtype in buffers}
        if self._is_checking:
            for array in arrays.values():
                array.view(np.uint8).fill(_UNWRITTEN_BYTE)
                if (start := _start_of_small_integers(array)) is not None:
                    start[...] = _UNWRITTEN_START
        return arrays

    def _call(self, hook: str, state: State, *values: Any) -> None:
        shapes = [getattr(value, "shape", None) for value in values] if self._is_checking else ()
        fields = [_fields_of(value) for value in values] if self._is_checking else ()
        try:
            result = getattr(self._model, hook)(state, *values)
        except Exception as error:
            raise self._fault(hook, f"raised {type(error).__name__}: {error}") from error
        if result is None and not shapes:
            return
        if result is not None and not any(result is value for value in values):
            raise self._fault(hook, "returned a value; a hook writes in place, as in `out[...] = value`")
        for value, shape in zip(values, shapes, strict=False):
            if shape is not None and value.shape != shape:
                raise self._fault(hook, f"changed its output's shape from {tuple(shape)} to {tuple(value.shape)}")
        for value, before in zip(values, fields, strict=False):
            for name, array in before.items():
                if _is_replaced(array, vars(value).get(name, array)):
                    raise self._fault(hook, f"replaced the field {name!r}; write in place, as in `out.{name}[...] = x`")

    def _check_written(self, hook: str, state: State, *outputs: Fields) -> None:
        wanted = np.flatnonzero(state.wanted) if state.wanted else slice(None)
        for arrays in outputs:
            for name, array in arrays.items():
                if _is_unwritten(array[:, wanted]):
                    raise self._fault(hook, f"left its output {name!r} unwritten, in whole or in part")

    def _fault(self, hook: str, what: str) -> SimulationError:
        shapes = ", ".join(f"{name} {shape}" for name, shape, _ in self._buffers)
        model = self._model
        return SimulationError(f"{type(model).__name__}.{hook} {what} (sensors: {', '.join(model.names)}; {shapes})")


def _fields_of(value: Any) -> Fields:
    """Those that a hook could replace by assigning to an attribute."""
    return value._arrays if isinstance(value, Record) else dict(vars(value)) if type(value) is SimpleNamespace else {}


def _is_replaced(array: Array, field: Any) -> bool:
    return (
        bool(array.size)
        and field is not array
        and not (hasattr(field, "data_ptr") and field.data_ptr() == array.ctypes.data)
    )


def _start_of_small_integers(array: Array) -> Array | None:
    """A view of each sensor's first values, if it has enough of them."""
    if array.itemsize >= 4 or array.dtype == np.bool_ or not array.size or array[0, 0].size < len(_UNWRITTEN_START):
        return None
    return array.reshape(*array.shape[:2], -1)[..., : len(_UNWRITTEN_START)]


def _is_unwritten(array: Array) -> bool:
    if array.itemsize >= 4 or array.dtype == np.bool_:
        pattern = int.from_bytes(bytes([_UNWRITTEN_BYTE]) * array.itemsize)
        return bool((array.view(f"u{array.itemsize}") == pattern).any())
    start = _start_of_small_integers(array)
    return start is not None and bool((start == _UNWRITTEN_START).all(axis=-1).any())
