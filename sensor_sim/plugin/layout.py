"""The shapes and dtypes of a sample's tensors, and the forms in which hooks and callers see them."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from sensor_sim.compute.gpu import Gpu
from sensor_sim.compute.spatial import Array
from sensor_sim.compute.tensors import TensorDtype, numpy_dtype, torch

Shape = tuple[int, ...]
Fields = dict[str, Any]
"""A sample's arrays by name: NumPy's, or tensors if they are on the GPU. A lone tensor is the field `data`."""


def as_tensor(array: Any) -> torch.Tensor:
    """A tensor over a NumPy array's own memory. A tensor is returned as it is."""
    return torch.from_numpy(array) if isinstance(array, np.ndarray) else array


def on_host(array: Any) -> Array:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def declared_dtypes(model_type: Any) -> tuple[Any, Any]:
    """Its `dtype` and that of its internal values, read so that the default imports no torch."""
    declared = inspect.getattr_static(model_type, "dtype")
    dtype = declared.for_numpy if isinstance(declared, TensorDtype) else model_type.dtype
    return dtype, model_type.internal_dtype or dtype


def float_dtype(model_type: Any) -> np.dtype[Any]:
    """Of the state's tensors and the random numbers: double precision only if all its internal values are."""
    _, internal = declared_dtypes(model_type)
    is_double = not isinstance(internal, Mapping | tuple) and numpy_dtype(internal) == np.float64
    return np.dtype(np.float64 if is_double else np.float32)


class Record:
    """Tensors read by attribute. A sensor's record may gain fields, so it cannot be unpacked by position."""

    def __init__(self, arrays: Fields, select: Callable[[Array], Array] | None = None) -> None:
        self._arrays, self._select = arrays, select

    def __getattr__(self, name: str) -> torch.Tensor:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._arrays:
            raise AttributeError(f"there is no field {name!r}; the fields are {', '.join(self._arrays)}")
        return Record.tensor(self, name)

    @property
    def _fields(self) -> tuple[str, ...]:
        return tuple(self._arrays)

    def _asdict(self) -> dict[str, torch.Tensor]:
        return {name: getattr(self, name) for name in self._arrays}

    def arrays(self) -> Fields:
        """The arrays behind the fields. Call it as `Record.arrays(record)`, since a field may have this name."""
        return self._arrays

    def tensor(self, name: str) -> torch.Tensor:
        """Make a field's tensor, which is then kept. Call it as `Record.tensor(record, name)`."""
        own = self.__dict__  # A class with `__getattr__` is slow to give any attribute.
        array, select = own["_arrays"][name], own["_select"]
        tensor = own[name] = as_tensor(select(array) if select else array)
        return tensor

    def numpy(self) -> Any:
        """The fields as NumPy arrays: the same memory, unless it is the GPU's."""
        arrays = self._arrays if self._select is None else self._asdict()
        return SimpleNamespace(**{name: on_host(array) for name, array in arrays.items()})

    def __dir__(self) -> list[str]:
        return [*self._arrays, "numpy"]

    def __reduce__(self) -> tuple[Any, ...]:
        return Record, (vars(self.numpy()),)

    def __repr__(self) -> str:
        return f"Record({', '.join(f'{name}={tensor!r}' for name, tensor in self._asdict().items())})"


class _Field:
    """Makes a record's tensor when first asked for, since most are never read."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, record: Record, owner: type | None = None) -> torch.Tensor:
        return Record.tensor(record, self._name)


@dataclasses.dataclass(frozen=True)
class Layout:
    fields: tuple[tuple[str, Shape, np.dtype[Any]], ...]
    container: Any
    """Record, a NamedTuple class, or None for a lone tensor."""
    gpu: Gpu | None = None
    lengths: tuple[tuple[str, str], ...] = ()
    """Each field whose length varies, with the field that holds its length."""

    @classmethod
    def of(cls, shapes: Any, dtypes: Any, gpu: Gpu | None = None) -> Layout:
        """From a shape, or a dict or NamedTuple of shapes; and one dtype, or a dict or NamedTuple of them."""
        container = Record if isinstance(shapes, Mapping) else type(shapes) if hasattr(shapes, "_fields") else None
        dtypes = dtypes._asdict() if hasattr(dtypes, "_fields") else dtypes
        named = shapes if container is Record else shapes._asdict() if container else {"data": shapes}
        fields = []
        for name, shape in named.items():
            if not isinstance(shape, tuple) or not all(
                isinstance(size, int | np.integer) and size >= 0 for size in shape
            ):
                raise TypeError(f"a shape is a tuple of sizes, not {shape!r}")
            dtype = dtypes.get(name, np.float32) if isinstance(dtypes, Mapping) else dtypes
            fields.append((name, tuple(map(int, shape)), numpy_dtype(dtype)))
        return cls(tuple(fields), container, gpu)

    def with_lengths(self, lengths: Mapping[str, str], may_lack_fields: bool = False) -> Layout:
        specs, kept = {name: (shape, dtype) for name, shape, dtype in self.fields}, []
        for varying, length in lengths.items():
            if may_lack_fields and not {varying, length} <= specs.keys():
                continue
            if varying not in specs or not specs[varying][0]:
                raise TypeError(f"length_fields names {varying!r}, which is no field with rows")
            if length not in specs or specs[length][0] or specs[length][1].kind not in "iu":
                raise TypeError(f"length_fields names {length!r}, which is no integer field of shape ()")
            kept.append((varying, length))
        return dataclasses.replace(self, lengths=tuple(kept))

    def clear_unused_rows(self, arrays: Fields, wanted: Sequence[bool]) -> str | None:
        """Zero what lies beyond each varying field's length. Returns the fault if a length does not fit."""
        for varying, length in self.lengths:
            rows, lengths = arrays[varying], arrays[length]
            if wanted:
                lengths[:, [sensor for sensor, is_wanted in enumerate(wanted) if not is_wanted]] = 0
            if ((lengths < 0) | (lengths > rows.shape[2])).any():
                return f"left {length!r} unwritten, or outside 0 to {rows.shape[2]}"
            numbers = self.placed({varying: np.arange(rows.shape[2])})[varying]
            rows[numbers >= lengths[..., None]] = 0
        return None

    @property
    def nbytes(self) -> int:
        """Of one sensor in one environment."""
        return sum(math.prod(shape) * dtype.itemsize for _, shape, dtype in self.fields)

    def zeros(self, *leading: int) -> Fields:
        if self.gpu:
            return {name: self.gpu.empty(leading + shape, dtype).zero_() for name, shape, dtype in self.fields}
        return {name: np.zeros(leading + shape, dtype) for name, shape, dtype in self.fields}

    def placed(self, arrays: Fields) -> Fields:
        """NumPy arrays, moved to where this layout keeps its fields."""
        return {name: as_tensor(array).to(self.gpu.device) for name, array in arrays.items()} if self.gpu else arrays

    def tensors(self, arrays: Fields, select: Callable[[Array], Array] | None = None) -> Any:
        """A tensor, Record or NamedTuple: over the arrays' own memory, or over what `select` makes of each."""
        if self.container is Record:
            return self._record_type(arrays, select)
        if self.container is None:
            return as_tensor(select(arrays["data"]) if select else arrays["data"])
        return self.container(*[as_tensor(select(array) if select else array) for array in arrays.values()])

    @functools.cached_property
    def _record_type(self) -> type[Record]:
        """With the fields as descriptors, which are read in half the time of `__getattr__`."""
        return type("Record", (Record,), {name: _Field(name) for name, _, _ in self.fields})
