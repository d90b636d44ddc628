"""Runs a camera and a LiDAR with `device: cuda` where there is no GPU: each launch is compiled to PTX, and not run.

It prints a line for each kernel: its name, and how many of its instructions are in single and in double precision.
"""

import re
import sys
from types import SimpleNamespace
from unittest import mock

import numba
import torch
from camera_kit import ALL_CHANNELS, EVERY_GEOM, EVERY_GEOM_ASSETS, STUDIO
from numba import cuda

from sensor_sim import Simulation
from sensor_sim.compute import gpu

H100 = (9, 0)
CAMERA = {"type": "camera", "link": "rig", "width": 8, "height": 8}
COLOR = {"shot_noise": 3, "vignetting": 0.5, "auto_exposure": True}
DEPTH = {"baseline": 0.1, "disparity_noise": 0.01, "noise": 0.01, "noise_window": 3, "flying_pixels": 0.7}
SENSORS = {
    "raycast": CAMERA | {"channels": ALL_CHANNELS, "antialiasing": True, "color": COLOR, "depth": DEPTH},
    "pathtrace": CAMERA | {"renderer": "pathtrace", "channels": ["color"]},
    "lidar": {"type": "lidar", "link": "rig", "rings": 2, "columns": 6, "noise": 0.01},
}
compiled = set()


class Compiler(gpu.Gpu):
    def __init__(self):
        super().__init__()
        self.device = torch.device("cpu")

    def launch(self, function, count, *arguments):
        signature = (numba.int64, numba.typeof(self.upload(arguments)))
        if (function, signature) not in compiled:
            compiled.add((function, signature))
            ptx, _ = cuda.compile_ptx(self.entry(function).py_func, signature, cc=H100)
            counts = (len(re.findall(rf"\b(?:fma|mul|add|sub|div)\S*\.f{bits}\b", ptx)) for bits in (32, 64))
            print(f"{function.__module__}.{function.__name__}", *counts, flush=True)

    def empty(self, shape, dtype):
        return super().empty(shape, dtype).zero_()

    def finish(self):
        pass

    def _array(self, array):
        return array.numpy() if isinstance(array, torch.Tensor) else array


if __name__ == "__main__":
    with open(path := sys.argv[1], "w") as file:
        file.write(STUDIO.format(bodies=EVERY_GEOM, assets=EVERY_GEOM_ASSETS, ambient=0.3))
    with (
        mock.patch.object(gpu, "Gpu", Compiler),
        mock.patch("torch.cuda.is_available", lambda: True),
        mock.patch("numba.cuda.dispatcher.get_current_device", lambda: SimpleNamespace(compute_capability=H100)),
        Simulation.from_parameters({"device": "cuda", "world": {"file": path}, "sensors": SENSORS}) as sim,
    ):
        sim.step(60)
