"""Running kernels on an NVIDIA GPU. All that is specific to numba-cuda, and to its simulator, is here."""

import functools
import importlib.util
import threading
from typing import Any

import numba
import numpy as np

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.gpu_source import Translator, single
from sensor_sim.compute.kernel import stack_allocator
from sensor_sim.compute.spatial import Array
from sensor_sim.compute.tensors import torch

_BLOCK, _SIMULATED_BLOCK = 128, 8  # threads
_FEWEST_BLOCKS = 128  # numba-cuda warns of a launch with fewer, and the spare threads end at once
cuda: Any = None  # imported with the first Gpu, since that is slow; the simulator looks for it among a kernel's globals


@functools.cache
def open_gpu() -> "Gpu":
    """The first visible GPU or, with NUMBA_ENABLE_CUDASIM=1, Numba's simulator."""
    if numba.config.ENABLE_CUDASIM:  # type: ignore[attr-defined]
        return SimulatedGpu()
    if not torch.cuda.is_available():
        cause = "it finds no NVIDIA GPU" if torch.version.cuda else "it was built without CUDA"
        raise ConfigError(f"device is 'cuda', but PyTorch {torch.__version__} cannot use it: {cause}. Use device: cpu")
    if not importlib.util.find_spec("numba_cuda"):
        raise ConfigError("device is 'cuda', which needs numba-cuda: pip install 'sensor_sim[cuda]'")
    return Gpu()


class Gpu:
    """Its memory is PyTorch's, and its launches are in order with PyTorch's default stream."""

    _device_name, _block, _fewest_blocks = "cuda:0", _BLOCK, _FEWEST_BLOCKS

    def __init__(self) -> None:
        global cuda
        self.device = torch.device(self._device_name)
        self._cuda = cuda = importlib.import_module("numba.cuda")
        self._translator = Translator(self._compile_function, self._compile_allocator)
        self._entries: dict[Any, Any] = {}
        self._lock = threading.Lock()

    def empty(self, shape: tuple[int, ...], dtype: Any) -> "torch.Tensor":
        """Of a NumPy dtype."""
        return torch.empty(shape, dtype=torch.from_numpy(np.empty(0, dtype)).dtype, device=self.device)

    def upload(self, value: Any) -> Any:
        """A scalar, array, tensor on the GPU, or tuple of any of them, as a kernel's argument."""
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(self.upload, value))
        return self._array(value) if isinstance(value, np.ndarray | torch.Tensor) else single(value)

    def launch(self, function: Any, count: int, *arguments: Any) -> None:
        """Start the kernel `function(index, *arguments)` for each index below `count`."""
        if count:
            blocks = max(-(-count // self._block), self._fewest_blocks)
            with self._lock:
                self.entry(function)[blocks, self._block](count, self.upload(arguments))

    def entry(self, function: Any) -> Any:
        """The CUDA kernel that `launch` starts, which takes the count and the tuple of arguments."""
        if function not in self._entries:
            body = self._translator.translate(function)

            def entry(count: int, arguments: Any) -> None:
                index = cuda.grid(1)
                if index < count:
                    body(index, *arguments)

            self._entries[function] = self._cuda.jit(entry)
        return self._entries[function]

    def finish(self) -> None:
        """Wait for what has been launched, so that any stream may read the results."""
        torch.cuda.default_stream(self.device).synchronize()

    def _array(self, array: "Array | torch.Tensor") -> Any:
        if isinstance(array, torch.Tensor):
            return self._cuda.as_cuda_array(array, sync=False)
        # As bytes, since PyTorch has no records; and never none, so that the address is valid.
        content = np.ascontiguousarray(array).reshape(-1).view(np.uint8) if array.size else np.zeros(1, np.uint8)
        owner = torch.tensor(content, device=self.device)
        interface = {"shape": array.shape, "typestr": array.dtype, "data": (owner.data_ptr(), False), "version": 2}
        return self._cuda.from_cuda_array_interface(interface, owner, sync=False)

    def _compile_function(self, function: Any) -> Any:
        return self._cuda.jit(function, device=True, forceinline=True)

    def _compile_allocator(self, dtype: np.dtype[Any]) -> Any:
        return stack_allocator(dtype)


class _Record(np.record):  # type: ignore[misc]
    """Its fields come before NumPy's own attributes, such as `size`, as in compiled code."""

    def __getattribute__(self, name: str) -> Any:
        is_field = name in np.void.__getattribute__(self, "dtype").names
        return np.void.__getitem__(self, name) if is_field else super().__getattribute__(name)


class SimulatedGpu(Gpu):
    """The same kernels as plain Python, over tensors in the host's memory."""

    _device_name, _block, _fewest_blocks = "cpu", _SIMULATED_BLOCK, 1

    def finish(self) -> None:
        pass

    def _array(self, array: "Array | torch.Tensor") -> Any:
        if isinstance(array, torch.Tensor):
            return array.numpy()
        return array.view((_Record, array.dtype)) if array.dtype.names else array

    def _compile_function(self, function: Any) -> Any:
        return function

    def _compile_allocator(self, dtype: np.dtype[Any]) -> Any:
        return lambda: self._array(np.zeros(1, dtype))[0]
