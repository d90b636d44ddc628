"""The decorator that compiles a plug-in's loops with Numba."""

# The star tells the cache of kernels to follow this import, so that a plug-in's are compiled anew after an upgrade.
# ruff: noqa: F403, F405
from sensor_sim.compute.kernel import *

__all__ = ["INLINE", "INNER", "gpu_variant", "kernel", "on_gpu", "stack_allocator"]
