"""Torch, which is imported only when a tensor is asked for, since it would double the time to a first sample.

A module takes `torch` from here, and postpones its annotations so that naming `torch.Tensor` imports nothing.
"""

import gc
import sys
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from sensor_sim.base.large_import import import_large

__all__ = ["TensorDtype", "is_tensor", "numpy_dtype", "torch"]


class _TorchOnFirstUse:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name != "__version__":  # Tools look for such names in whatever they find.
            raise AttributeError(name)
        if "torch" not in sys.modules and not find_spec("torch"):
            raise ModuleNotFoundError("tensors need torch: run `make setup`, or `pip install torch`", name="torch")
        import_large("torch", gc.collect)
        value = vars(self)[name] = getattr(sys.modules["torch"], name)
        return value


if TYPE_CHECKING:
    import torch
else:
    torch = _TorchOnFirstUse()


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


class TensorDtype:
    """A class attribute that reads as torch's dtype, or as a dict of them.

    `inspect.getattr_static` finds it without importing torch.
    """

    def __init__(self, for_numpy: Any) -> None:
        self.for_numpy = for_numpy

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if isinstance(self.for_numpy, dict):
            return {field: getattr(torch, np.dtype(dtype).name) for field, dtype in self.for_numpy.items()}
        return getattr(torch, np.dtype(self.for_numpy).name)


def numpy_dtype(dtype: Any) -> np.dtype[Any]:
    """Of one of NumPy's dtypes, or of torch's."""
    if isinstance(dtype, np.dtype) or (isinstance(dtype, type) and issubclass(dtype, np.generic)):
        return np.dtype(dtype)
    return torch.empty(0, dtype=dtype).numpy().dtype
