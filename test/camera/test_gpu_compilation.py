"""The simulator runs kernels as plain Python, so only NVIDIA's compiler can tell whether they compile for a GPU."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only there does the test extra bring NVIDIA's compiler")
def test_the_kernels_compile_to_ptx_and_cast_rays_in_single_precision(tmp_path):
    command = [sys.executable, Path(__file__).with_name("compile_for_gpu.py"), tmp_path / "world.xml"]
    result = subprocess.run(command, env=os.environ | {"NUMBA_ENABLE_CUDASIM": "0"}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    counts = {name: (int(single), int(double)) for name, single, double in map(str.split, result.stdout.splitlines())}
    for name in ("render.raycast._draw_pixel", "render.pathtrace._draw_pixel", "sensors.lidar.gpu_scanner._cast_ray"):
        single, double = counts[f"sensor_sim.{name}"]
        assert single > 20 * double
